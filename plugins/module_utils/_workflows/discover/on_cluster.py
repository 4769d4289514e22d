"""Reads a service from its pods, which show what really runs, whatever made them. It sends only GET requests."""

from __future__ import annotations

import re
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from ..._deploy.cluster.api import ApiError, Cluster, Forbidden
from ..._deploy.cluster.nodes import free_on
from ..._deploy.cluster.snapshot import ClusterSnapshot
from ..._deploy.kserve.manifests import PRODUCT
from ..._deploy.kserve.vllm_pods import Endpoint, command_of, gpus_of, names_vllm, pods_of, server_of
from ..._inputs.metrics.scrape import Scrape, parse
from ..._inputs.settings.site import Node
from ..._inputs.settings.tiers import Tier
from ..._runtime.common import words
from ..._runtime.common.errors import UserError
from ..._runtime.common.objects import GPU, Object, Ref, created, dig, is_ready, labels_of, name_of, ref
from ..._runtime.common.values import size
from .found import Found
from .server import Server, from_api, from_arguments, from_log, from_metrics, merged

_LOG_BYTES = 2**21


def _page(cluster: Cluster, pod: Object, path: str) -> str:
    at = Endpoint.of(pod)
    proxy = f"/api/v1/namespaces/{ref(pod).namespace}/pods/{at.scheme}:{name_of(pod)}:{at.port}/proxy"
    # Only once: a network policy that keeps the API server out looks like an outage, and would be tried for minutes.
    return cluster._once("GET", proxy + path, None, {})


def _scrape(cluster: Cluster, pod: Object) -> Scrape:
    return parse(_page(cluster, pod, "/metrics"), str(ref(pod)), time.time())


def _weights(owner: Object, pod: Object) -> Server:
    """KServe mounts any model at one path, so only the address that it came from names it."""
    downloads = (word for each in pod["spec"].get("initContainers", ()) for word in each.get("args", ()))
    given = (dig(owner, "spec", "model", "uri"), dig(owner, "spec", "predictor", "model", "storageUri"), *downloads)
    found = (re.fullmatch(r"hf://([\w.-]+/[\w.-]+)(:.*)?", each or "") for each in given)
    return Server(model=next((each[1] for each in found if each), None))


def _tiers(cluster: Cluster, pod: Object, roots: Sequence[str]) -> Iterator[Tier]:
    volumes = {each["name"]: each for each in pod["spec"].get("volumes", ())}
    for position, root in enumerate(roots, 1):
        mounts = [m for m in server_of(pod).get("volumeMounts", ()) if f"{root}/".startswith(_folder(m))]
        volume = volumes[max(mounts, key=_folder)["name"]] if mounts else {}
        name = dig(volume, "persistentVolumeClaim", "claimName")
        claim = dig(volume, "ephemeral", "volumeClaimTemplate")
        with suppress(Forbidden):
            claim = cluster.get(Ref("PersistentVolumeClaim", name, ref(pod).namespace)) if name else claim
        is_shared = "ReadWriteMany" in dig(claim, "spec", "accessModes", default=())
        room = dig(claim, "spec", "resources", "requests", "storage") or dig(volume, "emptyDir", "sizeLimit")
        title = ("shared" if is_shared else "local") + (str(position) if len(roots) > 1 else "")
        yield Tier(title, is_shared, size(room) if room else None, storage_class=dig(claim, "spec", "storageClassName"))


def _folder(mount: Object) -> str:
    return str(mount["mountPath"]).rstrip("/") + "/"


