#!/usr/bin/python
# Copyright: Contributors to kvtier.offload
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: benchmark_preflight
short_description: List what would stop a benchmark
description:
  - A step of the collection's roles, not meant for use on its own.
  - It reads the C(kvtier_) settings, and changes nothing.
version_added: 1.0.0
author: The kvtier.offload contributors (!UNKNOWN)
options:
  strict:
    description: Fail if anything would. Otherwise only warn.
    type: bool
    default: true
"""

EXAMPLES = r"""
- name: Check
  kvtier.offload.benchmark_preflight:
"""

RETURN = r"""
cautions:
  description: What was found.
  returned: success
  type: list
  elements: str
"""
