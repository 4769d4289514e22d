"""One production service on CephFS, from its approval through retention, audits and a purge to its removal."""

import json
import os
import random
import ssl
import subprocess
import threading
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest
from cluster_support import create, eventually, get, kubectl, stop, succeed, writes
from operate_support import CEPHFS, REVIEWS, made_up_run
from prometheus_client.parser import text_string_to_metric_families

from ansible_collections.kvtier.offload.plugins.module_utils._runtime._tier import series

HERE = ("-n", "kvtier-serving")
NVME = {"name": "nvme", "storage_class": "lvms-kvtier-nvme", "size": "1Gi"}
LIMIT, FILE_BYTES = 2**24, 2**16
# In a server's container. It pauses the evictors, and backdates their last turn, which saves waiting for minutes.
STOP_EVICTING = """
import contextlib, json, os, pathlib, signal, time
for process in pathlib.Path("/proc").glob("[0-9]*"):
    with contextlib.suppress(OSError):
        if "kvtier._tier.evictor" in (process / "cmdline").read_text().split("\\0"):
            os.kill(int(process.name), signal.SIGSTOP)
file = pathlib.Path("/kvtier/run/eviction-cephfs.json")
# Or the server would write the true time back.
file.with_suffix(".json.new").mkdir()
time.sleep(1)
file.write_text(json.dumps({**json.loads(file.read_text()), "evicted_at": time.time() - 600}))
"""


def objects(kind, *selector):
    return json.loads(kubectl("get", kind, *HERE, *selector, "-ojson"))["items"]


def servers():
    return {pod["metadata"]["name"]: pod for pod in objects("pods", "-lkserve.io/component=workload")}


def volumes():
    claimed = (each["spec"] for each in get("pv").values() if "claimRef" in each["spec"])
    return {
        each["claimRef"]["name"]: Path(os.environ["LAB_NODE_ROOT"] + each["local"]["path"])
        for each in claimed
        if each["claimRef"]["namespace"] == HERE[1]
    }


def shared_volume():
    return next(path for claim, path in volumes().items() if claim.startswith("kvtier-cache-"))


def blocks(folder):
    return [Path(parent, name) for parent, _folders, names in os.walk(folder) for name in names if ".bin" in name]


def fetch(url, body=None, seconds=60, **headers):
    # The gateway's certificate does not cover its address.
    trust = ssl.create_default_context(cafile=os.environ["LAB_SERVICE_CA"])
    trust.check_hostname = False
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=trust))
    with opener.open(urllib.request.Request(url, body and json.dumps(body).encode(), headers), None, seconds) as reply:
        return reply.read().decode()


