#!/usr/bin/python
# Copyright: Contributors to kvtier.offload
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: cluster_teardown
short_description: Remove what the collection made on a cluster
description:
  - A step of the collection's roles, not meant for use on its own.
  - It runs on the controller, with the C(kvtier_) settings and C(K8S_AUTH_*) or a kubeconfig.
version_added: 0.1.0
author: The kvtier.offload contributors (!UNKNOWN)
"""

EXAMPLES = r"""
- name: Remove the run's objects
  kvtier.offload.cluster_teardown:
"""

RETURN = r"""
changes:
  description: What was made, adopted or removed.
  returned: success
  type: list
  elements: str
remaining:
  description: What was kept, and why.
  returned: success
  type: list
  elements: str
"""
