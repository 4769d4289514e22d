---
- name: Have a device class on the named disks
  kvtier.offload.cluster_objects:
    owner: storage
    definitions: "{{ lookup('ansible.builtin.template', 'lvms.yml.j2') | from_yaml }}"

# LVMS reports no generation, so its overall state may be about the earlier device classes.
- name: Wait for its volume group on every node
  kvtier.offload.cluster_wait:
    goals:
      - kind: LVMCluster
        namespace: "{{ __kvtier_operators.namespaces['lvms-operator'] }}"
        until: "length({{ __kvtier_groups }} | [?status == 'Ready'] || `[]`) >= `{{ __kvtier_settings.nvme_nodes | length }}`"
        stuck_when: "{{ __kvtier_groups }} | [?status == 'Failed' || status == 'Degraded'] | [0].reason"
        pods_in: "{{ __kvtier_operators.namespaces['lvms-operator'] }}"
        what: device class {{ __kvtier_settings.nvme_name }}
        hint: "{{ __kvtier_disk_hint }}"
      - kind: StorageClass
        name: "{{ __kvtier_preflight.storage.classes.nvme }}"
  vars:
    __kvtier_groups: status.deviceClassStatuses[?name == '{{ __kvtier_settings.nvme_name }}'].nodeStatus[]
