---
# Written by `make generate` from plugins/module_utils/_inputs/settings.
aap_surveys:
  preflight:
    name: ''
    description: ''
    spec:
      - variable: kvtier_provision
        question_name: kvtier_provision
        question_description: Whether poc first runs storage and platform on the cluster. Leave it blank
          to use the inventory's value, or else false.
        required: false
        type: multiplechoice
        choices:
          - 'false'
          - 'true'
  provision:
    name: ''
    description: ''
    spec:
      - variable: kvtier_cephfs_copies
        question_name: kvtier_cephfs_copies
        question_description: 'How many copies Ceph keeps of the cache''s data: 3, 2 or 1. Leave it blank
          to use the inventory''s value, or else 3.'
        required: false
        type: text
        max: 1024
      - variable: kvtier_allow_single_copy
        question_name: kvtier_allow_single_copy
        question_description: Opt in to make a separate filesystem with one copy, which the loss of any
          one disk damages. Leave it blank to use the inventory's value, or else false.
        required: false
        type: multiplechoice
        choices:
          - 'false'
          - 'true'
      - variable: kvtier_allow_disk_wipe
        question_name: kvtier_allow_disk_wipe
        question_description: Opt in to erase named disks that hold data. Leave it blank to use the inventory's
          value, or else false.
        required: false
        type: multiplechoice
        choices:
          - 'false'
          - 'true'
  assess:
    name: ''
    description: ''
    spec:
      - variable: kvtier_run_id
        question_name: kvtier_run_id
        question_description: The name of the run's folder. The id of an earlier run resumes it. If unset,
          assess starts a new run and report takes the latest. Leave it blank to use the inventory's value.
        required: false
        type: text
        max: 1024
      - variable: kvtier_model
        question_name: kvtier_model
        question_description: The model, as a Hugging Face id, a model folder or a config.json. assess
          compares a list. Leave it blank to use the inventory's value, or else nvidia/Llama-3_1-Nemotron-Ultra-253B-v1-FP8.
        required: false
        type: text
        max: 1024
      - variable: kvtier_tensor_parallel
        question_name: kvtier_tensor_parallel
        question_description: The GPUs in each replica. If unset, it is the fewest of 1, 2, 4 or 8 on
          which the weights take at most half the memory, and assess tries the others too. Leave it blank
          to use the inventory's value.
        required: false
        type: text
        max: 1024
      - variable: kvtier_replicas
        question_name: kvtier_replicas
        question_description: The number of replicas, or a list of numbers to compare. If unset, a plan
          has as many as it needs. Leave it blank to use the inventory's value, or else 1.
        required: false
        type: text
        max: 1024
      - variable: kvtier_cpu_size
        question_name: kvtier_cpu_size
        question_description: The size of each replica's CPU tier. If unset, assess tries others too.
          Leave it blank to use the inventory's value, or else 256Gi.
        required: false
        type: text
        max: 1024
      - variable: kvtier_concurrency
        question_name: kvtier_concurrency
        question_description: The concurrent sessions over all replicas, or a list of numbers at which
          to compare the configurations. For an imported log, the default is its busiest hour's, with
          a half and a quarter of that. Leave it blank to use the inventory's value, or else [16, 32,
          64].
        required: false
        type: text
        max: 1024
      - variable: kvtier_duration
        question_name: kvtier_duration
        question_description: The seconds of traffic that each configuration gets. Leave it blank to use
          the inventory's value, or else 1800.
        required: false
        type: text
        max: 1024
      - variable: kvtier_ttft_target
        question_name: kvtier_ttft_target
        question_description: Your SLO for p95 time to first token (TTFT), such as 5 or 800ms. If unset,
          sizing assumes 10 s. Leave it blank to use the inventory's value.
        required: false
        type: text
        max: 1024
      - variable: kvtier_allow_shared_load
        question_name: kvtier_allow_shared_load
        question_description: Opt in to load storage that others use, which is any but a node-local class.
          Leave it blank to use the inventory's value, or else false.
        required: false
        type: multiplechoice
        choices:
          - 'false'
          - 'true'
      - variable: kvtier_peak_concurrency
        question_name: kvtier_peak_concurrency
        question_description: The most concurrent sessions to serve, over all replicas. assess finds the
          cheapest plan for them. If unset, it is an imported log's busiest hour; with no log, assess
          finds the plan that serves most. Leave it blank to use the inventory's value.
        required: false
        type: text
        max: 1024
      - variable: kvtier_gpus_owned
        question_name: kvtier_gpus_owned
        question_description: The GPUs that you have for this model. If unset, they are those of kvtier_nodes.
          Leave it blank to use the inventory's value.
        required: false
        type: text
        max: 1024
  benchmark:
    name: ''
    description: ''
    spec:
      - variable: kvtier_run_id
        question_name: kvtier_run_id
        question_description: The name of the run's folder. The id of an earlier run resumes it. If unset,
          assess starts a new run and report takes the latest. Leave it blank to use the inventory's value.
        required: false
        type: text
        max: 1024
      - variable: kvtier_model
        question_name: kvtier_model
        question_description: The model, as a Hugging Face id, a model folder or a config.json. assess
          compares a list. Leave it blank to use the inventory's value, or else nvidia/Llama-3_1-Nemotron-Ultra-253B-v1-FP8.
        required: false
        type: text
        max: 1024
      - variable: kvtier_tensor_parallel
        question_name: kvtier_tensor_parallel
        question_description: The GPUs in each replica. If unset, it is the fewest of 1, 2, 4 or 8 on
          which the weights take at most half the memory, and assess tries the others too. Leave it blank
          to use the inventory's value.
        required: false
        type: text
        max: 1024
      - variable: kvtier_replicas
        question_name: kvtier_replicas
        question_description: The number of replicas, or a list of numbers to compare. If unset, a plan
          has as many as it needs. Leave it blank to use the inventory's value, or else 1.
        required: false
        type: text
        max: 1024
      - variable: kvtier_cpu_size
        question_name: kvtier_cpu_size
        question_description: The size of each replica's CPU tier. If unset, assess tries others too.
          Leave it blank to use the inventory's value, or else 256Gi.
        required: false
        type: text
        max: 1024
      - variable: kvtier_concurrency
        question_name: kvtier_concurrency
        question_description: The concurrent sessions over all replicas, or a list of numbers at which
          to compare the configurations. For an imported log, the default is its busiest hour's, with
          a half and a quarter of that. Leave it blank to use the inventory's value, or else [16, 32,
          64].
        required: false
        type: text
        max: 1024
      - variable: kvtier_duration
        question_name: kvtier_duration
        question_description: The seconds of traffic that each configuration gets. Leave it blank to use
          the inventory's value, or else 1800.
        required: false
        type: text
        max: 1024
      - variable: kvtier_ttft_target
        question_name: kvtier_ttft_target
        question_description: Your SLO for p95 time to first token (TTFT), such as 5 or 800ms. If unset,
          sizing assumes 10 s. Leave it blank to use the inventory's value.
        required: false
        type: text
        max: 1024
      - variable: kvtier_allow_shared_load
        question_name: kvtier_allow_shared_load
        question_description: Opt in to load storage that others use, which is any but a node-local class.
          Leave it blank to use the inventory's value, or else false.
        required: false
        type: multiplechoice
        choices:
          - 'false'
          - 'true'
      - variable: kvtier_arms
        question_name: kvtier_arms
        question_description: The configurations to measure, such as cpu and cpu+nvme. none is always
          measured. If unset, all are. Leave it blank to use the inventory's value.
        required: false
        type: text
        max: 1024
      - variable: kvtier_repeats
        question_name: kvtier_repeats
        question_description: How many times to measure each configuration, each time with the next seed.
          Leave it blank to use the inventory's value, or else 1.
        required: false
        type: text
        max: 1024
  report:
    name: ''
    description: ''
    spec:
      - variable: kvtier_run_id
        question_name: kvtier_run_id
        question_description: The name of the run's folder. The id of an earlier run resumes it. If unset,
          assess starts a new run and report takes the latest. Leave it blank to use the inventory's value.
        required: false
        type: text
        max: 1024
  serve:
    name: ''
    description: ''
    spec:
      - variable: kvtier_run_id
        question_name: kvtier_run_id
        question_description: The name of the run's folder. The id of an earlier run resumes it. If unset,
          assess starts a new run and report takes the latest. Leave it blank to use the inventory's value.
        required: false
        type: text
        max: 1024
      - variable: kvtier_model
        question_name: kvtier_model
        question_description: The model, as a Hugging Face id, a model folder or a config.json. assess
          compares a list. Leave it blank to use the inventory's value, or else nvidia/Llama-3_1-Nemotron-Ultra-253B-v1-FP8.
        required: false
        type: text
        max: 1024
      - variable: kvtier_tensor_parallel
        question_name: kvtier_tensor_parallel
        question_description: The GPUs in each replica. If unset, it is the fewest of 1, 2, 4 or 8 on
          which the weights take at most half the memory, and assess tries the others too. Leave it blank
          to use the inventory's value.
        required: false
        type: text
        max: 1024
      - variable: kvtier_replicas
        question_name: kvtier_replicas
        question_description: The number of replicas, or a list of numbers to compare. If unset, a plan
          has as many as it needs. Leave it blank to use the inventory's value, or else 1.
        required: false
        type: text
        max: 1024
      - variable: kvtier_cpu_size
        question_name: kvtier_cpu_size
        question_description: The size of each replica's CPU tier. If unset, assess tries others too.
          Leave it blank to use the inventory's value, or else 256Gi.
        required: false
        type: text
        max: 1024
      - variable: kvtier_arm
        question_name: kvtier_arm
        question_description: 'The configuration to serve: none, cpu or cpu+<tier>. If unset, it is the
          measured recommendation of kvtier_run_id. One of the two is required. Leave it blank to use
          the inventory''s value.'
        required: false
        type: text
        max: 1024
      - variable: kvtier_service_name
        question_name: kvtier_service_name
        question_description: The name of the service. Leave it blank to use the inventory's value, or
          else kvtier.
        required: false
        type: text
        max: 1024
      - variable: kvtier_service_state
        question_name: kvtier_service_state
        question_description: previous goes back to the spec from before the last change. absent removes
          the service and its cache. Leave it blank to use the inventory's value, or else present.
        required: false
        type: multiplechoice
        choices:
          - present
          - previous
          - absent
      - variable: kvtier_retention_age
        question_name: kvtier_retention_age
        question_description: The longest that a block stays on a storage tier after it was written, such
          as 12h or 7d. Leave it blank to use the inventory's value, or else 7d.
        required: false
        type: text
        max: 1024
      - variable: kvtier_retention_size
        question_name: kvtier_retention_size
        question_description: The most that one volume of a tier may hold. If unset, it is 80% of the
          volume, or with the stock tier all of its PVC. Leave it blank to use the inventory's value.
        required: false
        type: text
        max: 1024
      - variable: kvtier_retention_review
        question_name: kvtier_retention_review
        question_description: Who accepted the retention limits, when, and where that is recorded. Leave
          it blank to use the inventory's value.
        required: false
        type: text
        max: 1024
      - variable: kvtier_security_review
        question_name: kvtier_security_review
        question_description: Who did the security review, when, and where that is recorded. Leave it
          blank to use the inventory's value.
        required: false
        type: text
        max: 1024
      - variable: kvtier_change_approval
        question_name: kvtier_change_approval
        question_description: Who approved this change, when, and where that is recorded. Leave it blank
          to use the inventory's value.
        required: false
        type: text
        max: 1024
      - variable: kvtier_allow_downtime
        question_name: kvtier_allow_downtime
        question_description: Opt in to restart or remove a production service. Leave it blank to use
          the inventory's value, or else false.
        required: false
        type: multiplechoice
        choices:
          - 'false'
          - 'true'
  operate:
    name: ''
    description: ''
    spec:
      - variable: kvtier_service_name
        question_name: kvtier_service_name
        question_description: The name of the service. Leave it blank to use the inventory's value, or
          else kvtier.
        required: false
        type: text
        max: 1024
      - variable: kvtier_retention_age
        question_name: kvtier_retention_age
        question_description: The longest that a block stays on a storage tier after it was written, such
          as 12h or 7d. Leave it blank to use the inventory's value, or else 7d.
        required: false
        type: text
        max: 1024
      - variable: kvtier_retention_size
        question_name: kvtier_retention_size
        question_description: The most that one volume of a tier may hold. If unset, it is 80% of the
          volume, or with the stock tier all of its PVC. Leave it blank to use the inventory's value.
        required: false
        type: text
        max: 1024
      - variable: kvtier_retention_mode
        question_name: kvtier_retention_mode
        question_description: now also runs retention once, and waits for it. dry_run shows what a run
          would do, and updates only retention's service account and code. Leave it blank to use the inventory's
          value, or else schedule.
        required: false
        type: multiplechoice
        choices:
          - schedule
          - now
          - dry_run
      - variable: kvtier_allow_downtime
        question_name: kvtier_allow_downtime
        question_description: Opt in to restart or remove a production service. Leave it blank to use
          the inventory's value, or else false.
        required: false
        type: multiplechoice
        choices:
          - 'false'
          - 'true'
  audit:
    name: ''
    description: ''
    spec:
      - variable: kvtier_service_name
        question_name: kvtier_service_name
        question_description: The name of the service. Leave it blank to use the inventory's value, or
          else kvtier.
        required: false
        type: text
        max: 1024
      - variable: kvtier_run_id
        question_name: kvtier_run_id
        question_description: The name of the run's folder. The id of an earlier run resumes it. If unset,
          assess starts a new run and report takes the latest. Leave it blank to use the inventory's value.
        required: false
        type: text
        max: 1024
  purge:
    name: ''
    description: ''
    spec:
      - variable: kvtier_service_name
        question_name: kvtier_service_name
        question_description: The name of the service. Leave it blank to use the inventory's value, or
          else kvtier.
        required: false
        type: text
        max: 1024
      - variable: kvtier_allow_purge
        question_name: kvtier_allow_purge
        question_description: Opt in to stop the service, erase all its cached prompt state, and start
          it again. Leave it blank to use the inventory's value, or else false.
        required: false
        type: multiplechoice
        choices:
          - 'false'
          - 'true'
  teardown:
    name: ''
    description: ''
    spec:
      - variable: kvtier_run_id
        question_name: kvtier_run_id
        question_description: The name of the run's folder. The id of an earlier run resumes it. If unset,
          assess starts a new run and report takes the latest. Leave it blank to use the inventory's value.
        required: false
        type: text
        max: 1024
      - variable: kvtier_remove
        question_name: kvtier_remove
        question_description: 'What else teardown removes, of what the collection made: any of service,
          storage and platform. Leave it blank to use the inventory''s value.'
        required: false
        type: text
        max: 1024
      - variable: kvtier_allow_downtime
        question_name: kvtier_allow_downtime
        question_description: Opt in to restart or remove a production service. Leave it blank to use
          the inventory's value, or else false.
        required: false
        type: multiplechoice
        choices:
          - 'false'
          - 'true'
      - variable: kvtier_allow_odf_removal
        question_name: kvtier_allow_odf_removal
        question_description: Opt in to remove a StorageCluster that the collection made, which erases
          its disks. Leave it blank to use the inventory's value, or else false.
        required: false
        type: multiplechoice
        choices:
          - 'false'
          - 'true'
  workflow:
    name: ''
    description: ''
    spec:
      - variable: kvtier_run_id
        question_name: kvtier_run_id
        question_description: The name of the run's folder. The id of an earlier run resumes it. If unset,
          assess starts a new run and report takes the latest. Leave it blank to use the inventory's value.
        required: false
        type: text
        max: 1024
      - variable: kvtier_model
        question_name: kvtier_model
        question_description: The model, as a Hugging Face id, a model folder or a config.json. assess
          compares a list. Leave it blank to use the inventory's value, or else nvidia/Llama-3_1-Nemotron-Ultra-253B-v1-FP8.
        required: false
        type: text
        max: 1024
      - variable: kvtier_tensor_parallel
        question_name: kvtier_tensor_parallel
        question_description: The GPUs in each replica. If unset, it is the fewest of 1, 2, 4 or 8 on
          which the weights take at most half the memory, and assess tries the others too. Leave it blank
          to use the inventory's value.
        required: false
        type: text
        max: 1024
      - variable: kvtier_replicas
        question_name: kvtier_replicas
        question_description: The number of replicas, or a list of numbers to compare. If unset, a plan
          has as many as it needs. Leave it blank to use the inventory's value, or else 1.
        required: false
        type: text
        max: 1024
      - variable: kvtier_cpu_size
        question_name: kvtier_cpu_size
        question_description: The size of each replica's CPU tier. If unset, assess tries others too.
          Leave it blank to use the inventory's value, or else 256Gi.
        required: false
        type: text
        max: 1024
      - variable: kvtier_concurrency
        question_name: kvtier_concurrency
        question_description: The concurrent sessions over all replicas, or a list of numbers at which
          to compare the configurations. For an imported log, the default is its busiest hour's, with
          a half and a quarter of that. Leave it blank to use the inventory's value, or else [16, 32,
          64].
        required: false
        type: text
        max: 1024
      - variable: kvtier_duration
        question_name: kvtier_duration
        question_description: The seconds of traffic that each configuration gets. Leave it blank to use
          the inventory's value, or else 1800.
        required: false
        type: text
        max: 1024
      - variable: kvtier_ttft_target
        question_name: kvtier_ttft_target
        question_description: Your SLO for p95 time to first token (TTFT), such as 5 or 800ms. If unset,
          sizing assumes 10 s. Leave it blank to use the inventory's value.
        required: false
        type: text
        max: 1024
      - variable: kvtier_allow_shared_load
        question_name: kvtier_allow_shared_load
        question_description: Opt in to load storage that others use, which is any but a node-local class.
          Leave it blank to use the inventory's value, or else false.
        required: false
        type: multiplechoice
        choices:
          - 'false'
          - 'true'
      - variable: kvtier_repeats
        question_name: kvtier_repeats
        question_description: How many times to measure each configuration, each time with the next seed.
          Leave it blank to use the inventory's value, or else 1.
        required: false
        type: text
        max: 1024
      - variable: kvtier_planned_replicas
        question_name: kvtier_planned_replicas
        question_description: The number of replicas to judge at. If unset, it is the highest that is
          measured. Leave it blank to use the inventory's value.
        required: false
        type: text
        max: 1024
      - variable: kvtier_service_name
        question_name: kvtier_service_name
        question_description: The name of the service. Leave it blank to use the inventory's value, or
          else kvtier.
        required: false
        type: text
        max: 1024
      - variable: kvtier_retention_age
        question_name: kvtier_retention_age
        question_description: The longest that a block stays on a storage tier after it was written, such
          as 12h or 7d. Leave it blank to use the inventory's value, or else 7d.
        required: false
        type: text
        max: 1024
      - variable: kvtier_retention_review
        question_name: kvtier_retention_review
        question_description: Who accepted the retention limits, when, and where that is recorded. Leave
          it blank to use the inventory's value.
        required: false
        type: text
        max: 1024
      - variable: kvtier_security_review
        question_name: kvtier_security_review
        question_description: Who did the security review, when, and where that is recorded. Leave it
          blank to use the inventory's value.
        required: false
        type: text
        max: 1024
      - variable: kvtier_change_approval
        question_name: kvtier_change_approval
        question_description: Who approved this change, when, and where that is recorded. Leave it blank
          to use the inventory's value.
        required: false
        type: text
        max: 1024
