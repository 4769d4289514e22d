"""The search for plans, in a world whose capacities follow a formula, so that the right answer is known."""

import csv
import json
import os
import random
from dataclasses import replace
from math import inf

import jsonschema
import pytest
import yaml
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from log_support import imported

from ansible_collections.kvtier.offload.plugins.module_utils._analysis.assessment.assessment import assess
from ansible_collections.kvtier.offload.plugins.module_utils._analysis.assessment.inputs import (
    read_inputs,
    with_logged_load,
)
from ansible_collections.kvtier.offload.plugins.module_utils._analysis.report.table import plans_csv
from ansible_collections.kvtier.offload.plugins.module_utils._analysis.results.figures import schema
from ansible_collections.kvtier.offload.plugins.module_utils._analysis.results.gather import gather
from ansible_collections.kvtier.offload.plugins.module_utils._analysis.runs.raw_results import Run
from ansible_collections.kvtier.offload.plugins.module_utils._analysis.simulator import simulator
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.settings.resolve import resolve
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.trace.load import load_of
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.typed import plain
from ansible_collections.kvtier.offload.plugins.module_utils._runtime.common.errors import UserError
from ansible_collections.kvtier.offload.plugins.module_utils._workflows.assess import plan as check_inputs
from ansible_collections.kvtier.offload.plugins.module_utils._workflows.report import publish
from support import FAST_TIER, lines, predicted, save, service_for, turn, weka

pytestmark = pytest.mark.once

GIB, TIB = 2**30, 2**40
LLAMA_70B, LLAMA_8B = "meta-llama/Llama-3.1-70B", "meta-llama/Llama-3.1-8B"
SITE = {"model": LLAMA_70B, "ttft_target": 5, "duration": 900, "concurrency": 16, "tiers": [], "workload": "site"}
NVME = {**FAST_TIER, "read_bytes_per_second": "25G", "write_bytes_per_second": "12G"}
PRICES = {"gpu_hour_price": 2, "ram_gib_month_price": 0.5}


class World:
    """A session needs `tokens` of some cache, and a GPU can work for `per_gpu` sessions. A sample is a little off."""

    tokens, per_gpu, noise, slowdown = 40_000, 12, 0.0, 0.0

    def predict(self, arm, _workload, load):
        device, geometry = arm.device, arm.geometry
        volume = device.capacity * (device.portion / arm.replicas if device.shared else 1) if device else 0
        # Restores take time, so a byte counts for less in each lower tier.
        held = max(arm.gpu_bytes, 0.8 * arm.cpu_bytes, 0.6 * volume) / geometry.bytes_per_token / self.tokens
        most, sessions = min(held, self.per_gpu * geometry.tensor_parallel), load.concurrency / arm.replicas
        chance = random.Random(f"{load.seed} {load.sample}").uniform(-self.noise, self.noise)
        wait, computed = 5 * (sessions / most * (1 + chance)) ** 7, 0.1 + 0.5 * (sessions > held)
        steady = {"ttft_p95_seconds": wait, "ttft_mean_seconds": wait / 2, "inter_token_p95_seconds": 0.02}
        rate = min(sessions, most) * arm.replicas / 50 / (1 + self.slowdown * sessions / most)
        written = rate * 10**9
        totals = dict.fromkeys(("read_bytes", "written_bytes", "offered_bytes"), round(written * 9000))
        devices = 1 if device and device.shared else arm.replicas
        storage = {**totals, "devices": devices, "seconds": 900, "filled": False}
        storage |= {"read_bytes_per_second": written, "offered_bytes_per_second": written}
        summary = predicted(
            rate,
            load.duration,
            **steady,
            steady=steady,
            output_tokens_per_second=100 * rate,
            prompt_share={"gpu": 1 - computed, "restored": 0, "computed": computed},
            storage=storage if device else None,
            bottleneck="compute" if sessions <= held else "storage_size" if device else "gpu_cache",
        )
        return simulator.Prediction(replace(summary, completed=max(1, summary.completed)), [], inf)


