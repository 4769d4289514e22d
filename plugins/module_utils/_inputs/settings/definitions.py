"""All settings as one frozen object. `make generate` writes the argument specs and the reference from its groups."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from itertools import product
from typing import Any

from . import artifact_store, assessment, cluster, host, operations, request_log, serving, site, sizing, traffic
from .setting import declared_in, read_all

PREFIX = "kvtier_"
GROUPS = {
    "Run": assessment.RunSettings,
    "Artifact store": artifact_store.ArtifactStoreSettings,
    "Model and GPUs": assessment.ModelSettings,
    "Workload": assessment.WorkloadSettings,
    "The synthetic workload": traffic.SyntheticSettings,
    "Importing a log": request_log.RequestLogSettings,
    "Reading a running service": traffic.TrafficSettings,
    "Storage tiers": assessment.StorageSettings,
    "SLOs, sizing and tuning": sizing.SizingSettings,
    "What you have": site.SiteSettings,
    "Prices": site.Prices,
    "The server": serving.ServerSettings,
    "The service": serving.ServiceSettings,
    "A service on a host": host.HostSettings,
    "Retention, alerts and purging": operations.OperationSettings,
    "Monitoring": host.MonitoringSettings,
    "Governance": operations.GovernanceSettings,
    "The benchmark": serving.BenchmarkSettings,
    "Acceptance criteria": serving.CriteriaSettings,
    "Cluster": cluster.ClusterSettings,
    "Operators": cluster.OperatorsSettings,
    "Storage classes": cluster.StorageClassesSettings,
    "Platform": cluster.PlatformSettings,
    "Probing on the cluster": cluster.ClusterProbeSettings,
    "Teardown": cluster.TeardownSettings,
}
ALL = declared_in(*GROUPS.values())
# What decides an assessment, and so is stored with it.
ASSESSED = declared_in(
    *(assessment.RunSettings, assessment.ModelSettings, assessment.WorkloadSettings, traffic.SyntheticSettings),
    *(assessment.StorageSettings, sizing.SizingSettings, site.SiteSettings, site.Prices),
) + [
    # A plan's memory and manifests need these. The server's other settings could hold a secret until they are checked.
    each
    for each in ALL
    if each.name in ("server_memory", "trust_remote_code", "file_tier", "retention_size")
]
# What is stored with a benchmark.
BENCHMARKED = declared_in(
    serving.ServerSettings, serving.BenchmarkSettings, serving.CriteriaSettings, sizing.Slos, site.Prices
)


@dataclass(frozen=True)
class Play:
    """The play whose variables were read."""

    host: str = "localhost"
    host_is_controller: bool = True
    ansible_version: str = "unknown"
    # The settings that it left to their defaults.
    unset: list[str] = field(default_factory=list)
    # Where kvtier_model or kvtier_gpu is a list, all of it. The setting itself is then the first.
    models: list[str] = field(default_factory=list)
    gpus: list[str | sizing.GpuFigures] = field(default_factory=list)


@dataclass(frozen=True)
class Settings(
    assessment.RunSettings, assessment.ModelSettings, assessment.WorkloadSettings, assessment.StorageSettings,
    cluster.ClusterSettings, cluster.OperatorsSettings, cluster.StorageClassesSettings, cluster.PlatformSettings,
    cluster.ClusterProbeSettings, cluster.TeardownSettings, artifact_store.ArtifactStoreSettings,
    operations.OperationSettings, operations.GovernanceSettings, serving.ServerSettings, serving.ServiceSettings,
    serving.BenchmarkSettings, serving.CriteriaSettings, sizing.SizingSettings, traffic.SyntheticSettings,
    traffic.TrafficSettings, request_log.RequestLogSettings, site.SiteSettings, site.Prices,
    host.HostSettings, host.MonitoringSettings,
):  # fmt: skip
    play: Play = field(default_factory=Play)

    @property
    def owned(self) -> int | None:
        return self.gpus_owned or sum(node.gpus * node.count for node in self.nodes or ()) or None

    @property
    def gpu_names(self) -> list[str]:
        return [sizing.name_of(gpu) for gpu in self.play.gpus or [self.gpu]]

    def cases(self) -> list[Settings]:
        """Each model on each GPU."""
        play = replace(self.play, models=[], gpus=[])
        pairs = product(self.play.models or [self.model], self.play.gpus or [self.gpu])
        return [replace(self, model=model, gpu=gpu, play=play) for model, gpu in pairs]

    def variables(self, names: Iterable[str], prefix: str = PREFIX) -> dict[str, Any]:
        """Some of them as plain data, to store or to show."""
        plain = asdict(self)
        return {prefix + name: plain[name] for name in names}


def checked(options: Mapping[str, Any]) -> Settings:
    """Those of a module's options that are also settings, held to the same rules. The rest have their defaults."""
    return read_all(Settings, options)
