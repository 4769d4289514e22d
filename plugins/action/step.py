"""The steps of the roles that run in the controller's own process. A task names the one that it wants."""

from __future__ import annotations

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, ClassVar

from ..module_utils._analysis.assessment.assessment import assess
from ..module_utils._analysis.finding import refuse
from ..module_utils._analysis.runs.attempts import as_measured, is_resumed
from ..module_utils._analysis.runs.raw_results import latest_run_id, new_run_id
from ..module_utils._deploy.cluster.changes import Changes
from ..module_utils._deploy.cluster.merges import Merge, merge_into
from ..module_utils._deploy.cluster.operators import install
from ..module_utils._deploy.cluster.packages import PACKAGES
from ..module_utils._deploy.cluster.probe_jobs import probe_tier
from ..module_utils._deploy.cluster.teardown import Teardown
from ..module_utils._inputs.settings.definitions import Settings, checked
from ..module_utils._inputs.settings.tiers import s3_credentials
from ..module_utils._runtime.common.errors import UserError
from ..module_utils._runtime.common.module import require_libraries
from ..module_utils._runtime.common.objects import Ref, ref
from ..module_utils._runtime.common.processes import die_with_parent
from ..module_utils._runtime.probe.jobs import read_shape
from ..module_utils._workflows.benchmark.backend import Backend
from ..module_utils._workflows.benchmark.cluster_backend import ClusterBackend
from ..module_utils._workflows.benchmark.host_backend import HostBackend
from ..module_utils._workflows.benchmark.run import Benchmark, problems, run_name, widest_service
from ..module_utils._workflows.disconnected import list_needs
from ..module_utils._workflows.discover.discover import discover
from ..module_utils._workflows.operate.audit import audit
from ..module_utils._workflows.operate.live import LiveService, require_own
from ..module_utils._workflows.operate.on_host import audit_on_host, operate_on_host
from ..module_utils._workflows.operate.operate import operate
from ..module_utils._workflows.operate.purge import purge_on_cluster, purge_on_host
from ..module_utils._workflows.operate.watch import watch
from ..module_utils._workflows.preflight.run import STAGES, preflight
from ..module_utils._workflows.serve import serve_on_cluster, serve_on_host
from ..plugin_utils._actions import PASSED_ON, Result, SettingsAction

_STEPS = (
    *(
        "settings",
        "lock",
        "upload",
        "predict",
        "disconnected",
        "benchmark_preflight",
        "benchmark",
        "serve",
        "operate",
        "audit",
    ),
    *("purge", "cluster_preflight", "cluster_operators", "cluster_objects", "cluster_probe", "cluster_teardown"),
    "discover",
)


