#!/usr/bin/python
# Copyright: Contributors to kvtier.offload
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: mirror
short_description: Send what is new in a run's folder to the mirror
description:
  - It reads the C(kvtier_) settings, and does nothing unless C(kvtier_mirror) is set. It runs on the controller.
  - Nothing in the mirror is deleted, and no measurement there is replaced.
version_added: 1.0.0
author: The kvtier.offload contributors (!UNKNOWN)
options:
  folder:
    description: A folder of C(kvtier_results_dir); for a run, its id.
    type: str
    required: true
"""

EXAMPLES = r"""
- name: Mirror a run
  kvtier.offload.mirror:
    folder: pilot
"""

RETURN = r"""
sent:
  description: The files that went.
  returned: success
  type: list
  elements: str
address:
  description: Where the mirror has that folder. Null if there is no mirror.
  returned: success
  type: str
"""
