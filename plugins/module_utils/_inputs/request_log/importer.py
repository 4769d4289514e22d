"""Turns a request log into a trace. A log with text is read twice: once to check it, and once to tokenize it."""

from __future__ import annotations

import gzip
import hashlib
import json
import os
import tempfile
import uuid
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import nullcontext, suppress
from itertools import chain
from pathlib import Path
from typing import IO, Any

from ..._runtime.common import words
from ..._runtime.common.errors import UserError, about
from ..reading import json_records, open_text
from ..settings.definitions import Settings
from ..trace.imported import FORMAT, VERSION, is_header
from ..trace.memory import uncollected
from ..trace.tokenizer import OPTIONAL_FILES, TOKENIZER_FILE, tokenizer_folder
from ..typed import plain
from .call import BLOCK_TOKENS, Call
from .conversations import Completions
from .files import log_files, unread_files
from .log import Entry, Log
from .measure import Ids, Measurer, counted
from .notes import notes
from .selection import Models, Repeats, Source, source_of
from .timing import check_span
from .traffic import Traffic
from .webui import WEBUI_CHAT

_LONGEST_HEADER = 2**16


def _own_header(trace: Path) -> dict[str, Any] | None:
    """The header of a trace that an import wrote, or None if nothing is there. Anything else is refused."""
    if not os.path.lexists(trace):
        return None
    if trace.is_file():
        with suppress(UserError, ValueError, RecursionError), open_text(trace) as stream:
            if is_header(header := json.loads(stream.readline(_LONGEST_HEADER))):
                return dict(header)
    raise UserError(f"{trace} exists, and import_trace did not write it, so it is left alone. Name a new file.")


def _log_stamp(files: list[Path], settings: Settings) -> str:
    """Tells whether the log changed. A hash of its content would let a guess at it be tested."""
    options = [VERSION, sorted((settings.log_columns or {}).items()), settings.log_model or settings.model]
    states = [(file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    return hashlib.sha256(repr([options, states]).encode()).hexdigest()[:16]


def _tokenizer_stamp(settings: Settings) -> str:
    folder = tokenizer_folder(settings)
    paths = [folder / name for name in (TOKENIZER_FILE, *OPTIONAL_FILES)]
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths if path.is_file())).hexdigest()[:16]


def _is_current(trace: Path, header: dict[str, Any], settings: Settings) -> bool:
    """Whether it is whole, and any tokenizer that it needed is the same."""
    if header.get("tokenizer") and header["tokenizer"] != _tokenizer_stamp(settings):
        return False
    with suppress(UserError):
        return sum(1 for _record in json_records(trace)) - 1 == header.get("conversations")
    return False


def _write(trace: Path, records: Iterable[dict[str, Any]]) -> None:
    draft = trace.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("xb") as file:
            with gzip.GzipFile("", "wb", 1, file) if trace.suffix == ".gz" else nullcontext(file) as stream:
                for record in records:
                    stream.write(json.dumps(record, separators=(",", ":")).encode() + b"\n")
            file.flush()
            os.fsync(file.fileno())
        # An import can take long enough for someone to put a file there.
        _own_header(trace)
        draft.replace(trace)
    finally:
        draft.unlink(missing_ok=True)


