"""Where a site's own workload comes from."""

from __future__ import annotations

from .._common import values
from .setting import Setting

TOKENIZER = Setting(
    "tokenizer",
    values.text,
    None,
    "A Hugging Face id, or a folder on the controller that holds `tokenizer.json`. Unset, the model's.",
)
# What shapes the synthetic workload.
SYNTHETIC: tuple[Setting, ...] = ()
IMPORT: tuple[Setting, ...] = (TOKENIZER,)
# Roles beyond those of definitions.py, with the names of the settings that each takes.
ROLES: dict[str, tuple[str, ...]] = {}
