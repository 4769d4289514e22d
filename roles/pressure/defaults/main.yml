---
# Written by `make generate` from plugins/module_utils/_inputs/settings.
# These are comments, since the collection applies the defaults and must know which you set.
# Set them in your inventory or with -e. One that shows no value is unset. The reference is docs/settings.md.

# The mean time from an answer to the next request. If unset, the preset decides. It takes a number.
# kvtier_synthetic_pause:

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
