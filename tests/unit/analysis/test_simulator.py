from dataclasses import astuple, replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ansible_collections.kvtier.offload.plugins.module_utils._analysis.crossover.estimate import estimate
from ansible_collections.kvtier.offload.plugins.module_utils._analysis.simulator.cache import Cache
from ansible_collections.kvtier.offload.plugins.module_utils._analysis.simulator.clock import Clock
from ansible_collections.kvtier.offload.plugins.module_utils._analysis.simulator.configuration import (
    Configuration,
    predict,
)
from ansible_collections.kvtier.offload.plugins.module_utils._analysis.simulator.device import Device, DeviceSpec
from ansible_collections.kvtier.offload.plugins.module_utils._analysis.simulator.footprint import Footprint
from ansible_collections.kvtier.offload.plugins.module_utils._analysis.simulator.job import Jobs
from ansible_collections.kvtier.offload.plugins.module_utils._analysis.simulator.replay import (
    Arrivals,
    Load,
    session_seconds,
)
from ansible_collections.kvtier.offload.plugins.module_utils._analysis.simulator.volume import Volume
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.model.model import size_model
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.model.source import find_model
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.trace.synthetic import synthetic_workload
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.trace.workload import Turn, Workload

GEOMETRY = size_model(find_model("meta-llama/Llama-3.1-70B"), max_context=32_768).geometry
COSTS = estimate(GEOMETRY)
TOKEN = GEOMETRY.bytes_per_token
DISK = DeviceSpec(read_rate=2e10, write_rate=1e10, mixed_read_rate=1e10, mixed_write_rate=5e9)
NONE = Configuration(GEOMETRY, COSTS, gpu_bytes=60_000 * TOKEN)
CPU = replace(NONE, cpu_bytes=100_000 * TOKEN)
TIERED = replace(CPU, device=DISK)
AGENTS = synthetic_workload(7, max_context=32_768, max_pause=10)
LOAD = Load(concurrency=24, duration=200, schedule="agentx", seed=1)


def run(arm, workload=AGENTS, load=LOAD, **changes):
    return predict(arm, workload, replace(load, **changes)).summary


def conversations(*turns):
    workload = Workload(format="weka", block_tokens=64)
    workload.add(list(turns))
    return workload


