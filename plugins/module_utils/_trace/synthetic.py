"""A seeded agent workload, for sites that have no trace yet.

Its mean prompt is the published study's. The rest has the rough shape of public coding-agent traces: a long opening
prompt, a context that only grows, short tool pauses, and now and then a person who walks away.
"""

from __future__ import annotations

import random
from math import exp
from statistics import NormalDist, fmean

from .workload import Turn, Workload

MEAN_INPUT_TOKENS = 50_600
_STUDY_CONTEXT = 131_072
_BLOCK_TOKENS = 64
_CONVERSATIONS = 256
# Log-normal, as median and sigma.
_TURNS = (26, 0.7)
_OPENING_TOKENS = (20_000, 0.4)
_ADDED_TOKENS = (600, 1.3)
_OUTPUT_TOKENS = (300, 1.0)
_TOOL_SECONDS = (7, 0.7)
_PERSON_SECONDS = (120, 1.0)
_PERSON_SHARE = 0.15
# Only to space the turns out on the trace's own clock.
_SERVER_SECONDS = 8

Sketch = list[tuple[float, int, float]]


def _draw(chance: random.Random, median_and_sigma: tuple[float, float]) -> float:
    # Only random() is promised to give the same numbers on every Python.
    median, sigma = median_and_sigma
    return median * exp(sigma * NormalDist().inv_cdf(min(max(chance.random(), 0.001), 0.999)))


def _sketch(chance: random.Random) -> Sketch:
    """One conversation's input tokens, output tokens and pauses."""
    context, turns = _draw(chance, _OPENING_TOKENS), []
    for _turn in range(max(2, round(_draw(chance, _TURNS)))):
        output = round(_draw(chance, _OUTPUT_TOKENS))
        pause = _draw(chance, _PERSON_SECONDS if chance.random() < _PERSON_SHARE else _TOOL_SECONDS)
        turns.append((context, output, round(pause, 2)))
        context += output + _draw(chance, _ADDED_TOKENS)
    return turns


def _scaled(sketch: Sketch, scale: float) -> Sketch:
    """A conversation ends when its context is full."""
    turns = [(context * scale, output, pause) for context, output, pause in sketch]
    return turns[: next((n for n, turn in enumerate(turns) if turn[0] + turn[1] > _STUDY_CONTEXT), len(turns))]


def synthetic_workload(seed: int, max_context: int | None = None, max_pause: float | None = None) -> Workload:
    chance = random.Random(seed)
    sketches = [_sketch(chance) for _conversation in range(_CONVERSATIONS)]
    scale = 1.0
    for _round in range(8):
        scale *= MEAN_INPUT_TOKENS / fmean(turn[0] for sketch in sketches for turn in _scaled(sketch, scale))
    workload = Workload(max_context, max_pause, "synthetic", _BLOCK_TOKENS)
    shrink = min(1.0, (max_context or _STUDY_CONTEXT) / _STUDY_CONTEXT)
    if shrink < 1:
        workload.notes.append(f"The synthetic workload was shrunk to fit a context of {max_context:,} tokens.")
    for sketch in sketches:
        time, turns = 0.0, list[Turn]()
        for index, (context, output, pause) in enumerate(_scaled(sketch, scale)):
            tokens, wait = int(context * shrink), pause if index else 0.0
            time += wait
            after = (index - 1,) if index else ()
            turns.append(Turn(time, tokens, int(output * shrink), [*range(tokens // _BLOCK_TOKENS)], after, wait, wait))
            time += _SERVER_SECONDS
        workload.add(turns)
    return workload
