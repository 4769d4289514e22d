"""The files of a log, and the records of each: JSON in any layout, or a table."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import IO, Any

from ..._runtime.common import words
from ..._runtime.common.errors import UserError, about
from ..reading import MAX_DOCUMENT_CHARACTERS, is_json_name, json_records, open_text, without_copies
from .columns import Columns

_LOG_NAME = re.compile(r"[^.].*\.(json|jsonl|ndjson|log|csv|tsv)([.-][\d-]+)?(\.gz)?", re.IGNORECASE)
_SEPARATORS = ",;\t|"
_TITLE_LINES = 20
_LONGEST_HEADER = 2**16


def log_files(log: Path, trace: Path) -> list[Path]:
    if log.is_file():
        return [log]
    if not log.is_dir():
        raise UserError(f"{log} is not a file or a folder. Check the path.")
    named = (path for path in log.iterdir() if _LOG_NAME.fullmatch(path.name) and path.is_file())
    files = without_copies(path for path in named if path.resolve() != trace)
    if not files:
        raise UserError(f"{log} holds no .jsonl, .json, .ndjson, .log, .csv or .tsv file. Name the log itself.")
    return files


def unread_files(log: Path, trace: Path, files: list[Path]) -> int:
    """How many files and folders in a folder of logs were passed over."""
    others = set(log.iterdir()) - set(files) if log.is_dir() else set()
    return sum(not path.name.startswith(".") and path.resolve() != trace for path in others)


def _header(stream: IO[str], path: Path, columns: Columns) -> tuple[int, str, list[str]]:
    """Its line, its separator and its names. A title may stand above it."""
    for number, line in enumerate(islice(iter(lambda: stream.readline(_LONGEST_HEADER), ""), _TITLE_LINES), 1):
        for separator in _SEPARATORS:
            names = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            if columns.is_header(names):
                with about(f"{path}, line {number}"):
                    columns.check(names)
                return number, separator, names
    raise UserError(
        f"{path}, line 1: this is neither JSON nor a table with a column for the time, such as timestamp or startTime. "
        "Name a table's columns, as in kvtier_log_columns=time=started,input_tokens=tokens_in,user=login."
    )


def _table(stream: IO[str], path: Path, columns: Columns) -> Iterator[tuple[str, Any]]:
    above, separator, names = _header(stream, path, columns)
    # A cell may hold a whole request.
    csv.field_size_limit(MAX_DOCUMENT_CHARACTERS)
    rows, name = csv.reader(stream, delimiter=separator, skipinitialspace=True, strict=True), str(path)
    width, line = max(index for index, each in enumerate(names, 1) if each.strip()), above + 1
    try:
        for cells in rows:
            if cells != names and any(cell.strip(" \t\x1a") for cell in cells):
                if len(cells) < width or any(cells[width:]):
                    raise UserError(
                        f"{name}, line {line}: this has {words.plural(len(cells), 'cell')}, and the header has "
                        f"{width}. Repair or remove the line, or copy the file again."
                    )
                yield f"{name}, line {line}", dict(zip(names, map(str.strip, cells)))
            line = above + rows.line_num + 1
    except csv.Error:
        raise UserError(f"{name}, line {line}: a quotation mark is out of place. Repair or remove the line.") from None


def records(path: Path, columns: Columns) -> Iterator[tuple[str, Any]]:
    with open_text(path) as stream:
        start = stream.read(_LONGEST_HEADER).lstrip()
    if is_json_name(path) or start[:1] in "{[":
        yield from json_records(path)
    else:
        with open_text(path) as stream:
            yield from _table(stream, path, columns)
