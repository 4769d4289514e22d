"""One service on real vLLM, from its start to its removal. The tests run in order, and share its servers."""

import json
import random
import urllib.request

import pytest
from cluster_support import eventually
from serving_support import results_of

from ansible_collections.kvtier.offload.plugins.module_utils._deploy.vllm.start_check import OtherRelease, check_start
from ansible_collections.kvtier.offload.plugins.module_utils._runtime.common.releases import KNOWN
from ansible_collections.kvtier.offload.plugins.module_utils._runtime.supervisor.machine import free_ports
from ssh.host import INSTALLS
from ssh.layout import HOME, NVME
from support import service_for

REQUESTS, STATE = HOME / "requests", HOME / INSTALLS / "services/kvtier/state.json"
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))
CACHED = 1024


class Service:
    def __init__(self, host):
        (port,) = free_ports("127.0.0.1", [0])
        self.host, self.url = host, f"http://127.0.0.1:{port}"
        self.settings = {
            "port": port,
            "arm": "cpu+nvme",
            # From 2 GiB on, later releases split it over several files.
            "cpu_size": "2200Mi",
            "vllm_args": [*host.settings["vllm_args"], "--middleware", "request_log.RequestLog"],
            "vllm_env": {"KVTIER_LOG_DIR": REQUESTS},
        }

    def run(self, name, *arguments, **settings):
        return self.host.run(name, *arguments, **self.settings | settings)

    def post(self, path, **body):
        content = json.dumps({"max_tokens": 8, "temperature": 0, **body}).encode()
        request = urllib.request.Request(self.url + path, content, {"Content-Type": "application/json"})
        # A request can hang for good on a tier.
        with DIRECT.open(request, timeout=self.host.settings["wait_seconds"]) as reply:
            return reply.read().decode()

    def complete(self, name):
        """The answer, and how many of the prompt's tokens came from a cache."""
        reply = json.loads(self.post("/v1/completions", prompt=random.Random(name).choices(range(256), k=CACHED + 1)))
        return reply["choices"][0]["text"], (reply["usage"]["prompt_tokens_details"] or {}).get("cached_tokens", 0)

    def blocks(self):
        return self.host.files(NVME, "*.bin")

    def state(self):
        return json.loads(self.host.path(STATE).read_text())

    def tiers(self):
        (command,) = {line for line in self.host.servers() if "\0serve\0" in line}
        return command.count("root_dir")

    def shared_memory(self):
        return self.host.files("/dev/shm", "vllm_offload_*")


@pytest.fixture(scope="module")
def service(host):
    host.shell("mkdir", "-m", "700", REQUESTS)
    return Service(host)


@pytest.fixture(scope="module")
def answers():
    return {}


def test_it_starts_once(service):
    assert "changed=1" in service.run("serve", "--check").stdout
    assert not service.host.servers()
    service.run("serve")
    first = service.state()
    assert "changed=0" in service.run("serve").stdout
    assert (service.state(), service.tiers()) == (first, 1)


def test_the_check_of_an_unknown_release_passes_only_a_server_like_the_newest(service, release):
    """With this server's log and metrics, as if it had a later number."""
    host = service.host
    given = {name: str(value) for name, value in host.settings.items() if name in ("model", "weights")}
    given |= {"tiers": [{"name": "nvme", "path": str(NVME)}], "cpu_size": service.settings["cpu_size"]}
    unknown = service_for(target="host", vllm_version="0.99.0", **given)
    log = host.path(STATE).with_name("0.log").read_text().replace(f"(v{release})", "(v0.99.0)")
    with DIRECT.open(f"{service.url}/metrics") as reply:
        page = reply.read().decode()
    if release == KNOWN[-1]:
        assert check_start(unknown, log, lambda: page) == []
    else:
        with pytest.raises(OtherRelease, match=f"is not like {KNOWN[-1]}"):
            check_start(unknown, log, lambda: page)


