"""Capacity, the tiers' needs, the purchase, ranges and tuning."""

import copy
import json
import os
import signal
import time
from dataclasses import replace
from functools import partial

import jsonschema
import pytest
import yaml

from ansible_collections.kvtier.offload.plugins.module_utils._analysis.assessment.assessment import assess
from ansible_collections.kvtier.offload.plugins.module_utils._analysis.assessment.predictions import _reruns
from ansible_collections.kvtier.offload.plugins.module_utils._analysis.crossover.estimate import estimate
from ansible_collections.kvtier.offload.plugins.module_utils._analysis.crossover.tuning import sweep_shape, tuning
from ansible_collections.kvtier.offload.plugins.module_utils._analysis.report import sizing as report
from ansible_collections.kvtier.offload.plugins.module_utils._analysis.report.document import Code, Items
from ansible_collections.kvtier.offload.plugins.module_utils._analysis.results import caveats
from ansible_collections.kvtier.offload.plugins.module_utils._analysis.results.figures import Results
from ansible_collections.kvtier.offload.plugins.module_utils._analysis.results.predicted_decision import recommend
from ansible_collections.kvtier.offload.plugins.module_utils._analysis.simulator import simulator as simulating
from ansible_collections.kvtier.offload.plugins.module_utils._analysis.simulator import sweeps
from ansible_collections.kvtier.offload.plugins.module_utils._analysis.simulator.configuration import (
    Configuration,
    predict,
)
from ansible_collections.kvtier.offload.plugins.module_utils._analysis.simulator.figures import Capacity, Point
from ansible_collections.kvtier.offload.plugins.module_utils._analysis.simulator.ranges import (
    Doubt,
    capacity_range,
    doubt,
    ranges,
)
from ansible_collections.kvtier.offload.plugins.module_utils._analysis.simulator.replay import Load
from ansible_collections.kvtier.offload.plugins.module_utils._analysis.simulator.simulator import Simulator
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.fio.figures import Storage, SweepPoint
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.model.gpus import GPUS
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.model.model import read_geometry, size_model
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.model.source import find_model
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.settings.definitions import Play
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.settings.resolve import resolve
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.settings.tiers import Tier
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.trace.synthetic import synthetic_workload
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.trace.workload import Turn, Workload
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.typed import plain, typed
from ansible_collections.kvtier.offload.plugins.module_utils._runtime.common.errors import UserError
from ansible_collections.kvtier.offload.plugins.module_utils._runtime.probe.jobs import Shape
from ansible_collections.kvtier.offload.plugins.module_utils._workflows.assess import plan
from ansible_collections.kvtier.offload.plugins.module_utils._workflows.report import publish
from support import FAST_TIER, predicted

pytestmark = pytest.mark.once

LLAMA_70B, LLAMA_8B = "meta-llama/Llama-3.1-70B", "meta-llama/Llama-3.1-8B"
SMALL_SITE = {
    "model": LLAMA_70B,
    "gpu_kv_tokens": 400_000,
    "cpu_size": "128Gi",
    "tiers": [{**FAST_TIER, "read_bytes_per_second": "50G"}],
    "concurrency": 16,
    "duration": 200,
    "max_pause": 60,
    "ttft_target": 14,
    "gpus_owned": 8,
    "peak_concurrency": 32,
}
GIB = 2**30
ONCE = sweeps.Effort(1, 1.1)
THREADS = Tier("nvme")


def checked(folder=None, **given):
    given |= {"results_dir": str(folder.parent), "run_id": folder.name} if folder else {}
    return resolve({f"kvtier_{name}": value for name, value in given.items()}, "localhost", True)


def geometry_of(model, **more):
    return size_model(find_model(model), **more).geometry


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    assess(checked(folder, **SMALL_SITE), check_mode=False)
    publish(folder, check_mode=False)
    results = json.loads((folder / "results.json").read_text())
    jsonschema.validate(results, json.loads((folder / "results.schema.json").read_text()))
    return results


def test_capacity_is_the_last_load_that_meets_the_target(site):
    arms = site["sizing"]["arms"]
    for arm in arms.values():
        waits = {point["concurrency"]: point["ttft_p95_seconds"] for point in arm["curve"]}
        most, failing = arm["max_concurrency"], arm["first_failing_concurrency"]
        assert waits[most] <= 14 < waits[failing]
        # Each end was rounded outwards to one replica.
        assert failing <= 1.1 * most + 2
        assert arm["max_concurrency_range"][0] < most <= arm["max_concurrency_range"][1]
    assert arms["cpu+nvme"]["max_concurrency"] > 1.1 * arms["none"]["max_concurrency"]
    assert arms["none"]["bottleneck"] == "gpu_cache"


