"""The measured verdict, from made-up evidence to results.json and the report."""

import json
import random
import shutil
from dataclasses import asdict, replace
from itertools import product

import jsonschema
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.kvtier.offload.plugins.module_utils._analysis.assessment.assessment import assess
from ansible_collections.kvtier.offload.plugins.module_utils._analysis.results.figures import (
    Judged,
    Purchase,
    Row,
    schema,
)
from ansible_collections.kvtier.offload.plugins.module_utils._analysis.results.gather import gather
from ansible_collections.kvtier.offload.plugins.module_utils._analysis.results.intervals import ratio
from ansible_collections.kvtier.offload.plugins.module_utils._analysis.results.measurements import _purchase
from ansible_collections.kvtier.offload.plugins.module_utils._analysis.runs.attempts import (
    as_measured,
    measured_inputs,
)
from ansible_collections.kvtier.offload.plugins.module_utils._analysis.runs.raw_results import Run
from ansible_collections.kvtier.offload.plugins.module_utils._analysis.runs.trial import Step
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.settings.definitions import BENCHMARKED
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.settings.resolve import resolve
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.typed import plain, typed
from ansible_collections.kvtier.offload.plugins.module_utils._runtime.common.errors import UserError
from ansible_collections.kvtier.offload.plugins.module_utils._workflows.report import publish
from support import FAST_TIER, SLOW_TIER

ARMS = ("none", "cpu", "cpu+nvme", "cpu+cephfs")
SITE = {
    "model": "meta-llama/Llama-3.1-70B",
    "tiers": [FAST_TIER, {**FAST_TIER, "name": "cephfs", "shared": True}, SLOW_TIER],
    "concurrency": 8,
    "duration": 20,
    "sizing": False,
    "ttft_target": 10,
    "inter_token_target": "50ms",
}
PROOF = {"cpu_matches": True, "tier_matches": True, "damage_noticed": "one block", "second_replica_hits": True}


def settings_for(folder, **more):
    variables = {f"kvtier_{name}": value for name, value in {**SITE, "run_id": "run", **more}.items()}
    return replace(resolve(variables, "localhost", True), results_dir=str(folder.parent), run_id=folder.name)


@pytest.fixture(scope="module")
def assessment(tmp_path_factory):
    folder = tmp_path_factory.mktemp("assessed") / "run"
    assess(settings_for(folder), check_mode=False)
    return folder


