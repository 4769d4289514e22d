import gzip
import json
import random
import re
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from traffic_support import FRAME, OPENING, TEMPLATE, chat, known_log, save_tokenizer, say, text

from ansible_collections.kvtier.offload.plugins.module_utils._inputs.request_log.encoder import Encoder
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.request_log.importer import import_log
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.settings.definitions import Settings
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.settings.resolve import resolve
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.trace.profile import Profile
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.trace.reader import read_trace
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.trace.source import workload_for
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.trace.tokenizer import tokenizer_folder
from ansible_collections.kvtier.offload.plugins.module_utils._runtime.common.errors import UserError
from support import lines, mooncake, save, snapshot

QUESTION = [say("user", text(0, 40))]


@pytest.fixture(scope="module")
def tokenizer(tmp_path_factory):
    return save_tokenizer(tmp_path_factory.mktemp("tokenizer"))


def run(folder, tokenizer, check_mode=False, trace="trace.jsonl", log="log.jsonl"):
    paths = {"request_log": folder / log, "trace": folder / trace, "tokenizer": tokenizer}
    return import_log(Settings(**{name: str(path) for name, path in paths.items()}), check_mode)


@pytest.fixture
def imported(tmp_path, tokenizer):
    def convert(records, template=TEMPLATE):
        save(tmp_path / "log.jsonl", lines(records))
        (tmp_path / "trace.jsonl").unlink(missing_ok=True)
        run(tmp_path, tokenizer if template == TEMPLATE else save_tokenizer(tmp_path / "other", template))
        return read_trace(tmp_path / "trace.jsonl")

    return convert


def column(workload, field):
    return [[getattr(request, field) for request in requests] for requests in workload.conversations]


def reused(workload):
    return Profile(workload).reuse.reusable_blocks


def test_a_known_prefix_structure_gives_its_hit_ratio_conversations_and_pauses(imported):
    workload = imported(known_log())
    assert column(workload, "input_tokens") == [[blocks * 16 + OPENING for blocks in (12, 16, 20)]] * 4
    assert column(workload, "pause") == column(workload, "think_time") == [[0, 15, 15]] * 4
    assert column(workload, "output_tokens") == [[32 - FRAME] * 3] * 4
    reuse = Profile(workload).reuse
    # Of 4 x 48 blocks, 10 shared ones and 10 of each user's are new.
    assert reuse.hit_ratio(10**6) == (192 - 50) / 192
    # A small cache keeps the system prompt, and one first turn until its second.
    assert reuse.hit_ratio(20) == (11 * 10 + 2) / 192
    assert (workload.notes, workload.inferred, workload.reuse_error) == ([], [], 0)


def test_a_run_is_told_of_a_short_trace_and_of_figures_that_it_ignores(imported, tmp_path):
    imported(known_log())
    variables = {"kvtier_trace": str(tmp_path / "trace.jsonl"), "kvtier_concurrency": 4}
    assert workload_for(resolve(variables, "localhost", True), 4096).notes == []
    variables |= {"kvtier_concurrency": 5, "kvtier_synthetic_turns": 3}
    short, ignored = workload_for(resolve(variables, "localhost", True), 4096).notes
    assert "fewer conversations (4)" in short
    assert "were not used" in ignored


def test_no_text_is_kept_and_each_import_has_its_own_key(tmp_path, tokenizer):
    extras = {"user": "zq-user", "model": "zq-model", "cache_salt": "zq-salt"}
    save(tmp_path / "log.jsonl", lines({**each, "request": each["request"] | extras} for each in known_log()))
    results = [run(tmp_path, tokenizer, trace=name) for name in ("a.jsonl", "b.jsonl.gz")]
    traces = [(tmp_path / "a.jsonl").read_text(), gzip.decompress((tmp_path / "b.jsonl.gz").read_bytes()).decode()]
    assert "zq" not in str([results, traces]).replace(str(tmp_path), "")
    first, second = (set(json.loads(trace.splitlines()[1])["requests"][0]["new_ids"]) for trace in traces)
    assert len(first) == 12
    assert not first & second
    assert sorted(snapshot(tmp_path)) == ["a.jsonl", "b.jsonl.gz", "log.jsonl"]


def flat(record):
    return {"timestamp": record["timestamp"], "duration_ms": "5000", **record["request"], **record["response"]}


def in_parts(record):
    messages = [say(m["role"], [{"type": "text", "text": m["content"]}]) for m in record["request"]["messages"]]
    return {**record, "request": json.dumps({"model": "m", "messages": messages})}


def chunks(record):
    answer = record["response"]["choices"][0]["message"]["content"]
    return [{"choices": [{"index": 0, "delta": {"content": piece}}]} for piece in (answer[:7], answer[7:])]


