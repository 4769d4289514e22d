"""The synthetic workload that best explains a service's histograms and hit ratios.

Metrics count no sessions. But a prefix is lost when its pause outlasts the cache's memory, which is long in a quiet
hour and short in a busy one. So different hours' hit ratios show both how much is reused and after how long. Little's
law then gives the sessions. Each candidate's hit ratio comes from Che's approximation of an LRU cache.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from math import log
from typing import TYPE_CHECKING, NamedTuple

from ..._runtime.common.errors import UserError
from ..trace.synthetic import PRESETS, Figures, sketch_conversations
from .traffic import Histogram, Traffic, quantile

if TYPE_CHECKING:
    from .range_query import Floats

_TURNS = {"rag": (1, 1.5, 2.5, 4), "chat": (1.3, 2, 3, 4.5, 7, 11, 18), "agent": (1.3, 2, 3, 4.5, 7, 11, 18, 30, 55)}
_SPREADS = (0.3, 1, 1.8)
# Of the shortest prompts.
_SYSTEM_SHARES = (0, 0.2, 0.4, 0.6, 0.8, 0.95)
_PAUSES = tuple(0.5 * 1.2**step for step in range(46))
# What counts as one standard error: in the peak's hit ratio, in another hour's, and between two histograms.
_PEAK_ERROR, _HOUR_ERROR, _SHAPE_ERROR = 0.015, 0.03, 0.1
# The presets' pause, and the logarithm of one standard error. It decides where the metrics cannot.
_USUAL_PAUSE, _PAUSE_ERROR = 40.0, 1.5
# Candidates within two standard errors of the best make the ranges.
_PLAUSIBLE = 4
# Hours share their errors, so all together count as this many.
_HOURS_WEIGHT, _MOST_HOURS, _FEWEST_IN_AN_HOUR = 4, 12, 100
_SHORTEST_PROMPT, _LONGEST_PROMPT, _LONGEST_ANSWER = 64, 2**20, 2**17


@dataclass(frozen=True)
class Fit:
    figures: Figures
    # Each is the best, and then the least and the most that fit about as well. None if the metrics do not say.
    sessions: tuple[int, int, int] | None
    reusable_share: tuple[float, float, float] | None
    # The fitted workload's, at the peak.
    gpu_hit_ratio: float | None


class _Candidate(NamedTuple):
    loss: float
    figures: Figures
    sessions: float
    reusable_share: float
    gpu_hit_ratio: float


class _Requests(NamedTuple):
    """A candidate's, by rising pause. Tokens are shares of the mean prompt, and pauses of the mean pause."""

    tokens: Floats
    reused: Floats
    pauses: Floats
    continued_share: float


def _requests(seed: int, figures: Figures, limit: int) -> _Requests:
    import numpy as np

    sketches = sketch_conversations(seed, figures, figures.context or 0, limit)
    rows = np.array(
        [
            (step.history + step.retrieved, sketch[turn - 1].history if turn else 0, step.pause if turn else 0)
            for sketch in sketches
            for turn, step in enumerate(sketch)
        ]
    )
    tokens, reused, pauses = rows[rows[:, 2].argsort()].T
    mean_pause = pauses[pauses > 0].mean() if pauses.any() else 1
    return _Requests(tokens / tokens.mean(), reused / tokens.mean(), pauses / mean_pause, float((pauses > 0).mean()))


def _longest_kept(requests: _Requests, seen: Traffic, own_share: float, pauses: Floats) -> Floats:
    """For each mean pause: the longest pause, as a share of it, that a prefix outlasts."""
    import numpy as np

    if not (seen.room_tokens and seen.requests_per_second):
        return np.full(len(pauses), np.inf)
    _tokens, reused, gaps, _continued = requests
    # If idle prefixes last for a time, each token takes room until it is used again or that time is up.
    back = np.cumsum(reused) / len(gaps)
    held = np.cumsum(reused * gaps) / len(gaps) + (1 - back) * gaps
    # A prefix is idle while its request waits, too.
    room = seen.room_tokens / (seen.requests_per_second * seen.prompt_tokens * own_share) - seen.queue_seconds
    return np.asarray(np.interp(room / pauses, held, gaps, left=0, right=np.inf))


