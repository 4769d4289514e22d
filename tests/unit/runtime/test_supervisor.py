"""Playbooks that share a host, and a host or a controller whose disk is full. The agent runs real processes."""

import errno
import math
import os
import signal
import sys
import threading
import time
from dataclasses import replace
from types import SimpleNamespace

import pytest
from cluster_support import eventually

from ansible_collections.kvtier.offload.plugins.module_utils._deploy.change import Change, Superseded
from ansible_collections.kvtier.offload.plugins.module_utils._deploy.host import on_host
from ansible_collections.kvtier.offload.plugins.module_utils._deploy.host.host import Host
from ansible_collections.kvtier.offload.plugins.module_utils._deploy.host.on_host import HostService
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.settings.definitions import Settings
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.settings.resolve import resolve
from ansible_collections.kvtier.offload.plugins.module_utils._runtime.common import mounts
from ansible_collections.kvtier.offload.plugins.module_utils._runtime.common.errors import UserError
from ansible_collections.kvtier.offload.plugins.module_utils._runtime.supervisor import (
    agent,
    folders,
    groups,
    supervisor,
    systemd,
)
from ansible_collections.kvtier.offload.plugins.module_utils._workflows.benchmark.host_backend import HostBackend
from ansible_collections.kvtier.offload.plugins.module_utils._workflows.operate.purge import purge_on_host
from ansible_collections.kvtier.offload.plugins.module_utils._workflows.serve import serve_on_host
from ansible_collections.kvtier.offload.plugins.plugin_utils._actions import SettingsAction
from support import ROOT, save

SERVER = """
import socket, sys
with socket.create_server(("127.0.0.1", int(sys.argv[-1]))) as server:
    while True:
        with server.accept()[0] as client:
            client.recv(999), client.send(b"HTTP/1.0 200 OK\\n\\n")
"""
NEVER_READY = "import time; time.sleep(60)"


def spec(program=SERVER, version=1):
    fixed = {"environment": {}, "address": "127.0.0.1", "first_port": 0, "cpu_bytes": 0, "cache_folders": []}
    return {"commands": [[sys.executable, "-S", "-c", program]], "replicas": 1, "gpus": 1, "version": version, **fixed}


@pytest.fixture
def host(tmp_path, monkeypatch):
    """With one GPU, whose memory no server has begun to use."""
    monkeypatch.setattr(on_host, "_GPU_RELEASE_SECONDS", 0)
    save(tmp_path / "nvidia-smi", "#!/bin/sh\necho '0, GPU-0, NVIDIA H100, 0'").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    given = {"kvtier_results_dir": str(tmp_path / "results"), "kvtier_allow_purge": True}
    settings = replace(resolve(given, "localhost", True), deadline=1, run_id="r")
    home = tmp_path / "home"
    yield Host(settings, lambda step, **job_spec: agent.act(step, home, job_spec, {}), print, False)
    groups.remove(home)


def free(host, group=""):
    return len(host.free_gpus(host.inspect(group=group)))


def full_disk(_descriptor):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def test_a_gpu_is_taken_while_its_server_starts_and_while_it_is_restarted(host):
    place = HostService(host)
    place.apply(spec())
    assert free(host) == 0
    rival = {"command": ["true"], "environment": {"CUDA_VISIBLE_DEVICES": "0"}}
    with pytest.raises(UserError, match="has just taken the GPUs"):
        host.launch("runs/other/servers", [rival], {})
    with place.changing():
        with pytest.raises(UserError, match="did not start"):
            place.apply(spec("raise SystemExit(1)"))
        assert (free(host), free(host, place.group)) == (0, 1), "a rollback would need it"
    assert free(host) == 1


@pytest.mark.parametrize("after", ["stop", "start"])
def test_a_change_that_another_overtakes_is_not_rolled_back_over_it(host, after):
    def ask(step, **job_spec):
        answer = host.ask(step, **job_spec)
        if step == after and rivals:
            rivals.pop().apply(spec(version=3))
        return answer

    HostService(host).apply(spec())
    overtaken, rivals = replace(host, ask=ask), [HostService(host)]
    with pytest.raises(Superseded):
        Change(HostService(overtaken), host.settings, print, False).to(spec(NEVER_READY, version=2))
    live = HostService(host).live()
    assert (live.spec["version"], live.is_serving) == (3, True)


