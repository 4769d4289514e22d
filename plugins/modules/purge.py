#!/usr/bin/python
# Copyright: Contributors to kvtier.offload
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: purge
short_description: Erase the cached prompt state of a service
description:
  - A step of the collection's roles, not meant for use on its own.
  - It reads the C(kvtier_) settings.
version_added: 1.0.0
author: The kvtier.offload contributors (!UNKNOWN)
"""

EXAMPLES = r"""
- name: Purge
  kvtier.offload.purge:
"""

RETURN = r"""
record:
  description: What was erased and verified.
  returned: unless in check mode
  type: dict
path:
  description: The file that holds the record.
  returned: unless in check mode
  type: str
summary:
  description: The same in a sentence.
  returned: unless in check mode
  type: str
"""
