#!/usr/bin/python
# Copyright: Contributors to kvtier.offload
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: benchmark
short_description: Calibrate and measure the arms of an assessed run
description:
  - A step of the collection's roles, not meant for use on its own.
  - It reads the C(kvtier_) settings. In check mode it prints the plan.
version_added: 1.0.0
author: The kvtier.offload contributors (!UNKNOWN)
options:
  run_id:
    description: The run to add the evidence to.
    type: str
    required: true
"""

EXAMPLES = r"""
- name: Measure
  kvtier.offload.benchmark:
    run_id: pilot
"""

RETURN = r"""
failed_steps:
  description: The calibrations and trials that failed.
  returned: success
  type: list
  elements: str
measured:
  description: How many trials have finished.
  returned: success
  type: int
"""
