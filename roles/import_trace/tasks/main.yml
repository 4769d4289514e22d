---
- name: Check the settings
  kvtier.offload.step:
    name: settings
  register: __kvtier_checked

- name: Import the log
  kvtier.offload.trace_import:
    request_log: "{{ __kvtier_checked.settings.request_log | default(omit, true) }}"
    log_columns: "{{ __kvtier_checked.settings.log_columns | default(omit, true) }}"
    log_model: "{{ __kvtier_checked.settings.log_model | default(omit, true) }}"
    trace: "{{ __kvtier_checked.settings.trace | default(omit, true) }}"
    tokenizer: "{{ __kvtier_checked.settings.tokenizer | default(omit, true) }}"
    model: "{{ __kvtier_checked.settings.model | default(omit, true) }}"
  register: __kvtier_imported
  delegate_to: localhost
  become: false
  vars:
    ansible_python_interpreter: "{{ ansible_playbook_python }}"

- name: Set kvtier_out_trace
  ansible.builtin.set_fact:
    kvtier_out_trace: "{{ __kvtier_imported.path }}"

- name: Show the summary
  ansible.builtin.debug:
    msg: "{{ __kvtier_imported.lines }}"
