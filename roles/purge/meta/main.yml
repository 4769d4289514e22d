---
galaxy_info:
  author: The kvtier.offload contributors
  description: Erase a service's cached prompt state, verify that, and write a record.
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
