"""The objects of retention, of purging and of the tiers' scrape."""

from __future__ import annotations

from ..._deploy.cluster.pods import account_with, job_pod, run_once
from ..._deploy.kserve import sidecar
from ..._deploy.kserve.image import vllm_image
from ..._deploy.kserve.manifests import workload_labels
from ..._runtime._tier import layout
from ..._runtime.common.objects import OWNER, SERVICE, Object, dig, name_of
from .live import LiveService


def retention_rules(live: LiveService) -> list[Object]:
    """RBAC cannot choose pods by label, so those two rights cover the namespace."""
    service = {"apiGroups": ["serving.kserve.io"], "resources": ["llminferenceservices"], "resourceNames": [live.name]}
    state = {"apiGroups": [""], "resources": ["configmaps"], "resourceNames": [layout.state_name(live.name)]}
    restarts = [] if live.evicts else [{"apiGroups": [""], "resources": ["pods/eviction"], "verbs": ["create"]}]
    return [
        {**service, "verbs": ["get"]},
        {**state, "verbs": ["get", "patch"]},
        {"apiGroups": [""], "resources": ["pods"], "verbs": ["list"]},
        *restarts,
    ]


def retention_account(live: LiveService) -> list[Object]:
    return account_with(live.metadata(layout.retention_name(live.name)), retention_rules(live))


def code(live: LiveService) -> Object:
    return {"kind": "ConfigMap", "metadata": live.metadata(sidecar.code_name(live.name)), **sidecar.code_content()}


def _running(live: LiveService, module: str, job_spec: Object, paths: dict[str, str], account: Object) -> Object:
    placement = ("nodeSelector", "affinity", "tolerations", "imagePullSecrets")
    images = (each.get("image") for each in reversed(live.template.get("containers", [])))
    mounts = [{"name": claim, "mountPath": path} for claim, path in paths.items()]
    container = sidecar.running(module, job_spec, next(filter(None, images), None) or vllm_image(live.snapshot), mounts)
    volumes = [{"name": claim, "persistentVolumeClaim": {"claimName": claim}} for claim in paths]
    pod = job_pod(live.settings, {"name": module, **container}, [sidecar.code_volume(live.name), *volumes])
    # Where the servers run, since those nodes have the image and can mount the volumes.
    pod = {key: value for key, value in pod.items() if key not in placement}
    pod |= {key: live.template[key] for key in placement if live.template.get(key)}
    # A run that is cut short loses nothing, and one that hangs would keep the next from starting.
    return run_once({**pod, **account}, 4 * live.settings.wait_seconds, {layout.KEEPER: live.name})


def _paths(claims: list[Object]) -> dict[str, str]:
    return {name_of(claim): f"/volumes/{name_of(claim)}" for claim in claims}


def retention_spec(live: LiveService, dry_run: bool) -> Object:
    from kubernetes.utils.quantity import parse_quantity

    settings, paths = live.settings, _paths(live.retained_claims)
    sizes = {
        name_of(each): int(parse_quantity(each["spec"]["resources"]["requests"]["storage"])) for each in live.claims
    }
    job_spec = {
        "namespace": live.namespace,
        "service": live.name,
        "volumes": {claim: {"path": path, "bytes": sizes[claim]} for claim, path in paths.items()},
        **{key: getattr(settings, f"retention_{key}") for key in ("age", "size", "interval")},
        **settings.variables(("wait_seconds", "allow_downtime"), prefix=""),
        "dry_run": dry_run,
    }
    account = {"serviceAccountName": layout.retention_name(live.name), "automountServiceAccountToken": True}
    return _running(live, "retention", job_spec, paths, account)


def purge_spec(live: LiveService, generations: tuple[str, str] | None) -> Object:
    paths = _paths(live.claims)
    return _running(
        live, "volume", {"volumes": paths, "generations": generations}, paths, {"serviceAccountName": live.name}
    )


def cron(seconds: int) -> str:
    minutes, hours = seconds // 60, seconds // 3600
    return f"*/{minutes} * * * *" if not hours else "0 0 * * *" if hours == 24 else f"0 */{hours} * * *"


def retention_schedule(live: LiveService) -> Object:
    labels = {OWNER: "service", SERVICE: live.name}
    spec = {
        "schedule": cron(live.settings.retention_interval),
        "timeZone": "Etc/UTC",
        "suspend": False,
        "concurrencyPolicy": "Forbid",
        "startingDeadlineSeconds": live.settings.retention_interval,
        "successfulJobsHistoryLimit": 3,
        "failedJobsHistoryLimit": 3,
        "jobTemplate": {"metadata": {"labels": labels}, "spec": retention_spec(live, dry_run=False)},
    }
    return {"kind": "CronJob", "metadata": live.metadata(layout.retention_name(live.name)), "spec": spec}


def scheduled_job_spec(schedule: Object | None) -> Object:
    """What a CronJob of ours tells retention. Empty if it has been edited beyond recognition."""
    pod = dig(schedule, "spec", "jobTemplate", "spec", "template", "spec", default={})
    return layout.job_spec_of(pod, "retention") or {}


def tier_monitor(live: LiveService) -> Object:
    """Only the sidecar's port. KServe's own monitors scrape vLLM."""
    endpoints = [{"port": layout.SIDECAR, "path": "/metrics", "interval": "30s"}]
    spec = {"selector": {"matchLabels": workload_labels(live.name)}, "podMetricsEndpoints": endpoints}
    return {"kind": "PodMonitor", "metadata": live.metadata(f"{live.name}-tiers"), "spec": spec}
