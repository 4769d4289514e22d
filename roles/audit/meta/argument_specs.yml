---
# Written by `make generate` from plugins/module_utils/_settings.
argument_specs:
  main:
    short_description: Check a live service against its approved run and the security rules. It only reads.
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
      kvtier_require_encryption:
        type: raw
        description: 'OpenShift: `storage` makes [encrypted classes](security.md#encryption), and `serve`
          and `audit` accept no others.'
        default: false
