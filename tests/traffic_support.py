"""A small tokenizer, request logs and /metrics pages for the tests of a site's own traffic."""

import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support import DATA, save

TEMPLATE = (
    "{% if tools %}<|turn|> tools {{ tools | tojson }} <|end|>{% endif %}"
    "{% for message in messages %}<|turn|> {{ message.role }} {{ message.content }}"
    "{% for call in message.tool_calls %} {{ call.function.name }} {{ call.function.arguments.path }}{% endfor %}"
    " {{ eos_token }}{% endfor %}"
    "{% if add_generation_prompt %}<|turn|> assistant{% endif %}"
)
# The template's tokens around each message, and at the end of a prompt.
FRAME, OPENING = 3, 2


def save_tokenizer(folder, template=TEMPLATE, words=()):
    """Each of the words zq0 to zq4999, and of `words`, is a token. Any other is the unknown one."""
    known = ["<|turn|>", "<|end|>", "?", "system", "user", "assistant", "tool", *(f"zq{n}" for n in range(5000))]
    known += sorted(set(words) - set(known))
    plain = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    definition = {
        "version": "1.0",
        "truncation": {"max_length": 8, "strategy": "LongestFirst", "stride": 0, "direction": "Right"},
        "added_tokens": [{"id": n, "content": word, "special": True, **plain} for n, word in enumerate(known[:2])],
        "pre_tokenizer": {"type": "WhitespaceSplit"},
        "model": {"type": "WordLevel", "vocab": {word: n for n, word in enumerate(known)}, "unk_token": "?"},
    }
    save(folder / "tokenizer.json", definition)
    save(folder / "tokenizer_config.json", {"eos_token": {"content": "<|end|>"}, "chat_template": template})
    return folder


def text(first, count):
    return " ".join(f"zq{n}" for n in range(first, first + count))


def say(role, content, **more):
    return {"role": role, "content": content, **more}


def chat(time, messages, answer=None, **request):
    response = {"response": {"choices": [{"message": say("assistant", answer)}]}} if answer else {}
    return {"timestamp": time, "request": {"model": "m", "messages": messages, **request}, **response}


def known_log(users=4, turns=3):
    """Every prompt is a system prompt of 10 blocks, then 2 blocks for the first turn and 4 more for each later one."""
    records = []
    for user in range(users):
        messages = [say("system", text(0, 160 - FRAME))]
        for turn in range(turns):
            first = 200 + 100 * (user * turns + turn)
            messages = [*messages, say("user", text(first, 32 - FRAME))]
            answer = text(first + 50, 32 - FRAME)
            records.append({**chat(1_700_000_000 + user + 20 * turn, messages, answer), "duration": 5})
            messages = [*messages, say("assistant", answer)]
    return sorted(records, key=lambda record: record["timestamp"])


def recorded_scrapes(arm):
    """The /metrics of an H100 trial before and after its replay. The page alone also counts the calibration."""
    after = (DATA / f"h100/arm-{arm}/metrics.txt").read_text()
    replay = json.loads((DATA / f"h100/arm-{arm}/replay.json").read_text())
    gains = {**replay["metric_deltas"], "vllm:time_to_first_token_seconds_count": replay["summary"]["completed"]}

    def earlier(sample):
        name = re.sub(r'engine="0",model_name="m",?', "", sample[1]).removesuffix("{}")
        return f"{sample[1]} {float(sample[2]) - gains.get(name, 0)}"

    return re.sub(r"^(vllm:.*) (\S+)$", earlier, after, flags=re.MULTILINE), after


def metrics_page(requests=100, gpu=0, restored=0, computed=50_000, usage=0.1, waiting=0, deferred=0, **more):
    more = {"preemptions": 0, "started": 1.7e9, "caching": True, "engine": 0, **more}
    samples = [
        ("prompt_tokens_created", "", more["started"]),
        ("time_to_first_token_seconds_count", "", requests),
        ("prompt_tokens_total", "", gpu + restored + computed),
        ("prompt_tokens_by_source_total", ',source="local_cache_hit"', gpu),
        ("prompt_tokens_by_source_total", ',source="external_kv_transfer"', restored),
        ("prompt_tokens_by_source_total", ',source="local_compute"', computed),
        ("generation_tokens_total", "", 0),
        ("kv_cache_usage_perc", "", usage),
        ("num_requests_running", "", 4),
        ("num_requests_waiting", "", waiting + deferred),
        ("num_requests_waiting_by_reason", ',reason="deferred"', deferred),
        ("num_preemptions_total", "", more["preemptions"]),
        ("cache_config_info", f',kv_cache_size_tokens="100000",enable_prefix_caching="{more["caching"]}"', 1),
    ]
    return "".join(f'vllm:{name}{{engine="{more["engine"]}"{labels}}} {value}\n' for name, labels, value in samples)


@contextmanager
def serving(answer):
    """A server on loopback. `answer` takes a request's path and headers, and gives a status and a page."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, page = answer(self.path, self.headers)
            self.send_response(status)
            self.send_header("Content-Type", "text/plain; version=0.0.4")
            self.end_headers()
            self.wfile.write(page.encode())

        def log_message(self, *_arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
