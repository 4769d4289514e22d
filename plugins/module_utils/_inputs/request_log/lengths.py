"""Fits prompts' text to the counts that the server logged. The counts give the lengths, and the text what is shared."""

from __future__ import annotations

from collections import Counter
from statistics import median

from ..._runtime.common import words
from ..._runtime.common.errors import UserError
from .call import BLOCK_TOKENS, Call, Text
from .measure import Ids

# Two tokenizers differ by no more, even if one has a token for each byte.
_MOST_SCALE = 8
# Without turns to compare, a larger factor is more likely text that the log lacks.
_USUAL_SCALE = 2
_MOST_CHARACTERS_A_TOKEN = 12
# Templates' dates, and tools that a server lays out its own way, make a small difference.
_SAME = 0.02
# More of a prompt than this is a part that the log lacks, and not a difference in counting.
_PART = 0.1


def _counted(calls: list[Call]) -> list[tuple[Call, Text]]:
    return [(call, call.text) for call in calls if call.text and call.is_counted]


def tokenizer_scale(calls: list[Call]) -> float:
    """The server's tokens for each of ours. What a turn adds tells best, as the log may lack a system prompt."""
    counted = _counted(calls)
    added = [
        (call.input_tokens - parent.input_tokens) / (text.tokens - parent.text.tokens)
        for call, text in counted
        if (parent := call.parent) and parent.text and parent.is_counted
        if text.tokens - parent.text.tokens >= 2 * BLOCK_TOKENS
    ]
    scale = median(added or [call.input_tokens / max(1, text.tokens) for call, text in counted] or [1])
    is_likely = 1 / _MOST_SCALE <= scale <= (_MOST_SCALE if added else _USUAL_SCALE)
    return scale if is_likely and abs(scale - 1) > _SAME else 1.0


def check_counts(calls: list[Call], scale: float) -> None:
    """A log may lack text. But a count that is far below its text is not of that prompt."""
    counted = _counted(calls)
    short = [
        (call.input_tokens, text.tokens)
        for call, text in counted
        if call.input_tokens < 0.6 * text.tokens
        if call.input_tokens < 0.6 * scale * text.tokens
        or call.input_tokens * _MOST_CHARACTERS_A_TOKEN < text.characters
    ]
    logged, own = sum(each[0] for each in short), sum(each[1] for each in short)
    if own > _PART * sum(text.tokens for _call, text in counted):
        raise UserError(
            f"for {words.plural(len(short), 'request')}, the log counts {logged:,} prompt tokens and has the text of "
            f"{own:,}, so neither can be trusted. The counts may leave out cached tokens, or the server may have cut "
            "the prompts. Check kvtier_tokenizer, and then export the log without the part that is wrong."
        )


def _unseen(call: Call, text: Text, scale: float) -> float:
    """The tokens that the server counted, and the text does not account for."""
    return call.input_tokens - scale * text.tokens if call.is_counted else 0


def _lacks_part(call: Call, text: Text, scale: float) -> bool:
    return _unseen(call, text, scale) > max(2 * BLOCK_TOKENS, _PART * call.input_tokens)


def drop_previews(calls: list[Call], scale: float) -> None:
    """Some logs have only the start or the last message of each prompt. That shows no conversation, and counts may."""
    if not any(call.text and call.parent for call in calls):
        for call, text in _counted(calls):
            if _lacks_part(call, text, scale) and not text.has_media:
                call.text = None


def fit_text(calls: list[Call], ids: Ids, scale: float, tally: Counter[str]) -> None:
    """Sets what each call with text keeps of its parent."""
    for call in calls:
        if not (text := call.text):
            continue
        if not call.is_counted:
            call.input_tokens = round(scale * text.tokens)
        parent, unseen, lacks_part = call.parent, _unseen(call, text, scale), _lacks_part(call, text, scale)
        # An image is where its stand-in is. Anything else that a log leaves out is a system prompt or tools.
        call.has_ids = text.has_media or not lacks_part
        tally["partial"] += lacks_part
        tally["recounted"] += not lacks_part and abs(unseen) > max(BLOCK_TOKENS, _SAME * call.input_tokens)
        doubt = abs(unseen) if call.has_ids else 0
        if parent and parent.text:
            common, earlier = ids.common_blocks(text, parent.text), _unseen(parent, parent.text, scale)
            kept = parent.blocks * common / max(1, parent.text.tokens // BLOCK_TOKENS)
            if _lacks_part(parent, parent.text, scale) and not parent.text.has_media:
                # If as much is unseen in both, it is the same thing.
                is_steady = abs(unseen - earlier) <= max(BLOCK_TOKENS, _SAME * call.input_tokens)
                both = earlier if is_steady else max(0, min(earlier, unseen))
                kept = (parent.blocks - earlier / BLOCK_TOKENS) * kept / max(1, parent.blocks) + both / BLOCK_TOKENS
                doubt = 0 if is_steady else both
            elif common + 1 >= parent.text.tokens // BLOCK_TOKENS:
                doubt = 0
            call.kept = min(round(kept), parent.blocks, call.blocks)
        tally["doubtful_tokens"] += round(doubt)
