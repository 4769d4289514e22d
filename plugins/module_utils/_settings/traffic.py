"""Where a site's own workload comes from."""

from __future__ import annotations

import os

from .._common import values
from .._geometry.source import is_hub_id
from .setting import Setting, local_path


def _id_or_path(value: object) -> str:
    name = values.text(value)
    return name if is_hub_id(name) and not os.path.exists(name) else local_path(name)  # noqa: PTH110


TOKENIZER = Setting(
    "tokenizer",
    _id_or_path,
    None,
    "A Hugging Face id, or a folder on the controller that holds `tokenizer.json`. Unset, the model's.",
)
# What shapes the synthetic workload.
SYNTHETIC: tuple[Setting, ...] = ()
IMPORT: tuple[Setting, ...] = (TOKENIZER,)
# Roles beyond those of definitions.py, with the names of the settings that each takes.
ROLES: dict[str, tuple[str, ...]] = {}
