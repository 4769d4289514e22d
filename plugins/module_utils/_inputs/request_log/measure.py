"""Reduces each request to lengths, times and keyed hashes. No text gets past this file."""

from __future__ import annotations

import hashlib
import json
import os
import secrets
from array import array
from collections import Counter
from math import ceil
from pathlib import Path
from typing import IO

from .answers import Answer, as_answer
from .call import BLOCK_TOKENS, Call, Text
from .cells import quantity
from .conversations import Completions, chat_marks, response_marks
from .cuts import Cuts, is_marked
from .encoder import Encoder
from .log import Entry
from .messages import parsed
from .template import ChatTemplate, plain_layout

# Small enough for any JSON reader to keep exact. An id need only differ from those that follow the same blocks.
_ID_BYTES = 6


def counted(entry: Entry) -> Call:
    """From its counts alone."""
    tokens, output, cached = entry.answer.usage
    call = Call(entry.time, entry.seconds, tokens or 0, output, session=entry.session, user=entry.user)
    call.is_counted, call.cached_tokens = bool(tokens), cached and min(cached, tokens or 0)
    if entry.request or entry.answer.response_id:
        limits = (entry.request.get(name) for name in ("max_completion_tokens", "max_output_tokens", "max_tokens"))
        call.output_limit = int(quantity(next(filter(None, limits), None)) or 0) or None
        call.offers, call.seeks = response_marks(entry)
    return call


class Measurer:
    def __init__(self, tokenizer: Path, completions: Completions, scratch: IO[bytes], tally: Counter[str]) -> None:
        self._template = ChatTemplate(tokenizer)
        self._encoder = Encoder(tokenizer, self._template.source)
        self._completions, self._scratch, self._tally = completions, scratch, tally
        # It dies with this process, so nobody can test a guess at a prompt against the trace.
        self._key = secrets.token_bytes(32)
        self._cuts = Cuts(self._encoder, tally)

    def _layout(self, entry: Entry) -> str:
        text = self._template.render(entry.messages, entry.request, entry.time)
        if text is None:
            self._tally["refused" if self._template.source else "no_template"] += 1
        return plain_layout(entry.messages, entry.request) if text is None else text

    def _tokens(self, entry: Entry) -> tuple[array[int], int]:
        """And how many characters they came from."""
        if isinstance(entry.prompt, list):
            return array("I", entry.prompt), 0
        request = {**entry.request, "tools": self._cuts.marked(parsed(entry.request.get("tools")))}
        marked = entry._replace(request=request, messages=self._cuts.marked(entry.messages))
        text = self._layout(marked) if entry.messages else self._cuts.marked(entry.prompt)
        self._tally["cut"] += (is_cut := is_marked(text))
        if entry.messages or is_cut:
            return self._cuts.encode(text), len(text)
        return self._encoder.encode(text, entry.request.get("add_special_tokens") is not False), len(text)

    def _store_ids(self, entry: Entry, tokens: array[int]) -> int:
        # As in vLLM, an id stands for all that comes before it, and another adapter or salt shares nothing.
        scope = json.dumps([entry.model, entry.request.get("cache_salt")])
        chain = hashlib.blake2b(scope.encode(), key=self._key, digest_size=_ID_BYTES)
        data, step, ids = tokens.tobytes(), BLOCK_TOKENS * tokens.itemsize, []
        for end in range(step, len(data) + 1, step):
            chain.update(data[end - step : end])
            ids.append(chain.digest())
        offset = self._scratch.seek(0, os.SEEK_END)
        self._scratch.write(b"".join(ids))
        return offset

    def _length(self, answer: Answer) -> int | None:
        if answer.text is None:
            return None
        said = "".join(self._cuts.marked([answer.reasoning, answer.text, answer.calls]))
        return len(self._cuts.encode(said) if is_marked(said) else self._encoder.encode(said))

    def measure(self, entry: Entry) -> Call:
        call, (tokens, characters) = counted(entry), self._tokens(entry)
        said = [message for message in entry.messages if message["role"] == "assistant"]
        has_media = any("has_media" in message for message in entry.messages)
        self._tally["media"] += has_media and not call.is_counted
        quoted = self._length(as_answer(said[-1])) if said else None
        call.text = Text(len(tokens), self._store_ids(entry, tokens), characters, has_media, quoted)
        call.input_tokens = call.input_tokens or len(tokens)
        if call.output_tokens is None:
            call.output_tokens = self._length(entry.answer)
        offers, call.seeks = chat_marks(entry) if entry.messages else self._completions.marks(entry)
        call.offers += offers
        return call


class Ids:
    """The ids that a Measurer stored."""

    def __init__(self, scratch: IO[bytes]) -> None:
        self._scratch = scratch

    def _read(self, text: Text) -> bytes:
        self._scratch.seek(text.offset)
        return self._scratch.read(text.tokens // BLOCK_TOKENS * _ID_BYTES)

    def common_blocks(self, one: Text, other: Text) -> int:
        own, earlier = self._read(one), self._read(other)
        end = min(len(own), len(earlier))
        # Ids are chained, so the last that agrees vouches for all before it.
        while end and own[end - _ID_BYTES : end] != earlier[end - _ID_BYTES : end]:
            end -= _ID_BYTES
        return end // _ID_BYTES

    def after_kept(self, call: Call, scale: float) -> list[int]:
        """Of its blocks that are not its parent's, where the server counts `scale` tokens for each of ours."""
        own = self._read(call.text) if call.text and call.has_ids else b""
        ends = (ceil((block + 1) / scale) * _ID_BYTES for block in range(call.kept, call.blocks))
        return [int.from_bytes(own[end - _ID_BYTES : end], "big") for end in ends if end <= len(own)]
