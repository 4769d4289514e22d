---
- name: Verify
  hosts: kvtier
  gather_facts: false
  vars:
    results: "{{ lookup('file', kvtier_results_dir ~ '/molecule/results.json') | from_json }}"
  tasks:
    - name: List what is in the probed directory
      ansible.builtin.find:
        paths: "{{ kvtier_results_dir }}"
        file_type: any
        hidden: true
      register: left

    - name: Check that the disk was measured, and that only the run is left
      ansible.builtin.assert:
        that:
          - results.tiers.local.read_bytes_per_second > 0
          - results.recommendation.arm == 'none'
          - left.files | map(attribute='path') | map('basename') | list == ['molecule']
