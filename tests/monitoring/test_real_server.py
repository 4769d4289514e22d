"""Real Prometheus, given the files that `operate` writes, watches real vLLM on the evicting tier through its faults.

Only the times in the rules and panels are shortened. The tests run in order, and share the server.
"""

import fcntl
import json
import os
import random
import re
import signal
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

import pytest
import yaml
from cluster_support import eventually
from operate_support import running_prometheus, settings_of
from vllm.running import PLUGIN, RELEASES, program

from ansible_collections.kvtier.offload.plugins.module_utils._deploy.host.host import Host
from ansible_collections.kvtier.offload.plugins.module_utils._runtime._tier import status
from ansible_collections.kvtier.offload.plugins.module_utils._runtime.client.server import Server
from ansible_collections.kvtier.offload.plugins.module_utils._runtime.common.errors import UserError
from ansible_collections.kvtier.offload.plugins.module_utils._runtime.supervisor import agent, folders, groups
from ansible_collections.kvtier.offload.plugins.module_utils._runtime.supervisor.machine import free_ports
from ansible_collections.kvtier.offload.plugins.module_utils._workflows.operate.on_host import (
    audit_on_host,
    operate_on_host,
)
from ansible_collections.kvtier.offload.plugins.module_utils._workflows.operate.purge import purge_on_host
from ansible_collections.kvtier.offload.plugins.module_utils._workflows.operate.watch import watch
from ansible_collections.kvtier.offload.plugins.module_utils._workflows.serve import serve_on_host
from support import ROOT, save

RELEASE = os.environ.get("VLLM_RELEASE", RELEASES[0])
# An idle evictor takes a turn every 10 s.
WINDOW, STOPPED_SECONDS = 8, 15
# Each prompt is 1 MiB of KV, and the GPU and the CPU hold four each.
TOKENS, LIMIT_MIB = 1024, 24
FAULTS = {"ServerDown", "RequestsStayDeferred", "EvictionStopped", "DamagedFiles", "TransfersFailing"}


def shortened(query):
    query = re.sub(r"\[\d+[mh]\]", f"[{WINDOW}s]", query)
    return query.replace(f"> {status.STOPPED_SECONDS})", f"> {STOPPED_SECONDS})")


def until_none(missing):
    deadline = time.monotonic() + 60
    while left := missing():
        assert time.monotonic() < deadline, left
        time.sleep(0.5)


class Site:
    def __init__(self, folder):
        self.folder, self.home, self.tier = folder, folder / "home", folder / "nvme"
        self.tier.mkdir()
        self.port, self.exporter_port = free_ports("127.0.0.1", [0, 0])
        self.server, self.count = Server(f"http://127.0.0.1:{self.port}", "lab-model", timeout=240), 0

    def host(self, **given):
        settings = settings_of(target="host", results_dir=str(self.folder), **given)
        secrets = {"VLLM_API_KEY": None}
        return Host(settings, lambda step, **job_spec: agent.act(step, self.home, job_spec, secrets), print, False)

    def send(self, name=None):
        self.count += 1
        return self.server.complete(random.Random(name or self.count).choices(range(256), k=TOKENS + 1), 1)

    def settled(self):
        """The tier's files. vLLM writes them at a later step, so it is kept busy until no more come."""
        seen, quiet = set(), 0
        while quiet < 3:
            self.server.complete([1], 1)
            time.sleep(0.3)
            found = set(self.tier.rglob("*.bin"))
            seen, quiet = seen | found, 0 if found - seen else quiet + 1
        return seen

    def stored(self, name):
        """The files of a prompt that only the tier still holds."""
        before = self.settled()
        self.send(name)
        files = self.settled() - before
        for _other in range(6):
            self.send()
            # Blocks that await their write are pinned, and a CPU tier that is full of them takes in nothing.
            self.settled()
        assert sum(path.stat().st_size for path in files) == 2**20
        return sorted(files)

    def pids(self):
        return folders.read(self.home / "services/kvtier" / folders.STATE)["pids"]

    def evictor(self):
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if os.getsid(int(process.name)) in self.pids() and "_tier.evictor" in (process / "cmdline").read_text():
                    return int(process.name)
        raise AssertionError("the server has no evictor")


