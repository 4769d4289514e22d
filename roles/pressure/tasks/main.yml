---
- name: Check the settings
  kvtier.offload.step:
    name: settings
  register: __kvtier_checked

- name: Read the metrics
  kvtier.offload.pressure_info:
    metrics: "{{ __kvtier_checked.settings.metrics | default(omit, true) }}"
    metrics_days: "{{ __kvtier_checked.settings.metrics_days }}"
    metrics_labels: "{{ __kvtier_checked.settings.metrics_labels }}"
    synthetic_pause: "{{ __kvtier_checked.settings.synthetic_pause }}"
    metrics_before: "{{ __kvtier_checked.settings.metrics_before | default(omit, true) }}"
    metrics_interval: "{{ __kvtier_checked.settings.metrics_interval }}"
    metrics_ca: "{{ __kvtier_checked.settings.metrics_ca | default(omit, true) }}"
  register: __kvtier_pressure
  delegate_to: localhost
  become: false
  vars:
    ansible_python_interpreter: "{{ ansible_playbook_python }}"

- name: Set kvtier_out_pressure and kvtier_out_workload
  ansible.builtin.set_fact:
    kvtier_out_pressure: "{{ __kvtier_pressure.verdict }}"
    kvtier_out_workload: "{{ __kvtier_pressure.workload }}"

- name: Show the summary
  ansible.builtin.debug:
    msg: "{{ __kvtier_pressure.lines }}"
