#!/usr/bin/python
# Copyright: Contributors to kvtier.offload
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: trace_import
short_description: Turn a request log into a trace without its text
description:
  - Finds the conversations in a log of requests, and keeps the prefixes that they share.
  - Reads LiteLLM's logs, OpenTelemetry spans, Open WebUI's chats, request bodies, and tables of token counts.
  - Writes only lengths, times and hashes under a key that is never stored.
  - Replaces only a trace that it wrote, and only if the log, an option or the tokenizer has changed.
version_added: 1.0.0
author: The kvtier.offload contributors (!UNKNOWN)
extends_documentation_fragment: [kvtier.offload.attributes, kvtier.offload.attributes.writes]
options:
  request_log:
    description: The log, or a folder of logs. They may be gzipped.
    type: str
  log_columns:
    description:
      - For a table of another format, the name of the column that holds each of C(time), C(end), C(duration),
        C(duration_ms), C(input_tokens), C(output_tokens), C(cached_tokens), C(session), C(user),
        C(model) and C(status).
    type: dict
  log_model:
    description:
      - The model to import from a log of several, by the log's names for it.
      - If omitted, it is the one named like O(model), or else the one with the most requests.
    type: list
    elements: str
  trace:
    description: The file to write. It is gzipped if its name ends in C(.gz).
    type: str
  tokenizer:
    description: A Hugging Face id, or a folder with C(tokenizer.json). If omitted, that of O(model) is used.
    type: str
  model:
    description: A Hugging Face id, a model folder or a C(config.json).
    type: str
"""

EXAMPLES = r"""
- name: Import a day of traffic
  kvtier.offload.trace_import:
    request_log: /data/logs
    trace: /data/site.jsonl.gz
    tokenizer: /models/llama
"""

RETURN = r"""
path:
  description: The trace.
  returned: success
  type: str
requests:
  description: The number of requests in it.
  returned: unless check mode found work to do
  type: int
conversations:
  description: The number of conversations in it.
  returned: unless check mode found work to do
  type: int
notes:
  description: What was left out or assumed.
  returned: unless check mode found work to do
  type: list
  elements: str
inferred:
  description: What was inferred, since the log does not have it.
  returned: unless check mode found work to do
  type: list
  elements: str
lines:
  description: A short summary for a terminal.
  returned: success
  type: list
  elements: str
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._inputs.request_log.importer import import_log
from ..module_utils._inputs.settings.definitions import checked
from ..module_utils._runtime.common.module import finish


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "request_log": {"type": "str"},
            "log_columns": {"type": "dict"},
            "log_model": {"type": "list", "elements": "str"},
            "trace": {"type": "str"},
            "tokenizer": {"type": "str", "no_log": False},
            "model": {"type": "str"},
        },
        supports_check_mode=True,
    )
    finish(module, lambda: import_log(checked(module.params), module.check_mode))


if __name__ == "__main__":
    main()
