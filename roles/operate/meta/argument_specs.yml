---
# Written by `make generate` from plugins/module_utils/_settings.
argument_specs:
  main:
    short_description: Give a service its dashboards, alerts, retention and network policy.
    options:
      kvtier_target:
        type: raw
        description: 'Where storage is probed and models are served: `host`, this machine or one reached
          by SSH, or `openshift`.'
        default: host
      kvtier_environment:
        type: raw
        description: '`poc` or `production`. Production enforces [the governance rules](security.md#governance).'
        default: poc
      kvtier_results_dir:
        type: raw
        description: Holds a folder for each run.
        default: results
      kvtier_run_id:
        type: raw
        description: Names the run's folder. An earlier id resumes that run. Unset, `assess` makes one
          and `report` takes the latest.
      kvtier_service_name:
        type: raw
        description: Names the service.
        default: kvtier
      kvtier_cluster:
        type: raw
        description: 'The cluster that you mean: its API address or its cluster ID. Required.'
      kvtier_service_namespace:
        type: raw
        description: Where `serve` puts its service, apart from any benchmark.
        default: kvtier-serving
      kvtier_wait_seconds:
        type: raw
        description: The longest wait for any one step.
        default: 1800
      kvtier_retention_age:
        type: raw
        description: The longest that a block stays on a storage tier, such as `12h` or `7d`.
        default: 7d
      kvtier_retention_size:
        type: raw
        description: The most that one volume of a tier holds. Unset, the size of its claim.
      kvtier_retention_interval:
        type: raw
        description: 'The time between retention''s runs: up to a quarter of that age.'
        default: 15m
      kvtier_retention_mode:
        type: raw
        description: '`now` also runs it once, and waits. `dry_run` shows what a run would do, and leaves
          the schedule as it is.'
        default: schedule
      kvtier_break_even_p99:
        type: raw
        description: By tier, the p99 read latency to alert at, as `cephfs=200ms`. Unset, it is worked
          out from the service's run.
        default: {}
      kvtier_ttft_target:
        type: raw
        description: The longest p95 time to first token that you accept, as `5` or `800ms`. Unset, sizing
          assumes 10 s.
      kvtier_allow_downtime:
        type: raw
        description: 'Consent: restart or remove a production service.'
        default: false