def ask(tokens, output=1, after=(), pause=0.0, first_id=0):
    return Turn(0, tokens, output, list(range(first_id, first_id + tokens // 64)), after, pause, pause)


def alone(arm, workload, seconds=100):
    return run(arm, workload, Load(1, seconds, "in_order", 0))


def test_a_lone_request_takes_what_the_formula_says_even_in_chunks():
    assert alone(NONE, conversations(ask(20_480))).ttft_mean_seconds == pytest.approx(COSTS.recompute(20_480))


def test_decode_takes_a_step_for_each_token():
    step = COSTS.step(1) + COSTS.decode(1536)
    summary = alone(NONE, conversations(ask(1024, output=1024)), seconds=5000)
    assert 1 / summary.requests_per_second == pytest.approx(COSTS.recompute(1024) + 1023 * step, rel=0.01)


def test_requests_queue_for_the_gpu():
    one, four = (run(NONE, conversations(ask(8192)), Load(n, 100, "in_order", 0)) for n in (1, 4))
    assert four.requests_per_second == pytest.approx(one.requests_per_second, rel=0.05)
    assert four.ttft_mean_seconds == pytest.approx(4 * one.ttft_mean_seconds, rel=0.1)


def test_a_turn_waits_for_its_subagent_and_then_its_pause():
    workload = conversations(ask(64), ask(64, after=(0,), pause=20, first_id=9), ask(128, after=(0, 1), pause=30))
    assert [alone(NONE, workload, seconds).completed for seconds in (19, 49)] == [1, 2]


def test_agentx_skips_time_in_which_the_whole_replay_would_idle():
    workload = conversations(ask(64), ask(128, after=(0,), pause=3600))
    assert run(NONE, workload, Load(1, 100, "agentx", 0)).completed >= 18


def test_an_evicted_prefix_comes_back_from_the_first_tier_that_has_it():
    # The second prompt pushes the first out of a cache that holds only one of them.
    first, second = ask(16_384, output=200), ask(16_384, output=200, after=(0,), first_id=999)
    workload = conversations(first, second, ask(16_384, after=(1,), pause=9), ask(64, after=(2,), pause=999))
    none = replace(NONE, gpu_bytes=16_400 * TOKEN)
    tight, roomy = (replace(none, cpu_bytes=tokens * TOKEN) for tokens in (16_400, 40_000))
    arms = [none, tight, roomy, replace(tight, device=DISK), replace(none, cpu_bytes=12_000 * TOKEN, device=DISK)]
    summaries = [alone(arm, workload) for arm in arms]
    assert [round(summary.prompt_share.restored, 2) for summary in summaries] == [0, 0, 0.33, 0.33, 0]
    # Write-through: both prompts are written, once each, and only the one that is needed is read.
    traffic = summaries[3].storage
    assert (traffic.written_bytes, traffic.read_bytes) == pytest.approx((32_768 * TOKEN, 16_384 * TOKEN))


def test_the_tail_of_a_prompt_is_evicted_before_its_head_and_never_while_held():
    cache, prompt = Cache(4), [(1, 1), (2, 1), (3, 1)]
    cache.hold(prompt)
    assert cache.available == 1
    cache.release(prompt)
    cache.hold([(7, 2)])
    assert cache.run_length(prompt) == 2


def test_reads_queue_and_share_the_device_with_writes():
    clock, ends = Clock(), {}
    device = Device(clock, DeviceSpec(read_rate=10, write_rate=4, mixed_read_rate=5, mixed_write_rate=2))
    for name, submit, size in (("first", device.read, 10), ("second", device.read, 20), ("write", device.write, 8)):
        submit(size, lambda name=name: ends.update({name: clock.now}))
    clock.run()
    assert ends == pytest.approx({"first": 2, "write": 4, "second": 5})


def test_under_pressure_each_tier_adds_throughput_but_not_once_full():
    none, cpu, tiered = (
        run(arm).requests_per_second for arm in (NONE, replace(CPU, cpu_bytes=250_000 * TOKEN), TIERED)
    )
    full = run(replace(TIERED, device=replace(DISK, capacity=1e9, evicts=False)))
    assert none * 1.2 < cpu
    assert none * 1.5 < tiered
    assert full.storage.filled
    assert full.requests_per_second < tiered / 1.3


def test_a_tier_that_evicts_keeps_its_gain_where_one_that_fills_up_loses_it():
    endless = run(TIERED)
    bounded = replace(DISK, capacity=0.6 * endless.storage.written_bytes)
    ours, stock = (run(replace(TIERED, device=replace(bounded, evicts=evicts))) for evicts in (True, False))
    assert ours.storage.written_bytes - ours.storage.evicted_bytes <= bounded.capacity + 2**30
    assert (ours.storage.filled, stock.storage.filled) == (False, True)
    assert ours.requests_per_second > 0.9 * endless.requests_per_second > stock.requests_per_second


def test_a_volume_evicts_what_was_used_longest_ago_and_asks_for_a_hot_file_again():
    volume, (a, b, c) = Volume(2, evicts=True), [(key, 1.0) for key in range(3)]
    volume.add(volume.claim([a, b]))
    assert volume.use([a]) == []
    volume.add(volume.claim([a, c]))
    assert (list(volume.files), volume.use([a, b]), volume.offered_bytes) == ([0, 2], [b], 3)


def test_replicas_of_a_node_share_its_device_but_not_their_files():
    def storage(**more):
        return run(replace(TIERED, replicas=2, device=DeviceSpec(2e9, 1e9, 1e9, 5e8, **more)), concurrency=48).storage

    apart, together = storage(), storage(replicas_per_node=2)
    assert (apart.devices, together.devices, storage(shared=True).devices) == (2, 2, 1)
    assert together.read_bytes_per_second <= 2e9
    assert together.read_bytes_per_second < 0.75 * apart.read_bytes_per_second


def test_an_endless_gpu_cache_leaves_nothing_to_gain():
    none, cpu, tiered = (run(replace(arm, gpu_bytes=1e18)) for arm in (NONE, CPU, TIERED))
    for name in ("requests_per_second", "ttft_mean_seconds", "ttft_p95_seconds"):
        assert getattr(cpu, name) == pytest.approx(getattr(none, name))
    assert astuple(cpu.prompt_share) == pytest.approx(astuple(none.prompt_share))
    assert tiered.prompt_share.restored == 0
    assert tiered.requests_per_second == pytest.approx(none.requests_per_second, rel=0.1)


def test_a_trace_with_no_reuse_gains_nothing():
    none, tiered = (run(arm, conversations(ask(8192, output=50))) for arm in (NONE, TIERED))
    assert tiered.prompt_share.computed == 1
    assert tiered.requests_per_second <= none.requests_per_second


def test_two_replicas_serve_twice_the_load_and_can_share_one_tier():
    one, two = run(TIERED), run(replace(TIERED, replicas=2), concurrency=48)
    assert two.requests_per_second == pytest.approx(2 * one.requests_per_second, rel=0.3)
    shared = run(replace(TIERED, replicas=2, device=replace(DISK, shared=True)), concurrency=48)
    assert (two.storage.devices, shared.storage.devices) == (2, 1)
    assert shared.prompt_share.computed < two.prompt_share.computed


@settings(max_examples=40)
@given(
    model=st.sampled_from(["meta-llama/Llama-3.1-8B", "google/gemma-4-31B-it", "Qwen/Qwen3.6-35B-A3B"]),
    gpu_requests=st.floats(1, 6),
    cpu_bytes=st.sampled_from([0, 1e8, 4e9, 1e11]),
    device=st.sampled_from([None, DISK, DeviceSpec(3e8, 1e8, 1e8, 5e7, 0.1, 1e-4, 1e10, True)]),
    replicas=st.integers(1, 3),
    load=st.builds(Load, st.integers(1, 12), st.just(60), st.sampled_from(["agentx", "in_order"]), st.integers(0, 9)),
)
def test_any_set_up_makes_progress_adds_up_and_repeats(model, gpu_requests, cpu_bytes, device, replicas, load):
    geometry = size_model(find_model(model), max_context=32_768).geometry
    gpu_bytes = gpu_requests * geometry.gpu_bytes_per_request(32_768)
    arm = Configuration(geometry, estimate(geometry), gpu_bytes, replicas, cpu_bytes, device)
    summary = run(arm, load=load)
    shares = summary.prompt_share
    assert sum(astuple(shares)) == pytest.approx(1)
    assert min(astuple(shares)) >= 0
    assert shares.gpu + shares.restored <= summary.reusable_share + 1e-9
    assert summary.unfinished <= load.concurrency
    assert summary == run(arm, load=load)


def test_the_newest_request_is_preempted_when_answers_outgrow_the_cache():
    workload, load = conversations(ask(4096, output=4000)), Load(2, 400, "in_order", 0)
    tight, roomy = (run(replace(NONE, gpu_bytes=tokens * TOKEN), workload, load) for tokens in (12_000, 17_000))
    assert (tight.preemptions > 0, roomy.preemptions) == (True, 0)
    # Both prompts fit, so both are admitted at once, and the loss shows between tokens.
    assert tight.inter_token_p95_seconds > 1.3 * roomy.inter_token_p95_seconds
    assert 0 < tight.completed < roomy.completed


def test_pending_writes_hold_the_cpu_tiers_slots():
    workload, roomy = conversations(ask(8192, output=50)), replace(NONE, cpu_bytes=20_000 * TOKEN)
    stuck, flowing = (alone(replace(roomy, device=DeviceSpec(1e10, rate, 1e10, rate)), workload) for rate in (1, 1e10))
    assert stuck.storage.offered_bytes == 16_384 * TOKEN
    assert flowing.storage.offered_bytes > 10 * stuck.storage.offered_bytes


def test_the_engines_cost_for_each_file_caps_a_fast_device():
    clock, ends = Clock(), []
    device = Device(clock, DeviceSpec(100, 100, 50, 50, engine_rate=10))
    device.read(10, lambda: ends.append(clock.now))
    device.write(20, lambda: ends.append(clock.now))
    assert device.engine_load(0) == (1, 2)
    clock.run()
    assert ends == pytest.approx([2, 3])


def test_replicas_divide_a_shared_device_and_a_larger_fleet_leaves_them_less():
    def ends(**more):
        clock, found = Clock(), []
        device = Device(clock, DeviceSpec(10, 10, 5, 5, shared=True, **more), replicas=2)
        for replica in (0, 1):
            device.read(10, lambda: found.append(clock.now), replica)
        clock.run()
        return found

    assert [ends(), ends(nodes=2), ends(portion=0.5)] == [[2, 2], [1, 1], [4, 4]]


@pytest.mark.parametrize(("model", "waste"), [("google/gemma-4-31B-it", 4), ("Qwen/Qwen3.6-35B-A3B", 1.1)])
def test_a_hybrid_stores_and_reads_back_more_than_it_needs(model, waste):
    geometry = size_model(find_model(model), 2, max_context=65_536).geometry
    turns = [ask(32_768, 50), *(ask(32_768, 50, (n,), 5, 999 * (n + 1)) for n in range(3)), ask(33_792, 1, (3,), 5)]
    workload, stored = conversations(*turns, ask(64, after=(4,), pause=999)), geometry.files_stored(32_768)
    arm = Configuration(
        geometry,
        estimate(geometry),
        geometry.gpu_bytes_per_request(34_000),
        1,
        1.2 * stored * geometry.file_bytes,
        DISK,
    )
    summary = alone(arm, workload)
    assert summary.prompt_share.restored == pytest.approx(0.2, abs=0.01)
    assert summary.storage.read_bytes > waste * geometry.files_needed(32_768) * geometry.file_bytes


def test_a_window_model_hits_only_where_the_last_window_is_still_cached():
    geometry = size_model(find_model("google/gemma-4-31B-it"), 2, max_context=65_536).geometry
    arm = Configuration(geometry, estimate(geometry), geometry.gpu_bytes_per_request(65_536))

    def hit(tokens):
        workload = conversations(ask(49_152), ask(tokens, after=(0,)), ask(64, after=(1,), pause=999))
        return alone(arm, workload).prompt_share.gpu

    assert (hit(49_216), hit(8192)) == (pytest.approx(0.5, abs=0.01), 0)


@pytest.mark.parametrize(
    ("arm", "concurrency", "bottleneck"),
    [
        (replace(NONE, gpu_bytes=1e13), 2, "none"),
        (NONE, 24, "gpu_cache"),
        (CPU, 24, "cpu_size"),
        (replace(TIERED, device=DeviceSpec(5e8, 1e10, 5e8, 1e10)), 24, "storage_read"),
        (replace(TIERED, device=DeviceSpec(1e10, 1e7, 1e10, 1e7)), 24, "storage_write"),
        (replace(TIERED, device=replace(DISK, capacity=1e9)), 24, "storage_size"),
        (replace(TIERED, device=replace(DISK, engine_rate=1e9)), 24, "engine"),
    ],
)
def test_the_bottleneck_is_the_part_that_was_made_small(arm, concurrency, bottleneck):
    assert run(arm, concurrency=concurrency).bottleneck == bottleneck


@pytest.mark.parametrize("rate", [0.5, 4])
def test_requests_at_a_rate_queue_as_pollaczek_and_khinchine_say(rate):
    """One prompt fills a step, so this is an M/D/1 queue."""
    costs = replace(COSTS.slowed(0.15 / COSTS.prefill(8192)), request_seconds=0, request_seconds_per_token=0)
    load = Load(1, 4000 / rate, "in_order", 1, session_rate=rate)
    summary, busy = run(replace(NONE, costs=costs), conversations(ask(8192)), load), 0.15 * rate
    assert summary.requests_per_second == pytest.approx(rate, rel=0.05)
    assert summary.ttft_mean_seconds == pytest.approx(0.15 * (1 + busy / (2 - 2 * busy)), rel=0.1)


def test_a_rate_that_cannot_be_served_leaves_a_bounded_queue():
    summary = run(NONE, session_rate=10)
    assert summary.requests_per_second < 5
    assert 200 < summary.unfinished < 1000


def test_a_resampled_trace_shares_no_cache_between_draws_of_one_conversation():
    summary = run(NONE, conversations(ask(1024)), Load(4, 20, "agentx", 1, is_resampled=True))
    assert summary.prompt_share.computed == 1


def test_a_rate_keeps_the_sessions_that_littles_law_gives():
    clock, live = Clock(), []
    sessions = round(session_seconds(AGENTS, Load(1, 1, "agentx", 1), lambda _request: 10))

    def serve(job):
        live.append(replay._sessions)
        clock.after(10, lambda: job.done(job))

    load = Load(sessions, 3000, "agentx", 1, session_rate=1 / sessions)
    replay = Arrivals(clock, AGENTS, Jobs(AGENTS, Footprint(GEOMETRY)), load, serve)
    replay.start()
    clock.run()
    assert sum(live) / len(live) == pytest.approx(sessions, rel=0.12)
