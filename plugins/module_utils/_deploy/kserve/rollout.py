"""Replaces a service's replicas one at a time, with no spare GPUs.

KServe's Deployment starts a new pod before it stops an old one, and has no setting for that. Where the new pod finds no
room, we delete an old one, which drains. Its ReplicaSet asks for another, but the new pod is ahead in the queue.
"""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from ..._runtime._tier.layout import is_stopped
from ..._runtime.common.errors import UserError
from ..._runtime.common.objects import Object, condition, dig, is_active, is_ready, made_at, name_of, ref
from ..change import Live, Spec, Superseded
from ..cluster.api import Cluster
from ..cluster.wait import Goal, State, Trouble, Waiter
from ..vllm import logs
from ..vllm.file_tier import file_tier_of
from .on_cluster import ClusterService, spec_hash

# Longer than the scheduler holds back a pod that it could not place, so that the new pod is first at the next chance.
_BACK_OFF_SECONDS = 15
_RIGHTS = (("delete", ""), ("create", "exec"))
# Token ids that every vocabulary has.
_PROMPT = [100, 101, 102]


def _is_leaving(pod: Object) -> bool:
    return "deletionTimestamp" in pod["metadata"]


def _has_no_room(pod: Object) -> bool:
    return condition(pod, "PodScheduled").get("reason") == "Unschedulable"


def _shares_a_volume(spec: Spec) -> bool:
    return any(
        dig(each, "fileSystem", "pvc", "ref") for each in dig(spec, "kvCacheOffloading", "secondary", default=[])
    )


def _of_new_pods(state: State, old: list[Object], new: list[Object]) -> State:
    """Without the troubles of pods that are to go. Waiting for room is none while other pods come or go."""
    is_moving = any(map(_is_leaving, old)) or any(
        pod["spec"].get("nodeName") and not is_ready(pod) for pod in old + new
    )

    def own(cause: str | None) -> str | None:
        return None if any(str(ref(pod)) in (cause or "") for pod in old) else cause

    stuck = None if is_moving and state.trouble == Trouble.UNSCHEDULABLE else own(state.stuck)
    return replace(state, fatal=own(state.fatal), stuck=stuck)


@dataclass(frozen=True)
class Rollout:
    place: ClusterService
    cluster: Cluster
    wait: Waiter
    # Raises unless that new pod is as wanted.
    check: Callable[[Object], None] = lambda _pod: None
    # Whether as many new replicas fit as there are old pods, by UID, in the list.
    fits: Callable[[list[str]], bool] = lambda _leaving: True

    def _in_order(self) -> list[Object]:
        """The newest first, which in a rollback is the one that failed."""
        return sorted(filter(is_active, self.place.pods()), key=made_at, reverse=True)

    def why_not(self, live: Live, wanted: Spec) -> str | None:
        serving = [pod["metadata"]["uid"] for pod in self._in_order() if is_ready(pod)]
        if min(live.spec.get("replicas", 1), wanted["replicas"]) < 2:
            return "With two replicas or more, they would be replaced one at a time."
        if not serving or (live.is_settled and len(serving) < live.spec["replicas"]):
            return "They are replaced one at a time only while all are ready."
        if _shares_a_volume(wanted) and {file_tier_of(live.spec), file_tier_of(wanted)} == {"stock", "evicting"}:
            return "No file may be evicted under a server with the stock tier."
        if denied := self.cluster.denied((verb, "Pod", self.place.ref.namespace, part) for verb, part in _RIGHTS):
            return f"To replace them one at a time, this account must {denied}."
        gpus = [dig(spec, "parallelism", "tensor", default=1) for spec in (live.spec, wanted)]
        if gpus[1] > gpus[0] or not all(self.fits(serving[: n + 1]) for n in range(len(serving[: wanted["replicas"]]))):
            return "A new replica needs more than an old one frees."
        return None

    def _to_delete(
        self, old: list[Object], new: list[Object], replicas: int, placed: dict[str, float]
    ) -> Object | None:
        if not any(map(_has_no_room, new)) or any(map(_is_leaving, old)):
            return None
        if idle := [pod for pod in old if pod["spec"].get("nodeName") and not is_ready(pod)]:
            since = placed.setdefault(name_of(idle[0]), time.monotonic())
            return idle[0] if time.monotonic() - since > _BACK_OFF_SECONDS else None
        is_whole = sum(map(is_ready, [*old, *new])) >= replicas
        return next(filter(is_ready, old), None) if is_whole else None

    def _require_answer(self, pod: Object, spec: Spec) -> None:
        question = {"model": spec["model"]["name"], "prompt": _PROMPT, "max_tokens": 1}
        if "completion_tokens" not in self.place.page(pod, "/v1/completions", question):
            raise UserError(
                f"{ref(pod)} is ready, but gave no answer. {logs.last_words(self.place.readable_log(pod))}."
            )

    def _replacing(self, spec: Spec, checks: bool) -> Goal:
        wanted, placed, checked = spec_hash(spec["template"]), dict[str, float](), set[str]()
        serving = self.place.serving(spec, {name_of(pod) for pod in self.place.pods() if is_ready(pod)})

        def look() -> State:
            pods = self._in_order()
            new = [pod for pod in pods if spec_hash(pod["spec"]) == wanted and not _is_leaving(pod)]
            old = [pod for pod in pods if pod not in new]
            state = _of_new_pods(serving.look(), old, new)
            # Listed last, so that none is taken for done before its check.
            ready = [pod for pod in filter(is_ready, self._in_order()) if spec_hash(pod["spec"]) == wanted]
            if state.fatal:
                return state
            if pod := next((pod for pod in ready if checks and name_of(pod) not in checked), None):
                self._require_answer(pod, spec)
                self.check(pod)
                checked.add(name_of(pod))
                return replace(state, done=False)
            if pod := self._to_delete(old, new, spec["replicas"], placed):
                self.wait.say(f"Stopping {ref(pod)}, to make room.")
                self.cluster.delete(pod)
            return state

        return replace(serving, look=look)

    def to(self, spec: Spec, checks: bool) -> None:
        """Further replicas start last, or the Deployment would start some of the old spec."""
        found = self.cluster.get(self.place.ref)
        if found is None or is_stopped(found):
            raise Superseded
        rolled = {**spec, "replicas": min(spec["replicas"], found["spec"].get("replicas", 1))}
        self.cluster.update(self.place.ref, lambda service: service.update(spec=rolled))
        timeout = rolled["replicas"] * (self.wait.timeout + self.place.download_seconds)
        replace(self.wait, timeout=timeout)([self._replacing(rolled, checks)])
        if rolled != spec:
            self.place.apply(spec)
