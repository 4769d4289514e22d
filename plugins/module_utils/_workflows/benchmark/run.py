"""The benchmark: plan, checks and smoke test, then every step that the run lacks."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from statistics import fmean
from typing import Any

from ..._analysis.assessment.assessment import assess
from ..._analysis.assessment.figures import Assessment
from ..._analysis.assessment.inputs import model_source, sized_model, with_logged_load
from ..._analysis.crossover.calibration import read_calibration
from ..._analysis.finding import refuse
from ..._analysis.runs import attempts
from ..._analysis.runs.raw_results import ASSESSMENT, BENCHMARK, Run, digest
from ..._analysis.runs.trial import Step
from ..._analysis.simulator.figures import Entry
from ..._deploy.vllm.refusals import doubts, refusals, small_cpu_tier
from ..._deploy.vllm.service import Service
from ..._deploy.vllm.weights import find_weights, pinned
from ..._inputs.configuration import arm_with, tiers_in
from ..._inputs.settings.definitions import BENCHMARKED, Settings
from ..._inputs.trace.source import workload_for
from ..._inputs.writing import json_text, write_files
from ..._runtime.common import words
from ..._runtime.common.errors import UserError
from . import plan
from .backend import Backend
from .bundle import script_of
from .smoke_test import smoke_test
from .step import Runner, calibration_lengths

Say = Callable[[str], None]
_KINDS = ("calibration", "trial")


def run_name(settings: Settings) -> str:
    """For a host's folders. Two users' runs may have one id."""
    return f"run-{digest([settings.run_id, settings.run_id and str(settings.run_dir)])[:12]}"


def widest_service(settings: Settings) -> Service:
    """With every tier and the most replicas: what fits it fits every configuration."""
    model, arms = sized_model(settings, model_source(settings), []), plan.arms_of(settings)
    arm = arm_with(tier for each in arms for tier in tiers_in(each))
    return Service(
        run_name(settings), settings, model, find_weights(settings, model.source), arm, max(settings.replicas)
    )


def problems(service: Service, backend: Backend | None) -> list[str]:
    """Without a back end, only what the settings themselves show."""
    plan.steps_of(service.settings)
    calibration_lengths(service)
    found = [*refusals(service), *(backend.obstacles(service) if backend else ())]
    return found + list(filter(None, [backend.shortage(service) if backend else None]))


def _expected_bytes(predictions: Sequence[Entry], step: Step) -> float:
    """Twice what a device of the configuration is predicted to be offered."""
    same = (each.predicted for each in predictions if (each.name, each.concurrency) == (step.arm, step.concurrency))
    return max((2 * e.storage.offered_bytes / e.storage.devices for e in same if e and e.storage), default=0)


class Benchmark:
    def __init__(self, settings: Settings, backend: Backend, say: Say, keep: Callable[[], None]) -> None:
        """`keep` is called whenever a step has been stored."""
        settings = attempts.with_measured_tier(settings)
        self._settings, self._backend, self._say, self._keep = settings, backend, say, keep
        self._run, self._service = Run(settings.run_dir), widest_service(settings)
        self._workload = workload_for(settings, self._service.model.geometry.max_context)
        self._settings = with_logged_load(settings, self._workload.load)
        self._steps = plan.steps_of(self._settings)
        script = script_of(self._workload, settings, "builtin", self._service.model.geometry.max_context)
        self._inputs = {kind: attempts.measured_inputs(settings, kind) for kind in _KINDS}
        self._inputs["trial"] |= {"trace_digest": digest(script), "kvtier_grace": plan.grace_of(settings)}

    def _done(self) -> set[str]:
        """Refuses inputs other than theirs."""
        finished = [each for kind in _KINDS for each in attempts.finished(self._run, kind)]
        for each in finished:
            self._run.has_measured(each.stage, self._inputs[each.kind])
        return {each.name for each in finished}

    def _predictions(self) -> Sequence[Entry]:
        stage = self._run.read(ASSESSMENT)
        return Assessment.stored(stage).arms if stage else []

    def announce(self) -> list[Step]:
        """Print the plan, and return what is left of it."""
        done = self._done()
        self._say(f"Plan of run {self._settings.run_id}. To resume it, add kvtier_run_id={self._settings.run_id}")
        self._say("\n".join(plan.describe(self._steps, done, self._settings, self._service.gpus)))
        for warning in (
            *plan.pressure_warnings(self._predictions()),
            *small_cpu_tier(self._service),
            *doubts(self._service),
        ):
            self._say(f"Warning: {warning}")
        return [step for step in self._steps if step.name not in done]

    def _record_plan(self, setup: Mapping[str, Any]) -> bool:
        settings = self._settings.variables(each.name for each in BENCHMARKED)
        output = {"steps": list(map(asdict, self._steps)), "setup": setup}
        return self._run.write(BENCHMARK, {"settings": settings}, output, check_mode=False)

    def _use_calibration(self) -> bool:
        """Measured crossovers, and predictions from them, replace the estimates."""
        document = attempts.calibration_document(self._run)
        if not document:
            return False
        is_new = bool(write_files(self._run.folder, {attempts.CALIBRATION_FILE: json_text(document)}))
        assessment = self._run.read(ASSESSMENT)
        calibration = read_calibration(self._run.folder / attempts.CALIBRATION_FILE, None, self._service.model.geometry)
        if assessment and assessment.inputs["calibration"] == calibration.document:
            return is_new
        self._say("Predicting again, from the calibration.")
        return assess(attempts.as_measured(self._settings), check_mode=False)

    def _pin_weights(self, earlier_revision: str | None) -> None:
        """Trials get the same, though the Hub's main branch may move. A controller with no way there cannot tell."""
        weights = self._service.weights
        if weights.scheme == "hf":
            with suppress(UserError):
                weights = pinned(replace(weights, revision=weights.revision or earlier_revision))
                self._service = replace(self._service, weights=weights)

    def _prepare(self) -> Runner:
        self._backend.take_over()
        refuse(problems(self._service, self._backend))
        earlier = [
            stage.inputs["kvtier_replay_engine"]
            for stage in self._run.stages("trial").values()
            if not stage.output["error"]
        ]
        engine, planned = self._settings.replay_engine, self._run.read(BENCHMARK)
        self._pin_weights(planned.output["setup"].get("revision") if planned and self._done() else None)
        setup, bundle = smoke_test(
            self._backend,
            self._service,
            self._workload,
            earlier[0] if earlier and engine == "auto" else engine,
            self._say,
        )
        setup["revision"] = setup.get("revision") or self._service.weights.revision
        for kind in _KINDS:
            self._inputs[kind] |= {
                "weights_revision": setup["revision"],
                "vllm_build": setup["vllm"],
                "vllm_image": setup.get("image"),
                "gpu": setup["gpu"],
            }
        self._inputs["trial"]["kvtier_replay_engine"] = setup["engine"]
        self._done()
        if earlier and planned:
            setup["warnings"] = list(dict.fromkeys(planned.output["setup"]["warnings"] + setup["warnings"]))
        self._record_plan(setup)
        return Runner(self._backend, self._run, self._service, setup, bundle, self._say)

    def _measure(self, left: list[Step]) -> None:
        runner, overheads = self._prepare(), list[float]()
        self._keep()
        for position, step in enumerate(left):
            if step.concurrency:
                self._use_calibration()
            overhead = fmean(overheads) if overheads else plan.GUESSED_OVERHEAD_SECONDS
            remaining = sum(plan.seconds_of(each, self._settings, overhead) for each in left[position:])
            self._say(
                f"[{self._steps.index(step) + 1}/{len(self._steps)}] {step}. About {words.hours(remaining)} left."
            )
            began, attempt = (
                time.monotonic(),
                1 + sum(each.name == step.name for each in attempts.attempts(self._run, step.kind)),
            )
            with_decode = not attempts.finished(self._run, "calibration")
            output = runner(
                step, attempt, self._inputs[step.kind], _expected_bytes(self._predictions(), step), with_decode
            )
            self._keep()
            took = time.monotonic() - began
            if output["error"]:
                self._say(f"  FAILED: {output['error']} Its logs are in evidence/{step.name}.{attempt}.")
            else:
                overheads.append(took - plan.seconds_of(step, self._settings, 0))
                start, client = output["seconds"].values()
                self._say(
                    f"  Done in {took:.0f} s: start {start:.0f} s, client {client:.0f} s, the rest "
                    f"{took - start - client:.0f} s."
                )

    def run(self) -> dict[str, Any]:
        if not self._run.read(ASSESSMENT):
            raise UserError(f"run {self._run.folder.name} has no assessment. Run the assess role first.")
        if left := self.announce():
            self._measure(left)
        planned = self._run.read(BENCHMARK)
        changed = self._use_calibration() | self._record_plan(planned.output["setup"] if planned else {})
        done = self._done()
        failed = [str(step) for step in self._steps if step.name not in done]
        return {
            "changed": changed or bool(left),
            "failed_steps": failed,
            "measured": len(attempts.finished(self._run, "trial")),
        }
