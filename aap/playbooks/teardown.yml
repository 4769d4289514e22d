---
- name: Tear down
  ansible.builtin.import_playbook: kvtier.offload.teardown
  vars:
    __kvtier_from_survey: true
