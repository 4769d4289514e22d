#!/usr/bin/python
# Copyright: Contributors to kvtier.offload
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: cluster_probe
short_description: Probe one tier with Jobs on the cluster
description:
  - A step of the collection's roles, not meant for use on its own.
  - It runs on the controller, with the C(kvtier_) settings and C(K8S_AUTH_*) or a kubeconfig.
version_added: 0.1.0
author: The kvtier.offload contributors (!UNKNOWN)
options:
  planned:
    description: The probe, as M(kvtier.offload.assess_plan) listed it.
    type: dict
    required: true
  run_id:
    description: The run that the Jobs belong to.
    type: str
    required: true
"""

EXAMPLES = r"""
- name: Probe a class
  kvtier.offload.cluster_probe:
    planned: "{{ plan.cluster_probes[0] }}"
    run_id: pilot
"""

RETURN = r"""
probe:
  description: Each node's raw output, free of credentials.
  returned: success
  type: dict
"""
