"""Finds which request continues which. Each offers marks by which it can be found, and seeks those of its past."""

from __future__ import annotations

import hashlib
from array import array
from collections import defaultdict
from collections.abc import Iterator
from math import inf

from .answers import Answer, as_answer
from .call import Call, Marks
from .encoder import utf8
from .log import Entry

# A log may lack a few turns, as when one replica's file is missing.
_TURNS_SOUGHT = 4
# Edits and retries branch a conversation. More branches than this are strangers who share an opening.
_MAX_BRANCHES = 4
# A shorter answer may be a stock phrase, and proves nothing alone.
_TELLING_CHARACTERS = 80
_STRIDE_BYTES = 256


def _mark(*parts: bytes) -> bytes:
    return hashlib.sha256(b"\0".join(parts)).digest()[:12]


def _said(answer: Answer) -> bytes:
    """Clients trim an answer, drop its reasoning and rewrite its tools' arguments before they send it back."""
    return utf8(f"{(answer.text or '').rpartition('</think>')[2].strip()}\0{answer.call_id}")


def _turn_marks(history: bytes, dialogue: bytes, answer: Answer) -> Marks:
    """The history with its answer; the answer alone, for clients that edit history; then the history alone."""
    said = _said(answer)
    marks = [] if answer.text is None else [_mark(history, said)]
    if len(said) > _TELLING_CHARACTERS or len(answer.call_id) > 16:
        marks.append(_mark(b"answer", said))
    return (*marks, _mark(history), _mark(b"dialogue", dialogue))


def response_marks(entry: Entry) -> tuple[Marks, tuple[Marks, ...]]:
    """In the Responses API, a request may name the answer that it continues, and leave the history to the server."""
    own, earlier = entry.answer.response_id, entry.request.get("previous_response_id")
    return (_mark(utf8(own)),) if own else (), ((_mark(utf8(str(earlier))),),) if earlier else ()


def chat_marks(entry: Entry) -> tuple[Marks, tuple[Marks, ...]]:
    # The dialogue leaves out system messages, which some clients rewrite at every turn.
    history, dialogue = hashlib.sha256(), hashlib.sha256()
    turns = []
    for message in entry.messages:
        answer = as_answer(message)
        if message["role"] == "assistant":
            turns.append((history.digest(), dialogue.digest(), answer))
        content = _said(answer) if message["role"] == "assistant" else utf8(message["content"])
        mark = _mark(utf8(message["role"]), content)
        history.update(mark)
        if message["role"] not in ("system", "developer"):
            dialogue.update(mark)
    seeks = tuple(_turn_marks(*turn) for turn in reversed(turns[-_TURNS_SOUGHT:]))
    return _turn_marks(history.digest(), dialogue.digest(), entry.answer), seeks


class Completions:
    """A completion continues one whose whole prompt it starts with. The log's order need not be that of time."""

    def __init__(self) -> None:
        # The lengths of prompts, by the hash of each one's whole strides.
        self._lengths: dict[bytes, set[int]] = {}
        self._known: set[bytes] = set()

    @staticmethod
    def _bytes(entry: Entry) -> bytes:
        return utf8(entry.prompt) if isinstance(entry.prompt, str) else array("I", entry.prompt).tobytes()

    def learn(self, entry: Entry) -> None:
        prompt = self._bytes(entry)
        strides = hashlib.sha256(prompt[: len(prompt) - len(prompt) % _STRIDE_BYTES]).digest()
        self._lengths.setdefault(strides, set()).add(len(prompt))
        self._known.add(hashlib.sha256(prompt).digest())

    def _openings(self, prompt: bytes) -> Iterator[bytes]:
        so_far = hashlib.sha256()
        for start in range(0, len(prompt), _STRIDE_BYTES):
            for length in sorted(self._lengths.get(so_far.digest(), ())):
                opening = so_far.copy()
                opening.update(prompt[start:length])
                if 0 < length < len(prompt) and opening.digest() in self._known:
                    yield opening.digest()
            so_far.update(prompt[start : start + _STRIDE_BYTES])

    def marks(self, entry: Entry) -> tuple[Marks, tuple[Marks, ...]]:
        prompt = self._bytes(entry)
        openings = list(self._openings(prompt))[-_TURNS_SOUGHT:]
        return (hashlib.sha256(prompt).digest(),), tuple((opening,) for opening in reversed(openings))


def _parent(call: Call, offered: dict[bytes, list[Call]]) -> Call | None:
    for distance, marks in enumerate(call.seeks):
        for mark in marks:
            candidates = offered.get(mark, [])
            # The latest that nothing continues yet. One is always kept, to branch from.
            while len(candidates) > 1 and candidates[-1].branches:
                candidates.pop()
            if candidates and candidates[-1].branches < (1 if distance else _MAX_BRANCHES):
                return candidates[-1]
    return None


def link_by_marks(calls: list[Call]) -> None:
    """`calls` are in time order."""
    offered: dict[bytes, list[Call]] = defaultdict(list)
    for call in calls:
        if parent := _parent(call, offered):
            call.parent = parent
            parent.branches += 1
        for mark in call.offers:
            offered[mark].append(call)


def group(calls: list[Call], longest_pause: float = inf) -> list[list[Call]]:
    """Into conversations, in the order in which those began. `calls` are in time order."""
    conversations: list[list[Call]] = []
    home: dict[Call, list[Call]] = {}
    for call in calls:
        if call.parent and call.pause <= longest_pause:
            home[call] = home[call.parent]
        else:
            conversations.append([])
            home[call] = conversations[-1]
        home[call].append(call)
    return conversations
