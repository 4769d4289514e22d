---
- name: Read the settings
  kvtier.offload.settings:
  register: __kvtier_checked

- name: Check the cluster
  kvtier.offload.cluster_preflight:
    stages: "{{ ['storage', 'platform'] * (__kvtier_will_provision | int) + ['assess', 'serving'] }}"
  register: __kvtier_preflight
  when: __kvtier_on_cluster | bool

- name: Check what the benchmark needs
  kvtier.offload.benchmark_preflight:
    strict: "{{ __kvtier_for_poc | default(false) | bool or not __kvtier_on_cluster | bool }}"
  register: __kvtier_servable
  when: __kvtier_checked.settings.target == 'openshift' or not __kvtier_on_cluster | bool

- name: Summary
  ansible.builtin.debug:
    msg: >-
      No problem was found.
      Warnings: {{ (__kvtier_preflight.cautions | default([]) + __kvtier_servable.cautions | default([])) | length }}.
