import errno
import json
import os
import re
import shutil
from dataclasses import replace

import jsonschema
import pytest

from ansible_collections.kvtier.offload.plugins.module_utils._analysis.assessment.assessment import assess
from ansible_collections.kvtier.offload.plugins.module_utils._analysis.assessment.figures import Assessment
from ansible_collections.kvtier.offload.plugins.module_utils._analysis.crossover.estimate import estimate
from ansible_collections.kvtier.offload.plugins.module_utils._analysis.results.predicted_decision import recommend
from ansible_collections.kvtier.offload.plugins.module_utils._analysis.runs.raw_results import Run
from ansible_collections.kvtier.offload.plugins.module_utils._analysis.simulator import verdict
from ansible_collections.kvtier.offload.plugins.module_utils._analysis.simulator.configuration import (
    Configuration,
    device_spec,
    predict,
)
from ansible_collections.kvtier.offload.plugins.module_utils._analysis.simulator.replay import Load
from ansible_collections.kvtier.offload.plugins.module_utils._deploy.vllm.refusals import refusals
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.model.catalogue import STUDY_MODEL
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.model.model import size_model
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.model.source import find_model
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.settings.resolve import resolve
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.settings.tiers import parse_tiers
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.trace.reader import read_trace
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.typed import typed
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.writing import write_files
from ansible_collections.kvtier.offload.plugins.module_utils._runtime.common.errors import UserError
from ansible_collections.kvtier.offload.plugins.module_utils._workflows.assess import plan
from ansible_collections.kvtier.offload.plugins.module_utils._workflows.report import publish
from support import (
    DATA,
    FAST_TIER,
    LLAMA,
    SLOW_TIER,
    fio_job,
    fio_output,
    lines,
    mooncake,
    needs_shared,
    predicted,
    save,
    service_for,
    snapshot,
    stated,
)

pytestmark = pytest.mark.once


def assessed(tmp_path, **given):
    given = {
        "results_dir": str(tmp_path),
        "run_id": "run",
        "tiers": [FAST_TIER],
        "duration": 300,
        "sizing": False,
        **given,
    }
    settings = resolve({f"kvtier_{name}": value for name, value in given.items()}, "localhost", True)
    plan(settings, check_mode=False)
    assess(settings, check_mode=False)
    publish(tmp_path / "run", check_mode=False)
    results = json.loads((tmp_path / "run/results.json").read_text())
    jsonschema.validate(results, json.loads((tmp_path / "run/results.schema.json").read_text()))
    return results


@pytest.mark.parametrize(
    ("given", "arm", "reason"),
    [
        ({"concurrency": 8}, "none", "already keeps nearly all"),
        ({"concurrency": 64, "cpu_size": "2Ti"}, "cpu", "nvme storage .* is not clearly better than CPU memory"),
        (
            {"concurrency": "8,96", "tiers": [SLOW_TIER, FAST_TIER]},
            "cpu+nvme",
            "with 8 concurrent .* would be no offload",
        ),
        ({"concurrency": 96, "cpu_size": "32Gi", "tiers": [SLOW_TIER]}, "none", "slower than recomputing"),
        (
            {"concurrency": 96, "tiers": [FAST_TIER, {**FAST_TIER, "name": "b"}]},
            "cpu+nvme",
            "b storage .* is level with",
        ),
        ({"concurrency": 96, "duration": 1, "schedule": "in_order"}, None, "Raise kvtier_duration"),
    ],
)
def test_the_recommendation_follows_the_load_and_the_tiers(tmp_path, given, arm, reason):
    advice = assessed(tmp_path, **given)["recommendation"]
    assert advice["arm"] == arm
    assert re.search(reason, " ".join(advice["reasons"]))
    assert (advice["workload"], advice["provisional"]) == ("synthetic", True)
    assert advice["basis"] == ("stated" if arm == "cpu+nvme" else "estimated")


