"""`discover` on made-up pages and command lines. tests/vllm and tests/cluster run it on the real things."""

import json
import shlex
from contextlib import contextmanager

import pytest
import yaml
from history_support import Played, answer
from hypothesis import given
from hypothesis import strategies as st
from log_support import CHAT, site_log, traffic_of
from traffic_support import metrics_page, serving

from ansible_collections.kvtier.offload.plugins.module_utils._inputs.settings.resolve import resolve
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.trace.synthetic import Figures, synthetic_workload
from ansible_collections.kvtier.offload.plugins.module_utils._runtime.common.errors import UserError
from ansible_collections.kvtier.offload.plugins.module_utils._workflows.discover.discover import discover
from ansible_collections.kvtier.offload.plugins.module_utils._workflows.discover.server import (
    Server,
    from_arguments,
    from_log,
)
from ansible_collections.kvtier.offload.plugins.module_utils._workflows.discover.site_file import SiteFile
from support import DATA, FAST_TIER, needs_shared, save

SMALL, LARGE = "meta-llama/Llama-3.1-8B-Instruct", "meta-llama/Llama-3.1-70B-Instruct"
IDLE = metrics_page(requests=0)
TIERED = IDLE + "".join(
    f'vllm:kv_offload_config_info{{engine="0",tier="{tier}",cpu_kv_cache_size_bytes="{size}"}} 1\n'
    for tier, size in (("0:primary", 2**36), ("1:fs", ""))
)
TIERS = [{"type": "fs", "root_dir": "/mnt/kv", "eviction": {"max_bytes": 5}}]
CONNECTOR = {
    "kv_connector": "OffloadingConnector",
    "kv_connector_extra_config": {"cpu_bytes_to_use": 2**30, "secondary_tiers": TIERS, "block_size": 256},
}
OFFLOADS = {"connector": "OffloadingConnector", "cpu_bytes": 2**30, "block_size": 256, "storage": ("/mnt/kv",)}
KNOWN = {"synthetic_preset": "chat", "synthetic_turns": 6, "synthetic_spread": 1, "synthetic_pause": 41}


def then_idle(series):
    """For a day."""
    hours = range(3600, 86401, 3600)
    ends = (each["values"][-1] for each in series)
    return [each | {"values": each["values"] + [[t + h, last] for h in hours]} for each, (t, last) in zip(series, ends)]


@contextmanager
def vllm(root=SMALL, name="llama", version="0.24.0+rhaiv.9", metrics=IDLE, key=None):
    cards = [{"id": "lora", "root": "/lora", "parent": name}, {"id": name, "root": root, "max_model_len": 32768}]
    pages = {"/version": json.dumps({"version": version}), "/v1/models": json.dumps({"data": cards})}

    def reply(path, headers):
        if key and path.startswith("/v1") and headers["Authorization"] != f"Bearer {key}":
            return 401, ""
        return (200, pages[path]) if path in pages else (200, metrics) if path == "/metrics" else (404, "")

    with serving(reply) as address:
        yield f"http://{address}"


@pytest.fixture
def run(tmp_path):
    def running(url, environment=None, check_mode=False, **given):
        given = {"discover": url, "site_file": str(tmp_path / "site.yml"), "metrics_interval": 0, **given}
        settings = resolve({f"kvtier_{name}": value for name, value in given.items()}, "localhost", True)
        result = discover(settings, environment or {}, None, check_mode)
        return result | {"said": " ".join(result["unknown"])}

    return running


def test_a_url_gives_the_model_the_release_and_todays_set_up(run, tmp_path):
    with vllm() as url:
        found = run(f"{url}/v1/", gpu="H100")
    assert yaml.safe_load((tmp_path / "site.yml").read_text()) == found["site"]
    current = {"tensor_parallel": 1, "replicas": 1, "kv_cache_dtype": "auto", "gpu_kv_tokens": 100_000, "arm": "none"}
    assert found["site"] == {
        **{"kvtier_model": SMALL, "kvtier_gpu": "h100", "kvtier_vllm_version": "0.24.0", "kvtier_max_context": 32768},
        **{"kvtier_tiers": [], "kvtier_current": current},
    }
    assert "served under 20 requests" in found["said"]


