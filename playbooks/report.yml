---
- name: Rebuild a run's results and report
  hosts: "{{ 'kvtier' if 'kvtier' in groups else 'localhost' }}"
  gather_facts: false
  roles:
    - kvtier.offload.report