class ActionModule(SettingsAction):
    """The step `x` is the method `_do_x`, which takes the task's other options by name."""

    OPTIONS: ClassVar[dict[str, Any]] = {
        "name": {"type": "str", "choices": _STEPS, "required": True},
        "run": {"type": "str", "choices": ["new", "existing"]},
        "run_id": {"type": "str"},
        "folder": {"type": "str"},
        "strict": {"type": "bool"},
        "stages": {"type": "list", "elements": "str", "choices": STAGES},
        "owner": {"type": "str", "choices": ["storage", "platform"]},
        "packages": {"type": "list", "elements": "str", "choices": list(PACKAGES)},
        "definitions": {"type": "list", "elements": "dict"},
        "update": {"type": "bool"},
        "planned": {"type": "dict"},
    }

    def run(self, tmp: Any = None, task_vars: dict[str, Any] | None = None) -> Result:
        self._supports_check_mode = self._task.args.get("name") != "cluster_probe"
        return super().run(tmp, task_vars)

    def act(self, options: dict[str, Any], settings: Settings) -> Result:
        step = getattr(self, f"_do_{options.pop('name')}")
        return dict(step(settings, **{name: value for name, value in options.items() if value is not None}))

    def _latest_run_id(self, settings: Settings) -> str:
        try:
            return latest_run_id(Path(settings.results_dir))
        except UserError:
            # Others may share the artifact store, so its latest run need not be the one that is meant.
            if runs := settings.mirror and self.store(settings).runs():
                listed = ", ".join(runs[-20:])
                raise UserError(f"Set kvtier_run_id to one of the artifact store's runs: {listed}.") from None
            raise

    def _do_settings(self, settings: Settings, run: str | None = None) -> Result:
        is_new = run == "new"
        if run:
            # The report comes last, and a missing library should not show only then.
            require_libraries("numpy", "matplotlib")
            if not settings.run_id:
                run_id = new_run_id() if is_new else self.variables.get(PASSED_ON) or self._latest_run_id(settings)
                settings = replace(settings, run_id=str(run_id))
            self.pull(settings, will_push=is_new and not self.check_mode)
        plain = asdict(as_measured(settings) if is_new else settings)
        return {"settings": {**plain, "run_dir": settings.run_id and str(settings.run_dir)}}

    def _do_lock(self, settings: Settings, run_id: str) -> Result:
        self.lock(replace(settings, run_id=run_id).run_dir)
        return {}

    def _do_upload(self, settings: Settings, folder: str) -> Result:
        name = checked({"run_id": folder}).run_id
        if not (settings.mirror and name):
            return {"sent": [], "address": None}
        sent = self.store(settings).push(name, self.check_mode)
        return {"changed": bool(sent), "sent": sent, "address": f"{settings.mirror}/{name}"}

    def _do_predict(self, settings: Settings, run_id: str) -> Result:
        # Ansible's worker would outlive a killed controller.
        die_with_parent()
        return {"changed": assess(as_measured(replace(settings, run_id=run_id)), self.check_mode, self.say)}

    def _do_disconnected(self, settings: Settings) -> Result:
        return list_needs(settings, self.check_mode)

    def _do_discover(self, settings: Settings) -> Result:
        require_libraries("numpy", "prometheus_client")
        return discover(settings, self._environment(), lambda: self.snapshot(settings, True), self.check_mode)

    def _backend(self, settings: Settings) -> Backend:
        if settings.target == "host":
            return HostBackend(self.host(settings), run_name(settings))
        return ClusterBackend(*self.connect(settings), self.hf_token())

    def _do_benchmark_preflight(self, settings: Settings, strict: bool = True) -> Result:
        if strict:
            self.pull(settings)
        # A resumed run may still hold its GPUs, and provisioning is yet to make the platform.
        is_early = is_resumed(settings) or (settings.target == "openshift" and (settings.provision or not strict))
        try:
            found = problems(widest_service(settings), None if is_early else self._backend(settings))
        except UserError as error:
            found = [str(error)]
        if strict:
            refuse(found)
        for problem in found:
            self.say(f"Warning: this would stop `benchmark`. {problem}")
        return {"cautions": found}

    def _do_benchmark(self, settings: Settings, run_id: str) -> Result:
        # Ansible's worker would outlive a killed controller.
        die_with_parent()
        settings = replace(settings, run_id=run_id)
        self.lock(settings.run_dir)
        backend = self._backend(settings)
        benchmark = Benchmark(settings, backend, self.say, lambda: self.store(settings).push_or_warn(run_id))
        if not self.check_mode:
            return benchmark.run()
        if left := benchmark.announce():
            # What provisioning would make is not there to be checked.
            refuse(problems(widest_service(settings), None if settings.provision else backend))
        return {"changed": bool(left), "failed_steps": [], "measured": None}

    def _do_serve(self, settings: Settings) -> Result:
        self.pull(settings)
        if settings.target == "host":
            return serve_on_host(self.host(settings))
        return serve_on_cluster(*self.connect(settings), self.hf_token())

    def _do_operate(self, settings: Settings) -> Result:
        if settings.watch:
            token = self._environment().get("KVTIER_METRICS_TOKEN")
            return watch(settings, lambda: self.connect(settings), token, self.say, self.check_mode)
        self.pull(settings)
        if settings.target == "host":
            return operate_on_host(self.host(settings))
        return operate(LiveService(*self.connect(settings)))

    def _do_audit(self, settings: Settings) -> Result:
        require_own(settings, "audit")
        self.pull(settings)
        if settings.target == "host":
            return audit_on_host(self.host(settings))
        return audit(LiveService(*self.connect(settings)))

    def _do_purge(self, settings: Settings) -> Result:
        require_own(settings, "purge")
        if settings.target == "host":
            return purge_on_host(self.host(settings))
        return purge_on_cluster(LiveService(*self.connect(settings)))

    def _do_cluster_preflight(self, settings: Settings, stages: list[str]) -> Result:
        return preflight(self.snapshot(settings, self.check_mode), stages, self.say)

    def _do_cluster_operators(self, settings: Settings, owner: str, packages: list[str]) -> Result:
        snapshot, wait = self.connect(settings)
        changes = Changes(snapshot.cluster, owner, self.say)
        namespaces = install(changes, snapshot, packages, wait)
        return {**changes.result(), "namespaces": namespaces}

    def _do_cluster_objects(
        self, settings: Settings, owner: str, definitions: list[dict[str, Any]], update: bool = True
    ) -> Result:
        changes = Changes(self.connect(settings)[0].cluster, owner, self.say)
        made: dict[str, Ref] = {}
        for definition in definitions:
            if target := definition.pop("into", None):
                merge_into(changes, Ref(**target) if isinstance(target, dict) else made[target], Merge(**definition))
            else:
                made[definition["kind"]] = ref(changes.ensure(definition, update))
        return changes.result()

    def _do_cluster_probe(self, settings: Settings, planned: dict[str, Any], run_id: str) -> Result:
        snapshot, wait = self.connect(settings)
        position = [tier.name for tier in settings.tiers].index(planned["tier"])
        tier = settings.tiers[position]
        credentials = s3_credentials(self.variable("kvtier_tiers"), position) if tier.s3 else {}
        return {"probe": probe_tier(snapshot, wait, tier, read_shape(planned["shape"]), run_id, credentials)}

    def _do_cluster_teardown(self, settings: Settings) -> Result:
        snapshot, wait = self.connect(settings)
        changes = Changes(snapshot.cluster, "run", self.say)
        teardown = Teardown(changes, settings, wait)
        teardown.run()
        return {**changes.result(), "remaining": teardown.remaining}
