"""From an empty cluster to a measured report, with a killed controller on the way; then a service, and its changes."""

import json
import os
import ssl
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPException, HTTPSConnection
from urllib.parse import urlsplit

import pytest
from cluster.test_operate import Client, fetch
from cluster_support import create, eventually, get, kubectl, set_fault, stop, succeed, writes
from lab.layout import NODE_ADDRESS
from serving_support import check_four_arms, killed_in, measured, results_of, stages

QUICK = {"replay_engine": "builtin", "duration": 2, "concurrency": 2, "sizing": False}
SERVING = ("-n", "kvtier-serving")


def left_in(namespace):
    kinds = "llminferenceservices,pods,jobs,persistentvolumeclaims,networkpolicies,roles,secrets"
    return kubectl("get", kinds, "-n", namespace, "-oname").split()


def server_pods():
    found = json.loads(kubectl("get", "pods", "-A", "-lkserve.io/component=workload", "-ojson"))["items"]
    return {pod["metadata"]["uid"]: json.dumps(pod["spec"]) for pod in found}


def crash_a_server_and_see_it_come_back():
    pod = json.loads(kubectl("get", "pods", *SERVING, "-lkserve.io/component=workload", "-ojson"))["items"][0]
    name = pod["metadata"]["name"]

    def tiers():
        return kubectl("exec", name, *SERVING, "-c", "main", "--", "ls", "/dev/shm").split()

    def is_back():
        (server,) = json.loads(kubectl("get", "pod", name, *SERVING, "-ojson"))["status"]["containerStatuses"]
        return server["ready"] and server["restartCount"]

    (old,) = tiers()
    trust = ssl.create_default_context(cafile=os.environ["LAB_SERVICE_CA"])
    trust.check_hostname = False
    with closing(HTTPSConnection(pod["status"]["podIP"], 8000, context=trust, timeout=60)) as connection:
        connection.request("POST", "/v1/completions", '{"user": "crash"}')
        with pytest.raises((ConnectionError, ssl.SSLError)):
            connection.getresponse()
    eventually(is_back)
    (new,) = tiers()
    assert new != old


@contextmanager
def long_requests(*seconds):
    """Through the gateway, from a client for each length. One that fails in under 40 s raises at the end."""
    client, ended = Client(), threading.Event()
    # The gateway's name is in no DNS.
    name = urlsplit(client.url).hostname
    url, headers = client.url.replace(name, NODE_ADDRESS), {**client.headers, "Host": name}

    def ask(tokens):
        while not ended.is_set():
            body, began = {"prompt": [1, 2], "max_tokens": tokens}, time.monotonic()
            try:
                assert json.loads(fetch(url, body, **headers))["usage"]["completion_tokens"] == tokens
                answered.add(tokens)
            except (OSError, HTTPException):
                if time.monotonic() - began < 40:
                    raise

    # The fake takes 10 ms for a token.
    lengths, answered = [100 * each for each in seconds], set()
    with ThreadPoolExecutor(len(lengths)) as pool:
        asking = pool.map(ask, lengths)
        try:
            yield
        finally:
            ended.set()
        list(asking)
    assert answered == set(lengths)


@pytest.fixture(scope="module")
def results_dir(tmp_path_factory):
    return tmp_path_factory.mktemp("results")


def test_a_killed_poc_frees_the_gpus_and_resumes_in_its_third_configuration(results_dir):
    settings = {"results_dir": results_dir, "run_id": "poc", "replicas": 2, "provision": True, "grace": 60}
    # It is in no DNS, and the gateway answers to no other.
    settings["gateway_hostname"] = "models.lab.invalid"
    said = killed_in("trial of cpu+nvme", "poc", after=server_pods, deadline=20, **settings)
    assert "GPU hours" in said
    before = stages(results_dir / "poc")
    assert [name for name in sorted(before) if name.startswith("trial")] == [
        "trial-cpu-c12-r2-n1.1",
        "trial-none-c12-r2-n1.1",
    ]
    assert left_in("kvtier")
    eventually(lambda: not left_in("kvtier"))

    succeed("poc", **settings)
    after = stages(results_dir / "poc")
    assert before.items() < after.items()
    assert len(after) == 6
    check_four_arms(results_of(results_dir / "poc"))
    for path in (results_dir / "poc/evidence").glob("trial-*.json"):
        routing = json.loads(path.read_text())["output"]["routing"]
        assert routing["scheduled"] >= routing["answered"] > 0
    assert not left_in("kvtier")
    assert "kvtier" not in [each["spec"].get("claimRef", {}).get("namespace") for each in get("pv").values()]

    count = len(writes())
    assert "changed=0" in succeed("benchmark", **settings).stdout
    assert writes()[count:] == []


