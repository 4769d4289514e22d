"""Monitoring as files, for a Prometheus and a Grafana that we do not manage."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any
from urllib.parse import urlsplit

from ..._inputs.writing import json_text
from .alerts import rule_groups
from .dashboard import grafana_dashboard
from .queries import Service

GRAFANA, RULES, SCRAPE = "grafana.json", "rules.yml", "scrape.yml"


def _address(url: str) -> str:
    parts = urlsplit(url)
    return parts.netloc if parts.port else f"{parts.netloc}:{443 if parts.scheme == 'https' else 80}"


def instance(url: str) -> str:
    """Of a /metrics URL. It is Prometheus's own label, unless a path is needed to tell replicas apart."""
    return _address(url) + urlsplit(url).path.removesuffix("/metrics")


def _target(url: str) -> dict[str, Any]:
    parts = urlsplit(url)
    labels = {"__scheme__": parts.scheme, "__metrics_path__": parts.path, "instance": instance(url)}
    return {"targets": [_address(url)], "labels": labels}


def board_file(service: Service) -> dict[str, str]:
    return {GRAFANA: json_text(grafana_dashboard(service))}


def all_files(service: Service, urls: Sequence[str]) -> dict[str, str]:
    """With no `urls`, Prometheus scrapes it already."""
    import yaml

    job = {"job_name": f"kvtier-{service.place}-{service.name}", "scrape_interval": "30s"}
    documents = {RULES: rule_groups(service)}
    if urls:
        documents[SCRAPE] = {"scrape_configs": [{**job, "static_configs": [*map(_target, urls)]}]}
    texts = {name: yaml.safe_dump(each, sort_keys=False, width=float("inf")) for name, each in documents.items()}
    return {**board_file(service), **texts}
