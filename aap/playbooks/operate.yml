---
- name: Operate
  ansible.builtin.import_playbook: kvtier.offload.operate
  vars:
    __kvtier_from_survey: true
