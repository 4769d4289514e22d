---
# Written by `make generate` from plugins/module_utils/_settings.
argument_specs:
  main:
    short_description: Write a run's results and report from its evidence.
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