def _hits(requests: _Requests, kept: Floats, own_share: float) -> Floats:
    import numpy as np

    back = np.concatenate(([0], np.cumsum(requests.reused))) / len(requests.reused)
    return np.asarray(1 - own_share + own_share * back[requests.pauses.searchsorted(kept, side="right")])


def _under(tokens: Floats, histogram: Histogram) -> Floats:
    """For each edge, and for the first n requests: the share of all requests that are among them and under it."""
    import numpy as np

    counts = np.cumsum(tokens[None, :] <= np.array(list(histogram))[:, None], axis=1)
    return np.asarray(np.pad(counts, ((0, 0), (1, 0))) / len(tokens))


def _shape_loss(shares: Floats, histogram: Histogram) -> Floats:
    import numpy as np

    return np.asarray((np.abs(shares.T - list(histogram.values())).max(axis=-1) / _SHAPE_ERROR) ** 2)


def _candidates(requests: _Requests, figures: Figures, peak: Traffic, hours: Sequence[Traffic]) -> Iterator[_Candidate]:
    """One for each pause."""
    import numpy as np

    pauses = np.array(_PAUSES if figures.pause is None else [max(figures.pause, 1e-3)])
    system, context = figures.system_prompt or 0, figures.context or 1
    own, own_share = context - system, 1 - system / context
    kept = _longest_kept(requests, peak, own_share, pauses)
    hits, reusable = _hits(requests, kept, own_share), 1 - own_share + own_share * float(requests.reused.mean())
    loss = (np.log(pauses / _USUAL_PAUSE) / _PAUSE_ERROR) ** 2 + ((hits - (peak.gpu_hit_ratio or 0)) / _PEAK_ERROR) ** 2
    for hour in hours:
        then = _hits(requests, _longest_kept(requests, hour, own_share, pauses), own_share)
        loss += ((then - (hour.gpu_hit_ratio or 0)) / _HOUR_ERROR) ** 2 * min(1, _HOURS_WEIGHT / len(hours))
    if has_tier := (peak.restored_ratio or 0) > _PEAK_ERROR:
        # What a tier gave back was reusable, though it too may have lost some.
        excess = reusable - (peak.gpu_hit_ratio or 0) - (peak.restored_ratio or 0)
        loss += (excess / (_PEAK_ERROR if excess < 0 else _SHAPE_ERROR / 2)) ** 2
    if peak.prompts:
        loss += _shape_loss(_under(system + own * requests.tokens, peak.prompts)[:, -1], peak.prompts)
    if peak.computed:
        warm, cold = (_under(own * (requests.tokens - each), peak.computed) for each in (requests.reused, 0))
        found = requests.pauses.searchsorted(kept + (np.inf if has_tier else 0), side="right")
        loss += _shape_loss(warm[:, found] + cold[:, -1:] - cold[:, found], peak.computed)
    sessions = (peak.requests_per_second or 0) * ((peak.latency_seconds or 0) + pauses * requests.continued_share)
    for each, pause, count, hit in zip(loss.tolist(), pauses.tolist(), sessions.tolist(), hits.tolist()):
        yield _Candidate(each, figures._replace(pause=pause), count, reusable, hit)


def _comparable(peak: Traffic, hours: Sequence[Traffic]) -> list[Traffic]:
    """A few hours, from the quietest to the busiest. One with other prompts, such as a night's batch, is no guide."""
    alike = [
        hour
        for hour in hours
        if hour.requests >= _FEWEST_IN_AN_HOUR
        and hour.gpu_hit_ratio is not None
        and 2 / 3 < hour.prompt_tokens / peak.prompt_tokens < 3 / 2
    ]
    alike.sort(key=lambda hour: (hour.requests_per_second or 0) * hour.prompt_tokens)
    count = min(len(alike), _MOST_HOURS) if len(alike) > 1 else 0
    return [alike[round(n * (len(alike) - 1) / (count - 1))] for n in range(count)]