def trial(step, rate, ttft, seconds=600, cancelled=0, **changes):
    """Requests end at random, `rate` a second, and wait about `ttft`."""
    chance, cpu_bytes = random.Random(step.name), 0 if step.arm == "none" else 2**38
    records = [
        [str(n % 16), n // 16, "ok", chance.random() * seconds, ttft * chance.uniform(0.7, 1.3), 0.02, 5000, 50, 0]
        for n in range(round(rate * seconds))
    ]
    counters = [{"gpu": 1, "restored": 2, "computed": 1, "preemptions": 3}] * step.replicas
    asked = {"gpus": 4, "cpu_bytes": cpu_bytes, "file_bytes": 2**20, "file_tiers": int("+" in step.arm)}
    cache = {"enable_prefix_caching": "True", "cache_dtype": "auto", "gpu_memory_utilization": "0.9"}
    started = {
        "cpu_gigabytes": cpu_bytes / 1e9,
        "cpu_blocks": cpu_bytes / 2**20 or None,
        "file_tiers": asked["file_tiers"],
    }
    replay = {"engine": "test", "seconds": seconds, "records": records, "warm_up": 0, "cancelled": cancelled}
    return {
        **asdict(step),
        "attempt": 1,
        "error": None,
        "asked": {**asked, "max_context": 131072, "fp8": False, "gpu_memory_utilization": 0.9},
        "servers": [{"max_model_len": 131072, "cache": cache, "counters": {"computed": 0}}],
        "started": [started],
        "troubles": [{"io_errors": 0, "stores_put_off": 0, "unpinned": 0}],
        "storage": {"read_bytes": 10**12, "written_bytes": 10**11} if "+" in step.arm else None,
        "seconds": {"start": 100, "client": seconds},
        "replay": {**replay, "faults": [], "counters": counters, "watts": 2000},
        **changes,
    }


@pytest.fixture
def measure(assessment, tmp_path):
    """Takes, for each replica count, each arm's rate and wait, and perhaps changes to its trial."""

    def results(by_replicas, proof=None, load=8, earlier=(), **more):
        run = Run(shutil.copytree(assessment, tmp_path / "run", dirs_exist_ok=True))
        settings, steps = settings_for(run.folder, **more), list(earlier)
        for replicas, arms in by_replicas.items():
            for arm, (rate, ttft, *changes) in (arms if isinstance(arms, dict) else dict(zip(ARMS, arms))).items():
                steps.append(Step(arm, replicas, load))
                output = trial(steps[-1], rate, ttft, **(changes[0] if changes else {}))
                run.write(f"{steps[-1].name}.1", measured_inputs(settings, "trial"), output, False)
        for arm in {step.arm for step in steps if "+" in step.arm}:
            output = trial(Step(arm, 1), 0, 0, replay=None)
            run.write(f"calibration-{arm}.1", {}, {**output, "proof": proof or PROOF}, False)
        setup = {"engine": "aiperf", "vllm": "0.24.0", "gpu": "H100", "routing": "", "warnings": []}
        given = {"settings": settings.variables(each.name for each in BENCHMARKED)}
        run.write("benchmark", given, {"steps": list(map(asdict, steps)), "setup": setup}, False)
        found = json.loads(json.dumps(plain(gather(run)), allow_nan=False))
        jsonschema.validate(found, schema())
        return found

    return results


def outcomes(results, arm):
    return {name: each["outcome"] for name, each in results["benchmark"]["criteria"][arm]["criteria"].items()}


@pytest.mark.parametrize(
    ("arms", "chosen", "headline"),
    [
        ([(4, 1), (4, 1), (4, 1), (4, 1)], "none", "Do not offload"),
        ([(1, 9), (4, 2), (4.1, 2), (4, 2)], "cpu", "CPU memory is enough"),
        ([(1, 9), (2, 5), (4, 2), (4.1, 2)], "cpu+nvme", "plus nvme"),
        ([(1, 9), (2, 5), (2.1, 5), (4, 2)], "cpu+cephfs", "plus cephfs"),
        ([(1, 5), (1.2, 5), (1.2, 5), (1, 5)], None, "Inconclusive"),
        ([(1, 90), (2, 50), (4, 20), (4, 20)], "none", "No configuration meets your SLOs"),
        ([(4, 20), (4, 2), (4, 2), (4, 2)], "none", "only offload meets your SLOs"),
    ],
)
def test_each_verdict(measure, arms, chosen, headline):
    advice = measure({1: arms})["recommendation"]
    assert (advice["arm"], advice["basis"]) == (chosen, "measured")
    assert headline in advice["headline"]


def test_a_gain_on_one_replica_fails_by_a_ttft_regression_on_two(measure):
    one, two = [(1, 9), (2, 3), (3, 2), (3, 2)], [(2, 3.3), (3, 4.4), (3, 4.4), (3, 4.4)]
    results = measure({1: one, 2: two})
    assert (results["recommendation"]["arm"], results["recommendation"]["replicas"]) == ("none", 2)
    assert outcomes(results, "cpu+cephfs").items() >= {"gain": "pass", "ttft_regression": "fail"}.items()
    assert measure({1: one, 2: two}, planned_replicas=1)["recommendation"]["arm"] == "cpu+nvme"


@pytest.mark.parametrize("unset", [[], ["ttft_target"], ["inter_token_target"], ["ttft_target", "inter_token_target"]])
def test_without_both_targets_an_arm_is_only_faster(measure, tmp_path, unset):
    advice = measure({1: [(1, 9), (4, 2), (4, 2), (4, 2)]}, **dict.fromkeys(unset))["recommendation"]
    assert (advice["arm"], advice["outcome"]) == ("cpu", "faster" if unset else "pass")
    publish(tmp_path / "run", check_mode=False)
    assert ("Without both SLOs" in (tmp_path / "run/report.md").read_text()) == bool(unset)


def test_the_thresholds_are_the_users(measure):
    arms = {1: [(1, 9), (2, 2), (2, 2), (2, 2)]}
    assert measure(arms, min_gain="3x")["recommendation"]["arm"] == "none"
    assert outcomes(measure(arms, inter_token_target="10ms"), "cpu")["latency_targets"] == "fail"
    assert outcomes(measure(arms, target_context=16), "cpu+nvme")["crossover"] == "fail"


def test_a_tier_that_never_pays_fails_whatever_its_gain(measure):
    results = measure({1: {"none": (1, 9), "cpu+nas": (4, 2)}})
    assert (results["recommendation"]["arm"], outcomes(results, "cpu+nas")["crossover"]) == ("none", "fail")


def test_cancelled_requests_can_hide_a_missed_target(measure):
    results = measure({1: {"none": (1, 9), "cpu+nvme": (4, 2, {"cancelled": 200})}})
    assert (results["recommendation"]["arm"], outcomes(results, "cpu+nvme")["latency_targets"]) == (
        None,
        "inconclusive",
    )


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"error": "a server stopped."}, "a server stopped"),
        ({"cancelled": 900}, "cancelled"),
        ({"troubles": [{"io_errors": 2, "stores_put_off": 0, "unpinned": 0}]}, "2 failed block I/Os"),
        ({"troubles": [{"io_errors": 0, "stores_put_off": 0, "unpinned": 0, "any_errors": 3}]}, "3 lines of errors"),
        ({"started": [{"cpu_gigabytes": 274.88, "cpu_blocks": 2**18, "file_tiers": 0}]}, "0 storage tiers, not 1"),
        ({"started": [{"cpu_gigabytes": 1.07, "cpu_blocks": 2**10, "file_tiers": 1}]}, "a CPU tier of 1,020 MiB"),
    ],
)
def test_an_invalid_arm_is_never_recommended(measure, changes, reason):
    results = measure({1: [(1, 9), (2, 5), (8, 1, changes), (2, 5)]})
    (arm,) = (each["measured"] for each in results["arms"] if each["name"] == "cpu+nvme")
    assert not arm["valid"]
    assert reason in " ".join(arm["reasons"])
    assert (results["recommendation"]["arm"], results["recommendation"]["provisional"]) == ("cpu", True)
    assert "enough" not in results["recommendation"]["headline"]