def test_the_tiers_needs_are_the_least_that_keep_nine_tenths_of_the_gain(site):
    cpu, storage = site["sizing"]["cpu"]["cpu"], site["sizing"]["storage"]
    assert cpu["smallest_bytes"] == min(point["cpu_bytes"] for point in cpu["curve"] if point["gain"] >= 0.9)
    assert any(cpu["smallest_bytes"] / 1.5 <= point["cpu_bytes"] < cpu["smallest_bytes"] for point in cpu["curve"])
    assert storage["read_bytes_per_second"] >= storage["mean_read_bytes_per_second"] > 0
    day = storage["retention"][-1]
    assert day["capacity_bytes"] == storage["written_bytes_per_day"]
    files = day["capacity_bytes"] / site["geometry"]["file_bytes"]
    assert files < day["inodes"] <= files + 16**5 + 16**3


def test_every_prediction_lies_in_its_range(site):
    for summary in (arm["predicted"] for arm in site["arms"]):
        figures = {**summary, "computed_share": summary["prompt_share"]["computed"]}
        assert all(low <= figures[name] <= high and low < high for name, (low, high) in summary["range"].items())


def with_capacities(site, peak, none, tiered, unlimited):
    """As a run from before the search. Two replicas are owned, and capacities are for one."""
    results = {**copy.deepcopy(site), "search": None, "plans": []}
    results["inputs"]["kvtier_peak_concurrency"] = peak
    results["sizing"]["max_concurrency_with_unlimited_cpu"] = unlimited
    for name, most in (("none", none), ("cpu", none), ("cpu+nvme", tiered)):
        results["sizing"]["arms"][name].update(
            max_concurrency=most, max_concurrency_range=[most * 4 // 5, most * 6 // 5]
        )
    return {**results, "recommendation": plain(recommend(typed(Results, results)))}


@pytest.mark.parametrize(
    ("peak", "capacities", "decision", "arm", "words"),
    [
        (16, (10, 30, 40), "defer", "none", "Defer buying GPUs. For your peak, plan on no offload."),
        (48, (10, 30, 40), "defer", "cpu+nvme", "With no offload your GPUs serve about 20 (16 to 24) at best"),
        (49, (10, 30, 40), "cannot_tell", "cpu+nvme", "within that range"),
        (73, (10, 30, 40), "cannot_tell", "cpu+nvme", "first assess larger or faster tiers"),
        (100, (10, 30, 40), "buy", "cpu+nvme", "Buy more GPUs: about 8 (4 to 12)."),
        (100, (20, 22, 22), "buy", "none", "Buy more GPUs: about 12 (12 to 20)."),
        (100, (10, 30, None), "cannot_tell", "cpu+nvme", "No limit was found"),
        (100, (0, 0, 0), "cannot_tell", None, "even alone"),
    ],
)
def test_the_purchase_follows_capacity_and_its_range(site, peak, capacities, decision, arm, words):
    results = with_capacities(site, peak, *capacities)
    advice = results["recommendation"]
    assert (advice["purchase"]["decision"], advice["purchase"]["arm"]) == (decision, arm)
    assert words in f"{advice['headline']} {' '.join(advice['reasons'])}"


@pytest.mark.parametrize("peak", [48, 100])
@pytest.mark.parametrize("figures", [{"seconds": 50}, {"requests_per_second": 400}], ids=["recorded", "inferred"])
def test_no_purchase_rests_on_a_replay_that_was_cut_short(site, peak, figures):
    results = with_capacities(site, peak, 10, 30, 40)
    assert not any("too fast" in warning for warning in caveats.warnings(typed(Results, results)))
    results["sizing"]["arms"]["cpu+nvme"]["at_capacity"] = {"requests_per_second": 1, **figures}
    assert recommend(typed(Results, results)).purchase.decision == "cannot_tell"
    assert any("50 s for capacity" in warning for warning in caveats.warnings(typed(Results, results)))


def test_no_purchase_rests_on_an_arm_that_does_harm_at_another_load(site):
    results = with_capacities(site, 48, 10, 30, 40)
    for arm in site["arms"]:
        figures = plain(replayed(mean=3 if "+" in arm["name"] else 1))
        results["arms"].append({**arm, "concurrency": 2, "predicted": {**arm["predicted"], **figures}})
    buying = plain(recommend(typed(Results, results)).purchase)
    assert (buying["decision"], list(buying["arms"])) == ("cannot_tell", ["none", "cpu"])


@pytest.mark.parametrize(
    ("wanted", "unlimited", "answer"), [(7, None, "None"), (18, 7, "None"), (18, None, "Cannot tell")]
)
def test_no_tier_is_called_needless_for_a_load_that_was_not_tried(site, wanted, unlimited, answer):
    sizing = {"needs_concurrency": 7, "wanted_concurrency": wanted, "max_concurrency_with_unlimited_cpu": unlimited}
    sizing = {**site["sizing"], **sizing, "cpu": {}, "storage": {**site["sizing"]["storage"], "pays": False}}
    assert list(report.needs(typed(Results, {**site, "sizing": sizing})))[-1].text.startswith(answer)


def test_a_tier_with_the_bandwidth_is_not_called_enough_if_it_serves_too_few(site, monkeypatch):
    monkeypatch.setattr(report.sizing_plots, "needs", lambda *_given: "")
    results = with_capacities(site, 16, 10, 3, 40)
    results["sizing"]["storage"].update(read_bytes_per_second=1, write_bytes_per_second=1)
    (items,) = (block for block in report.needs(typed(Results, results)) if isinstance(block, Items))
    assert "enough bandwidth. As assessed, it serves only 3 of" in str(items)


def test_a_tie_in_capacity_is_called_one(site, monkeypatch):
    monkeypatch.setattr(report.sizing_plots, "capacity", lambda *_given: "")
    table = list(report.capacity(typed(Results, with_capacities(site, 9, 20, 22, 22))))[-1]
    assert ([row[0].endswith("(tied for best)") for row in table.rows], table.highlighted) == ([True] * 3, [0])


def test_the_tuning_that_the_report_gives_is_accepted_as_it_is(site):
    site = copy.deepcopy(site)
    site["tiers"]["nvme"]["tuning"]["read_threads"] = 32
    lines = [block.text for block in report.tuning(typed(Results, site)) if isinstance(block, Code)]
    settings = resolve(yaml.safe_load("\n".join(lines)), "localhost", True)
    assert (settings.block_size, settings.tiers[0].read_threads) == (64, 32)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"gpus_owned": 2}, "one replica takes 8 GPUs"),
        ({"gpus_owned": 8, "peak_concurrency": 9, "duration": 20}, "too short to see it missed"),
        ({"tune": "yes", "tiers": [{"name": "nfs", "path": ".", "shared": True}]}, "Set kvtier_allow_shared_load"),
        ({"gpu": "mi300x"}, "not a known GPU"),
        ({"gpu": {"memory": "96Gi", "tflops": 500}}, "kvtier_gpu: memory_bytes_per_second is missing"),
        ({"gpu": "{memory: 96, tflops: 500}"}, "Give a unit"),
    ],
)
def test_bad_input_is_refused_before_anything_runs(tmp_path, given, message):
    with pytest.raises(UserError, match=message):
        plan(checked(tmp_path, **given), check_mode=True)


