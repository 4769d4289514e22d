"""What a change to the code must leave alone: a service's cache folders, pods and objects, and a run's figures.

A pod or a cache folder that differs restarts users' services, or empties their caches. If a difference is meant, say so
in the changelog, and run this file with WRITE_SNAPSHOTS=1.
"""

import gzip
import json
import os
import tarfile
from dataclasses import replace

import pytest

from ansible_collections.kvtier.offload.plugins.module_utils._analysis.assessment.assessment import assess
from ansible_collections.kvtier.offload.plugins.module_utils._deploy.governance.record import facts_of
from ansible_collections.kvtier.offload.plugins.module_utils._deploy.host.on_host import host_spec
from ansible_collections.kvtier.offload.plugins.module_utils._deploy.kserve.manifests import Manifests
from ansible_collections.kvtier.offload.plugins.module_utils._deploy.vllm.file_tier import as_running
from ansible_collections.kvtier.offload.plugins.module_utils._deploy.vllm.sizes import model_for
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.settings.resolve import resolve
from ansible_collections.kvtier.offload.plugins.module_utils._workflows.report import publish
from support import FAST_TIER, ROOT, SLOW_TIER, service_for

HOST_TIERS = [{"name": "nvme", "path": "/mnt/nvme"}, {"name": "cephfs", "path": "/mnt/cephfs", "shared": True}]
SERVICES = {
    "llama": {},
    "tuned": {"block_size": 256, "kv_cache_dtype": "fp8", "vllm_args": "--seed 1", "vllm_env": "A=b", "replicas": 2},
    "gemma": {"model": "google/gemma-4-31B-it", "tensor_parallel": 2, "max_context": 32768},
    "newest": {"vllm_version": "0.36.0", "gpu": "h200", "cpu_size": "100G"},
}
ASSESSMENTS = {
    "default": {"tiers": [FAST_TIER], "sizing": False, "concurrency": "8,32"},
    "purchase": {
        "model": "meta-llama/Llama-3.1-8B",
        "tiers": [FAST_TIER, {**SLOW_TIER, "shared": True}],
        "cpu_size": "16Gi",
        "concurrency": 16,
        "ttft_target": 5,
        "gpus_owned": 2,
        "peak_concurrency": 40,
    },
}


def snapshot(name, found):
    path = ROOT / "tests/snapshots" / name
    if os.environ.get("WRITE_SNAPSHOTS"):
        text = (json.dumps(found, indent=1, sort_keys=True) + "\n").encode()
        path.write_bytes(gzip.compress(text, mtime=0) if name.endswith(".gz") else text)
    return json.loads(gzip.decompress(path.read_bytes()) if name.endswith(".gz") else path.read_bytes())


def running(spec, gpus, **given):
    """The service that these settings want, while one with this spec runs. Estimates have changed since it started."""
    new = service_for(**given)
    new = replace(new, settings=as_running(new.settings, spec, {}))
    model, sizes = model_for(new.settings, {**facts_of(new, "1", {}), "tensor_parallel": gpus}, spec, [])
    return replace(new, model=model, kept=sizes)


def test_a_running_service_keeps_its_sizes_until_a_setting_asks_for_others():
    old = service_for(model="meta-llama/Llama-3.1-70B", tensor_parallel=2, max_context=20_000, gpu_kv_tokens=30_000)
    spec = Manifests(old, "serving", "vllm:1", ["NVIDIA-H100-80GB-HBM3"]).spec()

    def sizes(**given):
        model = running(spec, 2, model="meta-llama/Llama-3.1-70B", **given).model
        return model.geometry.tensor_parallel, model.geometry.max_context, model.headroom.basis

    assert sizes() == sizes(max_context=20_000) == (2, 20_000, "stated")
    assert sizes(max_context=4096) == (2, 4096, "estimated")
    assert sizes(tensor_parallel=4) == (4, 131_072, "estimated")
    assert sizes(gpu="b300") == (1, 131_072, "estimated")
    assert sizes(gpu_kv_tokens=200_000) == (2, 131_072, "stated")
    on_host = {"commands": [old.arguments(["/a", "/b"])]}
    assert running(on_host, 2, model="meta-llama/Llama-3.1-70B", gpu="l40s").gpus == 8
    assert sizes(gpu_memory_utilization=0.95)[::2] == (2, "estimated")


@pytest.mark.parametrize("name", SERVICES)
def test_a_service_keeps_its_cache_folders_pods_and_objects(name, monkeypatch):
    monkeypatch.setattr("time.time", lambda: 1_800_000_000)
    stored = json.loads((ROOT / f"tests/snapshots/service-{name}.json").read_text())
    gpus = stored["host"]["gpus"]
    product = "NVIDIA-H200" if "gpu" in SERVICES[name] else "NVIDIA-H100"
    on_cluster = running(json.loads(json.dumps(stored["spec"]).replace("NVIDIA-H100", product)), gpus, **SERVICES[name])
    manifests = Manifests(on_cluster, "serving", "vllm:1", ["NVIDIA-H100"], is_lasting=True)
    on_host = replace(running(stored["host"], gpus, target="host", tiers=HOST_TIERS, **SERVICES[name]), name="kvtier")
    found = {
        "cache_folders": manifests.roots,
        "spec": manifests.spec(),
        "objects": [each for each in manifests.companions() if "binaryData" not in each],
        "host": host_spec(on_host, {"machine": "m", "version": "1", "command": ["vllm"]}, "127.0.0.1", 8000),
    }
    assert json.loads(json.dumps(found)) == snapshot(f"service-{name}.json", found)


def figures(value, path=""):
    """Every value by its path. Sentences may be reworded, and the rest of these belongs to one run."""
    if path in ("/run", "/versions", "/inputs/kvtier_results_dir"):
        return {}
    if isinstance(value, (dict, list)) and value:
        parts = value.items() if isinstance(value, dict) else enumerate(value)
        return {key: leaf for name, part in parts for key, leaf in figures(part, f"{path}/{name}").items()}
    return {path: "a sentence" if isinstance(value, str) and value.count(" ") > 1 else value}


def check_results(name, folder):
    publish(folder, check_mode=False)
    found = figures(json.loads((folder / "results.json").read_text()))
    stored = snapshot(f"results-{name}.json.gz", found)
    # Fields may be added.
    differences = {
        path: (value, found.get(path, "missing"))
        for path, value in stored.items()
        if found.get(path, "missing") != (pytest.approx(value) if isinstance(value, float) else value)
    }
    assert differences == {}


@pytest.mark.once
@pytest.mark.parametrize("name", ASSESSMENTS)
def test_an_assessment_keeps_its_figures(name, tmp_path):
    given = {"results_dir": str(tmp_path), "run_id": "run", "duration": 120, **ASSESSMENTS[name]}
    settings = resolve({f"kvtier_{key}": value for key, value in given.items()}, "localhost", True)
    assess(settings, check_mode=False)
    check_results(name, tmp_path / "run")


@pytest.mark.once
@pytest.mark.parametrize(
    "name", ["format-1", "format-1-measured", "1.0.0-assessed", "1.0.0-measured", "faf167f-purchase"]
)
def test_a_stored_run_keeps_its_figures(name, tmp_path):
    with tarfile.open(ROOT / f"tests/stored/{name}.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    (assessment,) = tmp_path.rglob("evidence/assessment.json")
    check_results(name, assessment.parents[1])
