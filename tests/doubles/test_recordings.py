"""The double beside real vLLM 0.24.0 on an H100, given the same arguments."""

from __future__ import annotations

import json
import re
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest
from doubles.running import Vllm, until

H100 = Path(__file__).resolve().parents[3] / "shared/data/h100"
pytestmark = pytest.mark.skipif(not H100.is_dir(), reason="the H100 recordings are not at hand")

MODEL = "/models/meta-llama--Meta-Llama-3.1-70B"
PROMPT = {"model": "m", "prompt": list(range(100)), "max_tokens": 4}
# A test cannot count on 16 GiB of /dev/shm.
SMALLER = {"17179869184": "16777216", "17.18 GB": "0.02 GB", "16384 blocks": "16 blocks"}


class Arm:
    def __init__(self, name: str, folder: Path, vllm: Callable[..., Vllm]) -> None:
        self.name, self.model, self.root = name, folder / "model", folder / "kv"
        self.model.mkdir()
        shutil.copy(H100 / "config.json", self.model)
        self.server = vllm(*json.loads(self.recorded("args.json")), VLLM_SERVER_DEV_MODE="1")
        self.server.complete(PROMPT["prompt"])

    def recorded(self, name: str) -> str:
        text = (H100 / self.name / name).read_text()
        for theirs, ours in {MODEL: str(self.model), "/cache/kv": str(self.root), **SMALLER}.items():
            text = text.replace(theirs, ours)
        return text


@pytest.fixture
def arm(request: pytest.FixtureRequest, tmp_path: Path, vllm: Callable[..., Vllm]) -> Arm:
    return Arm(getattr(request, "param", "arm-disk"), tmp_path, vllm)


def documents(body: str) -> list[Any]:
    steady = re.sub(r'"(id|created|system_fingerprint)":("(cmpl|modelperm|vllm)-[^"]*"|\d+)', r'"\1":0', body)
    parts = [part.removeprefix("data: ") for part in steady.split("\n\n")]
    return [json.loads(part) if part.startswith("{") else part for part in parts]


def test_replies(arm: Arm) -> None:
    calls = {
        "stream": ("/v1/completions", {**PROMPT, "stream": True, "stream_options": {"include_usage": True}}),
        "plain": ("/v1/completions", PROMPT),
        "too_long": ("/v1/completions", {**PROMPT, "prompt": [1] * 140000}),
        "bad_model": ("/v1/completions", {**PROMPT, "model": "x"}),
        "models": ("/v1/models",),
        "version": ("/version",),
        "reset": ("/reset_prefix_cache", {}),
    }
    for name, real in json.loads(arm.recorded("http.json")).items():
        ours = arm.server.call(*calls[name])
        assert {**ours, "body": documents(ours["body"])} == {**real, "body": documents(real["body"])}, name


@pytest.mark.parametrize("arm", ["arm-disk", "arm-none"], indirect=True)
def test_metric_names_types_labels_and_buckets(arm: Arm) -> None:
    def series(text: str) -> set[str]:
        return {
            *re.findall(r"(?m)^(vllm:.*|process_start_time_seconds) \S+$", text),
            *re.findall("# TYPE vllm:.*", text),
        }

    arm.server.reset(external=False)
    arm.server.complete(PROMPT["prompt"])
    assert series(arm.server.call("/metrics")["body"]) == series(arm.recorded("metrics.txt"))


@pytest.mark.parametrize("arm", ["arm-disk", "arm-none"], indirect=True)
def test_log_lines(arm: Arm) -> None:
    def lines(log: str) -> set[str]:
        wanted = "non-default args|max model len|KV cache|Maximum concurrency|Creating|Created|SECURITY|Chunked prefill"
        varying = r"pid=\d+|\d\d-\d\d \d\d:\d\d:\d\d|[0-9a-f-]{36}|offload_\d+|'port': \d+, "
        found = [line for line in log.splitlines() if re.search(wanted, line) and "loggers.py" not in line]
        return {re.sub(varying, "", line) for line in found}

    real = lines(arm.recorded("server.log"))
    assert len(real) >= 7
    assert lines(arm.server.log) == real


def test_files(arm: Arm) -> None:
    def layout(paths: list[str]) -> set[str]:
        hashed = (re.sub(r"/(\w{3})/(\w\w)_g0/\1\2[0-9a-f]{59}\.bin$", "/BLOCK", path) for path in paths)
        return {re.sub(r"/kv/[^/]+_[0-9a-f]{12}", "/kv/MODEL", path) for path in hashed}

    until(lambda: len(list(arm.root.rglob("*.bin"))) == 6)
    ours = [*arm.root.iterdir(), *(path for path in arm.root.rglob("*") if path.is_file())]
    assert layout(list(map(str, ours))) == layout(arm.recorded("tier-paths.txt").split())
    (config,) = arm.root.glob(f"{str(arm.model).replace('/', '_')}_*/config.json")
    assert config.read_text() == arm.recorded("tier-config.json").strip()
    assert {path.stat().st_size for path in arm.root.rglob("*.bin")} == {
        json.loads(arm.recorded("files.json"))[1]["bytes"]
    }
