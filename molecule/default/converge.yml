---
- name: Assess
  ansible.builtin.import_playbook: kvtier.offload.assess