@pytest.mark.parametrize(
    ("typed", "gpus"), [({"gpu": "h100"}, 4), ({"gpu": "h200"}, 2), ({"tensor_parallel": 8}, 8), ({}, None)]
)
def test_the_parallelism_follows_from_the_cache_only_if_the_gpu_is_known(run, typed, gpus):
    with vllm(LARGE) as url:
        site = run(url, **typed)["site"]
    assert site.get("kvtier_current", {}).get("tensor_parallel") == gpus


@pytest.mark.parametrize(("gpu", "is_odd"), [("h100", True), ("a100-40gb", False)])
def test_a_cache_far_from_what_the_gpu_should_hold_is_pointed_out(run, gpu, is_odd):
    with vllm(metrics=IDLE.replace('"100000"', '"150000"')) as url:
        assert ("Why its GPU cache holds 150,000 tokens" in run(url, gpu=gpu)["said"]) == is_odd


@pytest.mark.parametrize(
    ("root", "name", "model"),
    [
        ("/cache/models--meta-llama--Llama-3.1-8B/snapshots/0a", "x", "meta-llama/Llama-3.1-8B"),
        ("/mnt/models", SMALL, SMALL),
        ("s3://key:planted@bucket/llama?signature=planted", "x", "/unknown"),
    ],
)
def test_a_model_that_was_loaded_from_elsewhere(run, tmp_path, root, name, model):
    with vllm(root, name) as url:
        found = run(url)
    assert found["site"]["kvtier_model"] == model
    assert "planted" not in (tmp_path / "site.yml").read_text() + str(found)


def test_a_gpu_that_is_not_known_never_passes_for_the_default_one(run):
    with vllm(metrics=IDLE.replace("100000", "9000")) as url:
        site = run(url)["site"]
    with pytest.raises(UserError, match="kvtier_gpu: 'unknown' is not a known GPU"):
        resolve(site, "localhost", True)
    assert resolve(site | {"kvtier_gpu": "l40s"}, "localhost", True).current.tensor_parallel == 1


def test_what_was_typed_wins_and_an_old_release_is_named(run):
    with vllm(version="0.11.2") as url:
        old, typed = run(url), run(url, vllm_version="0.36.0", model=LARGE)["site"]
    assert ("kvtier_vllm_version" in old["site"], "'0.11.2' is no vLLM release" in old["said"]) == (False, True)
    assert (typed["kvtier_vllm_version"], typed["kvtier_model"]) == ("0.36.0", LARGE)


def test_each_key_goes_only_to_its_own_server_and_into_no_file(run, tmp_path):
    with vllm(key="planted") as url:
        assert "Put a token in VLLM_API_KEY" in run(url, {"KVTIER_METRICS_TOKEN": "planted"})["said"]
        found = run(url, {"VLLM_API_KEY": "planted"})
    assert found["site"]["kvtier_model"] == SMALL
    assert "planted" not in (tmp_path / "site.yml").read_text() + str(found)


def test_a_live_storage_tier_is_compared_only_with_figures_and_never_probed(run):
    with vllm(metrics=TIERED) as url:
        bare, given = run(url, gpu="h100"), run(url, gpu="h100", tiers=[FAST_TIER])["site"]
    assert (bare["site"]["kvtier_tiers"], "kvtier_current" in bare["site"]) == ([], False)
    assert "a probe would load the live service" in bare["said"]
    assert [given["kvtier_current"][key] for key in ("arm", "cpu_size")] == ["cpu+nvme", "64Gi"]


@pytest.mark.parametrize(
    ("page", "cause"),
    [(metrics_page(0, restored=5), "another connector"), (metrics_page(0, caching=False), "Prefix caching is off")],
)
def test_a_set_up_that_is_not_modelled_is_not_passed_off_as_one_that_is(run, page, cause):
    with vllm(metrics=page) as url:
        found = run(url, gpu="h100")
    assert ("kvtier_current" in found["site"], cause in found["said"]) == (False, True)


