"""Checks and normalises the kvtier_ variables, for every role."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from ansible.errors import AnsibleError
from ansible.plugins.action import ActionBase

from ..module_utils._common.errors import UserError
from ..module_utils._common.module import attempt
from ..module_utils._results.evidence import latest_run_id, new_run_id
from ..module_utils._settings.resolve import NAMES, check_names, resolve


class ActionModule(ActionBase):
    _requires_connection = False
    _VALID_ARGS = frozenset(("run",))

    def run(self, tmp: Any = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        return attempt(lambda: {"settings": self._settings(task_vars or {})})

    def _value(self, name: str, variables: dict[str, Any]) -> Any:
        try:
            return self._templar.template(variables[name])
        except AnsibleError as error:
            raise UserError(f"{name} cannot be worked out: {error}") from None

    def _settings(self, variables: dict[str, Any]) -> dict[str, Any]:
        check_names(variables)
        if len(hosts := variables.get("ansible_play_hosts_all", ())) > 1:
            raise UserError(f"a run describes one host, but this play has {len(hosts)}. Choose one with --limit.")
        given = {name: self._value(name, variables) for name in (*NAMES, "ansible_version") if name in variables}
        settings = resolve(given, variables["inventory_hostname"], self._connection.transport == "local")
        results_dir, run = Path(settings["results_dir"]), self._task.args.get("run")
        if not settings["run_id"] and run == "new":
            settings["run_id"] = new_run_id()
        elif not settings["run_id"] and run == "existing":
            settings["run_id"] = variables.get("kvtier_out_run_id") or latest_run_id(results_dir)
        settings["run_dir"] = settings["run_id"] and str(results_dir / settings["run_id"])
        return settings