def test_a_crash_in_one_configuration_leaves_the_others_reported(results_dir):
    set_fault("vllm-environment", "FAKE_VLLM_CRASH_AFTER=3 FAKE_VLLM_CRASH_IF=secondary_tiers")
    succeed("benchmark", results_dir=results_dir, run_id="crash", arms="cpu", tiers=[], **QUICK)
    set_fault("vllm-environment", "")
    arms = measured(results_of(results_dir / "crash"))
    assert (arms["none"]["valid"], arms["cpu"]["valid"]) == (True, False)
    assert "stopped" in arms["cpu"]["reasons"][0]
    assert "GPU KV cache size" in (results_dir / "crash/evidence/trial-cpu-c2-r1-n1.1/server-0.log").read_text()
    assert not left_in("kvtier")


def test_what_cannot_run_is_refused_before_any_write(results_dir):
    settings = {"results_dir": results_dir, "replicas": 9, "allow_shared_load": False, "vllm_args": "--port 1"}
    assert stop("benchmark", "only this is free", "kvtier_allow_shared_load", "Use kvtier_port", **settings) == []


def test_a_production_service_changes_only_with_an_opt_in_and_goes_back():
    # With every GPU taken, KServe's own rollout would never end.
    production = {"environment": "production", "tensor_parallel": 4, "replicas": 2, "arm": "cpu", "gpu_kv_tokens": 8320}
    # Four GPUs hold each of the two KV heads twice.
    production["cpu_size"] = "16Mi"
    production["vllm_env"] = {"FAKE_VLLM_SHM": "/dev/shm", "FAKE_VLLM_CRASH_ON": "crash"}
    stop("serve", "unrecognized arguments", **production, vllm_args="--nonsense")
    assert not server_pods(), "with no spec to go back to, it frees its GPUs"
    succeed("serve", **production)
    first = server_pods()
    assert "changed=0" in succeed("serve", **production).stdout
    crash_a_server_and_see_it_come_back()
    keys = (f"--from-literal=AWS_{key}=made-up" for key in ("ACCESS_KEY_ID", "SECRET_ACCESS_KEY", "S3_ENDPOINT"))
    kubectl("create", "secret", "generic", "bucket", *SERVING, *keys)
    change = {**production, "arm": "none", "allow_downtime": True, "weights": "s3://lab/model"}
    change["weights_secret"] = "bucket"
    assert "one replica at a time is out" in succeed("serve", "--check", **change).stdout
    assert stop("serve", "kvtier_allow_downtime", **{**change, "allow_downtime": False, "environment": "poc"}) == []
    assert server_pods() == first

    with long_requests(2, 5, 7, 30):
        succeed("serve", **change)
    assert ["cpu_bytes_to_use" in spec for spec in server_pods().values()] == [False, False]
    succeed("serve", service_state="previous", allow_downtime=True)
    assert ["cpu_bytes_to_use" in spec for spec in server_pods().values()] == [True, True]
    before, back = server_pods(), "previous spec is serving again"
    bad_disk = {"arm": "cpu+nvme", "vllm_env": {"FAKE_VLLM_BAD_DISK": "1"}}
    with long_requests(2, 4, 5, 7):
        stop("serve", "unrecognized arguments: --nonsense", back, **{**change, "vllm_args": "--nonsense"})
        assert len(before.keys() & server_pods().keys()) == 1, "the second replica was never stopped"
        stop("serve", "tier nvme did not restore", back, **change | bad_disk)
    assert ['secondary_tiers\\":[]' in spec for spec in server_pods().values()] == [True, True]

    other = succeed("teardown", remove="service", service_name="other", allow_downtime=True)
    assert ("kvtier_service_name is other" in other.flat, len(server_pods())) == (True, 2)
    assert "needs kvtier_allow_downtime" in succeed("teardown", remove="service").flat
    succeed("serve", service_state="absent", allow_downtime=True)
    assert left_in("kvtier-serving") == ["secret/bucket"]


def test_somebody_elses_service_is_neither_adopted_nor_measured_beside(results_dir):
    create("""
apiVersion: serving.kserve.io/v1alpha2
kind: LLMInferenceService
metadata: {name: kvtier, namespace: kvtier-serving}
spec: {replicas: 0, model: {uri: "hf://lab/model"}}
""")
    assert stop("serve", "is left alone", arm="cpu") == []
    assert stop("benchmark", "a namespace of its own", namespace="kvtier-serving", results_dir=results_dir) == []
