"""From a vLLM that was started by hand, and real Prometheus, to a report: `make discover`, and then `make assess`."""

import json
import os
import re
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
import yaml
from prometheus_support import free_address, needs_prometheus, prometheus

from ansible_collections.kvtier.offload.plugins.module_utils._inputs.trace.synthetic import Figures, synthetic_workload
from ansible_collections.kvtier.offload.plugins.module_utils._runtime.client.server import Server, token_ids
from ansible_collections.kvtier.offload.tests.vllm import models
from ansible_collections.kvtier.offload.tests.vllm.running import PLUGIN, RELEASES, ROOT, Vllm, program

SESSIONS, SECONDS, CONTEXT, CACHE_TOKENS = 16, 25, 8192, 16_384
CPU_TIER = {
    "kv_connector": "OffloadingConnector",
    "kv_role": "kv_both",
    "kv_connector_extra_config": {"spec_name": "TieringOffloadingSpec", "cpu_bytes_to_use": 2**28},
}


@contextmanager
def by_hand(release, folder, *more):
    address, model = free_address(), models.write(models.FULL, folder / "model")
    command = [program(release), "serve", model, "--host", "127.0.0.1", "--port", address.partition(":")[2], *more]
    command += ["--served-model-name", "chat", "--max-model-len", CONTEXT, "--skip-tokenizer-init"]
    command += ["--load-format", "dummy", "--kv-cache-memory-bytes", 1024 * CACHE_TOKENS]
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("VLLM_")}
    with (folder / "server.log").open("wb") as log:
        process = subprocess.Popen(
            ["setpriv", "--pdeathsig", "TERM", *map(str, command)],
            env={**inherited, "PYTHONPATH": str(PLUGIN), "VLLM_NO_USAGE_STATS": "1", "NOGPU_TOKEN_SECONDS": "0.00002"},
            stdout=log,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
    vllm = Vllm(None, Server(f"http://{address}", "chat", timeout=120), process, folder / "server.log")
    try:
        vllm.wait_for("be healthy", vllm.is_healthy)
        yield vllm, address
    finally:
        vllm.stop()


def play(server):
    """Chats whose history grows. For each request, its prompt's length and that of the one before it."""
    chats = enumerate(synthetic_workload(7, CONTEXT, None, Figures("chat", 4, 1500, 1.5, 0, 4)).conversations)
    end, sent = time.monotonic() + SECONDS, []

    def session(_number):
        for number, requests in chats:
            history, earlier = token_ids(f"chat {number}", CONTEXT, models.VOCABULARY), 0
            for request in requests:
                if time.monotonic() + request.pause > end:
                    return
                time.sleep(request.pause)
                server.complete(history[: request.input_tokens], request.output_tokens)
                sent.append((request.input_tokens, earlier))
                earlier = request.input_tokens

    with ThreadPoolExecutor(SESSIONS) as pool:
        list(pool.map(session, range(SESSIONS)))
    return sent


def make(*words):
    # The make that runs these tests would pass on its own flags.
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("MAKE", "MFLAGS"))}
    done = subprocess.run(["make", *words], cwd=ROOT, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@needs_prometheus
def test_a_report_comes_from_two_addresses_and_the_gpu(release, tmp_path):
    has_tier, path = release != RELEASES[0], tmp_path / "site.yml"
    with by_hand(release, tmp_path, *(("--kv-transfer-config", json.dumps(CPU_TIER)) if has_tier else ())) as (
        vllm,
        address,
    ):
        with prometheus(tmp_path, [{"job_name": "vllm", "static_configs": [{"targets": [address]}]}]) as url:
            vllm.wait_for("be scraped", lambda: "GET /metrics" in vllm.log())
            # The query's first step must come before the first request.
            time.sleep(5)
            sent = play(vllm.server)
            time.sleep(2)
            before = len(vllm.log())
            addresses = (f"kvtier_discover=http://{address}", f"kvtier_metrics={url}")
            print(make("discover", *addresses, "kvtier_gpu=h100", f"kvtier_site_file={path}"))
        assert '"POST' not in vllm.log()[before:]
    site = yaml.safe_load(path.read_text())
    current = site["kvtier_current"]
    observed, prompts, reusable = current.pop("observed"), *map(sum, zip(*sent))
    print(
        path.read_text(),
        f"Sent {len(sent)} prompts of {prompts / len(sent):.0f} tokens, of which {reusable / prompts:.0%} repeat.",
    )
    tier = {"arm": "cpu" if has_tier else "none"}
    assert site.get("kvtier_cpu_size") == ("256Mi" if has_tier else None)
    assert (
        current == {"tensor_parallel": 1, "replicas": 1, "kv_cache_dtype": "auto", "gpu_kv_tokens": CACHE_TOKENS} | tier
    )
    engine = [site[f"kvtier_{name}"] for name in ("model", "vllm_version", "max_context")]
    assert engine == [str(tmp_path / "model"), release, CONTEXT]
    assert site["kvtier_synthetic_context"] == pytest.approx(prompts / len(sent), rel=0.05)
    assert 0 < observed["gpu_hit_ratio"] < reusable / prompts
    assert (observed["restored_ratio"] > 0) == has_tier

    said = " ".join(path.read_text().replace("#", "").split())
    least, most = map(int, re.search(r"reused \((\d+)% to (\d+)% fit", said).groups())
    assert least - 3 <= 100 * reusable / prompts <= most + 3
    fewest, most = map(int, re.search(r"sessions \((\d+) to (\d+) fit", said).groups())
    assert fewest / 1.5 <= SESSIONS <= most * 1.5

    # So small a model serves thousands of sessions, and a replay of the usual length takes minutes.
    print(
        make("assess", f"ARGS=-e @{path}", f"kvtier_results_dir={tmp_path}", "kvtier_run_id=run", "kvtier_duration=30")
    )
    results = json.loads((tmp_path / "run/results.json").read_text())
    assert results["trace"]["mean_input_tokens"] == pytest.approx(prompts / len(sent), rel=0.05)
    (today,) = (plan for plan in results["plans"] if plan["is_current"])
    assert (today["arm"], today["gpus"], results["recommendation"]["provisional"]) == (tier["arm"], 1, True)
    # Half a minute of history is no peak.
    assert results["recommendation"]["purchase"] is None
    report = (tmp_path / "run/report.md").read_text()
    rates = re.search(r"\| Requests a second \| ([\d.]+) \| ([\d.]+) \|", report).groups()
    assert float(rates[1]) == pytest.approx(observed["requests_per_second"], rel=0.01)
    assert 1 / 2 < float(rates[0]) / float(rates[1]) < 2
    assert "**To buy:** Nothing." in report
