---
- name: Check the service
  kvtier.offload.audit:
  register: __kvtier_audited

- name: Pass the findings on
  ansible.builtin.set_fact:
    kvtier_out_findings: "{{ __kvtier_audited.findings }}"

- name: Require a clean audit
  ansible.builtin.fail:
    msg: "{{ __kvtier_audited.problems }}"
  when: __kvtier_audited.problems | length > 0
