"""Each log that real LiteLLM and real vLLM give of one workload imports to what vLLM itself counted."""

import csv
import json

import pytest
from log_support import traffic_of

from ansible_collections.kvtier.offload.tests.gateway import known_traffic
from ansible_collections.kvtier.offload.tests.gateway.known_traffic import CONVERSATIONS, MODEL, REQUESTS, USERS

# Those of the query in docs/traffic.md, without the cached tokens.
COLUMNS = [
    "request_id", "call_type", "startTime", "endTime", "model", "model_group", "prompt_tokens", "completion_tokens",
    "session_id", "end_user", "user", "api_key", "status", "cache_hit",
]  # fmt: skip


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gateway")
    truth = known_traffic.record(folder)
    rows = [json.loads(line) for line in (folder / "spend.jsonl").read_text().splitlines()]
    assert len({row["session_id"] for row in rows}) == REQUESTS
    assert not any(word in json.dumps(rows) for word in ("thesis", "student"))
    for name, columns in (("spend.csv", list(rows[0])), ("counts.csv", COLUMNS)):
        with (folder / name).open("w", newline="") as file:
            writer = csv.DictWriter(file, columns, extrasaction="ignore")
            writer.writeheader()
            writer.writerows(rows)
    return folder, *truth


@pytest.mark.parametrize(
    ("log", "said"),
    [
        ("captured", None),
        ("payload.jsonl", "lacks part of the prompt of 16 requests"),
        ("spend-with-prompts.jsonl", "has cut long texts"),
        ("spend.jsonl", "By their cached tokens"),
        ("spend.csv", "By their cached tokens"),
        ("counts.csv", "each user's growing prompts"),
        ("spans", "lacks part of the prompt of 16 requests"),
    ],
)
def test_a_log_gives_the_prompts_and_hits_that_vllm_counted(recorded, tmp_path, log, said):
    folder, mean_prompt, hit_ratio = recorded
    traffic = traffic_of(tmp_path, folder / log, tokenizer=MODEL)
    print(f"{log}: {traffic.reusable_token_share:.3f} ± {traffic.reuse_error:.3f}, where vLLM hit {hit_ratio:.3f}")
    assert (traffic.requests, traffic.mean_input_tokens) == (REQUESTS, pytest.approx(mean_prompt))
    assert said in str(traffic.inferred) if said else not traffic.inferred
    assert traffic.reusable_token_share == pytest.approx(hit_ratio, abs=0.05)
    assert not any(word in (tmp_path / "trace.jsonl").read_text() for word in ("thesis", "person-", "master_key"))
    exact = traffic_of(tmp_path, folder / "captured", tokenizer=MODEL).reusable_token_share
    assert abs(traffic.reusable_token_share - exact) <= traffic.reuse_error
    assert traffic.conversations == USERS * CONVERSATIONS


def test_the_middleware_catches_vllms_own_messages_api(recorded, tmp_path):
    traffic = traffic_of(tmp_path, recorded[0] / "direct.jsonl", tokenizer=MODEL)
    assert (traffic.requests, traffic.conversations, traffic.inferred) == (8, 2, [])
    assert (traffic.mean_output_tokens, traffic.reusable_token_share > 0.7) == (8, True)


def test_vllms_own_spans_give_the_lengths_and_bound_the_reuse(recorded, tmp_path):
    exact = traffic_of(tmp_path, recorded[0] / "direct.jsonl", tokenizer=MODEL)
    traffic = traffic_of(tmp_path, recorded[0] / "spans-vllm.jsonl")
    assert (traffic.input_tokens, traffic.conversations) == (exact.input_tokens, 2)
    assert abs(traffic.reusable_token_share - exact.reusable_token_share) <= traffic.reuse_error < 0.3