class _Import:
    def __init__(self, files: list[Path], settings: Settings) -> None:
        """Finds a bad line before the slow part. Requests with no text need no more than this reading."""
        self._log, self._settings = Log(files, settings.log_columns), settings
        self._tally: Counter[str] = Counter()
        self._completions, models = Completions(), Models()
        calls: dict[Source, list[Call]] = defaultdict(list)
        first: dict[Source, tuple[float, str]] = {}
        last: dict[Source, tuple[float, str]] = {}
        for entry in self._entries(self._tally):
            models.add(entry)
            source, seen = source_of(entry), (entry.time, entry.place)
            first[source], last[source] = min(first.get(source, seen), seen), max(last.get(source, seen), seen)
            if not entry.has_text:
                calls[source].append(counted(entry))
            elif not entry.messages:
                self._completions.learn(entry)
        if not models.requests:
            raise UserError(
                f"{files[0]}{' and the files beside it hold' if files[1:] else ' holds'} no chat or completions "
                "request that succeeded. Each needs a time, and messages, a prompt or a count of prompt tokens. If "
                "those have other names, give them as in kvtier_log_columns=time=started,input_tokens=tokens_in."
                + "".join(f" {note}" for note in notes(self._tally))
            )
        self._chosen, self._notes = models.choose(settings)
        check_span(min(first[each] for each in self._chosen), max(last[each] for each in self._chosen))
        self._calls = [call for source in sorted(self._chosen) for call in calls[source]]
        self._requests = sum(models.requests[source] for source in self._chosen)
        self.has_text = len(self._calls) < self._requests

    def _entries(self, left_out: Counter[str]) -> Iterator[Entry]:
        repeats = Repeats()
        for entry in self._log.entries(left_out):
            if repeats.has(entry):
                left_out["twice"] += 1
            else:
                yield entry

    def _measure(self, scratch: IO[bytes]) -> None:
        tokenizer = tokenizer_folder(self._settings)
        with about("kvtier_tokenizer"):
            measurer = Measurer(tokenizer, self._completions, scratch, self._tally)
        for entry in self._entries(Counter()):
            if not entry.has_text or source_of(entry) not in self._chosen:
                continue
            self._tally["chats"] += entry.kind == WEBUI_CHAT and not entry.answer.usage.input_tokens
            try:
                self._calls.append(measurer.measure(entry))
            except OSError:
                raise
            except Exception as error:  # The tokenizer raises nothing narrower, and its message may quote the text.
                raise UserError(
                    f"{entry.place}: this request cannot be tokenized ({type(error).__name__}). Check "
                    "kvtier_tokenizer, or remove the line."
                ) from None
        if len(self._calls) < self._requests:
            raise UserError("kvtier_request_log: the log shrank while it was read, as in a rotation. Import a copy.")

    def write(self, trace: Path, stamps: dict[str, str | None]) -> dict[str, Any]:
        trace.parent.mkdir(parents=True, exist_ok=True)
        # Beside the trace, since /tmp may be memory. It has no name, so a kill leaves nothing.
        with tempfile.TemporaryFile(dir=trace.parent) as scratch:
            if self.has_text:
                self._measure(scratch)
            with about(f"kvtier_request_log: {self._settings.request_log}"), uncollected():
                traffic = Traffic(self._calls, Ids(scratch), self._tally)
            header = {
                "format": FORMAT,
                "version": VERSION,
                "block_size": BLOCK_TOKENS,
                **stamps,
                "conversations": len(traffic.conversations),
                "request_count": len(self._calls),
                "notes": self._notes + traffic.notes,
                "inferred": traffic.inferred,
                "reuse_error": traffic.reuse_error,
                "load": plain(traffic.load),
            }
            _write(trace, chain([header], traffic.records()))
        return header


def _result(trace: Path, header: dict[str, Any], unread: int, changed: bool) -> dict[str, Any]:
    said, inferred, load = header["notes"], header["inferred"], header["load"]
    if unread:
        said = [*said, f"Not read in the log's folder, as not named like a log, a subfolder or a copy: {unread:,}."]
    counts = {"requests": header["request_count"], "conversations": header["conversations"]}
    error = f"The share of reused tokens may be off by {words.figure(100 * header['reuse_error'])} points."
    lines = [
        f"{trace} has {words.plural(counts['requests'], 'request')} in "
        f"{words.plural(counts['conversations'], 'conversation')}, and none of their text.",
        f"At its busiest it has {words.figure(load['peak_requests_per_second'])} requests a second, from "
        f"{words.plural(load['peak_sessions'], 'concurrent session')}.",
        *said,
        *inferred,
        *([error] if header["reuse_error"] else []),
        "To assess it as your own traffic, keep kvtier_trace and set kvtier_workload to site.",
    ]
    return {"changed": changed, "path": str(trace), **counts, "notes": said, "inferred": inferred, "lines": lines}


def import_log(settings: Settings, check_mode: bool) -> dict[str, Any]:
    if not settings.request_log:
        raise UserError("kvtier_request_log is not set. Name the log to read.")
    if not settings.trace:
        raise UserError("kvtier_trace is not set. Name the file to write.")
    trace = Path(os.path.realpath(settings.trace))
    with about("kvtier_trace"):
        earlier = _own_header(trace)
    with about("kvtier_request_log"):
        files = log_files(Path(settings.request_log), trace)
    unread = unread_files(Path(settings.request_log), trace, files)
    # Before the log is read, since it may grow meanwhile.
    stamp = _log_stamp(files, settings)
    if earlier and earlier.get("inputs") == stamp and _is_current(trace, earlier, settings):
        return _result(trace, earlier, unread, changed=False)
    with about("kvtier_request_log"):
        found = _Import(files, settings)
    stamps = {"inputs": stamp, "tokenizer": _tokenizer_stamp(settings) if found.has_text else None}
    if check_mode:
        return {"changed": True, "path": str(trace), "lines": [f"The log can be read. {trace} would be written."]}
    try:
        return _result(trace, found.write(trace, stamps), unread, changed=True)
    except OSError as error:
        raise UserError(
            f"kvtier_trace: cannot write to {trace.parent}: {error.strerror}. An earlier trace is untouched. Make room "
            "or fix the permissions there, or name another place."
        ) from None