def test_the_middleware_captures_a_log_that_imports(service, tmp_path):
    for conversation in "abc":
        messages = []
        for turn in range(3):
            messages.append({"role": "user", "content": f"{conversation}{turn} " * 60})
            if turn < 2:
                reply = json.loads(service.post("/v1/chat/completions", messages=messages))
                messages.append({"role": "assistant", "content": reply["choices"][0]["message"]["content"]})
            else:
                assert service.post("/v1/chat/completions", messages=messages, stream=True).endswith("[DONE]\n\n")
    (log,) = service.host.files(REQUESTS)

    def chats():
        """The proof of the tier is in the log too."""
        return [line for line in log.read_text().splitlines(keepends=True) if '"messages"' in line]

    eventually(lambda: len(chats()) == 9 and log.read_text().endswith("\n"))
    assert log.stat().st_mode & 0o777 == 0o600
    (tmp_path / log.name).write_text("".join(chats()))
    done = service.run("import_trace", request_log=tmp_path / log.name, trace=tmp_path / "site.jsonl.gz")
    assert "9 requests in 3 conversations" in done.flat


def test_pressure_appears_when_the_gpu_cache_overflows(service, answers):
    def verdict():
        return service.run("pressure", metrics=f"{service.url}/metrics", metrics_interval=0).flat

    assert "It has served only" in verdict()
    # The GPU holds eight of these.
    answers |= {name: service.complete(name)[0] for name in range(12)}
    assert len(set(answers.values())) == 12
    assert {name: service.complete(name) for name in answers} == {name: (answers[name], CACHED) for name in answers}
    said = verdict()
    assert ("The KV cache is under pressure" in said, "were not on the GPU" in said) == (True, True), said


def test_the_files_have_the_size_that_assess_predicts(service, results_dir):
    service.run("assess", run_id="assessed")
    predicted = results_of(results_dir / "assessed")["geometry"]["file_bytes"]
    assert {path.stat().st_size for path in service.blocks()} == {predicted}


def test_a_failed_change_rolls_back_and_the_disk_still_serves(service, answers):
    first = service.state()
    said = service.run("serve", status=2, vllm_args="--nonsense").flat
    assert ("unrecognized arguments: --nonsense" in said, "previous spec is serving again" in said) == (True, True)
    assert service.state()["pids"] != first["pids"]
    assert service.complete(0) == (answers[0], CACHED)


def test_a_change_and_the_way_back(service, answers):
    service.run("serve", arm="cpu", cpu_size="10Mi")
    assert (service.tiers(), len(service.shared_memory()), service.complete(1)) == (0, 1, (answers[1], 0))
    service.run("serve", service_state="previous")
    assert (service.tiers(), service.complete(1)) == (1, (answers[1], CACHED))


def test_a_purge_leaves_no_block(service, answers, results_dir):
    assert "kvtier_allow_purge" in service.run("purge", status=2).flat
    assert service.blocks()
    assert "none is left" in service.run("purge", allow_purge=True).flat
    assert (service.blocks(), service.complete(1)) == ([], (answers[1], 0))
    (record,) = results_dir.glob("services/*/kvtier/purge-*.json")
    assert json.loads(record.read_text())["verified"]


@pytest.mark.parametrize("playbook", ["serve --check", "benchmark"])
def test_a_server_of_another_release_is_an_error_that_names_both(service, release, playbook):
    asked, first = KNOWN[-1] if release == KNOWN[0] else KNOWN[0], service.state()
    theirs = HOME / INSTALLS / f"vllm-{release}/bin/vllm"
    said = service.run(*playbook.split(), status=2, vllm_version=asked, vllm_command=theirs).flat
    error = said.partition("FAILED!")[2]
    assert [word for word in (release, asked, "kvtier_vllm_version") if word not in error] == [], said
    assert service.state() == first


def test_removal_leaves_nothing_of_a_killed_server(service, release):
    host, state = service.host, service.state()
    eventually(lambda: service.complete(2) and service.blocks())
    # Stopped first, the supervisor can neither clean up nor ask the server to.
    host.shell("kill", "-STOP", state["pid"])
    host.shell("kill", "-KILL", -state["pids"][0], state["pid"])
    eventually(lambda: not host.servers())
    assert len(service.shared_memory()) >= (2 if release == KNOWN[-1] else 1)
    service.run("serve", service_state="absent")
    assert (host.files("/dev/shm"), host.files(NVME), host.path(STATE).exists()) == ([], [], False)
