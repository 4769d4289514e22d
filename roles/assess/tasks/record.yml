---
- name: Keep the evidence of tier {{ __kvtier_probe.tier }}
  kvtier.offload.assess_record:
    run_dir: "{{ __kvtier_checked.settings.run_dir }}"
    planned: "{{ __kvtier_probe }}"
    output: "{{ __kvtier_measured.probe }}"
  delegate_to: localhost
  become: false
  vars:
    ansible_python_interpreter: "{{ ansible_playbook_python }}"

- name: Mirror it
  kvtier.offload.mirror:
    folder: "{{ __kvtier_checked.settings.run_id }}"
  when: __kvtier_checked.settings.mirror is truthy
