"""One known workload, sent through real LiteLLM to real vLLM with no GPU."""

import json
import os
import random
import shutil
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.request import Request, urlopen

from ansible_collections.kvtier.offload.tests.vllm.running import RELEASES, ROOT, program

MODEL = ROOT / ".tools/lab-model"
KEY = "sk-only-for-this-test"
USERS, CONVERSATIONS, TURNS = 6, 2, 4
REQUESTS = USERS * CONVERSATIONS * TURNS
LISTS = ("MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS", "AUTOROUTER_PRESETS", "BLOG_POSTS", "POLICY_TEMPLATES")
WORDS = ["thesis", "figure", "sample", "method", "review", "course", "result", "student", "table", "error"]


def prose(chance, characters):
    return " ".join(chance.choices(WORDS, k=characters))[:characters].strip()


# Longer than the 2,048 characters that the spend logs keep of a text.
SYSTEM = prose(random.Random(0), 2600)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def ask(port, path, body=None):
    headers = {"Authorization": f"Bearer {KEY}", "Content-Type": "application/json"}
    request = Request(f"http://127.0.0.1:{port}{path}", body and json.dumps(body).encode(), headers)
    with urlopen(request, timeout=120) as reply:
        return reply.read().decode()


def wait_for(what, is_so, logs):
    deadline = time.monotonic() + 600
    while time.monotonic() < deadline:
        with suppress(OSError):
            if is_so():
                return
        time.sleep(0.5)
    raise RuntimeError(f"No {what}:\n" + "\n".join(log.read_text()[-4000:] for log in logs))


@contextmanager
def started(command, variables, log):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("VLLM_")}
    with log.open("wb") as output:
        process = subprocess.Popen(
            ["setpriv", "--pdeathsig", "TERM", *map(str, command)],
            env={**inherited, **{name: str(value) for name, value in variables.items()}},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
        )
    try:
        yield
    finally:
        process.terminate()
        process.wait(120)


def vllm(folder, port, collector):
    (folder / "captured").mkdir()
    command = [program(RELEASES[-1]), "serve", MODEL, "--host", "127.0.0.1", "--port", port]
    command += ["--served-model-name", "lab", "campus", "--enable-prompt-tokens-details"]
    command += ["--middleware", "request_log.RequestLog"]
    command += ["--otlp-traces-endpoint", f"http://127.0.0.1:{collector}/vllm/v1/traces"]
    variables = {
        "PYTHONPATH": f"{ROOT}/.tools/nogpu:{ROOT}/roles/import_trace/files",
        "KVTIER_LOG_DIR": folder / "captured",
        "HF_HUB_OFFLINE": 1,
        "VLLM_NO_USAGE_STATS": 1,
        "OTEL_EXPORTER_OTLP_TRACES_PROTOCOL": "http/protobuf",
        "OTEL_BSP_SCHEDULE_DELAY": 500,
    }
    return started(command, variables, folder / "vllm.log")


def litellm(folder, port, server, collector):
    # LiteLLM looks for a callback beside its settings.
    shutil.copy(Path(__file__).with_name("recorder.py"), folder)
    served = {"model": "hosted_vllm/lab", "api_base": f"http://127.0.0.1:{server}/v1", "api_key": "none"}
    settings = {
        "model_list": [{"model_name": "campus", "litellm_params": served}],
        "litellm_settings": {"callbacks": ["recorder.recorder", "otel"]},
        "general_settings": {"master_key": KEY},
    }
    (folder / "litellm.yml").write_text(json.dumps(settings))
    command = [ROOT / ".tools/litellm/bin/litellm", "--config", folder / "litellm.yml"]
    variables = {
        # Otherwise it downloads these lists at start.
        **{f"LITELLM_LOCAL_{name}": "True" for name in LISTS},
        "LITELLM_TELEMETRY_DISABLED": "true",
        "RECORDER_FOLDER": folder,
        "RECORDER_PORT": collector,
        "OTEL_EXPORTER": "otlp_http",
        "OTEL_ENDPOINT": f"http://127.0.0.1:{collector}/litellm/v1/traces",
        "OTEL_BSP_SCHEDULE_DELAY": 500,
    }
    return started([*command, "--host", "127.0.0.1", "--port", port], variables, folder / "litellm.log")