def test_a_sites_own_trace_with_no_reuse_gets_a_firm_no_unless_it_is_small(tmp_path):
    def advice_for(requests):
        trace = save(tmp_path / "t.jsonl", lines(mooncake(n, [n]) for n in range(requests)))
        return assessed(tmp_path, trace=str(trace), workload="site", concurrency=2, duration=20, tiers=[])[
            "recommendation"
        ]

    assert advice_for(50)["provisional"]
    advice = advice_for(200)
    assert (advice["headline"], advice["provisional"]) == ("Do not offload.", False)
    assert "Only 0% of the prompt text repeats" in advice["reasons"][1]


def summary(rate, wait):
    return predicted(rate, ttft_mean_seconds=wait, ttft_p95_seconds=2 * wait)


@pytest.mark.parametrize(
    ("rate", "wait", "outcome"),
    [(1.1, 3.5, "level"), (1.2, 4, "better"), (1, 2, "better"), (1, 5.5, "worse"), (0.8, 4, "worse"), (2, 9, "mixed")],
)
def test_only_a_clear_difference_counts(rate, wait, outcome):
    assert verdict.compare(summary(rate, wait), summary(1, 4)) == outcome
    assert verdict.compare(summary(1, 0.1), summary(1, 0.3)) == "level"


def test_an_arm_that_does_harm_at_another_load_is_not_chosen():
    heavy = verdict.Case(64, 1, {"none": summary(1, 9), "cpu": summary(2, 3), "cpu+a": summary(4, 1)})
    light = verdict.Case(64, 2, {"none": summary(1, 3.3), "cpu": summary(1, 3.3), "cpu+a": summary(1, 4.4)})
    assert (verdict.choose([heavy]), verdict.choose([heavy, light])) == ("cpu+a", "cpu")


def test_a_tier_without_figures_is_reported_as_unknown_and_never_predicted(tmp_path):
    cached = save(tmp_path / "cached.json", fio_output(fio_job(rate=123e9)))
    results = assessed(tmp_path, concurrency=4, tiers=[{"name": "ram", "fio_results": str(cached)}])
    assert results["tiers"]["ram"]["crossover_tokens"] is results["arms"][-1]["predicted"] is None
    report = (tmp_path / "run/report.md").read_text()
    assert "| ram | unknown | unknown |" in report
    assert "123 GB/s" not in report


@needs_shared
def test_the_h100_recording_is_predicted_within_its_bounds(tmp_path):
    h100 = DATA / "h100"
    results = assessed(
        tmp_path,
        **{name: str(h100 / file) for name, file in (("model", "."), ("trace", "trace.jsonl.gz"))},
        calibration=str(h100 / "calibration.json"),
        tiers=[{"name": "disk", "fio_results": str(h100 / "fio")}],
        **{"gpu_kv_tokens": 192_000, "cpu_size": "16Gi", "concurrency": 12, "duration": 60, "schedule": "in_order"},
    )
    found = {arm["name"]: arm["predicted"] for arm in results["arms"]}
    for name, folder in (("none", "arm-none"), ("cpu+disk", "arm-disk")):
        ours, actual = found[name], json.loads((h100 / folder / "replay.json").read_text())["summary"]
        assert ours["requests_per_second"] == pytest.approx(actual["requests_per_s"], rel=0.15)
        assert ours["ttft_mean_seconds"] == pytest.approx(actual["ttft_mean_s"], rel=0.3)
        assert ours["prompt_share"]["computed"] == pytest.approx(1 - actual["cached_fraction"], abs=0.1)
    assert (results["recommendation"]["arm"], results["recommendation"]["basis"]) == ("cpu+disk", "calibrated")


@needs_shared
def test_the_published_set_up_gains_under_pressure_and_not_without():
    workload = read_trace(DATA / "traces/weka", 131_072, 60)
    geometry = size_model(find_model(STUDY_MODEL)).geometry
    nvme = device_spec(stated(6e9, 3e9, 0.02), geometry, None, parse_tiers([FAST_TIER])[0])

    def rates(concurrency, tokens):
        none = Configuration(geometry, estimate(geometry), tokens * geometry.bytes_per_token)
        arms = (none, replace(none, cpu_bytes=2**38), replace(none, cpu_bytes=2**38, device=nvme))
        load = Load(concurrency, 1800, "agentx", 42)
        return [predict(arm, workload, load).summary.requests_per_second for arm in arms]

    none, cpu, tiered = rates(32, 1_795_424)
    assert cpu >= 2 * none
    assert tiered >= max(2.5 * none, 1.05 * cpu)
    light = rates(16, 2_320_000)
    assert max(light) <= 1.1 * min(light)


