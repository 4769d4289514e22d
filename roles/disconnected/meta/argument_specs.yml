---
# Written by `make generate` from plugins/module_utils/_inputs/settings.
argument_specs:
  main:
    short_description: List all that a site without the internet must mirror.
    options:
      kvtier_target:
        type: str
        description: Where storage is probed and models are served. A `host` is this machine, or one that
          is reached by SSH. It takes `host` or `openshift`. The default is `host`.
      kvtier_results_dir:
        type: str
        description: The folder in which each run gets a folder of its own. It takes text. The default
          is `results`.
      kvtier_model:
        type: raw
        description: The model, as a Hugging Face id, a model folder or a `config.json`. `assess` compares
          a list. It takes text. The default is `nvidia/Llama-3_1-Nemotron-Ultra-253B-v1-FP8`.
      kvtier_vllm_version:
        type: str
        description: The vLLM release (docs/inputs.md) to size, predict and serve for, from 0.24.0 to
          0.36.0. A server that runs a different release is an error. A newer release is checked when
          it starts. It takes text. The default is `0.24.0`.
      kvtier_request_log:
        type: str
        description: The log, or folder of logs, that `import_trace` turns into the file `kvtier_trace`.
          Its format is recognised. It takes text.
      kvtier_tokenizer:
        type: str
        description: A Hugging Face id, or a folder on the controller that holds `tokenizer.json`. If
          unset, the model's tokenizer is used. A log with no text needs none. It takes text.
      kvtier_weights:
        type: str
        description: 'Where the server finds the weights: `pvc://name/folder`, `hf://`, `s3://`, `oci://`,
          or a folder on a host. If unset, `kvtier_model` is used. It takes text.'
      kvtier_model_revision:
        type: str
        description: 'The model''s commit on the Hub, or the latest if unset. For other weights it is
          any word: change it when you replace them in place. It takes text.'
      kvtier_vllm_image:
        type: str
        description: On OpenShift, the image to use in place of the one that OpenShift AI ships. It takes
          text.
      kvtier_vllm_command:
        type: raw
        description: On a host, the command that runs vLLM. If unset, the `vllm` on the PATH is used if
          it matches `kvtier_vllm_version`. Otherwise one is installed for you. It takes a list.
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
      kvtier_operator_channels:
        type: raw
        description: The channels to use in place of the collection's, by package. They apply only to
          a new install. It takes a mapping. The default is `{}`.
      kvtier_nvme_provider:
        type: str
        description: 'The operator that provides the local class: LVM Storage (`lvms`) or the Local Storage
          Operator (`lso`). It takes `lvms`, `lso` or `none`. The default is `lvms`.'
      kvtier_cephfs_provider:
        type: str
        description: What provides the shared class. With `odf`, OpenShift Data Foundation is installed
          if it is absent. It takes `odf` or `none`. The default is `odf`.
      kvtier_odf_disks:
        type: raw
        description: The disks of all those nodes, for a new ODF. It takes a list. The default is `[]`.
      kvtier_nfd_image:
        type: str
        description: A mirrored operand image for a new NodeFeatureDiscovery. It takes text.
      kvtier_probe_image:
        type: str
        description: The image built from `images/probe/Containerfile`, where the nodes can pull it. It
          takes text.
