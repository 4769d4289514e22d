---
# Written by `make generate` from plugins/module_utils/_inputs/settings.
argument_specs:
  main:
    short_description: Read the cluster, and list everything that would stop the other roles.
    options:
      kvtier_target:
        type: str
        description: Where storage is probed and models are served. A `host` is this machine, or one that
          is reached by SSH. It takes `host` or `openshift`. The default is `host`.
      kvtier_environment:
        type: str
        description: The kind of deployment. `production` enforces the governance rules (docs/security.md).
          It takes `poc` or `production`. The default is `poc`.
      kvtier_results_dir:
        type: str
        description: The folder in which each run gets a folder of its own. It takes text. The default
          is `results`.
      kvtier_run_id:
        type: str
        description: The name of the run's folder. The id of an earlier run resumes it. If unset, `assess`
          starts a new run and `report` takes the latest. It takes text.
      kvtier_mirror:
        type: str
        description: 'The artifact store (docs/installing.md), which keeps a copy of each run so that
          any job can resume it: `s3://bucket/folder`, `pvc://name/folder` or a mounted `/folder`. It
          takes text.'
      kvtier_mirror_endpoint:
        type: str
        description: For a bucket, the URL of its server as the controller reaches it. It takes text.
      kvtier_mirror_region:
        type: str
        description: For a bucket, the region to sign requests for. It takes text. The default is `us-east-1`.
      kvtier_mirror_ca:
        type: str
        description: For a bucket, a PEM file of the CA that signed its server's certificate. It takes
          text.
      kvtier_mirror_secret:
        type: str
        description: For a bucket, a Secret in `kvtier_namespace` with `AWS_ACCESS_KEY_ID` and `AWS_SECRET_ACCESS_KEY`.
          If unset, the controller's environment variables of those names are used. It takes text.
      kvtier_mirror_class:
        type: str
        description: For a PVC that has to be created, its storage class. If unset, the cluster's default
          class is used. It takes text.
      kvtier_mirror_size:
        type: raw
        description: For a PVC that has to be created, its size. It takes a number. The default is `10Gi`.
      kvtier_model:
        type: raw
        description: The model, as a Hugging Face id, a model folder or a `config.json`. `assess` compares
          a list. It takes text. The default is `nvidia/Llama-3_1-Nemotron-Ultra-253B-v1-FP8`.
      kvtier_vllm_version:
        type: str
        description: The vLLM release (docs/inputs.md) to size, predict and serve for, from 0.24.0 to
          0.36.0. A server that runs a different release is an error. A newer release is checked when
          it starts. It takes text. The default is `0.24.0`.
      kvtier_vllm_has_mamba_fix:
        type: raw
        description: Set it only if the vendor of your vLLM build confirms that offloading a model with
          linear layers (docs/inputs.md) is fixed in it. It takes true or false. The default is `false`.
      kvtier_tensor_parallel:
        type: raw
        description: The GPUs in each replica. If unset, it is the fewest of 1, 2, 4 or 8 on which the
          weights take at most half the memory, and `assess` tries the others too. It takes a number.
      kvtier_replicas:
        type: raw
        description: The number of replicas, or a list of numbers to compare. If unset, a plan has as
          many as it needs. It takes a list. The default is `1`.
      kvtier_kv_cache_dtype:
        type: str
        description: The KV cache's data type. `auto` takes the one that the checkpoint declares. If unset,
          `assess` tries both. It takes `auto` or `fp8`. The default is `auto`.
      kvtier_block_size:
        type: raw
        description: The tokens in each offloaded block and file. If unset, it is the size of a GPU block.
          It takes a number.
      kvtier_gpu_memory_utilization:
        type: raw
        description: The share of GPU memory that vLLM may use. It takes a number. The default is `0.92`.
      kvtier_gpu_kv_tokens:
        type: raw
        description: The tokens in a replica's GPU cache, from the line `GPU KV cache size` in vLLM's
          log. If unset, it is estimated. It takes a number.
      kvtier_max_context:
        type: raw
        description: The longest request in tokens, input and output together. Conversations that exceed
          it are dropped and counted. If unset, it is the model's limit, or the GPU cache if that is smaller.
          It takes a number.
      kvtier_cpu_size:
        type: raw
        description: The size of each replica's CPU tier. If unset, `assess` tries others too. It takes
          a number. The default is `256Gi`.
      kvtier_calibration:
        type: str
        description: A file of times that were measured on your GPUs. If unset, times are estimated. It
          takes text.
      kvtier_synthetic_preset:
        type: str
        description: The kind of traffic to generate when there is no trace. The number of users who are
          active at once is `kvtier_concurrency`. It takes `agent`, `rag` or `chat`. The default is `agent`.
      kvtier_synthetic_turns:
        type: raw
        description: The mean number of requests in a conversation. If unset, the preset decides. It takes
          a number.
      kvtier_synthetic_context:
        type: raw
        description: The mean prompt in tokens, with its system prompt and history. If unset, the preset
          decides. It takes a number.
      kvtier_synthetic_pause:
        type: raw
        description: The mean time from an answer to the next request. If unset, the preset decides. It
          takes a number.
      kvtier_synthetic_system_prompt:
        type: raw
        description: The number of tokens with which every user's prompts begin. If unset, the preset
          decides. It takes a number.
      kvtier_synthetic_output:
        type: raw
        description: The mean answer in tokens. If unset, the preset decides. It takes a number.
      kvtier_synthetic_spread:
        type: raw
        description: 'How much the conversations'' prompts differ in length, on a log scale: 0 is not
          at all, and 2 is twice as much as in the preset. It takes a number.'
      kvtier_request_log:
        type: str
        description: The log, or folder of logs, that `import_trace` turns into the file `kvtier_trace`.
          Its format is recognised. It takes text.
      kvtier_log_columns:
        type: raw
        description: For a table of another format, the name of the column that holds each of `time`,
          `end`, `duration`, `duration_ms`, `input_tokens`, `output_tokens`, `cached_tokens`, `session`,
          `user`, `model`, `status`. It needs `time` and `input_tokens`. It takes a mapping.
      kvtier_log_model:
        type: raw
        description: The model to import from a log of several, by the log's names for it. If unset, it
          is the one named like `kvtier_model`, or else the one with the most requests. It takes a list.
      kvtier_tokenizer:
        type: str
        description: A Hugging Face id, or a folder on the controller that holds `tokenizer.json`. If
          unset, the model's tokenizer is used. A log with no text needs none. It takes text.
      kvtier_metrics:
        type: raw
        description: 'What `pressure` and `discover` read: the URL of a Prometheus or Thanos, or saved
          range queries; or else, for each replica, the URL of its `/metrics` or a saved copy. It takes
          a list.'
      kvtier_metrics_days:
        type: raw
        description: How many days of Prometheus's history to search for the peak. It takes a number.
          The default is `7`.
      kvtier_metrics_labels:
        type: raw
        description: The labels that pick one service out of several in Prometheus, as in `model_name=llama`.
          It takes a mapping. The default is `{}`.
      kvtier_metrics_before:
        type: raw
        description: Earlier saved copies, in the same order, so that only the traffic since then counts.
          It takes a list.
      kvtier_metrics_interval:
        type: raw
        description: The time between two scrapes. URLs are read twice, 30 s apart if this is unset, or
          once if it is 0. With `kvtier_metrics_before`, it says how much older those copies are. It takes
          a number.
      kvtier_metrics_ca:
        type: str
        description: A PEM file of the CA that signed the certificates of the metrics URLs. It takes text.
      kvtier_discover:
        type: raw
        description: 'The service that `discover` reads: the URL of each replica, or `LLMInferenceService/NAME`,
          `InferenceService/NAME` or `Deployment/NAME` in `kvtier_service_namespace`. It takes a list.'
      kvtier_site_file:
        type: str
        description: The file that `discover` writes. One that you wrote or edited is never replaced.
          It takes text. The default is `site.yml`.
      kvtier_tiers:
        type: raw
        description: The storage tiers to compare. If unset, a host gets one named `local` on the disk
          of `kvtier_results_dir`, and OpenShift gets `nvme` and `cephfs` on the classes that the `storage`
          role makes. It takes a list.
      kvtier_fio_seconds:
        type: raw
        description: How long each of a tier's four fio jobs runs. It takes a number. The default is `8`.
      kvtier_fio_size:
        type: raw
        description: The data that fio writes to each tier, and then reads and rewrites. It is at least
          one file for each thread. It takes a number. The default is `2Gi`.
      kvtier_ttft_target:
        type: raw
        description: Your SLO for p95 time to first token (TTFT), such as `5` or `800ms`. If unset, sizing
          assumes 10 s. It takes a number.
      kvtier_inter_token_target:
        type: raw
        description: Your SLO for the p95 time between tokens, such as `50ms`. It takes a number.
      kvtier_gpu:
        type: raw
        description: 'The GPU: one of `h100`, `h200`, `a100`, `a100-40gb`, `h100-pcie`, `h100-nvl`, `h200-nvl`,
          `a100-pcie`, `a100-pcie-40gb`, `l40s`, `l4`, `h20`, `h20-3e`, `gh200`, `gh200-144g`, `b200`,
          `b300`, `rtx-pro-6000`, `rtx-pro-6000-workstation`, `rtx-pro-6000-max-q`, or user-supplied figures
          (docs/inputs.md) as a mapping. `assess` compares a list, of which the first is the kind that
          you own. It takes text or a mapping. The default is `h100`.'
      kvtier_gpus_owned:
        type: raw
        description: The GPUs that you have for this model. If unset, they are those of `kvtier_nodes`.
          It takes a number.
      kvtier_peak_concurrency:
        type: raw
        description: The most concurrent sessions to serve, over all replicas. `assess` finds the cheapest
          plan for them. If unset, it is an imported log's busiest hour; with no log, `assess` finds the
          plan that serves most. It takes a number.
      kvtier_spare_replicas:
        type: raw
        description: How many replicas may be down while a plan serves the peak. It takes a number. The
          default is `0`.
      kvtier_allow_fp8_cache:
        type: raw
        description: Opt in to let a plan with an fp8 KV cache lead, although that can change answers.
          It takes true or false. The default is `false`.
      kvtier_sizing:
        type: raw
        description: Whether to search for plans (docs/sizing.md), and size the tiers. `false` predicts
          just the configurations that you gave. It takes true or false. The default is `true`.
      kvtier_tune:
        type: raw
        description: Whether to also probe each tier at several block sizes and thread counts, which loads
          it for about a minute more. A tier that others use needs `kvtier_allow_shared_load`. It takes
          true or false. The default is `false`.
      kvtier_nodes:
        type: raw
        description: 'The GPU nodes that you have for this model, as in `[{count: 2, gpus: 8, ram: 1Ti}]`.
          Plans must fit them. It takes a list.'
      kvtier_current:
        type: raw
        description: The service that you run today, with which every plan is compared. Unlike the settings
          of the same names, it leaves the search open. It takes a mapping.
      kvtier_gpu_hour_price:
        type: raw
        description: 'What a GPU costs you for an hour, owned or not. For several, as in `{h100: 2.5,
          h200: 3.5}`. It takes a number or a mapping.'
      kvtier_kwh_price:
        type: raw
        description: What a kWh costs, if the GPU's price leaves power out. It takes a number.
      kvtier_ram_gib_month_price:
        type: raw
        description: What a GiB of RAM for the CPU tier costs you a month. It takes a number.
      kvtier_busy_hours:
        type: raw
        description: The hours at peak load that a day's traffic comes to. Drive wear and the cost of
          a token follow from it. It takes a number. The default is `24`.
      kvtier_weights:
        type: str
        description: 'Where the server finds the weights: `pvc://name/folder`, `hf://`, `s3://`, `oci://`,
          or a folder on a host. If unset, `kvtier_model` is used. It takes text.'
      kvtier_model_revision:
        type: str
        description: 'The model''s commit on the Hub, or the latest if unset. For other weights it is
          any word: change it when you replace them in place. It takes text.'
      kvtier_served_name:
        type: str
        description: The model's name in requests. If unset, it is the model's id or the name of its folder.
          It takes text.
      kvtier_trust_remote_code:
        type: raw
        description: Whether vLLM may run the checkpoint's own code, as Nemotron needs. It takes true
          or false. The default is `false`.
      kvtier_file_tier:
        type: str
        description: 'The code behind a storage tier: ours, which evicts (docs/tier.md), or vLLM''s own.
          If unset, a service keeps the one it has, and a new one gets `evicting` on the releases that
          have it. It takes `evicting` or `stock`.'
      kvtier_vllm_args:
        type: raw
        description: More arguments for `vllm serve`. Every configuration gets the same ones. It takes
          a list. The default is `[]`.
      kvtier_vllm_env:
        type: raw
        description: More environment variables for vLLM. Do not put secrets here. It takes a mapping.
          The default is `{}`.
      kvtier_vllm_image:
        type: str
        description: On OpenShift, the image to use in place of the one that OpenShift AI ships. It takes
          text.
      kvtier_hf_token_secret:
        type: str
        description: On OpenShift, a Secret with `HF_TOKEN` for a gated model. If unset, the controller's
          `HF_TOKEN` is passed on. It takes text.
      kvtier_weights_secret:
        type: str
        description: On OpenShift, a Secret for `s3://` weights. It has `AWS_ACCESS_KEY_ID`, `AWS_SECRET_ACCESS_KEY`
          and, outside AWS, the URL in `AWS_S3_ENDPOINT`. It takes text.
      kvtier_server_memory:
        type: raw
        description: On OpenShift, a replica's memory besides its CPU tier. If unset, it is 16Gi plus
          8Gi for each GPU. It takes a number.
      kvtier_server_cpus:
        type: raw
        description: On OpenShift, the cores that a replica requests. If unset, it is 4 plus 2 for each
          GPU. It takes a number.
      kvtier_host_dir:
        type: str
        description: On a host, the folder for vLLM, AIPerf, logs and the servers' state. `~` and `$NAME`
          are expanded there. It takes text. The default is `~/.kvtier`.
      kvtier_vllm_command:
        type: raw
        description: On a host, the command that runs vLLM. If unset, the `vllm` on the PATH is used if
          it matches `kvtier_vllm_version`. Otherwise one is installed for you. It takes a list.
      kvtier_service_name:
        type: str
        description: The name of the service. It takes text. The default is `kvtier`.
      kvtier_arm:
        type: str
        description: 'The configuration to serve: `none`, `cpu` or `cpu+<tier>`. If unset, it is the measured
          recommendation of `kvtier_run_id`. One of the two is required. It takes text.'
      kvtier_service_state:
        type: str
        description: '`previous` goes back to the spec from before the last change. `absent` removes the
          service and its cache. It takes `present`, `previous` or `absent`. The default is `present`.'
      kvtier_listen:
        type: str
        description: On a host, the address to listen on. It takes text. The default is `127.0.0.1`.
      kvtier_port:
        type: raw
        description: On a host, the first replica's port. It takes a number. The default is `8000`.
      kvtier_allow_downtime:
        type: raw
        description: Opt in to restart or remove a production service. It takes true or false. The default
          is `false`.
      kvtier_autostart:
        type: raw
        description: Whether systemd starts the service after a reboot. Left out, it keeps the value that
          the service has. It takes true or false. The default is `true`.
      kvtier_store_api_key:
        type: raw
        description: Opt in to keep `VLLM_API_KEY` in a file on the host, without which a service that
          has a key stays down after a reboot. It takes true or false. The default is `false`.
      kvtier_retention_age:
        type: raw
        description: The longest that a block stays on a storage tier after it was written, such as `12h`
          or `7d`. It takes a number. The default is `7d`.
      kvtier_retention_size:
        type: raw
        description: The most that one volume of a tier may hold. If unset, it is 80% of the volume, or
          with the stock tier all of its PVC. It takes a number.
      kvtier_retention_interval:
        type: raw
        description: With the stock tier, the time between retention runs, up to a quarter of `kvtier_retention_age`.
          It takes a number. The default is `15m`.
      kvtier_retention_mode:
        type: str
        description: '`now` also runs retention once, and waits for it. `dry_run` shows what a run would
          do, and updates only retention''s service account and code. It takes `schedule`, `now` or `dry_run`.
          The default is `schedule`.'
      kvtier_break_even_p99:
        type: raw
        description: The p99 read latency at which to alert, by tier, such as `cephfs=200ms`. If unset,
          it is worked out from the service's run. It takes a mapping. The default is `{}`.
      kvtier_allow_purge:
        type: raw
        description: Opt in to stop the service, erase all its cached prompt state, and start it again.
          It takes true or false. The default is `false`.
      kvtier_watch:
        type: raw
        description: 'A service that `serve` did not make, for `operate` to watch: the URL of each replica,
          or `LLMInferenceService/NAME`, `InferenceService/NAME` or `Deployment/NAME` in `kvtier_service_namespace`.
          It takes a list.'
      kvtier_idle_target:
        type: raw
        description: How long an unused block should stay on an evicting tier. An alert fires if half
          go sooner; 0 is none. It takes a number. The default is `5m`.
      kvtier_exporter_listen:
        type: str
        description: On a host, the address at which Prometheus reads the metrics. They need no password.
          It takes text. The default is `127.0.0.1`.
      kvtier_exporter_port:
        type: raw
        description: On a host, the metrics' port. It takes a number. The default is `9464`.
      kvtier_retention_review:
        type: str
        description: Who accepted the retention limits, when, and where that is recorded. It takes text.
      kvtier_security_review:
        type: str
        description: Who did the security review, when, and where that is recorded. It takes text.
      kvtier_change_approval:
        type: str
        description: Who approved this change, when, and where that is recorded. It takes text.
      kvtier_stated_copies:
        type: raw
        description: 'How many copies a shared tier keeps, where the cluster cannot tell: on a host, NFS
          or an external Ceph. It takes a number.'
      kvtier_require_encryption:
        type: raw
        description: If true on OpenShift, `storage` makes encrypted classes (docs/security.md), and `serve`
          and `audit` accept no others. It takes true or false. The default is `false`.
      kvtier_provision:
        type: raw
        description: Whether `poc` first runs `storage` and `platform` on the cluster. It takes true or
          false. The default is `false`.
      kvtier_arms:
        type: raw
        description: The configurations to measure, such as `cpu` and `cpu+nvme`. `none` is always measured.
          If unset, all are. It takes a list.
      kvtier_repeats:
        type: raw
        description: How many times to measure each configuration, each time with the next seed. It takes
          a number. The default is `1`.
      kvtier_replay_engine:
        type: str
        description: The load generator. `builtin` sends token ids, and needs no image or tokenizer. `auto`
          uses AIPerf where it is available. It takes `auto`, `aiperf` or `builtin`. The default is `auto`.
      kvtier_replay_image:
        type: str
        description: On OpenShift, the image built from `images/replay/Containerfile`. It takes text.
      kvtier_aiperf_command:
        type: raw
        description: On a host, the command that runs AIPerf. If unset, the `aiperf` on the PATH is used
          if it is 0.13.0. Otherwise one is installed for you. It takes a list.
      kvtier_grace:
        type: raw
        description: How long the last requests of a trial may take. If unset, it is a fifteenth of `kvtier_duration`,
          and at least 30 s. It takes a number.
      kvtier_calibration_repeats:
        type: raw
        description: How many times calibration measures TTFT for each prefix length and source. It takes
          a number. The default is `3`.
      kvtier_deadline:
        type: raw
        description: The cluster or the host frees the GPUs this long after it last heard from the controller.
          It takes a number. The default is `600`.
      kvtier_min_gain:
        type: raw
        description: The least throughput that is worth having, as a multiple of that with no offload.
          Under 1, a lower TTFT is enough. It takes a number. The default is `1.2`.
      kvtier_target_context:
        type: raw
        description: The prefix lengths at which restoring must beat recomputing, at the storage's p99
          latency. If unset, it is the trace's median reusable prefix. It takes a list.
      kvtier_max_ttft_regression:
        type: raw
        description: The share by which mean TTFT may exceed that with no offload. It takes a number.
          The default is `0.1`.
      kvtier_planned_replicas:
        type: raw
        description: The number of replicas to judge at. If unset, it is the highest that is measured.
          It takes a number.
      kvtier_planned_concurrency:
        type: raw
        description: The concurrent sessions to judge at. If unset, it is the highest number at which
          some configuration meets the SLOs. It takes a number.
      kvtier_max_failed_share:
        type: raw
        description: The share of requests that may fail or be cut short before a trial is invalid. It
          takes a number. The default is `0.01`.
      kvtier_max_cancelled_share:
        type: raw
        description: The share of requests that may be unanswered at the end before a trial is invalid.
          It takes a number. The default is `0.1`.
      kvtier_cluster:
        type: str
        description: The cluster that you mean, by its API address or its cluster ID. All work on a cluster
          requires it. It takes text.
      kvtier_namespace:
        type: str
        description: The namespace of a run's Jobs and PVCs. It is created if it is missing. It takes
          text. The default is `kvtier`.
      kvtier_service_namespace:
        type: str
        description: The namespace in which `serve` puts its service, apart from any benchmark. It takes
          text. The default is `kvtier-serving`.
      kvtier_gpu_node_selector:
        type: raw
        description: The labels of the nodes to probe from and to serve on. If empty, the nodes that offer
          a GPU are used. It takes a mapping. The default is `{}`.
      kvtier_gpu_taints:
        type: raw
        description: The keys of the taints to tolerate on the GPU nodes. It takes a list. The default
          is `[nvidia.com/gpu]`.
      kvtier_wait_seconds:
        type: raw
        description: The timeout of any one step. It takes a number. The default is `1800`.
      kvtier_redhat_catalog:
        type: str
        description: The CatalogSource of Red Hat's operators, or its mirror. It takes text. The default
          is `redhat-operators`.
      kvtier_certified_catalog:
        type: str
        description: The CatalogSource of NVIDIA's GPU operator, or its mirror. It takes text. The default
          is `certified-operators`.
      kvtier_catalog_namespace:
        type: str
        description: The namespace of both CatalogSources. It takes text. The default is `openshift-marketplace`.
      kvtier_operator_channels:
        type: raw
        description: The channels to use in place of the collection's, by package. They apply only to
          a new install. It takes a mapping. The default is `{}`.
      kvtier_install_plan_approval:
        type: str
        description: How the install plans of new Subscriptions are approved. It takes `automatic` or
          `manual`. The default is `automatic`.
      kvtier_approve_install_plans:
        type: raw
        description: Whether to approve a manual plan that only installs what the collection subscribed
          to. An upgrade is never approved. If false, the playbook waits for your approval. It takes true
          or false. The default is `true`.
      kvtier_nvme_provider:
        type: str
        description: 'The operator that provides the local class: LVM Storage (`lvms`) or the Local Storage
          Operator (`lso`). It takes `lvms`, `lso` or `none`. The default is `lvms`.'
      kvtier_nvme_name:
        type: str
        description: The name of the local class. Under LVMS the class is called `lvms-<name>`. It takes
          text. The default is `kvtier-nvme`.
      kvtier_nvme_nodes:
        type: raw
        description: The nodes that have the cache disks. It takes a list. The default is `[]`.
      kvtier_nvme_disks:
        type: raw
        description: The cache disks of all those nodes. No disk is ever chosen for you. It takes a list.
          The default is `[]`.
      kvtier_cephfs_provider:
        type: str
        description: What provides the shared class. With `odf`, OpenShift Data Foundation is installed
          if it is absent. It takes `odf` or `none`. The default is `odf`.
      kvtier_cephfs_name:
        type: str
        description: The name of the shared (RWX) class and of its pool. It takes text. The default is
          `kvtier-cephfs`.
      kvtier_cephfs_copies:
        type: raw
        description: 'How many copies Ceph keeps of the cache''s data: 3, 2 or 1. It takes a number. The
          default is `3`.'
      kvtier_cephfs_mount_options:
        type: str
        description: Kernel mount options, or `none`. The default spares each pod start from relabelling
          every file, and gives up SELinux separation between namespaces for these volumes. It takes text.
          The default is `context="system_u:object_r:container_file_t:s0"`.
      kvtier_odf_nodes:
        type: raw
        description: The three or more nodes on which to run a new ODF. It takes a list. The default is
          `[]`.
      kvtier_odf_disks:
        type: raw
        description: The disks of all those nodes, for a new ODF. It takes a list. The default is `[]`.
      kvtier_allow_disk_wipe:
        type: raw
        description: Opt in to erase named disks that hold data. It takes true or false. The default is
          `false`.
      kvtier_allow_single_copy:
        type: raw
        description: Opt in to make a separate filesystem with one copy, which the loss of any one disk
          damages. It takes true or false. The default is `false`.
      kvtier_gateway_service_type:
        type: str
        description: The type of the gateway's Service. `clusterip` serves inside the cluster only, and
          needs no load balancer. It takes `loadbalancer` or `clusterip`. The default is `loadbalancer`.
      kvtier_gateway_hostname:
        type: str
        description: The gateway's host name. If unset, it answers to any name. It takes text.
      kvtier_gateway_tls_secret:
        type: str
        description: The Secret in `openshift-ingress` with the gateway's certificate. If unset, the service
          CA issues one. It takes text.
      kvtier_gpu_policy:
        type: raw
        description: Fields to merge into the ClusterPolicy that the collection creates, such as a mirrored
          driver image. It takes a mapping. The default is `{}`.
      kvtier_nfd_image:
        type: str
        description: A mirrored operand image for a new NodeFeatureDiscovery. It takes text.
      kvtier_probe_image:
        type: str
        description: The image built from `images/probe/Containerfile`, where the nodes can pull it. It
          takes text.
      kvtier_image_pull_secret:
        type: str
        description: A pull secret for the collection's images, in the namespace of their pods. It takes
          text.
      kvtier_probe_nodes:
        type: raw
        description: The most nodes to probe a class from at once. It takes a number. The default is `3`.
      kvtier_allow_shared_load:
        type: raw
        description: Opt in to load storage that others use, which is any but a node-local class. It takes
          true or false. The default is `false`.
