"""Which file tier a service or a run gets and keeps, and when its replicas are replaced in turn."""

import tarfile
from dataclasses import replace
from types import SimpleNamespace

import pytest
from operate_support import settings_of
from unit.deploy.test_cluster_serving import snapshot_of

from ansible_collections.kvtier.offload.plugins.module_utils._analysis.runs.attempts import (
    measured_inputs,
    with_measured_tier,
)
from ansible_collections.kvtier.offload.plugins.module_utils._analysis.runs.raw_results import Run
from ansible_collections.kvtier.offload.plugins.module_utils._deploy.change import Live
from ansible_collections.kvtier.offload.plugins.module_utils._deploy.host.on_host import host_spec
from ansible_collections.kvtier.offload.plugins.module_utils._deploy.kserve.manifests import Manifests, workload_labels
from ansible_collections.kvtier.offload.plugins.module_utils._deploy.kserve.requirements import eviction_obstacles
from ansible_collections.kvtier.offload.plugins.module_utils._deploy.kserve.rollout import Rollout
from ansible_collections.kvtier.offload.plugins.module_utils._deploy.vllm.file_tier import (
    abandoned,
    as_running,
    evictions_of,
    file_tier_of,
)
from ansible_collections.kvtier.offload.plugins.module_utils._deploy.vllm.refusals import refusals
from ansible_collections.kvtier.offload.plugins.module_utils._runtime.common.errors import UserError
from support import ROOT, service_for

LOCAL = [{"name": "nvme", "storage_class": "a"}]


def on_cluster(**given):
    return Manifests(service_for(**{"replicas": 2, **given}), "here", "image", [], is_lasting=True).spec()


def on_host(**given):
    service = service_for(target="host", tiers=[{"name": "nvme", "path": "/mnt/it's"}], **given)
    return host_spec(service, {"machine": "m", "version": "1", "command": ["vllm"]}, "127.0.0.1", 8000)


@pytest.mark.parametrize("spec_of", [on_cluster, on_host])
def test_a_new_service_evicts_where_the_release_is_tested_and_any_keeps_its_tier_and_limits(spec_of):
    assert [file_tier_of(spec_of(vllm_version=each)) for each in ("0.24.0", "0.30.0", "0.36.0")] == [
        "evicting",
        "stock",
        "evicting",
    ]
    stock, limited = spec_of(file_tier="stock"), spec_of(retention_age="1d", retention_size="100Gi")

    def kept(spec, scheduled=None, **given):
        settings = as_running(settings_of(**given), spec, scheduled or {})
        return settings.file_tier, settings.retention_age / 86400, settings.retention_size

    assert kept(stock) == ("stock", 7, None)
    assert kept(limited) == ("evicting", 1, 100 * 2**30)
    assert kept(limited, retention_age="7d", file_tier="stock") == ("stock", 7, 100 * 2**30)
    assert kept(stock, {"age": 43200, "size": None}, file_tier="evicting") == ("evicting", 0.5, None)
    assert kept(on_cluster(tiers=[])) == kept(None) == (None, 7, None)


def test_each_server_has_its_own_status_and_the_code_before_the_users_modules():
    assert len({each.status for replica in evictions_of(on_host(replicas=2)) for each in replica}) == 2
    server = on_cluster(vllm_env={"PYTHONPATH": "/theirs"})["template"]["containers"][0]
    assert {"name": "PYTHONPATH", "value": "/kvtier/code/kvtier.zip:/theirs"} in server["env"]
    assert [each["mountPath"] for each in server["volumeMounts"]] == ["/kvtier/code", "/kvtier/run"]
    ((eviction,),) = evictions_of(on_cluster(tiers=[{**LOCAL[0], "size": "1Ti"}]))
    assert eviction.limit(filesystem_bytes=2**50) == int(0.8 * 2**40)


