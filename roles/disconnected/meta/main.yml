---
galaxy_info:
  author: The kvtier.offload contributors
  description: List all that a site without the internet must mirror.
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
