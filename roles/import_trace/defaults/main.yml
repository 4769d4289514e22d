---
# Written by `make generate` from plugins/module_utils/_inputs/settings.
# These are comments, since the collection applies the defaults and must know which you set.
# Set them in your inventory or with -e. One that shows no value is unset. The reference is docs/settings.md.

# The model, as a Hugging Face id, a model folder or a `config.json`. `assess` compares a list. It takes text.
# kvtier_model: nvidia/Llama-3_1-Nemotron-Ultra-253B-v1-FP8

# The Weka, Mooncake or imported trace to replay, as a file or folder that may be gzipped. If unset, a seeded
# synthetic workload is used. It takes text.
# kvtier_trace:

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
