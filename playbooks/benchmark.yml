---
- name: Measure KV cache offloading
  hosts: "{{ 'kvtier' if 'kvtier' in groups else 'localhost' }}"
  gather_facts: false
  pre_tasks:
    - name: Check the settings and the GPUs before any storage is probed
      kvtier.offload.benchmark_preflight:
  roles:
    - kvtier.offload.assess
    - kvtier.offload.benchmark
    - kvtier.offload.report
  post_tasks:
    - name: Fail if nothing could be measured
      ansible.builtin.fail:
        msg: >-
          No arm could be measured. The report says why; fix that, and resume with
          kvtier_run_id={{ __kvtier_checked.settings.run_id }}
      when: __kvtier_benchmark.measured == 0
