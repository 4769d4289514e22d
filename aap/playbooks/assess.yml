---
- name: Assess
  ansible.builtin.import_playbook: kvtier.offload.assess
  vars:
    __kvtier_from_survey: true
