---
galaxy_info:
  author: The kvtier.offload contributors
  description: Read the cluster, and list everything that would stop the other roles.
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
