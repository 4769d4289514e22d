"""What `operate` makes of a service that somebody else made."""

import json
import re
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml
from operate_support import settings_of
from traffic_support import serving

from ansible_collections.kvtier.offload.plugins.module_utils._runtime.common.errors import UserError
from ansible_collections.kvtier.offload.plugins.module_utils._workflows.operate import scrapes
from ansible_collections.kvtier.offload.plugins.module_utils._workflows.operate.watch import watch

# Of a release that has no offloading, and no metric on the sources of tokens.
SHOWN = {
    *("num_requests_running", "num_requests_waiting", "gpu_cache_usage_perc", "num_preemptions_total"),
    *(f"time_to_first_token_seconds_{end}" for end in ("bucket", "sum", "count")),
}
OLD_PAGE = "".join(f"vllm:{name} 1\n" for name in (*SHOWN, "prompt_tokens_total", "generation_tokens_total"))


def watched(folder, path="/v1", check_mode=False, **given):
    said = []
    with serving(lambda asked, _headers: (200, OLD_PAGE) if asked == "/metrics" else (404, "")) as address:
        settings = settings_of(watch=f"http://{address}{path}", results_dir=str(folder), ttft_target=5, **given)
        result = watch(settings, None, None, said.append, check_mode)
    return {Path(each).name: Path(each) for each in result["files"]}, " ".join(said)


def test_an_old_vllm_gets_only_what_its_metrics_allow(tmp_path):
    files, said = watched(tmp_path)
    (group,) = yaml.safe_load(files["rules.yml"].read_text())["groups"]
    assert [rule["alert"] for rule in group["rules"]] == ["KVTierServerDown", "KVTierTTFTOverTarget"]
    board = files["grafana.json"].read_text()
    assert len(json.loads(board)["panels"]) == 4
    assert set(re.findall(r"vllm:(\w+)\{", board)) == SHOWN
    assert "no metrics for KVTierHitsCollapsed" in said


def test_with_the_sites_own_labels_no_second_scrape_is_written(tmp_path):
    files, _said = watched(tmp_path, metrics_labels={"job": 'a"b'})
    assert files.keys() == {"grafana.json", "rules.yml"}
    assert r'{job="a\"b"}' in yaml.safe_load(files["rules.yml"].read_text())["groups"][0]["rules"][0]["expr"]


def test_check_mode_writes_nothing(tmp_path):
    assert (len(watched(tmp_path, check_mode=True)[0]), list(tmp_path.iterdir())) == (3, [])


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"path": "/other"}, "404"),
        ({"retention_mode": "dry_run"}, "Unset kvtier_retention_mode"),
        ({"service_state": "absent"}, "only files were written"),
    ],
)
def test_what_cannot_be_done_is_refused(tmp_path, given, cause):
    with pytest.raises(UserError, match=f"kvtier_watch.*{cause}"):
        watched(tmp_path, **given)
    assert list(tmp_path.iterdir()) == []


def pod(deployment="chat"):
    made_by = f"{deployment}-7d9f8b6c5d"
    server = {"name": "main", "image": "vllm", "args": ["--port=$(PORT)"], "env": [{"name": "PORT", "value": "8080"}]}
    return {
        "metadata": {
            **{"name": f"{made_by}-"[:58] + "x2v4z", "namespace": "theirs", "ownerReferences": [{"name": made_by}]},
            "labels": {"app": "chat", "pod-template-hash": "7d9f8b6c5d"},
        },
        "spec": {
            "containers": [
                {"name": "proxy", "image": "envoy"},
                {**server, "ports": [{"name": "api", "containerPort": 8080}]},
            ]
        },
    }


@pytest.mark.parametrize(
    ("deployment", "later", "other"),
    [
        ("chat", "chat-5c6b7d8f9-bbbbb", "chat-v2-5c6b7d8f9-bbbbb"),
        ("a.b", "a.b-5c6b7d8f9-bbbbb", "a-b-5c6b7d8f9-bbbbb"),
        ("p-00001-deployment", "p-00002-deployment-5c6b7d8f9-bbbbb", "q-00001-deployment-5c6b7d8f9-bbbbb"),
        ("a" * 53, "a" * 53 + "-5c6bbbbbb", "a" * 52 + "-5c6b7bbbbb"),
    ],
)
def test_the_pattern_has_a_deployments_later_pods_and_no_neighbours(deployment, later, other):
    one = pod(deployment)
    names = (one["metadata"]["name"], later, other)
    assert [bool(re.fullmatch(scrapes.pod_pattern(one), name)) for name in names] == [True, True, False]


@pytest.mark.parametrize(
    ("kind", "app", "scrape", "counts"),
    [
        ("PodMonitor", "chat", {"port": "api"}, True),
        ("PodMonitor", "other", {"port": "api"}, False),
        ("PodMonitor", "chat", {"port": "admin"}, False),
        ("PodMonitor", "chat", {"port": "api", "scheme": "https"}, False),
        ("PodMonitor", "chat", {"port": "api", "metricRelabelings": [{"targetLabel": "__name__"}]}, False),
        ("ServiceMonitor", "chat", {"port": "web"}, True),
        ("ServiceMonitor", "chat", {"port": "api"}, False),
    ],
)
def test_a_monitor_counts_only_if_it_brings_vllms_own_metrics(kind, app, scrape, counts):
    key = {"PodMonitor": "podMetricsEndpoints", "ServiceMonitor": "endpoints"}[kind]
    monitor = {"metadata": {"name": "m"}, "spec": {"selector": {"matchLabels": {"app": app}}, key: [scrape]}}
    spec = {"selector": {"app": "chat"}, "ports": [{"name": "web", "targetPort": 8080}]}
    objects = {kind: [monitor], "Service": [{"metadata": {"labels": {"app": "chat"}}, "spec": spec}]}
    cluster = SimpleNamespace(list=lambda wanted, _namespace: objects.get(wanted, []))
    assert bool(scrapes.their_monitor(cluster, pod())) == counts
