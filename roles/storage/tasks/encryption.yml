---
- name: Require LUKS devices for the local class
  ansible.builtin.fail:
    msg: >-
      Nothing was changed. kvtier_require_encryption is set, and neither LVMS nor the Local Storage Operator encrypts.
      Have the nodes open the disks with LUKS, and give kvtier_nvme_disks their names under {{ __kvtier_opened_luks }}.
  when:
    - __kvtier_settings.nvme_provider != 'none'
    - __kvtier_settings.nvme_disks | reject('match', __kvtier_opened_luks) | list | length > 0

- name: Require an ODF that exists already to be encrypted
  kvtier.offload.cluster_wait:
    goals:
      - kind: StorageCluster
        name: "{{ __kvtier_odf.name }}"
        namespace: "{{ __kvtier_odf.namespace }}"
        until: spec.encryption.clusterWide
        fail_when: "'it is not encrypted, and kvtier_require_encryption is set'"
        what: the check of ODF's encryption
        hint: Nothing was changed. Encryption is chosen when ODF is installed, so use another storage class.
  when: __kvtier_settings.cephfs_provider == 'odf' and not __kvtier_odf.make and not __kvtier_odf.external