def test_a_replay_that_ran_out_of_trace_says_so(measure):
    results = measure({1: {"none": (9, 9, {"seconds": 5}), "cpu": (4, 2)}})
    assert [each for each in results["warnings"] if "ran out" in each] == [
        "Configuration none at concurrency 8 on 1 replica: The trace ran out after 5 s, so the caches had less time "
        "to fill."
    ]


def test_without_a_valid_baseline_there_is_no_verdict(measure):
    assert measure({1: [(1, 9, {"error": "no."}), (4, 2), (4, 2), (4, 2)]})["recommendation"]["arm"] is None


def test_a_run_with_loads_on_both_sides_leads_with_what_each_configuration_serves(measure):
    for load, none, nvme in ((4, 1, 1), (8, 20, 2)):
        measure({1: {"none": (1, none), "cpu+nvme": (4, nvme)}}, load=load)
    steps = [Step(arm, 1, load) for load in (4, 8) for arm in ("none", "cpu+nvme")]
    advice = measure({1: {"none": (1, 90), "cpu+nvme": (4, 30)}}, load=16, earlier=steps)["recommendation"]
    assert advice["reasons"][0].endswith("nvme storage, 8, but not 16; with no offload, 4, but not 8.")
    assert advice["reasons"][1].endswith("with no offload, which misses your SLOs.")