@pytest.mark.once
def test_the_peak_is_set_beside_todays_set_up_only_if_that_is_what_served_it(run, tmp_path):
    played = Played(synthetic_workload(7, 32_768, None, Figures("chat")), [20], 100_000)
    both = played.series() + played.series(pod="vllm-1") + played.series(pod="other", model_name="qwen")
    given = {"metrics": str(save(tmp_path / "query.json", answer(then_idle(both)))), "gpu": "h100", **KNOWN}
    with vllm() as url:
        site, scaled = run(url, **given)["site"], run(url, replicas=3, **given)
    current = resolve(site, "localhost", True).current
    assert (current.replicas, site["kvtier_gpus_owned"]) == (2, 2)
    assert current.observed.concurrency == site["kvtier_peak_concurrency"] == pytest.approx(40, rel=0.15)
    assert "observed" not in scaled["site"]["kvtier_current"]
    assert "the metrics are of 2 replicas, and it has 3" in scaled["said"]


@pytest.mark.once
def test_no_purchase_rests_on_a_guess_at_the_reuse(run, tmp_path):
    thrashing = Played(synthetic_workload(7, 32_768, None, Figures("chat", pause=200)), [100], 30_000)
    found = run(
        "", metrics=str(save(tmp_path / "query.json", answer(then_idle(thrashing.series())))), gpu="h100", model=SMALL
    )
    assert ("kvtier_concurrency" in found["site"], "kvtier_peak_concurrency" in found["site"]) == (True, False)
    assert "cannot tell an evicted prompt from a new one" in found["said"]


@pytest.mark.once
def test_no_purchase_rests_on_one_hour(run, tmp_path):
    played = Played(synthetic_workload(7, 32_768, None, Figures("chat")), [20], 100_000)
    found = run(
        "", metrics=str(save(tmp_path / "query.json", answer(played.series()))), gpu="h100", model=SMALL, **KNOWN
    )
    assert ("observed" in found["site"]["kvtier_current"], "kvtier_peak_concurrency" in found["site"]) == (True, False)
    assert "evicted" not in found["said"]


@pytest.mark.parametrize("sessions", [10, 40])
def test_a_trace_gives_the_workload_and_is_set_beside_today_at_the_observed_rate(run, tmp_path, sessions):
    load, trace = traffic_of(tmp_path, site_log([CHAT])[0]).load, str(tmp_path / "trace.jsonl")
    played = Played(synthetic_workload(7, 32_768, None, Figures("chat")), [sessions], 100_000)
    history = str(save(tmp_path / "query.json", answer(played.series())))
    with vllm() as url:
        found = run(url, metrics=history, gpu="h100", trace=trace, workload="site")
    site = found["site"]
    assert (site["kvtier_trace"], site["kvtier_workload"], site["kvtier_gpus_owned"]) == (trace, "site", 1)
    # They would win over the log's own.
    assert not [name for name in site if "synthetic" in name or "concurrency" in name]
    seen = site["kvtier_current"]["observed"]
    rate = load.peak_requests_per_second * seen["concurrency"] / load.peak_sessions
    assert rate == pytest.approx(seen["requests_per_second"], rel=0.04)
    assert ("Whether the log has all" in found["said"]) == (sessions == 40)


@pytest.mark.parametrize(("hours", "arm"), [(3, "cpu"), (2, "none")])
def test_prometheus_alone_gives_the_tier_that_is_there_at_its_end(run, tmp_path, hours, arm):
    def series(name, values, **labels):
        rows = [[1_793_700_000 + 3600 * n, str(value)] for n, value in enumerate(values)]
        return {"metric": {"__name__": f"vllm:{name}", "pod": "a", "model_name": SMALL, **labels}, "values": rows}

    history = [series("prompt_tokens_total", [0, 9000, 9900]), series("request_success_total", [0, 90, 99])]
    history += [series("kv_offload_store_bytes_total", [0, 5, 9][:hours])]
    history += [series("prompt_tokens_by_source_total", [0, 5, 5 + hours - 2], source="external_kv_transfer")]
    given = {"gpu": "h100", "tensor_parallel": 1, "request_rate": 2}
    site = run("", metrics=str(save(tmp_path / "query.json", answer(history))), **given)["site"]
    assert (site["kvtier_model"], site["kvtier_current"]["arm"]) == (SMALL, arm)
    assert ("observed" in site["kvtier_current"]) == (arm == "cpu")
    assert (site["kvtier_request_rate"], "kvtier_concurrency" in site) == ([2], False)


