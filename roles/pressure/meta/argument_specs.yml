---
# Written by `make generate` from plugins/module_utils/_inputs/settings.
argument_specs:
  main:
    short_description: Say from a running service's metrics whether its KV cache is under pressure.
    options:
      kvtier_synthetic_pause:
        type: raw
        description: The mean time from an answer to the next request. If unset, the preset decides. It
          takes a number.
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