def _whole(sessions: float) -> int:
    return max(1, round(sessions))


def _nearest_preset(context: int) -> str:
    return min(PRESETS, key=lambda name: abs(log(PRESETS[name].mean_tokens / context)))


def fit_workload(
    peak: Traffic, hours: Sequence[Traffic], seed: int, max_context: int | None, typed: dict[str, object]
) -> Fit:
    """`typed` has those of the workload's figures that the user gave. The others are fitted around them."""
    context = min(max(_SHORTEST_PROMPT, round(peak.prompt_tokens)), _LONGEST_PROMPT, (max_context or 2**30) - 1)
    output = min(max(1, round(peak.output_tokens)), _LONGEST_ANSWER) if peak.output_tokens else None
    base = Figures(_nearest_preset(context), context=context, output=output)._replace(**typed)  # type: ignore[arg-type]
    context = base.context or context
    if (base.system_prompt or 0) >= context:
        raise UserError(f"kvtier_synthetic_system_prompt leaves no room in a mean prompt of {context:,}. Lower it.")
    # vLLM's last edge is the last of 1, 2, 5, 10 and so on that its context reaches.
    limit = max_context or round(max(2 * max(peak.prompts, default=0), 3 * context))
    if peak.gpu_hit_ratio is None or not peak.prompt_tokens:
        pause = _USUAL_PAUSE if base.pause is None else base.pause
        seconds = (peak.latency_seconds or 0) + pause * _requests(seed, base, limit).continued_share
        count = (peak.requests_per_second or 0) * seconds
        guess = (_whole(count), _whole(count / 10), _whole(count * 10)) if count else None
        return Fit(base._replace(pause=pause), guess, None, None)

    others, shortest = _comparable(peak, hours), min(quantile(peak.prompts, 0.2) or context, context - 32)
    systems = [base.system_prompt] if "system_prompt" in typed else [round(s * shortest) for s in _SYSTEM_SHARES]
    found: list[_Candidate] = []
    tried: set[Figures] = set()

    def attempt(preset: str, turns: float, spread: float) -> None:
        shape = base._replace(**{"preset": preset, "turns": max(1, round(turns, 1)), "spread": spread, **typed})  # type: ignore[arg-type]
        if shape not in tried:
            tried.add(shape)
            requests = _requests(seed, shape, limit)
            for system in systems:
                # The generator shares whole blocks of 64 tokens.
                whole = system if "system_prompt" in typed else (system or 0) // 64 * 64
                found.extend(_candidates(requests, shape._replace(system_prompt=whole), peak, others))

    for preset, grid in _TURNS.items():
        for turns, spread in product(grid, _SPREADS if peak.prompts else (1,)):
            attempt(preset, turns, spread)
    rough = min(found, key=lambda each: each.loss).figures
    for factor, more in product((0.8, 0.9, 1, 1.12, 1.25), (-0.3, 0, 0.4) if peak.prompts else (0,)):
        attempt(rough.preset, (rough.turns or 1) * factor, round((rough.spread or 0) + more, 1))
    best = min(found, key=lambda each: each.loss)
    near = [each for each in found if each.loss <= best.loss + _PLAUSIBLE]
    counts, shares = [each.sessions for each in near], [each.reusable_share for each in near]
    return Fit(
        best.figures if "pause" in typed else best.figures._replace(pause=round(best.figures.pause or 0, 1)),
        (_whole(best.sessions), _whole(min(counts)), _whole(max(counts))) if peak.requests_per_second else None,
        (best.reusable_share, min(shares), max(shares)),
        best.gpu_hit_ratio,
    )
