"""Serving and measuring on the host target. In the lab the tiers are on XFS and CephFS; elsewhere, on this disk."""

import json
import os
import re
import urllib.request
from contextlib import suppress
from pathlib import Path

import pytest
from cluster_support import eventually
from serving_support import check_four_arms, killed_in, measured, results_of, stages

from ansible_collections.kvtier.offload.plugins.module_utils._runtime.supervisor.machine import free_ports
from support import ROOT, playbook

QUICK = {"replay_engine": "builtin", "duration": 2, "concurrency": 2}
TOKEN = "hf_" + "planted" * 5


class Site:
    def __init__(self, disk):
        self.folder = disk / "it's a {site}"
        self.tiers = [Path(os.environ.get(f"LAB_{name}") or disk) / f"{disk.name} {name}" for name in ("XFS", "CEPHFS")]
        for folder in (self.folder, *self.tiers):
            folder.mkdir(parents=True)
        self.env = {
            "PATH": f"{ROOT}/tests/fakes/bin:{ROOT}/.tools/aiperf/path:{os.environ['PATH']}",
            "FAKE_VLLM_BUSY_GPUS": "0",
            "FAKE_VLLM_PREFILL_SECONDS": "0.0002",
            "ANSIBLE_INVENTORY": str(ROOT / "inventories/local"),
            "HF_TOKEN": TOKEN,
        }
        self.settings = {
            "model": ROOT / ".tools/lab-model",
            "trace": ROOT / ".tools/lab-trace",
            "host_dir": self.folder / "home",
            "results_dir": self.folder,
            "tiers": [
                {"name": "nvme", "path": self.tiers[0]},
                {"name": "cephfs", "path": self.tiers[1], "shared": True},
            ],
            "vllm_args": "--num-gpu-blocks-override 520",
            "cpu_size": "10Mi",
            "arm": "cpu+nvme+cephfs",
            "block_size": 64,
            "concurrency": 12,
            "duration": 8,
            "grace": 6,
            "fio_seconds": 1,
            "fio_size": "8Mi",
            "calibration_repeats": 1,
            "wait_seconds": 180,
            "sizing": False,
        }

    def run(self, name, *arguments, status=0, env=None, **settings):
        done = playbook(name, self.folder, *arguments, env=self.env | (env or {}), **(self.settings | settings))
        assert done.returncode == status, done.stdout
        assert TOKEN not in done.stdout
        return done

    def _servers(self):
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if (process / "cwd").readlink().is_relative_to(self.folder):
                    command, environment = ((process / name).read_text() for name in ("cmdline", "environ"))
                    if "\0serve\0" in command:
                        yield command, environment

    def servers(self):
        """The command lines of this site's own."""
        return [command for command, _environment in self._servers()]

    def gpus(self):
        return sorted(re.search(r"CUDA_VISIBLE_DEVICES=([\d,]*)", each)[1] for _command, each in self._servers())

    def is_clean(self):
        return not self.servers() and not [path for tier in self.tiers for path in tier.iterdir()]


@pytest.fixture
def site(disk):
    return Site(disk)


def test_a_killed_poc_frees_the_gpus_and_resumes_in_its_third_configuration(site):
    settings = {"run_id": "poc", "replicas": 2, "grace": 60}
    killed_in(
        "trial of cpu+nvme",
        "poc",
        site.env,
        lambda: site.gpus() == ["1", "2"],
        **site.settings,
        **settings,
        deadline=20,
    )
    before = stages(site.folder / "poc")
    assert len(before) == 4
    assert site.servers()
    eventually(site.is_clean)

    site.run("poc", **settings)
    assert before.items() < stages(site.folder / "poc").items()
    check_four_arms(results_of(site.folder / "poc"))
    assert site.is_clean()
    assert "kvtier_cpu_size" in site.run("benchmark", status=2, cpu_size="11Mi", **settings).flat


def test_a_crash_leaves_the_other_configurations_reported(site):
    faults = {"FAKE_VLLM_CRASH_AFTER": "3", "FAKE_VLLM_CRASH_IF": '"secondary_tiers":[]'}
    settings = {"run_id": "run", "tiers": site.settings["tiers"][:1], **QUICK}
    site.run("benchmark", "-vvv", env=faults, **settings)
    results = results_of(site.folder / "run")
    arms = measured(results)
    assert [each["valid"] for each in arms.values()] == [True, False, True]
    assert results["recommendation"]["arm"] != "cpu"
    assert "a server stopped" in arms["cpu"]["reasons"][0]
    assert "own token-id client" in (site.folder / "run/report.md").read_text()
    assert not [path for path in site.folder.rglob("*") if path.is_file() and TOKEN.encode() in path.read_bytes()]

    site.run("benchmark", **settings)
    assert measured(results_of(site.folder / "run"))["cpu"]["valid"]
    assert "Attempt 1 of the trial of cpu" in (site.folder / "run/report.md").read_text()
    assert site.is_clean()


def test_a_service_starts_changes_goes_back_and_stops(site):
    (port,) = free_ports("127.0.0.1", [0])
    site.settings["port"] = port
    try:
        assert "changed=1" in site.run("serve", "--check").stdout
        assert site.is_clean()
        site.run("serve")
        with urllib.request.urlopen(f"http://127.0.0.1:{port}/v1/models") as reply:
            assert json.load(reply)["data"][0]["id"] == "lab-model"
        assert "changed=0" in site.run("serve").stdout
        assert "do not fit the 6 that are idle" in site.run("benchmark", status=2, replicas=8).flat
        assert "previous spec is serving again" in site.run("serve", status=2, vllm_args="--nonsense").flat
        site.run("serve", arm="none")
        assert ["root_dir" in line for line in site.servers()] == [False]
        site.run("serve", service_state="previous")
        assert [line.count("root_dir") for line in site.servers()] == [2]
    finally:
        site.run("serve", service_state="absent")
    assert site.is_clean()


def test_the_wrong_weights_stop_the_smoke_test(site):
    weights = site.folder / "weights"
    weights.mkdir()
    (weights / "config.json").write_text('{"num_hidden_layers": 3}')
    assert "num_hidden_layers 3" in site.run("benchmark", status=2, weights=weights, tiers=[], **QUICK).flat
