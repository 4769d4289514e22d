---
# Written by `make generate` from plugins/module_utils/_inputs/settings.
# These are comments, since the collection applies the defaults and must know which you set.
# Set them in your inventory or with -e. One that shows no value is unset. The reference is docs/settings.md.

# Where storage is probed and models are served. A `host` is this machine, or one that is reached by SSH. It takes
# `host` or `openshift`.
# kvtier_target: host

# The kind of deployment. `production` enforces the governance rules (docs/security.md). It takes `poc` or
# `production`.
# kvtier_environment: poc

# The folder in which each run gets a folder of its own. It takes text.
# kvtier_results_dir: results

# The name of the run's folder. The id of an earlier run resumes it. If unset, `assess` starts a new run and `report`
# takes the latest. It takes text.
# kvtier_run_id:

# The artifact store (docs/installing.md), which keeps a copy of each run so that any job can resume it:
# `s3://bucket/folder`, `pvc://name/folder` or a mounted `/folder`. It takes text.
# kvtier_mirror:

# For a bucket, the URL of its server as the controller reaches it. It takes text.
# kvtier_mirror_endpoint:

# For a bucket, the region to sign requests for. It takes text.
# kvtier_mirror_region: us-east-1

# For a bucket, a PEM file of the CA that signed its server's certificate. It takes text.
# kvtier_mirror_ca:

# For a bucket, a Secret in `kvtier_namespace` with `AWS_ACCESS_KEY_ID` and `AWS_SECRET_ACCESS_KEY`. If unset, the
# controller's environment variables of those names are used. It takes text.
# kvtier_mirror_secret:

# For a PVC that has to be created, its storage class. If unset, the cluster's default class is used. It takes text.
# kvtier_mirror_class:

# For a PVC that has to be created, its size. It takes a number.
# kvtier_mirror_size: 10Gi

# The model, as a Hugging Face id, a model folder or a `config.json`. `assess` compares a list. It takes text.
# kvtier_model: nvidia/Llama-3_1-Nemotron-Ultra-253B-v1-FP8

# The vLLM release (docs/inputs.md) to size, predict and serve for, from 0.24.0 to 0.36.0. A server that runs a
# different release is an error. A newer release is checked when it starts. It takes text.
# kvtier_vllm_version: 0.24.0

# Set it only if the vendor of your vLLM build confirms that offloading a model with linear layers (docs/inputs.md) is
# fixed in it. It takes true or false.
# kvtier_vllm_has_mamba_fix: false

# The GPUs in each replica. If unset, it is the fewest of 1, 2, 4 or 8 on which the weights take at most half the
# memory, and `assess` tries the others too. It takes a number.
# kvtier_tensor_parallel:

# The number of replicas, or a list of numbers to compare. If unset, a plan has as many as it needs. It takes a list.
# kvtier_replicas: 1

# The KV cache's data type. `auto` takes the one that the checkpoint declares. If unset, `assess` tries both. It takes
# `auto` or `fp8`.
# kvtier_kv_cache_dtype: auto

# The tokens in each offloaded block and file. If unset, it is the size of a GPU block. It takes a number.
# kvtier_block_size:

# The share of GPU memory that vLLM may use. It takes a number.
# kvtier_gpu_memory_utilization: 0.92

# The tokens in a replica's GPU cache, from the line `GPU KV cache size` in vLLM's log. If unset, it is estimated. It
# takes a number.
# kvtier_gpu_kv_tokens:

# The longest request in tokens, input and output together. Conversations that exceed it are dropped and counted. If
# unset, it is the model's limit, or the GPU cache if that is smaller. It takes a number.
# kvtier_max_context:

# The size of each replica's CPU tier. If unset, `assess` tries others too. It takes a number.
# kvtier_cpu_size: 256Gi

# A file of times that were measured on your GPUs. If unset, times are estimated. It takes text.
# kvtier_calibration:

# The kind of traffic to generate when there is no trace. The number of users who are active at once is
# `kvtier_concurrency`. It takes `agent`, `rag` or `chat`.
# kvtier_synthetic_preset: agent

# The mean number of requests in a conversation. If unset, the preset decides. It takes a number.
# kvtier_synthetic_turns:

# The mean prompt in tokens, with its system prompt and history. If unset, the preset decides. It takes a number.
# kvtier_synthetic_context:

# The mean time from an answer to the next request. If unset, the preset decides. It takes a number.
# kvtier_synthetic_pause:

