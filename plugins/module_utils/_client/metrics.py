"""Reads Prometheus text. The client runs where only the standard library can be counted on."""

from __future__ import annotations

import re
from collections.abc import Iterator

from .._common.vllm import PROMPT_SOURCES

_SAMPLE = re.compile(r"^([A-Za-z_:][\w:]*)(?:\{(.*)\})? +(\S+)", re.MULTILINE)
_LABEL = re.compile(r'(\w+)="((?:[^"\\]|\\.)*)"')


def samples(text: str, name: str) -> Iterator[tuple[dict[str, str], float]]:
    for match in _SAMPLE.finditer(text):
        if match[1] == name:
            yield dict(_LABEL.findall(match[2] or "")), float(match[3])


def counters(text: str) -> dict[str, float]:
    """Prompt tokens by source, and preemptions."""
    prompt = list(samples(text, "vllm:prompt_tokens_by_source_total"))
    return {
        **{
            key: sum(n for labels, n in prompt if labels.get("source") == source)
            for key, source in PROMPT_SOURCES.items()
        },
        "preemptions": sum(value for _labels, value in samples(text, "vllm:num_preemptions_total")),
    }
