---
# Written by `make generate` from plugins/module_utils/_inputs/settings.
argument_specs:
  main:
    short_description: Calibrate on the GPUs, and replay the workload on every configuration.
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
      kvtier_trace:
        type: str
        description: The Weka, Mooncake or imported trace to replay, as a file or folder that may be gzipped.
          If unset, a seeded synthetic workload is used. It takes text.
      kvtier_workload:
        type: str
        description: Whose traffic the trace is. Only `site`, your own traffic, gives an answer that is
          not provisional. If unset, a trace counts as `public`. It takes `site`, `public` or `synthetic`.
      kvtier_concurrency:
        type: raw
        description: The concurrent sessions over all replicas, or a list of numbers at which to compare
          the configurations. For an imported log, the default is its busiest hour's, with a half and
          a quarter of that. It takes a list. The default is `[16, 32, 64]`.
      kvtier_request_rate:
        type: raw
        description: The requests a second over all replicas, or a list of rates to compare, for `assess`
          to use instead of `kvtier_concurrency`. Requests then arrive at random, whether or not earlier
          ones have been answered. It takes a list.
      kvtier_duration:
        type: raw
        description: The seconds of traffic that each configuration gets. It takes a number. The default
          is `1800`.
      kvtier_seed:
        type: raw
        description: The random seed of the synthetic workload and of the order of conversations. It takes
          a number. The default is `42`.
      kvtier_schedule:
        type: str
        description: '`agentx` starts each session with a warm cache, partway through a conversation.
          `in_order` starts cold and plays the file in order. It takes `agentx` or `in_order`. The default
          is `agentx`.'
      kvtier_max_pause:
        type: raw
        description: The longest pause within a conversation. Red Hat's study used 60 s. If unset, pauses
          are not shortened. It takes a number.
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
      kvtier_tokenizer:
        type: str
        description: A Hugging Face id, or a folder on the controller that holds `tokenizer.json`. If
          unset, the model's tokenizer is used. A log with no text needs none. It takes text.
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
      kvtier_retention_age:
        type: raw
        description: The longest that a block stays on a storage tier after it was written, such as `12h`
          or `7d`. It takes a number. The default is `7d`.
      kvtier_retention_size:
        type: raw
        description: The most that one volume of a tier may hold. If unset, it is 80% of the volume, or
          with the stock tier all of its PVC. It takes a number.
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
