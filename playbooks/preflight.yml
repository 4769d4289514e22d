---
- name: Check the cluster
  hosts: "{{ 'kvtier' if 'kvtier' in groups else 'localhost' }}"
  gather_facts: false
  roles:
    - kvtier.offload.preflight
