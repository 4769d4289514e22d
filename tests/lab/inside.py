"""Tests that run inside one lab, in order, each building on those before. test_lab.py starts them."""

from __future__ import annotations

import json
import os
import ssl
import subprocess
import time
import urllib.error
import urllib.request
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest

from lab.doubles.catalog import ALL, MARKETPLACE, PACKAGES
from lab.doubles.objects import Object, dig, idle_workload, new
from lab.layout import NODE

DISK = "/dev/disk/by-id/nvme-lab-"
ODF = "openshift-storage"
PATIENCE_SECONDS = 40


def kubectl(*arguments: str, stdin: str | None = None) -> str:
    done = subprocess.run(["kubectl", *arguments], input=stdin, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def until(holds: Callable[[], Any]) -> Any:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        try:
            outcome = holds()
            assert outcome
            return outcome
        except AssertionError:
            if time.monotonic() > deadline:
                raise
        time.sleep(0.3)


def apply(*items: Object) -> None:
    """Tries again while a CRD is on its way."""
    listing = json.dumps({"apiVersion": "v1", "kind": "List", "items": items})
    until(lambda: kubectl("apply", "--server-side", "-f", "-", stdin=listing))


def get(what: str, namespace: str = "default") -> Object:
    return json.loads(kubectl("get", what, "-n", namespace, "-o", "json"))


def expect(what: str, namespace: str, *texts: str) -> Object:
    def holds() -> Object:
        item = get(what, namespace)
        for text in texts:
            assert text in json.dumps(item), json.dumps(item)
        return item

    return until(holds)


def faults(data: dict[str, str]) -> None:
    kubectl("replace", "-f", "-", stdin=json.dumps(new("ConfigMap", "faults", "lab", data=data)))


def subscription(package: str, namespace: str, **spec: str) -> list[Object]:
    scope = {} if ALL in PACKAGES[package].modes else {"targetNamespaces": [namespace]}
    source = {"name": package, "source": "lab-mirror", "sourceNamespace": MARKETPLACE}
    return [
        new("Namespace", namespace),
        new("OperatorGroup", "group", namespace, spec=scope),
        new("Subscription", package, namespace, spec=source | spec),
    ]


def lvm_cluster(name: str, disk: str) -> Object:
    device_class = {"name": "cache", "deviceSelector": {"paths": [DISK + disk]}}
    return new("LVMCluster", name, "lvms", spec={"storage": {"deviceClasses": [device_class]}})


def claim(name: str, storage_class: str, mode: str) -> Object:
    spec = {"storageClassName": storage_class, "accessModes": [mode], "resources": {"requests": {"storage": "1Gi"}}}
    return new("PersistentVolumeClaim", name, "default", spec=spec)


def pod(name: str, script: str, volume: Object) -> Object:
    spec = idle_workload("Deployment", name, "default", {})["spec"]["template"]["spec"]
    mounts = [{"name": "data", "mountPath": "/data"}]
    spec["containers"][0] |= {"command": ["sh", "-ec", script], "volumeMounts": mounts}
    return new("Pod", name, "default", spec=spec | {"restartPolicy": "Never", "volumes": [{"name": "data", **volume}]})


def output_of(item: Object) -> str:
    apply(item)
    name = item["metadata"]["name"]
    until(lambda: get(f"pod/{name}")["status"]["phase"] in ("Succeeded", "Failed"))
    output = kubectl("logs", name)
    assert get(f"pod/{name}")["status"]["phase"] == "Succeeded", output
    return output


@pytest.mark.skipif(os.environ.get("LAB_SCHEMAS") != "real", reason="the real CRDs are not at hand")
def test_an_unknown_field_is_refused_although_the_client_did_not_ask() -> None:
    request = urllib.request.Request(
        f"{os.environ['LAB_API']}/apis/operators.coreos.com/v1/namespaces/default/operatorgroups",
        json.dumps(new("OperatorGroup", "typo", spec={"targetNamespace": "default"})).encode(),
        {"Authorization": f"Bearer {os.environ['LAB_TOKEN']}", "Content-Type": "application/json"},
    )
    with pytest.raises(urllib.error.HTTPError) as refusal:
        urllib.request.urlopen(request, context=ssl.create_default_context(cafile=os.environ["LAB_CA"]))
    assert "unknown field" in refusal.value.read().decode()
    assert "operatorgroups" in Path(os.environ["LAB_WRITES"]).read_text()


def test_olm_installs_and_fails() -> None:
    assert "lvmclusters" not in kubectl("get", "crd", "-o", "name")
    faults({"csv-fails": "nfd"})
    apply(
        *subscription("nfd", "nfd"),
        *subscription("gpu-operator-certified", "gpu", channel="missing"),
        *subscription("lvms-operator", "lvms"),
        new("OperatorGroup", "second", "lvms", spec={}),
        *subscription("local-storage-operator", "local"),
        *subscription("odf-operator", ODF, installPlanApproval="Manual"),
        *subscription("rhcl-operator", "kuadrant"),
        *subscription("rhods-operator", "ai"),
    )
    expect("csv", "nfd", "InstallCheckFailed")
    expect("sub", "gpu", "ResolutionFailed", "channel missing")
    expect("sub", "lvms", "more than one operator group")
    expect("csv", "ai", "rhods-operator.2.25.0", "Succeeded")

    faults({})
    kubectl("delete", "og", "second", "-n", "lvms")
    apply(*subscription("gpu-operator-certified", "gpu", channel="stable"))
    apply(*subscription("rhods-operator", "ai", channel="stable-3.5"))
    for package in ("odf-operator", "ocs-operator"):
        plans = expect("installplan", ODF, package, "RequiresApproval")["items"]
        (waiting,) = [plan["metadata"]["name"] for plan in plans if not plan["spec"]["approved"]]
        kubectl("patch", "installplan", waiting, "-n", ODF, "--type=merge", "-p", '{"spec": {"approved": true}}')
    expect("sub", "ai", '"installedCSV": "rhods-operator.3.5.0"')


def test_gpus_come_only_with_the_vendor_label() -> None:
    parts = ["daemonsets", "dcgm", "dcgmExporter", "devicePlugin", "driver", "gfd", "nodeStatusExporter", "operator"]
    apply(
        new("ClusterPolicy", "gpu", spec={part: {} for part in [*parts, "toolkit"]}),
        new("NodeFeatureDiscovery", "nfd", "nfd", spec={}),
    )
    expect("clusterpolicy/gpu", "gpu", '"state": "ready"', "NoGPUNodes")
    settings = {"configData": "sources: {pci: {deviceLabelFields: [vendor]}}"}
    apply(new("NodeFeatureDiscovery", "nfd", "nfd", spec={"workerConfig": settings}))
    until(lambda: get(f"node/{NODE}")["status"]["allocatable"].get("nvidia.com/gpu") == "8")


def test_the_serving_platform() -> None:
    apply(new("Kuadrant", "kuadrant", "kuadrant", spec={}))
    expect("kuadrant", "kuadrant", "MissingDependency")
    faults({"gateway-no-address": "true"})
    listeners = [{"name": "http", "port": 80, "protocol": "HTTP"}]
    apply(
        new("GatewayClass", "class", spec={"controllerName": "openshift.io/gateway-controller/v1"}),
        new("Gateway", "gateway", "default", spec={"gatewayClassName": "class", "listeners": listeners}),
        new("DataScienceCluster", "first", spec={"components": {"kserve": {"managementState": "Managed"}}}),
        new(
            "ConfigMap",
            "cluster-monitoring-config",
            "openshift-monitoring",
            data={"config.yaml": "enableUserWorkload: true"},
        ),
    )
    expect("gateway", "default", "AddressNotAssigned")
    faults({})
    expect("gateway", "default", "IPAddress")

    expect("kuadrant", "kuadrant", "MissingDependency")
    kubectl("delete", "pod", "-n", "kuadrant", "-l", "app=kuadrant")
    expect("kuadrant", "kuadrant", "Kuadrant is ready")
    request = "service.beta.openshift.io/serving-cert-secret-name=certificate"
    kubectl("annotate", "service", "authorino-authorino-authorization", "-n", "kuadrant", request)
    expect("secret/certificate", "kuadrant", "tls.crt")
    expect("authorino", "kuadrant", "Provisioned")

    expect("dsc", "ai", '"phase": "Ready"', "openshift-cert-manager-operator is not installed")
    expect("llminferenceservices", "default")
    with pytest.raises(AssertionError, match="only one DataScienceCluster"):
        kubectl("create", "-f", "-", stdin=json.dumps(new("DataScienceCluster", "second", spec={})))
    expect("statefulset", "openshift-user-workload-monitoring", '"readyReplicas": 1')


def test_local_disks() -> None:
    apply(lvm_cluster("lvm", "used-0"))
    expect("lvmcluster", "lvms", '"state": "Failed"', "filesystem signature")
    devices = [
        {"storageClassName": "raw", "volumeMode": "Block", "devicePaths": [f"{DISK}odf-{n}" for n in range(3)]},
        {"storageClassName": "whole", "volumeMode": "Filesystem", "devicePaths": [f"{DISK}cache-1"]},
    ]
    apply(
        lvm_cluster("lvm", "cache-0"),
        new("LocalVolume", "disks", "local", spec={"storageClassDevices": devices}),
        new("LocalVolumeDiscovery", "auto-discover-devices", "local", spec={}),
    )
    expect("lvmcluster", "lvms", '"state": "Ready"')
    expect("localvolumediscoveryresults", "local", "nvme-lab-used-0")
    expect("configmap/disks", "lab", '"nvme-lab-used-0": "data"', '"nvme-lab-cache-0": "empty, held by lvms/cache"')


def test_odf_and_its_one_copy_trap() -> None:
    def storage_cluster(copies: int) -> Object:
        disks = {"name": "disks", "count": 1, "dataPVCTemplate": {"spec": {"storageClassName": "raw"}}}
        pools = {"additionalDataPools": [{"name": "cache", "replicated": {"size": copies}}]}
        spec = {"storageDeviceSets": [disks], "managedResources": {"cephFilesystems": pools}}
        return new("StorageCluster", "ocs", ODF, spec=spec)

    apply(storage_cluster(3))
    expect("storagecluster", ODF, "Not enough nodes")
    kubectl("label", "node", NODE, "cluster.ocs.openshift.io/openshift-storage=")
    expect("storagecluster", ODF, '"phase": "Ready"')
    assert dig(expect("cephcluster/ocs-cephcluster", ODF, "HEALTH_OK"), "status", "ceph", "capacity", "bytesUsed") > 0
    faults({"ceph-health": "HEALTH_WARN", "ceph-used-share": "1"})
    expect("cephcluster", ODF, "HEALTH_WARN", '"bytesAvailable": 0')
    faults({})
    assert "details" not in expect("cephcluster/ocs-cephcluster", ODF, "HEALTH_OK")["status"]["ceph"]

    apply(storage_cluster(1))
    expect("events", ODF, "size must be greater")
    stalled = get("cephfilesystem/ocs-cephfilesystem", ODF)
    assert stalled["status"]["phase"] == "Ready"
    assert stalled["status"]["observedGeneration"] < stalled["metadata"]["generation"]

    model = get("storageclass/ocs-cephfs")
    parameters = model["parameters"] | {"pool": "missing"}
    apply(
        new("StorageClass", "no-pool", provisioner=model["provisioner"], parameters=parameters),
        claim("no-pool", "no-pool", "ReadWriteMany"),
    )
    expect("events", "default", "ProvisioningFailed", "need a valid data pool")


@pytest.mark.parametrize(
    ("storage_class", "mode", "filesystem"),
    [
        ("lvms-cache", "ReadWriteOnce", "xfs"),
        ("whole", "ReadWriteOnce", "xfs"),
        ("ocs-cephfs", "ReadWriteMany", "fuse.ceph-fuse"),
    ],
)
def test_fio_on_a_claim(storage_class: str, mode: str, filesystem: str) -> None:
    apply(claim(storage_class, storage_class, mode))
    fio = "fio --name=lab --directory=/data --rw=write --bs=5m --size=20m --direct=1 --output-format=json"
    volume = {"persistentVolumeClaim": {"claimName": storage_class}}
    mount, report = output_of(pod(storage_class, f"grep ' /data ' /proc/mounts; {fio}", volume)).split("\n", 1)
    assert mount.split()[2] == filesystem
    assert json.loads(report)["jobs"][0]["write"]["io_bytes"] == 20 * 2**20

    kubectl("delete", f"pod/{storage_class}", f"pvc/{storage_class}")
    until(lambda: storage_class not in [dig(each, "spec", "claimRef", "name") for each in get("pv")["items"]])


def test_fio_on_s3() -> None:
    keys = {name: os.environ[f"LAB_S3_{name.upper()}_KEY"] for name in ("access", "secret")}
    apply(new("Secret", "s3", "default", stringData=keys))
    fio = (
        f"fio --name=lab --ioengine=http --http_mode=s3 --https=off --filename=/{os.environ['LAB_S3_BUCKET']}/lab"
        f" --http_host={os.environ['LAB_S3_ENDPOINT'].removeprefix('http://')} --http_s3_region=us-east-1"
        " --http_s3_keyid=$(cat /data/access) --http_s3_key=$(cat /data/secret) --direct=1 --bs=1m --size=4m"
        # Reading an object that does not exist succeeds, so only verifying proves anything.
        " --rw=write --verify=crc32c --verify_state_save=0 --output-format=json"
    )
    job = json.loads(output_of(pod("s3", fio, {"secret": {"secretName": "s3"}})))["jobs"][0]
    assert (job["error"], job["read"]["io_bytes"]) == (0, 4 * 2**20)


def test_images_and_pod_security() -> None:
    script = "python3 -c 'import ctypes, hashlib, os, sqlite3, ssl; print(os.getuid())' > /data/uid; cat /data/uid"
    assert output_of(pod("python", script, {"emptyDir": {}})) == "1001\n"
    expect(f"node/{NODE}", "default", "localhost/kvtier-probe:lab")

    unknown = pod("unknown", "true", {"emptyDir": {}})
    unknown["spec"]["containers"][0]["image"] = "localhost/unknown:lab"
    apply(unknown)
    expect("pod/unknown", "default", "ImagePull")
    with pytest.raises(AssertionError, match="violates PodSecurity"):
        kubectl("run", "unrestricted", "--image=localhost/kvtier-probe:lab")


def test_a_one_copy_filesystem_and_an_external_cluster() -> None:
    spec = {
        "metadataPool": {"replicated": {"size": 3}},
        "dataPools": [{"name": "data", "replicated": {"size": 1, "requireSafeReplicaSize": False}}],
        "metadataServer": {"activeCount": 1},
    }
    apply(new("CephFilesystem", "single", ODF, spec=spec))
    expect("cephfilesystem/single", ODF, '"phase": "Ready"')
    expect("cephcluster", ODF, "HEALTH_WARN", "POOL_NO_REDUNDANCY")
    kubectl("delete", "cephfilesystem/single", "storagecluster/ocs", "-n", ODF, "--timeout=30s")

    apply(
        new("StorageCluster", "outside", ODF, spec={"externalStorage": {"enable": True}}),
        claim("outside", "outside-cephfs", "ReadWriteMany"),
    )
    expect("cephcluster/outside-cephcluster", ODF, "Connected", "HEALTH_OK")
    expect("pvc/outside", "default", '"phase": "Bound"')


def test_a_volume_set_takes_every_free_disk() -> None:
    kubectl("delete", "localvolume/disks", "-n", "local", "--timeout=30s")
    apply(new("LocalVolumeSet", "rest", "local", spec={"storageClassName": "rest"}))
    expect("localvolumeset/rest", "local", '"totalProvisionedDeviceCount": 4')


def test_an_operator_goes_with_its_csv_and_leaves_its_crds() -> None:
    kubectl("delete", "lvmcluster", "lvm", "-n", "lvms", "--timeout=30s")
    assert "lvms-cache" not in kubectl("get", "storageclass")
    kubectl("delete", "sub", "--all", "-n", "lvms")
    apply(*subscription("lvms-operator", "lvms"))
    expect("sub", "lvms", "is not referenced by a subscription")
    kubectl("delete", "sub,csv", "--all", "-n", "lvms")
    apply(lvm_cluster("lvm", "cache-0"))
    time.sleep(2)
    assert "status" not in get("lvmcluster/lvm", "lvms")


def test_no_double_stumbled() -> None:
    log = Path(os.environ["LAB_LOGS"], "doubles.log").read_text()
    assert "Traceback" not in log, log
