"""The settings for an OpenShift cluster."""

from __future__ import annotations

from .._common import values
from .._common.errors import UserError
from .setting import Parser, Setting, list_of, matching, one_of, structure

object_name = matching(r"[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?", "lower-case letters, digits, dots and dashes")
label = matching(r"[a-z0-9]([a-z0-9-]{0,38}[a-z0-9])?", "up to 40 lower-case letters, digits and dashes")
namespace_name = matching(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?", "up to 63 lower-case letters, digits and dashes")
word = matching(r"\S+", "no spaces")
_disk = matching(
    r"/dev/(disk/by-(id|path)|md)/[^/\s]+",
    "a name under /dev/disk/by-id, /dev/disk/by-path or /dev/md, since names such as /dev/nvme0n1 can change at boot",
)


def pairs_of(value: object) -> dict[str, str]:
    """A mapping, or text such as `a=b, c=d`."""
    if isinstance(value, str) and not value.lstrip().startswith("{"):
        pairs = [item.partition("=") for item in list_of(values.text)(value)]
        if not all(equals for _key, equals, _item in pairs):
            raise UserError(f"{values.shown(value)} is not a mapping. Write name=value, with commas between.")
        return {key.strip(): item.strip() for key, _equals, item in pairs}
    return {str(k): str(v).lower() if isinstance(v, bool) else values.text(v) for k, v in structure(value).items()}


def _set_of(parse: Parser) -> Parser:
    return lambda value: sorted(set(list_of(parse)(value)))


def consent(name: str, description: str) -> Setting:
    return Setting(f"allow_{name}", values.boolean, False, f"Consent: {description}")


CLUSTER = (
    Setting("cluster", values.text, None, "The cluster that you mean: its API address or its cluster ID. Required."),
    Setting("namespace", namespace_name, "kvtier", "Where a run's Jobs and claims go. It is made if need be."),
    Setting(
        "service_namespace",
        namespace_name,
        "kvtier-serving",
        "Where `serve` puts its service, apart from any benchmark.",
    ),
    Setting(
        "gpu_node_selector",
        pairs_of,
        {},
        "Labels of the nodes to probe from and to serve on. Empty, the nodes that offer a GPU.",
    ),
    Setting("gpu_taints", _set_of(word), ["nvidia.com/gpu"], "Keys of the taints on those nodes, to tolerate."),
    Setting("wait_seconds", lambda value: values.seconds(value, 1), 1800, "The longest wait for any one step."),
)

OPERATORS = (
    Setting(
        "redhat_catalog", object_name, "redhat-operators", "The CatalogSource of Red Hat's operators, or its mirror."
    ),
    Setting("certified_catalog", object_name, "certified-operators", "That of NVIDIA's GPU operator, or its mirror."),
    Setting("catalog_namespace", namespace_name, "openshift-marketplace", "The namespace of both."),
    Setting("operator_channels", pairs_of, {}, "Other channels than ours, by package. Only for a new install."),
    Setting(
        "install_plan_approval",
        one_of("automatic", "manual"),
        "automatic",
        "For new Subscriptions: `automatic` or `manual`.",
    ),
    Setting(
        "approve_install_plans",
        values.boolean,
        True,
        "Approve a manual plan that only installs what we subscribed to, never an upgrade. If false, wait for you to.",
    ),
)

STORAGE_CLASSES = (
    Setting(
        "nvme_provider", one_of("lvms", "lso", "none"), "lvms", "`lvms`, `lso` (the Local Storage Operator) or `none`."
    ),
    Setting("nvme_name", label, "kvtier-nvme", "Names the class: `lvms-<name>` under LVMS, and just this under LSO."),
    Setting("nvme_nodes", _set_of(object_name), [], "The nodes that have the cache disks."),
    Setting("nvme_disks", _set_of(_disk), [], "The cache disks of all those nodes. No disk is ever chosen for you."),
    Setting("cephfs_provider", one_of("odf", "none"), "odf", "`odf`, which is installed if absent, or `none`."),
    Setting("cephfs_name", label, "kvtier-cephfs", "Names the RWX class and its pool."),
    Setting("cephfs_copies", lambda value: values.integer(value, 1, 3), 3, "Copies of the cache's data: 3, 2 or 1."),
    Setting(
        "cephfs_mount_options",
        values.text,
        'context="system_u:object_r:container_file_t:s0"',
        "Kernel mount options, or `none`. The default spares each pod start from relabelling every file, and gives "
        "up SELinux separation between namespaces for these volumes.",
    ),
    Setting("odf_nodes", _set_of(object_name), [], "For a new ODF: the nodes to run it on, three or more."),
    Setting("odf_disks", _set_of(_disk), [], "For a new ODF: the disks of all those nodes."),
    consent("disk_wipe", "erase named disks that hold data."),
    consent("single_copy", "make a separate filesystem with one copy, which the loss of any one disk damages."),
)

PLATFORM = (
    Setting(
        "gateway_service_type",
        one_of("loadbalancer", "clusterip"),
        "loadbalancer",
        "`clusterip` serves inside the cluster only, and needs no load balancer.",
    ),
    Setting("gateway_hostname", word, None, "The gateway's host name. Unset, it answers to any."),
    Setting(
        "gateway_tls_secret", object_name, None, "Its certificate, in `openshift-ingress`. Unset, the service CA's."
    ),
    Setting(
        "gpu_policy",
        lambda value: dict(structure(value)),
        {},
        "Laid over the spec of a new ClusterPolicy: for a mirrored driver image, say.",
    ),
    Setting("nfd_image", word, None, "A mirrored operand image for a new NodeFeatureDiscovery."),
)

CLUSTER_PROBE = (
    Setting(
        "probe_image", word, None, "The image built from `images/probe/Containerfile`, where the nodes can pull it."
    ),
    Setting("image_pull_secret", object_name, None, "A pull secret for our images, in the namespace of their pods."),
    Setting(
        "probe_nodes", lambda value: values.integer(value, 1, 64), 3, "The most nodes to probe a class from at once."
    ),
    consent("shared_load", "load storage that others use, which is any but a node-local class."),
)

TEARDOWN = (
    Setting(
        "remove",
        _set_of(one_of("service", "storage", "platform")),
        [],
        "What else `teardown` removes, of what we made: any of `service`, `storage` and `platform`.",
    ),
    consent("odf_removal", "remove a StorageCluster that we made, which erases its disks."),
)
