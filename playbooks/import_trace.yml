---
- name: Turn a request log into a trace
  hosts: "{{ 'kvtier' if 'kvtier' in groups else 'localhost' }}"
  gather_facts: false
  roles:
    - kvtier.offload.import_trace
