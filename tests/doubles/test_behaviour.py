"""The double's caches, traps and faults."""

from __future__ import annotations

import json
import os
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest
from doubles.running import BIN, Vllm, tiering, until

Serve = Callable[..., Vllm]

PROMPT = list(range(1000, 1200))
CACHED = 192


def stored(server: Vllm, root: Path, files: int = CACHED // 16) -> list[int]:
    output, cached = server.complete(PROMPT)
    assert cached == 0
    until(lambda: len(list(root.rglob("*.bin"))) == files)
    return output


@pytest.mark.parametrize("block_size", [16, 64])
def test_every_tier_gives_the_same_output_until_a_bit_flips(serve: Serve, tmp_path: Path, block_size: int) -> None:
    server = serve(*tiering(tmp_path, block_size=block_size))
    output = stored(server, tmp_path, CACHED // block_size)
    assert server.complete(PROMPT) == (output, CACHED)
    file = next(tmp_path.rglob("*.bin"))
    data = bytearray(file.read_bytes())
    assert len(data) == block_size * 1024
    server.reset(external=True)
    assert server.complete(PROMPT) == (output, CACHED)

    data[-1] ^= 1
    file.write_bytes(data)
    server.reset(external=False)
    assert server.complete(PROMPT) == (output, CACHED)
    server.reset(external=True)
    damaged, cached = server.complete(PROMPT)
    assert (damaged != output, cached) == (True, CACHED)
    assert server.complete(PROMPT, cache_salt="new") == (output, 0)
    assert server.metric('prompt_tokens_by_source_total.*"external_kv_transfer"') == 3 * CACHED
    assert server.metric("prefix_cache_queries_total") > server.metric("prompt_tokens_total")


@pytest.mark.parametrize(("variables", "cached"), [({"PYTHONHASHSEED": "0"}, CACHED), ({}, 0)])
def test_replicas_share_only_with_a_seed(serve: Serve, tmp_path: Path, variables: dict[str, str], cached: int) -> None:
    output = stored(serve(*tiering(tmp_path), **variables), tmp_path)
    assert serve(*tiering(tmp_path), **variables).complete(PROMPT) == (output, cached)


def test_the_gpu_evicts_the_oldest_tail_first(serve: Serve) -> None:
    server = serve("--max-model-len", "256", "--num-gpu-blocks-override", "20")
    server.complete(PROMPT)
    server.complete(PROMPT, cache_salt="other")
    assert server.complete(PROMPT)[1] == (20 - 13) * 16


def test_an_unreadable_file_hangs_its_request_alone(serve: Serve, tmp_path: Path) -> None:
    server = serve(*tiering(tmp_path))
    output = stored(server, tmp_path)
    server.reset(external=True)
    next(tmp_path.rglob("*.bin")).write_bytes(b"")
    with pytest.raises(OSError, match="timed out"):
        server.complete(PROMPT, timeout=0.6)
    until(lambda: "block I/O failed" in server.log and server.metric("num_requests_waiting{") == 0)
    assert server.complete(PROMPT)[0] == output


def test_a_failed_store_is_only_logged(serve: Serve, tmp_path: Path) -> None:
    server = serve(*tiering(tmp_path / "kv"))
    (folder,) = (tmp_path / "kv").iterdir()
    Path(f"{folder}_r0").touch()
    assert server.complete(PROMPT)[1] == 0
    until(lambda: "block I/O failed" in server.log)


def test_tiers_are_ignored_without_the_tiering_spec(serve: Serve, tmp_path: Path) -> None:
    server = serve(*tiering(tmp_path / "kv", spec_name="CPUOffloadingSpec", unheard_of=1))
    server.complete(PROMPT)
    server.reset(external=False)
    assert server.complete(PROMPT)[1] == CACHED
    assert not (tmp_path / "kv").exists()
    assert not server.region


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"cpu_bytes_to_use": None}, "cpu_bytes_to_use must be specified"),
        ({"cpu_bytes_to_use": "1Gi"}, "invalid literal"),
        ({"cpu_bytes_to_use": 2**50}, "Bad address"),
        ({"block_size": 24}, "multiple"),
        ({"store_threshold": 2}, "store_threshold is not supported"),
        ({"secondary_tiers": [{"type": "fs_python"}]}, "Unknown secondary tier type"),
        ({"secondary_tiers": [{"type": "fs", "root_dir": "kv", "locality": "LOCAL"}]}, "unexpected keyword"),
    ],
)
def test_bad_connector_settings(serve: Serve, tmp_path: Path, settings: dict[str, Any], complaint: str) -> None:
    server = serve(*tiering(tmp_path, **settings))
    assert server.process.returncode == 1
    assert complaint in server.log


@pytest.mark.parametrize(
    "words", [["--unheard-of"], ["--kv-transfer-config", '{"kv_connector": "OffloadingConnector"}']]
)
def test_bad_arguments(serve: Serve, words: list[str]) -> None:
    assert serve(*words).process.returncode == 2


def test_chat_a_key_and_no_dev_mode(serve: Serve) -> None:
    server = serve(VLLM_API_KEY="key", VLLM_SERVER_DEV_MODE="0")
    body = {"messages": [{"role": "user", "content": "hello"}], "max_completion_tokens": 3}
    assert server.call("/v1/chat/completions", body)["status"] == 401
    reply = json.loads(server.call("/v1/chat/completions", body, Authorization="Bearer key")["body"])
    assert len(reply["choices"][0]["message"]["content"]) == 3
    assert reply["usage"]["prompt_tokens"] == len("user\nhelloassistant\n") + 3
    assert server.call("/reset_prefix_cache", {})["status"] == 404


def test_only_a_clean_end_frees_shared_memory_and_any_frees_the_gpus(serve: Serve, tmp_path: Path) -> None:
    state = {"VLLM_DOUBLE_STATE": str(tmp_path / "gpus")}

    def busy() -> list[str]:
        query = [BIN / "nvidia-smi", "--query-gpu=index,memory.used", "--format=csv,noheader,nounits"]
        rows = subprocess.check_output(query, env={**os.environ, **state}, text=True).splitlines()
        return [row[0] for row in rows if not row.endswith(", 0")]

    stopped = serve(*tiering(tmp_path), "--tensor-parallel-size=2", CUDA_VISIBLE_DEVICES="2,5", **state)
    crashed = serve(*tiering(tmp_path), **state)
    assert busy() == ["0", "2", "5"]
    assert "Free memory on device" in serve(**state).log
    stopped.process.terminate()
    with pytest.raises(ConnectionError):
        crashed.complete([32000])
    assert (stopped.process.wait(), crashed.process.wait()) == (0, 1)
    assert (stopped.region.exists(), crashed.region.exists()) == (False, True)
    assert busy() == []


def test_faults(serve: Serve, tmp_path: Path) -> None:
    faults = {"VLLM_DOUBLE_CRASH_AFTER": "2", "VLLM_DOUBLE_CRASH_IF": "root_dir", "VLLM_DOUBLE_CORRUPT": "1"}
    spared, doomed = serve(**faults), serve(*tiering(tmp_path), **faults)
    output = stored(doomed, tmp_path)
    doomed.reset(external=True)
    assert doomed.complete(PROMPT)[0] != output
    with pytest.raises(ConnectionError):
        doomed.complete(PROMPT)
    assert [spared.complete(PROMPT)[0] for _unused in range(3)] == [output] * 3
