---
- name: Verify
  hosts: kvtier
  gather_facts: false
  vars:
    __kvtier_results: "{{ lookup('file', kvtier_results_dir ~ '/molecule/results.json') | from_json }}"
  tasks:
    - name: List what is in the probed directory
      ansible.builtin.find:
        paths: "{{ kvtier_results_dir }}"
        file_type: any
        hidden: true
      register: __kvtier_left

    - name: Check that the disk was measured, and that only the run is left
      ansible.builtin.assert:
        that:
          - __kvtier_results.tiers.local.read_bytes_per_second > 0
          - __kvtier_results.recommendation.arm == 'none'
          - __kvtier_left.files | map(attribute='path') | map('basename') | list == ['molecule']
