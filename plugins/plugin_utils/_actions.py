"""What the collection's actions share: the settings, and a way to the cluster."""

from __future__ import annotations

import json
import os
from typing import Any, ClassVar

from ansible.errors import AnsibleError
from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

from ..module_utils._cluster.api import Cluster
from ..module_utils._cluster.survey import Survey
from ..module_utils._cluster.wait import Waiter
from ..module_utils._common.errors import UserError
from ..module_utils._common.module import attempt
from ..module_utils._settings.resolve import NAMES, check_names, resolve
from ..module_utils._settings.setting import Settings

Result = dict[str, Any]


def _plain(value: Any) -> Any:
    """Without Ansible's own kinds of string, which other libraries do not take."""
    return json.loads(json.dumps(value, default=str))


class SettingsAction(ActionBase):
    """Runs on the controller, with the kvtier_ variables checked."""

    _requires_connection = False
    OPTIONS: ClassVar[dict[str, Any]] = {}

    def act(self, options: dict[str, Any], settings: Settings) -> Result:
        raise NotImplementedError

    def run(self, tmp: Any = None, task_vars: dict[str, Any] | None = None) -> Result:
        super().run(tmp, task_vars)
        self.variables = task_vars or {}
        options = self.validate_argument_spec(self.OPTIONS)[1]  # type: ignore[no-untyped-call]
        return attempt(lambda: self.act(_plain(options), _plain(self._settings())))

    def variable(self, name: str) -> Any:
        try:
            return self._templar.template(self.variables[name])
        except AnsibleError as error:
            # The rest of Ansible's message may quote the whole value, secrets included.
            raise UserError(f"{name} cannot be worked out: {str(error).rpartition(': ')[2]}") from None

    def _settings(self) -> Settings:
        check_names(self.variables)
        if len(hosts := self.variables.get("ansible_play_hosts_all", ())) > 1:
            raise UserError(f"this acts on one host, but the play has {len(hosts)}. Choose one with --limit.")
        given = {name: self.variable(name) for name in (*NAMES, "ansible_version") if name in self.variables}
        return resolve(given, self.variables["inventory_hostname"], self._connection.transport == "local")


class ClusterAction(SettingsAction):
    """Works in the controller's own process, so that progress shows as it happens and no secret is an argument."""

    def survey(self, settings: Settings) -> Survey:
        environment: dict[str, str] = {}
        self._compute_environment_string(environment)
        cluster = Cluster(
            {**os.environ, **{key: str(value) for key, value in environment.items()}}, self._task.check_mode
        )
        return Survey(cluster, settings)

    def connect(self, settings: Settings) -> tuple[Survey, Waiter]:
        """Every task that may write checks the cluster, since any of them can be the first to run."""
        survey = self.survey(settings)
        survey.require_expected_cluster()
        return survey, Waiter(survey.cluster, settings["wait_seconds"], self.say)

    @staticmethod
    def say(line: str) -> None:
        Display().display(line)