def test_an_untested_release_and_a_limit_under_one_prompt_are_refused():
    (release,) = refusals(service_for(file_tier="evicting", vllm_version="0.30.0"))
    assert "runs on vLLM 0.24.0 and 0.36.0, not 0.30.0" in release
    (size,) = refusals(service_for(retention_size="16Gi"))
    assert "Give 21 GiB or more" in size
    assert refusals(service_for(retention_size="21Gi")) == []


def test_files_that_no_evictor_is_left_for_are_named():
    assert ["tier cephfs" in each for each in abandoned(on_cluster(), on_cluster(tiers=[]))] == [True]
    assert ["tier nvme" in each for each in abandoned(on_host(), on_host(file_tier="stock"))] == [True]
    assert [*abandoned(on_host(), on_host(cpu_size="90Gi")), *abandoned({}, on_host())] == []


def test_nothing_is_evicted_under_somebody_elses_pod():
    manifests = Manifests(service_for(), "here", "image", [])
    volumes = [{"persistentVolumeClaim": {"claimName": manifests.claim_name(manifests.service.tiers[1])}}]

    def found(labels):
        metadata = {"name": "theirs", "namespace": "here", "labels": labels}
        pod = {"kind": "Pod", "metadata": metadata, "spec": {"volumes": volumes}, "status": {"phase": "Running"}}
        snapshot = snapshot_of(manifests.service, pod)
        snapshot.cluster.denied = lambda _needs: ""
        return list(eviction_obstacles(snapshot, manifests))

    assert ["theirs has the cache mounted" in each for each in found({})] == [True]
    assert found(workload_labels(manifests.service.name)) == []


def test_a_run_that_was_measured_on_the_stock_tier_goes_on_with_it(tmp_path):
    with tarfile.open(ROOT / "tests/stored/1.0.0-measured.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    folder = next(tmp_path.rglob("evidence")).parent
    settings = settings_of(results_dir=str(folder.parent), run_id=folder.name)
    assert with_measured_tier(settings).file_tier == "stock"
    assert with_measured_tier(replace(settings, run_id="new")).file_tier is None
    switched = {"kvtier_file_tier": measured_inputs(settings, "trial")["kvtier_file_tier"]}
    with pytest.raises(UserError, match="kvtier_file_tier = stock, and it is now evicting"):
        Run(folder).has_measured(next(iter(Run(folder).stages("trial"))), switched)


@pytest.mark.parametrize(
    ("running", "wanted", "site", "reason"),
    [
        ({}, {"cpu_size": "90Gi"}, {}, None),
        ({}, {"replicas": 3}, {}, None),
        ({"tiers": LOCAL, "file_tier": "stock"}, {"tiers": LOCAL}, {}, None),
        ({"file_tier": "stock"}, {}, {}, "under a server with the stock tier"),
        ({}, {"file_tier": "stock"}, {}, "under a server with the stock tier"),
        ({}, {"replicas": 1}, {}, "two replicas or more"),
        ({}, {"tensor_parallel": 2}, {}, "needs more than an old one frees"),
        ({}, {}, {"fits": False}, "needs more than an old one frees"),
        ({}, {}, {"ready": 1}, "only while all are ready"),
        ({}, {}, {"denied": "delete pods"}, "this account must delete pods"),
    ],
)
def test_replicas_are_replaced_in_turn_only_where_that_is_safe_and_can_end(running, wanted, site, reason):
    status = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
    pod = {"metadata": {"uid": "1", "creationTimestamp": "2026-01-01T00:00:00Z"}, "status": status}
    place = SimpleNamespace(pods=lambda: [pod] * site.get("ready", 2), ref=SimpleNamespace(namespace="here"))
    cluster = SimpleNamespace(denied=lambda _needs: site.get("denied", ""))
    rollout = Rollout(place, cluster, None, fits=lambda _leaving: site.get("fits", True))
    found = rollout.why_not(Live(on_cluster(**running), True, False, None), on_cluster(**wanted))
    assert reason in found if reason else found is None
