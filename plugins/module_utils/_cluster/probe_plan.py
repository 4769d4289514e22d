"""Where one tier's probe will run, and what must hold while it does."""

from __future__ import annotations

from .._common.objects import Object, Ref, name_of
from .._settings.setting import Settings
from . import ceph
from .nodes import takes_pods
from .survey import Survey

BUILD_THE_IMAGE = (
    "Build it with `podman build -t REGISTRY/kvtier-probe images/probe` in the collection's folder, push it where the "
    "nodes can pull it, and set kvtier_probe_image to that name"
)


def is_on_cluster(tier: Settings) -> bool:
    return bool(tier["storage_class"] or tier["s3"])


class ProbePlan:
    def __init__(self, survey: Survey, tier: Settings) -> None:
        self._survey, self._tier = survey, tier
        self.storage_class = survey.find(Ref("StorageClass", tier["storage_class"])) if tier["storage_class"] else None
        self.loads_shared_storage = not (self.storage_class and ceph.is_node_local(self.storage_class))
        # A bucket may well be this cluster's Ceph too.
        may_be_ceph = ceph.is_ceph(self.storage_class) if self.storage_class else bool(tier["s3"])
        self.watches_ceph = may_be_ceph and bool(survey.all("CephCluster"))
        on_ceph = self.storage_class if may_be_ceph else None
        self.copies = ceph.pool_copies(on_ceph, survey.all("CephFilesystem")) if on_ceph else None

    @property
    def nodes(self) -> list[Object]:
        settings = self._survey.settings
        nodes = [node for node in self._survey.chosen_nodes() if takes_pods(node, settings["gpu_taints"])]
        if not self.loads_shared_storage and self._tier["storage_class"].removeprefix("lvms-") == settings["nvme_name"]:
            # Only these nodes have the disks.
            nodes = [node for node in nodes if name_of(node) in settings["nvme_nodes"]] or nodes
        return nodes[: 1 if self._tier["s3"] else settings["probe_nodes"]]

    def strain(self, before_writing: bool = False) -> str | None:
        if not self.watches_ceph:
            return None
        more = self._survey.settings["fio_size"] * max(1, len(self.nodes)) * (self.copies or 3)
        return ceph.strain(self._survey.cluster.list("CephCluster"), more if before_writing else 0)
