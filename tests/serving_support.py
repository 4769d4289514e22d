"""Helpers for the tests that run a benchmark, on either target."""

import json
import os
import subprocess

from cluster_support import eventually

from support import BIN, ROOT

ARMS = ["none", "cpu", "cpu+nvme", "cpu+cephfs"]


def killed_in(step, name, env=None, after=lambda: True, **settings):
    """Runs a playbook, and kills its own process alone, once it has begun `step` and `after` holds."""
    variables = json.dumps({f"kvtier_{key}": value for key, value in settings.items()}, default=str)
    with subprocess.Popen(
        [BIN / "ansible-playbook", f"kvtier.offload.{name}", "-e", variables],
        env={**os.environ, "ANSIBLE_CONFIG": str(ROOT / "ansible.cfg"), **(env or {})},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as controller:
        said = ""
        while f"] {step} " not in said:
            line = controller.stdout.readline()
            assert line, said
            said += line
        eventually(after)
        controller.kill()
    return said


def results_of(folder):
    return json.loads((folder / "results.json").read_text())


def measured(results):
    return {arm["name"]: arm["measured"] for arm in results["arms"]}


def stages(folder):
    """The measured stages of a run, with the time at which each was written."""
    return {path.stem: path.stat().st_mtime_ns for path in folder.glob("evidence/*.[0-9].json")}


def check_four_arms(results):
    """What a whole proof of concept must show, with two replicas and real AIPerf."""
    arms = measured(results)
    assert list(arms) == ARMS
    assert {name: each["reasons"] for name, each in arms.items()} == {name: [] for name in ARMS}
    assert {(arm["replicas"], arm["measured"]["engine"]) for arm in results["arms"]} == {(2, "AIPerf 0.13.0")}
    assert arms["none"]["prompt_share"]["restored"] == 0
    for name in ARMS[2:]:
        assert arms[name]["prompt_share"]["restored"] > 0
        assert arms[name]["storage_traffic"]["written_bytes"] > 2**23
        assert arms[name]["against_none"]["matched_requests"] > 0
        assert results["tiers"][name.removeprefix("cpu+")]["basis"] == "measured"
    assert all(each["joules_per_request"] for each in arms.values())
    assert {arm["predicted"]["basis"] for arm in results["arms"]} == {"calibrated"}
    proof = {"cpu_matches": True, "tier_matches": True, "damage_noticed": "one block", "file_bytes": 65536}
    assert results["benchmark"]["proofs"]["cpu+nvme"].items() >= proof.items()
    assert results["benchmark"]["proofs"]["cpu+cephfs"].items() >= {**proof, "second_replica_hits": True}.items()
    assert results["recommendation"]["basis"] == "measured"
