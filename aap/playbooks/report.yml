---
- name: Report on a run
  ansible.builtin.import_playbook: kvtier.offload.report
  vars:
    __kvtier_from_survey: true
