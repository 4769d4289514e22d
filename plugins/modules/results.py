#!/usr/bin/python
# Copyright: Contributors to kvtier.offload
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: results
short_description: Write a run's results and report from its raw results
description:
  - Writes C(results.json) with its schema, the reports, C(plans.csv) and the configuration to take away.
  - They depend on nothing but the raw results in the run's C(evidence) folder.
  - A file that would not change is left alone.
version_added: 0.1.0
author: The kvtier.offload contributors (!UNKNOWN)
extends_documentation_fragment: [kvtier.offload.attributes, kvtier.offload.attributes.writes]
options:
  path:
    description: The run's folder.
    type: str
    required: true
    aliases: [run_dir]
"""

EXAMPLES = r"""
- name: Rebuild a report
  kvtier.offload.results:
    path: /srv/kvtier/results/pilot
"""

RETURN = r"""
recommendation:
  description: As in C(results.json), with the configuration in C(arm), its source in C(basis), and C(reasons).
  returned: success
  type: dict
report:
  description: The path of the HTML report.
  returned: success
  type: str
written:
  description: The files that changed.
  returned: success
  type: list
  elements: str
lines:
  description: A short summary for a terminal.
  returned: success
  type: list
  elements: str
"""

from pathlib import Path

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._inputs.settings.parsers import local_path
from ..module_utils._runtime.common.module import finish
from ..module_utils._workflows.report import publish


def main() -> None:
    module = AnsibleModule(
        argument_spec={"path": {"type": "str", "required": True, "aliases": ["run_dir"]}}, supports_check_mode=True
    )
    finish(module, lambda: publish(Path(local_path(module.params["path"])), module.check_mode))


if __name__ == "__main__":
    main()
