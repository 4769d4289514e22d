"""Logs with no text: tables, what is inferred from their counts, and the load."""

import csv
import io
import json
import random
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from log_support import AGENT, CHAT, SITES, START, imported, outline, site_log, traffic_of, with_cache

from ansible_collections.kvtier.offload.plugins.module_utils._analysis.assessment.assessment import assess
from ansible_collections.kvtier.offload.plugins.module_utils._analysis.results.gather import gather
from ansible_collections.kvtier.offload.plugins.module_utils._analysis.runs.raw_results import Run
from ansible_collections.kvtier.offload.plugins.module_utils._inputs import reading
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.settings.resolve import resolve
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.trace import imported as trace_format
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.trace.load import load_of
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.trace.prefixes import PrefixTree
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.trace.reader import read_trace
from ansible_collections.kvtier.offload.plugins.module_utils._runtime.common.errors import UserError
from support import LLAMA, save

RETRIEVAL = "retrieval with session ids"
ROWS = site_log([replace(CHAT, users=3, conversations=2, system=1000)])[0]
ROWS_OF_AGENTS, SHARE_OF_AGENTS = site_log([AGENT])


def row(time, tokens, **more):
    return {"timestamp": START + time, "duration": 1, "prompt_tokens": tokens, "completion_tokens": 50, **more}


def table(rows, separator=",", **options):
    writer = csv.DictWriter(text := io.StringIO(), list(rows[0]), delimiter=separator, **options)
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


@pytest.mark.parametrize(
    ("site", "has_cached"),
    [(site, cached) for site in SITES for cached in (False, True) if cached or site != RETRIEVAL],
)
def test_the_true_reuse_is_within_the_stated_error(tmp_path, site, has_cached):
    rows, share = site_log(with_cache(SITES[site]) if has_cached else SITES[site], seed=1)
    traffic = traffic_of(tmp_path, rows)
    assert traffic.mean_input_tokens == pytest.approx(sum(each["prompt_tokens"] for each in rows) / len(rows))
    assert abs(traffic.reusable_token_share - share) <= traffic.reuse_error
    assert traffic.inferred
    assert "zq" not in (tmp_path / "trace.jsonl").read_text()
    assert traffic.reusable_token_share == pytest.approx(share, abs=0.05)
    if site in ("chat", "chat with session ids", "agents", "agents and chat"):
        assert traffic.reuse_error < 0.06


def test_interleaved_users_with_made_up_session_ids_keep_their_own_conversations(tmp_path):
    sizes = {"a": (1600, 3200, 4800), "b": (1760, 3360, 4960)}
    rows = [
        row(20 * turn + 5 * index, tokens[turn], user=user, session_id=f"{user}{turn}")
        for turn in range(3)
        for index, (user, tokens) in enumerate(sizes.items())
    ]
    workload = imported(tmp_path, rows)
    assert [tuple(each.input_tokens for each in requests) for requests in workload.conversations] == [*sizes.values()]
    assert [each.pause for each in workload.conversations[1]] == [0, 19, 19]
    assert outline(workload)[1] == [0, 0, 100, 110, 200, 210]
    assert "no session id that comes twice" in workload.inferred[0]


def test_a_clients_own_session_id_is_believed_even_if_it_comes_once(tmp_path):
    rows = [row(10 * n, 1600 * (n + 1), user="a", session_id=session) for n, session in enumerate("xxxy")]
    assert [len(requests) for requests in imported(tmp_path, rows).conversations] == [3, 1]


@pytest.mark.parametrize(
    "rows",
    [
        site_log([replace(CHAT, turns=1, conversations=20, question=3000)])[0],
        site_log(SITES[RETRIEVAL])[0],
        [row(5 * n, 4000, api_key="zq") for n in range(100)],
        [row(n, tokens) for n, tokens in enumerate(random.Random(0).choices(range(1000, 9000), k=500))],
    ],
    ids=["single requests", "retrieval", "one length", "no user"],
)
def test_prompts_that_grow_only_by_chance_are_refused(tmp_path, rows):
    with pytest.raises(UserError, match=r"log\.jsonl: .* no more than by chance.* log a session id"):
        imported(tmp_path, rows)
    assert not (tmp_path / "trace.jsonl").exists()


def test_evictions_do_not_hide_reuse_but_a_cache_that_never_finds_it_widens_the_error(tmp_path):
    rows, share = site_log(with_cache([AGENT], seconds=4))
    evicting = traffic_of(tmp_path, rows)
    changing = traffic_of(tmp_path, [each | {"cached_tokens": 1600} for each in rows])
    assert evicting.reusable_token_share == pytest.approx(share, abs=0.005)
    assert (evicting.reuse_error < 0.02, changing.reuse_error > 0.8) == (True, True)


