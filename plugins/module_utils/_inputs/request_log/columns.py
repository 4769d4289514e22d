"""Finds a row's fields by their usual names, in any letter case, or by the names that the user gave."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

from ..._runtime.common.errors import UserError
from .cells import is_empty
from .messages import an_object, parsed

# For each meaning, its names in order of trust. A column that the user names stands in for them all.
_NAMES = {
    "time": ("timestamp", "startTime"),
    "end": ("endTime",),
    "duration": ("duration",),
    "duration_ms": ("duration_ms", "latency_ms", "request_duration_ms"),
    "input_tokens": ("prompt_tokens", "input_tokens"),
    "output_tokens": ("completion_tokens", "output_tokens"),
    "cached_tokens": ("cached_tokens",),
    "session": ("session_id", "conversation_id", "chat_id"),
    "user": ("end_user", "user", "user_id", "api_key"),
    "model": ("model",),
    "status": ("status", "status_code"),
}
_OTHERS = (
    "request", "proxy_server_request", "messages", "model_parameters", "response", "metadata", "request_id",
    "trace_id", "call_type", "cache_hit", "model_group", "cache_read_input_tokens", "cache_creation_input_tokens",
)  # fmt: skip
_MOST_SHAPES = 1000


@lru_cache(_MOST_SHAPES)
def _bare(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def first(row: Mapping[str, Any], meaning: str) -> tuple[Any, str]:
    """The value, and the name that it has here."""
    for name in _NAMES[meaning]:
        if name in row:
            return row[name], name
    return None, _NAMES[meaning][0]


def every(row: Mapping[str, Any], meaning: str) -> list[Any]:
    return [row[name] for name in _NAMES[meaning] if name in row]


class Columns:
    def __init__(self, named: Mapping[str, str] | None) -> None:
        self._named, self._unseen = named or {}, set(named or ())
        self._taken = {_NAMES[meaning][0] for meaning in self._named}
        replaced = set(self._named)
        # Whichever way the user gave the duration, no other is looked for.
        timing = {"end", "duration", "duration_ms"}
        replaced |= timing if replaced & timing else set()
        usual = [name for meaning, names in _NAMES.items() if meaning not in replaced for name in names]
        self._known = {_bare(name): name for name in (*usual, *_OTHERS)}
        self._known |= {_bare(column): _NAMES[meaning][0] for meaning, column in self._named.items()}
        self._paths = {meaning: column.split(".") for meaning, column in self._named.items() if "." in column}
        self._shapes: dict[tuple[str, ...], list[tuple[str, str]]] = {}

    def is_header(self, cells: Iterable[str]) -> bool:
        found = {self._known.get(_bare(cell)) for cell in cells} - {None}
        return len(found) > 1 and not found.isdisjoint(_NAMES["time"])

    def _shape(self, keys: tuple[str, ...]) -> list[tuple[str, str]]:
        shape = [(self._known[_bare(key)], key) for key in keys if _bare(key) in self._known]
        found = [name for name, _key in shape]
        if twice := next((name for name in found if found.count(name) > 1), None):
            raise UserError(f"two columns are named like {twice}. Remove or rename one.")
        self._unseen -= {meaning for meaning in self._named if _NAMES[meaning][0] in found}
        if len(self._shapes) < _MOST_SHAPES:
            self._shapes[keys] = shape
        return shape

    def check(self, header: list[str]) -> None:
        self._shape(tuple(header))

    def row(self, record: Mapping[str, Any]) -> dict[str, Any]:
        """Its known fields that are not blank, by their usual names."""
        keys = tuple(record)
        row = {name: record[key] for name, key in self._shapes.get(keys) or self._shape(keys)}
        for meaning, path in self._paths.items():
            value: Any = record
            for key in path:
                value = an_object(parsed(value)).get(key)
            if value is not None:
                row[_NAMES[meaning][0]] = value
                self._unseen.discard(meaning)
        return {name: value for name, value in row.items() if not is_empty(value)}

    def unnamed(self, record: Mapping[str, Any]) -> Mapping[str, Any]:
        """A column of counts that is called prompt or input must not pass for text."""
        if not self._named:
            return record
        return {key: value for key, value in record.items() if self._known.get(_bare(key)) not in self._taken}

    def check_all_seen(self) -> None:
        if meaning := min(self._unseen, default=None):
            raise UserError(
                f"no row has the column {self._named[meaning]!r}, which kvtier_log_columns gives for {meaning}. "
                "Check its spelling."
            )
