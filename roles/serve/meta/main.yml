---
galaxy_info:
  author: The kvtier.offload contributors
  description: Serve one model with tiered KV cache offload, on OpenShift AI or on a host.
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
