---
galaxy_info:
  author: The kvtier.offload contributors
  description: Say from a running service's metrics whether its KV cache is under pressure.
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
