---
- name: Check, and provision if asked to
  hosts: "{{ 'kvtier' if 'kvtier' in groups else 'localhost' }}"
  gather_facts: false
  vars:
    __kvtier_for_poc: true
    __kvtier_provision: "{{ __kvtier_checked.settings.provision and __kvtier_checked.settings.target == 'openshift' }}"
  tasks:
    - name: Preflight
      ansible.builtin.import_role:
        name: kvtier.offload.preflight

    - name: Provision
      ansible.builtin.include_role:
        name: kvtier.offload.{{ __kvtier_part }}
      loop: "{{ ['storage', 'platform'] if __kvtier_provision | bool else [] }}"
      loop_control:
        loop_var: __kvtier_part

- name: Assess, measure and report
  ansible.builtin.import_playbook: kvtier.offload.benchmark
