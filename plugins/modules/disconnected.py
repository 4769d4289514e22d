#!/usr/bin/python
# Copyright: Contributors to kvtier.offload
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: disconnected
short_description: List all that a disconnected site must mirror
description:
  - It reads the C(kvtier_) settings on the controller, and reaches no cluster or network.
  - For OpenShift, it also writes C(imageset-config.yml) for oc-mirror into C(kvtier_results_dir).
version_added: 1.0.0
author: The kvtier.offload contributors (!UNKNOWN)
"""

EXAMPLES = r"""
- name: List what to mirror
  kvtier.offload.disconnected:
  register: listed
"""

RETURN = r"""
needs:
  description:
    - The lists C(operators), C(images), C(python), C(system) and C(models).
    - Each entry has a C(name) and a C(use); an operator's also has its C(channel) and C(catalog).
  returned: success
  type: dict
lines:
  description: The same, for a terminal.
  returned: success
  type: list
  elements: str
"""