@pytest.fixture
def world(monkeypatch):
    monkeypatch.setattr(simulator, "predict", (found := World()).predict)
    monkeypatch.setattr(simulator, "_SHORT_REQUESTS", 0)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _pid: {0})
    return found


@pytest.fixture
def checked(tmp_path):
    talk = weka(*(turn(30 * n, range(600 + 8 * n)) for n in range(8)))
    trace = save(tmp_path / "trace.jsonl", lines([talk] * 30))

    def settings_for(**given):
        given = {**SITE, "trace": str(trace), "results_dir": str(tmp_path), "run_id": "run", **given}
        return resolve({f"kvtier_{name}": value for name, value in given.items()}, "localhost", True)

    return settings_for


@pytest.fixture
def search(world, checked, tmp_path):
    def results(**given):
        assess(checked(**given), check_mode=False)
        return gather(Run(tmp_path / "run"))

    return results


def shape(plan):
    return plan.arm, plan.gpus, plan.tensor_parallel, plan.kv_cache_dtype


SITES = st.fixed_dictionaries(
    {
        "nodes": st.tuples(st.integers(1, 4), st.sampled_from([4, 8]), st.integers(2, 16), st.integers(1, 40)),
        "peak": st.none() | st.integers(5, 400),
        "spare": st.integers(0, 1),
        "is_priced": st.booleans(),
        "tokens": st.sampled_from([10_000, 40_000, 120_000]),
    }
)
EXAMPLES = settings(
    max_examples=12, deadline=None, derandomize=True, phases=[Phase.generate], suppress_health_check=list(HealthCheck)
)


def on_site(search, world, site):
    (count, gpus, ram, disk), world.tokens = site["nodes"], site["tokens"]
    node = {"count": count, "gpus": gpus, "ram": ram * 128 * GIB, "disks": {"nvme": disk * 256 * GIB}}
    prices, tier = (PRICES, {**NVME, "gib_month_price": 0.05}) if site["is_priced"] else ({}, NVME)
    given = {"peak_concurrency": site["peak"], "spare_replicas": site["spare"] * bool(site["peak"])}
    return search(nodes=[node], tiers=[tier], **given, **prices), node


@EXAMPLES
@given(SITES)
def test_the_leading_plan_meets_the_targets_and_fits_and_none_that_does_is_clearly_cheaper(search, world, site):
    results, node = on_site(search, world, site)
    leader, advice = results.plans[0], results.recommendation
    jsonschema.validate(plain(results), schema())
    assert (advice.arm, advice.replicas, leader.kv_cache_dtype) == (leader.arm, leader.replicas, "auto")
    assert advice.settings["variables"]["kvtier_tensor_parallel"] == leader.tensor_parallel
    assert (leader.capacity_with_one_down if site["spare"] and site["peak"] else leader.capacity) >= (site["peak"] or 1)
    for plan in results.plans:
        assert sum(each.nodes * each.replicas for each in plan.nodes) == plan.replicas
        within = [
            not each.is_new and each.ram_bytes <= node["ram"] and each.storage_bytes <= node["disks"]["nvme"]
            for each in plan.nodes
        ]
        assert all(each.gpus <= node["gpus"] and each.ram_bytes > each.replicas * plan.cpu_bytes for each in plan.nodes)
        assert sum(each.nodes for each in plan.nodes if not each.is_new) <= node["count"]
        assert plan.fits == all(within)
    rivals = [plan for plan in results.plans if plan.meets_targets and plan.fits and plan.may_lead]
    assert leader.fits or not rivals
    for rival in rivals:
        if not site["peak"]:
            assert rival.capacity <= 1.15 * leader.capacity
        elif site["is_priced"]:
            assert leader.cost_per_month <= 1.02 * rival.cost_per_month
        else:
            assert (leader.gpus, leader.ram_bytes) <= (rival.gpus, rival.ram_bytes)


