---
# Written by `make generate` from plugins/module_utils/_inputs/settings.
argument_specs:
  main:
    short_description: Size the KV cache, probe storage, and predict whether offloading pays.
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
      kvtier_trust_remote_code:
        type: raw
        description: Whether vLLM may run the checkpoint's own code, as Nemotron needs. It takes true
          or false. The default is `false`.
      kvtier_file_tier:
        type: str
        description: 'The code behind a storage tier: ours, which evicts (docs/tier.md), or vLLM''s own.
          If unset, a service keeps the one it has, and a new one gets `evicting` on the releases that
          have it. It takes `evicting` or `stock`.'
      kvtier_server_memory:
        type: raw
        description: On OpenShift, a replica's memory besides its CPU tier. If unset, it is 16Gi plus
          8Gi for each GPU. It takes a number.
      kvtier_retention_size:
        type: raw
        description: The most that one volume of a tier may hold. If unset, it is 80% of the volume, or
          with the stock tier all of its PVC. It takes a number.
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