def replayed(wait=1.0, mean=1.0, gap=0.01, rate=1.0, seconds=1800):
    steady = {"ttft_p95_seconds": wait, "ttft_mean_seconds": mean, "inter_token_p95_seconds": gap}
    totals = dict.fromkeys(("read_bytes", "written_bytes", "offered_bytes", "devices", "seconds", "filled"), 0)
    storage = {**totals, "read_bytes_per_second": 1e8, "offered_bytes_per_second": 1e8}
    return predicted(rate, seconds, **steady, steady=steady, storage=storage, bottleneck="none")


@pytest.fixture
def modelled(monkeypatch):
    """A simulator whose replays follow a formula of the arm, the load and the seconds that the cap allows."""

    def simulator(formula, rate=lambda _arm, _load: 1.0):
        def fake(arm, _workload, load):
            seconds = min(load.duration, load.max_requests / rate(arm, load))
            summary = replayed(**formula(arm, load.concurrency, seconds), rate=rate(arm, load), seconds=seconds)
            return simulating.Prediction(summary, [], float("inf"))

        monkeypatch.setattr(simulating, "predict", fake)
        return Simulator(None)

    return simulator


@pytest.fixture(scope="module")
def cpu_arm():
    geometry = geometry_of(LLAMA_70B, max_context=32_768)
    return Configuration(geometry, estimate(geometry), 1e10, cpu_bytes=8 * GIB)