def test_a_load_that_drowns_the_baseline_does_not_hide_a_clear_verdict(measure):
    measure({1: [(1, 9), (4, 2), (4, 2), (4, 2)], 2: [(1, 9), (4, 2), (4, 2), (4, 2)]})
    heavier = {1: [(1, 90, {"cancelled": 200}), (4, 5), (4, 5), (4, 5)]}
    advice = measure(heavier, load=64, planned_replicas=1)["recommendation"]
    assert (advice["arm"], advice["concurrency"], advice["provisional"]) == ("cpu", 8, True)
    assert measure(heavier, load=64, planned_concurrency=64)["recommendation"]["arm"] is None


@pytest.mark.parametrize(
    ("proof", "replicas", "chosen"),
    [
        ({"tier_matches": False}, 1, "cpu"),
        ({"damage_noticed": None}, 1, "cpu"),
        ({"second_replica_hits": False}, 2, "cpu"),
        ({"second_replica_hits": False}, 1, "cpu+nvme"),
        ({"cpu_matches": False}, 1, None),
    ],
)
def test_restores_must_be_proved(measure, proof, replicas, chosen):
    assert measure({replicas: [(1, 9), (2, 5), (8, 1), (8, 1)]}, {**PROOF, **proof})["recommendation"]["arm"] == chosen


def test_the_report_has_costs_and_settings_that_stay_text(measure, tmp_path):
    odd = ["--chat-template", "```<b>{{ 1 + 1 }}"]
    results = measure({1: [(1, 9), (4, 2), (4, 2), (4, 2)]}, gpu_hour_price=3.6, kwh_price=0.36, vllm_args=odd)
    cpu = results["arms"][1]["measured"]
    assert (cpu["joules_per_request"], cpu["cost_per_request"]) == (500, pytest.approx(4 * 0.001 / 4 + 500 * 1e-7))
    assert results["arms"][1]["predicted"]["basis"] == "estimated"
    publish(tmp_path / "run", check_mode=False)
    assert "<b>" not in (tmp_path / "run/report.html").read_text()
    pasted = yaml.safe_load((tmp_path / "run/report.md").read_text().split("````")[1].replace("!unsafe ", ""))
    again = resolve(pasted, "localhost", True)
    assert (again.arm, again.vllm_args, again.cpu_size) == ("cpu", odd, 2**38)


def test_a_measured_run_is_not_assessed_again_with_other_settings(measure, tmp_path):
    measure({1: {"none": (1, 9), "cpu": (4, 2)}})
    assert as_measured(settings_for(tmp_path / "run", concurrency=[8, 16]))
    with pytest.raises(UserError, match="kvtier_cpu_size"):
        as_measured(settings_for(tmp_path / "run", cpu_size="1Ti"))


@pytest.mark.parametrize(
    ("outcome", "rate", "decision"), [("pass", 4, "defer"), ("fail", 4, "cannot_tell"), ("pass", 2, "cannot_tell")]
)
def test_a_predicted_purchase_answer_falls_when_the_measurements_disagree(measure, outcome, rate, decision):
    row = measure({1: {"none": (1, 9), "cpu": (rate, 2)}})["arms"][1]
    row["predicted"]["range"]["requests_per_second"] = [3, 5]
    defer = Purchase(decision="defer", arm="cpu", headline="", basis="stated", provisional=False, reasons=[], arms={})
    assert _purchase(defer, [typed(Row, row)], {"cpu": Judged(outcome, {})}).decision == decision


def test_intervals_hold_the_true_ratio_95_times_in_100():
    chance = random.Random(1)
    for count, spread in product((4, 10, 40), (0.05, 0.2)):
        found = [
            ratio([(chance.gauss(2, 2 * spread), chance.gauss(1, spread)) for _unused in range(count)])
            for _unused in range(500)
        ]
        assert 0.92 < sum(each.low <= 2 <= each.high for each in found) / 500 < 0.98


@given(st.lists(st.tuples(st.floats(0.01, 100), st.floats(0.01, 100)), min_size=2))
def test_swapping_the_arms_inverts_the_ratio(pairs):
    forward, backward = ratio(pairs), ratio([(b, a) for a, b in pairs])
    assert forward.low <= forward.ratio <= forward.high
    assert forward.low * backward.high == pytest.approx(1)
