"""Reads a trace file or folder, and detects its format."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from ..._runtime.common import words
from ..._runtime.common.errors import UserError
from ..reading import is_json_name, json_records, without_copies
from .imported import add_imported, is_header
from .memory import uncollected
from .records import Record, add_mooncake, add_weka
from .workload import Workload


def _reader_for(record: object) -> Callable[[Workload, Record], None] | None:
    if not isinstance(record, dict):
        return None
    if isinstance(record.get("requests"), list) or "hash_id_scope" in record:
        return add_weka
    return add_mooncake if "hash_ids" in record or "input_length" in record else None


def _read_file(workload: Workload, path: Path, may_be_stray: bool, is_whole: bool) -> bool:
    """Whether the file held a trace."""
    found = False
    records = json_records(path)
    for place, record in records:
        if is_header(record):
            add_imported(workload, place, record, records, is_whole)
            return True
        add = _reader_for(record)
        if add is None and may_be_stray and not found:
            return False
        # Not `about`, which would cost more than the record does.
        try:
            if add is None:
                raise UserError(
                    "this is neither a Weka conversation (requests) nor a Mooncake request (timestamp, input_length, "
                    "output_length, hash_ids). Give a trace in one of those formats, or turn a request log "
                    "into one with import_trace."
                )
            add(workload, record)
        except UserError as error:
            raise UserError(f"{place}: {error}") from None
        found = True
    return found


def _read_folder(workload: Workload, folder: Path, is_whole: bool) -> None:
    try:
        paths = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    except OSError as error:
        raise UserError(f"cannot read {folder}: {error.strerror}. Check its permissions.") from None
    files = without_copies(path for path in paths if is_json_name(path) and path.is_file())
    read = {path for path in files if _read_file(workload, path, may_be_stray=True, is_whole=is_whole)}
    if skipped := [path.name for path in paths if path not in read]:
        names = ", ".join(skipped[:5]) + (", ..." if len(skipped) > 5 else "")
        workload.notes.append(f"Left out of the trace, as not a trace file or a second copy ({len(skipped)}): {names}.")


@uncollected()
def read_trace(
    path: Path, max_context: int | None = None, max_pause: float | None = None, is_whole: bool = False
) -> Workload:
    """Of a long imported trace it keeps a sample, unless `is_whole`."""
    workload = Workload(max_context, max_pause)
    if path.is_dir():
        _read_folder(workload, path, is_whole)
    else:
        _read_file(workload, path, may_be_stray=False, is_whole=is_whole)
    if not workload.conversations and workload.dropped_requests:
        raise UserError(
            f"all {words.plural(workload.dropped_requests, 'request')} of {path} are in conversations longer than "
            f"{max_context:,} tokens. Raise the maximum context, or use another trace."
        )
    if not any(request.input_tokens for requests in workload.conversations for request in requests):
        raise UserError(f"{path} holds no requests. Give a .json or .jsonl file, or the folder that they are in.")
    if not workload.has_conversations:
        workload.conversations.sort(key=lambda requests: requests[0].time)
    return workload
