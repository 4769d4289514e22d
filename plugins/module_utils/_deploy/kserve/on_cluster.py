"""A service on OpenShift AI. KServe can say Ready with the old pods serving, so we go by the pods themselves."""

from __future__ import annotations

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from ..._runtime._tier.layout import GENERATION, STOP, began, is_stopped, state_name
from ..._runtime.common import podlog
from ..._runtime.common.clock import seconds_of
from ..._runtime.common.errors import UserError
from ..._runtime.common.objects import (
    ENVIRONMENT,
    OWNER,
    SERVICE,
    Object,
    Ref,
    condition,
    container_statuses,
    dig,
    is_active,
    is_ready,
    label_selector,
    labels_of,
    made_at,
    name_of,
    ref,
)
from ..._runtime.common.releases import Release, other_release
from ..change import Live, Spec, Superseded
from ..cluster.api import ApiError
from ..cluster.changes import Changes, overlay, require_ours
from ..cluster.pods import restricted_namespace
from ..cluster.removal import remove_all, service_objects
from ..cluster.snapshot import ClusterSnapshot
from ..cluster.wait import Expectation, Goal, State, Waiter, current, describe
from ..vllm import logs
from ..vllm.service import Service
from .capacity import products
from .image import vllm_image
from .isolation import AUTHENTICATION
from .manifests import SPEC_HASH, Manifests, workload_labels

# On a service that a purge has stopped, so that the next one starts it again if this one is killed.
PURGING = "kvtier.offload/purging"
PORT = 8000
_SCHEDULER = "llminferenceservice-router-scheduler"
# From within the pod, where the certificate's name does not apply. It takes a URL, and what to post to it.
_READ_PAGE = (
    "import ssl, sys, urllib.request as web; handlers = web.ProxyHandler({}), "
    "web.HTTPSHandler(context=ssl._create_unverified_context()); "
    "asked = web.Request(sys.argv[1], sys.argv[2].encode() or None, {'Content-Type': 'application/json'}); "
    "print(web.build_opener(*handlers).open(asked, timeout=50).read().decode())"
)


def manifests_for(snapshot: ClusterSnapshot, service: Service, namespace: str, hf_token: str | None) -> Manifests:
    return Manifests(service, namespace, vllm_image(snapshot), products(snapshot), hf_token)


def spec_hash(pod_spec: Object | None) -> str | None:
    variables = (each for container in dig(pod_spec, "containers", default=[]) for each in container.get("env", []))
    return next((each.get("value") for each in variables if each["name"] == SPEC_HASH), None)


def _identity(spec: Spec) -> tuple[object, ...]:
    return spec_hash(spec["template"]), spec.get("replicas")


def server_of(pod_spec: Object) -> Object:
    return next((each for each in pod_spec.get("containers", []) if each["name"] == "main"), {})


def scheme_of(pod: Object) -> str:
    return str(dig(server_of(pod["spec"]), "readinessProbe", "httpGet", "scheme", default="HTTPS").lower())


def local_url(pod: Object) -> str:
    return f"{scheme_of(pod)}://127.0.0.1:{PORT}"


def restarts_of(pod: Object) -> int:
    """Of the server and of the download before it. One that has ended counts before it is started again."""
    ended = sum("terminated" in each.get("state", {}) for each in dig(pod, "status", "containerStatuses", default=[]))
    return int(ended + sum(each["restartCount"] for each in container_statuses(pod)))


def _start_seconds(pod: Object) -> float:
    return seconds_of(condition(pod, "Ready")["lastTransitionTime"]) - made_at(pod)


def _is_alive(pod: Object) -> bool:
    crashed = any(
        dig(each, "state", "terminated", "exitCode") or dig(each, "state", "waiting", "reason") == "CrashLoopBackOff"
        for each in container_statuses(pod)
    )
    return is_active(pod) and not crashed and not dig(pod, "metadata", "deletionTimestamp")


def _unstop(found: Object) -> None:
    for key in (STOP, PURGING):
        found["metadata"].get("annotations", {}).pop(key, None)


