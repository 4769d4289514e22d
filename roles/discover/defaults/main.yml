---
# Written by `make generate` from plugins/module_utils/_inputs/settings.
# These are comments, since the collection applies the defaults and must know which you set.
# Set them in your inventory or with -e. One that shows no value is unset. The reference is docs/settings.md.

# The model, as a Hugging Face id, a model folder or a `config.json`. `assess` compares a list. It takes text.
# kvtier_model: nvidia/Llama-3_1-Nemotron-Ultra-253B-v1-FP8

# The vLLM release (docs/inputs.md) to size, predict and serve for, from 0.24.0 to 0.36.0. A server that runs a
# different release is an error. A newer release is checked when it starts. It takes text.
# kvtier_vllm_version: 0.24.0

# The GPUs in each replica. If unset, it is the fewest of 1, 2, 4 or 8 on which the weights take at most half the
# memory, and `assess` tries the others too. It takes a number.
# kvtier_tensor_parallel:

# The number of replicas, or a list of numbers to compare. If unset, a plan has as many as it needs. It takes a list.
# kvtier_replicas: 1

# The share of GPU memory that vLLM may use. It takes a number.
# kvtier_gpu_memory_utilization: 0.92

# The longest request in tokens, input and output together. Conversations that exceed it are dropped and counted. If
# unset, it is the model's limit, or the GPU cache if that is smaller. It takes a number.
# kvtier_max_context:

# The size of each replica's CPU tier. If unset, `assess` tries others too. It takes a number.
# kvtier_cpu_size: 256Gi

# The Weka, Mooncake or imported trace to replay, as a file or folder that may be gzipped. If unset, a seeded
# synthetic workload is used. It takes text.
# kvtier_trace:

# Whose traffic the trace is. Only `site`, your own traffic, gives an answer that is not provisional. If unset, a
# trace counts as `public`. It takes `site`, `public` or `synthetic`.
# kvtier_workload:

# The concurrent sessions over all replicas, or a list of numbers at which to compare the configurations. For an
# imported log, the default is its busiest hour's, with a half and a quarter of that. It takes a list.
# kvtier_concurrency: [16, 32, 64]

# The requests a second over all replicas, or a list of rates to compare, for `assess` to use instead of
# `kvtier_concurrency`. Requests then arrive at random, whether or not earlier ones have been answered. It takes a
# list.
# kvtier_request_rate:

# The random seed of the synthetic workload and of the order of conversations. It takes a number.
# kvtier_seed: 42

# The longest pause within a conversation. Red Hat's study used 60 s. If unset, pauses are not shortened. It takes a
# number.
# kvtier_max_pause:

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

# The GPU nodes that you have for this model, as in `[{count: 2, gpus: 8, ram: 1Ti}]`. Plans must fit them. It takes a
# list.
# kvtier_nodes:

# The service that you run today, with which every plan is compared. Unlike the settings of the same names, it leaves
# the search open. It takes a mapping.
# kvtier_current:

# The cluster that you mean, by its API address or its cluster ID. All work on a cluster requires it. It takes text.
# kvtier_cluster:

# The namespace in which `serve` puts its service, apart from any benchmark. It takes text.
# kvtier_service_namespace: kvtier-serving

# Opt in to load storage that others use, which is any but a node-local class. It takes true or false.
# kvtier_allow_shared_load: false
