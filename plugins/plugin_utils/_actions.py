"""What the collection's actions share: the settings, the artifact store, and a way to the cluster or host."""

from __future__ import annotations

import json
import os
from contextlib import suppress
from dataclasses import asdict
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar

from ansible import constants
from ansible.errors import AnsibleConnectionFailure, AnsibleError
from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

from ..module_utils._analysis.runs.lock import claim
from ..module_utils._analysis.runs.raw_results import digest
from ..module_utils._deploy.artifact_store.store import ArtifactStore
from ..module_utils._deploy.cluster.api import Cluster
from ..module_utils._deploy.cluster.snapshot import ClusterSnapshot
from ..module_utils._deploy.cluster.wait import Waiter
from ..module_utils._deploy.host.host import Host
from ..module_utils._inputs.settings.definitions import Settings
from ..module_utils._inputs.settings.resolve import NAMES, check_names, resolve
from ..module_utils._inputs.typed import typed
from ..module_utils._runtime.common.errors import UserError
from ..module_utils._runtime.common.module import attempt
from ..module_utils._runtime.common.retry import retried
from ..module_utils._runtime.common.values import is_blank

# Once in the controller, or each task's own process would load it again. A missing one is named when it is needed.
with suppress(ImportError):
    import_module("kubernetes.dynamic")

Result = dict[str, Any]
PASSED_ON = "kvtier_out_run_id"
# Set by the playbooks of the job templates.
_FROM_SURVEY = "__kvtier_from_survey"
# A run takes hours, in which a connection may drop. These steps do no harm if they did arrive the first time.
_RECONNECT_PAUSES = (2, 10, 30, 60)
_REPEATABLE = ("watch", "observe", "inspect", "stop", "release", "remove")


def _plain(value: Any) -> Any:
    """Without Ansible's own kinds of string, which other libraries do not take."""
    return json.loads(json.dumps(value, default=str))


def _mark(event: str, subject: object) -> Path:
    """Each task has a process of its own, so a file in the playbook's scratch folder remembers for them."""
    return Path(constants.DEFAULT_LOCAL_TMP, f"kvtier-{event}-{digest(subject)}")  # type: ignore[attr-defined]


class SettingsAction(ActionBase):
    """Runs in the controller's own process, so that progress shows as it happens and no secret is an argument."""

    OPTIONS: ClassVar[dict[str, Any]] = {}

    def act(self, options: dict[str, Any], settings: Settings) -> Result:
        raise NotImplementedError

    def run(self, tmp: Any = None, task_vars: dict[str, Any] | None = None) -> Result:
        super().run(tmp, task_vars)
        self.variables = task_vars or {}
        options = self.validate_argument_spec(self.OPTIONS)[1]  # type: ignore[no-untyped-call]
        return attempt(lambda: self.act(_plain(options), typed(Settings, _plain(asdict(self._settings())))))

    @property
    def check_mode(self) -> bool:
        return bool(self._task.check_mode)

    def variable(self, name: str) -> Any:
        try:
            return self._templar.template(self.variables[name])
        except AnsibleError as error:
            # The rest of Ansible's message may quote the whole value, secrets included.
            raise UserError(f"{name} cannot be worked out: {str(error).rpartition(': ')[2]}") from None

    def _drop_blank_answers(self, extra: dict[str, Any]) -> None:
        """They arrive as extra vars, and would hide the inventory's values. Only this task's process is affected."""
        if blank := [name for name in NAMES if name in extra and is_blank(extra[name])]:
            answers = {name: extra.pop(name) for name in blank}
            beneath = self.variables["hostvars"].raw_get(self.variables["inventory_hostname"])
            self.variables = {**self.variables, **{name: beneath[name] for name in blank if name in beneath}}
            self._templar.available_variables = self.variables
            extra.update(answers)

    def _settings(self) -> Settings:
        check_names(self.variables)
        if len(hosts := self.variables.get("ansible_play_hosts_all", ())) > 1:
            raise UserError(f"this acts on one host, but the play has {len(hosts)}. Choose one with --limit.")
        extra = self._task.get_variable_manager().extra_vars
        if self.variables.get(_FROM_SURVEY):
            self._drop_blank_answers(extra)
        given = {name: self.variable(name) for name in (*NAMES, "ansible_version") if name in self.variables}
        # As an extra var it is from an earlier job. As a fact it is this playbook's, which may assess more than once.
        if PASSED_ON in extra and is_blank(given.get("kvtier_run_id")):
            given["kvtier_run_id"] = self.variable(PASSED_ON)
        return resolve(given, self.variables["inventory_hostname"], self._connection.transport == "local")

    def _environment(self) -> dict[str, str]:
        environment: dict[str, str] = {}
        self._compute_environment_string(environment)
        return {**os.environ, **{key: str(value) for key, value in environment.items()}}

    def snapshot(self, settings: Settings, check_mode: bool) -> ClusterSnapshot:
        return ClusterSnapshot(Cluster(self._environment(), _mark("contact", settings.cluster), check_mode), settings)

    def _reach(self, settings: Settings, check_mode: bool) -> tuple[ClusterSnapshot, Waiter]:
        snapshot = self.snapshot(settings, check_mode)
        snapshot.require_expected_cluster()
        return snapshot, Waiter(snapshot.cluster, settings.wait_seconds, self.say)

    def connect(self, settings: Settings) -> tuple[ClusterSnapshot, Waiter]:
        """Every task that may write checks the cluster, since any of them can be the first to run."""
        return self._reach(settings, self.check_mode)

    @staticmethod
    def hf_token() -> str | None:
        return os.environ.get("HF_TOKEN", "").strip() or None

    def host(self, settings: Settings) -> Host:
        def ask(step: str, **job_spec: Any) -> dict[str, Any]:
            # The host's own log gets every argument that is not an option with no_log.
            unlogged = {name: job_spec.pop(name, None) for name in ("content", "api_key")}
            unlogged["hf_token"] = self.hf_token() if step == "start" else None
            arguments = {"step": step, "home": settings.host_dir, "job_spec": job_spec, **unlogged}
            answer: dict[str, Any] = retried(
                lambda: self._execute_module("kvtier.offload.host_agent", dict(arguments), task_vars=self.variables),
                _RECONNECT_PAUSES if step in _REPEATABLE else (),
                AnsibleConnectionFailure,
            )
            if answer.get("failed"):
                raise UserError(str(answer.get("msg") or answer.get("module_stderr")))
            return dict(answer["answer"])

        return Host(settings, ask, self.say, self._task.check_mode)

    def store(self, settings: Settings) -> ArtifactStore:
        # Even in check mode, only a real pod can read a PVC.
        return ArtifactStore(settings, self._environment(), lambda: self._reach(settings, check_mode=False), self.say)

    def pull(self, settings: Settings, will_push: bool = False) -> None:
        """Brings the run's folder up to date from the artifact store, once in a playbook."""
        if not (settings.mirror and settings.run_id):
            return
        done = _mark("pulled", [settings.mirror, str(settings.run_dir)])
        if will_push or not done.exists():
            self.store(settings).pull(settings.run_id, will_push)
            done.touch()

    def lock(self, run_dir: Path) -> None:
        """Keeps other playbooks out of the run until this one ends."""
        if not self.check_mode and not (done := _mark("locked", str(run_dir))).exists():
            claim(run_dir, os.getppid())
            done.touch()

    @staticmethod
    def say(line: str) -> None:
        Display().display(line)
