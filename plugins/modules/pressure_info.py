#!/usr/bin/python
# Copyright: Contributors to kvtier.offload
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: pressure_info
short_description: Say from a vLLM service's metrics whether its KV cache is under pressure
description:
  - Reads Prometheus, or C(/metrics) once or twice, or saved copies of either, and changes nothing.
  - From a history, it also finds the peak and fits a synthetic workload to it.
version_added: 1.0.0
author: The kvtier.offload contributors (!UNKNOWN)
extends_documentation_fragment: [kvtier.offload.attributes, kvtier.offload.attributes.reads]
options:
  metrics:
    description:
      - The URL of a Prometheus or Thanos, or saved range queries.
      - Or else, for each replica, the URL of its C(/metrics) or a saved copy.
    type: raw
  metrics_days:
    description: How many days of Prometheus's history to search for the peak. If omitted, 7.
    type: raw
  metrics_labels:
    description: The labels that pick one service out of several in a history.
    type: raw
  synthetic_pause:
    description: The mean time from an answer to the next request, if you know it. The workload is fitted around it.
    type: raw
  metrics_before:
    description: Earlier saved copies, in the same order.
    type: raw
  metrics_interval:
    description:
      - The time between two scrapes. URLs are read twice, 30 s apart if this is omitted, or once if it is 0.
      - With O(metrics_before), how much older those copies are.
    type: raw
  metrics_ca:
    description: A PEM file of the CA that signed the URLs' certificates.
    type: str
  token:
    description: A bearer token for the URLs. If omitted, it comes from E(KVTIER_METRICS_TOKEN).
    type: str
"""

EXAMPLES = r"""
- name: Watch two replicas for five minutes
  kvtier.offload.pressure_info:
    metrics: [http://gpu1.example.org:8000/metrics, http://gpu2.example.org:8000/metrics]
    metrics_interval: 5min
  register: cache

- name: Find one model's peak in the last two weeks
  kvtier.offload.pressure_info:
    metrics: https://thanos.example.org
    metrics_days: 14
    metrics_labels: {model_name: llama}
"""

RETURN = r"""
verdict:
  description: C(pressure), C(no_pressure) or C(unclear).
  returned: success
  type: str
replicas:
  description: For each source, its C(verdict), C(reasons) and C(notes), C(prompt_share) and the other figures.
  returned: success
  type: list
  elements: dict
peak:
  description: The C(start) and C(end) of the busiest hour, in seconds since 1970.
  returned: for a history
  type: dict
workload:
  description: The settings of the fitted workload. It is empty without a history, or with under 20 requests.
  returned: success
  type: dict
lines:
  description: A short summary for a terminal.
  returned: success
  type: list
  elements: str
"""

from ansible.module_utils.basic import AnsibleModule
from ansible.module_utils.common.parameters import env_fallback

from ..module_utils._inputs.settings.definitions import checked
from ..module_utils._runtime.common.module import finish
from ..module_utils._workflows.pressure import check_pressure


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "metrics": {"type": "raw"},
            "metrics_days": {"type": "raw"},
            "metrics_labels": {"type": "raw"},
            "synthetic_pause": {"type": "raw"},
            "metrics_before": {"type": "raw"},
            "metrics_interval": {"type": "raw"},
            "metrics_ca": {"type": "str"},
            "token": {"type": "str", "no_log": True, "fallback": (env_fallback, ["KVTIER_METRICS_TOKEN"])},
        },
        supports_check_mode=True,
    )
    finish(module, lambda: check_pressure(checked(module.params), module.params["token"]))


if __name__ == "__main__":
    main()
