"""The modules, used alone."""

import json
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from support import LLAMA, ROOT, ansible, lines, mooncake, save


def module(name, cwd, *arguments, env=None, **options):
    """What the module returned."""
    command = ["localhost", "-m", f"kvtier.offload.{name}", "-a", json.dumps(options), *arguments]
    done = ansible("ansible", *command, cwd=cwd, env={"ANSIBLE_CALLBACK_RESULT_FORMAT": "json", **(env or {})})
    assert "Traceback" not in done.stdout
    return json.JSONDecoder().raw_decode(done.stdout[done.stdout.index("=> {") + 3 :])[0]


def test_geometry_and_a_probe_on_python_3_9_feed_the_crossover(disk):
    geometry = module("model_info", disk, model="meta-llama/Llama-3.1-70B", tensor_parallel="4")["geometry"]
    assert geometry["file_bytes"] == 5_242_880
    probe = module(
        "storage_probe",
        disk,
        *("-e", f"ansible_python_interpreter={ROOT / '.tools/python-3.9/bin/python'}"),
        **{"path": str(disk), "file_bytes": geometry["file_bytes"], "data_bytes": 1, "seconds": 1},
        fio_dir=str(ROOT / ".tools/fio/bin"),
    )["probe"]
    save(disk / "vars.json", {"probe": probe})
    measured = module("crossover", disk, "-e", "@vars.json", geometry=geometry, probe="{{ probe }}")["tier"]
    assert measured["read_bytes_per_second"] > 0
    stated = module("crossover", disk, geometry=geometry, read_bytes_per_second="12GB/s", read_p99_seconds="50ms")[
        "tier"
    ]
    assert 0 < stated["crossover_tokens"] < stated["crossover_tokens_p99"]
    assert (measured["basis"], stated["basis"]) == ("estimated", "stated")


def test_trace_info(tmp_path):
    save(tmp_path / "t.jsonl", lines([mooncake(0, [1, 2]), mooncake(1, [3]), mooncake(2, [1, 2])]))
    found = module("trace_info", tmp_path, path="t.jsonl", capacities="2,3")
    assert (found["trace"]["requests"], found["hit_ratios"]) == (3, [0, 0.4])


def test_bad_options_are_named(tmp_path):
    assert "tensor_parallel: -2 is negative" in module("model_info", tmp_path, model="a/b", tensor_parallel=-2)["msg"]
    assert "does not exist" in module("results", tmp_path, path="nowhere")["msg"]


class Hub(BaseHTTPRequestHandler):
    """Has one model, for one token."""

    def do_GET(self):
        allowed = self.headers.get("Authorization") == "Bearer hf_planted"
        found = allowed and self.path == "/site/model/resolve/main/config.json"
        body = json.dumps(LLAMA).encode() if found else b""
        self.send_response(200 if found else 404 if allowed else 401)
        self.send_header("X-Error-Code", "" if found else "EntryNotFound" if allowed else "GatedRepo")
        for name, value in {"X-Repo-Commit": "a" * 40, "ETag": '"e"', "Content-Length": len(body)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body if self.command == "GET" else b"")

    do_HEAD = do_GET

    def log_message(self, *_arguments):
        pass


@pytest.fixture
def hub(tmp_path):
    with HTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_HOME": str(tmp_path), "HF_HUB_OFFLINE": "0"}
        server.shutdown()


def test_a_hub_id_is_fetched_with_the_users_token(tmp_path, hub):
    fetch = partial(module, "model_info", tmp_path, model="site/model")
    refused = fetch(env={**hub, "HF_TOKEN": "hf_wrong"})["msg"]
    assert "set HF_TOKEN" in refused
    assert "hf_wrong" not in refused
    found = fetch(env={**hub, "HF_TOKEN": "hf_planted"})
    assert (found["model"]["origin"], found["geometry"]["file_bytes"]) == ("hub", 2**21)
