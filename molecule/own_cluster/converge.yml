---
- name: Preflight
  ansible.builtin.import_playbook: kvtier.offload.preflight
