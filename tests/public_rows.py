"""The public measurements in ../shared, set up as its score.py sets them up, but predicted in this process."""

import importlib.util
import json
import tempfile
from dataclasses import replace
from pathlib import Path

from ansible_collections.kvtier.offload.plugins.module_utils._analysis.assessment.inputs import read_inputs
from ansible_collections.kvtier.offload.plugins.module_utils._analysis.crossover.curves import Curves
from ansible_collections.kvtier.offload.plugins.module_utils._analysis.crossover.estimate import FITTED, estimate
from ansible_collections.kvtier.offload.plugins.module_utils._analysis.plans.candidates import candidates
from ansible_collections.kvtier.offload.plugins.module_utils._analysis.simulator.configuration import predict
from ansible_collections.kvtier.offload.plugins.module_utils._analysis.simulator.replay import Load
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.settings.resolve import resolve
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.typed import plain

SHARED = Path(__file__).resolve().parents[2] / "shared"
CASES = SHARED / "data/benchmarks/cases.json"


class Group:
    """Rows of one set-up, which differ in their load or their configuration."""

    def __init__(self, rows, score):
        self.rows, self._score, self.name = rows, score, rows[0]["group"]
        with tempfile.TemporaryDirectory() as folder:
            given = score.settings_of(rows, CASES.parent, Path(folder), SHARED / "data/traces/weka")
            self.settings = resolve({f"kvtier_{name}": value for name, value in given.items()}, "localhost", True)
            self.inputs = read_inputs(self.settings)
            self.workload = self.inputs.workload

    def curves(self, around=FITTED):
        geometry = self.inputs.model.geometry
        return Curves(geometry, estimate(geometry, around), None)

    def case(self, row, around=FITTED):
        """Its configuration, and its load."""
        settings, inputs = self.settings, self.inputs
        found = candidates(settings, inputs.storage, inputs.model.headroom.kv_bytes, self.curves(around), 1)
        arm = next(each.arm for each in found if each.name == row["arm"])
        load = Load(row["setup"].get("concurrency", 1), settings.duration, settings.schedule, settings.seed)
        return replace(arm, replicas=settings.replicas[0]), load

    def predicted(self, row, around=FITTED):
        if row["kind"] == "single":
            curves = self.curves(around)
            curve = curves.recompute() if row["arm"] == "none" else curves.cpu()
            return {"ttft_mean_seconds": curve(row["setup"]["workload"]["input_tokens"])}
        arm, load = self.case(row, around)
        return self._score.figures(row, plain(predict(arm, self.workload, load).summary))

    def ratios(self, name, around=FITTED):
        """Predicted over measured, of each row."""
        return [self.predicted(row, around)[name] / row["measured"][name] for row in self.rows]


def groups(kind):
    spec = importlib.util.spec_from_file_location("score", SHARED / "tools/score.py")
    score = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(score)
    rows = [row for row in json.loads(CASES.read_text()) if row["kind"] == kind]
    return [Group(some, score) for some in score.groups_of(rows).values()]
