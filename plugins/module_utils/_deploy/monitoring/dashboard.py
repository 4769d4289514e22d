"""One dashboard, for the OpenShift console and for Grafana."""

from __future__ import annotations

import hashlib
from string import ascii_uppercase
from typing import Any

from ..._inputs.writing import json_text
from ..._runtime.common.objects import DASHBOARDS, dashboard_name
from .panels import Panel, panels
from .queries import Service

_HEIGHT = 8


def _common(index: int, panel: Panel) -> dict[str, Any]:
    targets = [
        {"refId": ascii_uppercase[position % 26] * (1 + position // 26), "expr": query, "legendFormat": legend}
        for position, (legend, query) in enumerate(panel.queries.items())
    ]
    return {"id": index + 1, "title": panel.title, "description": panel.description, "targets": targets}


def _board(service: Service) -> dict[str, Any]:
    place = f"{service.place}/{service.name}"
    return {
        "title": f"KV cache tiers / {place}",
        # Grafana allows 40 characters.
        "uid": f"kvtier-{hashlib.sha256(place.encode()).hexdigest()[:16]}",
        "tags": ["kvtier"],
        "time": {"from": "now-6h", "to": "now"},
        "refresh": "1m",
    }


def grafana_dashboard(service: Service) -> dict[str, Any]:
    drawn = [
        {
            **_common(index, panel),
            "type": "timeseries",
            "datasource": {"type": "prometheus", "uid": "${datasource}"},
            "gridPos": {"x": index % 2 * 12, "y": index // 2 * _HEIGHT, "w": 12, "h": _HEIGHT},
            "fieldConfig": {
                "defaults": {
                    "unit": panel.unit,
                    "min": 0,
                    "custom": {"stacking": {"mode": "normal"}, "fillOpacity": 40} if panel.stacked else {},
                },
                "overrides": [],
            },
        }
        for index, panel in enumerate(panels(service))
    ]
    source = {"name": "datasource", "label": "Data source", "type": "datasource", "query": "prometheus"}
    return {**_board(service), "schemaVersion": 39, "templating": {"list": [source]}, "panels": drawn}


def console_dashboard(service: Service) -> dict[str, Any]:
    """A ConfigMap. The console draws only Grafana's older panels, and drops a `timeseries` without a word."""
    drawn = [
        {
            **_common(index, panel),
            "type": "graph",
            "span": 6,
            "stack": panel.stacked,
            "legend": {"show": True},
            "yaxes": [{"format": panel.unit}],
        }
        for index, panel in enumerate(panels(service))
    ]
    rows = [{"title": "KV cache tiers", "showTitle": False, "panels": drawn}]
    name = dashboard_name(service.place, service.name)
    return {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {
            "name": name,
            "namespace": DASHBOARDS,
            "labels": {"console.openshift.io/dashboard": "true"},
        },
        "data": {f"{name}.json": json_text({**_board(service), "templating": {"list": []}, "rows": rows})},
    }
