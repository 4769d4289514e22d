"""A service as it was found, on a cluster or at its URLs."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from ..._inputs.metrics.scrape import Scrape, fetch_scrape
from ..._inputs.metrics.web import Client
from ..._inputs.settings.site import Node
from ..._inputs.settings.tiers import Tier
from ..._runtime.common import words
from ..._runtime.common.errors import UserError
from .server import Server, from_api, from_metrics, merged


@dataclass(frozen=True)
class Found:
    name: str
    server: Server = field(default_factory=Server)
    # Its servers, where all of them can be seen. A URL may be a load balancer's, or one of many.
    servers: int | None = None
    # For each server whose /metrics can be read.
    pages: Mapping[str, Callable[[], Scrape]] = field(default_factory=dict)
    # Patterns for its labels in Prometheus.
    labels: Mapping[str, str] = field(default_factory=dict)
    # Why no plan can be compared with it.
    obstacles: Sequence[str] = ()
    unknown: Sequence[str] = ()
    # The rest is known only on a cluster.
    namespace: str | None = None
    gpu_products: Sequence[str] = ()
    nodes: Sequence[Node] = ()
    # For each of the server's storage tiers. One that is not on a PVC has no class.
    tiers: Sequence[Tier] = ()


def at_urls(urls: Sequence[str], client: Client) -> Found:
    servers, pages, unknown = [], {}, []
    for base in dict.fromkeys(re.sub(r"(/v1(/models)?|/metrics)?/*$", "", url) for url in urls):
        page = partial(fetch_scrape, f"{base}/metrics", client)
        server, troubles = from_api(partial(_page, client, base))
        try:
            server, pages[base] = merged([server, from_metrics(page())]), page
        except UserError as error:
            # Other engines and gateways list models too, but without these.
            if not (server.model and server.max_context):
                raise UserError(f"{error} It must be the address of vLLM itself.") from None
            troubles.append(str(error))
        servers.append(server)
        unknown += [f"What a page would have said: {each}" for each in troubles]
    if len(names := sorted({each.served_name for each in servers if each.served_name})) > 1:
        raise UserError(f"these serve {words.series(names)}. Give the replicas of one service.")
    if len({(each.gpu_kv_tokens or 0) // 1000 * 1000 for each in servers if each.gpu_kv_tokens}) > 1:
        unknown.append("One size for the GPU cache: the replicas' differ, and the first one's is given.")
    labels = {"model_name": f"{re.escape(names[0])}|"} if names else {}
    return Found(words.series(list(urls)), merged(servers), None, pages, labels, unknown=unknown)


def _page(client: Client, base: str, path: str) -> str:
    return client.get(base + path)
