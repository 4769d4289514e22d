"""A service under real systemd, on the fake vLLM. The tests run in order, and share one host."""

import json
import re
import urllib.request
from contextlib import suppress

import pytest
from cluster_support import eventually
from lab.layout import MODEL as OUR_MODEL

from systemd.host import booted
from systemd.layout import DISK, HOME, LOGIN, MODEL, NVME, USER

DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))
SECRETS = {"VLLM_API_KEY": "planted-key-0123456789", "HF_TOKEN": "hf_plantedplantedplanted"}
EXPORTER = 9464
POLKIT = "/etc/systemd/system/polkit.service"


def answers(port):
    with suppress(OSError), DIRECT.open(f"http://127.0.0.1:{port}/health", timeout=30):
        return True
    return False


class Service:
    def __init__(self, host, user, home, port, results, **more):
        self.host, self.user, self.folder = host, user, f"{home}/services/kvtier"
        self.settings = {
            "model": OUR_MODEL,
            "weights": MODEL,
            "host_dir": home,
            "results_dir": results,
            "tiers": [{"name": "nvme", "path": NVME}],
            "vllm_args": "--num-gpu-blocks-override 520",
            "cpu_size": "10Mi",
            "arm": "cpu+nvme",
            "port": port,
            **more,
        }
        self.ports = range(port, port + more.get("replicas", 1))

    def run(self, name, *arguments, **given):
        return self.host.run(name, *arguments, user=self.user, **self.settings | given)

    def state(self):
        with suppress(FileNotFoundError):
            return json.loads(self.host.path(f"{self.folder}/state.json").read_text())
        return {}

    def is_up(self):
        return all(map(answers, self.ports))

    def comes_back_from(self, pid):
        self.host.shell("kill", "-KILL", pid)
        eventually(lambda: (now := self.state()) and pid not in (now["pid"], *now["pids"]) and self.is_up())

    def waits_for(self, what):
        eventually(lambda: what in (self.state().get("obstacle") or ""))
        return not any(map(answers, self.ports))

    def environment(self):
        entries = self.host.shell("cat", f"/proc/{self.state()['pids'][0]}/environ").split("\0")
        return dict(entry.split("=", 1) for entry in entries if entry)


@pytest.fixture(scope="module")
def host():
    with booted() as started:
        mount(started)
        yield started


@pytest.fixture(scope="module")
def users(host, tmp_path_factory):
    """Two replicas, in a folder whose name systemd would read as its own syntax."""
    return Service(host, USER, f'{HOME}/50% "of" it\'s', 8000, tmp_path_factory.mktemp("results"), replicas=2)


@pytest.fixture(scope="module")
def roots(host, tmp_path_factory):
    """A short form of the loopback address counts as any other, and so needs a key."""
    return Service(host, "root", "/root/.kvtier", 9000, tmp_path_factory.mktemp("results"), listen="127.1")


def mount(host):
    host.shell("mount", "--bind", DISK, NVME)


def on_disk(host, text):
    files = (path for path in host.root.rglob("*") if path.is_file() and not path.is_symlink())
    return [path for path in files if text.encode() in path.read_bytes()]


def test_a_user_who_may_not_linger_is_told_so_and_gets_a_unit_later_with_no_restart(host, users):
    host.shell("mv", POLKIT, "/root")
    host.shell("systemctl", "daemon-reload")
    assert f"loginctl enable-linger {USER}" in users.run("serve").flat
    first = users.state()
    assert not list(host.path(HOME).rglob("*.service"))

    host.shell("mv", "/root/polkit.service", POLKIT)
    host.shell("systemctl", "daemon-reload")
    said = users.run("serve").flat
    assert ("changed=1" in said, "Warning" in said, users.state()) == (True, False, first)


def test_a_killed_service_comes_back(users):
    # The first was started without systemd, and the second by it.
    for _supervisor in range(2):
        users.comes_back_from(users.state()["pid"])
    assert "changed=0" in users.run("serve").stdout


def test_a_killed_replica_comes_back_and_the_other_is_left_serving(users):
    first, second = users.state()["pids"]
    users.comes_back_from(first)
    assert users.state()["pids"][1] == second


def test_a_failed_change_rolls_back_under_systemd_outside_the_login(users):
    assert "previous spec is serving again" in users.run("serve", status=2, vllm_args="--nonsense").flat
    assert users.is_up()
    assert ".service" in users.host.shell("cat", f"/proc/{users.state()['pids'][0]}/cgroup").split("/")[-1]


