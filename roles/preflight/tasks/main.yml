---
- name: Check the cluster for every stage
  kvtier.offload.cluster_preflight:
    stages: [storage, platform, assess, serving]
  register: __kvtier_preflight

- name: Summary
  ansible.builtin.debug:
    msg: "No problem was found. Warnings: {{ __kvtier_preflight.cautions | length }}."
