"""Removes what the collection made, and lists what remains."""

from __future__ import annotations

from typing import Any

from ..module_utils._cluster.changes import Changes
from ..module_utils._cluster.teardown import Teardown
from ..module_utils._settings.setting import Settings
from ..plugin_utils._actions import Result
from ..plugin_utils._clusters import ClusterAction


class ActionModule(ClusterAction):
    def act(self, options: dict[str, Any], settings: Settings) -> Result:
        survey, wait = self.connect(settings)
        changes = Changes(survey.cluster, "run", self.say)
        teardown = Teardown(changes, settings, wait)
        teardown.run()
        return {**changes.result(), "remaining": teardown.remaining}
