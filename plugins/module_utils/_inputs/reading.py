"""Reads JSON as people save it: plain or gzipped, UTF-8 or UTF-16, as lines, an array or one document."""

from __future__ import annotations

import gzip
import hashlib
import io
import json
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from .._runtime.common.errors import UserError

# One line, or one document that spans lines.
MAX_DOCUMENT_CHARACTERS = 2**29
# Traces pack to a fiftieth at best, and only a run of one or two characters gets near gzip's own limit of 1,000.
_MOST_EXPANSION, _FREE_BYTES = 500, 2**24
_HEAD_BYTES = 512
_PIECE_CHARACTERS = 2**20
_ARCHIVES = (b"PK\x03\x04", b"\xfd7zX", b"\x28\xb5\x2f\xfd", b"BZh", b"PAR1", b"\x1f\x8b")
_NOT_SPACE = re.compile(r"[^\s\ufeff\x1a]")
_DECODER = json.JSONDecoder()


class _Unpacked(io.RawIOBase):
    def __init__(self, packed: IO[bytes], path: Path) -> None:
        self._source, self._packed, self._path = gzip.GzipFile(fileobj=packed), packed, path

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count = self._source.readinto(buffer)
        if self._packed.seekable() and self._source.tell() > _FREE_BYTES + _MOST_EXPANSION * self._packed.tell():
            raise UserError(
                f"{self._path} unpacks to over {_MOST_EXPANSION} times its size, which no real data does. If it is "
                "sound, unpack it yourself."
            )
        return count


def _encoding(head: bytes) -> str:
    detected = json.detect_encoding(head)
    return "utf-8-sig" if detected == "utf-8" else detected


@contextmanager
def open_text(path: Path) -> Iterator[IO[str]]:
    try:
        with ExitStack() as stack:
            stream = stack.enter_context(path.open("rb"))
            if stream.peek(2).startswith(b"\x1f\x8b"):
                stream = io.BufferedReader(_Unpacked(stream, path), 2**20)
            head = stream.peek(_HEAD_BYTES)[:_HEAD_BYTES]
            # No text has a NUL. A tar file and a model's weights have one early.
            if head.startswith(_ARCHIVES) or "\0" in head.decode(_encoding(head), "ignore"):
                raise UserError(
                    f"{path} is an archive or a binary format. Give the text file itself, plain or gzipped."
                )
            # Only numbers and field names matter, so a stray byte in a label is no reason to stop.
            yield io.TextIOWrapper(stream, encoding=_encoding(head), errors="replace")
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise UserError(f"{path}: the gzip data is cut short or damaged. Copy the file again.") from None
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}. Check the path and its permissions.") from None


def is_json_name(path: Path) -> bool:
    return path.name.lower().removesuffix(".gz").endswith((".json", ".jsonl", ".ndjson"))


def _digest(path: Path) -> bytes:
    digest = hashlib.sha256()
    with open_text(path) as stream:
        while piece := stream.read(2**20):
            digest.update(piece.encode())
    return digest.digest()


def without_copies(paths: Iterable[Path]) -> list[Path]:
    """A copy of a trace or a log would pass for reuse. It has the same content, or the same name with .gz added."""
    sizes = {path: path.stat().st_size for path in paths}
    alike = Counter(sizes.values())
    kept: dict[object, Path] = {}
    # Of two copies, the one with the shorter name is the original.
    for path in sorted(sizes, key=lambda path: (len(path.name), path)):
        if path.suffix.lower() != ".gz" or not sizes.get(path.with_suffix("")):
            kept.setdefault(_digest(path) if sizes[path] and alike[sizes[path]] > 1 else path, path)
    return sorted(kept.values())


def _bounded(content: str, path: Path) -> str:
    if len(content) >= MAX_DOCUMENT_CHARACTERS:
        raise UserError(f"{path} has a line or document of over 512 MiB. Check the path, or save one record a line.")
    return content


def read_text(path: Path) -> str:
    with open_text(path) as stream:
        return _bounded(stream.read(MAX_DOCUMENT_CHARACTERS), path)


def decode_at(content: str, position: int, source: object, first_line: int = 1) -> tuple[Any, int]:
    """The JSON value at `position`, and where it ends."""
    try:
        return _DECODER.raw_decode(content, position)
    except json.JSONDecodeError as error:
        end = min(error.pos, len(content.rstrip()))
        line = first_line + content.count("\n", 0, end)
        if error.pos == position:
            raise UserError(
                f"{source}, line {line}: this is not JSON. Remove comments and other text. If the file is a web page "
                "or a Git LFS pointer, download the real one; if it is a stray, move it out of the folder."
            ) from None
        raise UserError(
            f"{source}, line {line}: the JSON is cut short or malformed ({error.msg.removesuffix(' at')}). "
            "Repair the line, or copy the file again."
        ) from None
    except (RecursionError, ValueError):
        line = first_line + content.count("\n", 0, position)
        raise UserError(
            f"{source}, line {line}: the JSON is nested too deeply or has a huge number. Remove that field."
        ) from None


