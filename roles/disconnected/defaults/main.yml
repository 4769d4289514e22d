---
# Written by `make generate` from plugins/module_utils/_inputs/settings.
# These are comments, since the collection applies the defaults and must know which you set.
# Set them in your inventory or with -e. One that shows no value is unset. The reference is docs/settings.md.

# Where storage is probed and models are served. A `host` is this machine, or one that is reached by SSH. It takes
# `host` or `openshift`.
# kvtier_target: host

# The folder in which each run gets a folder of its own. It takes text.
# kvtier_results_dir: results

# The model, as a Hugging Face id, a model folder or a `config.json`. `assess` compares a list. It takes text.
# kvtier_model: nvidia/Llama-3_1-Nemotron-Ultra-253B-v1-FP8

# The vLLM release (docs/inputs.md) to size, predict and serve for, from 0.24.0 to 0.36.0. A server that runs a
# different release is an error. A newer release is checked when it starts. It takes text.
# kvtier_vllm_version: 0.24.0

# The log, or folder of logs, that `import_trace` turns into the file `kvtier_trace`. Its format is recognised. It
# takes text.
# kvtier_request_log:

# A Hugging Face id, or a folder on the controller that holds `tokenizer.json`. If unset, the model's tokenizer is
# used. A log with no text needs none. It takes text.
# kvtier_tokenizer:

# Where the server finds the weights: `pvc://name/folder`, `hf://`, `s3://`, `oci://`, or a folder on a host. If
# unset, `kvtier_model` is used. It takes text.
# kvtier_weights:

# The model's commit on the Hub, or the latest if unset. For other weights it is any word: change it when you replace
# them in place. It takes text.
# kvtier_model_revision:

# On OpenShift, the image to use in place of the one that OpenShift AI ships. It takes text.
# kvtier_vllm_image:

# On a host, the command that runs vLLM. If unset, the `vllm` on the PATH is used if it matches `kvtier_vllm_version`.
# Otherwise one is installed for you. It takes a list.
# kvtier_vllm_command:

# The load generator. `builtin` sends token ids, and needs no image or tokenizer. `auto` uses AIPerf where it is
# available. It takes `auto`, `aiperf` or `builtin`.
# kvtier_replay_engine: auto

# On OpenShift, the image built from `images/replay/Containerfile`. It takes text.
# kvtier_replay_image:

# On a host, the command that runs AIPerf. If unset, the `aiperf` on the PATH is used if it is 0.13.0. Otherwise one
# is installed for you. It takes a list.
# kvtier_aiperf_command:

# The channels to use in place of the collection's, by package. They apply only to a new install. It takes a mapping.
# kvtier_operator_channels: {}

# The operator that provides the local class: LVM Storage (`lvms`) or the Local Storage Operator (`lso`). It takes
# `lvms`, `lso` or `none`.
# kvtier_nvme_provider: lvms

# What provides the shared class. With `odf`, OpenShift Data Foundation is installed if it is absent. It takes `odf`
# or `none`.
# kvtier_cephfs_provider: odf

# The disks of all those nodes, for a new ODF. It takes a list.
# kvtier_odf_disks: []

# A mirrored operand image for a new NodeFeatureDiscovery. It takes text.
# kvtier_nfd_image:

# The image built from `images/probe/Containerfile`, where the nodes can pull it. It takes text.
# kvtier_probe_image:
