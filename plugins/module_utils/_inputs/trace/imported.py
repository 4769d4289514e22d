"""The format that import_trace writes: a header, then a conversation a line, with ids that hold for the whole file.

A prompt starts with blocks that it keeps of the request that it continues, or with blocks of the opening that the
whole trace shares. Then come those that it lists. From version 2, any blocks after those are its own.
"""

from __future__ import annotations

import random
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from ..._runtime.common.errors import UserError, about
from ..._runtime.common.values import integer, integer_field, list_field, mapping, number, number_field, required
from .load import HOUR, Load
from .prefixes import Segment
from .workload import MAX_TOKENS, Request, Turn, Workload

FORMAT = "kvtier.offload trace"
VERSION = 2
# Whoever comes back later starts a new session. In a replay, such a pause would only hold a session idle to the end.
LONGEST_PAUSE = HOUR
# Five times what one simulation plays.
_SAMPLED_REQUESTS = 100_000
_AGAIN = "Copy the file again, or import the log again."


class _Row(NamedTuple):
    # Its ids are only those that it lists.
    turn: Turn
    kept: int
    shared: int


def is_header(record: object) -> bool:
    return isinstance(record, dict) and record.get("format") == FORMAT


def _load(given: Mapping[str, Any]) -> Load:
    with about("load"):
        return Load(
            step_seconds=number_field(given, "step_seconds", 1),
            start=str(given["start"]) if given.get("start") else None,
            sessions=[number(each) for each in list_field(given, "sessions")],
            requests_per_second=[number(each) for each in list_field(given, "requests_per_second")],
            peak_start_seconds=number_field(given, "peak_start_seconds"),
            peak_sessions=integer_field(given, "peak_sessions", 1),
            peak_requests_per_second=number_field(given, "peak_requests_per_second"),
        )


class _Reader:
    def __init__(self, workload: Workload, version: int) -> None:
        self._workload, self._is_first_version = workload, version == 1
        # Where the shared opening ends, for each of its lengths so far.
        self._openings = {0: workload.tree.add([])}
        self.seconds_cut = 0.0

    def _row(self, entry: Mapping[str, Any], earlier: list[_Row]) -> _Row:
        time, input_tokens = number_field(entry, "t"), integer_field(entry, "in", 0, MAX_TOKENS)
        ids = list_field(entry, "new_ids") if "new_ids" in entry else []
        if not set(map(type, ids)) <= {int}:
            with about("new_ids"):
                ids = [integer(each) for each in ids]
        after: tuple[int, ...] = ()
        block, pause, kept = self._workload.block_tokens, 0.0, 0
        if entry.get("after") is not None:
            after, pause = (integer_field(entry, "after", 0, len(earlier) - 1),), number_field(entry, "pause")
            kept = integer_field(entry, "kept", 0, earlier[after[0]].turn.input_tokens // block)
        shared = integer_field(entry, "shared") if "shared" in entry and not kept else 0
        given = kept + shared + len(ids)
        if given > input_tokens // block or (self._is_first_version and given < input_tokens // block):
            raise UserError(f"{given} blocks of {block} tokens do not make up its {input_tokens}. {_AGAIN}")
        output_tokens = integer_field(entry, "out", 0, MAX_TOKENS)
        return _Row(Turn(time, input_tokens, output_tokens, ids, after, pause, pause), kept, shared)

    def _opening(self, blocks: int) -> Segment:
        if blocks not in self._openings:
            longest, end = max(self._openings.items())
            extended = self._workload.tree.add_unnamed(max(0, blocks - longest), end)
            self._openings[blocks] = extended.without_last(max(0, longest - blocks))
        return self._openings[blocks]

    def _prompts(self, rows: list[_Row]) -> list[Segment]:
        tree, block = self._workload.tree, self._workload.block_tokens
        prompts: list[Segment] = []
        for turn, kept, shared in rows:
            start = self._opening(shared)
            if kept:
                start = prompts[turn.after[0]].without_last(rows[turn.after[0]].turn.input_tokens // block - kept)
            own = turn.input_tokens // block - kept - shared - len(turn.ids)
            prompts.append(tree.add_unnamed(own, tree.add(turn.ids, start)))
        return prompts

    def add(self, record: Mapping[str, Any]) -> None:
        rows: list[_Row] = []
        for position, entry in enumerate(list_field(record, "requests"), 1):
            with about(f"request {position}"):
                rows.append(self._row(mapping(entry), rows))
        turns = [row.turn for row in rows]
        if not self._workload.admits(turns):
            return
        # Each request's session, and its position there.
        homes: list[tuple[list[Request], int]] = []
        for turn, prompt in zip(turns, self._prompts(rows)):
            if turn.after and (self._is_first_version or turn.pause <= LONGEST_PAUSE):
                session, position = homes[turn.after[0]]
                placed = turn._replace(after=(position,))
            else:
                session, placed = [], turn._replace(after=(), pause=0.0, think_time=0.0)
                self._workload.conversations.append(session)
            homes.append((session, len(session)))
            session.append(self._workload.request(placed, prompt))
            self.seconds_cut += placed.pause - session[-1].pause


def add_imported(
    workload: Workload, start: str, header: Mapping[str, Any], rest: Iterable[tuple[str, Any]], is_whole: bool
) -> None:
    with about(start):
        if (version := integer_field(header, "version")) > VERSION:
            raise UserError("a newer release of this collection wrote this trace. Upgrade, or import the log again.")
        if workload.format:
            raise UserError(
                "an imported trace cannot be joined to another, since each has a key of its own. Name one file, or "
                "import a folder of logs in one go."
            )
        workload.declare("imported", integer_field(header, "block_size", 1, MAX_TOKENS))
        expected, share = integer_field(header, "conversations"), 1.0
        workload.notes += map(str, list_field(header, "notes"))
        if version > 1:
            workload.inferred += map(str, list_field(header, "inferred"))
            workload.reuse_error = min(1.0, number_field(header, "reuse_error"))
            workload.load = _load(mapping(required(header, "load")))
            share = 1.0 if is_whole else _SAMPLED_REQUESTS / integer_field(header, "request_count", 1)
    workload.shares_prefixes = True
    reader, chance, found = _Reader(workload, version), random.Random(0), 0
    for found, (place, record) in enumerate(rest, 1):
        with about(place):
            if is_header(record):
                raise UserError("a second imported trace starts here, with another key. Import the logs in one go.")
            if found == 1 or chance.random() < share:
                reader.add(mapping(record))
    if found != expected:
        raise UserError(f"{start}: this announces {expected:,} conversations, but the file has {found:,}. {_AGAIN}")
    requests = sum(map(len, workload.conversations))
    if share < 1:
        workload.notes.append(
            f"The trace has {header['request_count']:,} requests. Its figures are those of {requests:,}, in "
            "conversations drawn at random. The load is that of them all."
        )
    if workload.load and reader.seconds_cut:
        workload.load = workload.load.with_shorter_pauses(reader.seconds_cut / requests)