def test_the_page_is_self_contained_in_order_and_keeps_text_as_text(tmp_path):
    model = save(tmp_path / "<img src=x onerror=a()> [b](c) | $d$" / "config.json", LLAMA)
    assessed(tmp_path, model=str(model), concurrency=4, replicas="1,2", duration=60)
    page, markdown = ((tmp_path / "run" / name).read_text() for name in ("report.html", "report.md"))
    assert re.findall(r'(?:src|href)="(.{5})', page) == ["data:"] * 4
    assert "<script" not in page
    assert "<img src=x" not in page + re.sub("(?ms)^```$.*?^```$", "", markdown)
    assert r"\[b\](c) \| \$d\$" in markdown
    parts = [
        "Recommendation",
        "synthetic",
        "Restore against",
        "Storage latency",
        "Hit ratio",
        "Predictions. None",
        "Limits",
    ]
    assert sorted(parts, key=page.index) == parts


def test_the_same_evidence_gives_the_same_bytes_anywhere(tmp_path):
    assessed(tmp_path, concurrency=4)
    before = snapshot(tmp_path / "run")
    assessed(tmp_path, concurrency=4)
    assert snapshot(tmp_path / "run") == before
    shutil.copytree(tmp_path / "run/evidence", tmp_path / "elsewhere/evidence")
    publish(tmp_path / "elsewhere", check_mode=False)
    assert all(content == before[name][0] for name, (content, _time) in snapshot(tmp_path / "elsewhere").items())


def test_a_small_gpu_cache_lowers_an_unset_context_but_refuses_a_set_one(tmp_path):
    given = {"model": "meta-llama/Llama-3.1-8B", "gpu_kv_tokens": 50_000, "concurrency": 2, "duration": 60}
    assert assessed(tmp_path, **given)["geometry"]["max_context"] == 49_152
    with pytest.raises(UserError, match="Lower kvtier_max_context"):
        assessed(tmp_path, **given, max_context=60_000)


def test_measurements_are_reused_refused_or_found_damaged(tmp_path):
    run = Run(tmp_path)
    assert not run.has_measured("probe", {"kvtier_fio_size": 1})
    run.write("probe", {"kvtier_fio_size": 1}, {"rate": 5}, check_mode=False)
    assert run.has_measured("probe", {"kvtier_fio_size": 1})
    with pytest.raises(UserError, match="kvtier_fio_size = 1, and it is now 2"):
        run.has_measured("probe", {"kvtier_fio_size": 2})
    file = tmp_path / "evidence/probe.json"
    file.write_text(file.read_text().replace('"rate": 5', '"rate": 50'))
    with pytest.raises(UserError, match="damaged or edited"):
        run.read("probe")


def test_a_disk_that_fills_at_the_last_file_replaces_none(tmp_path, monkeypatch):
    write_files(tmp_path, {"a": "old", "b": "old"})
    before, calls = snapshot(tmp_path), []

    def fill_up(descriptor):
        calls.append(descriptor)
        if len(calls) % 2 == 0:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", fill_up)
    for folder in (tmp_path, tmp_path / "new/run"):
        with pytest.raises(UserError, match="No space left on device"):
            write_files(folder, {"a": "new", "b": "new"})
    assert snapshot(tmp_path) == before
    assert not (tmp_path / "new").exists()


def test_a_load_that_no_arm_can_serve_does_not_decide(tmp_path):
    advice = assessed(tmp_path, concurrency="64,300")["recommendation"]
    assert (advice["arm"], advice["concurrency"]) == ("cpu+nvme", 64)
    assert "No configuration can serve 300 concurrent sessions" in advice["reasons"][-1]
    assert "cannot serve this load" in assessed(tmp_path, concurrency=300, tiers=[])["recommendation"]["headline"]


def test_more_cpu_memory_is_named_when_it_would_do_instead_of_storage(tmp_path):
    advice = assessed(tmp_path, concurrency=64)["recommendation"]
    assert advice["headline"].endswith("nvme storage, or to more CPU memory alone.")
    assert any("One of 512 GiB, with no storage" in reason for reason in advice["reasons"])


