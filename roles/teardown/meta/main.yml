---
galaxy_info:
  author: The kvtier.offload contributors
  description: Remove what the collection made, except what others now use.
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