def test_operate_restarts_no_server_and_its_exporter_has_every_replica(users):
    before = users.state()
    assert ("changed=1" in users.run("operate", "--check").stdout, answers(EXPORTER)) == (True, False)
    users.run("operate")
    assert ("changed=0" in users.run("operate").stdout, users.state()) == (True, before)
    assert "cannot be bound" in users.run("operate", status=2, exporter_port=users.ports[0]).flat
    with DIRECT.open(f"http://127.0.0.1:{EXPORTER}/metrics", timeout=30) as reply:
        page = reply.read().decode()
    for metric in ("vllm:num_preemptions_total", "kv_tier_stored_files_total"):
        assert re.findall(rf'^{metric}{{.*replica="(\d)"', page, re.MULTILINE) == ["0", "1"]
    files = {path.name for path in users.settings["results_dir"].glob("services/*/kvtier/*")}
    assert files == {"grafana.json", "rules.yml", "scrape.yml"}


def test_audit_passes_and_then_names_each_planted_fault(host, users):
    said = users.run("audit").stdout
    assert ("FAIL" in said, "pass  restarts" in said, "reboot" in said) == (False, True, False)
    (cache,) = host.shell("find", NVME, "-mindepth", "1", "-maxdepth", "1").splitlines()
    (exporter,) = (path.name for path in host.path(HOME).glob(".config/systemd/user/*.metrics-*"))
    host.shell("chmod", "755", cache)
    host.shell("systemctl", "--user", "stop", exporter, user=USER)
    said = users.run("audit", status=2).flat
    assert ("Other users can enter" in said, "The exporter is not running" in said) == (True, True)
    host.shell("chmod", "700", cache)
    users.run("operate")


def test_roots_service_keeps_its_secrets_through_a_crash_and_off_the_disk(host, roots):
    assert "will wait for its API key" in roots.run("serve", env=SECRETS).flat
    roots.comes_back_from(roots.state()["pid"])
    assert (
        roots.environment().items() >= (SECRETS | {name: LOGIN[name] for name in ("HF_HOME", "SITE_PASSWORD")}).items()
    )
    assert [on_disk(host, secret) for secret in SECRETS.values()] == [[], []]
    assert {path.name for path in on_disk(host, LOGIN["SITE_PASSWORD"])} == {"environment"}


def test_after_a_power_cut_it_waits_for_the_tier_and_never_serves_without_its_key(host, users, roots):
    host.cut_power()
    host.boot()
    assert users.waits_for("its volume is not mounted")
    eventually(lambda: answers(EXPORTER))
    assert not any(host.path(NVME).iterdir())
    mount(host)
    eventually(users.is_up)
    assert roots.waits_for("VLLM_API_KEY")


def test_after_a_clean_reboot_a_stored_key_serves_and_a_service_that_opted_out_stays_down(host, users, roots):
    assert "would stay down after a reboot, since its API key" in roots.run("audit", status=2).flat
    roots.run("serve", env=SECRETS, store_api_key=True)
    (file,) = on_disk(host, SECRETS["VLLM_API_KEY"])
    assert file.stat().st_mode & 0o777 == 0o600
    before = users.state()
    users.run("serve", autostart=False)
    assert ("changed=0" in users.run("serve").stdout, users.state()) == (True, before)
    host.shut_down()
    assert roots.state()["exits"] == [0], "the server was asked to end, and not killed"
    host.boot()
    mount(host)
    eventually(roots.is_up)
    wanted = {"VLLM_API_KEY": SECRETS["VLLM_API_KEY"], "HF_HOME": LOGIN["HF_HOME"], "HF_HUB_OFFLINE": "1"}
    assert roots.environment().items() >= wanted.items()
    assert not any(map(answers, users.ports))


def test_removal_leaves_no_unit_and_no_key(host, users, roots):
    for service in (users, roots):
        service.run("serve", service_state="absent")
    assert (list(host.root.rglob("kvtier-*")), on_disk(host, SECRETS["VLLM_API_KEY"])) == ([], [])
    assert "kvtier" not in host.shell("sh", "-c", "systemctl list-units --all; find /run -name 'kvtier-*'")


def test_the_other_tests_guard_hides_a_running_systemd(host):
    show = ("systemctl", "show", "--property=Version", "--value")
    assert (bool(host.shell(*show)), host.shell("env", "SYSTEMD_OFFLINE=1", *show)) == (True, "")
