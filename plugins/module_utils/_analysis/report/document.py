"""The parts that a report is made of. All text is plain; each renderer escapes it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Union


@dataclass(frozen=True)
class Heading:
    text: str
    level: int = 2
    # A page folds each section of level 2 under its heading.
    is_open: bool = False


@dataclass(frozen=True)
class Paragraph:
    text: str
    style: str = ""  # lead, note, or divider, which stands between sections


@dataclass(frozen=True)
class Items:
    items: Sequence[str]
    style: str = ""  # steps or warnings


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    highlighted: Sequence[int] = ()


@dataclass(frozen=True)
class Facts:
    answers: Mapping[str, str]


@dataclass(frozen=True)
class Code:
    text: str


@dataclass(frozen=True)
class Plot:
    """Its figures also stand in a table nearby, for Markdown and for readers who cannot see it."""

    svg: str
    caption: str
    # Drawn to be read on a phone.
    is_narrow: bool = False


Block = Union[Heading, Paragraph, Items, Table, Facts, Code, Plot]


@dataclass(frozen=True)
class Document:
    title: str
    subtitle: str
    headline: str
    # The source and the workload, which must be seen with the headline.
    labels: Sequence[str]
    first_page: Sequence[Block]
    blocks: Sequence[Block]
