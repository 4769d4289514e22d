"""A run's results: the assessment and its verdict, with the measurements laid over them."""

from __future__ import annotations

from dataclasses import replace

from ..._inputs.model.model import Model, size_model
from ..._inputs.model.source import ModelSource
from ..._inputs.settings.definitions import PREFIX, Settings
from ..._inputs.settings.setting import read_all
from ..._inputs.typed import parts, typed
from ..._runtime.common import words
from ..._runtime.common.errors import UserError
from ..._runtime.common.releases import KEEPS_LINEAR_STATE, cannot_offload, wrong_answers
from ..assessment.figures import Assessment
from ..runs.raw_results import ASSESSMENT, Run, Stage
from . import caveats, plan_decision, predicted_decision
from .figures import Recommendation, Results, Row, RunFacts
from .measurements import with_measurements
from .paste import to_paste, variables
from .purchase import lightened, too_little_traffic


def _qualified(results: Results) -> Recommendation:
    """What a reader of the headline alone must know, whether it was predicted or measured."""
    advice, geometry = results.recommendation, results.geometry
    # No plan has a configuration that cannot be served.
    is_plan = results.search and not results.benchmark
    offloads = not is_plan and {advice.arm, advice.purchase and advice.purchase.arm} - {None, "none"}
    if offloads and not geometry.can_offload:
        advice = replace(
            advice,
            headline=f"{cannot_offload(geometry.vllm_version)} If it could, the verdict would be: {advice.headline}",
            next_steps=["Run this again for the later vLLM release that you would use.", *advice.next_steps],
            provisional=True,
        )
    if offloads and geometry.offload_corrupts and not results.settings.vllm_has_mamba_fix:
        advice = replace(
            advice,
            headline=f"Do not offload this model on vLLM {geometry.vllm_version}: it gives wrong answers. Assess "
            f"{KEEPS_LINEAR_STATE} or later. But for that fault, the verdict would be: {advice.headline}",
            reasons=[wrong_answers(geometry.vllm_version), *advice.reasons],
            next_steps=["Run this again for the later vLLM release that you would use.", *advice.next_steps],
            provisional=True,
        )
    if offloads and (longest := geometry.longest_prompt_bytes) > results.settings.cpu_size:
        step = f"Before you serve it, raise kvtier_cpu_size to {words.size(longest)} or lower kvtier_max_context."
        advice = replace(advice, next_steps=[*advice.next_steps, f"{step} The CPU tier must hold the longest prompt."])
    headline = " ".join(filter(None, [small := too_little_traffic(results), advice.headline, lightened(results)]))
    return replace(advice, headline=headline, provisional=advice.provisional or bool(small))


def stored_model(stage: Stage, settings: Settings) -> Model | None:
    """None for a run that did not keep what it takes to size it again."""
    if not (source := stage.inputs.get("model_sources", {}).get(settings.model)):
        return None
    serving = {**settings.model_options, "max_context": settings.max_context, "gpu": settings.gpu_spec}
    return size_model(typed(ModelSource, source), **serving)


def _predicted(found: Assessment, stage: Stage) -> Recommendation:
    plan = found.plans[0] if found.plans else None
    if found.search and found.sizing:
        advice = plan_decision.recommend(found, found.search, found.sizing)
    else:
        advice = predicted_decision.recommend(found)
    if not advice.arm or (plan and not plan.capacity) or "model_sources" not in stage.inputs:
        return advice
    wanted = read_all(Settings, variables(found, advice.arm, 1, plan), PREFIX)
    model = stored_model(stage, wanted)
    return replace(
        advice, settings=to_paste(found, advice.arm, advice.replicas, model.geometry, plan) if model else None
    )


def gather(run: Run) -> Results:
    stage = run.read(ASSESSMENT)
    if stage is None:
        state = "has no finished assessment" if run.folder.is_dir() else "does not exist"
        raise UserError(f"the run {run.folder} {state}. Check kvtier_run_id, or run the assess playbook with that id.")
    found = Assessment.stored(stage)
    rows, warnings = [Row(**parts(entry)) for entry in found.arms], list(caveats.warnings(found))
    predicted = Results(
        **parts(replace(found, arms=rows, warnings=warnings)),
        run=RunFacts(str(found.settings.run_id), stage.recorded_at, stage.inputs.get("host")),
        recommendation=_predicted(found, stage),
        limits=list(caveats.limits(found)),
    )
    results = with_measurements(predicted, run)
    return replace(results, recommendation=_qualified(results))