def send(port, user, messages):
    """Each API has two users, of whom one streams. None sends a session id."""
    name, common = f"person-{user}", {"model": "campus", "stream": bool(user % 2)}
    if user < 2:
        usage = {"stream_options": {"include_usage": True}} if user % 2 else {}
        body = {"messages": [{"role": "system", "content": SYSTEM}, *messages], "user": name, "max_tokens": 8, **usage}
        ask(port, "/v1/chat/completions", common | body)
    elif user < 4:
        body = {"system": SYSTEM, "messages": messages, "metadata": {"user_id": name}, "max_tokens": 8}
        ask(port, "/v1/messages", common | body)
    else:
        body = {"instructions": SYSTEM, "input": messages, "user": name, "max_output_tokens": 16}
        ask(port, "/v1/responses", common | body)


def converse(port, user, conversations=CONVERSATIONS):
    chance = random.Random(user + 1)
    for _conversation in range(conversations):
        messages = []
        for turn in range(TURNS):
            pasted = 2200 if turn == 1 and user % 2 else 0
            messages.append({"role": "user", "content": prose(chance, pasted + chance.randint(60, 500))})
            send(port, user, messages)
            # The stand-in for the model writes no words, so the client has some of its own.
            messages.append({"role": "assistant", "content": prose(chance, 100)})
            time.sleep(chance.uniform(0.1, 0.5))


def counted(port, name):
    return sum(float(line.split()[-1]) for line in ask(port, "/metrics").splitlines() if line.startswith(name + "{"))


def record(folder):
    """Leaves each kind of log in `folder`. Returns the mean prompt and the hit ratio by vLLM's own counters."""
    server, gateway, collector = free_port(), free_port(), free_port()
    logs = [folder / "vllm.log", folder / "litellm.log"]

    def has_all(name, mark, requests=REQUESTS):
        return (folder / f"{name}.jsonl").read_text().count(mark) >= requests

    with vllm(folder, server, collector), litellm(folder, gateway, server, collector):
        wait_for("vLLM", lambda: ask(server, "/version"), logs)
        wait_for("LiteLLM", lambda: ask(gateway, "/health/liveliness"), logs)
        with ThreadPoolExecutor(USERS) as pool:
            list(pool.map(lambda user: converse(gateway, user), range(USERS)))
        wait_for("rows", lambda: has_all("payload", "\n"), logs)
        wait_for("spans", lambda: has_all("spans-vllm", '"llm_request"'), logs)
        wait_for("spans", lambda: has_all("spans-litellm", '"gen_ai.usage.total_tokens"'), logs)
        tokens = counted(server, "vllm:prompt_tokens_total")
        truth = tokens / REQUESTS, counted(server, "vllm:prefix_cache_hits_total") / tokens
        (folder / "spans").mkdir()
        for name in ("spans-vllm.jsonl", "spans-litellm.jsonl"):
            (folder / name).rename(folder / "spans" / name)
        # LiteLLM turns Anthropic's requests into chats. These reach vLLM as they are.
        for user in (2, 3):
            converse(server, user, conversations=1)
        (captured,) = (folder / "captured").iterdir()
        wait_for("capture", lambda: captured.read_text().count("\n") == REQUESTS + 2 * TURNS, logs)
        wait_for("spans", lambda: has_all("spans-vllm", '"llm_request"', 2 * TURNS), logs)
    lines = captured.read_text().splitlines(keepends=True)
    captured.write_text("".join(lines[:REQUESTS]))
    (folder / "direct.jsonl").write_text("".join(lines[REQUESTS:]))
    return truth
