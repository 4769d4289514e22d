"""A real Prometheus scrapes the recorded /metrics as KServe's monitors do, and evaluates every query and alert."""

import json
import re
import time
from collections import Counter
from dataclasses import replace

import jsonschema
import pytest
import yaml
from cluster_support import eventually
from operate_support import running_prometheus
from traffic_support import recorded_scrapes, serving

from ansible_collections.kvtier.offload.plugins.module_utils._deploy.monitoring.alerts import alerts, rule_groups
from ansible_collections.kvtier.offload.plugins.module_utils._deploy.monitoring.dashboard import (
    console_dashboard,
    grafana_dashboard,
)
from ansible_collections.kvtier.offload.plugins.module_utils._runtime._tier import series
from ansible_collections.kvtier.offload.plugins.module_utils._runtime.common.releases import release_of
from support import DATA, needs_shared, save

pytestmark = needs_shared


def queries(panels):
    return {(each["title"], line["legendFormat"]): line["expr"] for each in panels for line in each["targets"]}


def exporter_page(scrapes):
    gauges = {series.USED_BYTES: 600, series.CAPACITY_BYTES: 1000, series.USED_INODES: 1, series.CAPACITY_INODES: 10}
    gauges |= {series.RETENTION_SUCCESS: time.time(), series.RETENTION_INTERVAL: 3600}
    page, reads = "", 1000 * scrapes
    for tier in ("cephfs", "nvme"):
        labels = f'{series.SERVICE_LABEL}="llama",{series.TIER_LABEL}="{tier}"'
        page += "".join(f"{metric.name}{{{labels}}} {value}\n" for metric, value in gauges.items())
        page += f"{series.PROBE_READ.name}_count{{{labels}}} {reads}\n"
        for edge in (*series.PROBE_BUCKETS, "+Inf"):
            page += f'{series.PROBE_READ.name}_bucket{{{labels},le="{edge}"}} {reads * (float(edge) >= 0.03)}\n'
    return page


def configuration(address):
    def job(name, path, **labels):
        targets = [{"targets": [address], "labels": {"namespace": "team-a", "pod": "p", **labels}}]
        return {"job_name": name, "metrics_path": f"/{path}/{name}", "static_configs": targets}

    rename = {"source_labels": ["__name__"], "target_label": "__name__", "replacement": "kserve_$1"}
    jobs = [
        job("default", "vllm", llm_isvc_name="llama"),
        job("renamed", "vllm", llm_isvc_name="llama") | {"metric_relabel_configs": [rename]},
        job("the-sites-own", "vllm", llm_isvc_name="llama"),
        job("neighbour", "vllm", llm_isvc_name="qwen", pod="q"),
        job("exporter", "tiers"),
    ]
    return {"global": {"scrape_interval": "500ms"}, "rule_files": ["rules.yml"], "scrape_configs": jobs}


@pytest.fixture(scope="module")
def prometheus(tmp_path_factory, service):
    folder, scrapes = tmp_path_factory.mktemp("prometheus"), Counter()
    before, after = recorded_scrapes("disk")
    # The recording has no earlier values for this histogram, so it starts from nothing.
    before = re.sub(r"^(vllm:time_to_first_token\S+) \S+$", r"\1 0", before, flags=re.MULTILINE)

    # As a later release adds them.
    hits = 'vllm:prompt_tokens_cached_by_source_total{{engine="0",source="{}"}} {}\n'
    before += "".join(hits.format(source, 0) for source in ("device", "host", "disk"))
    after += "".join(hits.format(*each) for each in {"device": 900, "host": 100, "disk": 300}.items())

    def answer(path, _headers):
        scrapes[path] += 1
        return 200, exporter_page(scrapes[path]) if "tiers" in path else after if scrapes[path] > 2 else before

    groups = [{**group, "interval": "500ms"} for group in rule_groups(service)["groups"]]
    save(folder / "rules.yml", {"groups": groups})
    with serving(answer) as address, running_prometheus(folder, configuration(address)) as ask:
        # With fewer samples, rate() extrapolates each counter back to zero by a different amount.
        eventually(lambda: len(ask("query", query="sum_over_time(up[5m]) > 9")["result"]) == 5)
        yield ask


def test_every_query_has_a_value_and_the_gpu_share_is_the_recorded_one(prometheus, service):
    read = {}
    for place, query in queries(grafana_dashboard(service)["panels"]).items():
        values = [float(each["value"][1]) for each in prometheus("query", query=query)["result"]]
        assert values, place
        assert all(value >= 0 for value in values), place
        read[place[1]] = values[0]
    shares = [read[legend] for legend in ("GPU cache", "restored from CPU or storage", "computed")]
    assert [round(share, 2) for share in shares] == [0.52, 0.2, 0.28]
    # Three monitors scrape this engine, and one a neighbour's.
    assert [read[legend] for legend in ("running", "waiting for capacity", "deferred, as for a tier")] == [2, 1, 7]
    assert read["mean"] == pytest.approx(287.3 / 217, rel=0.02)
    assert (read["{{tier}} bytes"], read["{{tier}} p99"]) == (0.6, pytest.approx(0.032, rel=0.01))


def test_a_release_that_counts_the_tiers_hits_gets_a_line_for_each(prometheus, service):
    board = grafana_dashboard(replace(service, release=release_of("0.36.0")))
    lines = {legend: query for (title, legend), query in queries(board["panels"]).items() if "by source" in title}
    shares = {
        legend: float(prometheus("query", query=query)["result"][0]["value"][1]) for legend, query in lines.items()
    }
    expected = {"GPU cache": 0.52, "restored from CPU": 0.05, "restored from storage": 0.15, "computed": 0.28}
    assert shares == pytest.approx(expected, abs=0.01)


def test_every_alert_is_evaluated_without_an_error(prometheus):
    (group,) = prometheus("rules")["groups"]
    assert [rule["health"] for rule in group["rules"]] == ["ok"] * 8


def test_queries_name_only_metrics_that_exist(service):
    page = recorded_scrapes("disk")[1]
    known = set(re.findall(r"^(vllm:\w+)", page, re.MULTILINE))
    known |= {each.name + end for each in series.ALL for end in (("",), ("_bucket", "_count"))[each.kind != "gauge"]}
    asked = [*queries(grafana_dashboard(service)["panels"]).values(), *(alert.query for alert in alerts(service))]
    used = set(re.findall(r"([\w:]+)\{", " ".join(asked)))
    assert len(used) > 15
    assert used <= known
    edges = re.findall(r'time_to_first_token_seconds_bucket.*le="([\d.]+)"', page)
    assert tuple(map(float, edges)) == series.TTFT_BUCKETS


def test_the_console_has_the_same_queries_in_panels_that_it_draws(service):
    (board,) = map(json.loads, console_dashboard(service)["data"].values())
    panels = board["rows"][0]["panels"]
    assert queries(panels) == queries(grafana_dashboard(service)["panels"])
    assert {panel["type"] for panel in panels} == {"graph"}


def test_the_rule_fits_the_operators_schema(service):
    definition = yaml.safe_load((DATA / "crds/prometheusrules.monitoring.coreos.com.yaml").read_text())
    schema = definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    jsonschema.Draft7Validator(schema["properties"]["spec"]).validate(rule_groups(service))