@pytest.fixture(scope="module")
def site():
    with (
        tempfile.TemporaryDirectory(prefix="disk-", dir=ROOT / ".tools") as folder,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setenv("PATH", f"{ROOT}/tests/fakes/bin:{os.environ['PATH']}")
        patch.setenv("PYTHONPATH", str(PLUGIN))
        patch.setenv("NOGPU_TOKEN_SECONDS", "0")
        patch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
        made = Site(Path(folder))
        served = {
            **{"model": str(ROOT / ".tools/lab-model"), "max_context": 2048, "port": made.port},
            **{"vllm_version": RELEASE, "vllm_command": [str(program(RELEASE))], "wait_seconds": 600},
            **{"arm": "cpu+nvme", "tiers": [{"name": "nvme", "path": str(made.tier)}], "cpu_size": "4Mi"},
            **{"vllm_args": ["--kv-cache-memory-bytes", 4 * 2**20], "retention_size": f"{LIMIT_MIB}Mi"},
        }
        try:
            serve_on_host(made.host(**served))
            yield made
        finally:
            groups.remove(made.home)


class Monitor:
    """By `own`, the service as `serve` made it, and by `theirs`, the same server as somebody else's."""

    def __init__(self, ask, boards):
        self.ask, self._boards = ask, boards

    def firing(self, name="own"):
        wanted = {"own": "kvtier", "theirs": "theirs"}[name]
        found = (each["labels"] for each in self.ask("alerts")["alerts"] if each["state"] == "firing")
        return {each["alertname"].removeprefix("KVTier") for each in found if each["inference_service"] == wanted}

    def lines(self, name="own"):
        """The values of each panel's lines at one instant, by title and legend."""
        ask = partial(self.ask, "query", time=time.time())
        return {
            (panel["title"], line["legendFormat"]): [
                float(each["value"][1]) for each in ask(query=shortened(line["expr"]))["result"]
            ]
            for panel in self._boards[name]["panels"]
            for line in panel["targets"]
        }


def line(lines, title, legend):
    (values,) = (each for (has, its), each in lines.items() if has.startswith(title) and legend in its)
    return sum(values)


@pytest.fixture(scope="module")
def monitor(site):
    before = site.pids()
    given = {"ttft_target": 60, "exporter_port": site.exporter_port}
    theirs = site.host(watch=f"http://127.0.0.1:{site.port}/v1", service_name="theirs", **given).settings
    results = {"own": operate_on_host(site.host(**given)), "theirs": watch(theirs, None, None, print, False)}
    assert (operate_on_host(site.host(ttft_target=60))["changed"], site.pids()) == (False, before)
    boards, jobs, rules = {}, [], []
    for name, result in results.items():
        files = {Path(path).stem: Path(path) for path in result["files"]}
        subprocess.run(["promtool", "check", "rules", "--lint-fatal", files["rules"]], check=True)
        subprocess.run(["promtool", "check", "config", files["scrape"]], check=True)
        boards[name] = json.loads(files["grafana"].read_text())
        (job,) = yaml.safe_load(files["scrape"].read_text())["scrape_configs"]
        (group,) = yaml.safe_load(files["rules"].read_text())["groups"]
        quick = [{**rule, "expr": shortened(rule["expr"]), "for": "2s"} for rule in group["rules"]]
        jobs.append({**job, "scrape_interval": "1s"})
        rules.append({**group, "interval": "1s", "rules": quick})
    save(site.folder / "rules.yml", {"groups": rules})
    with running_prometheus(site.folder, {"rule_files": ["rules.yml"], "scrape_configs": jobs}) as ask:
        eventually(lambda: len(ask("query", query="sum_over_time(up[1m]) > 2")["result"]) == 2)
        yield Monitor(ask, boards)


def test_every_panel_shows_a_tier_that_evicts_and_only_its_small_size_is_an_alert(site, monitor):
    lines = {}

    def empty():
        site.send(site.count - 8)
        site.send()
        lines.update(monitor.lines())
        both = [*lines.items(), *monitor.lines("theirs").items()]
        # The probe's p99 needs 100 reads.
        return [place for place, values in both if not values and "latency" not in place[0]]

    for _prompt in range(2 * LIMIT_MIB):
        site.send()
    until_none(lambda: empty() or {"EvictingTooSoon"} - monitor.firing())
    assert (monitor.firing() | monitor.firing("theirs")) & FAULTS == set()
    assert line(lines, "Tier size", "limit") == LIMIT_MIB * 2**20
    assert line(lines, "Tier size", "held") == pytest.approx(0.9 * LIMIT_MIB * 2**20, rel=0.3)
    assert line(lines, "Files stored", "evicted") > 0
    assert 0 < line(lines, "Time unused", "p50") < 300
    assert {rule["health"] for group in monitor.ask("rules")["groups"] for rule in group["rules"]} == {"ok"}
    assert monitor.ask("query", query="kv_tier_probe_read_seconds_bucket{le='32.8'} > 0")["result"]


def test_a_limit_that_operate_cannot_apply_is_refused(site):
    with pytest.raises(UserError, match=r"kvtier_retention_age is 7 days\. Give the new one to the serve playbook"):
        operate_on_host(site.host(retention_age="1d"))


def test_a_flipped_bit_raises_the_alert_on_damaged_files(site, monitor):
    for path in site.stored("damaged"):
        with path.open("r+b") as file:
            first = file.read(1)[0]
            os.pwrite(file.fileno(), bytes([first ^ 1]), 0)
    site.send("damaged")
    until_none(lambda: {"DamagedFiles"} - monitor.firing() or not line(monitor.lines(), "Damaged files", "damaged"))


def test_a_read_that_hangs_raises_the_alert_on_deferred_requests(site, monitor):
    files = site.stored("hung")
    with ThreadPoolExecutor() as pool, ExitStack() as leases:
        # To open a leased file is to wait, as for storage that has hung.
        leases.callback(signal.signal, signal.SIGIO, signal.signal(signal.SIGIO, signal.SIG_IGN))
        for path in files:
            fcntl.fcntl(leases.enter_context(path.open("rb")), fcntl.F_SETLEASE, fcntl.F_WRLCK)
        request = pool.submit(site.send, "hung")
        eventually(lambda: request.done() or "RequestsStayDeferred" in monitor.firing() & monitor.firing("theirs"))
        assert not request.done()
        assert line(monitor.lines(), "Requests that stay", "always") == 1
    request.result()
    eventually(lambda: "RequestsStayDeferred" not in monitor.firing())


def test_a_stopped_evictor_raises_its_alert_and_fails_the_audit(site, monitor, monkeypatch):
    monkeypatch.setattr(status, "STOPPED_SECONDS", STOPPED_SECONDS)
    evictor = site.evictor()
    os.kill(evictor, signal.SIGSTOP)
    try:
        until_none(lambda: {"EvictionStopped"} - monitor.firing())
        (problem,) = audit_on_host(site.host())["problems"]
        assert problem.startswith("Eviction has stopped in tier nvme of replica 0")
    finally:
        os.kill(evictor, signal.SIGCONT)
    until_none(lambda: {"EvictionStopped"} & monitor.firing())


def test_writes_that_fail_raise_their_alert(site, monitor):
    def quiet():
        site.send()
        return {"TransfersFailing"} - monitor.firing()

    (folder,) = site.tier.rglob("*_r0")
    folder.rename(site.folder / "aside")
    folder.touch()
    until_none(quiet)


def test_a_purge_erases_everything_while_it_is_watched_and_the_server_shows_as_down(site, monitor):
    def ask(step, **job_spec):
        if step == "start":
            eventually(lambda: "ServerDown" in monitor.firing() & monitor.firing("theirs"))
            left.extend(path for path in site.tier.rglob("*") if path.parent != site.tier)
            raise UserError("The test ends here.")
        return host.ask(step, **job_spec)

    host, left = site.host(allow_purge=True), []
    with pytest.raises(UserError, match="the cache was erased, but The test ends here"):
        purge_on_host(Host(host.settings, ask, print, False))
    assert left == []
