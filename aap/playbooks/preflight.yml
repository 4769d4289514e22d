---
- name: Check the cluster
  ansible.builtin.import_playbook: kvtier.offload.preflight
  vars:
    __kvtier_from_survey: true
