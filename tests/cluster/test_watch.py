"""`operate` watches real vLLM in a service that somebody else made, and real Prometheus reads what it wrote."""

import json

import pytest
from cluster.test_discover import THEIRS, _their_service  # noqa: F401  # pylint: disable=unused-import
from cluster_support import create, eventually, kubectl, stop, succeed, writes
from operate_support import running_prometheus

from support import save

OURS = ("podmonitors,prometheusrules,configmaps", "-A", "-lkvtier.offload/service=deployment.chat-kserve")
THEIR_MONITOR = """
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: {name: their-own, namespace: theirs}
spec:
  selector: {matchLabels: {app.kubernetes.io/name: chat}}
  podMetricsEndpoints: [{targetPort: 8000, scheme: https}]
"""


@pytest.fixture
def site(tmp_path):
    return {"service_namespace": "theirs", "results_dir": tmp_path, "watch": "deploy/chat-kserve", "ttft_target": 5}


def ours():
    return {each["kind"]: each for each in json.loads(kubectl("get", *OURS, "-ojson"))["items"]}


def job_of(monitor):
    """As the Prometheus operator renders it. Debian's Prometheus cannot discover pods, so they are listed for it."""
    (scrape,) = monitor["spec"]["podMetricsEndpoints"]
    labels = ",".join(f"{key}={value}" for key, value in monitor["spec"]["selector"]["matchLabels"].items())
    targets = [
        {
            "targets": [pod["status"]["podIP"]],
            "labels": {
                "__meta_kubernetes_namespace": "theirs",
                "__meta_kubernetes_pod_name": pod["metadata"]["name"],
                "__meta_kubernetes_pod_ip": pod["status"]["podIP"],
                "__meta_kubernetes_pod_container_name": container["name"],
            },
        }
        for pod in json.loads(kubectl("get", "pods", *THEIRS, "-l", labels, "-ojson"))["items"]
        for container in pod["spec"]["containers"]
    ]
    usual = {"namespace": "__meta_kubernetes_namespace", "pod": "__meta_kubernetes_pod_name"}
    rules = [{"sourceLabels": [source], "targetLabel": label} for label, source in usual.items()]
    return {
        **{"job_name": "ours", "scrape_interval": "1s", "scheme": scrape["scheme"], "metrics_path": scrape["path"]},
        "tls_config": {"insecure_skip_verify": scrape["tlsConfig"]["insecureSkipVerify"]},
        "static_configs": targets,
        "relabel_configs": [
            {key.replace("L", "_l"): value for key, value in rule.items()} for rule in rules + scrape["relabelings"]
        ],
    }


def test_it_gets_rules_and_a_dashboard_that_find_its_metrics_and_is_not_changed(site, tmp_path):
    before = len(writes())
    assert "would create PrometheusRule" in succeed("operate", "--check", **site).stdout
    assert writes()[before:] == []
    succeed("operate", **site)
    assert [write.rpartition("/")[2].partition("?")[0] for write in writes()[before:]] == [
        *("prometheusrules", "configmaps", "podmonitors")
    ]
    assert "changed=0" in succeed("operate", **site).stdout

    made = ours()
    (group,) = made["PrometheusRule"]["spec"]["groups"]
    assert [rule["alert"].removeprefix("KVTier") for rule in group["rules"]] == [
        *("ServerDown", "TTFTOverTarget", "HitsCollapsed", "StoresWithoutLoads", "RequestsStayDeferred")
    ]
    board = json.loads((tmp_path / "services/theirs/deployment.chat-kserve/grafana.json").read_text())
    lines = {line["legendFormat"]: line["expr"] for panel in board["panels"] for line in panel["targets"]}
    assert "kv_tier" not in json.dumps(board)
    save(tmp_path / "rules.yml", {"groups": [{**group, "interval": "1s"}]})
    configuration = {"rule_files": ["rules.yml"], "scrape_configs": [job_of(made["PodMonitor"])]}
    with running_prometheus(tmp_path, configuration) as ask:
        # Those that an idle server has.
        for legend in ("running", "deferred, as for a tier", "{{pod}} mean queue", "preemptions"):
            (found,) = eventually(lambda legend=legend: ask("query", query=lines[legend])["result"])
            assert found["value"][1] == "0"
        eventually(lambda: {rule["health"] for rule in ask("rules")["groups"][0]["rules"]} == {"ok"})
        eventually(lambda: not ask("alerts")["alerts"])


def test_a_service_that_is_scraped_already_is_not_scraped_twice_and_removal_spares_what_is_theirs(site):
    create(THEIR_MONITOR)
    assert "PodMonitor theirs/their-own scrapes it already" in succeed("operate", **site).flat
    assert ours().keys() == {"PrometheusRule", "ConfigMap"}
    assert stop("purge", "works only on a service that `serve` made", allow_purge=True, **site) == []
    succeed("operate", service_state="absent", **site)
    assert ours() == {}
    assert len(kubectl("get", "podmonitor/their-own", "deployment/chat-kserve", *THEIRS, "-oname").split()) == 2