def test_rows_that_never_reached_the_model_are_left_out(tmp_path):
    extras = [{"status": "failure"}, {"cache_hit": "True"}, {"call_type": "aembedding"}, {"prompt_tokens": 0}]
    rows = [*ROWS, ROWS[0], *(ROWS[1] | extra | {"request_id": str(extra)} for extra in extras)]
    workload = imported(tmp_path, rows)
    assert outline(workload) == outline(imported(tmp_path, ROWS))
    assert [note.endswith(("1 request.", "too low.")) for note in workload.notes] == [True] * 5


def test_a_log_of_several_models_gives_a_trace_for_each(tmp_path):
    others = [row(n, 160, model="hosted_vllm/org/Small", model_group="quick") for n in range(3)]
    rows = [*ROWS, *others, row(0, 160, model="zq is a question")]
    busiest = traffic_of(tmp_path, rows)
    assert busiest.requests == len(ROWS)
    assert f"llama ({len(ROWS)}). For org/Small (3) and unnamed (1), import again" in busiest.notes[0]
    for choice in ({"log_model": "quick"}, {"log_model": "org/Small"}, {"model": "other/small"}):
        assert traffic_of(tmp_path, rows, **choice).requests == 3
    assert traffic_of(tmp_path, rows, log_model="llama,quick").requests == len(ROWS) + 3
    with pytest.raises(UserError, match=r"no request is for kvtier_log_model 'big'\. The log has llama"):
        imported(tmp_path, rows, log_model="big")


def as_postgres(each):
    return each | {name: each[name].replace("T", " ").removesuffix("+00:00") for name in ("startTime", "endTime")}


def as_german(each):
    times = {name: f"03.11.2026 {each[name][11:23].replace('.', ',')}" for name in ("startTime", "endTime")}
    return each | times | {"prompt_tokens": f"{each['prompt_tokens']:,}".replace(",", ".")}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.json", json.dumps(ROWS)),
        ("a.json", json.dumps({"data": ROWS[::-1], "total": len(ROWS)}, indent=1)),
        ("a.csv", table([as_postgres(each) | {"metadata": '{"a": "b,\n"}'} for each in ROWS])),
        ("a.csv", "\ufeffsep=;\r\nSpend, November\r\n\r\n" + table(list(map(as_german, ROWS)), ";") + ";;;\r\n"),
        ("a.txt", table([{name.upper(): value for name, value in each.items()} for each in ROWS], "\t")),
        ("a.csv", table(ROWS[:5], quoting=csv.QUOTE_ALL) + table(ROWS[5:])),
    ],
    ids=["list", "page", "psql", "spreadsheet", "capitals", "joined"],
)
def test_each_way_to_save_the_rows_gives_the_same_trace(tmp_path, name, text):
    assert outline(imported(tmp_path, text, name)) == outline(imported(tmp_path, ROWS))


def test_any_table_is_read_by_the_columns_that_the_user_names(tmp_path):
    rows = [
        {"When": each["startTime"], "Done": each["endTime"], "In": each["prompt_tokens"], "Who": each["user"]}
        | {"Out": each["completion_tokens"], "user": "not this one", "duration": 999}
        for each in ROWS
    ]
    named, expected = "time=When,end=Done,input_tokens=In,output_tokens=Out,user=Who", outline(imported(tmp_path, ROWS))
    assert outline(imported(tmp_path, table(rows), "a.csv", log_columns=named)) == expected
    nested = {meaning: f"call.{column}" for meaning, column in (pair.split("=") for pair in named.split(","))}
    assert outline(imported(tmp_path, [{"call": each} for each in rows], log_columns=nested)) == expected
    for columns, cause in [
        (None, "Name a table's columns"),
        (named + ",session=Chat", "no row has the column 'Chat'"),
        ("tokens=In", "log_columns: tokens: .* not one of the choices"),
        ("When", "needs its meaning"),
    ]:
        with pytest.raises(UserError, match=cause):
            imported(tmp_path, table(rows), "a.csv", log_columns=columns)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("03/11/2026 10:00:00,100,0,1", "the day or the month first"),
        ("2026-11-03 10:00,100,0,1", "not a time with seconds"),
        ("1.79E+09,100,0,1", "has been rounded"),
        ("zq,100,0,1", "not a time"),
        ("1793700009,zq,0,1", "prompt_tokens is not a number of tokens"),
        ("1793700009,-5,0,1", "prompt_tokens is not a number of tokens"),
        ("1793700009,4.000,0,1", "may be thousands"),
        ("1793700009,100,900,1", "cached_tokens exceeds prompt_tokens"),
        ("1793700009,100,0,zq", "duration is not a plain number"),
        ("1793700009,100", "2 cells, and the header has 4"),
        ("1793700009,4,010,0,1", "5 cells"),
        ('1793700009,"zq', "quotation mark"),
    ],
)
def test_a_bad_row_is_named_but_not_quoted(tmp_path, line, cause):
    with pytest.raises(UserError, match=rf"a\.csv, line 3: .*{cause}") as caught:
        imported(tmp_path, f"timestamp,prompt_tokens,cached_tokens,duration\n1793700000,100,0,1\n{line}\n", "a.csv")
    assert "zq" not in str(caught.value).replace(str(tmp_path), "")