def events(record):
    return "".join(f"data: {json.dumps(chunk)}\r\n\r\n" for chunk in chunks(record)) + "data: [DONE]\n\n"


def iso(record):
    return f"2026-03-01 01:00:{record['timestamp'] % 100:02}.123456789+0100"


@pytest.mark.parametrize(
    "rewrite",
    [
        flat,
        in_parts,
        lambda record: {**record, "prompt": "a preview"},
        lambda record: {**record, "response": chunks(record)},
        lambda record: {**record, "response": events(record)},
        lambda record: {**record, "response": None},
        lambda record: {**record, "timestamp": str(record["timestamp"] * 1000)},
        lambda record: {**record, "timestamp": record["timestamp"] * 10**9},
        lambda record: {**record, "timestamp": iso(record)},
    ],
)
def test_other_ways_to_log_the_same_traffic_give_the_same_trace(imported, rewrite):
    expected, records = imported(known_log()), [rewrite(record) for record in known_log()]
    random.Random(1).shuffle(records)
    found = imported(records)
    for field in ("time", "input_tokens", "output_tokens", "pause", "after"):
        assert column(found, field) == column(expected, field)
    assert reused(found) == reused(expected)


def test_users_with_the_same_opening_are_told_apart_by_their_answers(imported):
    def follow_up(time, answer):
        return chat(time, [*QUESTION, say("assistant", answer), say("user", "zq9")])

    log = [chat(0, QUESTION, "zq1"), chat(1, QUESTION, "zq2"), follow_up(10, "zq1"), follow_up(30, "zq2")]
    assert column(imported(log), "pause") == [[0, 10], [0, 29]]


def test_a_conversation_survives_a_new_system_prompt_a_cut_history_and_a_retry(imported):
    answer = text(100, 30)
    second = [say("system", "zq2"), *QUESTION, say("assistant", "zq7"), say("user", "zq8")]
    third = [say("assistant", answer), say("user", "zq9")]
    log = [chat(0, [say("system", "zq1"), *QUESTION]), chat(1, second, answer), chat(2, third), chat(3, third)]
    assert column(imported(log), "after") == [[(), (0,), (1,), (1,)]]


def test_a_shared_example_makes_no_conversation(imported):
    log = [chat(n, [*QUESTION, say("assistant", text(50, 30)), say("user", f"zq{n}")]) for n in range(5)]
    workload = imported(log)
    assert (len(workload.conversations), reused(workload)) == (5, [0, 4, 4, 4, 4])


@pytest.mark.parametrize("spell", [lambda ids: " ".join(f"zq{n}" for n in ids), list])
def test_a_completion_continues_only_one_whose_whole_prompt_it_starts_with(imported, spell):
    shared = [*range(100)]
    prompts = [[*shared, 500], [*shared, 600], [*shared, 500, *range(700, 900)]]
    workload = imported([{"timestamp": n, "prompt": spell(ids)} for n, ids in enumerate(prompts)][::-1])
    assert column(workload, "input_tokens") == [[101, 301], [101]]
    assert reused(workload) == [0, 6, 6]


def test_each_prompt_of_a_batch_is_a_request(imported):
    choices = [{"index": 0, "text": text(0, 3)}, {"index": 1, "text": text(0, 5)}]
    response = {"choices": choices, "usage": {"prompt_tokens": 50, "completion_tokens": 8}}
    workload = imported([{"timestamp": 0, "prompt": [text(0, 20), text(50, 30)], "response": response}])
    assert (column(workload, "input_tokens"), column(workload, "output_tokens")) == ([[20], [30]], [[3], [5]])


