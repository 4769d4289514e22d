---
# An assessment in check mode has recorded nothing to report on.
- name: Report
  when: not __kvtier_unrecorded | default(false) | bool
  block:
    - name: Find the run
      kvtier.offload.settings:
        run: existing
      register: __kvtier_checked

    - name: Write the results and the report
      kvtier.offload.results:
        path: "{{ __kvtier_checked.settings.run_dir }}"
      register: __kvtier_published
      delegate_to: localhost
      become: false
      vars:
        ansible_python_interpreter: "{{ ansible_playbook_python }}"

    - name: Pass the verdict on
      ansible.builtin.set_fact:
        kvtier_out_run_id: "{{ __kvtier_checked.settings.run_id }}"
        kvtier_out_recommendation: "{{ __kvtier_published.recommendation }}"
        kvtier_out_report: "{{ __kvtier_published.report }}"

    - name: Summary
      ansible.builtin.debug:
        msg: "{{ __kvtier_published.lines }}"
