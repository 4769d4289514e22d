"""One known traffic, as each gateway and API would log it."""

import json
import random
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from log_support import imported, outline, traffic_of
from traffic_support import FRAME, OPENING, chat, known_log, save_tokenizer, say, text

from ansible_collections.kvtier.offload.plugins.module_utils._runtime.common.errors import UserError
from support import DATA

FAILING = DATA / "failing"
ANSWER_TOKENS = 32 - FRAME


@pytest.fixture(scope="module")
def tokenizer(tmp_path_factory):
    return save_tokenizer(tmp_path_factory.mktemp("tokenizer"))


@pytest.fixture
def read(tmp_path, tokenizer):
    return lambda log, name="log.jsonl": imported(tmp_path, log, name, tokenizer=tokenizer)


def parts_of(record):
    """Its system prompt, its other messages, its answer and its prompt's tokens."""
    system, *rest = record["request"]["messages"]
    tokens = 160 + 32 * len(rest) + OPENING
    return system["content"], rest, record["response"]["choices"][0]["message"]["content"], tokens


def events(*chunks):
    return "".join(f"event: {chunk['type']}\ndata: {json.dumps(chunk)}\n\n" for chunk in chunks)


def anthropic(record, is_streamed=False):
    system, rest, answer, tokens = parts_of(record)
    billing = {"type": "text", "text": f"x-anthropic-billing-header: {record['timestamp']}"}
    usage = {"input_tokens": tokens - 170, "cache_read_input_tokens": 160, "cache_creation_input_tokens": 10}
    whole = {"type": "message", "content": [{"type": "text", "text": answer}], "usage": usage}
    stream = events(
        {"type": "message_start", "message": {"usage": usage | {"output_tokens": 1}}},
        {"type": "content_block_start", "content_block": {"type": "text", "text": ""}},
        {"type": "content_block_delta", "delta": {"type": "text_delta", "text": answer}},
        {"type": "message_delta", "usage": {"output_tokens": ANSWER_TOKENS}},
    )
    request = {"system": [billing, {"type": "text", "text": system}], "messages": rest}
    return record | {"request": request, "response": stream if is_streamed else whole}


def responses(record, is_streamed=False):
    system, rest, answer, tokens = parts_of(record)

    def item(message):
        return {"type": "message", **message, "content": [{"type": "input_text", "text": message["content"]}]}

    usage = {"input_tokens": tokens, "output_tokens": ANSWER_TOKENS, "input_tokens_details": {"cached_tokens": 160}}
    whole = {"id": f"resp_{record['timestamp']}", "object": "response", "output": [item(say("assistant", answer))]}
    stream = events(
        {"type": "response.created", "response": whole | {"output": []}},
        {"type": "response.output_text.delta", "delta": answer},
        {"type": "response.completed", "response": whole | {"usage": usage}},
    )
    request = {"instructions": system, "input": list(map(item, rest))}
    return record | {"request": request, "response": stream if is_streamed else whole | {"usage": usage}}


def stored_responses(record):
    logged = responses(record)
    if len(logged["request"]["input"]) > 1:
        earlier = f"resp_{record['timestamp'] - 20}"
        logged["request"] |= {"input": logged["request"]["input"][-1:], "previous_response_id": earlier}
    return logged


def payload(record):
    times = {"startTime": record["timestamp"], "endTime": record["timestamp"] + 5, "prompt_tokens": parts_of(record)[3]}
    return times | {"messages": record["request"]["messages"], "model_parameters": {}, "response": record["response"]}


def spend_row(record):
    body = {"proxy_server_request": json.dumps(record["request"]), "response": json.dumps(record["response"])}
    return {name: value for name, value in payload(record).items() if "model" not in name} | body | {"messages": "{}"}


def attributes_of(record):
    system, rest, answer, tokens = parts_of(record)
    messages = [{"role": each["role"], "parts": [{"type": "text", "content": each["content"]}]} for each in rest]
    return {
        "gen_ai.operation.name": "chat",
        "gen_ai.usage.input_tokens": tokens,
        "gen_ai.usage.output_tokens": len(answer.split()),
        "gen_ai.system_instructions": json.dumps([{"type": "text", "content": system}]),
        "gen_ai.input.messages": json.dumps(messages),
    }


