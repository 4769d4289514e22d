---
galaxy_info:
  author: The kvtier.offload contributors
  description: Give a service its dashboards, alerts, retention and network policy.
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
