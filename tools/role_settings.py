"""Which settings each role takes, for its argument spec and its defaults."""

from __future__ import annotations

from typing import Any

from ansible_collections.kvtier.offload.plugins.module_utils._inputs.settings import cluster, operations, serving
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.settings.artifact_store import (
    ArtifactStoreSettings,
)
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.settings.assessment import (
    ModelSettings,
    RunSettings,
    StorageSettings,
    WorkloadSettings,
)
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.settings.definitions import ALL, ASSESSED
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.settings.host import MonitoringSettings
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.settings.setting import declared_in
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.settings.traffic import (
    SyntheticSettings,
    TrafficSettings,
)


def _names(*groups: type[Any], also: str = "") -> set[str]:
    return {each.name for each in declared_in(*groups)} | set(also.split())


_STORE = _names(ArtifactStoreSettings, also="cluster namespace wait_seconds probe_image image_pull_secret")
_ASSESS = {each.name for each in ASSESSED} | _STORE | _names(cluster.ClusterSettings, cluster.ClusterProbeSettings)
_LIVE_SERVICE = _STORE | _names(RunSettings, also="service_name service_namespace")
_SERVER = _names(serving.ServerSettings, also="retention_age retention_size")
_INSTALL = _names(cluster.ClusterSettings, cluster.OperatorsSettings)
_ROLES = {
    "assess": _ASSESS,
    "report": _STORE | _names(RunSettings),
    "benchmark": _ASSESS
    | _SERVER
    | _names(serving.BenchmarkSettings, serving.CriteriaSettings, also="tokenizer gpu_hour_price kwh_price"),
    "serve": _LIVE_SERVICE
    | _SERVER
    | _names(
        ModelSettings, StorageSettings, cluster.ClusterSettings, also="autostart store_api_key gpu planned_replicas"
    )
    | _names(serving.ServiceSettings, operations.GovernanceSettings),
    "operate": _LIVE_SERVICE
    | _names(operations.OperationSettings, also="ttft_target allow_downtime") - {"allow_purge"}
    | _names(MonitoringSettings, also="host_dir service_state metrics_ca metrics_labels"),
    "audit": _LIVE_SERVICE | {"require_encryption", "host_dir"},
    "purge": _LIVE_SERVICE | {"allow_purge", "host_dir"},
    "preflight": {each.name for each in ALL} - _names(WorkloadSettings, cluster.TeardownSettings),
    "storage": _INSTALL | _names(RunSettings, cluster.StorageClassesSettings, also="require_encryption"),
    "platform": _INSTALL | _names(cluster.PlatformSettings),
    "teardown": _names(
        RunSettings, cluster.ClusterSettings, cluster.TeardownSettings, also="service_name allow_downtime"
    ),
    "disconnected": _names(
        also="target results_dir model weights model_revision tokenizer request_log replay_engine nvme_provider "
        "cephfs_provider odf_disks operator_channels probe_image replay_image vllm_image nfd_image vllm_command "
        "aiperf_command vllm_version"
    ),
    "import_trace": {"model", "trace", "request_log", "log_columns", "log_model", "tokenizer"},
    "pressure": _names(TrafficSettings, also="synthetic_pause") - {"discover", "site_file"},
    "discover": _names(
        TrafficSettings,
        SyntheticSettings,
        also="cluster service_namespace model vllm_version gpu tensor_parallel replicas max_context cpu_size seed "
        "gpu_memory_utilization tiers nodes current concurrency request_rate gpus_owned peak_concurrency "
        "allow_shared_load trace workload max_pause",
    ),
}
_ORDER = [each.name for each in ALL]
# In the order of the reference. A name that is not a setting raises an error here.
ROLE_SETTINGS = {role: [ALL[at] for at in sorted(map(_ORDER.index, names))] for role, names in _ROLES.items()}
