---
- name: Assess KV cache offloading
  hosts: "{{ 'kvtier' if 'kvtier' in groups else 'localhost' }}"
  gather_facts: false
  roles:
    - kvtier.offload.assess
    - kvtier.offload.report
