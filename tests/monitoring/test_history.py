"""`pressure` asks a real Prometheus that holds days of two services."""

import json
import subprocess
import time
from urllib.parse import urlencode
from urllib.request import urlopen

import pytest
from history_support import START, Played
from prometheus_support import prometheus

from ansible_collections.kvtier.offload.plugins.module_utils._inputs.settings.definitions import checked
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.trace.synthetic import Figures, synthetic_workload
from ansible_collections.kvtier.offload.plugins.module_utils._runtime.common.errors import UserError
from ansible_collections.kvtier.offload.plugins.module_utils._workflows.pressure import check_pressure
from support import playbook, save

NAME = 'org/llama "3.1" (é)'
BEGAN = int(time.time()) - 3 * 86400


def open_metrics(series):
    def lines(metric, values):
        labels = ",".join(
            f"{key}={json.dumps(each, ensure_ascii=False)}" for key, each in metric.items() if key != "__name__"
        )
        return (f"{metric['__name__']}{{{labels}}} {value} {moment - START + BEGAN}\n" for moment, value in values)

    return "".join(line for each in series for line in lines(**each)) + "# EOF\n"


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prometheus")
    played = Played(synthetic_workload(7, 32_768, None, Figures("chat")), [4, 10, 50, 20], 60_000, step=60)
    copies = ({"model_name": NAME, "job": "a"}, {"model_name": NAME, "job": "b"}, {"model_name": "qwen", "pod": "q"})
    save(folder / "samples", open_metrics(each for labels in copies for each in played.series(**labels)))
    subprocess.run(["promtool", "tsdb", "create-blocks-from", "openmetrics", "samples", "data"], cwd=folder, check=True)
    with prometheus(folder) as address:
        yield address


def test_the_peak_of_days_ago_is_found_and_a_saved_query_agrees(url, tmp_path):
    asked = check_pressure(checked({"metrics": f"{url}/graph", "metrics_labels": {"model_name": NAME}}))
    query = {"query": '{__name__=~"vllm:.+"}', "start": BEGAN, "end": BEGAN + 4 * 3600, "step": 300}
    with urlopen(f"{url}/api/v1/query_range?{urlencode(query)}", timeout=60) as reply:
        path = save(tmp_path / "query.json", reply.read().decode())
    saved = check_pressure(checked({"metrics": str(path), "metrics_labels": {"model_name": NAME}}))
    for result in (asked, saved):
        assert result["peak"]["start"] == pytest.approx(BEGAN + 2 * 3600, abs=600)
        assert result["workload"]["kvtier_concurrency"] == pytest.approx(50, rel=0.35)
    assert asked["replicas"][0]["requests"] == pytest.approx(saved["replicas"][0]["requests"], rel=0.03)


def test_a_service_must_be_chosen_and_within_the_days(url):
    with pytest.raises(UserError, match="several services, whose model_name is"):
        check_pressure(checked({"metrics": url}))
    with pytest.raises(UserError, match=r"has no vllm:prompt_tokens_total\. Check that it scrapes vLLM"):
        check_pressure(checked({"metrics": url, "metrics_days": 2}))


def test_the_playbook_prints_the_workload(url, tmp_path):
    done = playbook("pressure", tmp_path, metrics=url, metrics_labels="model_name=qwen", synthetic_pause="41s")
    assert "kvtier_synthetic_pause=41" in done.flat, done.stdout
