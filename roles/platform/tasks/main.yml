---
- name: Read the settings
  kvtier.offload.settings:
  register: __kvtier_checked

- name: Check the cluster, its catalogs and its operators
  kvtier.offload.cluster_preflight:
    stages: [platform]
  register: __kvtier_preflight

- name: Provide GPUs
  ansible.builtin.import_tasks: gpus.yml

# Kuadrant looks for a gateway provider only when it starts, so the gateway comes first.
- name: Provide the gateway
  ansible.builtin.import_tasks: gateway.yml

- name: Provide model serving
  ansible.builtin.import_tasks: serving.yml

- name: Provide user workload monitoring
  ansible.builtin.import_tasks: monitoring.yml
