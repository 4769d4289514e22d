---
galaxy_info:
  author: The kvtier.offload contributors
  description: Provide the GPU stack and OpenShift AI model serving.
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
