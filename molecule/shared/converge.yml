---
- name: Storage
  ansible.builtin.import_playbook: kvtier.offload.storage

- name: Platform
  ansible.builtin.import_playbook: kvtier.offload.platform
