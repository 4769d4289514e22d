---
- name: Serve
  ansible.builtin.import_playbook: kvtier.offload.serve
  vars:
    __kvtier_from_survey: true
