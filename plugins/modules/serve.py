#!/usr/bin/python
# Copyright: Contributors to kvtier.offload
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: serve
short_description: Serve one model with the chosen tiers
description:
  - A step of the collection's roles, not meant for use on its own.
  - It reads the C(kvtier_) settings.
version_added: 1.0.0
author: The kvtier.offload contributors (!UNKNOWN)
"""

EXAMPLES = r"""
- name: Serve
  kvtier.offload.serve:
"""

RETURN = r"""
urls:
  description: Where the service answers.
  returned: success
  type: list
  elements: str
model:
  description: The name that clients ask for.
  returned: when the state is present
  type: str
arm:
  description: What it offloads to.
  returned: when the state is present
  type: str
"""
