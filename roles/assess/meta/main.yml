---
galaxy_info:
  author: The kvtier.offload contributors
  description: Size the KV cache, probe storage, and predict whether offloading pays.
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