@EXAMPLES
@given(SITES, st.sampled_from([0, 2, 3]))
def test_more_gpus_ram_or_disk_never_gives_a_clearly_worse_answer(search, world, site, doubled):
    more = tuple(amount * (1 + (place == doubled)) for place, amount in enumerate(site["nodes"]))
    before, after = (on_site(search, world, {**site, "nodes": nodes})[0].plans[0] for nodes in (site["nodes"], more))
    if not site["peak"]:
        assert 1.15 * 1.1 * after.capacity >= before.capacity
        return
    assert after.to_buy.gpus <= before.to_buy.gpus
    assert after.fits >= before.fits
    # A plan that needs no purchase may take more of the GPUs that are there.
    if before.fits:
        assert after.gpus <= 1.15 * before.gpus + before.tensor_parallel


def test_the_search_finds_the_worlds_own_best_plan(search):
    """At TP 8, 1 TiB holds 67 sessions and the GPUs 31; at TP 4, 512 GiB holds 33."""
    results = search(peak_concurrency=120, gpus_owned=16, kv_cache_dtype="auto")
    leader = results.plans[0]
    assert (leader.arm, leader.gpus, leader.ram_bytes) == ("cpu", 16, 2 * TIB)
    assert 126 <= leader.capacity <= 134
    assert "Offload to CPU memory: 16 GPUs" in results.recommendation.headline
    assert min(plan.gpus for plan in results.plans if plan.arm == "none" and plan.meets_targets) >= 32


def test_a_tie_reads_as_a_tie(search, world):
    world.tokens = 2000
    results = search(tiers=[NVME])
    assert (results.plans[0].arm, results.recommendation.ties) == ("none", ["cpu", "cpu+nvme"])
    assert results.recommendation.headline.endswith("Offload ties with that, so the simplest wins.")
    assert "Measuring p95 TTFT at about" in " ".join(results.recommendation.reasons)


def test_fp8_and_a_wider_replica_come_before_a_purchase_but_fp8_leads_only_if_allowed(search, tmp_path):
    given = {"peak_concurrency": 160, "gpus_owned": 16}
    results = search(**given)
    assert (results.plans[0].kv_cache_dtype, results.plans[0].to_buy.gpus > 0) == ("auto", True)
    assert "first try an fp8 KV cache" in results.recommendation.headline
    assert (results.plans[1].kv_cache_dtype, results.plans[1].fits, results.plans[1].may_lead) == ("fp8", True, False)
    publish(tmp_path / "run", check_mode=False)
    free = (tmp_path / "run/report.md").read_text().split("### With what you have")[1].split("### With a purchase")[0]
    assert ("fp8, not allowed" in free, "TP 8" in free) == (True, True)
    for allowing in ({"allow_fp8_cache": True}, {"kv_cache_dtype": "fp8"}):
        assert shape(search(**given, **allowing).plans[0])[1::2] == (16, "fp8")


def test_what_the_user_typed_is_in_every_plan(search):
    typed = {"tensor_parallel": 4, "kv_cache_dtype": "auto", "cpu_size": "300Gi", "replicas": [2, 3], "block_size": 64}
    results = search(**typed, tiers=[NVME], peak_concurrency=5000)
    offloading = [plan for plan in results.plans if plan.arm != "none"]
    assert {(p.tensor_parallel, p.kv_cache_dtype, p.replicas, p.meets_targets) for p in results.plans} == {
        (4, "auto", 3, False)
    }
    assert {(plan.cpu_bytes, plan.block_size) for plan in offloading} == {(300 * GIB, 64)}
    assert "Leave kvtier_replicas unset" in results.recommendation.headline


def test_a_disk_that_is_too_small_is_in_no_plan_and_a_larger_one_is_bought_only_to_save_gpus(search):
    given = {"cpu_size": "64Gi", "tensor_parallel": 8, "kv_cache_dtype": "auto", "gpus_owned": 16}
    assert search(**given, tiers=[{**NVME, "size": "7TB"}]).plans[0].arm == "cpu+nvme"
    small = [{**NVME, "size": "78Gi"}]
    for peak in (None, 50):
        results = search(**given, tiers=small, peak_concurrency=peak)
        assert "cpu+nvme" not in {plan.arm for plan in results.plans}
        assert "nvme is too small" in " ".join(results.recommendation.reasons)
    leader = search(**given, tiers=small, peak_concurrency=150).plans[0]
    assert (leader.arm, leader.to_buy.gpus) == ("cpu+nvme", 0)
    assert leader.to_buy.storage_bytes == 2 * (leader.storage_bytes - 78 * GIB)


