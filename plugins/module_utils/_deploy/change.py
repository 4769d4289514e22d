"""Changes a running service: the diff and the downtime first, the old spec kept, and back to it on failure."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass
from difflib import unified_diff
from typing import Any, Protocol

from .._inputs.settings.definitions import Settings
from .._runtime.common import words
from .._runtime.common.errors import UserError

Spec = dict[str, Any]


class Superseded(UserError):
    """Going back would undo somebody else's work."""

    def __init__(self) -> None:
        super().__init__("something else is changing the service, so it was left to that. Run this again afterwards.")


@dataclass(frozen=True)
class Live:
    spec: Spec
    is_serving: bool
    is_production: bool
    # How long its replicas took to start.
    start_seconds: float | None
    # Loading, or too busy to answer a probe: not serving at this instant, but not to be stopped lightly.
    is_starting: bool = False
    # False if its spec describes a crash, and so is none to go back to.
    is_whole: bool = True
    # False while replicas of an earlier spec still serve, as after a rollout that was killed.
    is_settled: bool = True

    @property
    def is_running(self) -> bool:
        return self.is_serving or self.is_starting


class Place(Protocol):
    """Where one named service runs."""

    def live(self) -> Live | None:
        """Raises if the name is taken by a service that we did not make."""

    def previous(self) -> Spec | None:
        """What `keep` was last given."""

    def keep(self, spec: Spec) -> None:
        """Store it beside the service, where any controller finds it."""

    def records(self) -> dict[str, Any]:
        """What `keep_records` was last given, or nothing."""

    def keep_records(self, records: dict[str, Any]) -> None:
        """Store them beside the service."""

    def agrees(self, live: Spec, wanted: Spec) -> bool:
        """Whether nothing needs to change."""

    def restarts(self, live: Spec, wanted: Spec) -> bool:
        """Whether the change replaces every replica."""

    def apply(self, spec: Spec) -> None:
        """Return when it serves that spec, with no replica of an earlier one."""

    def server_logs(self) -> list[str]:
        """Of each replica."""

    def metrics(self) -> str:
        """The /metrics page of one replica."""

    def halt(self) -> None:
        """Stop every replica, and keep the rest."""

    def remove(self) -> bool:
        """With all that was made for it. Whether there was anything."""


class Rolling(Protocol):
    """Replaces the replicas of a place one at a time."""

    def why_not(self, live: Live, wanted: Spec) -> str | None:
        """The reason for which all must stop together."""

    def to(self, spec: Spec, checks: bool) -> None:
        """Return when it serves that spec. With `checks`, raise at the first new replica that is not as wanted."""


def _text(spec: Spec | None) -> str:
    """Through JSON, or a value that is used twice would be written as an alias."""
    import yaml

    return yaml.safe_dump(json.loads(json.dumps(spec)), width=120) if spec else ""