@pytest.fixture(scope="module")
def agents():
    return synthetic_workload(7, 16_384, 2)


def test_a_starved_user_or_slow_tokens_miss_the_target():
    assert sweeps.Targets(5, 0.05).met(replayed(gap=0.04))
    assert not sweeps.Targets(5, 0.03).met(replayed(gap=0.04))
    assert not sweeps.Targets(5, None).met(replayed(mean=30))


@pytest.mark.parametrize(("rate", "most", "seconds"), [(40, 600, 900), (80, 600, 900), (400, 1000, 50)])
def test_a_capacity_is_confirmed_at_length_if_that_can_be_afforded(modelled, cpu_arm, rate, most, seconds):
    simulator = modelled(
        lambda _arm, users, seconds: {"wait": 1 if users <= (600 if seconds > 800 else 1000) else 9},
        lambda *_given: rate,
    )
    found = sweeps.capacity(simulator, cpu_arm, Load(250, 1800, "agentx", 1), sweeps.Targets(2, None), ONCE)
    assert most / 1.1 <= found.max_concurrency <= most
    assert found.at_capacity.seconds == pytest.approx(seconds, rel=0.1)


def test_a_tier_is_sized_on_a_replay_that_is_long_enough_to_fill_it(modelled, cpu_arm):
    simulator = modelled(
        lambda arm, _n, seconds: {"mean": 1 if arm.cpu_bytes >= seconds / 15 * GIB else 9}, lambda *_given: 40
    )
    need = sweeps.cpu_need(simulator, cpu_arm, Load(100, 1800, "agentx", 1), sweeps.Targets(10, None))
    assert (need.smallest_bytes, need.seconds) == (64 * GIB, 900)


def test_the_longer_rerun_outlasts_a_replay_that_met_its_cap(cpu_arm, agents):
    load = Load(4, 1800, "in_order", 1, max_requests=20)
    first, again = (predict(cpu_arm, agents, each).summary for each in (load, *_reruns(load, agents)))
    assert again.completed == 2 * first.completed


@pytest.mark.parametrize("mean_without", [9, 1])
@pytest.mark.parametrize(("target", "met"), [(5, True), (1, False)])
def test_a_needed_tier_meets_the_target_if_any_does(modelled, cpu_arm, mean_without, target, met):
    def formula(arm, _users, _seconds):
        amount = arm.device.read_rate / 1e8 if arm.device else arm.cpu_bytes / GIB / 16
        return {"mean": 1 if amount >= 2 else mean_without, "wait": 2 if amount >= 4 else 20}

    search = (modelled(formula), cpu_arm, Load(8, 1800, "agentx", 1), sweeps.Targets(target, None))
    cpu, storage = sweeps.cpu_need(*search), sweeps.storage_need(*search, float, True)
    expected = (64 * GIB, 4e8) if met else (32 * GIB, 2e8) if mean_without > 1 else (None, None)
    assert (cpu.smallest_bytes, storage.read_bytes_per_second) == expected
    assert cpu.meets_targets == storage.meets_targets == met


@pytest.mark.parametrize(("missing", "samples", "most"), [(1, 7, 20), (2, 7, 10), (1, 3, 10), (3, 15, 20), (4, 15, 10)])
def test_a_load_is_served_if_three_samples_in_four_meet_the_targets(monkeypatch, cpu_arm, missing, samples, most):
    def fake(_arm, _workload, load):
        wait = 1 if load.concurrency <= (10 if load.sample < missing else 20) else 9
        return simulating.Prediction(replayed(wait), [], float("inf"))

    monkeypatch.setattr(simulating, "predict", fake)
    search = Simulator(None), cpu_arm, Load(8, 1800, "agentx", 1), sweeps.Targets(2, None), sweeps.Effort(samples, 1.01)
    assert sweeps.capacity(*search).max_concurrency == most


