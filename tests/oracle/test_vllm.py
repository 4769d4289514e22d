"""Real vLLM 0.24.0 takes the arguments that we render, builds our tiers from them, and agrees on the file size."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from ansible_collections.kvtier.offload.plugins.module_utils._serve.manifests import for_eval
from support import DATA, LLAMA, ROOT, needs_shared, save, service_for, through_kserve


def published(name):
    return pytest.param(DATA / f"model-configs/{name}.json", {}, id=name, marks=needs_shared)


@pytest.mark.parametrize(
    ("config", "settings"),
    [
        pytest.param(None, {"kv_cache_dtype": "fp8", "block_size": 256}, id="llama-fp8-256"),
        published("Qwen--Qwen3.6-35B-A3B"),
        published("google--gemma-4-31B-it"),
    ],
)
def test_vllm_builds_our_tiers(config, settings, tmp_path):
    model = save(tmp_path / "model/config.json", config.read_text() if config else LLAMA).parent
    roots = [tmp_path / "it's a $(tier)", tmp_path / "{{shared}}"]
    service = service_for(
        model=str(model),
        weights="pvc://weights",
        tensor_parallel=1,
        gpu_kv_tokens=32768,
        max_context=8192,
        cpu_size="64Mi",
        vllm_args="--skip-tokenizer-init --enforce-eager --language-model-only",
        **settings,
    )
    arguments = through_kserve(for_eval(service.arguments(list(map(str, roots)))))
    done = subprocess.run(
        [ROOT / ".tools/vllm/bin/python", Path(__file__).with_name("ask_vllm.py"), model, *arguments],
        env={**os.environ, **service.environment(), "GLOO_SOCKET_IFNAME": "lo", "VLLM_HOST_IP": "127.0.0.1"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr[-3000:]
    file_bytes = service.model.geometry.file_bytes
    assert json.loads(done.stdout.splitlines()[-1]) == {
        "version": "0.24.0",
        "file_bytes": file_bytes,
        "cpu_blocks": 2**26 // file_bytes,
        "tiers": ["FileSystemTierManager"] * 2,
        "prefix_caching": True,
    }
    assert [len(list(root.glob("*/config.json"))) for root in roots] == [1, 1]