def _values(content: str, path: Path, line: int) -> Iterator[tuple[int, Any]]:
    position, counted, first_line = 0, 0, line
    while start := _NOT_SPACE.search(content, position):
        line += content.count("\n", counted, start.start())
        counted = start.start()
        value, position = decode_at(content, counted, path, first_line)
        yield line, value


def read_json(path: Path) -> Any:
    values = [value for _line, value in _values(read_text(path), path, 1)]
    if len(values) != 1:
        raise UserError(f"{path} {'holds several JSON documents' if values else 'is empty'}. It must hold one.")
    return values[0]


def _is_whole(line: str) -> bool:
    try:
        return isinstance(json.loads(line.lstrip("\ufeff")), (dict, list))
    except (ValueError, RecursionError):
        return False


class _Window:
    """A stream's text from some point on, so that a list of any length can be read an item at a time."""

    def __init__(self, stream: IO[str], path: Path, text: str, line: int) -> None:
        self._stream, self._path, self._text, self._position, self._line = stream, path, text, 0, line

    def _widen(self) -> bool:
        kept = self._text[self._position :]
        if more := self._stream.read(max(_PIECE_CHARACTERS, len(kept))):
            self._line, self._text, self._position = self.line(), _bounded(kept + more, self._path), 0
        return bool(more)

    def line(self) -> int:
        return self._line + self._text.count("\n", 0, self._position)

    def peek(self) -> str:
        """The next character but for space, or nothing at the end."""
        while not (found := _NOT_SPACE.search(self._text, self._position)):
            if not self._widen():
                return ""
        self._position = found.start()
        return found[0]

    def takes(self, mark: str) -> bool:
        is_next = self.peek() == mark
        self._position += is_next
        return is_next

    def value(self) -> Any:
        self.peek()
        while True:
            with suppress(ValueError, RecursionError):
                value, end = _DECODER.raw_decode(self._text, self._position)
                # A number may go on in the next piece.
                if end < len(self._text):
                    break
            if not self._widen():
                value, end = decode_at(self._text, self._position, self._path, self._line)
                break
        self._position = end
        return value


def _list_items(window: _Window, path: Path) -> Iterator[tuple[str, Any]]:
    while window.peek():
        line, index = window.line(), 0
        if not window.takes("["):
            yield f"{path}, line {line}", window.value()
            continue
        while not window.takes("]"):
            if (index and not window.takes(",")) or window.peek() in ("", "]"):
                raise UserError(
                    f"{path}, line {window.line()}: the JSON is cut short or malformed (a list breaks off). Repair the "
                    "line, or copy the file again."
                )
            index += 1
            yield f"{path}, item {index} of the list at line {line}", window.value()


def _stream_values(stream: IO[str], path: Path, number: int, first: str) -> Iterator[tuple[int, Any]]:
    lines = enumerate(iter(lambda: _bounded(stream.readline(MAX_DOCUMENT_CHARACTERS), path), ""), number + 1)
    if _is_whole(first):
        yield from _values(first, path, number)
        for number, line in lines:
            # Nearly every line is one value and its line end. Only the others need a search, or a message.
            try:
                value, end = _DECODER.raw_decode(line)
            except (ValueError, RecursionError):
                end = 0
            if end and line[end:] in ("", "\n"):
                yield number, value
            else:
                yield from _values(line, path, number)
        return
    second = next(lines, (0, ""))[1]
    if second.startswith("{") and _is_whole(second):
        # These are JSON Lines after all, and the first is the broken one.
        yield from _values(first, path, number)
    yield from _values(_bounded(first + second + stream.read(MAX_DOCUMENT_CHARACTERS), path), path, number)


def json_records(path: Path) -> Iterator[tuple[str, Any]]:
    """Each record with its place in the file. JSON Lines and lists are streamed."""
    name = str(path)
    with open_text(path) as stream:
        number = 1
        while (first := stream.readline(_PIECE_CHARACTERS)) and not first.strip():
            number += first.endswith("\n")
        if first.lstrip().startswith("["):
            yield from _list_items(_Window(stream, path, first, number), path)
            return
        if not first.endswith("\n"):
            first = _bounded(first + stream.readline(MAX_DOCUMENT_CHARACTERS), path)
        for line, value in _stream_values(stream, path, number, first):
            if isinstance(value, list):
                for index, item in enumerate(value, 1):
                    yield f"{name}, item {index} of the list at line {line}", item
            else:
                yield f"{name}, line {line}", value
