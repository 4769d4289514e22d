"""The request log that import_trace reads."""

from __future__ import annotations

from dataclasses import dataclass

from ..._runtime.common import values
from ..._runtime.common.errors import UserError, about
from .parsers import id_or_path, list_of, listed, local_path, structure
from .setting import setting

COLUMNS = (
    "time", "end", "duration", "duration_ms", "input_tokens", "output_tokens", "cached_tokens", "session", "user",
    "model", "status",
)  # fmt: skip


def _columns(value: object) -> dict[str, str]:
    """A mapping, or on a command line time=when,user=who."""
    given = structure(value) if any(isinstance(item, dict) for item in listed(value)) else _pairs(value)
    named = {}
    for meaning, column in given.items():
        with about(str(meaning)):
            named[values.choice(meaning, COLUMNS)] = values.text(column)
    return named


def _pairs(value: object) -> dict[str, object]:
    pairs = [item.partition("=") for item in list_of(values.text)(value)]
    if not all(column for _meaning, _sign, column in pairs):
        raise UserError("each column needs its meaning, as in time=started,input_tokens=tokens_in,user=login.")
    return {meaning: column for meaning, _sign, column in pairs}


@dataclass(frozen=True)
class RequestLogSettings:
    request_log: str | None = setting(
        local_path,
        None,
        "The log, or folder of logs, that `import_trace` turns into the file `kvtier_trace`. Its format is recognised.",
    )
    log_columns: dict[str, str] | None = setting(
        _columns,
        None,
        "For a table of another format, the name of the column that holds each of "
        f"{', '.join(f'`{name}`' for name in COLUMNS)}. It needs `time` and `input_tokens`.",
    )
    log_model: list[str] | None = setting(
        list_of(values.text),
        None,
        "The model to import from a log of several, by the log's names for it. If unset, it is the one named like "
        "`kvtier_model`, or else the one with the most requests.",
    )
    tokenizer: str | None = setting(
        id_or_path,
        None,
        "A Hugging Face id, or a folder on the controller that holds `tokenizer.json`. If unset, the model's "
        "tokenizer is used. A log with no text needs none.",
    )
