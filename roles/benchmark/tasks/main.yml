---
- name: Find the run
  kvtier.offload.settings:
    run: existing
  register: __kvtier_checked

- name: Calibrate, and measure the arms
  kvtier.offload.benchmark:
    run_id: "{{ __kvtier_checked.settings.run_id }}"
  register: __kvtier_benchmark

- name: Mirror the measurements
  kvtier.offload.mirror:
    folder: "{{ __kvtier_checked.settings.run_id }}"
  when: __kvtier_checked.settings.mirror is truthy

- name: Pass on what failed
  ansible.builtin.set_fact:
    kvtier_out_failed_steps: "{{ __kvtier_benchmark.failed_steps }}"
