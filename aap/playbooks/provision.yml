---
- name: Provide the storage classes
  ansible.builtin.import_playbook: kvtier.offload.storage
  vars:
    __kvtier_from_survey: true

- name: Provide the serving platform
  ansible.builtin.import_playbook: kvtier.offload.platform
  vars:
    __kvtier_from_survey: true
