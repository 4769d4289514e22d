import pytest
from traffic_support import metrics_page, recorded_scrapes, serving

from ansible_collections.kvtier.offload.plugins.module_utils._inputs.settings.definitions import checked
from ansible_collections.kvtier.offload.plugins.module_utils._runtime.common.errors import UserError
from ansible_collections.kvtier.offload.plugins.module_utils._workflows.pressure import check_pressure
from support import needs_shared, save


def check(metrics, before=None, interval=None, token=None):
    options = {"metrics": metrics, "metrics_before": before, "metrics_interval": interval, "metrics_ca": None}
    return check_pressure(checked(options), token)


@pytest.fixture
def judged(tmp_path):
    def judge(after, before=None, interval=None):
        earlier = before and str(save(tmp_path / "before.txt", before))
        return check(str(save(tmp_path / "after.txt", after)), earlier, interval)["replicas"][0]

    return judge


@needs_shared
@pytest.mark.parametrize(
    ("arm", "shares", "reason"),
    [("none", [0, 0, 1], "needed about 185%"), ("disk", [0.52, 0.2, 0.28], "20% of prompt tokens were not on the GPU")],
)
def test_both_recordings_are_under_pressure(judged, arm, shares, reason):
    before, after = recorded_scrapes(arm)
    replica = judged(after, before, 60)
    assert (replica["verdict"], judged(after)["verdict"]) == ("pressure", "pressure")
    assert [round(share, 2) for share in replica["prompt_share"].values()] == shares
    (said,) = replica["reasons"]
    assert reason in said


@pytest.mark.parametrize(
    ("page", "verdict", "reason"),
    [
        ({"preemptions": 3}, "pressure", "3 times"),
        ({"usage": 0.95}, "pressure", "alone held 95%"),
        ({"usage": 0.6, "waiting": 4}, "pressure", "about 120%"),
        ({"usage": 0.6, "deferred": 40, "computed": 1000}, "no_pressure", "not filled once"),
        ({"gpu": 10**8, "computed": 10**6}, "no_pressure", "nearly all"),
        ({"computed": 10**7}, "unclear", "Two scrapes"),
        ({"requests": 3}, "unclear", "only 3 requests"),
        ({"requests": 3, "restored": 10**6}, "unclear", "only 3 requests"),
        ({"caching": False}, "unclear", "caching is off"),
    ],
)
def test_one_scrape(judged, page, verdict, reason):
    replica = judged(metrics_page(**page))
    assert replica["verdict"] == verdict
    assert reason in replica["reasons"][0]


@pytest.mark.parametrize(("interval", "verdict"), [(60, "unclear"), (7200, "no_pressure")])
def test_two_scrapes_show_how_long_a_prefix_lasts(judged, interval, verdict):
    before = metrics_page(preemptions=50)
    replica = judged(metrics_page(200, computed=230_000, preemptions=50), before, interval)
    assert (replica["verdict"], replica["prefix_lifetime_seconds"]) == (verdict, interval / 2)


@pytest.mark.parametrize(
    ("before", "note"), [({"started": 1, "requests": 1}, "restarted"), ({"requests": 900}, "swapped"), ({}, "Fewer")]
)
def test_scrapes_that_cannot_be_subtracted_give_totals(judged, before, note):
    replica = judged(metrics_page(), metrics_page(**before), 60)
    assert (replica["window"], replica["requests"]) == ("since_start", 100)
    assert note in replica["notes"][0]


def test_the_fullest_engine_decides_and_the_worst_replica(tmp_path):
    calm = save(tmp_path / "calm", metrics_page())
    mixed = save(tmp_path / "mixed", metrics_page(usage=0.95) + metrics_page(engine=1))
    result = check(f"{calm},{mixed}")
    assert [each["verdict"] for each in (result, *result["replicas"])] == ["pressure", "no_pressure", "pressure"]


def test_a_url_is_read_twice_with_its_token():
    pages = [metrics_page(300, restored=9000, computed=51_000), metrics_page()]

    def answer(path, headers):
        return (200, pages.pop()) if (path, headers["Authorization"]) == ("/metrics", "Bearer s3") else (401, "")

    with serving(answer) as address:
        (replica,) = check(f"http://{address}", interval="10ms", token="s3")["replicas"]
        with pytest.raises(UserError, match=r"kvtier_metrics: .* status 401\. Put a token"):
            check(f"http://{address}")
        with pytest.raises(UserError, match="a URL has a user") as caught:
            check(f"http://me:s3@{address}")
    assert (replica["requests"], replica["prompt_share"]["restored"]) == (200, 0.9)
    assert "s3" not in str(caught.value)


@pytest.mark.parametrize(
    ("page", "cause"),
    [
        ("<html>", "has no vllm:prompt_tokens_total"),
        (metrics_page()[:-20], "line 13: this sample is cut short"),
        (metrics_page() * 2, "line 14: a second scrape"),
        (metrics_page(preemptions=50).partition("vllm:num_preemptions")[0], "has no vllm:num_preemptions_total"),
        (metrics_page().replace("generation_tokens", "output_tokens"), "has no vllm:generation_tokens_total"),
        ("".join(metrics_page().replace("{", f'{{pod="{pod}",') for pod in "ab"), "several replicas"),
    ],
    ids=["other", "cut", "twice", "cut between lines", "renamed", "federated"],
)
def test_a_bad_page_is_refused(judged, page, cause):
    with pytest.raises(UserError, match=cause):
        judged(page)
