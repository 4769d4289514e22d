"""Seeded workloads from a few plain figures, for sites that have no trace yet.

The agent preset's mean prompt is the published study's. The rest has the rough shape of public coding-agent traces: a
long opening prompt, a context that only grows, short tool pauses, and now and then a person who walks away. The other
presets are plausible shapes, not measurements.
"""

from __future__ import annotations

import random
from collections.abc import Hashable
from math import exp
from statistics import NormalDist, fmean
from typing import NamedTuple

from ..._runtime.common import words
from ..._runtime.common.errors import UserError
from .workload import MAX_TOKENS, Turn, Workload

MEAN_INPUT_TOKENS = 50_600
_BLOCK_TOKENS = 64
_CONVERSATIONS = 256
# Only to space the turns out on the trace's own clock.
_SERVER_SECONDS = 8

# Log-normal, as median and sigma.
Spread = tuple[float, float]


class Preset(NamedTuple):
    system_tokens: int
    # The mean prompt and the longest request, both without the system prompt.
    mean_tokens: int
    most_tokens: int
    turns: Spread
    fewest_turns: int
    opening_tokens: Spread
    added_tokens: Spread
    output_tokens: Spread
    pause_seconds: Spread
    away_share: float
    away_seconds: Spread = (120, 1.0)
    # Passages that end one prompt, and are not in the next.
    retrieved_tokens: Spread | None = None


PRESETS = {
    "agent": Preset(0, MEAN_INPUT_TOKENS, 131_072, (26, 0.7), 2, (20_000, 0.4), (600, 1.3), (300, 1.0), (7, 0.7), 0.15),
    "rag": Preset(
        1024,
        7000,
        32_768,
        (2.5, 0.6),
        1,
        (60, 0.6),
        (60, 0.6),
        (300, 0.6),
        (25, 0.7),
        0.1,
        retrieved_tokens=(6000, 0.4),
    ),
    "chat": Preset(512, 2000, 16_384, (5, 0.8), 1, (120, 1.0), (80, 1.0), (300, 0.7), (20, 0.8), 0.1),
}


class Figures(NamedTuple):
    """What a site says of its traffic. None leaves a figure to the preset."""

    preset: str = "agent"
    turns: float | None = None
    context: int | None = None
    pause: float | None = None
    system_prompt: int | None = None
    output: int | None = None
    spread: float | None = None


_STUDY = Figures()


class Step(NamedTuple):
    """A request: its tokens beyond the system prompt, and the pause before it."""

    history: float
    retrieved: float
    output: int
    pause: float


def _draw(chance: random.Random, spread: Spread) -> float:
    # Only random() is promised to give the same numbers on every Python.
    median, sigma = spread
    return median * exp(sigma * NormalDist().inv_cdf(min(max(chance.random(), 0.001), 0.999)))


def _sketch(chance: random.Random, preset: Preset, turns: int | None) -> list[Step]:
    history, steps = _draw(chance, preset.opening_tokens), []
    for _turn in range(turns or max(preset.fewest_turns, round(_draw(chance, preset.turns)))):
        output = max(1, round(_draw(chance, preset.output_tokens)))
        pause = _draw(chance, preset.away_seconds if chance.random() < preset.away_share else preset.pause_seconds)
        retrieved = _draw(chance, preset.retrieved_tokens) if preset.retrieved_tokens else 0.0
        steps.append(Step(history, retrieved, output, round(pause, 2)))
        history += output + _draw(chance, preset.added_tokens)
    return steps


def _turn_counts(chance: random.Random, mean: float, sigma: float, conversations: int) -> list[int]:
    """One turn each, and the rest shared out unevenly, so that the mean is the one asked for."""
    weights = [_draw(chance, (1, sigma)) for _conversation in range(conversations)]
    per_weight, owed, counts = (mean - 1) / fmean(weights), 0.0, []
    for weight in weights:
        owed += weight * per_weight
        counts.append(1 + round(owed))
        owed -= round(owed)
    return counts


def _spread_out(sketch: list[Step], spread: float) -> list[Step]:
    """Raises a conversation's mean prompt to a power. The share of it that is reused stays the same."""
    factor = fmean(step.history + step.retrieved for step in sketch) ** (spread - 1)
    return [Step(history * factor, retrieved * factor, output, pause) for history, retrieved, output, pause in sketch]