# The number of tokens with which every user's prompts begin. If unset, the preset decides. It takes a number.
# kvtier_synthetic_system_prompt:

# The mean answer in tokens. If unset, the preset decides. It takes a number.
# kvtier_synthetic_output:

# How much the conversations' prompts differ in length, on a log scale: 0 is not at all, and 2 is twice as much as in
# the preset. It takes a number.
# kvtier_synthetic_spread:

# The log, or folder of logs, that `import_trace` turns into the file `kvtier_trace`. Its format is recognised. It
# takes text.
# kvtier_request_log:

# For a table of another format, the name of the column that holds each of `time`, `end`, `duration`, `duration_ms`,
# `input_tokens`, `output_tokens`, `cached_tokens`, `session`, `user`, `model`, `status`. It needs `time` and
# `input_tokens`. It takes a mapping.
# kvtier_log_columns:

# The model to import from a log of several, by the log's names for it. If unset, it is the one named like
# `kvtier_model`, or else the one with the most requests. It takes a list.
# kvtier_log_model:

# A Hugging Face id, or a folder on the controller that holds `tokenizer.json`. If unset, the model's tokenizer is
# used. A log with no text needs none. It takes text.
# kvtier_tokenizer:

# What `pressure` and `discover` read: the URL of a Prometheus or Thanos, or saved range queries; or else, for each
# replica, the URL of its `/metrics` or a saved copy. It takes a list.
# kvtier_metrics:

# How many days of Prometheus's history to search for the peak. It takes a number.
# kvtier_metrics_days: 7

# The labels that pick one service out of several in Prometheus, as in `model_name=llama`. It takes a mapping.
# kvtier_metrics_labels: {}

# Earlier saved copies, in the same order, so that only the traffic since then counts. It takes a list.
# kvtier_metrics_before:

# The time between two scrapes. URLs are read twice, 30 s apart if this is unset, or once if it is 0. With
# `kvtier_metrics_before`, it says how much older those copies are. It takes a number.
# kvtier_metrics_interval:

# A PEM file of the CA that signed the certificates of the metrics URLs. It takes text.
# kvtier_metrics_ca:

# The service that `discover` reads: the URL of each replica, or `LLMInferenceService/NAME`, `InferenceService/NAME`
# or `Deployment/NAME` in `kvtier_service_namespace`. It takes a list.
# kvtier_discover:

# The file that `discover` writes. One that you wrote or edited is never replaced. It takes text.
# kvtier_site_file: site.yml

# The storage tiers to compare. If unset, a host gets one named `local` on the disk of `kvtier_results_dir`, and
# OpenShift gets `nvme` and `cephfs` on the classes that the `storage` role makes. It takes a list.
# kvtier_tiers:

# How long each of a tier's four fio jobs runs. It takes a number.
# kvtier_fio_seconds: 8

# The data that fio writes to each tier, and then reads and rewrites. It is at least one file for each thread. It
# takes a number.
# kvtier_fio_size: 2Gi

# Your SLO for p95 time to first token (TTFT), such as `5` or `800ms`. If unset, sizing assumes 10 s. It takes a
# number.
# kvtier_ttft_target:

# Your SLO for the p95 time between tokens, such as `50ms`. It takes a number.
# kvtier_inter_token_target:

# The GPU: one of `h100`, `h200`, `a100`, `a100-40gb`, `h100-pcie`, `h100-nvl`, `h200-nvl`, `a100-pcie`,
# `a100-pcie-40gb`, `l40s`, `l4`, `h20`, `h20-3e`, `gh200`, `gh200-144g`, `b200`, `b300`, `rtx-pro-6000`, `rtx-
# pro-6000-workstation`, `rtx-pro-6000-max-q`, or user-supplied figures (docs/inputs.md) as a mapping. `assess`
# compares a list, of which the first is the kind that you own. It takes text or a mapping.
# kvtier_gpu: h100

# The GPUs that you have for this model. If unset, they are those of `kvtier_nodes`. It takes a number.
# kvtier_gpus_owned:

# The most concurrent sessions to serve, over all replicas. `assess` finds the cheapest plan for them. If unset, it is
# an imported log's busiest hour; with no log, `assess` finds the plan that serves most. It takes a number.
# kvtier_peak_concurrency:

# How many replicas may be down while a plan serves the peak. It takes a number.
# kvtier_spare_replicas: 0

# Opt in to let a plan with an fp8 KV cache lead, although that can change answers. It takes true or false.
# kvtier_allow_fp8_cache: false

