---
- name: Clean up
  hosts: kvtier
  gather_facts: false
  tasks:
    - name: Remove the run
      ansible.builtin.file:
        path: "{{ kvtier_results_dir }}"
        state: absent
