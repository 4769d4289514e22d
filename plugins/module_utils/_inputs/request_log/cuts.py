"""Puts stand-in tokens where LiteLLM's spend logs have cut a long text, so that what follows keeps its place."""

from __future__ import annotations

import re
from array import array
from collections import Counter
from typing import Any

from .encoder import Encoder

# It keeps the two ends, with this between them. Its older releases keep the first 1,000 characters.
_CUT = re.compile(
    r"\.\.\. \(litellm_truncated skipped (\d{1,7}) chars[^\n]{0,400}?\) \.\.\."
    r"|\.(?<=\A.{1001})\.\. \(truncated (\d{1,7}) chars\)\Z",
    re.DOTALL,
)
# What it becomes on its way through the chat template: a token, and how many of it.
_MARK = re.compile(r"\(skipped_tokens (\d{1,9}) (\d{1,8})\)")


def is_marked(text: str) -> bool:
    return bool(_MARK.search(text))


class Cuts:
    def __init__(self, encoder: Encoder, tally: Counter[str]) -> None:
        self._encoder, self._tally = encoder, tally
        # Hashes of the texts that were cut, and of their starts.
        self._seen: set[int] = set()

    def _mark(self, text: str, cut: re.Match[str]) -> str:
        """What was cut has as many tokens to a character as the rest, and is the same only if all the rest is."""
        head, tail = text[: cut.start()], text[cut.end() :]
        tokens = round(int(cut[1] or cut[2]) * len(self._encoder.encode_chat(head + tail)) / max(1, len(head + tail)))
        start, whole = hash((head,)), hash(text)
        if start in self._seen and whole not in self._seen:
            # It parts from another text, but nobody knows where.
            self._tally["doubtful_tokens"] += tokens
        self._seen |= {start, whole}
        return f"{head}(skipped_tokens {whole % 10**9} {tokens}){tail}"

    def marked(self, value: Any) -> Any:
        if isinstance(value, str):
            return self._mark(value, cut) if "truncated " in value and (cut := _CUT.search(value)) else value
        if isinstance(value, dict):
            return {name: self.marked(each) for name, each in value.items()}
        return [self.marked(each) for each in value] if isinstance(value, list) else value

    def encode(self, marked: str) -> array[int]:
        first, *rest = _MARK.split(marked)
        tokens = self._encoder.encode_chat(first)
        for token, count, after in zip(rest[::3], rest[1::3], rest[2::3]):
            tokens += array("I", [int(token)]) * int(count) + self._encoder.encode_chat(after)
        return tokens
