---
- name: Verify
  hosts: kvtier
  gather_facts: false
  tasks:
    - name: Read what serving will depend on
      ansible.builtin.command: kubectl get {{ __kvtier_fact.object }} --output=jsonpath={{ __kvtier_fact.path | quote }}
      register: __kvtier_read
      changed_when: false
      failed_when: __kvtier_read.stdout != __kvtier_fact.value
      loop_control:
        loop_var: __kvtier_fact
      loop:
        - {object: node lab-node, path: "{.status.allocatable.nvidia\\.com/gpu}", value: "8"}
        - {object: storageclass lvms-kvtier-nvme, path: "{.provisioner}", value: topolvm.io}
        - object: storageclass kvtier-cephfs
          path: "{.parameters.pool} {.parameters.kernelMountOptions}"
          value: ocs-storagecluster-cephfilesystem-kvtier-cephfs context="system_u:object_r:container_file_t:s0"
        - object: cephfilesystems --all-namespaces
          path: "{.items[0].spec.dataPools[?(@.name=='kvtier-cephfs')].replicated.size}"
          value: "3"
        - object: datasciencecluster default-dsc
          path: "{.status.release.version} {.status.conditions[?(@.type=='KserveLLMInferenceServiceDependencies')].status}"
          value: 3.5.0 True
        - {object: authorino authorino --namespace kuadrant-system, path: "{.spec.listener.tls.enabled}", value: "true"}
