---
- name: Purge
  ansible.builtin.import_playbook: kvtier.offload.purge
  vars:
    __kvtier_from_survey: true