def test_the_smallest_volume_keeps_the_gain_and_half_of_it_does_not(cpu_arm, agents):
    def replay(volume):
        device = sweeps.DeviceSpec(5e10, 5e10, 3e10, 3e10, capacity=volume)
        return predict(replace(cpu_arm, cpu_bytes=16 * GIB, device=device), agents, Load(12, 200, "agentx", 1)).summary

    volume = sweeps.smallest_volume(replay, float("inf"), lambda size: size)
    half, enough, endless = (replay(size) for size in (volume / 2, volume, float("inf")))
    assert enough.prompt_share.computed <= 1.1 * endless.prompt_share.computed < half.prompt_share.computed
    assert volume < endless.storage.written_bytes


@pytest.mark.parametrize("target", [0.019, 0.024, 0.03, 0.06])
def test_a_capacitys_range_covers_slower_and_faster_tokens(modelled, cpu_arm, target):
    targets, error = sweeps.Targets(10, target), Doubt(1.3, 1.3)

    def search(slowed):
        simulator = modelled(lambda _arm, users, _seconds: {"gap": slowed * (0.02 + 0.0001 * users * slowed)})
        return sweeps.capacity(simulator, cpu_arm, Load(64, 1800, "agentx", 1), targets, ONCE, error.margins(targets))

    low, high = capacity_range(search(1), targets, error)
    assert low <= search(1.25).max_concurrency <= search(1 / 1.25).max_concurrency <= high
    assert (low == 0) == (target < 0.026)


def test_the_opening_burst_counts_in_an_arms_figures_but_not_against_its_capacity(cpu_arm):
    workload = Workload(format="weka", block_tokens=64)
    workload.add([Turn(0, 8192, 1, list(range(128)), (), 0, 0), Turn(0, 64, 1, [999], (0,), 20, 20)])
    summary = predict(cpu_arm, workload, Load(8, 60, "in_order", 0)).summary
    alone = cpu_arm.costs.recompute(8192)
    assert summary.ttft_p95_seconds > 5 * alone
    assert sweeps.Targets(3 * alone, None).met(summary)


@pytest.mark.parametrize("device", [None, sweeps.DeviceSpec(2e10, 1e10, 1e10, 5e9, shared=True)])
def test_a_cpu_tier_that_never_filled_stands_for_all_that_would_not(cpu_arm, agents, device):
    load = Load(6, 10, "in_order", 1)
    roomy, simulator = replace(cpu_arm, cpu_bytes=1e13, replicas=2, device=device), Simulator(agents)
    first, ample = simulator.run(roomy, load), predict(roomy, agents, load).ample_cpu_bytes
    for size, reused in ((ample + 1, True), (ample / 2, False), (1e6, False), (2e6, False), (0, False)):
        arm = replace(roomy, cpu_bytes=size)
        assert (simulator.run(arm, load) is first) == reused
        assert simulator.run(arm, load) == predict(arm, agents, load).summary


def test_an_interrupt_waits_for_no_simulation(monkeypatch):
    parent = os.getpid()

    def interrupt():
        time.sleep(0.05)
        os.kill(parent, signal.SIGINT)
        time.sleep(30)

    monkeypatch.setattr(os, "sched_getaffinity", lambda _pid: {0, 1})
    began, handler = time.monotonic(), signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            Simulator(None).gather([partial(time.sleep, 30), interrupt, partial(time.sleep, 30)])
    finally:
        signal.signal(signal.SIGINT, handler)
    assert time.monotonic() - began < 20


def test_no_load_meets_a_target_below_one_prefill_and_one_core_gives_the_same(cpu_arm, agents, monkeypatch):
    arm = replace(cpu_arm, cpu_bytes=0)

    def search():
        simulator, load = Simulator(agents), Load(4, 20, "in_order", 1)
        return simulator.gather(
            [partial(sweeps.capacity, simulator, arm, load, sweeps.Targets(n, None), ONCE) for n in (0.01, 3)]
        )

    impossible, possible = search()
    assert (impossible.max_concurrency, impossible.at_capacity) == (0, None)
    assert possible.max_concurrency > 0
    monkeypatch.setattr(os, "sched_getaffinity", lambda _pid: {0})
    assert search() == [impossible, possible]


