import hashlib
from math import log
from statistics import fmean, pstdev

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ansible_collections.kvtier.offload.plugins.module_utils._inputs.settings.resolve import resolve
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.trace.profile import Profile
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.trace.source import workload_for
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.typed import plain
from ansible_collections.kvtier.offload.plugins.module_utils._runtime.common.errors import UserError


def made(max_context=131_072, max_pause="none", concurrency=None, **figures):
    variables = {f"kvtier_synthetic_{name}": value for name, value in figures.items()}
    variables |= {"kvtier_max_pause": max_pause, "kvtier_concurrency": concurrency}
    return workload_for(resolve(variables, "localhost", True), max_context)


def test_the_default_workload_is_the_released_one():
    workload = made(max_pause=60)
    rows = [[(each.input_tokens, each.output_tokens, each.pause) for each in c] for c in workload.conversations]
    assert hashlib.sha256(repr(rows).encode()).hexdigest()[:12] == "2128141ca337"
    assert (workload.notes, workload.shares_prefixes) == ([], False)


@pytest.mark.parametrize("preset", ["agent", "rag", "chat"])
def test_plain_figures_come_out_as_given(preset):
    workload = made(preset=preset, turns="6", context=8000, pause="2min", system_prompt=2048, concurrency=300)
    trace = plain(Profile(workload).describe())
    assert trace["conversations"] == 300
    assert trace["requests"] / 300 == pytest.approx(6, rel=0.01)
    assert trace["mean_input_tokens"] == pytest.approx(8000, rel=0.01)
    assert trace["mean_pause_seconds"] == pytest.approx(120)
    openings = [requests[0].prompt.path() for requests in workload.conversations]
    assert len({path[0] for path in openings}) == 1
    assert len(openings[0][0].ids) * 64 == 2048


def test_retrieved_passages_are_never_reused_and_a_chats_history_is():
    rag, chat = (Profile(made(preset=name)).describe().reusable_token_share for name in ("rag", "chat"))
    assert rag < 0.25
    assert chat > 0.7
    assert Profile(made(preset="rag", turns=1, system_prompt=0)).describe().reusable_token_share == 0


def test_a_capped_pause_is_said():
    assert "capped them at 60 s" in made(preset="chat", pause=300, max_pause=60).notes[-1]


@pytest.mark.parametrize(
    ("figures", "setting"), [({"context": 200_000}, "context"), ({"context": 999, "system_prompt": 999}, "system")]
)
def test_figures_that_cannot_be_are_refused(figures, setting):
    with pytest.raises(UserError, match=f"^kvtier_synthetic_{setting}"):
        made(**figures)


@settings(max_examples=15)
@given(
    st.sampled_from(["agent", "rag", "chat"]),
    st.integers(256, 9000),
    st.floats(0.3, 0.99),
    st.none() | st.integers(0, 40),
)
def test_every_request_fits_the_context(preset, limit, share, system):
    workload = made(limit, preset=preset, turns=2, context=int(share * limit), system_prompt=system)
    assert (len(workload.conversations), workload.dropped_requests) == (256, 0)


def test_pauses_are_kept_unless_a_cap_is_given():
    workload = workload_for(resolve({"kvtier_synthetic_pause": "5min"}, "localhost", True), 131_072)
    assert Profile(workload).describe().mean_pause_seconds == pytest.approx(300)


def test_only_the_default_workload_shrinks_and_only_if_it_must():
    assert [made(limit).shrunk_from_tokens for limit in (40_960, 128_000)] == [50_600, None]
    assert Profile(made(128_000)).describe().mean_input_tokens == pytest.approx(50_600, rel=0.01)
    assert Profile(made(8192, preset="chat")).describe().mean_input_tokens == pytest.approx(2512, rel=0.02)
    with pytest.raises(UserError, match="a mean prompt of 50,600 tokens does not suit"):
        made(40_960, turns=9)


def test_the_answers_and_the_spread_can_be_set_and_leave_the_mean_prompt_alone():
    def lengths(spread):
        workload = made(preset="chat", context=4000, system_prompt=0, output=40, spread=spread)
        trace = Profile(workload).describe()
        assert (trace.mean_input_tokens, trace.mean_output_tokens) == pytest.approx((4000, 40), rel=0.05)
        return pstdev(log(fmean(each.input_tokens for each in turns)) for turns in workload.conversations)

    assert (lengths(0), lengths(2)) == pytest.approx((0, 2 * lengths(1)), abs=0.05)
