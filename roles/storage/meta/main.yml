---
galaxy_info:
  author: The kvtier.offload contributors
  description: Provide a local NVMe class and a shared CephFS class for the cache.
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