def test_tools_are_part_of_the_prefix_and_a_call_links_its_result(imported):
    tools = [{"type": "function", "function": {"name": "read", "description": text(1000, 100)}}]
    reordered = [{"function": dict(reversed(tools[0]["function"].items())), "type": "function"}]
    call = {"id": "c1", "type": "function", "function": {"name": "zq5", "arguments": '{"path": "zq6 zq7"}'}}
    later = [*QUESTION, say("assistant", None, tool_calls=[call]), say("tool", text(60, 10), tool_call_id="c1")]
    workload = imported(
        [chat(0, QUESTION, tools=tools), chat(1, later, tools=json.dumps(reordered)), chat(2, QUESTION)]
    )
    (first, second), (bare,) = column(workload, "input_tokens")
    assert first > bare + 100
    assert second == first + 3 + 10 + 2 * FRAME
    assert reused(workload) == [0, first // 16, 0]


def test_another_salt_or_image_shares_nothing(imported):
    def pictured(url):
        return [say("user", [{"type": "image_url", "image_url": {"url": url}}, {"text": text(0, 40)}])]

    log = [chat(0, QUESTION), chat(1, QUESTION, cache_salt="a"), chat(3, QUESTION)]
    workload = imported([*log, chat(4, pictured("a")), chat(5, pictured("a"))])
    assert reused(workload) == [0, 0, 2, 0, 2]
    assert "Images, sound or files in 2 requests" in str(workload.notes)


def test_what_is_left_out_or_assumed_is_said(imported):
    usage = {"usage": {"prompt_tokens": 45, "completion_tokens": 70}}
    log = [
        {**chat(0, QUESTION), "response": usage},
        chat(1, QUESTION, max_tokens=9),
        chat(2, QUESTION, max_tokens=4096),
        {**chat(3, QUESTION), "status": "429"},
        {**chat(4, QUESTION), "response": {"error": {"message": "zq"}}},
        {**chat(4, QUESTION), "status": "Error"},
        {**chat(4, QUESTION), "status": None, "status_code": "503 Service Unavailable"},
        {"timestamp": 5, "request": {"input": "zq"}},
    ]
    workload = imported(log)
    assert column(workload, "output_tokens") == [[70], [9], [70]]
    for said in ("failed: 4 requests", "completions: 1 request", "answer to 2 requests"):
        assert said in str(workload.notes)


@pytest.mark.parametrize(
    ("log", "note"),
    [
        (known_log(1) + known_log(1)[1:], "answer of 2 requests are exactly another's"),
        ([{**record, "duration": 100} for record in known_log(1)], "2 requests came before the end"),
    ],
)
def test_a_log_that_would_mislead_is_pointed_out(imported, log, note):
    (said,) = imported(log).notes
    assert note in said


def test_a_template_that_refuses_a_lone_question_still_gets_text(imported):
    template = "{{ raise_exception('') if messages[0].role != 'system' }}{{ messages[1].content.strip() }}"
    workload = imported([chat(0, [say("system", "zq1"), *QUESTION], "zq2")], template)
    assert (column(workload, "input_tokens"), workload.notes) == ([[40]], [])
    with pytest.raises(UserError, match="leaves out the user's words"):
        imported([chat(0, QUESTION)], "404: Not Found")


def test_a_log_that_is_rotated_away_meanwhile_gives_no_trace(tmp_path, tokenizer, monkeypatch):
    log = save(tmp_path / "log.jsonl", lines(known_log(1)))
    monkeypatch.setattr(Encoder, "__init__", lambda *_arguments: log.write_text("") or None)
    with pytest.raises(UserError, match="shrank while it was read"):
        run(tmp_path, tokenizer)
    assert list(snapshot(tmp_path)) == ["log.jsonl"]


@pytest.mark.parametrize(
    ("template", "tokens", "note"),
    [
        (None, 42, "no chat template"),
        ("{{ raise_exception(messages[0].content) }}", 42, "refused 1 request"),
        ("{% for part in messages[0].content %}{{ part['text'] }}{% endfor %}", 40, ""),
        ("{%- generation -%}{{ messages[0].content }}{% endgeneration %}", 40, ""),
        ([{"name": "default", "template": "{{ strftime_now('%d %b') }} {{ messages[0].content }}"}], 42, ""),
    ],
)
def test_templates_of_each_kind(imported, template, tokens, note):
    workload = imported([chat(0, QUESTION, "zq1")], template)
    assert column(workload, "input_tokens") == [[tokens]]
    assert note in str(workload.notes) if note else not workload.notes
    assert "zq" not in str(workload.notes)


def test_remembering_pieces_changes_no_token(tokenizer):
    encoder = Encoder(tokenizer, "<|turn|><|end|>")

    @given(st.lists(st.sampled_from(["<|turn|>", "<|end|>", "<|", " ", "\n", "zq1", "2", "\ud800"])).map("".join))
    def check(written):
        assert encoder.encode_chat(written) == encoder.encode(written)

    check()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"timestamp": 1, "prompt": "zq', "cut short"),
        ('"zq"', "not a JSON object"),
        ('{"prompt": "zq"}', "timestamp is missing"),
        ('{"timestamp": "zq", "prompt": "zq"}', "timestamp is not a time"),
        ('{"timestamp": "0001-01-01T00:00:00+01:00", "prompt": "zq"}', "timestamp is not a time"),
        ('{"timestamp": 1, "request": "zq"}', "request is not a JSON object"),
        ('{"timestamp": 1, "messages": "zq"}', "messages is not a list"),
        ('{"timestamp": 1, "messages": [{"zq": "zq"}]}', "message 1: it has no role"),
        ('{"timestamp": 1, "prompt": [{"zq": 1}]}', "prompt is neither"),
    ],
)
def test_a_bad_line_is_named_but_not_quoted(tmp_path, tokenizer, line, cause):
    save(tmp_path / "log.jsonl", lines([chat(0, QUESTION)]) + line)
    with pytest.raises(UserError, match=f"kvtier_request_log: .*log.jsonl, line 2: .*{cause}") as caught:
        run(tmp_path, tokenizer)
    assert "zq" not in str(caught.value).replace(str(tmp_path), "")
    assert list(snapshot(tmp_path)) == ["log.jsonl"]


