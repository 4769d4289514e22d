#!/usr/bin/python
# Copyright: Contributors to kvtier.offload
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: cluster_preflight
short_description: List everything that would stop the cluster roles
description:
  - A step of the collection's roles, not meant for use on its own.
  - It only reads, and fails with every problem and its fix.
  - It runs on the controller, with the C(kvtier_) settings and C(K8S_AUTH_*) or a kubeconfig.
version_added: 0.1.0
author: The kvtier.offload contributors (!UNKNOWN)
options:
  stages:
    description: What to check for.
    type: list
    elements: str
    choices: [storage, platform, assess, serving]
    required: true
"""

EXAMPLES = r"""
- name: Check for the storage role
  kvtier.offload.cluster_preflight:
    stages: [storage]
"""

RETURN = r"""
cautions:
  description: Things that stop nothing.
  returned: success
  type: list
  elements: str
storage:
  description: What the storage role must install or adopt.
  returned: for that stage
  type: dict
platform:
  description: The same for the platform role.
  returned: for that stage
  type: dict
"""
