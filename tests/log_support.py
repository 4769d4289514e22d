"""Made-up sites, as rows of LiteLLM's spend logs with no text, and the share of tokens that each truly reuses."""

import json
import random
from dataclasses import dataclass, replace
from datetime import datetime, timezone
from pathlib import Path

from ansible_collections.kvtier.offload.plugins.module_utils._inputs.request_log.importer import import_log
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.settings.definitions import checked
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.trace.profile import Profile
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.trace.reader import read_trace

START = 1_793_700_000


@dataclass(frozen=True)
class Client:
    users: int = 40
    # Of each user, one after another; and how many such runs a user has going at once.
    conversations: int = 5
    at_once: int = 1
    turns: float = 6
    system: int = 500
    # Medians, of a turn's own words, of an answer, of a pause and of the time between conversations.
    question: int = 80
    answer: int = 300
    pause: float = 30
    rest: float = 600
    # Passages that are in one prompt only.
    retrieved: int = 0
    drops_answers: bool = False
    sends_session: bool = False
    has_one_key: bool = False
    # The cache forgets after this long. None if the log has no cached counts.
    cache_seconds: float | None = None


CHAT = Client()
AGENT = Client(users=10, conversations=3, turns=30, system=12_000, question=900, answer=200, pause=4)
SITES = {
    "chat": [CHAT],
    "chat with session ids": [replace(CHAT, sends_session=True)],
    "chat with no system prompt": [replace(CHAT, system=0, question=400)],
    "chat with no rest": [replace(CHAT, rest=30)],
    "three chats at once": [replace(CHAT, at_once=3, rest=30)],
    "reasoning that is not sent back": [replace(CHAT, answer=1500, drops_answers=True)],
    "short chats with a long system prompt": [replace(CHAT, turns=2, system=4000)],
    "agents": [AGENT],
    "agents with subagents": [replace(AGENT, at_once=3, rest=30)],
    "agents and chat": [AGENT, replace(CHAT, system=0)],
    "some clients with session ids": [replace(AGENT, sends_session=True), CHAT],
    "retrieval with session ids": [replace(CHAT, turns=3, retrieved=5000, sends_session=True)],
    "chat with some retrieval": [CHAT, replace(CHAT, users=5, turns=3, retrieved=3000)],
    "a batch job beside agents": [AGENT, replace(CHAT, users=1, conversations=1000, turns=1, question=2000, rest=1)],
}


def _conversation(chance, client, time):
    """Its requests' times, durations, prompts, answers, reusable tokens and pauses."""
    history, earlier, pause = client.system, client.system, 0
    while True:
        history += round(client.question * chance.lognormvariate(0, 0.9)) + 5
        answer = round(client.answer * chance.lognormvariate(0, 0.7)) + 1
        seconds = 0.3 + answer * 0.02
        yield time, seconds, history + round(client.retrieved * chance.lognormvariate(0, 0.3)), answer, earlier, pause
        if chance.random() < 1 / client.turns or history > 100_000:
            return
        earlier, history = history, history + (answer // 5 if client.drops_answers else answer)
        pause = client.pause * chance.lognormvariate(0, 1)
        time += seconds + pause


def _iso(seconds):
    return datetime.fromtimestamp(seconds, timezone.utc).isoformat(timespec="milliseconds")


def requests_of(clients, seed=0):
    """Each row, with its tokens that could be reused."""
    chance = random.Random(seed)
    for kind, client in enumerate(clients):
        for run in range(client.users * client.at_once):
            user, time = f"zq-{kind}-{run % client.users}", START + chance.uniform(0, client.rest)
            for _conversation_number in range(client.conversations):
                session = f"zq-{chance.getrandbits(64):x}"
                for began, seconds, prompt, answer, reusable, pause in _conversation(chance, client, time):
                    row = {
                        "request_id": f"chatcmpl-{chance.getrandbits(64):x}",
                        "call_type": "acompletion",
                        "api_key": "zq-key" if client.has_one_key else f"{user}-key",
                        "prompt_tokens": prompt,
                        "completion_tokens": answer,
                        "startTime": _iso(began),
                        "endTime": _iso(began + seconds),
                        "model": "hosted_vllm/llama",
                        "model_group": "campus",
                        "user": "" if client.has_one_key else user,
                        "end_user": "",
                        "cache_hit": "None",
                        "session_id": session if client.sends_session else f"zq-{chance.getrandbits(64):x}",
                        "status": "success",
                    }
                    if client.cache_seconds is not None:
                        row["cached_tokens"] = (reusable if pause < client.cache_seconds else client.system) // 16 * 16
                    yield row, reusable // 16 * 16
                    time = began + seconds + client.rest * chance.expovariate(1)


def site_log(clients, seed=0):
    """The rows in time order, and the true share."""
    rows, reusable = zip(*requests_of(clients, seed))
    first_sendings = sum(client.system for client in clients)
    share = (sum(reusable) - first_sendings) / sum(row["prompt_tokens"] for row in rows)
    return sorted(rows, key=lambda row: row["startTime"]), share


def with_cache(clients, seconds=60):
    return [replace(client, cache_seconds=seconds) for client in clients]


def imported(folder, log, name="log.jsonl", **settings):
    """The workload of a log, which is a path, a text or a list of records."""
    path, trace = log if isinstance(log, Path) else folder / name, folder / "trace.jsonl"
    if path is not log:
        path.write_text(log if isinstance(log, str) else "".join(json.dumps(each) + "\n" for each in log), newline="")
    trace.unlink(missing_ok=True)
    options = {name: str(value) if isinstance(value, Path) else value for name, value in settings.items()}
    import_log(checked({"request_log": str(path), "trace": str(trace), **options}), check_mode=False)
    return read_trace(trace)


def traffic_of(folder, log, **settings):
    return Profile(imported(folder, log, **settings)).describe()


def outline(workload):
    """All that a replay takes from it."""
    turns = [[(*each[:3], each.after, each.pause) for each in requests] for requests in workload.conversations]
    return turns, Profile(workload).reuse.reusable_blocks