FIELDS = re.findall(
    r"\w+",
    "role content text tool_calls function arguments choices message delta usage index id tools n type output parts",
)
ANYTHING = st.recursive(
    st.sampled_from([None, True, -1, 3, 1e308, "", "zq1", "assistant", "\ud800"])
    | st.sampled_from(["message", "tool_result", "tool_use", "function_call", "reasoning", "response.completed"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(FIELDS), inner, max_size=4),
)


@settings(max_examples=40)
@given(
    st.sampled_from(["messages", "prompt", "tools", "max_tokens", "chat_template_kwargs", "system"]), ANYTHING, ANYTHING
)
def test_any_record_gives_a_readable_trace_or_a_message(tokenizer, field, value, response):
    record = {"timestamp": 1, "request": {"messages": QUESTION, field: value}, "response": response}
    with tempfile.TemporaryDirectory() as name:
        save(Path(name) / "log.jsonl", lines([chat(0, QUESTION), record]))
        result = None
        with suppress(UserError):
            result = run(Path(name), tokenizer)
        assert not result or sum(map(len, read_trace(Path(result["path"])).conversations)) == result["requests"]


def test_it_replaces_only_its_own_trace_and_only_when_needed(tmp_path, tokenizer):
    save(tmp_path / "log.jsonl", lines(known_log()))
    save(tmp_path / "theirs.jsonl", lines([mooncake(0, [1])]))
    save(tmp_path / "empty", "")
    before = snapshot(tmp_path)
    for name in ("log.jsonl", "theirs.jsonl", "empty", "."):
        with pytest.raises(UserError, match=r"kvtier_trace: .* left alone"):
            run(tmp_path, tokenizer, trace=name)
    assert run(tmp_path, tokenizer, check_mode=True)["changed"]
    assert snapshot(tmp_path) == before
    assert [run(tmp_path, tokenizer)["changed"] for _time in range(2)] == [True, False]
    trace = tmp_path / "trace.jsonl"
    trace.write_text("".join(trace.read_text().splitlines(keepends=True)[:-1]))
    with pytest.raises(UserError, match="announces 4 conversations, but the file has 3"):
        read_trace(trace)
    assert run(tmp_path, tokenizer)["changed"]
    save(tmp_path / "log.jsonl", lines(known_log(users=2)))
    assert run(tmp_path, tokenizer)["conversations"] == 2


def test_a_folder_of_rotated_logs_is_one_log_but_two_traces_are_not_one(tmp_path, tokenizer):
    records = known_log()
    save(tmp_path / "a.log", lines(records[::2]))
    (tmp_path / "a.log.1.gz").write_bytes(gzip.compress(lines(records[1::2]).encode("utf-16")))
    save(tmp_path / "a.log.2.zst", "")
    save(tmp_path / "a - Copy.log", lines(records[::2]))
    results = [run(tmp_path, tokenizer, log=".") for _time in range(2)]
    assert [(each["requests"], each["conversations"], each["changed"]) for each in results] == [
        (12, 4, True),
        (12, 4, False),
    ]
    assert results[1]["notes"][-1].endswith("a subfolder or a copy: 2.")
    run(tmp_path, tokenizer, log="a.log", trace="second.jsonl")
    with pytest.raises(UserError, match="cannot be joined"):
        read_trace(tmp_path)


def test_the_tokenizer_is_the_models_unless_named(tmp_path, tokenizer):
    assert tokenizer_folder(Settings(model=str(tokenizer / "tokenizer_config.json"))) == tokenizer
    with pytest.raises(UserError, match=r"kvtier_model: .* has no tokenizer\.json\. Set kvtier_tokenizer"):
        tokenizer_folder(Settings(model=str(tmp_path)))
    with pytest.raises(UserError, match=r"kvtier_tokenizer: .* not in the local cache"):
        tokenizer_folder(Settings(tokenizer="example/absent", model=str(tokenizer)))
    save(tmp_path / "log.jsonl", lines(known_log()))
    with pytest.raises(UserError, match="cannot be read as a tokenizer"):
        run(tmp_path, save(tmp_path / "broken/tokenizer.json", "version 1").parent)