@pytest.mark.parametrize("end", ["2026-12-03T00:00:00Z", "2026-10-03T00:00:00Z"])
def test_one_duration_that_is_far_out_does_not_pass_for_load(tmp_path, end):
    rows = site_log([CHAT])[0]
    right = traffic_of(tmp_path, rows)
    found = traffic_of(tmp_path, [*rows[:-1], rows[-1] | {"endTime": end}])
    assert found.load.peak_sessions == right.load.peak_sessions
    assert "1 request ended before starting, or took over an hour" in found.notes[0]


@pytest.mark.parametrize(("time", "lines"), [(0, "line 3: .*line 2"), ("2099-01-01T00:00:00Z", "line 1: .*line 3")])
def test_a_time_that_is_far_out_is_named(tmp_path, time, lines):
    with pytest.raises(UserError, match=lines):
        imported(tmp_path, [row(0, 100), row(5, 200), row(0, 300, timestamp=time)])


def test_times_that_are_rounded_to_the_hour_are_refused(tmp_path):
    rows = [each | dict.fromkeys(["startTime", "endTime"], each["startTime"][:14] + "00:00") for each in ROWS_OF_AGENTS]
    with pytest.raises(UserError, match="the pauses are unknown"):
        imported(tmp_path, rows)


def test_a_user_id_that_is_new_in_each_request_hides_no_reuse(tmp_path):
    found = traffic_of(tmp_path, [each | {"end_user": each["request_id"]} for each in ROWS_OF_AGENTS])
    assert found.reusable_token_share == pytest.approx(SHARE_OF_AGENTS, abs=0.02)
    assert "no session or user that comes twice" in found.inferred[0]


def test_milliseconds_do_not_pass_for_seconds(tmp_path):
    rows = [row(10 * n, 1600 * n, duration=2000, user="a") for n in (1, 2, 3)]
    with pytest.raises(UserError, match="may be milliseconds"):
        imported(tmp_path, rows)
    assert [each.pause for each in imported(tmp_path, rows, log_columns="duration_ms=duration").conversations[0]] == [
        0,
        8,
        8,
    ]


def test_a_column_of_counts_may_be_called_input_and_a_call_may_be_of_a_new_type(tmp_path):
    rows = [{"at": START + n, "input": 1600 * n, "user": "a", "call_type": "llm_passthrough_route"} for n in (1, 2)]
    assert outline(imported(tmp_path, table(rows), "a.csv", log_columns="time=at,input_tokens=input"))[1] == [0, 100]


