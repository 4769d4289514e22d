"""Checks and normalises the kvtier_ variables, for every role."""

from __future__ import annotations

from pathlib import Path
from typing import Any, ClassVar

from ..module_utils._benchmark.attempts import as_measured
from ..module_utils._results.evidence import latest_run_id, new_run_id
from ..module_utils._settings.setting import Settings
from ..plugin_utils._actions import Result, SettingsAction


class ActionModule(SettingsAction):
    OPTIONS: ClassVar[dict[str, Any]] = {"run": {"type": "str", "choices": ["new", "existing"]}}

    def act(self, options: dict[str, Any], settings: Settings) -> Result:
        results_dir = Path(settings["results_dir"])
        if not settings["run_id"] and options["run"] == "new":
            settings["run_id"] = new_run_id()
        elif not settings["run_id"] and options["run"] == "existing":
            settings["run_id"] = self.variables.get("kvtier_out_run_id") or latest_run_id(results_dir)
        settings["run_dir"] = settings["run_id"] and str(results_dir / settings["run_id"])
        return {"settings": as_measured(settings) if options["run"] == "new" else settings}