class ClusterService:
    def __init__(
        self, changes: Changes, wait: Waiter, name: str, namespace: str, metadata: Object | None = None
    ) -> None:
        """`metadata` goes on all that is made for the service."""
        self._changes, self._cluster, self._wait = changes, changes.cluster, wait
        self.ref = Ref("LLMInferenceService", name, namespace)
        self._kept = Ref("ConfigMap", f"{name}-previous", namespace)
        self.download_seconds = 0.0
        self._records = Ref("ConfigMap", f"{name}-record", namespace)
        self._metadata: Mapping[str, Object] = metadata or {}

    def _named(self, target: Ref) -> Object:
        names = {"name": target.name, "namespace": target.namespace, "labels": {SERVICE: self.ref.name}}
        return {"kind": target.kind, "metadata": overlay(names, self._metadata)}

    def pods(self) -> list[Object]:
        selector = label_selector(workload_labels(self.ref.name))
        return sorted(self._cluster.list("Pod", self.ref.namespace, selector), key=name_of)

    def schedulers(self) -> list[Object]:
        selector = f"app.kubernetes.io/name={self.ref.name},app.kubernetes.io/component={_SCHEDULER}"
        pods = self._cluster.list("Pod", self.ref.namespace, selector)
        return [pod for pod in pods if is_active(pod) and not dig(pod, "metadata", "deletionTimestamp")]

    def log(self, pod: Object) -> str:
        """Of the download too, and of the run before a restart."""
        parts: list[str] = []
        for status in container_statuses(pod):
            # One that has ended can start again at any moment, and its log is then the previous one.
            has_ended, first = status["restartCount"] or dig(status, "state", "terminated"), len(parts)
            for previous in ("false", "true") if has_ended else ("false",):
                try:
                    parts.insert(first, self._cluster.log(pod, container=status["name"], previous=previous))
                except ApiError as error:
                    # One that has not started has no log, and an earlier one's may have been cleared away.
                    if previous == "false" and "running" in status.get("state", {}) and error.status != 400:
                        raise
        return logs.scrub("".join(dict.fromkeys(parts)))

    def readable_log(self, pod: Object) -> str:
        with suppress(ApiError):
            return self.log(pod)
        return ""

    def server_logs(self) -> list[str]:
        return [self.readable_log(pod) for pod in self.pods() if is_ready(pod)]

    def metrics(self) -> str:
        pod = next(filter(is_ready, self.pods()), None)
        if pod is None:
            raise UserError(f"{self.ref} has no ready pod whose metrics could be read. Run this again.")
        return self.page(pod, "/metrics")

    def page(self, pod: Object, path: str, posted: object = None) -> str:
        """Empty unless the server answers."""
        body = json.dumps(posted) if posted else ""
        return self._cluster.execute(pod, "main", ("python3", "-c", _READ_PAGE, local_url(pod) + path, body))

    def prove(self, pod: Object, job_spec: Object) -> None:
        log = self._cluster.execute(pod, "main", ("python3", "-m", "kvtier._tier.proof", json.dumps(job_spec)))
        if not podlog.has_result(log):
            raise UserError(f"{ref(pod)}: {podlog.last_line(log) or 'the proof of its tier did not run.'}")

    def other_releases(self, image: str, release: Release) -> list[str]:
        """What a pod that runs this image already says against it."""
        pods = [pod for pod in self.pods() if is_ready(pod) and server_of(pod["spec"])["image"] == image]
        builds = filter(None, (logs.build(self.readable_log(pod)) for pod in pods[:1]))
        return list(filter(None, (other_release(build, release.version, f"the image {image}") for build in builds)))

    def prepare(self, manifests: Manifests) -> bool:
        before, self.download_seconds = len(self._changes.diffs), manifests.service.download_seconds
        self._changes.ensure(restricted_namespace(self.ref.namespace))
        for wanted in manifests.companions():
            if found := self._cluster.get(ref(wanted)):
                require_ours(found)
            marked = {**wanted, "metadata": overlay(wanted["metadata"], self._metadata)}
            if wanted["kind"] == "NetworkPolicy":
                self._changes.converge(marked)
            elif name_of(wanted) == state_name(self.ref.name):
                # The generation is retention's to move on.
                self._changes.ensure(marked, update=not began(dig(found, "data", GENERATION)))
            else:
                # A PVC's spec is fixed once it is made.
                self._changes.ensure(marked, update=wanted["kind"] != "PersistentVolumeClaim")
        return len(self._changes.diffs) > before

    def live(self) -> Live | None:
        found = self._cluster.get(self.ref)
        if found is None:
            return None
        if labels_of(found).get(OWNER) != self._changes.owner:
            raise UserError(
                f"{self.ref} was not made by `serve`, and is left alone. Choose another kvtier_service_name."
            )
        pods = [] if is_stopped(found) else self.pods()
        ready = [pod for pod in pods if is_ready(pod)]
        return Live(
            found["spec"],
            is_serving=bool(ready),
            is_starting=not ready and any(map(_is_alive, pods)),
            is_production=labels_of(found).get(ENVIRONMENT) == "production",
            start_seconds=max(map(_start_seconds, ready), default=None),
            is_settled={spec_hash(pod["spec"]) for pod in ready} <= {spec_hash(found["spec"].get("template"))},
        )

    def previous(self) -> Spec | None:
        kept = dig(self._cluster.get(self._kept), "data", "spec.json")
        return dict(json.loads(kept)) if kept else None

    def keep(self, spec: Spec) -> None:
        self._changes.ensure({**self._named(self._kept), "data": {"spec.json": json.dumps(spec)}}, update=True)

    def records(self) -> dict[str, Any]:
        try:
            return dict(json.loads(dig(self._cluster.get(self._records), "data", "records.json", default="{}")))
        except (TypeError, ValueError):
            raise UserError(f"{self._records} has been damaged. Delete it, and run the serve playbook.") from None

    def keep_records(self, records: dict[str, Any]) -> None:
        self._changes.converge({**self._named(self._records), "data": {"records.json": json.dumps(records, indent=1)}})

    def agrees(self, live: Spec, wanted: Spec) -> bool:
        running = {spec_hash(pod["spec"]) for pod in self.pods() if _is_alive(pod)}
        return bool(overlay(live, wanted) == live) and running <= {spec_hash(wanted["template"])}

    def restarts(self, live: Spec, wanted: Spec) -> bool:
        return not self.agrees(live, {**wanted, "replicas": live.get("replicas")})

    def serving(self, spec: Spec, settled: set[str]) -> Goal:
        """`settled` are the pods that were serving before, whose past restarts are no failure of this change."""
        rollout = Expectation("Deployment", f"{self.ref.name}-kserve", self.ref.namespace, until="`false`")

        def look() -> State:
            found, pods = self._cluster.get(self.ref), self.pods()
            if found is None:
                return State("gone", fatal=f"{self.ref} was deleted")
            if is_stopped(found) or _identity(found["spec"]) != _identity(spec):
                raise Superseded
            view = current(found)
            ours = [pod for pod in pods if spec_hash(pod["spec"]) == spec_hash(spec["template"])]
            fresh = list(filter(is_ready, ours))
            if dig(view, "conditions", "Ready", "status") == "True" and len(fresh) == len(pods) == spec["replicas"]:
                return State("ready", done=True, found=[found])
            why = dig(view, "conditions", "Ready", "message") or describe(view)
            state = replace(
                rollout.goal(self._cluster).look(),
                summary=f"{len(fresh)} of {spec['replicas']} ready; {why.rstrip('.')}",
            )
            started = (
                pod for pod in ours if name_of(pod) not in settled and not dig(pod, "metadata", "deletionTimestamp")
            )
            crashed = next(filter(restarts_of, started), None)
            if crashed and not state.fatal:
                return replace(state, fatal=f"{ref(crashed)} stopped. {logs.last_words(self.log(crashed))}")
            return state

        return Goal(f"{self.ref}", look)

    def _no_pods(self) -> Goal:
        return Goal(f"the pods of {self.ref} to go", lambda: State(f"{len(pods := self.pods())} left", done=not pods))

    def stop(self, notes: Mapping[str, str]) -> None:
        """Return when no pod is left. `notes` are further annotations."""
        stopped = {STOP: "true", **notes}
        self._cluster.update(self.ref, lambda found: found["metadata"].setdefault("annotations", {}).update(stopped))

        def guard() -> None:
            if not is_stopped(self._cluster.get(self.ref)):
                raise Superseded

        self._wait([self._no_pods()], guard)

    def halt(self) -> None:
        self.stop({})

    def resume(self) -> None:
        self._cluster.update(self.ref, _unstop)
        self._wait([self.serving(dig(self._cluster.get(self.ref), "spec"), set())])

    def apply(self, spec: Spec) -> None:
        def change(found: Object) -> None:
            _unstop(found)
            found["spec"] = spec

        live, settled = self.live(), set()
        if live is None:
            self._wait([self._no_pods()])
            self._changes.create({**self._named(self.ref), "spec": spec})
        else:
            if live.is_running and not self.restarts(live.spec, spec):
                settled = set(map(name_of, self.pods()))
            else:
                self.halt()
            self._cluster.update(self.ref, change)
        try:
            replace(self._wait, timeout=self._wait.timeout + self.download_seconds)([self.serving(spec, settled)])
        except Superseded:
            raise
        except UserError:
            # A trial's logs are still wanted, and its lease frees its GPUs.
            pods = self.pods() if self._changes.owner == "service" else []
            if any(restarts_of(pod) and name_of(pod) not in settled for pod in pods) and not any(map(is_ready, pods)):
                self.halt()
            raise

    def mark(self) -> bool:
        """Bring its labels into line, and turn authentication back on. Whether that changed anything."""

        def change(found: Object) -> None:
            found["metadata"]["labels"].update(self._metadata.get("labels", {}))
            if dig(found, "metadata", "annotations", AUTHENTICATION, default="true") != "true":
                found["metadata"]["annotations"][AUTHENTICATION] = "true"

        return bool(self._cluster.update(self.ref, change))

    def remove(self) -> bool:
        selector = f"{OWNER}={self._changes.owner},{SERVICE}={self.ref.name}"
        found = service_objects(self._cluster, self.ref.namespace, selector)
        remove_all(self._changes, self._wait, found)
        return bool(found)
