---
- name: Assess and measure
  ansible.builtin.import_playbook: kvtier.offload.benchmark
  vars:
    __kvtier_from_survey: true
