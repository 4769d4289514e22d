---
- name: Audit
  ansible.builtin.import_playbook: kvtier.offload.audit
  vars:
    __kvtier_from_survey: true
