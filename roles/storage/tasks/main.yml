---
- name: Read the settings
  kvtier.offload.settings:
  register: __kvtier_checked

- name: Check the cluster, the disks and the classes
  kvtier.offload.cluster_preflight:
    stages: [storage]
  register: __kvtier_preflight

- name: Have the storage operators
  kvtier.offload.cluster_operators:
    owner: storage
    packages: "{{ __kvtier_preflight.storage.packages }}"
  register: __kvtier_operators

- name: Provide the local class through LVMS
  ansible.builtin.import_tasks: lvms.yml
  when: __kvtier_settings.nvme_provider == 'lvms'

- name: Provide the local class through the Local Storage Operator
  ansible.builtin.import_tasks: local_volume.yml
  vars:
    __kvtier_volume: "{{ __kvtier_nvme }}"
    __kvtier_volume_mode: Filesystem
  when: __kvtier_settings.nvme_provider == 'lso'

- name: Provide ODF
  ansible.builtin.import_tasks: odf.yml
  when: __kvtier_odf.make

- name: Provide the CephFS class
  ansible.builtin.import_tasks: cephfs.yml
  when: __kvtier_settings.cephfs_provider == 'odf' and not __kvtier_odf.class_is_theirs

- name: Pass the classes on
  ansible.builtin.set_fact:
    kvtier_out_storage_classes: "{{ __kvtier_preflight.storage.classes }}"

- name: Storage classes, by tier
  ansible.builtin.debug:
    var: kvtier_out_storage_classes
