---
galaxy_info:
  author: The kvtier.offload contributors
  description: Check a live service against its approved run and the security rules. It only reads.
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
