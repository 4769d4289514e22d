---
galaxy_info:
  author: The kvtier.offload contributors
  description: Read a running vLLM service, and write the settings that assess needs for it.
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
