#!/usr/bin/python
# Copyright: Contributors to kvtier.offload
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: audit
short_description: Check a live service against its approved run and the security rules
description:
  - A step of the collection's roles, not meant for use on its own.
  - It reads the C(kvtier_) settings.
version_added: 1.0.0
author: The kvtier.offload contributors (!UNKNOWN)
"""

EXAMPLES = r"""
- name: Audit
  kvtier.offload.audit:
"""

RETURN = r"""
findings:
  description: Each has its check, its text, and whether it fails the audit.
  returned: success
  type: list
  elements: dict
problems:
  description: The texts of those that do.
  returned: success
  type: list
  elements: str
"""
