"""From a log's requests to a trace's content: conversations, shared blocks, load, and how sure those are."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from statistics import median_low
from typing import Any

from ..._runtime.common import words
from ..._runtime.common.errors import UserError
from ..trace.imported import LONGEST_PAUSE
from ..trace.load import Load, load_of
from . import notes
from .call import BLOCK_TOKENS, CLOCK_STEP_SECONDS, Call
from .conversations import group, link_by_marks
from .growth import link_by_growth
from .lengths import check_counts, drop_previews, fit_text, tokenizer_scale
from .measure import Ids
from .openings import share_openings
from .timing import check_durations, check_pauses

_ASSUMED_OUTPUT_TOKENS = 256
# For a session's last answer, where the log has no durations.
_ASSUMED_SECONDS_A_TOKEN = 0.025
_TOLERATED_EARLY = 0.05
# If chance could explain this share of all prompt tokens, no verdict could rest on the trace.
_MOST_CHANCE = 0.25


def _fill_outputs(calls: list[Call]) -> list[str]:
    """An answer that was not logged is usually quoted by the next turn."""
    for call in calls:
        if call.text and call.parent and call.parent.output_tokens is None:
            call.parent.output_tokens = call.text.quoted_tokens
    known = [call.output_tokens for call in calls if call.output_tokens is not None]
    typical = median_low(known) if known else _ASSUMED_OUTPUT_TOKENS
    for call in calls:
        if call.output_tokens is None:
            call.output_tokens = min(typical, call.output_limit or typical)
    if len(known) == len(calls):
        return []
    return [
        f"The log does not show the answer to {words.plural(len(calls) - len(known), 'request')}. Each is taken as "
        f"{typical:,} tokens ({'the median of the rest' if known else 'a guess'}), or its max_tokens if that is less."
    ]


def _doubts(calls: list[Call]) -> dict[str, int]:
    """How many requests have times that are missing, or cannot be right."""
    pauses = [call.pause for call in calls if call.parent]
    early = sum(pause < -CLOCK_STEP_SECONDS for pause in pauses)
    distinct = {
        hash((each.time, each.seconds, each.input_tokens, each.offers or (each.user, each.session))) for each in calls
    }
    return {
        "untimed": sum(call.seconds is None for call in calls if call.branches),
        "repeated": len(calls) - len(distinct),
        # A few are clients that did not wait.
        "early": early if early > _TOLERATED_EARLY * len(pauses) else 0,
        "resumed": sum(pause > LONGEST_PAUSE for pause in pauses),
    }


def _load(calls: list[Call]) -> Load:
    def end(call: Call) -> float:
        return call.end + (_ASSUMED_SECONDS_A_TOKEN * (call.output_tokens or 0) if call.seconds is None else 0)

    sessions = [(each[0].time, max(map(end, each))) for each in group(calls, LONGEST_PAUSE)]
    return load_of([call.time for call in calls], sessions)


class Traffic:
    def __init__(self, calls: list[Call], ids: Ids, tally: Counter[str]) -> None:
        # Where times are coarse, a turn can tie with the one before it, which is shorter.
        calls.sort(key=lambda call: (call.time, call.input_tokens))
        check_durations(calls, tally)
        link_by_marks(calls)
        self._ids, self._scale = ids, tokenizer_scale(calls)
        check_counts(calls, self._scale)
        drop_previews(calls, self._scale)
        fit_text(calls, ids, self._scale, tally)
        link_by_growth([call for call in calls if not call.text], tally)
        check_pauses(calls)
        share_openings(calls, tally)
        tokens = max(1, sum(call.input_tokens for call in calls))
        if tally["unlinked_tokens"] > _MOST_CHANCE * tokens:
            raise UserError(
                f"the log has no text, and the prompts of {words.plural(tally['unlinked'], 'request')} grow no more "
                "than by chance, so counts cannot tell what they reuse. If many people share a key, log a session id "
                "or each person's id. If prompts hold retrieved passages, log a session id and the cached tokens. Or "
                "import a log with prompts."
            )
        tally.update(_doubts(calls))
        self.notes = notes.notes(tally) + _fill_outputs(calls)
        self.inferred = notes.inferences(tally, self._scale, tally["chance_tokens"] / tokens)
        # At best, where an inferred prefix ends is known to a block.
        error = (tally["chance_tokens"] + tally["doubtful_tokens"] + BLOCK_TOKENS * len(calls)) / tokens
        self.reuse_error = round(min(1.0, error), 4) if self.inferred else 0.0
        self.load, self.conversations = _load(calls), group(calls)

    def records(self) -> Iterator[dict[str, Any]]:
        began = self.conversations[0][0].time
        for calls in self.conversations:
            position = {call: index for index, call in enumerate(calls)}
            requests = []
            for call in calls:
                request: dict[str, Any] = {
                    "t": round(call.time - began, 3),
                    "in": call.input_tokens,
                    "out": call.output_tokens,
                }
                if call.parent:
                    request |= {"after": position[call.parent], "pause": max(0.0, call.pause), "kept": call.kept}
                if call.shared:
                    request["shared"] = call.shared
                if call.has_ids:
                    request["new_ids"] = self._ids.after_kept(call, self._scale)
                requests.append(request)
            yield {"requests": requests}
