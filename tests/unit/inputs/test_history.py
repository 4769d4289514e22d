"""`pressure` on saved range queries: the peak, the verdict, and the workload that is fitted."""

import gzip
import json

import pytest
from history_support import START, Played, answer, day
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.kvtier.offload.plugins.module_utils._inputs.metrics.fit import fit_workload
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.metrics.history import History
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.metrics.observation import observe
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.metrics.range_query import Matrix
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.metrics.traffic import quantile, traffic_of
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.settings.definitions import checked
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.settings.resolve import resolve
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.trace.profile import Profile
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.trace.source import workload_for
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.trace.synthetic import Figures, synthetic_workload
from ansible_collections.kvtier.offload.plugins.module_utils._runtime.common.errors import UserError
from ansible_collections.kvtier.offload.plugins.module_utils._workflows.pressure import check_pressure
from support import DATA, lines, needs_shared, save


def series(name, values, step=3600, start=START, **labels):
    labels = {"__name__": f"vllm:{name}", "pod": "a", "model_name": "m", **labels}
    rows = [[start + step * n, str(value)] for n, value in enumerate(values)]
    return {"metric": {key: value for key, value in labels.items() if value}, "values": rows}


def served(requests, **more):
    """Of 1,000 tokens each."""
    tokens = [1000 * each for each in requests]
    return [series("request_success_total", requests, **more), series("prompt_tokens_total", tokens, **more)]


@pytest.fixture
def check(tmp_path):
    def run(content, **options):
        content = answer(content) if isinstance(content, list) else content
        return check_pressure(checked({"metrics": str(save(tmp_path / "query.json", content)), **options}))

    return run


def requests_of(result):
    return {each["source"]: each["requests"] for each in result["replicas"]}


@needs_shared
def test_four_series_give_a_verdict_and_say_what_they_lack():
    result = check_pressure(checked({"metrics": str(DATA / "failing/prometheus-query-range.json")}))
    (replica,) = result["replicas"]
    assert (result["verdict"], replica["requests"], replica["preemptions"]) == ("pressure", 1000, 80)
    assert result["workload"]["kvtier_synthetic_context"] == 8000
    assert sum(line.startswith("Not learned.") for line in result["lines"]) == 3


def test_the_peak_is_found_through_a_restart_and_missing_series_never_mean_no_pressure(check):
    result = check(served([0, 100, 300, 900, 700, 800]))
    assert result["peak"] == {"start": START + 3 * 3600, "end": START + 4 * 3600}
    assert (requests_of(result), result["verdict"]) == ({"a": 700}, "unclear")
    assert "Without vllm:generation_tokens_total" in result["replicas"][0]["reasons"][0]


def test_pressure_in_a_quieter_hour_counts(check):
    result = check([*served([0, 1000, 1100]), series("num_preemptions_total", [0, 0, 30])])
    assert (result["verdict"], result["replicas"][0]["preemptions"]) == ("pressure", 0)
    assert "1 of the 2 periods" in " ".join(result["lines"])


@pytest.mark.parametrize(("full", "verdict"), [(1, "unclear"), (3, "pressure")])
def test_one_burst_in_an_hour_is_no_pressure(check, full, verdict):
    usage = series("kv_cache_usage_perc", [0.95] * full + [0.2] * (13 - full), step=300)
    assert check([*served([0, 1000]), usage])["verdict"] == verdict


def test_a_replica_counts_once_however_it_is_scraped(check):
    renamed = served([0, 100], job="kserve", instance="10.0.0.1:8000")
    for each in renamed:
        each["metric"]["__name__"] = f"kserve_{each['metric']['__name__']}"
    by_address = served([0, 100], pod="", instance="10.0.0.1:8000")
    copies = [*served([0, 100]), *renamed, *by_address, *served([0, 100], prometheus_replica="1")]
    assert requests_of(check([*copies, *served([5, 55], pod="b")])) == {"a": 100, "b": 50}


def test_a_pod_that_is_replaced_at_the_peak_is_one_replica(tmp_path):
    old, new = served([0, 900], step=1800), served([0, 900], step=1800, start=START + 1800, pod="b")
    seen = traffic_of(observe(checked({"metrics": str(save(tmp_path / "q", answer(old + new)))}), None).windows)
    assert (seen.engines, seen.requests_per_second) == (1, 0.5)


def test_several_services_must_be_told_apart(check):
    both = served([0, 100]) + served([0, 70], model_name="org/q.1", pod="b")
    with pytest.raises(UserError, match=r"model_name is 'm', 'org/q.1'\. Choose one"):
        check(both)
    assert requests_of(check(both, metrics_labels='model_name="org/q.1"')) == {"b": 70}
    with pytest.raises(UserError, match="no vllm:prompt_tokens_total for that model_name"):
        check(both, metrics_labels="model_name=.*")