def test_a_range_is_wider_if_estimated_near_a_cliff_on_an_untimed_gpu_and_where_resamples_differ():
    def point(rate, wait):
        waits = {"ttft_mean_seconds": wait, "ttft_p95_seconds": wait}
        return predicted(rate, prompt_share={"gpu": 0.9, "restored": 0, "computed": 0.1}, **waits)

    def slowest(basis, next_point, gpu="h100", resamples=()):
        costs = estimate(size_model(find_model(LLAMA_8B), 1, gpu=GPUS[gpu]).geometry)
        return ranges({10: point(1, 1), 13: next_point}, 10, resamples, doubt(basis, costs)).requests_per_second[0]

    flat, cliff = point(1.3, 1), point(0.3, 30)
    assert slowest("estimated", cliff) < 0.3 < slowest("estimated", flat) < slowest("calibrated", flat) < 1
    steady = point(1.3 * 1.3, 1)
    assert slowest("estimated", steady, "h20") < slowest("estimated", steady) == slowest("estimated", steady, "h200")
    assert slowest("estimated", steady, resamples=[point(1, 1), point(2, 1)]) < 0.5


def test_a_capacitys_range_is_wider_where_the_wait_rises_slowly():
    def span(*waits):
        curve = [
            Point(concurrency=n, ttft_p95_seconds=wait, requests_per_second=1)
            for n, wait in zip((20, 100, 105, 400), waits)
        ]
        found = Capacity(max_concurrency=100, first_failing_concurrency=105, curve=curve)
        return capacity_range(found, sweeps.Targets(10, None), Doubt(1.15, 1.3))

    assert span(1, 5, 50, 500) == (86, 120)
    low, high = span(7, 9.9, 10.1, 15)
    assert (low < 50, high > 200) == (True, True)


@pytest.mark.parametrize(
    ("product", "name"),
    [
        ("NVIDIA H100 80GB HBM3", "h100"),
        ("NVIDIA-H200", "h200"),
        ("NVIDIA-A100-SXM4-80GB", "a100"),
        ("NVIDIA A100-PCIE-40GB", "a100-pcie-40gb"),
        ("NVIDIA A100-SXM4-40GB", "a100-40gb"),
        ("NVIDIA A100 80GB PCIe", "a100-pcie"),
        ("H100 PCIe", "h100-pcie"),
        ("NVIDIA-H100-NVL", "h100-nvl"),
        ("H200 NVL", "h200-nvl"),
        ("NVIDIA H100 96GB HBM3", None),
        ("L40S PCIe", "l40s"),
        ("NVIDIA L40S", "l40s"),
        ("NVIDIA L40", None),
        ("NVIDIA GH200 480GB", "gh200"),
        ("NVIDIA GH200 144G HBM3e", "gh200-144g"),
        ("NVIDIA B200", "b200"),
        ("NVIDIA GB200", None),
        ("NVIDIA B300 SXM6 AC", "b300"),
        ("NVIDIA H20", "h20"),
        ("NVIDIA H20-3e", "h20-3e"),
        ("NVIDIA L4", "l4"),
        ("NVIDIA RTX PRO 6000 Blackwell Server Edition", "rtx-pro-6000"),
        ("NVIDIA-RTX-PRO-6000-Blackwell-Workstation-Edition", "rtx-pro-6000-workstation"),
        ("NVIDIA RTX PRO 6000 Blackwell Max-Q Workstation Edition", "rtx-pro-6000-max-q"),
        ("NVIDIA RTX 6000 Ada Generation", None),
        ("NVIDIA RTX A1000", None),
    ],
)
def test_a_product_name_is_one_gpu(product, name):
    assert [key for key, gpu in GPUS.items() if gpu.matches(product)] == ([name] if name else [])


def test_each_gpus_own_name_selects_it():
    assert [checked(gpu=name).gpu for name in GPUS] == list(GPUS)


def test_each_gpu_has_its_own_room_speed_and_steps():
    stated = checked(gpu='{"memory": "96Gi", "tflops": "2000", "memory_bytes_per_second": "8TB/s"}').gpu_spec
    gpus = [GPUS["l40s"], GPUS["a100"], GPUS["h100"], stated, checked(gpu="H200").gpu_spec]
    models = [size_model(find_model(LLAMA_8B), 1, gpu=gpu) for gpu in gpus]
    rooms, costs = [model.headroom.kv_tokens for model in models], [estimate(model.geometry) for model in models]
    assert rooms[0] < min(rooms[1:3]) < rooms[3] < rooms[4]
    assert costs[1].recompute(50_000) > 2 * costs[2].recompute(50_000) > 3 * costs[3].recompute(50_000)
    assert [model.geometry.step_tokens for model in models] == [2048, 2048, 8192, 8192, 8192]
    assert (costs[3].basis, stated.matches("anything")) == ("stated", True)
    assert read_geometry(json.loads(json.dumps(plain(models[3].geometry)))) == models[3].geometry


