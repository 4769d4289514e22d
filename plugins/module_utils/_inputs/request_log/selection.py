"""Chooses the requests of one trace: those of one model, and each of them once."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable

from ..._runtime.common import words
from ..._runtime.common.errors import UserError
from ..settings.definitions import Settings
from .log import Entry
from .spans import SERVER_SPAN

# Anything else in that field may be a user's words.
_MODEL_NAME = re.compile(r"[\w.:/@+-]{1,100}", re.ASCII)
_MOST_NAMED = 8

# A model, and whether the server logged the request and not a gateway.
Source = tuple[str, bool]


def source_of(entry: Entry) -> Source:
    return entry.model, entry.kind == SERVER_SPAN


class Repeats:
    """Exports overlap, and one call can have several spans."""

    def __init__(self) -> None:
        self._times: dict[int, float] = {}

    def has(self, entry: Entry) -> bool:
        if not entry.identity:
            return False
        key = hash((entry.identity, entry.kind == SERVER_SPAN, entry.answer.usage.input_tokens))
        earlier, self._times[key] = self._times.get(key), entry.time
        return earlier is not None and abs(entry.time - earlier) <= max(0, entry.seconds or 0) / 2


def _tail(name: str) -> str:
    return name.rstrip("/").rpartition("/")[2].lower()


class Models:
    def __init__(self) -> None:
        self.requests: Counter[Source] = Counter()
        self._aliases: dict[str, set[str]] = defaultdict(set)

    def add(self, entry: Entry) -> None:
        self.requests[source_of(entry)] += 1
        self._aliases[entry.model].add(entry.alias)

    def _listed(self, sources: Iterable[Source]) -> str:
        ranked = sorted(sources, key=lambda source: (-self.requests[source], source))
        named = [
            f"{source[0] if _MODEL_NAME.fullmatch(source[0]) else 'unnamed'} ({self.requests[source]:,})"
            for source in ranked[:_MOST_NAMED]
        ]
        return words.series(named + [f"{len(ranked) - _MOST_NAMED:,} more"] * (len(ranked) > _MOST_NAMED))

    def _called(self, name: str, sources: list[Source]) -> list[Source]:
        exact = [source for source in sources if name == source[0] or name in self._aliases[source[0]]]
        return exact or [source for source in sources if _tail(name) == _tail(source[0])]

    def choose(self, settings: Settings) -> tuple[set[Source], list[str]]:
        """And notes on the rest."""
        own = sum(count for source, count in self.requests.items() if source[1])
        rest = self.requests.total() - own
        # A gateway's spans say more, unless most requests went around it.
        is_own = own > 2 * rest
        sources, notes = [source for source in self.requests if source[1] == is_own], []
        if twice := rest if is_own else own:
            which = "other spans beside far more of vLLM's" if is_own else "vLLM's spans beside a gateway's"
            notes.append(f"Left out of the import, as {which}: {words.plural(twice, 'request')}.")
        chosen: set[Source] = set()
        for name in settings.log_model or ():
            if not (called := self._called(name, sources)):
                raise UserError(f"no request is for kvtier_log_model {name!r}. The log has {self._listed(sources)}.")
            chosen.update(called)
        if not chosen:
            likely = self._called(settings.model, sources) or sources
            chosen = {min(likely, key=lambda source: (-self.requests[source], source))}
        if others := set(sources) - chosen:
            notes.append(
                f"The log has several models, and this trace has the requests of {self._listed(chosen)}. For "
                f"{self._listed(others)}, import again with kvtier_log_model and another kvtier_trace."
            )
        return chosen, notes
