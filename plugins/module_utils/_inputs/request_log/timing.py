"""Checks a log's times. The load is a sum of them, so one that is far out would pass for a crowd."""

from __future__ import annotations

from collections import Counter

from ..._runtime.common.errors import UserError
from ..trace.load import HOUR
from .call import Call

# Spreadsheets count days since 1900. These are the years 2020 and 2060.
_SERIAL_DAYS = (43831, 58441)
_LONGEST_LOG = 10 * 365 * 24 * HOUR
# With a second for each token of its answer, no usual request takes longer than the first, and none than the second.
_SLOW_START, _SLOWEST_START = 120, HOUR
_USUAL_ANSWER_TOKENS = 256
_ENOUGH_TURNS, _MOST_TIED = 50, 0.9


def check_span(first: tuple[float, str], last: tuple[float, str]) -> None:
    """Each is a request's time and place."""
    if _SERIAL_DAYS[0] <= first[0] and last[0] <= _SERIAL_DAYS[1]:
        raise UserError(
            f"{first[1]}: the times may be a spreadsheet's days. Give them as ISO 8601, or seconds since 1970."
        )
    if last[0] - first[0] > _LONGEST_LOG:
        raise UserError(
            f"{first[1]}: its time is over ten years before that of {last[1]}. Repair or remove the one that is wrong."
        )


def check_durations(calls: list[Call], tally: Counter[str]) -> None:
    """Forgets those that cannot be right."""
    slow = 0
    for call in calls:
        if call.seconds is not None:
            waited = call.seconds - (call.output_tokens or _USUAL_ANSWER_TOKENS)
            slow += waited > _SLOW_START
            if call.seconds < 0 or waited > _SLOWEST_START:
                call.seconds = None
                tally["mistimed"] += 1
    if 2 * slow > len(calls):
        raise UserError(
            "most requests took over a second a token, so their durations may be milliseconds, or their ends in "
            "another time zone. Name the column, as in kvtier_log_columns=duration_ms=duration, or export both in UTC."
        )


def check_pauses(calls: list[Call]) -> None:
    tied = [call.time == call.parent.time for call in calls if call.parent]
    if len(tied) >= _ENOUGH_TURNS and sum(tied) > _MOST_TIED * len(tied):
        raise UserError(
            "nearly every turn has the time of the one before it, so the pauses are unknown. Export the times to the "
            "second, not rounded to an hour or a day."
        )