def test_larger_blocks_are_advised_only_where_the_engine_caps_restores():
    geometry = geometry_of(LLAMA_8B, kv_cache_dtype="fp8")
    fast, slow = (tuning(geometry, Storage("recorded", rate, rate), THREADS, []) for rate in (17.8e9, 1.4e9))
    assert (fast.block_tokens, fast.restore_bytes_per_second, fast.basis) == (
        128,
        pytest.approx(2**23 / (2**23 / 17.8e9 + 0.057e-3)),
        "estimated",
    )
    assert fast.default_restore_bytes_per_second == pytest.approx(2**20 / 0.18e-3)
    assert (slow.block_tokens, slow.gain) == (16, 1)
    # The default is vLLM's, whatever this run was given.
    tuned = geometry_of(LLAMA_8B, kv_cache_dtype="fp8", block_size=64)
    assert tuning(tuned, Storage("recorded", 17.8e9, 17.8e9), THREADS, []) == fast


def test_a_sweep_picks_the_smallest_change_that_is_fastest_and_keeps_the_writes():
    points = [(1, 32, 2e9, 1e9), (1, 64, 2.1e9, 1e9), (2, 64, 4e9, 1e9), (4, 64, 4.2e9, 1e9), (8, 16, 9e9, 1e8)]
    sweep = [SweepPoint(factor * 2**21, *rest) for factor, *rest in points]
    best = tuning(geometry_of(LLAMA_8B), Storage("probe", 2e9, 1e9), THREADS, sweep)
    assert [getattr(best, key) for key in ("block_tokens", "read_threads", "write_threads", "swept")] == [
        32,
        32,
        32,
        True,
    ]


@pytest.mark.parametrize(
    ("model", "factors"),
    [("google/gemma-4-31B-it", [1]), ("Qwen/Qwen3.6-35B-A3B", [1]), ("openai/gpt-oss-120b", [1, 2, 4, 8])],
)
def test_only_blocks_that_the_model_allows_are_probed_and_within_the_room_checked(model, factors):
    geometry = geometry_of(model, tensor_parallel=2)
    shape = sweep_shape(geometry, Shape(geometry.file_bytes, 2**31, 8, 16, 16))
    assert sorted({size // geometry.file_bytes for size, _threads in shape.sweep}) == factors
    assert all(each.files * each.file_bytes <= shape.files * shape.file_bytes for each in shape.sweep_shapes())
    assert all(size * threads <= shape.threads * shape.file_bytes for size, threads in shape.sweep)
    assert replace(shape, seconds=600).sweep_shapes()[0].seconds * 2 * len(shape.sweep) < 5 * 600


@pytest.mark.parametrize(
    ("changes", "words"),
    [({"shrunk_from_tokens": 50_600}, "from a mean of 50,600 tokens to"), ({"dropped_requests": 10**6}, "left out")],
)
def test_no_purchase_rests_on_a_workload_that_was_made_to_fit(site, changes, words):
    lighter = {**site, "trace": site["trace"] | changes}
    buying = with_capacities(lighter, 16, 10, 30, 40)["recommendation"]["purchase"]
    assert (buying["decision"], words in buying["reasons"][1]) == ("cannot_tell", True)


def test_a_shrunk_workloads_headline_gives_both_sizes_and_the_report_names_another_host(tmp_path):
    given = {"model": LLAMA_8B, "max_context": 40_960, "concurrency": 2, "duration": 20, "sizing": False, "tiers": []}
    assess(replace(checked(tmp_path, **given), play=Play("gpu01", host_is_controller=False)), check_mode=False)
    publish(tmp_path, check_mode=False)
    results = json.loads((tmp_path / "results.json").read_text())
    assert "shrunk from a mean of 50,600 tokens to 15,812" in results["recommendation"]["headline"]
    assert (results["run"]["host"], "on gpu01" in (tmp_path / "report.html").read_text()) == ("gpu01", True)