# Whether to search for plans (docs/sizing.md), and size the tiers. `false` predicts just the configurations that you
# gave. It takes true or false.
# kvtier_sizing: true

# Whether to also probe each tier at several block sizes and thread counts, which loads it for about a minute more. A
# tier that others use needs `kvtier_allow_shared_load`. It takes true or false.
# kvtier_tune: false

# The GPU nodes that you have for this model, as in `[{count: 2, gpus: 8, ram: 1Ti}]`. Plans must fit them. It takes a
# list.
# kvtier_nodes:

# The service that you run today, with which every plan is compared. Unlike the settings of the same names, it leaves
# the search open. It takes a mapping.
# kvtier_current:

# What a GPU costs you for an hour, owned or not. For several, as in `{h100: 2.5, h200: 3.5}`. It takes a number or a
# mapping.
# kvtier_gpu_hour_price:

# What a kWh costs, if the GPU's price leaves power out. It takes a number.
# kvtier_kwh_price:

# What a GiB of RAM for the CPU tier costs you a month. It takes a number.
# kvtier_ram_gib_month_price:

# The hours at peak load that a day's traffic comes to. Drive wear and the cost of a token follow from it. It takes a
# number.
# kvtier_busy_hours: 24

# Where the server finds the weights: `pvc://name/folder`, `hf://`, `s3://`, `oci://`, or a folder on a host. If
# unset, `kvtier_model` is used. It takes text.
# kvtier_weights:

# The model's commit on the Hub, or the latest if unset. For other weights it is any word: change it when you replace
# them in place. It takes text.
# kvtier_model_revision:

# The model's name in requests. If unset, it is the model's id or the name of its folder. It takes text.
# kvtier_served_name:

# Whether vLLM may run the checkpoint's own code, as Nemotron needs. It takes true or false.
# kvtier_trust_remote_code: false

# The code behind a storage tier: ours, which evicts (docs/tier.md), or vLLM's own. If unset, a service keeps the one
# it has, and a new one gets `evicting` on the releases that have it. It takes `evicting` or `stock`.
# kvtier_file_tier:

# More arguments for `vllm serve`. Every configuration gets the same ones. It takes a list.
# kvtier_vllm_args: []

# More environment variables for vLLM. Do not put secrets here. It takes a mapping.
# kvtier_vllm_env: {}

# On OpenShift, the image to use in place of the one that OpenShift AI ships. It takes text.
# kvtier_vllm_image:

# On OpenShift, a Secret with `HF_TOKEN` for a gated model. If unset, the controller's `HF_TOKEN` is passed on. It
# takes text.
# kvtier_hf_token_secret:

# On OpenShift, a Secret for `s3://` weights. It has `AWS_ACCESS_KEY_ID`, `AWS_SECRET_ACCESS_KEY` and, outside AWS,
# the URL in `AWS_S3_ENDPOINT`. It takes text.
# kvtier_weights_secret:

# On OpenShift, a replica's memory besides its CPU tier. If unset, it is 16Gi plus 8Gi for each GPU. It takes a
# number.
# kvtier_server_memory:

# On OpenShift, the cores that a replica requests. If unset, it is 4 plus 2 for each GPU. It takes a number.
# kvtier_server_cpus:

# On a host, the folder for vLLM, AIPerf, logs and the servers' state. `~` and `$NAME` are expanded there. It takes
# text.
# kvtier_host_dir: ~/.kvtier

# On a host, the command that runs vLLM. If unset, the `vllm` on the PATH is used if it matches `kvtier_vllm_version`.
# Otherwise one is installed for you. It takes a list.
# kvtier_vllm_command:

# The name of the service. It takes text.
# kvtier_service_name: kvtier

# The configuration to serve: `none`, `cpu` or `cpu+<tier>`. If unset, it is the measured recommendation of
# `kvtier_run_id`. One of the two is required. It takes text.
# kvtier_arm:

# `previous` goes back to the spec from before the last change. `absent` removes the service and its cache. It takes
# `present`, `previous` or `absent`.
# kvtier_service_state: present

# On a host, the address to listen on. It takes text.
# kvtier_listen: 127.0.0.1

# On a host, the first replica's port. It takes a number.
# kvtier_port: 8000

# Opt in to restart or remove a production service. It takes true or false.
# kvtier_allow_downtime: false

# Whether systemd starts the service after a reboot. Left out, it keeps the value that the service has. It takes true
# or false.
# kvtier_autostart: true