def test_ram_is_bought_before_gpus(search):
    nodes = [{"count": 2, "gpus": 8, "ram": "512Gi"}]
    results = search(nodes=nodes, peak_concurrency=120, kv_cache_dtype="auto")
    assert (results.plans[0].to_buy.gpus, results.plans[0].to_buy.ram_bytes > TIB) == (0, True)
    assert "of RAM" in results.recommendation.headline


def test_a_spare_replica_is_a_requirement_only_if_asked_for(search):
    given = {"tensor_parallel": 8, "kv_cache_dtype": "auto", "cpu_size": "1Ti", "peak_concurrency": 120}
    tight, spare = (search(**given, spare_replicas=count).plans[0] for count in (0, 1))
    assert (tight.replicas, tight.capacity_with_one_down < 120) == (2, True)
    assert (spare.replicas, spare.capacity_with_one_down >= 120) == (3, True)


def test_costs_add_up_from_the_prices_given_and_from_no_others(search):
    given = {"cpu_size": "64Gi", "tensor_parallel": 8, "kv_cache_dtype": "auto", "peak_concurrency": 150}
    assert {plan.cost_per_month for plan in search(**given, tiers=[NVME]).plans} == {None}
    tier = {**NVME, "gib_month_price": "$0.05", "drive_writes_per_day": 3}
    plan = search(**given, **PRICES, kwh_price=0.2, busy_hours=12, tiers=[tier]).plans[0]
    # The world has a request for each session every 50 s, which writes 1 GB and is answered with 100 tokens.
    requests_a_day = 150 / 50 * 12 * 3600
    assert (plan.arm, plan.gpus, plan.written_bytes_per_day) == ("cpu+nvme", 16, pytest.approx(requests_a_day * 1e9))
    drives = requests_a_day * 1e9 / 3 / GIB
    assert plan.cost_per_month == pytest.approx(16 * 730 * (2 + 0.7 * 0.2) + 128 * 0.5 + drives * 0.05)
    assert plan.costs.drive_wear == pytest.approx((drives - 2 * plan.storage_bytes / GIB) * 0.05)
    assert plan.cost_per_million_output_tokens == pytest.approx(plan.cost_per_month / (requests_a_day * 730 / 24 / 1e4))


def test_tokens_are_counted_at_the_peak_and_not_at_the_slower_pace_of_a_full_server(search, world):
    world.slowdown, world.tokens = 1, 10_000
    given = {"tensor_parallel": 8, "kv_cache_dtype": "auto", "replicas": 1, "gpu_hour_price": 2}
    plan = search(**given, peak_concurrency=48).plans[0]
    tokens = 100 * 48 / 50 / 1.5 * 730 * 3600
    assert (plan.capacity > 90, plan.cost_per_month) == (True, 8 * 2 * 730)
    assert plan.cost_per_million_output_tokens == pytest.approx(plan.cost_per_month / tokens * 1e6, rel=0.05)


def test_models_and_gpus_are_compared_in_one_run_each_at_its_own_price(search, tmp_path):
    prices = {"h100": 2, "h200": 1}
    given = {"model": f"{LLAMA_70B},{LLAMA_8B}", "gpu": ["h100", "H200"], "peak_concurrency": 200}
    results = search(**given, gpu_hour_price=prices)
    assert len({(plan.model, plan.gpu) for plan in results.plans}) == 4
    assert all(plan.costs.gpus == plan.gpus * 730 * prices[plan.gpu] for plan in results.plans)
    assert (results.plans[0].model, results.plans[0].gpu) == (LLAMA_8B, "h200")
    assert results.recommendation.headline.startswith(f"Run {LLAMA_8B} on the H200")
    assert search(**given, gpu_hour_price=prices, gpus_owned=64).plans[0].gpu == "h100"

    publish(tmp_path / "run", check_mode=False)
    stored = json.loads((tmp_path / "run/results.json").read_text())["plans"]
    with (tmp_path / "run/plans.csv").open() as table:
        assert [(row["model"], int(row["capacity"])) for row in csv.DictReader(table)] == [
            (plan["model"], plan["capacity"]) for plan in stored
        ]
    assert "'=cmd()" in plans_csv([replace(results.plans[0], model="=cmd()")])
    with pytest.raises(UserError, match="only `assess` compares"):
        service_for(model=[LLAMA_70B, LLAMA_8B])