@dataclass(frozen=True)
class Change:
    place: Place
    settings: Settings
    say: Callable[[str], None]
    check_mode: bool
    rolling: Rolling | None = None

    def _announce(self, live: Live, interruption: str) -> None:
        self.say(interruption)
        is_production = live.is_production or self.settings.environment == "production"
        if is_production and live.is_running and not self.settings.allow_downtime:
            opt_in = "That interrupts a production service, so it needs kvtier_allow_downtime: true."
            if not self.check_mode:
                raise UserError(f"nothing was changed. {interruption} {opt_in}")
            self.say(opt_in)

    def _show(self, live: Live, wanted: Spec) -> Rolling | None:
        """Returns what replaces the replicas in turn, if that is how it goes."""
        before, after = (_text(spec).splitlines() for spec in (live.spec, wanted))
        self.say("\n".join(unified_diff(before, after, "running", "wanted", lineterm="")))
        if not live.is_running:
            self.say("Downtime: none that is new; the service is down.")
        elif not self.place.restarts(live.spec, wanted):
            self.say("Downtime: none; only the number of replicas changes.")
        else:
            took = f"about {words.duration(live.start_seconds)}, as" if live.start_seconds else "as long as"
            cold = "GPU, CPU and node-local caches start empty."
            why_not = self.rolling.why_not(live, wanted) if self.rolling else ""
            if why_not is None:
                self._announce(
                    live,
                    f"Downtime: none; one replica at a time is out, for {took} the last start took. Its requests get "
                    f"40 s to finish. {cold}",
                )
                return self.rolling
            self._announce(
                live, f"Downtime: every replica stops, for {took} the last start took. {cold} {why_not}".strip()
            )
        return None

    def _start(self, wanted: Spec, check: Callable[[], None]) -> None:
        self.place.apply(wanted)
        try:
            check()
        except UserError:
            self.place.halt()
            raise

    def _apply(self, wanted: Spec, fallback: Spec | None, check: Callable[[], None], rolling: Rolling | None) -> None:
        try:
            if rolling:
                rolling.to(wanted, checks=True)
            else:
                self._start(wanted, check)
        except UserError as failure:
            if fallback is None or fallback == wanted or isinstance(failure, Superseded):
                raise
            self.say(f"The change failed, so the previous spec goes back. {failure}")
            try:
                if rolling:
                    rolling.to(fallback, checks=False)
                else:
                    self.place.apply(fallback)
            except Superseded:
                raise
            except UserError as error:
                harm = "THE SERVICE IS SHORT OF REPLICAS" if rolling else "THE SERVICE IS DOWN"
                raise UserError(f"{harm}. The change failed: {failure} So did going back: {error}") from None
            raise UserError(f"the change failed, and the previous spec is serving again. {failure}") from None

    def _is_already_starting(self, live: Live, wanted: Spec) -> bool:
        same_size = live.spec.get("replicas") == wanted.get("replicas")
        return live.is_starting and same_size and not self.place.restarts(live.spec, wanted)

    def _keep(self, spec: Spec) -> None:
        """With its record, since the two go back together."""
        records = self.place.records()
        self.place.keep_records({**records, "previous": records.get("current")})
        self.place.keep(spec)

    def to(
        self,
        wanted: Spec,
        prepare: Callable[[], bool] = lambda: False,
        check: Callable[[], None] = lambda: None,
        is_checked: bool = False,
        keep_old: bool = True,
    ) -> dict[str, Any]:
        """`prepare` makes what the spec needs, once the change is allowed, and says whether it made anything.

        `check` raises if the servers are not what was wanted. Those that this change started are then stopped.
        With `is_checked`, those that were running have passed it, and the start of their log may be gone.
        """
        check_running: Callable[[], None] = (lambda: None) if is_checked else check
        live = self.place.live()
        if live and live.is_serving and self.place.agrees(live.spec, wanted):
            check_running()
            return {"changed": prepare()}
        if live and self._is_already_starting(live, wanted):
            changed = prepare()
            if not self.check_mode:
                self.place.apply(wanted)
                check()
            return {"changed": changed}
        rolling = self._show(live, wanted) if live else None
        prepare()
        if not self.check_mode:
            # More or fewer of the same servers are no reason to stop those that serve.
            is_new = not (live and live.is_serving) or self.place.restarts(live.spec, wanted)
            # One that is not serving may be what a killed change left, and is no spec to go back to.
            proven = live if live and live.is_serving and live.is_settled else None
            if proven and proven.is_whole and keep_old:
                self._keep(proven.spec)
            self._apply(
                wanted, proven.spec if proven else self.place.previous(), check if is_new else lambda: None, rolling
            )
        return {"changed": True, "diff": {"before": _text(live.spec if live else None), "after": _text(wanted)}}

    def back(self) -> dict[str, Any]:
        previous = self.place.previous()
        if previous is None:
            raise UserError("kvtier_service_state: the service has never been changed, so it has no previous spec.")
        return self.to(previous, keep_old=False)

    def remove(self) -> dict[str, Any]:
        if live := self.place.live():
            self._announce(live, "The service stops for good, and its cache is deleted.")
        return {"changed": self.place.remove()}
