"""Runs the vLLM double for a test."""

from __future__ import annotations

import json
import os
import re
import subprocess
import time
import urllib.error
import urllib.request
from collections.abc import Callable
from pathlib import Path
from typing import Any

BIN = Path(__file__).parent / "bin"
PATIENCE_SECONDS = 120
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def until(holds: Callable[[], Any]) -> Any:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (outcome := holds()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return outcome


def tiering(root: Path, **settings: Any) -> list[str]:
    tiers = [{"type": "fs", "root_dir": str(root)}]
    extra = {"cpu_bytes_to_use": 2**24, "spec_name": "TieringOffloadingSpec", "secondary_tiers": tiers, **settings}
    config = {"kv_connector": "OffloadingConnector", "kv_role": "kv_both", "kv_connector_extra_config": extra}
    return ["--kv-transfer-config", json.dumps(config)]


class Vllm:
    def __init__(self, log: Path, arguments: list[str], variables: dict[str, str]) -> None:
        self.log_file = log
        environment = {"PATH": os.environ["PATH"], "VLLM_DOUBLE_PREFILL_SECONDS": "0", **variables}
        with log.open("w") as output:
            command = [str(BIN / "vllm"), *arguments, "--host", "127.0.0.1", "--port", "0"]
            self.process = subprocess.Popen(command, env=environment, stdout=output, stderr=output)
        until(lambda: "startup complete" in self.log or self.process.poll() is not None)

    @property
    def log(self) -> str:
        return self.log_file.read_text()

    @property
    def region(self) -> Path | None:
        found = re.search(r"Created mmap file (\S+)", self.log)
        return Path(found[1]) if found else None

    def call(self, path: str, body: Any = None, timeout: float = PATIENCE_SECONDS, **headers: str) -> dict[str, Any]:
        (url,) = re.findall(r"Starting vLLM server on (\S+)", self.log)
        request = urllib.request.Request(url + path, None if body is None else json.dumps(body).encode(), headers)
        try:
            reply = DIRECT.open(request, timeout=timeout)
        except urllib.error.HTTPError as refusal:
            reply = refusal
        with reply:
            return {"status": reply.code, "content_type": reply.headers["content-type"], "body": reply.read().decode()}

    def complete(self, prompt: list[int], timeout: float = PATIENCE_SECONDS, **more: Any) -> tuple[list[int], int]:
        """The greedy output, and how many prompt tokens were cached."""
        body = {"prompt": prompt, "max_tokens": 4, "temperature": 0, "return_token_ids": True, **more}
        reply = json.loads(self.call("/v1/completions", body, timeout)["body"])
        return reply["choices"][0]["token_ids"], reply["usage"]["prompt_tokens_details"]["cached_tokens"]

    def reset(self, external: bool) -> None:
        assert self.call(f"/reset_prefix_cache?reset_external={external}", {})["status"] == 200

    def metric(self, pattern: str) -> float:
        return float(re.search(rf"(?m)^vllm:{pattern}\S* (\S+)$", self.call("/metrics")["body"])[1])

    def remove(self) -> None:
        self.process.kill()
        self.process.wait()
        if self.region:
            self.region.unlink(missing_ok=True)