def test_a_second_controller_of_a_run_stops_unless_the_first_is_dead(host):
    first, second, died = HostBackend(host, "run-1"), HostBackend(host, "run-1"), threading.Event()
    first._servers.apply(spec())

    def watch():
        while not died.wait(0.05):
            first.observe()

    threading.Thread(target=watch).start()
    try:
        with pytest.raises(UserError, match="another playbook is measuring run r"):
            second.take_over()
        second.clear()
        HostBackend(host, "run-2").take_over()
        assert [each.restarts for each in first.observe()] == [0]
    finally:
        died.set()
    second.take_over()
    assert first.observe() == []


def test_a_full_disk_leaves_a_services_job_spec_whole(host, monkeypatch):
    place = HostService(host)
    place.apply(spec())
    with monkeypatch.context() as patched:
        patched.setattr(os, "fsync", full_disk)
        with pytest.raises(OSError, match="No space"):
            place.apply(spec(version=2))
    assert place.live().spec["version"] == 1


def test_a_full_disk_does_not_make_one_crash_stop_the_other_replicas(tmp_path, monkeypatch):
    lasting = f"sleep 0.7 && touch '{tmp_path}/lasted'"
    processes = [{"command": ["sh", "-c", script], "environment": {}} for script in ("sleep 0.1", lasting)]
    save(tmp_path / supervisor.JOB_SPEC, {"processes": processes, "deadline": None, "scratch": [], "private": []})
    monkeypatch.setattr("signal.signal", lambda *_arguments: None)
    monkeypatch.setattr(os, "fsync", lambda descriptor: monkeypatch.setattr(os, "fsync", full_disk) or descriptor)
    with pytest.raises(OSError, match="No space"):
        supervisor.supervise(tmp_path)
    assert (tmp_path / "lasted").exists()


def test_a_purge_starts_the_service_again_though_its_record_cannot_be_written(host, monkeypatch):
    HostService(host).apply(spec())

    def ask(step, **job_spec):
        monkeypatch.setattr(os, "fsync", lambda _descriptor: None)
        answer = host.ask(step, **job_spec)
        asked.add(step)
        monkeypatch.setattr(os, "fsync", full_disk if "purge" in asked else lambda _descriptor: None)
        return answer

    asked = set()
    with pytest.raises(UserError, match=r"the cache was erased, but its record is incomplete.*No space"):
        purge_on_host(replace(host, ask=ask))
    assert HostService(host).live().is_serving


def test_secrets_travel_only_in_options_that_the_host_does_not_log():
    sent = {}
    action = SimpleNamespace(
        hf_token=lambda: "planted", variables={}, say=print, _task=SimpleNamespace(check_mode=False)
    )
    action._execute_module = lambda _name, arguments, **_more: sent.update(arguments) or {"answer": {}}
    SettingsAction.host(action, Settings(host_dir="~")).ask("start", group="g", api_key="planted")
    secret = [name for name, value in sent.items() if "planted" in str(value)]
    source = (ROOT / "plugins/modules/host_agent.py").read_text()
    assert [name for name in secret if f'"{name}": {{"type": "str", "no_log": True}}' in source] == secret
    assert secret == ["api_key", "hf_token"]


def test_a_volume_that_is_not_mounted_is_neither_purged_removed_nor_served_from(host, tmp_path, monkeypatch):
    (mount := tmp_path / "nvme").mkdir()
    place, cached = HostService(host), spec() | {"cache_folders": [str(mount / "cache")]}
    place.apply(cached)
    save(mount / "cache/block.bin", "prompt state")
    mount.rename(tmp_path / "unmounted")
    mount.mkdir()
    absent = replace(host, settings=replace(host.settings, service_state="absent"))
    for attempt in (lambda: purge_on_host(host), lambda: serve_on_host(absent), lambda: place.require_volumes(cached)):
        with pytest.raises(UserError, match=r"nothing was changed.*nvme/cache is missing"):
            attempt()
    assert place.live().is_serving
    place.require_volumes(spec())
    # As if it had gone after that look.
    assert "not mounted" in host.ask("purge", group=place.group)["volumes"][str(mount / "cache")]["errors"][0]
    with pytest.raises(UserError, match="is missing"):
        place.apply(cached)
    assert not any(mount.iterdir())

    # An earlier release made the directory anew on the disk beneath.
    (mount / "cache").mkdir()
    with monkeypatch.context() as patched:
        patched.setattr(mounts, "CONFIGURED", save(tmp_path / "fstab", f"UUID=1 {mount} xfs"))
        with pytest.raises(UserError, match="nvme, which is not mounted"):
            purge_on_host(host)
    (mount / "cache").rmdir()

    (tmp_path / "unmounted").replace(mount)
    assert purge_on_host(host)["record"]["volumes"][str(mount / "cache")]["files_erased"] == 1


