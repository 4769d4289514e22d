---
galaxy_info:
  author: The kvtier.offload contributors
  description: Turn a request log into a trace that holds none of its text.
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