def test_a_tier_that_could_not_be_predicted_is_in_the_headline(tmp_path):
    results = assessed(tmp_path, concurrency=4, tiers=[{"name": "nvme", "read_bytes_per_second": "6G"}])
    assert results["recommendation"]["headline"] == "Do not offload with these tiers. Tier nvme could not be assessed."
    assert any("no write bandwidth" in warning for warning in results["warnings"])


def test_a_verdict_that_another_seed_overturns_is_a_close_call(tmp_path):
    results = assessed(tmp_path, concurrency=8)
    results["trace"]["workload"] = "site"
    assert not recommend(typed(Assessment, results)).provisional
    results["cross_checks"]["reruns"][-1]["arms"][0]["predicted"]["requests_per_second"] /= 2
    advice = recommend(typed(Assessment, results))
    assert (advice.arm, advice.borderline, advice.provisional) == ("none", True, True)
    assert "with seed 44, it chooses CPU memory" in " ".join(advice.reasons)


def test_a_full_tiers_growth_is_what_it_was_offered(tmp_path):
    tiers = [{**FAST_TIER, "size": "10Gi"}, {**FAST_TIER, "name": "b"}]
    results = assessed(tmp_path, concurrency=8, tiers=tiers, file_tier="stock")
    small, endless = (arm["predicted"]["storage"] for arm in results["arms"][2:])
    assert small["written_bytes"] <= 10 * 2**30
    assert small["offered_bytes"] == pytest.approx(endless["written_bytes"], rel=0.1)


def test_a_load_can_be_a_rate(tmp_path):
    results = assessed(tmp_path, model="meta-llama/Llama-3.1-8B", synthetic_preset="chat", request_rate=[2, "0.5"])
    loads = {arm["request_rate"]: arm for arm in results["arms"] if arm["name"] == "none"}
    for rate, arm in loads.items():
        assert arm["predicted"]["requests_per_second"] == pytest.approx(rate, rel=0.2)
        assert arm["predicted"]["range"]["requests_per_second"][1] <= max(rate, arm["predicted"]["requests_per_second"])
    assert loads[2]["concurrency"] == pytest.approx(4 * loads[0.5]["concurrency"], abs=2)
    assert f" requests a second (about {loads[2]['concurrency']} concurrent" in results["recommendation"]["reasons"][0]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"request_rate": 1, "concurrency": 8}, "Set one of them"),
        ({"request_rate": "1,5"}, "one rate or two"),
        ({"request_rate": 0}, "kvtier_request_rate"),
        ({"request_rate": 9000}, "sessions of this traffic"),
    ],
)
def test_a_bad_rate_is_refused(tmp_path, given, message):
    with pytest.raises(UserError, match=message):
        assessed(tmp_path, **given)


@pytest.mark.once
@pytest.mark.parametrize(("release", "sessions", "cpu"), [("0.24.0", 8, "110Gi"), ("0.36.0", 24, "16Gi")])
def test_storage_that_may_collapse_is_left_to_a_measurement(tmp_path, release, sessions, cpu):
    given = {"model": "google/gemma-4-31B-it", "max_context": 131_072, "concurrency": sessions}
    advice = assessed(tmp_path, **given, cpu_size=cpu, vllm_version=release)["recommendation"]
    assert ("+" in advice["arm"], "may collapse" in advice["headline"]) == (release != "0.24.0", release == "0.24.0")


@needs_shared
def test_a_release_that_cannot_offload_a_family_says_so(tmp_path):
    given = {"model": str(DATA / "models/Llama-4-Scout-17B-16E-Instruct"), "max_context": 131_072}
    headline = assessed(tmp_path, **given, concurrency=16, gpu_kv_tokens=600_000)["recommendation"]["headline"]
    assert headline.startswith("vLLM 0.24.0 cannot offload a model with chunked attention")
    served = {**given, "weights": "pvc://w"}
    assert "cannot offload" in refusals(service_for(**served))[0]
    assert refusals(service_for(**served, vllm_version="0.28.0")) == []
