"""Decides what the storage role must install or adopt, and checks the disks and classes that it was given."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from .._cluster import ceph
from .._cluster.merges import records
from .._cluster.objects import Object, Ref, dig, is_ours, labels_of, name_of, namespace_of, ref
from .._cluster.survey import Survey
from .._settings.resolve import provisioned_classes
from .finding import Finding, warning

ODF_DISKS = "kvtier-odf-disks"
_HOSTNAME = "kubernetes.io/hostname"
_ODF_TAINT = "node.ocs.openshift.io/storage"
_PROVIDERS = {"lvms": ["lvms-operator"], "lso": ["local-storage-operator"], "none": []}


def nvme_class(survey: Survey) -> str:
    return provisioned_classes(survey.settings).get("nvme", "")


def _makes_odf(survey: Survey) -> bool:
    return survey.settings["cephfs_provider"] == "odf" and not survey.all("StorageCluster")


def _nodes(survey: Survey, prefix: str) -> list[Object]:
    return [node for node in survey.all("Node") if name_of(node) in survey.settings[f"{prefix}_nodes"]]


def _taints(nodes: list[Object]) -> list[str]:
    taints = (taint for node in nodes for taint in dig(node, "spec", "taints", default=[]))
    return sorted({taint["key"] for taint in taints if taint["effect"] != "PreferNoSchedule"})


def _devices(survey: Survey, prefix: str) -> int:
    """An id names one disk in the whole cluster; any other path names one on every node."""
    nodes = len(survey.settings[f"{prefix}_nodes"])
    return sum(1 if "/by-id/" in disk else nodes for disk in survey.settings[f"{prefix}_disks"])


def _volume_facts(survey: Survey, prefix: str, name: str) -> dict[str, Any]:
    nodes, disks = _nodes(survey, prefix), survey.settings[f"{prefix}_disks"]
    hosts = [labels_of(node).get(_HOSTNAME, name_of(node)) for node in nodes]
    devices = _devices(survey, prefix)
    return {
        "name": name,
        "disks": disks,
        "devices": devices,
        "on_every_node": devices == len(disks) * len(nodes),
        "node_terms": [{"matchExpressions": [{"key": _HOSTNAME, "operator": "In", "values": hosts}]}],
        "taints": _taints(nodes),
    }


def packages(survey: Survey) -> list[str]:
    odf = ["odf-operator"] if survey.settings["cephfs_provider"] == "odf" else []
    disks = ["local-storage-operator"] if _makes_odf(survey) else []
    return list(dict.fromkeys(_PROVIDERS[survey.settings["nvme_provider"]] + disks + odf))


def _lvm_cluster(survey: Survey) -> Object | None:
    """The operator ignores one in any other namespace than its own."""
    namespace = survey.installed("lvms-operator").namespace
    return next((each for each in survey.all("LVMCluster") if namespace_of(each) == namespace), None)


def _odf_facts(survey: Survey) -> dict[str, Any]:
    existing = survey.first("StorageCluster")
    name = name_of(existing) if existing else "ocs-storagecluster"
    external = bool(dig(existing, "spec", "externalStorage", "enable"))
    wanted = survey.find(Ref("StorageClass", survey.settings["cephfs_name"]))
    placement = {
        "failureDomain": dig(existing, "status", "failureDomain"),
        "deviceClass": dig(existing, "status", "defaultCephDeviceClass"),
    }
    return {
        "name": name,
        "namespace": namespace_of(existing) if existing else survey.installed("odf-operator").namespace,
        "make": _makes_odf(survey),
        "external": external,
        "base_class": dig(existing, "spec", "managedResources", "cephFilesystems", "storageClassName")
        or f"{name}-cephfs",
        "class_is_theirs": bool(wanted) and not is_ours(wanted),
        "placement": {key: value for key, value in placement.items() if value},
        "volume": _volume_facts(survey, "odf", ODF_DISKS),
    }


def facts(survey: Survey) -> dict[str, Any]:
    return {
        "packages": packages(survey),
        "classes": provisioned_classes(survey.settings),
        "nvme": _volume_facts(survey, "nvme", survey.settings["nvme_name"]),
        "odf": _odf_facts(survey),
    }


def _holders(survey: Survey) -> Iterator[tuple[str, str, list[str], Object | None]]:
    """Everything that takes disks: its object, its own name, the disks that it names, and its node selector."""
    for each in survey.all("LVMCluster"):
        for entry in dig(each, "spec", "storage", "deviceClasses", default=[]):
            paths = [
                path for key in ("paths", "optionalPaths") for path in dig(entry, "deviceSelector", key, default=[])
            ]
            yield f"device class {entry['name']} of {ref(each)}", entry["name"], paths, entry.get("nodeSelector")
    for each in survey.all("LocalVolume") + survey.all("LocalVolumeSet"):
        for entry in each["spec"].get("storageClassDevices", [each["spec"]]):
            yield (
                str(ref(each)),
                entry["storageClassName"],
                entry.get("devicePaths", []),
                each["spec"].get("nodeSelector"),
            )


def _selects(selector: Object | None, node: Object) -> bool:
    def holds(rule: Object, values: dict[str, str]) -> bool:
        value, choices = values.get(rule["key"]), rule.get("values", [])
        outcomes = {"In": value in choices, "NotIn": value not in choices, "Exists": value is not None}
        return {**outcomes, "DoesNotExist": value is None}.get(rule["operator"], True)

    values = {**labels_of(node), "metadata.name": name_of(node)}
    terms = dig(selector, "nodeSelectorTerms") or [{}]
    return any(
        all(holds(rule, values) for rule in t.get("matchExpressions", []) + t.get("matchFields", [])) for t in terms
    )


def _rivals(survey: Survey, prefix: str, name: str, nodes: list[Object]) -> Iterator[Finding]:
    disks = survey.settings[f"{prefix}_disks"]
    for holder, holder_name, paths, selector in _holders(survey):
        on = [name_of(node) for node in survey.all("Node") if _selects(selector, node)]
        shared_nodes = set(on) & set(map(name_of, nodes))
        if holder_name == name and (sorted(paths) != disks or on != list(map(name_of, nodes))):
            cause = f"{holder} exists with other disks or nodes than kvtier_{prefix}_disks and kvtier_{prefix}_nodes"
            yield Finding(cause, "Name the same ones: disks that are in use are never changed. Or tear it down first")
        elif holder_name != name and (taken := sorted(set(paths) & set(disks))) and shared_nodes:
            yield Finding(
                f"{', '.join(taken)} already belongs to {holder}", f"Name other disks in kvtier_{prefix}_disks"
            )
        elif holder_name != name and not paths and shared_nodes:
            cause = f"{holder} names no disks, so it takes every free one on {', '.join(sorted(shared_nodes))}"
            fix = f"Make sure that it has not taken those in kvtier_{prefix}_disks, or give it a list of its own"
            # A wipe could erase what it has taken, and our toleration would let it onto nodes that it cannot reach now.
            yield Finding(cause, fix, is_problem=survey.settings["allow_disk_wipe"] or bool(_taints(nodes)))


def _discovered(survey: Survey, prefix: str) -> Iterator[Finding]:
    """What the Local Storage Operator has seen of the disks, if its discovery is running."""
    for result in survey.all("LocalVolumeDiscoveryResult"):
        node = dig(result, "spec", "nodeName")
        for device in dig(result, "status", "discoveredDevices", default=[]):
            named = (
                node in survey.settings[f"{prefix}_nodes"] and device["deviceID"] in survey.settings[f"{prefix}_disks"]
            )
            if named and dig(device, "status", "state") != "Available" and not survey.settings["allow_disk_wipe"]:
                cause = (
                    f"{device['deviceID']} on {node} is in use or holds data ({device['fstype'] or 'no filesystem'})"
                )
                yield Finding(cause, "Name another disk, or set kvtier_allow_disk_wipe to erase it")


def _disks(survey: Survey, prefix: str, name: str, skip: str) -> Iterator[Finding]:
    settings = survey.settings
    for missing in [part for part in ("nodes", "disks") if not settings[f"{prefix}_{part}"]]:
        cause = f"kvtier_{prefix}_{missing} names no {missing[:-1]}, and none is ever chosen for you"
        yield Finding(cause, f"List them, or set {skip} to none")
    nodes = _nodes(survey, prefix)
    for taint in set(_taints(nodes)) - set(settings["gpu_taints"] if prefix == "nvme" else [_ODF_TAINT]):
        fix = "Add it to kvtier_gpu_taints, if pods may ignore it" if prefix == "nvme" else "Choose other nodes for ODF"
        yield Finding(f"A node in kvtier_{prefix}_nodes has the taint {taint}", fix)
    for unknown in sorted(set(settings[f"{prefix}_nodes"]) - set(map(name_of, nodes))):
        yield Finding(f"kvtier_{prefix}_nodes names {unknown}, which is not a node of this cluster", "Correct the name")
    if settings[f"{prefix}_disks"] and nodes:
        yield from _rivals(survey, prefix, name, nodes)
    if all(holder_name != name for _holder, holder_name, _paths, _selector in _holders(survey)):
        yield from _discovered(survey, prefix)


def nvme(survey: Survey) -> Iterator[Finding]:
    settings = survey.settings
    if settings["nvme_provider"] == "none":
        return
    yield from _disks(survey, "nvme", settings["nvme_name"], "kvtier_nvme_provider")
    holds_name = any(name == settings["nvme_name"] for _holder, name, _paths, _selector in _holders(survey))
    if survey.find(Ref("StorageClass", nvme_class(survey))) and not holds_name:
        yield Finding(f"StorageClass {nvme_class(survey)} exists for something else", "Choose another kvtier_nvme_name")
    if settings["nvme_provider"] == "lvms" and survey.all("LVMCluster") and not _lvm_cluster(survey):
        yield Finding(f"{ref(survey.all('LVMCluster')[0])} is outside its operator's namespace", "Move or delete it")
    if _makes_odf(survey) and set(settings["nvme_nodes"]) & set(settings["odf_nodes"]):
        for disk in sorted(set(settings["nvme_disks"]) & set(settings["odf_disks"])):
            yield Finding(f"{disk} is in both kvtier_nvme_disks and kvtier_odf_disks", "Give each disk to one of them")


def _copies(survey: Survey) -> Iterator[Finding]:
    settings, existing = survey.settings, survey.first("StorageCluster")
    copies = settings["cephfs_copies"]
    if copies == 1 and not settings["allow_single_copy"]:
        cause = "kvtier_cephfs_copies is 1, so the loss of any one disk would damage the cache, and Ceph would warn"
        yield Finding(cause, "Keep 3, or consent with kvtier_allow_single_copy: true")
    if copies == 1 and settings["environment"] == "production":
        yield Finding("One copy is not for production", "Set kvtier_cephfs_copies to 3")
    if dig(existing, "spec", "externalStorage", "enable"):
        yield Finding(
            "ODF is external, so its own pool decides the number of copies", "Ask its administrators", copies != 3
        )
    elif dig(existing, "spec", "arbiter", "enable"):
        yield Finding(
            "This is a stretched cluster, where ODF keeps four copies", "Leave kvtier_cephfs_copies at 3", copies != 3
        )
    elif (ours := survey.find(Ref("StorageClass", settings["cephfs_name"]))) and is_ours(ours):
        made = ceph.pool_copies(ours, survey.all("CephFilesystem"))
        if made not in (None, copies):
            cause = f"{ref(ours)} was made with kvtier_cephfs_copies {made}, and a class cannot be changed"
            yield Finding(cause, "Choose another kvtier_cephfs_name, or tear it down first")


def cephfs(survey: Survey) -> Iterator[Finding]:
    settings, existing = survey.settings, survey.first("StorageCluster")
    if settings["cephfs_provider"] == "none":
        return
    yield from _copies(survey)
    if (named := survey.find(Ref("StorageClass", settings["cephfs_name"]))) and not is_ours(named):
        is_cephfs = named["provisioner"].endswith(ceph.CEPHFS_DRIVER)
        cause = f"{ref(named)} exists already" + (", and is used as it is" if is_cephfs else ", and is not CephFS")
        yield Finding(cause, "Choose another kvtier_cephfs_name for a class of the cache's own", not is_cephfs)
    if _makes_odf(survey):
        yield from _disks(survey, "odf", ODF_DISKS, "kvtier_cephfs_provider")
        if settings["odf_disks"] and min(_devices(survey, "odf"), len(settings["odf_nodes"]) or 3) < 3:
            one_node = len(survey.all("Node")) == 1 and _devices(survey, "odf") >= 3
            cause = "ODF needs three nodes with a disk each, to keep three copies apart"
            yield Finding(cause, "Name more in kvtier_odf_nodes and kvtier_odf_disks", not one_node)
        if survey.all("CephCluster"):
            yield Finding(
                f"{ref(survey.all('CephCluster')[0])} is a Ceph that ODF does not manage", "Use its own class"
            )
    elif is_ours(existing):
        yield from _rivals(survey, "odf", ODF_DISKS, _nodes(survey, "odf")) if settings["odf_disks"] else ()
    elif existing and not named and not records(existing):
        if dig(existing, "status", "phase") != "Ready":
            yield Finding(f"{ref(existing)} is {dig(existing, 'status', 'phase')}, not Ready", "Have it repaired first")
        elif strain := ceph.strain(survey.all("CephCluster")):
            yield Finding(f"A pool should not be added now: {strain}", "Have that seen to first")
    if existing and not is_ours(existing) and settings["odf_disks"]:
        yield warning(f"{ref(existing)} exists, so kvtier_odf_disks is not used", "Unset it")
