#!/usr/bin/python
# Copyright: Contributors to kvtier.offload
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: trace_info
short_description: Describe a request trace, and its hit ratio by cache capacity
description:
  - Reads a Weka, Mooncake or imported trace; a file or a folder, plain or gzipped.
  - Hit ratios are for plain LRU from a cold start, with all conversations starting at once.
version_added: 0.1.0
author: The kvtier.offload contributors (!UNKNOWN)
extends_documentation_fragment: [kvtier.offload.attributes, kvtier.offload.attributes.reads]
options:
  path:
    description: The trace. If omitted, the synthetic agent workload is described.
    type: str
  capacities:
    description: Cache capacities, in the trace's own blocks.
    type: list
    elements: int
    default: []
  max_context:
    description: Drop conversations with a longer request. If omitted, none is dropped.
    type: int
  seed:
    description: The random seed of the synthetic workload.
    type: int
    default: 42
"""

EXAMPLES = r"""
- name: See what two cache sizes would hit
  kvtier.offload.trace_info:
    path: /data/conversation_trace.jsonl.gz
    capacities: [10000, 50000]
  register: traffic
"""

RETURN = r"""
trace:
  description:
    - C(format), C(requests), C(mean_input_tokens), C(dropped_requests) and the distributions of lengths.
    - C(reusable_token_share), C(working_set_tokens) and C(hit_ratio_curve).
  returned: success
  type: dict
hit_ratios:
  description: The share of block references that hit, for each capacity.
  returned: success
  type: list
  elements: float
"""

from pathlib import Path
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._inputs.settings.definitions import checked
from ..module_utils._inputs.settings.parsers import local_path
from ..module_utils._inputs.trace.memory import uncollected
from ..module_utils._inputs.trace.profile import Profile
from ..module_utils._inputs.trace.reader import read_trace
from ..module_utils._inputs.trace.synthetic import synthetic_workload
from ..module_utils._inputs.typed import plain
from ..module_utils._runtime.common.errors import about
from ..module_utils._runtime.common.module import finish
from ..module_utils._runtime.common.values import integer


@uncollected()
def describe(options: dict[str, Any]) -> dict[str, Any]:
    with about("capacities"):
        capacities = [integer(capacity) for capacity in options["capacities"] or []]
    settings = checked(options)
    if options["path"]:
        profile = Profile(read_trace(Path(local_path(options["path"])), settings.max_context, is_whole=True))
    else:
        profile = Profile(synthetic_workload(settings.seed, settings.max_context))
    return {
        "trace": plain(profile.describe()),
        "hit_ratios": [profile.reuse.hit_ratio(blocks) for blocks in capacities],
    }


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "path": {"type": "str"},
            "capacities": {"type": "list", "elements": "int", "default": []},
            "max_context": {"type": "int"},
            "seed": {"type": "int", "default": 42},
        },
        supports_check_mode=True,
    )
    finish(module, lambda: describe(module.params))


if __name__ == "__main__":
    main()