def _scaled(sketch: list[Step], scale: float, limit: int) -> list[Step]:
    """A conversation ends when its context is full. An opening that is too long is cut to fit."""
    steps: list[Step] = []
    for history, retrieved, output, pause in sketch:
        if (history + retrieved) * scale + output > limit:
            if steps:
                break
            output = min(output, limit // 8)
            scale = min(scale, (limit - output - 1) / (history + retrieved))
        steps.append(Step(history * scale, retrieved * scale, output, pause))
    return steps


def _lengths(figures: Figures, max_context: int | None) -> tuple[int, int, int]:
    """The system prompt; and beyond it, the mean prompt and the longest request."""
    preset, room = PRESETS[figures.preset], max_context or MAX_TOKENS
    system = figures.system_prompt
    if system is None:
        system = min(preset.system_tokens, (figures.context or room) // 4)
    # A preset's conversations need room to grow.
    mean = figures.context or system + preset.mean_tokens
    is_tight = mean >= room if figures.context else 2 * mean > room
    if is_tight and figures != _STUDY:
        raise UserError(
            f"kvtier_synthetic_context: a mean prompt of {mean:,} tokens does not suit the maximum context "
            f"of {room:,}. Give a shorter one, or raise kvtier_max_context."
        )
    if system + _BLOCK_TOKENS // 2 > (figures.context or room):
        whole = "kvtier_synthetic_context" if figures.context else "the maximum context"
        raise UserError(
            f"kvtier_synthetic_system_prompt: {system:,} tokens leave no room in {whole}, which includes them and is "
            f"{figures.context or room:,}. Lower the one, or raise the other."
        )
    if figures.context:
        return system, figures.context - system, room - system
    return system, preset.mean_tokens, preset.most_tokens if is_tight else min(preset.most_tokens, room - system)


def _ids(conversation: int, turn: int, system: int, history: int, tokens: int) -> list[Hashable]:
    """An id names a block only after the same predecessors, so one odd id sets apart all that follows it."""
    ids: list[Hashable] = [*range(tokens // _BLOCK_TOKENS)]
    forks = {system // _BLOCK_TOKENS: -1 - conversation} if system else {}
    if history < tokens:
        forks[history // _BLOCK_TOKENS] = -(1 + turn) * MAX_TOKENS - conversation
    for block, odd in forks.items():
        if block < len(ids):
            ids[block] = odd
    return ids


def _describe(workload: Workload, figures: Figures, system: int) -> str:
    """What came out, which a full context or the longest pause can hold below what was asked."""
    requests = [request for conversation in workload.conversations for request in conversation]
    pauses = [request.pause for request in requests if request.after]
    pause = f"pauses of {words.duration(fmean(pauses))}" if pauses else "no pauses"
    if pauses and max(pauses) == workload.max_pause:
        pause += f" after kvtier_max_pause capped them at {words.duration(max(pauses))}"
    return (
        f"The synthetic {figures.preset} workload has a shared system prompt of {system:,} tokens and, on average, "
        f"{words.figure(len(requests) / len(workload.conversations))} turns, prompts of "
        f"{fmean(request.input_tokens for request in requests):,.0f} tokens and {pause}."
    )


def sketch_conversations(
    seed: int, figures: Figures, mean: int, limit: int, count: int = _CONVERSATIONS
) -> list[list[Step]]:
    """With this mean prompt and longest request, and the preset's pauses."""
    chance, preset = random.Random(seed), PRESETS[figures.preset]
    if figures.output:
        sigma = preset.output_tokens[1]
        preset = preset._replace(output_tokens=(figures.output / exp(sigma**2 / 2), sigma))
    lengths = _turn_counts(chance, figures.turns, preset.turns[1], count) if figures.turns else [None] * count
    sketches = [_sketch(chance, preset, length) for length in lengths]
    scale = 1.0
    if figures.spread is not None:
        sketches = [_spread_out(sketch, figures.spread) for sketch in sketches]
        scale = mean / fmean(step[0] + step[1] for sketch in sketches for step in sketch)
    for _round in range(8):
        scale *= mean / fmean(step[0] + step[1] for sketch in sketches for step in _scaled(sketch, scale, limit))
    return [_scaled(sketch, scale, limit) for sketch in sketches]


def synthetic_workload(
    seed: int, max_context: int | None = None, max_pause: float | None = None, figures: Figures = _STUDY, users: int = 0
) -> Workload:
    system, mean, limit = _lengths(figures, max_context)
    # A conversation that is played again starts cold, so users who share a system prompt need one each.
    sketches = sketch_conversations(seed, figures, mean, limit, max(_CONVERSATIONS, users if system else 0))
    pauses = [step.pause for sketch in sketches for step in sketch[1:]]
    stretch = figures.pause / fmean(pauses) if pauses and figures.pause is not None else 1.0
    workload = Workload(max_context, max_pause, "synthetic", _BLOCK_TOKENS, shares_prefixes=system > 0)
    shrink = min(1.0, (max_context - system) / limit) if max_context else 1.0
    workload.shrunk_from_tokens = mean if shrink < 1 else None
    for number, sketch in enumerate(sketches):
        time, turns = 0.0, list[Turn]()
        for index, step in enumerate(sketch):
            history = system + int(step.history * shrink)
            tokens, wait = history + int(step.retrieved * shrink), step.pause * stretch if index else 0.0
            time += wait
            ids = _ids(number, index, system, history, tokens)
            turns.append(Turn(time, tokens, int(step.output * shrink), ids, (index - 1,) if index else (), wait, wait))
            time += _SERVER_SECONDS
        workload.add(turns)
    if figures != _STUDY:
        workload.notes.append(_describe(workload, figures, system))
    return workload
