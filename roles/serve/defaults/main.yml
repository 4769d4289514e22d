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

# The storage tiers to compare. If unset, a host gets one named `local` on the disk of `kvtier_results_dir`, and
# OpenShift gets `nvme` and `cephfs` on the classes that the `storage` role makes. It takes a list.
# kvtier_tiers:

# How long each of a tier's four fio jobs runs. It takes a number.
# kvtier_fio_seconds: 8

# The data that fio writes to each tier, and then reads and rewrites. It is at least one file for each thread. It
# takes a number.
# kvtier_fio_size: 2Gi

# The GPU: one of `h100`, `h200`, `a100`, `a100-40gb`, `h100-pcie`, `h100-nvl`, `h200-nvl`, `a100-pcie`,
# `a100-pcie-40gb`, `l40s`, `l4`, `h20`, `h20-3e`, `gh200`, `gh200-144g`, `b200`, `b300`, `rtx-pro-6000`, `rtx-
# pro-6000-workstation`, `rtx-pro-6000-max-q`, or user-supplied figures (docs/inputs.md) as a mapping. `assess`
# compares a list, of which the first is the kind that you own. It takes text or a mapping.
# kvtier_gpu: h100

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

# The number of replicas to judge at. If unset, it is the highest that is measured. It takes a number.
# kvtier_planned_replicas:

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

# The image built from `images/probe/Containerfile`, where the nodes can pull it. It takes text.
# kvtier_probe_image:

# A pull secret for the collection's images, in the namespace of their pods. It takes text.
# kvtier_image_pull_secret:
