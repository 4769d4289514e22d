---
- name: List what a disconnected site must mirror
  hosts: "{{ 'kvtier' if 'kvtier' in groups else 'localhost' }}"
  gather_facts: false
  roles:
    - kvtier.offload.disconnected
