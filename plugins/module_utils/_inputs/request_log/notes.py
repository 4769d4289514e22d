"""Tells the user what the import left out, doubted or inferred. A tally has a count for each."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping

from ..._runtime.common import words

_MUCH_CHANCE = 0.1
_NOTES = {
    "failed": "Left out of the import, as failed: {}.",
    "other": "Left out of the import, as neither chat nor completions: {}.",
    "from_gateway": "Left out of the import, as answered from the gateway's own cache: {}.",
    "uncounted": "Left out of the import, with neither a whole prompt nor its count: {}. The load is too low.",
    "twice": "Left out of the import, as logged twice: {}.",
    "no_template": "The tokenizer has no chat template, so a plain layout stood in for {}.",
    "refused": "The chat template refused {}, for which a plain layout stood in.",
    "media": "Images, sound or files in {} count as a few tokens each, so those prompts are too short.",
    "repeated": "The time, prompt and answer of {} are exactly another's. If the log holds lines twice, the load "
    "and the reuse are wrong: remove them.",
    "early": "By the log, {} came before the end of the answer that each continues, so pauses are too short. Check "
    "that timestamp is the arrival, and that duration is in seconds.",
    "mistimed": "By the log, {} ended before starting, or took over an hour. Those durations are not used.",
    "untimed": "The log gives no duration for {}, so the pauses after them include the server's time and are too long.",
    "resumed": "After a pause of over an hour, a conversation goes on as a new session. That is so for {}.",
}
_INFERRED = {
    "by_session": "The log has no text for {}. In a session, a longer prompt is taken to start with an earlier one.",
    "by_user": "The log has no text for {}, and no session id that comes twice. Conversations are inferred from each "
    "user's growing prompts.",
    "by_nothing": "The log has no text for {}, and no session or user that comes twice. Conversations are inferred "
    "from growing prompts alone.",
    "by_name": "The history of {} was kept by the server. Each is taken to start with the whole prompt that it names.",
    "not_growing": "Within their sessions, the prompts of {} grow no more than by chance, as with retrieval. Each is "
    "taken to reuse only its cached tokens.",
    "unlinked": "The prompts of {} grow no more than by chance, so none is taken to continue another. They may "
    "hold retrieved passages, or be many people's under one key.",
    "cut": "The log has cut long texts short in {}. Texts with the same ends and length are taken to be the same.",
    "partial": "The log lacks part of the prompt of {}, such as a system prompt, tools or images. The logged counts "
    "give the lengths.",
    "recounted": "The text of {} does not quite come to the logged counts, which give the lengths.",
    "chats": "Open WebUI has no token counts for {}. Those lack whatever it adds itself, such as a model's system "
    "prompt and tools. Its requests for titles and tags are not in an export.",
}
_OPENINGS = {
    "opening_cached": "By their cached tokens, first prompts share a system prompt of up to {:,} tokens.",
    "opening_guessed": "First prompts are taken to share a system prompt of {:,} tokens, as hardly any is shorter.",
}


def _sentences(forms: Mapping[str, str], tally: Counter[str]) -> list[str]:
    return [form.format(words.plural(tally[name], "request")) for name, form in forms.items() if tally[name]]


def notes(tally: Counter[str]) -> list[str]:
    return _sentences(_NOTES, tally)


def inferences(tally: Counter[str], scale: float, chance: float) -> list[str]:
    found = _sentences(_INFERRED, tally) + [form.format(tally[name]) for name, form in _OPENINGS.items() if tally[name]]
    if scale != 1:
        found.append(
            f"The server counted {words.figure(scale)} tokens for each of kvtier_tokenizer's, so shared prefixes are "
            "scaled by that. With the served tokenizer and chat template they would be exact."
        )
    if chance > _MUCH_CHANCE:
        found.append(
            f"Prompts that fit each other by chance could explain {words.percent(chance)} of all prompt tokens, so the "
            "pauses and the number of sessions are unsure too. Log a session id with each request."
        )
    return found