def pids(home):
    return folders.read(home / "services/kvtier" / folders.STATE)["pids"]


def test_a_replica_that_crashes_comes_back_alone_once_its_volume_is_there(host, tmp_path):
    (mount := tmp_path / "nvme").mkdir()
    place, home = HostService(host), tmp_path / "home"
    two = {"commands": 2 * spec()["commands"], "replicas": 2, "gpus": 0, "cache_folders": [str(mount / "cache")]}
    place.apply(spec() | two)
    first, second = pids(home)
    mount.rename(tmp_path / "unmounted")
    mount.mkdir()
    os.kill(first, signal.SIGKILL)
    state = eventually(lambda: (found := groups.status(home / place.group))["obstacle"] and found)
    assert ("cache is missing" in state["obstacle"], state["healthy"]) == (True, [False, True])
    assert not any(mount.iterdir())
    (tmp_path / "unmounted").replace(mount)
    state = eventually(lambda: all((found := groups.status(home / place.group))["healthy"]) and found)
    assert (state["obstacle"], state["crashes"], pids(home)[1]) == (None, [1, 0], second)
    assert (home / place.group / "0.log.1").exists()


def test_a_service_that_is_down_keeps_its_gpus_from_others_but_not_from_its_own_change(host, tmp_path):
    place, folder = HostService(host), tmp_path / "home/services/kvtier"
    place.apply(spec())
    # As between a reboot and its start.
    os.kill(folders.read(folder / folders.STATE)["pid"], signal.SIGTERM)
    eventually(lambda: not folders.is_running(folder))
    assert (free(host), free(host, place.group)) == (0, 1)
    place.halt()
    assert free(host) == 1


def test_the_pause_before_a_restart_doubles_up_to_a_limit(tmp_path):
    process, pauses = supervisor._Process(tmp_path, 0, {"command": ["false"], "environment": {}}), []
    for _crash in range(9):
        process.start()
        process.child.wait()
        process.look()
        pauses.append(2 ** round(math.log2(process.due - time.monotonic())))
    assert pauses == [1, 2, 4, 8, 16, 32, 64, 128, 128]


def test_a_long_log_keeps_its_start_and_goes_on(tmp_path, monkeypatch):
    monkeypatch.setattr(supervisor, "_MOST_LOG_BYTES", 10)
    monkeypatch.setattr(supervisor, "_LOG_START_BYTES", 6)
    script = "echo start; echo and much more; until test -e 0.log.1 -a -e go; do sleep 0.05; done; echo later"
    process, log = (
        supervisor._Process(tmp_path, 0, {"command": ["sh", "-c", script], "environment": {}}),
        tmp_path / "0.log",
    )
    process.start()
    eventually(lambda: "more" in log.read_text())
    process.rotate_log()
    (tmp_path / "go").touch()
    process.child.wait()
    assert (log.read_text(), (tmp_path / "0.log.1").read_text()) == ("start\nlater\n", "start\nand much more\n")


def test_only_what_a_server_needs_and_is_no_secret_is_stored_for_a_reboot():
    needed = {"PATH": "/bin", "HF_HOME": "/hf", "https_proxy": "http://proxy:3128", "NCCL_DEBUG": "WARN"}
    secret = {
        "HF_TOKEN": "t",
        "VLLM_API_KEY": "k",
        "http_proxy": "http://me:pw@proxy",
        "DATABASE": "d",
        "SUDO_COMMAND": "c",
    }
    assert systemd.for_disk(needed, stores_key=True) == needed
    assert systemd.for_disk(needed | secret, stores_key=False) == needed | {"HF_HUB_OFFLINE": "1"}
    assert systemd.for_disk(secret, stores_key=True) == {"HF_HUB_OFFLINE": "1", "VLLM_API_KEY": "k"}


def test_a_batch_jobs_service_gets_no_unit(monkeypatch):
    monkeypatch.setenv("SLURM_JOB_ID", "7")
    assert "batch job" in systemd.obstacle(may_linger=False)