def otlp(record, attributes=None, name="chat"):
    def span(name, attributes, delay=0):
        start = record["timestamp"] * 10**9 + delay
        typed = [
            {"key": key, "value": {"intValue" if isinstance(value, int) else "stringValue": str(value)}}
            for key, value in attributes.items()
        ]
        times = {"startTimeUnixNano": str(start), "endTimeUnixNano": str(start + 5 * 10**9)}
        return {"traceId": f"{record['timestamp']:032x}", "name": name, "attributes": typed, **times}

    own = attributes or attributes_of(record)
    # A gateway's span inside a client's, and one that is no call of a model.
    spans = [span(name, own), span(name, own, 10**6), span("auth", {"http.route": "/"})]
    return {"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}


def numbered(record):
    fields = {
        f"gen_ai.prompt.{index}.{name}": value
        for index, message in enumerate(record["request"]["messages"])
        for name, value in message.items()
    }
    return otlp(
        record,
        fields | {"gen_ai.usage.completion_tokens": ANSWER_TOKENS, "gen_ai.usage.prompt_tokens": parts_of(record)[3]},
    )


def jaeger(record):
    tags = [{"key": key, "value": value} for key, value in attributes_of(record).items()]
    span = {"traceID": str(record["timestamp"]), "startTime": record["timestamp"] * 10**6, "duration": 5 * 10**6}
    return {"data": [{"traceID": span["traceID"], "spans": [span | {"tags": tags}]}]}


def console(record):
    start, end = (f"2026-03-01T01:00:{record['timestamp'] % 100 + late:02}.000000Z" for late in (0, 5))
    return {"context": {"trace_id": start}, "start_time": start, "end_time": end, "attributes": attributes_of(record)}


@pytest.mark.parametrize(
    "rewrite",
    [
        anthropic,
        lambda record: anthropic(record, is_streamed=True),
        responses,
        lambda record: responses(record, is_streamed=True),
        stored_responses,
        payload,
        spend_row,
        otlp,
        numbered,
        jaeger,
        console,
    ],
)
def test_each_format_gives_the_same_trace(read, rewrite):
    records = list(map(rewrite, known_log()))
    random.Random(1).shuffle(records)
    found = read(records)
    assert outline(found) == outline(read(known_log()))
    assert bool(found.inferred) == (rewrite is stored_responses)


def test_vllms_own_spans_count_only_where_no_gateway_has_the_request(read):
    def own(record):
        counts = {"gen_ai.usage.prompt_tokens": parts_of(record)[3], "gen_ai.usage.completion_tokens": ANSWER_TOKENS}
        return otlp(record, counts, "llm_request")

    alone = read(list(map(own, known_log(users=1))))
    assert outline(alone) == outline(read(known_log(users=1)))
    assert "no session or user that comes twice" in alone.inferred[0]
    assert outline(read([span for each in known_log() for span in (own(each), otlp(each))])) == outline(
        read(known_log())
    )
    assert outline(read([*map(own, known_log(users=1)), otlp(known_log()[0])])) == outline(alone)


def test_tools_and_their_results_count_alike_in_each_api(read):
    about, result, arguments = {"name": "read", "description": text(1000, 100)}, text(60, 200), {"path": "zq6 zq7"}
    question, call = say("user", text(0, 40)), {"name": "zq5", "arguments": json.dumps(arguments)}
    bodies = [
        {
            "tools": [{"type": "function", "function": about | {"parameters": {"type": "object"}}}],
            "messages": [
                question,
                say("assistant", "zq1", tool_calls=[{"id": "c1", "function": call}]),
                say("tool", result, tool_call_id="c1"),
            ],
        },
        {
            "tools": [about | {"input_schema": {"type": "object"}}],
            "messages": [
                question,
                say(
                    "assistant", [{"text": "zq1"}, {"type": "tool_use", "id": "c1", "name": "zq5", "input": arguments}]
                ),
                say("user", [{"type": "tool_result", "tool_use_id": "c1", "content": [{"text": result}]}]),
            ],
        },
        {
            "tools": [{"type": "function", **about, "parameters": {"type": "object"}}],
            "input": [
                question,
                {"type": "reasoning", "summary": []},
                say("assistant", [{"type": "output_text", "text": "zq1"}], type="message"),
                {"type": "function_call", "call_id": "c1", **call},
                {"type": "function_call_output", "call_id": "c1", "output": result},
            ],
        },
    ]
    turns, reused = outline(read([{"timestamp": n, "request": body} for n, body in enumerate(bodies)]))
    (tokens,) = {turn[1] for conversation in turns for turn in conversation}
    assert tokens > 340
    assert reused == [0, tokens // 16, tokens // 16]


def chats():
    for user in range(4):
        records, tree, parent = known_log()[user::4], {}, None
        for turn, record in enumerate(records):
            system, rest, answer, _tokens = parts_of(record)
            shown = f'<details type="reasoning" done="true">\n<summary></summary></details>\n{answer}'
            for message in (rest[-1], say("assistant", shown, model="m")):
                name = f"{user}-{turn}-{message['role']}"
                tree[name], parent = message | {"id": name, "parentId": parent, "timestamp": record["timestamp"]}, name
        yield {"id": f"c{user}", "user_id": "zq", "chat": {"params": {"system": system}, "history": {"messages": tree}}}


def test_open_webuis_chats_give_the_requests_that_it_sent(read):
    expected = outline(read([{**record, "duration": None} for record in known_log()]))
    assert outline(read(json.dumps(list(chats())), "export.json")) == expected
    as_stored = [each | {"chat": json.dumps(each["chat"])} for each in chats()]
    assert outline(read([*as_stored, as_stored[0] | {"id": "a clone"}])) == expected


def test_an_answer_made_again_branches_and_retrieved_passages_are_not_reused(read):
    first = next(chats())
    tree = first["chat"]["history"]["messages"]
    tree["again"] = tree["0-2-assistant"] | {"id": "again", "timestamp": 1_700_000_099}
    tree["0-1-assistant"]["sources"] = [{"document": [text(3000, 320)]}]
    (turns,), reused = outline(read([first]))
    assert [turn[1] - OPENING for turn in turns] == [192, 256 + 320, 320, 320]
    assert reused == [0, 12, 14, 20]


def with_counts(record, change):
    return record | {"prompt_tokens": change(parts_of(record)[3])}


def cut(record):
    """As LiteLLM cuts a text, but at 100 characters."""

    def shortened(written):
        return f"{written[:35]}... (litellm_truncated skipped {len(written) - 100} chars) ...{written[-65:]}"

    messages = [each | {"content": shortened(each["content"])} for each in record["request"]["messages"]]
    return with_counts(record, int) | {"request": {"messages": messages}}


def without_system(record):
    return with_counts(record, int) | {"request": {"messages": parts_of(record)[1]}}


def redacted(record):
    user = known_log(8).index(record) % 8
    return with_counts(record, int) | {"user": user, "request": {"messages": [say("user", "redacted-by-litellm")]}}


def last_message(record):
    return redacted(record) | {"request": {"messages": record["request"]["messages"][-1:]}}


def cut_anywhere(record):
    return redacted(record) | {"request": json.dumps(record["request"])[:99]}


@pytest.mark.parametrize(
    ("rewrite", "factor", "said"),
    [
        (cut, 1, "has cut long texts"),
        (without_system, 1, "lacks part of the prompt"),
        (redacted, 1, "has no text"),
        (last_message, 1, "has no text"),
        (cut_anywhere, 1, "has no text"),
        (lambda record: with_counts(record, lambda tokens: round(1.5 * tokens)), 1.5, "1.5 tokens for each"),
        (lambda record: with_counts(record, lambda tokens: round(0.75 * tokens)), 0.75, "0.75 tokens for each"),
    ],
)
def test_logged_counts_win_over_text_that_is_cut_missing_or_counted_otherwise(
    tmp_path, tokenizer, rewrite, factor, said
):
    truth = traffic_of(tmp_path, known_log(8), tokenizer=tokenizer)
    found = traffic_of(tmp_path, list(map(rewrite, known_log(8))), tokenizer=tokenizer)
    assert (found.conversations, found.mean_input_tokens) == (8, pytest.approx(factor * truth.mean_input_tokens, abs=1))
    assert abs(found.reusable_token_share - truth.reusable_token_share) <= min(0.05, found.reuse_error)
    assert said in str(found.inferred)


@pytest.mark.parametrize(("kept", "tokens"), [(1000, 1500), (999, 503)])
def test_an_older_litellms_cut_is_told_from_a_tool_that_cut_its_own_output(read, kept, tokens):
    written = ("a " * 500)[:kept] + "... (truncated 2000 chars)"
    found = read([chat(0, [say("user", written)], "zq1")]).conversations[0][0].input_tokens
    assert found - FRAME - OPENING == pytest.approx(tokens, abs=3)


@pytest.mark.parametrize("change", [lambda _tokens: 66, lambda tokens: tokens // 7], ids=["uncached", "a seventh"])
def test_counts_far_below_their_text_are_refused(read, change):
    with pytest.raises(UserError, match="neither can be trusted"):
        read([with_counts(record, change) for record in known_log()])


def replaced(value, chance, other):
    """With one of its parts, at any depth, replaced."""
    if not isinstance(value, (dict, list)) or not value or chance.random() < 0.12:
        return other
    copy = value.copy()
    key = chance.choice(list(copy) if isinstance(copy, dict) else range(len(copy)))
    copy[key] = replaced(copy[key], chance, other)
    return copy


@settings(max_examples=120)
@given(
    record=st.sampled_from(
        [next(chats()), *(each(known_log()[5]) for each in (anthropic, responses, payload, otlp, jaeger))]
    ),
    chance=st.randoms(use_true_random=False),
    other=st.sampled_from([None, True, -1, 1e308, "", "zq1", [], ["zq1"], [[]], {}, {"zq1": "zq1"}, [{"type": []}]]),
)
def test_any_damage_gives_a_trace_or_a_message_that_quotes_nothing(tmp_path_factory, tokenizer, record, chance, other):
    log = [chat(1_700_000_000, [say("user", "zq2")]), replaced(record, chance, other)]
    try:
        said = imported(tmp_path_factory.getbasetemp(), log, tokenizer=tokenizer).conversations[0][0].input_tokens
    except UserError as error:
        said = error
    assert "zq" not in str(said)


@pytest.mark.skipif(not FAILING.is_dir(), reason="needs ../shared")
@pytest.mark.parametrize(
    ("name", "prompts", "reused"),
    [
        ("litellm-default.jsonl", [[4010, 6670, 9330, 11990]], 0.625),
        ("litellm-prompts.jsonl", [[4010, 6670, 9330, 11990]], 0.625),
        ("anthropic.jsonl", [[7100, 9170, 11240]], 0.591),
        ("openwebui.json", [[25, 71], [25, 71]], 1 / 6),
    ],
)
def test_the_examples_that_were_refused_or_misread(tmp_path, name, prompts, reused):
    tokenizer = save_tokenizer(tmp_path / "words", words=re.findall("[a-z]+", (FAILING / name).read_text()))
    found = outline(imported(tmp_path, FAILING / name, tokenizer=tokenizer))
    assert [[turn[1] for turn in turns] for turns in found[0]] == prompts
    assert 16 * sum(found[1]) / sum(map(sum, prompts)) == pytest.approx(reused, abs=0.005)


def test_a_prometheus_query_is_sent_on_to_pressure(read):
    with pytest.raises(UserError, match=r"line 1: .* make pressure, as kvtier_metrics"):
        read([{"status": "success", "data": {"resultType": "matrix", "result": []}}])