class Client:
    def __init__(self):
        self.url = f"{objects('llminferenceservices')[0]['status']['url']}/v1/completions"
        self.headers = {"Authorization": f"Bearer {os.environ['LAB_TOKEN']}", "Content-Type": "application/json"}

    def cached(self, conversation, files=16, seconds=60):
        """How many of the prompt's tokens came from a cache. A file holds 64 tokens."""
        body = {"prompt": random.Random(conversation).choices(range(256), k=64 * files + 1), "max_tokens": 2}
        reply = json.loads(fetch(self.url, body, seconds, **self.headers))
        return (reply["usage"].get("prompt_tokens_details") or {}).get("cached_tokens", 0)

    @contextmanager
    def replaying(self, conversations):
        """In turn, again and again. A request that fails or hangs raises at the end."""
        ended, answered = threading.Event(), []

        def session(first):
            while not ended.wait(0.25):
                answered.append(self.cached(conversations[(first + len(answered)) % len(conversations)]))

        with ThreadPoolExecutor() as pool:
            sessions = [pool.submit(session, first) for first in (0, len(conversations) // 2)]
            try:
                yield answered
            finally:
                ended.set()
        for each in sessions:
            each.result()


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Settings for production. The class with one copy and the refusal of plain disks come on the way."""
    folder = tmp_path_factory.mktemp("results")
    assert stop("storage", "LUKS", require_encryption=True) == []
    with ThreadPoolExecutor() as pool:
        platform = pool.submit(succeed, "platform")
        succeed("storage", nvme_provider="none", require_encryption=True)
        succeed("storage", cephfs_name="single", cephfs_copies=1, allow_single_copy=True)
        platform.result()
    served = {"model": os.environ["LAB_MODEL"], "vllm_args": "--num-gpu-blocks-override 520", "cpu_size": "10Mi"}
    made_up_run(folder / "passed", "localhost/vllm:lab", trace=os.environ["LAB_TRACE"], block_size=64, **served)
    tiers = [{**CEPHFS, "size": "1Gi"}]
    approved = {"results_dir": folder, "run_id": "passed", "environment": "production"}
    return {**approved, "replicas": 2, "tiers": tiers, "file_tier": "stock"}


def test_production_is_refused_with_one_copy_without_an_approval_or_with_p2p(site):
    single = {"tiers": [{**CEPHFS, "storage_class": "single"}], **REVIEWS, "change_approval": "TBD"}
    assert stop("serve", "keeps one copy", "needs a recorded change approval", **site | single) == []
    p2p = ["--kv-transfer-config", json.dumps({"kv_connector_extra_config": {"secondary_tiers": [{"type": "p2p"}]}})]
    assert stop("serve", "peer-to-peer", "CVE-2026-94624", **site, **REVIEWS, vllm_args=p2p) == []


def test_an_approved_service_is_operated_without_a_restart_and_passes_its_audit(site):
    succeed("serve", **site, **REVIEWS, require_encryption=True)
    before, settings = servers().keys(), {"results_dir": site["results_dir"], "break_even_p99": "cephfs=200ms"}
    # A schedule of its own would cut across the tests that follow, so it runs at midnight alone.
    settings |= {"retention_interval": "24h"}
    count = len(writes())
    assert "would create CronJob" in succeed("operate", "--check", **settings).stdout
    assert writes()[count:] == []
    assert "a dry run: nothing was changed" in succeed("operate", **settings).stdout
    del settings["retention_interval"]
    assert "changed=0" in succeed("operate", **settings).stdout, "a limit that is left out stays as it was"
    assert servers().keys() == before
    assert len(objects("prometheusrules")[0]["spec"]["groups"][0]["rules"]) == 8
    assert "kvtier.kvtier-serving.kvtier" in get("configmaps")
    assert json.loads((site["results_dir"] / "services/kvtier-serving/kvtier/grafana.json").read_text())["panels"]

    count = len(writes())
    audited = succeed("audit")
    assert ("FAIL" in audited.stdout, "Note:" in audited.stdout, writes()[count:]) == (False, False, [])
    with pytest.raises(OSError, match="401"):
        fetch(Client().url, {"prompt": [1]})


def test_the_monitor_finds_every_series_of_the_dashboard(site):
    (monitor,), (name, pod) = objects("podmonitors"), servers().popitem()
    assert monitor["spec"]["selector"]["matchLabels"].items() <= pod["metadata"]["labels"].items()
    ports = {port.get("name"): port["containerPort"] for each in pod["spec"]["containers"] for port in each["ports"]}
    (endpoint,) = monitor["spec"]["podMetricsEndpoints"]
    # The kubelet would take up to a minute to bring the ConfigMap's new keys.
    kubectl("annotate", "pod", name, *HERE, "looked-at=now")

    def is_complete():
        page = fetch(f"http://{pod['status']['podIP']}:{ports[endpoint['port']]}{endpoint['path']}")
        subprocess.run(["promtool", "check", "metrics"], input=page, text=True, check=True)
        found = {each.name: each.samples for each in text_string_to_metric_families(page)}
        # The last bucket but +Inf has the reads that succeeded.
        return all(found[each.name] for each in series.ALL) and found[series.PROBE_READ.name][-4].value

    eventually(is_complete)


def test_naive_pruning_hangs_a_request(site):
    client, volume = Client(), shared_volume()
    client.cached("victim", files=64)
    files = eventually(lambda: len(found := [each for each in blocks(volume) if each.suffix == ".bin"]) == 64 and found)
    files.sort(key=lambda file: file.stat().st_mtime_ns)
    with ThreadPoolExecutor(4) as pool:
        # More than both replicas' GPU and CPU caches hold.
        list(pool.map(client.cached, range(28)))
        request = pool.submit(client.cached, "victim", files=64, seconds=6)
        # From the prefix's end, so that some file goes between its lookup and its read.
        for file in reversed(files):
            file.unlink()
            time.sleep(0.01)
    with pytest.raises(OSError, match="timed out"):
        request.result()
    assert "block I/O failed" in "".join(kubectl("logs", name, *HERE, "-c", "main") for name in servers())


def test_retention_meets_its_limit_during_a_replay_and_no_request_fails(site):
    client, volume, before = Client(), shared_volume(), servers().keys()
    retired = volume / f"model-{'0' * 16}/gen-1700000000"
    retired.mkdir(parents=True)
    (retired / "old.bin").touch()
    for folder in (retired, retired.parent):
        folder.chmod(0o777)
    old = eventually(lambda: len(found := set(blocks(volume))) * FILE_BYTES > LIMIT and found)
    (generation,) = {path.parents[3] for path in old if path.parent != retired}
    eventually(lambda: int(os.getxattr(generation, "ceph.dir.rbytes")) > LIMIT)
    settings = {"results_dir": site["results_dir"], "retention_size": LIMIT, "retention_interval": "24h"}
    settings["break_even_p99"] = "cephfs=200ms"
    with client.replaying(range(12)) as answered:
        succeed("operate", **settings)
        # The schedule's own Job, as the CronJob controller would make it.
        kubectl("create", "job", "by-hand", *HERE, "--from=cronjob/kvtier-retention")
        eventually(lambda: {"succeeded", "failed"} & objects("jobs")[0]["status"].keys())
    log = kubectl("logs", "job/by-hand", *HERE)
    assert log.endswith("done\n"), log
    assert len(answered) > 20
    assert not before & servers().keys()
    left = set(blocks(volume))
    assert not left & old
    assert 0 < len(left) * FILE_BYTES <= LIMIT
    assert not retired.parent.exists()
    assert any(client.cached(conversation) for conversation in range(12))


def test_audit_names_each_planted_drift(site):
    (service,) = objects("llminferenceservices")
    kubectl("patch", "cronjob", "kvtier-retention", *HERE, "-p", '{"spec": {"suspend": true}}')
    kubectl("delete", "networkpolicy", "kvtier", *HERE)
    kubectl("create", "rolebinding", "extra", *HERE, "--clusterrole=edit", "--serviceaccount=kvtier-serving:kvtier")
    create("""
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: other, namespace: kvtier-serving}
spec: {storageClassName: single, accessModes: [ReadWriteMany], resources: {requests: {storage: 1Gi}}}
""")
    drifted = json.loads(json.dumps(service["spec"]).replace('_DEV_MODE", "value": "0"', '_DEV_MODE", "value": "1"'))
    drifted |= {"replicas": 4, "model": {**drifted["model"], "uri": "hf://lab/other"}}
    drifted["kvCacheOffloading"]["secondary"][0]["fileSystem"]["pvc"]["ref"]["name"] = "other"
    drifted["template"]["containers"][0]["image"] = "localhost/vllm:newer"

    def become(spec, notes):
        changes = [{"op": "add", "path": "/spec", "value": spec}]
        changes.append({"op": "add", "path": "/metadata/annotations", "value": notes})
        kubectl("patch", "llminferenceservice", "kvtier", *HERE, "--type=json", "-p", json.dumps(changes))

    become(drifted, {"security.opendatahub.io/enable-auth": "false"})
    eventually(lambda: "vllm:newer" in json.dumps(servers()))
    named = (
        *("The model is hf://lab/other", "localhost/vllm:newer, where run passed measured localhost/vllm:lab"),
        *("The replica count is 4", "The storage is single (shared)", "keeps one copy", "Repeat the proof of concept"),
        *("Authentication is off", "VLLM_SERVER_DEV_MODE is on", "The network policy is missing"),
        *("Retention is suspended", "RoleBinding kvtier-serving/extra gives"),
    )
    assert stop("audit", *named) == []
    become(service["spec"], {"serving.kserve.io/stop": "true"})
    # A server that has only just started does not yet hear SIGTERM, and would take a minute to go.
    eventually(lambda: not objects("deployments"))
    kubectl("delete", "pods", *HERE, "-lkserve.io/component=workload", "--grace-period=1", "--wait=false")
    kubectl("delete", "rolebinding/extra", "pvc/other", *HERE, "--wait=false")


def fill(conversation):
    client = Client()
    eventually(lambda: client.cached(conversation, files=20) and all(map(blocks, volumes().values())))
    return volumes()


def test_a_node_local_tier_is_cleared_with_its_pod(site):
    """The run did not measure that tier, so the service first leaves production."""
    kubectl("label", "llminferenceservice", "kvtier", *HERE, "kvtier.offload/environment-")
    kubectl("patch", "configmap", "kvtier-cache-state", *HERE, "-p", '{"data": {"rest_until": null}}')
    succeed("serve", arm="cpu+nvme+cephfs", tiers=[{**NVME, "size": "1Mi"}, *site["tiers"]])
    (pod,), volume = servers(), fill("local")[f"{next(iter(servers()))}-kv-cache-secondary-0"]
    # The replay may have left the shared tier near its earlier limit, which would rotate that one too.
    settings = {"results_dir": site["results_dir"], "retention_interval": "24h", "retention_size": "1Gi"}
    log = succeed("operate", retention_mode="now", **settings).flat
    assert f"replace pod {pod}: nvme of {pod} holds 1.2" in log, log
    eventually(lambda: not volume.exists())
    assert Client().cached("local", files=20), "the shared tier keeps what it had"


def test_purge_needs_an_opt_in_and_leaves_no_block(site):
    (pod,), before, settings = servers(), fill("secret"), {"results_dir": site["results_dir"]}
    assert len(before) == 2
    assert stop("purge", "Downtime: every replica stops", "kvtier_allow_purge", **settings) == []
    assert all(map(blocks, before.values()))
    succeed("purge", allow_purge=True, **settings)
    assert not [file for volume in (*before.values(), *volumes().values()) for file in blocks(volume)]
    assert Client().cached("secret", files=20) == 0
    (path,) = site["results_dir"].glob("services/*/*/purge-*.json")
    record = json.loads(path.read_text())
    assert (record["verified"], record["servers_ended"], len(record["node_local_volumes_deleted"])) == (True, [pod], 1)
    assert [(each["files_erased"] > 16, each["files_left"]) for each in record["volumes"].values()] == [(True, 0)]
    (kept,) = objects("configmaps", "-lkvtier.offload/purged")
    assert json.loads(kept["data"]["record.json"]) == record


def test_after_a_switch_to_the_evicting_tier_nothing_is_scheduled_and_its_eviction_is_audited(site):
    settings = {"results_dir": site["results_dir"]}
    succeed("serve", arm="cpu+nvme+cephfs", tiers=[NVME, *site["tiers"]], file_tier="evicting", retention_age="3d")
    (pod,), left = servers(), shared_volume() / "trash-of-a-killed-run"
    left.mkdir()
    assert stop("operate", "kvtier_retention_age is 3 days", retention_age="1d", **settings) == []
    succeed("operate", **settings)
    assert "retention" not in kubectl("get", "cronjobs,roles,rolebindings,sa", *HERE, "-oname")
    assert "changed=0" in succeed("operate", **settings).stdout
    assert (list(servers()), left.exists()) == ([pod], False)
    rules = json.dumps(objects("prometheusrules"))
    assert ("KVTierEvictionStopped" in rules, "KVTierRetentionNotRunning" in rules) == (True, False)

    # It has drifted from its run, by now.
    stop("audit", "FAIL configuration", "pass retention", "pass monitoring")
    kubectl("exec", pod, *HERE, "-c", "main", "--", "python3", "-c", STOP_EVICTING)
    stop("audit", "FAIL retention", f"Eviction has stopped in tier cephfs of Pod kvtier-serving/{pod}")


def test_a_volume_that_no_evictor_has_is_erased_by_a_schedule_that_can_restart_nothing(site):
    volume = shared_volume()
    succeed("serve", arm="cpu+nvme", tiers=[NVME])
    assert blocks(volume)
    succeed("operate", results_dir=site["results_dir"], retention_mode="now", retention_interval="12h")
    assert (blocks(volume), "pods/eviction" in json.dumps(objects("roles"))) == ([], False)


def test_removing_the_service_removes_all_that_operated_it(site):
    listed = succeed("teardown", "--check", remove="service").stdout
    made = ("CronJob", "PodMonitor", "PrometheusRule", "ConfigMap openshift-config-managed/kvtier.")
    assert [kind for kind in made if f"would remove {kind}" not in listed] == []
    succeed("serve", service_state="absent")
    kinds = "configmaps,cronjobs,jobs,podmonitors,prometheusrules,networkpolicies,roles,rolebindings,sa,pvc"
    assert kubectl("get", kinds, "-A", "-lkvtier.offload/owner=service", "-oname") == ""
    assert objects("pods") == []
