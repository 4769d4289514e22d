#!/usr/bin/python
# Copyright: Contributors to kvtier.offload
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: assess_step
short_description: Internal. Run one step of an assessment
description:
  - Only the collection's roles use this, and it can change in any release. Use the roles in your own playbooks.
version_added: 1.1.0
author: The kvtier.offload contributors (!UNKNOWN)
extends_documentation_fragment: [kvtier.offload.attributes, kvtier.offload.attributes.writes]
options:
  name:
    description:
      - V(plan) checks the inputs, and returns the C(probes) and C(cluster_probes) that the run still needs.
      - V(record) adds a probe's output to the raw results.
    type: str
    choices: [plan, record]
    required: true
  settings:
    description: The settings, as M(kvtier.offload.step) returns them.
    type: dict
    required: true
  planned:
    description: The probe to record, as it was planned.
    type: dict
  output:
    description: What that probe returned.
    type: dict
"""

EXAMPLES = r"""
- name: Check the inputs
  kvtier.offload.assess_step:
    name: plan
    settings: "{{ checked.settings }}"
"""

RETURN = r""""""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._inputs.settings.definitions import Settings
from ..module_utils._inputs.typed import typed
from ..module_utils._runtime.common.module import finish
from ..module_utils._workflows.assess import plan, record_probe


def act(options: dict[str, Any], check_mode: bool) -> dict[str, Any]:
    settings = typed(Settings, options["settings"])
    if options["name"] == "plan":
        return plan(settings, check_mode)
    return {"changed": record_probe(settings.run_dir, options["planned"], options["output"], check_mode)}


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "name": {"type": "str", "choices": ["plan", "record"], "required": True},
            "settings": {"type": "dict", "required": True},
            "planned": {"type": "dict"},
            "output": {"type": "dict"},
        },
        required_if=[("name", "record", ("planned", "output"))],
        supports_check_mode=True,
    )
    finish(module, lambda: act(module.params, module.check_mode))


if __name__ == "__main__":
    main()