def _with_nodes(found: Found, snapshot: ClusterSnapshot, pods: list[Object]) -> Found:
    """Others use the cluster, so a node offers only the GPUs that the service holds, and their share of its RAM."""
    held = Counter[str]()
    for pod in pods:
        held[pod["spec"]["nodeName"]] += gpus_of(server_of(pod))
    shapes, products, unknown, spare = Counter[tuple[int, int | None]](), set(), list(found.unknown), 0
    for name, gpus in (+held).items():
        ram = None
        try:
            node = snapshot.cluster.get(Ref("Node", name)) or {"metadata": {"name": name}}
            products.add(labels_of(node).get(PRODUCT, ""))
            free = free_on(snapshot, node, [pod["metadata"]["uid"] for pod in pods])
            ram = int(free["memory"] * gpus / max(gpus, free[GPU])) // 2**30 * 2**30 or None
            spare += max(0, int(free[GPU]) - gpus)
        except Forbidden:
            unknown.append("The nodes' RAM: this account may not read nodes, or list the pods on them.")
        shapes[gpus, ram] += 1
    if spare:
        unknown.append(
            f"Whether this model may use the {words.plural(spare, 'idle GPU')} on its nodes. If so, add them to "
            "kvtier_nodes and kvtier_gpus_owned."
        )
    nodes = [Node(gpus, ram, count=count) for (gpus, ram), count in shapes.items()]
    return replace(found, nodes=nodes, gpu_products=sorted(products - {""}), unknown=list(dict.fromkeys(unknown)))


def _labels(pods: list[Object], namespace: str) -> dict[str, str]:
    """Earlier pods had other names with the same stem. A scraper need not set either label."""
    stems = {re.escape(name_of(pod).partition(f"-{labels_of(pod).get('pod-template-hash', ' ')}-")[0]) for pod in pods}
    return {"namespace": f"{re.escape(namespace)}|", "pod": f"({'|'.join(sorted(stems))})(-[a-z0-9]+-[a-z0-9]{{5}})?|"}


def on_cluster(snapshot: ClusterSnapshot, target: str) -> Found:
    cluster, namespace = snapshot.cluster, snapshot.settings.service_namespace
    wanted = Ref(*target.split("/"), namespace)  # type: ignore[call-arg]
    if snapshot.settings.cluster:
        snapshot.require_expected_cluster()
    if not (owner := cluster.get(wanted)):
        raise UserError(f"{cluster.url} has no {wanted}. Check the name, and set kvtier_service_namespace.")
    if not (pods := sorted(filter(is_ready, pods_of(cluster, owner)), key=created)):
        raise UserError(f"{wanted} has no pod that is ready. Run this while it serves.")
    pod, unknown = pods[-1], []
    container, sources, pages = server_of(pod), [_weights(owner, pod)], {}
    try:
        sources += [from_metrics(_scrape(cluster, pod)), from_api(partial(_page, cluster, pod))[0]]
        pages = {name_of(each): partial(_scrape, cluster, each) for each in pods}
    except UserError as error:
        unknown.append(f"What the server's own pages say, for which this account needs pods/proxy: {error}")
    try:
        sources.append(from_log(cluster.log(pod, container=container["name"], limitBytes=_LOG_BYTES)))
    except ApiError as error:
        unknown.append(f"What the server's log says: {error}")
    sources.append(from_arguments(command_of(container)))
    server = merged(sources)
    if not (pages or server.version or names_vllm(container)):
        raise UserError(f"nothing in {ref(pod)} looks like vLLM. Name the service that runs the model itself.")
    # Metrics give a storage tier's type, where arguments give its directory.
    written = merged(sources[::-1])
    gpus = gpus_of(container) // ((server.engines or 1) * (server.pipeline_parallel or 1))
    server = replace(
        server,
        tensor_parallel=server.tensor_parallel or gpus or None,
        connector=written.connector,
        storage=written.storage,
    )
    parts = {"prefill": "It has separate pods for prefill.", "worker": "A replica spans several pods."}
    obstacles = [why for key, why in parts.items() if dig(owner, "spec", key)]
    obstacles += [parts["worker"]] if dig(owner, "spec", "predictor", "workerSpec") else []
    if len({command_of(server_of(each)) for each in pods}) > 1 and not obstacles:
        unknown.append("One set-up for all pods: their arguments differ, and the newest one's are given.")
    tiers = list(_tiers(cluster, pod, server.storage or ()))
    found = Found(str(wanted), server, len(pods), pages, _labels(pods, namespace), obstacles, unknown, namespace)
    return _with_nodes(replace(found, tiers=tiers), snapshot, pods)
