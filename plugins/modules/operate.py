#!/usr/bin/python
# Copyright: Contributors to kvtier.offload
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: operate
short_description: Give a service its dashboards, alerts, retention and network policy
description:
  - A step of the collection's roles, not meant for use on its own.
  - It reads the C(kvtier_) settings.
version_added: 1.0.0
author: The kvtier.offload contributors (!UNKNOWN)
"""

EXAMPLES = r"""
- name: Operate
  kvtier.offload.operate:
"""

RETURN = r"""
grafana:
  description: The file that holds the dashboard for Grafana.
  returned: success
  type: str
retention:
  description: The log of retention, if it was run.
  returned: success
  type: list
  elements: str
"""