# Opt in to keep `VLLM_API_KEY` in a file on the host, without which a service that has a key stays down after a
# reboot. It takes true or false.
# kvtier_store_api_key: false

# The longest that a block stays on a storage tier after it was written, such as `12h` or `7d`. It takes a number.
# kvtier_retention_age: 7d

# The most that one volume of a tier may hold. If unset, it is 80% of the volume, or with the stock tier all of its
# PVC. It takes a number.
# kvtier_retention_size:

# With the stock tier, the time between retention runs, up to a quarter of `kvtier_retention_age`. It takes a number.
# kvtier_retention_interval: 15m

# `now` also runs retention once, and waits for it. `dry_run` shows what a run would do, and updates only retention's
# service account and code. It takes `schedule`, `now` or `dry_run`.
# kvtier_retention_mode: schedule

# The p99 read latency at which to alert, by tier, such as `cephfs=200ms`. If unset, it is worked out from the
# service's run. It takes a mapping.
# kvtier_break_even_p99: {}

# Opt in to stop the service, erase all its cached prompt state, and start it again. It takes true or false.
# kvtier_allow_purge: false

# A service that `serve` did not make, for `operate` to watch: the URL of each replica, or `LLMInferenceService/NAME`,
# `InferenceService/NAME` or `Deployment/NAME` in `kvtier_service_namespace`. It takes a list.
# kvtier_watch:

# How long an unused block should stay on an evicting tier. An alert fires if half go sooner; 0 is none. It takes a
# number.
# kvtier_idle_target: 5m

# On a host, the address at which Prometheus reads the metrics. They need no password. It takes text.
# kvtier_exporter_listen: 127.0.0.1

# On a host, the metrics' port. It takes a number.
# kvtier_exporter_port: 9464

# Who accepted the retention limits, when, and where that is recorded. It takes text.
# kvtier_retention_review:

# Who did the security review, when, and where that is recorded. It takes text.
# kvtier_security_review:

# Who approved this change, when, and where that is recorded. It takes text.
# kvtier_change_approval:

# How many copies a shared tier keeps, where the cluster cannot tell: on a host, NFS or an external Ceph. It takes a
# number.
# kvtier_stated_copies:

# If true on OpenShift, `storage` makes encrypted classes (docs/security.md), and `serve` and `audit` accept no
# others. It takes true or false.
# kvtier_require_encryption: false

# Whether `poc` first runs `storage` and `platform` on the cluster. It takes true or false.
# kvtier_provision: false

# The configurations to measure, such as `cpu` and `cpu+nvme`. `none` is always measured. If unset, all are. It takes
# a list.
# kvtier_arms:

# How many times to measure each configuration, each time with the next seed. It takes a number.
# kvtier_repeats: 1

# The load generator. `builtin` sends token ids, and needs no image or tokenizer. `auto` uses AIPerf where it is
# available. It takes `auto`, `aiperf` or `builtin`.
# kvtier_replay_engine: auto

# On OpenShift, the image built from `images/replay/Containerfile`. It takes text.
# kvtier_replay_image:

# On a host, the command that runs AIPerf. If unset, the `aiperf` on the PATH is used if it is 0.13.0. Otherwise one
# is installed for you. It takes a list.
# kvtier_aiperf_command:

# How long the last requests of a trial may take. If unset, it is a fifteenth of `kvtier_duration`, and at least 30 s.
# It takes a number.
# kvtier_grace:

# How many times calibration measures TTFT for each prefix length and source. It takes a number.
# kvtier_calibration_repeats: 3

# The cluster or the host frees the GPUs this long after it last heard from the controller. It takes a number.
# kvtier_deadline: 600

# The least throughput that is worth having, as a multiple of that with no offload. Under 1, a lower TTFT is enough.
# It takes a number.
# kvtier_min_gain: 1.2

# The prefix lengths at which restoring must beat recomputing, at the storage's p99 latency. If unset, it is the
# trace's median reusable prefix. It takes a list.
# kvtier_target_context:

# The share by which mean TTFT may exceed that with no offload. It takes a number.
# kvtier_max_ttft_regression: 0.1

# The number of replicas to judge at. If unset, it is the highest that is measured. It takes a number.
# kvtier_planned_replicas:

# The concurrent sessions to judge at. If unset, it is the highest number at which some configuration meets the SLOs.
# It takes a number.
# kvtier_planned_concurrency:

# The share of requests that may fail or be cut short before a trial is invalid. It takes a number.
# kvtier_max_failed_share: 0.01

