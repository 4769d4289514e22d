"""The report as Markdown."""

from __future__ import annotations

import re
from collections.abc import Sequence

from .document import Block, Code, Document, Facts, Heading, Items, Paragraph, Table

_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}
# An underscore between letters has no meaning, and settings' names are full of them.
_MARKUP = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])|^[#+-]")


def _text(text: str) -> str:
    escaped = _MARKUP.sub(r"\\\g<0>", " ".join(text.split()))
    return re.sub("[&<>]", lambda match: _ENTITIES[match[0]], escaped)


def _row(cells: Sequence[str], bold: bool = False) -> str:
    return "| " + " | ".join(f"**{_text(cell)}**" if bold and cell else _text(cell) for cell in cells) + " |"


def _block(block: Block) -> str:
    if isinstance(block, Heading):
        return f"{'#' * block.level} {_text(block.text)}"
    if isinstance(block, Paragraph):
        return _text(block.text)
    if isinstance(block, Items):
        return "\n".join(f"{'1.' if block.style == 'steps' else '-'} {_text(item)}" for item in block.items)
    if isinstance(block, Table):
        rows = [_row(row, index in block.highlighted) for index, row in enumerate(block.rows)]
        return "\n".join([_row(block.header), "|" + " --- |" * len(block.header), *rows])
    if isinstance(block, Facts):
        return "\n".join(f"- **{_text(name)}:** {_text(answer)}" for name, answer in block.answers.items())
    if isinstance(block, Code):
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", block.text))])
        return f"{fence}\n{block.text}\n{fence}"
    return ""


def render(document: Document) -> str:
    opening = [
        f"# {_text(document.title)}",
        _text(document.subtitle),
        f"## Recommendation: {_text(document.headline)}",
        " · ".join(f"**{_text(label)}**" for label in document.labels),
    ]
    closing = "The plots are in [report.html](report.html), and every figure is in [results.json](results.json)."
    return "\n\n".join([*opening, *filter(None, map(_block, (*document.first_page, *document.blocks))), closing]) + "\n"