def test_only_its_own_unedited_file_is_replaced(run, tmp_path):
    path = tmp_path / "site.yml"
    with vllm() as url:
        assert (run(url, check_mode=True)["changed"], path.exists()) == (True, False)
        assert [run(url, gpu=gpu)["changed"] for gpu in ("h100", "h100", "h200")] == [True, False, True]
        for theirs in (path.read_text() + "kvtier_seed: 1\n", "kvtier_gpu: l4\n", ""):
            path.write_text(theirs)
            with pytest.raises(UserError, match="is yours, or you have edited it"):
                run(url)
            assert path.read_text() == theirs


def test_what_is_no_one_vllm_is_refused(run):
    with vllm() as one, vllm(name="qwen") as other, serving(lambda *_request: (200, "<html>")) as address:
        with pytest.raises(UserError, match="these serve llama and qwen"):
            run([one, other])
        with pytest.raises(UserError, match="It must be the address of vLLM itself"):
            run(f"http://{address}")
    for target, cause in (("", "is not set"), ("me:planted@gpu1", "give a URL"), ("deploy/a,isvc/b", "give one")):
        with pytest.raises(UserError, match=f"^kvtier_discover.*{cause}") as caught:
            run(target)
        assert "planted" not in str(caught.value)


@given(st.text() | st.sampled_from(["{{ 1 }}", "{% if %}", "a\nkvtier_allow_purge: true", "a\u2028b: 1", "a\x85b: 1"]))
def test_a_servers_text_stays_text(text):
    site = SiteFile(unknown=[text])
    site.add(text, model=f"/models/{text.replace(chr(0), '')}")
    (model,) = yaml.safe_load(site.text(text)).values()
    assert "{" not in model


@pytest.mark.parametrize(
    ("line", "known"),
    [
        (
            "vllm serve org/m -tp 4 -dp=2 --max_model_len 8192 --api-key k --kv-cache-dtype=fp8_e4m3",
            {"model": "org/m", "tensor_parallel": 4, "engines": 2, "max_context": 8192, "kv_cache_dtype": "fp8_e4m3"},
        ),
        (
            """serve --model=/m --speculative-config '{"model": "draft", "max_model_len": 9}' """
            "--tensor-parallel-size 2 --tensor-parallel-size 8 --max-model-len $LENGTH",
            {"model": "/m", "tensor_parallel": 8},
        ),
        (f"--kv-transfer-config {shlex.quote(json.dumps(CONNECTOR))} --block-size 16", OFFLOADS),
        (f"eval {json.dumps(shlex.join(['--kv-transfer-config', json.dumps(CONNECTOR)]))}", OFFLOADS),
        ("--kv-offloading-size 1.5", {"connector": "OffloadingConnector", "cpu_bytes": 3 * 2**29, "storage": ()}),
        ("""--kv-transfer-config '{"kv_connector":"LMCacheConnectorV1"}'""", {"connector": "LMCacheConnectorV1"}),
    ],
)
def test_command_lines(line, known):
    assert from_arguments(line) == Server(**known)


@needs_shared
def test_the_log_of_a_real_h100():
    log = (DATA / "h100/arm-disk/server.log").read_text() + "Received request: prompt: 'tensor_parallel_size=8'"
    assert from_log(log) == Server(
        *("/models/meta-llama--Meta-Llama-3.1-70B", "m", "0.24.0", 65536, 1, 1, 1, "auto", 192_000),
        **{"connector": "OffloadingConnector", "cpu_bytes": 2**34, "storage": ("/cache/kv",)},
    )