def test_seeds_agree_although_single_samples_do_not(search, world):
    world.noise = 0.12
    given = {
        "peak_concurrency": 100,
        "gpus_owned": 32,
        "tensor_parallel": 8,
        "kv_cache_dtype": "auto",
        "cpu_size": "1Ti",
    }
    leaders = [search(**given, seed=seed).plans[0] for seed in range(5)]
    assert {shape(plan) for plan in leaders} == {("cpu", 16, 8, "auto")}
    assert max(plan.capacity for plan in leaders) < 1.15 * min(plan.capacity for plan in leaders)


def test_the_leading_plans_settings_are_accepted_and_go_with_the_prediction(search, checked, tmp_path):
    plan = search(peak_concurrency=120, tiers=[NVME], cpu_size="64Gi").plans[0]
    publish(tmp_path / "run", check_mode=False)
    served, measured = (yaml.safe_load((tmp_path / "run" / name).read_text()) for name in ("serve.yml", "poc-1.yml"))
    serving, poc = (resolve(each, "localhost", True) for each in (served, measured))
    assert (serving.arm, serving.replicas, serving.tensor_parallel) == (plan.arm, [plan.replicas], plan.tensor_parallel)
    assert (poc.arms, poc.cpu_size) == ([plan.arm], plan.cpu_bytes)
    assert poc.concurrency[0] < plan.capacity / plan.replicas < poc.concurrency[-1]
    assess(checked(sizing=False), check_mode=False)
    publish(tmp_path / "run", check_mode=False)
    assert not any((tmp_path / "run" / name).exists() for name in ("plans.csv", "poc-1.yml"))
    assert json.loads((tmp_path / "run/results.json").read_text())["plans"] == []


def test_todays_service_is_a_plan_and_its_prediction_stands_beside_what_was_observed(search, tmp_path):
    observed = {"concurrency": 30, "requests_per_second": 0.61, "ttft_p95_seconds": 40}
    current = {"tensor_parallel": 4, "replicas": 4, "gpu_kv_tokens": 400_000, "observed": observed}
    results = search(current=current, gpus_owned=16, peak_concurrency=60)
    (today,) = (plan for plan in results.plans if plan.is_current)
    assert (shape(today), 36 <= today.capacity <= 40, today.meets_targets) == (("none", 16, 4, "auto"), True, False)
    assert "Expect the plans to be as far off" in " ".join(results.warnings)
    publish(tmp_path / "run", check_mode=False)
    report = (tmp_path / "run/report.md").read_text()
    assert ("| Requests a second | 0.6 | 0.61 |" in report, "Against today" in report) == (True, True)


@pytest.mark.parametrize(("sessions", "is_enough"), [(10, True), (38, False)])
def test_with_no_peak_the_report_says_whether_today_covers_what_was_observed(search, tmp_path, sessions, is_enough):
    current = {"tensor_parallel": 4, "replicas": 4, "gpu_kv_tokens": 400_000, "observed": {"concurrency": sessions}}
    search(current=current, gpus_owned=None, peak_concurrency=None)
    publish(tmp_path / "run", check_mode=False)
    report = (tmp_path / "run/report.md").read_text()
    assert ("you need no change" in report, "unless you have them" in report) == (is_enough, False)


@pytest.mark.parametrize(("load", "is_needless"), [(4, True), (30, False)])
def test_with_no_peak_the_headline_says_if_the_load_given_needs_no_tier(search, load, is_needless):
    advice = search(concurrency=load, tensor_parallel=4).recommendation
    assert (advice.arm, "you need no tier" in advice.headline) == ("cpu", is_needless)