# The share of requests that may be unanswered at the end before a trial is invalid. It takes a number.
# kvtier_max_cancelled_share: 0.1

# The cluster that you mean, by its API address or its cluster ID. All work on a cluster requires it. It takes text.
# kvtier_cluster:

# The namespace of a run's Jobs and PVCs. It is created if it is missing. It takes text.
# kvtier_namespace: kvtier

# The namespace in which `serve` puts its service, apart from any benchmark. It takes text.
# kvtier_service_namespace: kvtier-serving

# The labels of the nodes to probe from and to serve on. If empty, the nodes that offer a GPU are used. It takes a
# mapping.
# kvtier_gpu_node_selector: {}

# The keys of the taints to tolerate on the GPU nodes. It takes a list.
# kvtier_gpu_taints: [nvidia.com/gpu]

# The timeout of any one step. It takes a number.
# kvtier_wait_seconds: 1800

# The CatalogSource of Red Hat's operators, or its mirror. It takes text.
# kvtier_redhat_catalog: redhat-operators

# The CatalogSource of NVIDIA's GPU operator, or its mirror. It takes text.
# kvtier_certified_catalog: certified-operators

# The namespace of both CatalogSources. It takes text.
# kvtier_catalog_namespace: openshift-marketplace

# The channels to use in place of the collection's, by package. They apply only to a new install. It takes a mapping.
# kvtier_operator_channels: {}

# How the install plans of new Subscriptions are approved. It takes `automatic` or `manual`.
# kvtier_install_plan_approval: automatic

# Whether to approve a manual plan that only installs what the collection subscribed to. An upgrade is never approved.
# If false, the playbook waits for your approval. It takes true or false.
# kvtier_approve_install_plans: true

# The operator that provides the local class: LVM Storage (`lvms`) or the Local Storage Operator (`lso`). It takes
# `lvms`, `lso` or `none`.
# kvtier_nvme_provider: lvms

# The name of the local class. Under LVMS the class is called `lvms-<name>`. It takes text.
# kvtier_nvme_name: kvtier-nvme

# The nodes that have the cache disks. It takes a list.
# kvtier_nvme_nodes: []

# The cache disks of all those nodes. No disk is ever chosen for you. It takes a list.
# kvtier_nvme_disks: []

# What provides the shared class. With `odf`, OpenShift Data Foundation is installed if it is absent. It takes `odf`
# or `none`.
# kvtier_cephfs_provider: odf

# The name of the shared (RWX) class and of its pool. It takes text.
# kvtier_cephfs_name: kvtier-cephfs

# How many copies Ceph keeps of the cache's data: 3, 2 or 1. It takes a number.
# kvtier_cephfs_copies: 3

# Kernel mount options, or `none`. The default spares each pod start from relabelling every file, and gives up SELinux
# separation between namespaces for these volumes. It takes text.
# kvtier_cephfs_mount_options: context="system_u:object_r:container_file_t:s0"

# The three or more nodes on which to run a new ODF. It takes a list.
# kvtier_odf_nodes: []

# The disks of all those nodes, for a new ODF. It takes a list.
# kvtier_odf_disks: []

# Opt in to erase named disks that hold data. It takes true or false.
# kvtier_allow_disk_wipe: false

# Opt in to make a separate filesystem with one copy, which the loss of any one disk damages. It takes true or false.
# kvtier_allow_single_copy: false

# The type of the gateway's Service. `clusterip` serves inside the cluster only, and needs no load balancer. It takes
# `loadbalancer` or `clusterip`.
# kvtier_gateway_service_type: loadbalancer

# The gateway's host name. If unset, it answers to any name. It takes text.
# kvtier_gateway_hostname:

# The Secret in `openshift-ingress` with the gateway's certificate. If unset, the service CA issues one. It takes
# text.
# kvtier_gateway_tls_secret:

# Fields to merge into the ClusterPolicy that the collection creates, such as a mirrored driver image. It takes a
# mapping.
# kvtier_gpu_policy: {}

# A mirrored operand image for a new NodeFeatureDiscovery. It takes text.
# kvtier_nfd_image:

# The image built from `images/probe/Containerfile`, where the nodes can pull it. It takes text.
# kvtier_probe_image:

# A pull secret for the collection's images, in the namespace of their pods. It takes text.
# kvtier_image_pull_secret:

# The most nodes to probe a class from at once. It takes a number.
# kvtier_probe_nodes: 3

# Opt in to load storage that others use, which is any but a node-local class. It takes true or false.
# kvtier_allow_shared_load: false
