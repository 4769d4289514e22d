"""One run of retention. It never deletes a file that a server may still look up, which hangs vLLM before 0.28.

When a limit nears, it names a new generation, replaces the replicas one at a time, and then erases what none of them
uses. It keeps nothing in memory that the next run needs, so it may be killed at any point.
"""

from __future__ import annotations

import json
import signal
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from functools import partial
from typing import Any

from ..common import words
from ..common.errors import UserError
from ..common.objects import ENVIRONMENT, Object, is_active, is_ready, made_at, name_of
from ..common.podlog import CHANGED, FAILURE
from . import layout, tree, volume
from .fleet import Fleet, is_down
from .layout import began, claims_of, is_stopped, job_spec_of

# The rest of each limit is for the time that a rotation takes.
DUE_SHARE = 0.8
# A volume that is too small must not keep the service restarting.
_REST_FACTOR = 4
_ASK_SECONDS, _COUNT_SECONDS, _CLAIM_SECONDS, _POLL_SECONDS = 10, 900, 600, 1


def _uid(pod: Object) -> str:
    return str(pod["metadata"]["uid"])


class Retention:
    def __init__(self, job_spec: Mapping[str, Any], fleet: Fleet, roots: Mapping[str, int], say: Callable[[str], None]):
        """`roots` are the open folders of the shared volumes, by PVC."""
        self._job_spec, self._fleet, self._roots, self._dry = job_spec, fleet, roots, job_spec["dry_run"]
        self._report, self._problems, self._has_acted = say, list[str](), False

    def _announce(self, action: str) -> None:
        self._has_acted = not self._dry
        self._report(f"would {action}" if self._dry else action)

    def _is_replica(self, pod: Object) -> bool:
        labels = pod["metadata"].get("labels", {})
        is_model = labels.get("kserve.io/component") == "workload"
        return bool(is_model and labels.get("app.kubernetes.io/name") == self._job_spec["service"])

    def _replicas(self) -> list[Object]:
        return list(filter(self._is_replica, self._fleet.pods()))

    def _pins(self) -> dict[str, int | None]:
        """The generation that each server started with. A restart of its container can only raise that."""
        pods = [pod for pod in self._replicas() if claims_of(pod) & set(self._roots) and is_active(pod)]
        pins = {_uid(p): began((self._fleet.ask(p, "state", _ASK_SECONDS) or {}).get("generation")) for p in pods}
        self._problems += [
            f"pod {name_of(pod)} does not say which generation it uses, so none is erased. See its container "
            f"{layout.SIDECAR}, or run the serve playbook"
            for pod in pods
            if not pins[_uid(pod)] and (is_ready(pod) or (is_down(pod) and pod["status"].get("phase") != "Pending"))
        ]
        return pins

    def _current(self) -> tuple[Object, str, int]:
        state = self._fleet.state()
        generation = state.get("data", {}).get(layout.GENERATION)
        if not (since := began(generation)):
            raise UserError(f"ConfigMap {name_of(state)} names no generation. Run the serve playbook.")
        return state, generation, since

    def _in_use(self, claim: str, pins: Mapping[str, int | None]) -> dict[str, int] | None:
        """Each model's oldest generation that a server may read. None if a pod that we do not know has the volume."""
        current, wanted = self._current()[2], job_spec_of(self._fleet.service()["spec"]["template"])
        oldest = {wanted["folder"]: current} if wanted and claim in (t["claim"] for t in wanted["tiers"]) else {}
        for pod in self._fleet.pods():
            if claim not in claims_of(pod) or not is_active(pod) or layout.KEEPER in pod["metadata"].get("labels", {}):
                continue
            if not self._is_replica(pod) or not (job_spec := job_spec_of(pod["spec"])):
                self._problems.append(f"pod {name_of(pod)} has mounted {claim}, so nothing is erased there. Remove it")
                return None
            # One that has yet to start serves nobody before the folders are set aside.
            pin = pins.get(_uid(pod)) or (current if pod["status"].get("phase") == "Pending" else 0)
            oldest[job_spec["folder"]] = min(pin, current, oldest.get(job_spec["folder"], current))
        return oldest

    def _sweep(self) -> None:
        pins = self._pins()
        for claim, root in self._roots.items():
            oldest = self._in_use(claim, pins)
            paths = [] if oldest is None else list(volume.unused(root, oldest))
            names = [] if self._dry else [volume.set_aside(root, path) for path in paths]
            for index, path in enumerate(paths):
                if self._dry:
                    with tree.inside(root, *path[:-1]) as parent:
                        tally = tree.count(parent, path[-1])
                else:
                    tally = tree.erase(root, names[index])
                self._announce(
                    f"erase {claim}/{'/'.join(path)}: {words.plural(tally.files, 'file')}, {words.size(tally.bytes)}"
                )

    def _is_old(self, since: float) -> bool:
        return bool(time.time() + self._job_spec["interval"] - since >= DUE_SHARE * self._job_spec["age"])

    def _limit(self, capacity: float) -> float:
        return float(min(capacity, self._job_spec["size"] or capacity))

    def _too_large(self, what: str, used: float, limit: float, rest_until: float) -> str | None:
        holds = f"{what} holds {words.size(used)} of {words.size(limit)}"
        self._report(holds)
        if used >= DUE_SHARE * limit and time.time() >= rest_until:
            return holds
        if used > limit:
            self._problems.append(f"{holds}, too soon after the last rotation. Enlarge the volume or the limit")
        return None

    def _why_rotate(self, wanted: Mapping[str, Any], generation: str, since: int, rest_until: float) -> Iterator[str]:
        for claim in filter(None, (tier["claim"] for tier in layout.rotated_tiers(wanted))):
            if claim not in self._roots:
                raise UserError(f"the service has a new volume, {claim}. Run the operate playbook again.")
            used = tree.used_bytes(self._roots[claim], wanted["folder"], generation)
            limit = self._limit(self._job_spec["volumes"][claim]["bytes"])
            yield from filter(None, [self._too_large(claim, used, limit, rest_until)])
            if self._is_old(since):
                yield f"{generation} is {words.span(time.time() - since)} old"

    def _why_replace(self, pod: Object, rest_until: float) -> str | None:
        """For its node-local volumes, which go with it."""
        tiers = [tier for tier in layout.rotated_tiers(job_spec_of(pod["spec"])) if not tier["claim"]]
        if tiers and self._is_old(made_at(pod)) and pod["status"].get("phase") != "Pending":
            return f"it is {words.span(time.time() - made_at(pod))} old"
        if not tiers or not is_ready(pod):
            return None
        limits = {tier["name"]: self._limit(tier["bytes"]) for tier in tiers}
        used = (self._fleet.ask(pod, "state", _ASK_SECONDS) or {}).get("volume_bytes", {})
        # The filesystem's own figure costs nothing, but may count more than the cache.
        if any(used.get(name) is None or used[name] >= DUE_SHARE * limit for name, limit in limits.items()):
            used = self._fleet.ask(pod, "usage", _COUNT_SECONDS)
        if not used:
            self._problems.append(f"pod {name_of(pod)} does not say what it holds. See its container {layout.SIDECAR}")
            return None
        causes = [self._too_large(f"{n} of {name_of(pod)}", used[n], limit, rest_until) for n, limit in limits.items()]
        return next(filter(None, causes), None)

    def _due(self) -> dict[str, tuple[Object, str]]:
        """The replicas to replace, with the reason. A new generation is named if the last rotation was finished."""
        state, generation, since = self._current()
        rest_until, pins = float(state["data"].get(layout.REST_UNTIL) or 0), self._pins()
        wanted = job_spec_of(self._fleet.service()["spec"]["template"]) or {"tiers": []}
        is_finished = all(pin >= since for pin in pins.values() if pin) and not self._problems
        if is_finished and (cause := "; ".join(self._why_rotate(wanted, generation, since, rest_until))):
            new = layout.next_generation(generation, time.time())
            self._announce(f"start generation {new}, and erase {generation} once it is unused: {cause}")
            for root in () if self._dry else self._roots.values():
                volume.seed(root, wanted["folder"], generation, new)
            if not self._dry and not self._fleet.note({layout.GENERATION: new}, state):
                raise UserError("a purge or another run changed the generation meanwhile. The next run goes on.")
            since, pins = began(new) or since, pins if self._dry else self._pins()
        due = {}
        for pod in self._replicas():
            is_behind = (pins.get(_uid(pod)) or since) < since
            if why := "it uses a past generation" if is_behind else self._why_replace(pod, rest_until):
                due[_uid(pod)] = pod, why
        return due

    def _wait(self, what: str, is_done: Callable[[], bool]) -> None:
        began_at = time.monotonic()
        while not is_done():
            if (waited := time.monotonic() - began_at) > self._job_spec["wait_seconds"]:
                raise UserError(f"gave up waiting for {what}. No other replica is stopped until all are ready.")
            time.sleep(min(10, _POLL_SECONDS + waited / 30))

    def _is_whole(self, service: Object, replicas: list[Object]) -> bool:
        running = [pod for pod in replicas if is_active(pod)]
        return all(map(is_ready, running)) and len(running) >= service["spec"].get("replicas", 1)

    def _require_opt_in(self, service: Object) -> None:
        is_production = service["metadata"].get("labels", {}).get(ENVIRONMENT) == "production"
        if is_production and service["spec"].get("replicas", 1) == 1 and not self._job_spec["allow_downtime"]:
            raise UserError(
                "a rotation is due, and would stop the only replica of a production service. Add a replica, or run "
                "the operate playbook with kvtier_allow_downtime: true."
            )

    def _stop(self, uid: str) -> bool:
        """Whether it is on its way out. One that serves goes only while all the others serve too."""
        state, service, replicas = self._fleet.state(), self._fleet.service(), self._replicas()
        pod = next((each for each in replicas if _uid(each) == uid), None)
        if pod is None or "deletionTimestamp" in pod["metadata"] or is_stopped(service):
            return True
        if is_down(pod):
            return self._fleet.evict(pod)
        self._require_opt_in(service)
        # A run by hand may overlap a scheduled one. Each says first which pod it is about to evict.
        claimed, at = state["data"].get(layout.EVICTING), float(state["data"].get(layout.EVICTING_AT) or 0)
        is_taken = claimed != uid and claimed in map(_uid, replicas) and time.time() - at < _CLAIM_SECONDS
        if is_taken or not self._is_whole(service, replicas):
            return False
        claim = {layout.EVICTING: uid, layout.EVICTING_AT: f"{time.time():.0f}"}
        return self._fleet.note(claim, state) and self._fleet.evict(pod)

    def _has_gone(self, uid: str) -> bool:
        return uid not in map(_uid, self._replicas())

    def _has_recovered(self) -> bool:
        service = self._fleet.service()
        return is_stopped(service) or self._is_whole(service, self._replicas())

    def _replace(self, due: Mapping[str, tuple[Object, str]]) -> None:
        began_at = time.time()
        for pod, why in sorted(due.values(), key=lambda entry: is_ready(entry[0])):
            self._announce(f"replace pod {name_of(pod)}: {why}")
            if self._dry:
                continue
            was_serving = not is_down(pod)
            self._wait(
                f"every replica to be ready, and permission to evict {name_of(pod)}", partial(self._stop, _uid(pod))
            )
            self._wait(f"{name_of(pod)} to end", partial(self._has_gone, _uid(pod)))
            if was_serving:
                self._wait(f"the replacement of {name_of(pod)}", self._has_recovered)
                now = time.time()
                # A long rotation that makes headway is no cause for the alert.
                headway = {} if self._problems else {layout.SUCCESS: f"{now:.0f}"}
                self._fleet.note({**headway, layout.REST_UNTIL: f"{now + _REST_FACTOR * (now - began_at):.0f}"})

    def run(self) -> None:
        # First, so that a full volume has room.
        self._sweep()
        generation = self._current()[1]
        self._replace(due := self._due())
        if not self._dry and (due or generation != self._current()[1]):
            self._sweep()
        if self._problems:
            raise UserError("; ".join(dict.fromkeys(self._problems)) + ".")
        if not self._dry:
            self._fleet.note({layout.SUCCESS: f"{time.time():.0f}"})
        if self._has_acted:
            self._report(CHANGED)
        self._report("a dry run: nothing was changed" if self._dry else "done")


def main() -> int:
    def say(line: str) -> None:
        sys.stdout.write(f"{line}\n")
        sys.stdout.flush()

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    job_spec = json.loads(sys.argv[1])
    try:
        with ExitStack() as stack:
            roots = {
                claim: stack.enter_context(tree.opened(each["path"])) for claim, each in job_spec["volumes"].items()
            }
            Retention(job_spec, Fleet(job_spec["namespace"], job_spec["service"]), roots, say).run()
    except (UserError, OSError, KeyboardInterrupt) as error:
        say(f"{FAILURE}{str(error) or 'it was stopped. The next run goes on.'}")
        return 1
    return 0


if __name__ == "__main__":
    raise SystemExit(main())