def test_a_users_conversation_goes_on_from_one_trace_to_the_next(tmp_path):
    rows = [row(10 * n, 1600 * (n + 1), trace_id=n // 2) for n in range(4)]
    assert [len(imported(tmp_path, [each | user for each in rows]).conversations) for user in ({"user": "a"}, {})] == [
        1,
        2,
    ]


def test_a_spreadsheets_days_do_not_pass_for_seconds(tmp_path):
    with pytest.raises(UserError, match="a spreadsheet's days"):
        imported(tmp_path, "timestamp,prompt_tokens\n46329.41,100\n46329.42,200\n", "a.csv")


def test_anthropics_columns_add_up_to_the_prompt(tmp_path):
    counts = {"input_tokens": 10, "cache_read_input_tokens": 3000, "cache_creation_input_tokens": 190}
    assert traffic_of(tmp_path, [{"timestamp": START, "output_tokens": 5, **counts}]).mean_input_tokens == 3200


VALUES = st.recursive(
    st.none() | st.integers() | st.text(max_size=9),
    lambda inner: st.dictionaries(st.text(max_size=3), inner),
    max_leaves=5,
)


@settings(max_examples=60)
@given(items=st.lists(VALUES, max_size=6), indent=st.sampled_from([None, 1]), piece=st.integers(1, 9))
def test_a_list_reads_the_same_wherever_its_pieces_end(tmp_path_factory, items, indent, piece):
    path, text = tmp_path_factory.getbasetemp() / "list.json", json.dumps(items, indent=indent)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reading, "_PIECE_CHARACTERS", piece)
        assert [item for _place, item in reading.json_records(save(path, text))] == items
        with pytest.raises(UserError, match=r"list\.json, line \d+"):
            list(reading.json_records(save(path, text[:-1])))


@given(st.lists(st.tuples(st.integers(0), st.integers(0), st.lists(st.integers(0, 1), max_size=3), st.integers(0, 4))))
def test_a_prompt_keeps_exactly_the_blocks_that_it_says(steps):
    def blocks(end):
        return [each.first_block + n for each in end.path() for n in range(len(each.ids))]

    tree = PrefixTree()
    prompts = [(tree.add([]), [])]
    for parent, cut, ids, own in steps:
        end, earlier = prompts[parent % len(prompts)]
        dropped, before = cut % (len(earlier) + 1), tree.distinct_blocks
        new = tree.add_unnamed(own, tree.add(ids, end.without_last(dropped)))
        found, kept = blocks(new), len(earlier) - dropped
        assert (found[:kept], len(found)) == (earlier[:kept], kept + len(ids) + own)
        assert all(block >= before for block in found[kept + len(ids) :])
        prompts.append((new, found))
    assert all(blocks(end) == found for end, found in prompts)


def test_the_busiest_hour_is_found_wherever_it_starts():
    quiet, busy = range(0, 36_000, 100), range(8000, 11_600, 2)
    times = [START + time for time in (*quiet, *busy)]
    load = load_of(times, [(time, time + 50) for time in times])
    assert load.start == "2026-11-03T10:00:00Z"
    assert load.peak_start_seconds == pytest.approx(8000, abs=2)
    assert (load.peak_requests_per_second, load.peak_sessions) == (pytest.approx(0.51, abs=0.001), 26)
    assert (load.step_seconds, len(load.sessions)) == (300, 120)
    assert (load.requests_per_second[30], load.sessions[30]) == (0.51, 25.5)
    assert (load.requests_per_second[0], load.sessions[0]) == (0.01, 0.5)


@pytest.mark.parametrize("span", [0, 30, 86_400, 10**8])
def test_a_log_of_any_length_has_a_few_hundred_points_at_most(span):
    load = load_of([0, span], [(0, 0), (span, span)])
    assert 1 <= len(load.sessions) == len(load.requests_per_second) <= 400
    assert (load.start, load.peak_sessions) == (None, 1)


def test_whoever_comes_back_hours_later_starts_a_session_that_still_reuses(tmp_path):
    workload = imported(tmp_path, [row(time, 1600 * n, session_id="a") for n, time in enumerate((0, 9, 9000, 9009), 1)])
    assert [[each.pause for each in requests] for requests in workload.conversations] == [[0, 8], [0, 8]]
    assert outline(workload)[1] == [0, 100, 200, 300]
    assert max(workload.load.sessions) < 0.2


@pytest.mark.once
@pytest.mark.parametrize("longest_pause", [None, 20])
def test_the_peaks_sessions_send_the_peaks_rate_in_the_simulator(tmp_path, longest_pause):
    imported(tmp_path, site_log([replace(CHAT, users=60, conversations=12, answer=30, sends_session=True)])[0])
    load = read_trace(tmp_path / "trace.jsonl", max_pause=longest_pause).load
    variables = {
        "model": str(save(tmp_path / "config.json", LLAMA)),
        "trace": str(tmp_path / "trace.jsonl"),
        "concurrency": load.peak_sessions,
        "max_pause": longest_pause,
        "results_dir": str(tmp_path),
    } | {"run_id": "a", "tiers": [], "sizing": False, "duration": 900}
    assess(resolve({f"kvtier_{name}": value for name, value in variables.items()}, "localhost", True), check_mode=False)
    rate = gather(Run(tmp_path / "a")).arms[0].predicted.requests_per_second
    assert rate == pytest.approx(load.peak_requests_per_second, rel=0.2)


def test_a_long_trace_is_sampled_by_conversation_and_keeps_its_load(tmp_path, monkeypatch):
    whole = imported(tmp_path, site_log([CHAT])[0])
    monkeypatch.setattr(trace_format, "_SAMPLED_REQUESTS", 300)
    sample = read_trace(tmp_path / "trace.jsonl")
    assert 200 < sum(map(len, sample.conversations)) < 400
    assert all(turns in outline(whole)[0] for turns in outline(sample)[0])
    assert (sample.load, "drawn at random" in sample.notes[-1]) == (whole.load, True)
    assert outline(read_trace(tmp_path / "trace.jsonl", is_whole=True)) == outline(whole)
