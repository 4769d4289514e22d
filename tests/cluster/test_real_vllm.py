"""Our manifests on real vLLM: trials and a service on the preset's 0.24.0, then that service on a newer image."""

import json
import os

import pytest
from cluster.test_operate import HERE, NVME, Client, blocks, servers, shared_volume
from cluster_support import eventually, kubectl, stop, succeed
from lab.layout import real_vllm_image
from operate_support import CEPHFS
from serving_support import measured, results_of

from ansible_collections.kvtier.offload.plugins.module_utils._deploy import take_away
from ansible_collections.kvtier.offload.plugins.module_utils._deploy.cluster.pods import (
    CONTAINER_SECURITY,
    POD_SECURITY,
)
from ansible_collections.kvtier.offload.plugins.module_utils._runtime.common.releases import KNOWN
from support import service_for

OLDEST, NEWEST = KNOWN[0], KNOWN[-1]
# In place of the inventory's, which are for the fake. The block size is the release's own.
REAL = {
    "server_memory": "4Gi",
    "server_cpus": 0.5,
    "vllm_args": ["--kv-cache-memory-bytes", 8320 * 1024],
    "vllm_env": {},
    "block_size": "",
    "arm": "cpu+cephfs",
    "wait_seconds": 600,
    "tiers": [{**CEPHFS, "size": "1Gi"}],
}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return {**REAL, "results_dir": tmp_path_factory.mktemp("results")}


def log():
    (name,) = servers()
    return kubectl("logs", name, *HERE, "-c", "main")


def stored_sizes(count):
    """A file is written only at a later step, so the server is kept busy."""
    client = Client()

    def stored():
        client.cached("tiny", files=0)
        return len(found := [path for path in blocks(shared_volume()) if path.suffix == ".bin"]) >= count and found

    return {path.stat().st_size for path in eventually(stored)}


def test_a_poc_measures_through_the_gateway(site):
    # The lab's CephFS is too slow for so many small files.
    site = {**site, "tiers": [NVME], "arms": "cpu+nvme", "sizing": False, "duration": 15, "grace": 60}
    succeed("poc", **site, run_id="real", provision=True)
    results = results_of(site["results_dir"] / "real")
    arms = {name: each for name, each in measured(results).items() if each}
    assert {name: (each["valid"], each["reasons"]) for name, each in arms.items()} == {
        "none": (True, []),
        "cpu+nvme": (True, []),
    }
    assert (results["benchmark"]["vllm"], arms["cpu+nvme"]["engine"]) == (OLDEST, "AIPerf 0.13.0")
    assert arms["cpu+nvme"]["prompt_share"]["restored"] > 0
    proof = {"tier_matches": True, "file_bytes": results["geometry"]["file_bytes"]}
    assert results["benchmark"]["proofs"]["cpu+nvme"].items() >= proof.items()
    (server_log,) = site["results_dir"].glob("real/evidence/trial-cpu+nvme-*/server-0.log")
    assert "(EngineCore pid=" in server_log.read_text(), "the fake has no such process"


def test_a_service_stores_on_its_pvc(site):
    succeed("serve", **site)
    assert f"LLM engine (v{OLDEST})" in log()
    assert Client().cached("kept") == 0
    assert stored_sizes(64) == {16 * 1024}


def test_a_newer_image_is_served_only_as_its_own_release(site):
    newer = {**site, "vllm_image": real_vllm_image(NEWEST)}
    stop("serve", OLDEST, NEWEST, "kvtier_vllm_version", **newer)
    assert f"LLM engine (v{OLDEST})" in log()
    assert Client().cached("kept") == 1024

    succeed("serve", **newer, vllm_version=NEWEST)
    assert f"LLM engine (v{NEWEST})" in log()
    assert Client().cached("kept") == 0, "another image has a cache folder of its own"
    assert stored_sizes(64 + 16) == {16 * 1024, 64 * 1024}
    succeed("serve", service_state="absent")
    assert not servers()


def test_the_reports_manifests_are_accepted_and_serve(tmp_path):
    given = {"model": os.environ["LAB_MODEL"], "weights": "hf://lab/model", "cpu_size": "10Mi", "gpu_kv_tokens": 8320}
    service = service_for(**REAL, **given, model_revision="lab")
    for name, text in take_away.files(service.settings, service.model).items():
        (tmp_path / name).write_text(text)
    kubectl("apply", *HERE, "-f", tmp_path / take_away.STORAGE, "-f", tmp_path / take_away.SERVICE)
    kubectl("wait", *HERE, "--for=condition=Ready", "llminferenceservice/kvtier", "--timeout=600s")
    assert Client().cached("taken away") == 0
    assert stored_sizes(64) == {16 * 1024}
    (image,) = {pod["spec"]["containers"][0]["image"] for pod in servers().values()}
    kubectl("delete", *HERE, "--cascade=foreground", "-f", tmp_path / take_away.SERVICE)

    theirs = {
        "name": "vllm",
        "image": image,
        "command": ["vllm", "serve"],
        "args": ["/tmp/model", "--load-format", "dummy", "--skip-tokenizer-init", "--max-model-len", "64"],
        "env": [{"name": "USER", "value": "vllm"}, {"name": "HOME", "value": "/tmp"}],
        "volumeMounts": [{"name": "tmp", "mountPath": "/tmp"}, {"name": "model", "mountPath": "/tmp/model"}],
        "readinessProbe": {"httpGet": {"path": "/health", "port": 8000}, "periodSeconds": 2},
        "securityContext": CONTAINER_SECURITY,
    }
    volumes = [{"name": "tmp", "emptyDir": {}}, {"name": "model", "configMap": {"name": "model"}}]
    pod = {"containers": [theirs], "volumes": volumes}
    template = {"metadata": {"labels": {"app": "theirs"}}, "spec": {**pod, "securityContext": POD_SECURITY}}
    spec = {"replicas": 0, "selector": {"matchLabels": {"app": "theirs"}}, "template": template}
    kubectl("create", "configmap", "model", *HERE, f"--from-file={given['model']}/config.json")
    deployment = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "theirs"}, "spec": spec}
    kubectl("apply", *HERE, "-f-", given=json.dumps(deployment))
    kubectl("patch", "deployment", "theirs", *HERE, "--patch-file", tmp_path / take_away.PATCH)
    kubectl("rollout", "status", "deployment/theirs", *HERE, "--timeout=600s")
    started = kubectl("logs", "deployment/theirs", *HERE)
    assert ("EvictingSpec" in started, f"'max_model_len': {service.model.geometry.max_context}" in started) == (
        True,
        True,
    )
    kubectl("delete", "deployment", "theirs", *HERE, "--cascade=foreground")