def test_a_query_may_be_saved_in_parts_or_by_other_tools(check, tmp_path):
    whole = served([0, 100, 400])
    days = [answer(served([0, 100])), answer(served([100, 400], start=START + 3600))]
    for content in (lines(days), json.dumps(whole), json.dumps(answer(whole)["data"], indent=2)):
        assert requests_of(check(content)) == {"a": 300}
    (packed := tmp_path / "second.gz").write_bytes(gzip.compress(json.dumps(days[1]).encode("utf-16")))
    assert requests_of(check_pressure(checked({"metrics": [str(packed), str(save(tmp_path / "1", days[0]))]}))) == {
        "a": 300
    }


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ({"status": "error", "error": "x"}, "holds an error from Prometheus"),
        ({"panels": []}, "line 1 is not the answer to a range query"),
        ([], "has no vllm:prompt_tokens_total"),
        ([{"metric": {}, "values": [[START, "1"]]}], "with no function around it"),
        ([{"metric": {"__name__": "vllm:prompt_tokens_total"}, "value": [START, "1"]}], "series 1: it has no list"),
        (served([0, 5])[1:], "has no vllm:request_success_total"),
        (served([5]), "only one sample"),
        (served([0, 5], start=START * 1000), "not in seconds"),
        (served([0, "many"]), "series 1: it has no list"),
        (f"// saved on Monday\n{json.dumps(answer(served([0, 5])))}", "line 1: this is not JSON"),
        (json.dumps(answer(served([0, 5])))[:-9], "line 1: the JSON is cut short"),
    ],
)
def test_a_bad_query_is_refused(check, content, cause):
    with pytest.raises(UserError, match=f"^kvtier_metrics: .*{cause}"):
        check(content)


def test_with_prefix_caching_off_no_hits_do_not_mean_no_reuse(check):
    sources = {"local_cache_hit": 0, "external_kv_transfer": 0, "local_compute": 10**5}
    counts = [series("prompt_tokens_by_source_total", [0, tokens], source=name) for name, tokens in sources.items()]
    result = check([*served([0, 100]), *counts, series("cache_config_info", [1, 1], enable_prefix_caching="False")])
    assert "kvtier_synthetic_turns" not in result["workload"]
    assert "That needs prefix caching" in " ".join(result["lines"])


def test_queries_that_lie_years_apart_are_two_hours_and_a_gap(check):
    result = check(served([0, 50], start=10**6) + served([50, 900]))
    assert (requests_of(result), "0 of the 3 periods" in " ".join(result["lines"])) == ({"a": 850}, True)


@given(st.lists(st.tuples(st.integers(1, 999), st.booleans()), min_size=1, max_size=30), st.data())
def test_no_token_is_lost_or_counted_twice(steps, data):
    """A restart shows only as a fall, so one comes only where the counter would fall."""
    values = [0]
    for gain, restarts in steps:
        values.append(gain if restarts and gain < values[-1] else values[-1] + gain)
    first, last = sorted(data.draw(st.lists(st.integers(0, len(values)), min_size=2, max_size=2)))
    part = series("prompt_tokens_total", values[first:last], 600, START + 600 * first, job="other")
    matrix = Matrix({})
    matrix.add(answer([part, series("prompt_tokens_total", values, 600)]), "test")
    gains = [each.gain("prompt_tokens_total") for _start, windows in History(matrix).hours() for each in windows]
    assert sum(gains) == pytest.approx(sum(gain for gain, _restarts in steps))


def test_a_quantile_is_read_as_prometheus_does_but_not_past_the_last_edge():
    assert [quantile({1: 0.5, 3: 0.9}, share) for share in (0.25, 0.7, 0.95)] == [0.5, pytest.approx(2), None]


@pytest.fixture(scope="module")
def chats():
    return Played(synthetic_workload(7, 32_768, None, Figures("chat", 8, 4000, 150, 512, 120)), day(100), 150_000)


@pytest.mark.once
def test_the_fit_finds_the_reuse_and_the_sessions_that_a_full_cache_hides(check, chats):
    result = check(chats.series())
    fitted = workload_for(resolve(result["workload"], "localhost", True), 32_768)
    trace = Profile(fitted).describe()
    assert result["replicas"][0]["prompt_share"]["gpu"] < chats.reusable_share(5) - 0.25
    assert trace.reusable_token_share == pytest.approx(chats.reusable_share(5), abs=0.05)
    assert (trace.mean_input_tokens, trace.mean_output_tokens) == pytest.approx((4000, 120), rel=0.1)
    assert result["workload"]["kvtier_concurrency"] == pytest.approx(100, rel=0.3)
    assert abs(result["peak"]["start"] - (START + 5 * 3600)) <= 600


@pytest.mark.once
def test_one_hour_alone_gives_wider_ranges_and_what_was_typed_stays(tmp_path, chats):
    bare = [each for each in chats.series() if "computed_tokens" not in each["metric"]["__name__"]]
    observation = observe(checked({"metrics": str(save(tmp_path / "q", answer(bare)))}), None)
    peak = traffic_of(observation.windows)
    _best, least, most = fit_workload(peak, [], 42, 32_768, {}).reusable_share
    assert least + 0.15 < chats.reusable_share(5) < most
    typed = fit_workload(peak, [], 42, 32_768, {"pause": 150, "preset": "chat", "system_prompt": 500})
    assert (typed.figures.pause, typed.figures.preset, typed.figures.system_prompt) == (150, "chat", 500)
    assert typed.sessions[0] == pytest.approx(100, rel=0.1)