def test_a_cache_that_is_smaller_than_estimated_today_is_smaller_in_every_plan(checked):
    current = {"tensor_parallel": 4, "replicas": 1, "gpu_kv_tokens": 200_000}
    caches = {
        (each.setup.tensor_parallel, each.setup.kv_cache_dtype): each.model.headroom.kv_tokens
        for each in read_inputs(checked(current=current)).variants
    }
    assert (caches[4, "auto"], caches[4, "fp8"]) == (200_000, pytest.approx(400_000, rel=0.01))


def test_a_small_trace_never_gives_a_firm_verdict(search, tmp_path):
    given = {"gpus_owned": 64, "peak_concurrency": 20}
    assert (search(**given).recommendation.provisional, search(**given).recommendation.purchase.decision) == (
        False,
        "defer",
    )
    few = save(tmp_path / "few.jsonl", lines([weka(*(turn(30 * n, range(600 + n)) for n in range(5)))] * 3))
    advice = search(**given, trace=str(few)).recommendation
    assert (advice.provisional, advice.purchase.decision) == (True, "cannot_tell")
    assert "15 requests in 3 conversations" in advice.headline


def test_the_peak_of_a_few_minutes_of_log_gives_no_firm_verdict(search, tmp_path):
    turns = [(user, turn) for user in range(30) for turn in range(8)]
    (tmp_path / "log").mkdir()
    imported(
        tmp_path / "log",
        [{"timestamp": 1e9 + n + 30 * t, "prompt_tokens": 40_000 + 500 * t, "session_id": n} for n, t in turns],
    )
    given = {"trace": str(tmp_path / "log/trace.jsonl"), "gpus_owned": 64}
    logged, typed = search(**given, peak_concurrency=None), search(**given, peak_concurrency=20)
    assert (logged.recommendation.provisional, typed.recommendation.provisional) == (True, False)
    assert ["from a log of only 4 min" in " ".join(each.warnings) for each in (logged, typed)] == [True, False]
    assert ["is 20, but the log had" in " ".join(each.warnings) for each in (logged, typed)] == [False, True]


def test_a_logs_busiest_hour_is_the_load_unless_one_is_given(checked):
    load = replace(load_of([0, 1, 2], [(0, 3)]), peak_sessions=40)
    logged = with_logged_load(checked(concurrency=None), load)
    assert (logged.peak_concurrency, logged.concurrency) == (40, [10, 20, 40])
    assert with_logged_load(checked(concurrency=None, peak_concurrency=8), load).concurrency == [2, 4, 8]
    assert (with_logged_load(checked(), load).concurrency, with_logged_load(checked(), load).peak_concurrency) == (
        [16],
        40,
    )


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"model": [f"a/m{n}" for n in range(13)], "gpu": "h100,h200"}, "too large: 26 pairs .* List fewer"),
        ({"tiers": [{**NVME, "name": f"t{n}"} for n in range(400)]}, r"too large: [\d,]+ set-ups"),
        ({"gpu": "h100,h200", "gpu_hour_price": {"h100": 2}}, "no price for h200"),
        ({"gpu": "h100,h200", "sizing": False}, "needs sizing"),
        ({"gpu": "h100,h200", "gpu_kv_tokens": 10**6}, "holds for one model on one GPU"),
        ({"gpu": "h100,mi300x"}, "kvtier_gpu: 'mi300x' is not a known GPU"),
        ({"nodes": [{"gpus": 8, "ram": 512}]}, "entry 1: ram: .* Give a unit"),
        ({"nodes": [{"gpus": 8, "disks": {"nvne": "1TB"}}], "tiers": [NVME]}, "has no nvne. Did you mean nvme"),
        ({"nodes": [{"gpus": 8}], "gpus_owned": 16}, "more than the 8 of kvtier_nodes"),
        ({"nodes": [{"gpus": 2, "count": 8}], "tensor_parallel": 4}, "no node has more than 2"),
        ({"ram_gib_month_price": -1}, "kvtier_ram_gib_month_price"),
    ],
)
def test_a_bad_search_is_refused_before_anything_runs(checked, given, message):
    with pytest.raises(UserError, match=message):
        check_inputs(checked(**given), check_mode=True)
