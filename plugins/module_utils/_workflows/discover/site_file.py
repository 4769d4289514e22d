"""The settings file that `discover` writes, with where each value came from and what is missing."""

from __future__ import annotations

import hashlib
import os
import re
import textwrap
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Any

from ..._deploy.vllm.logs import scrub
from ..._inputs.settings.definitions import PREFIX, checked
from ..._runtime.common.errors import UserError

_MARK = "# Written by discover, which replaces this file only while it is unedited. Checksum: "
_MOST_BYTES = 2**20


def _inert(value: Any) -> Any:
    """Ansible would run a server's text as a template, and a line end would close a comment."""
    if isinstance(value, dict):
        return {key: _inert(each) for key, each in value.items() if each is not None}
    if isinstance(value, list):
        return list(map(_inert, value))
    if not isinstance(value, str):
        return value
    text = re.sub(r"(://[^\s?]*)\?\S*", r"\1", scrub(value))
    return "".join(each if each.isprintable() and each not in "{}" else "?" for each in text[:1000])


def _comment(text: str, bullet: str = "") -> str:
    indents = {"initial_indent": f"# {bullet}", "subsequent_indent": "# " + " " * len(bullet)}
    return textwrap.fill(_inert(text), 120, break_on_hyphens=False, break_long_words=False, **indents) + "\n"  # type: ignore[arg-type]


def _checksum(body: str) -> str:
    return hashlib.sha256(body.encode()).hexdigest()[:16]


def require_replaceable(path: Path) -> None:
    if not os.path.lexists(path):
        return
    if path.is_file() and not path.is_symlink() and path.stat().st_size < _MOST_BYTES:
        first, _end, body = path.read_text("utf-8", "replace").partition("\n")
        if first == _MARK + _checksum(body):
            return
    raise UserError(
        f"kvtier_site_file: {path} is yours, or you have edited it, so it stays as it is. Name another file, or "
        "move that one."
    )


@dataclass
class SiteFile:
    # Each has a comment, and settings by their names without the prefix.
    sections: list[tuple[str, dict[str, Any]]] = field(default_factory=list)
    unknown: list[str] = field(default_factory=list)
    open_names: list[str] = field(default_factory=list)

    def add(self, comment: str, **settings: Any) -> None:
        """Leaves out what `assess` would refuse."""
        try:
            checked(settings)
        except UserError as error:
            self.unknown.append(f"A usable value for {PREFIX}{error}")
        else:
            self.sections.append((comment, _inert(settings)))

    def leave_open(self, **settings: str) -> None:
        """With values that `assess` refuses. Left out, they would have defaults that pass for the site's."""
        self.sections.append(("Replace this. Until then, assess refuses it.", settings))
        self.open_names += [PREFIX + name for name in settings]

    @property
    def not_learned(self) -> list[str]:
        return list(map(_inert, self.unknown))

    @property
    def variables(self) -> dict[str, Any]:
        return {PREFIX + name: value for _said, settings in self.sections for name, value in settings.items()}

    def text(self, source: str) -> str:
        import yaml

        body = _comment(f"It describes {source}. A setting that you give to make beats the one here.")
        if self.unknown:
            body += "#\n# Not learned:\n" + "".join(_comment(each, "- ") for each in self.unknown)
        for said, sections in groupby(self.sections, key=lambda section: section[0]):
            named = {PREFIX + name: value for _said, settings in sections for name, value in settings.items()}
            body += f"\n{_comment(said)}{yaml.safe_dump(named, sort_keys=False, width=120, allow_unicode=True)}"
        return f"{_MARK}{_checksum(body)}\n{body}"
