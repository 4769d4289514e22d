"""`make poc` on real vLLM's stock tier with real AIPerf, both installed by the role. One run serves every test."""

import json

import pytest
from serving_support import measured, results_of

from ssh.host import INSTALLS
from ssh.layout import DAMAGED, HOME, NVME, USER_ID

SOUND = ["none", "cpu", "cpu+nvme"]


@pytest.fixture(scope="module")
def run(host, results_dir):
    tiers = [{"name": "nvme", "path": NVME}, {"name": "damaged", "path": DAMAGED}]
    fault = {
        "vllm_args": [*host.settings["vllm_args"], "--middleware", "flip_a_bit.FlipABit"],
        "vllm_env": {"FLIP_A_BIT_IN": DAMAGED},
    }
    host.make("poc", run_id="poc", tiers=tiers, file_tier="stock", **fault)
    return results_dir / "poc"


@pytest.fixture(scope="module")
def results(run):
    return results_of(run)


def test_the_role_installed_the_release_as_the_login_user(host, release, run, results):
    assert int(host.shell("id", "-u")) == USER_ID
    assert host.path(HOME / INSTALLS / f"vllm-{release}/bin/vllm").stat().st_uid == USER_ID
    calibration = json.loads((run / "calibration.json").read_text())
    named = (results["benchmark"]["vllm"], results["versions"]["vllm_modelled"], calibration["vllm_version"])
    assert named == (release, release, release)
    logs = list(run.glob("evidence/*/server-0.log"))
    assert [f"LLM engine (v{release})" in log.read_text() for log in logs] == [True] * 6


def test_every_sound_configuration_is_valid_and_the_tier_restores_from_the_disk(results):
    arms = measured(results)
    assert {name: (arms[name]["valid"], arms[name]["reasons"]) for name in SOUND} == dict.fromkeys(SOUND, (True, []))
    assert {arms[name]["engine"] for name in SOUND} == {"AIPerf 0.13.0"}
    assert arms["none"]["prompt_share"]["restored"] == 0
    assert arms["cpu+nvme"]["prompt_share"]["restored"] > arms["cpu"]["prompt_share"]["restored"]
    assert min(arms["cpu+nvme"]["storage_traffic"][name] for name in ("read_bytes", "written_bytes")) > 2**22
    assert results["tiers"]["nvme"]["basis"] == "measured"
    assert {arm["predicted"]["basis"] for arm in results["arms"]} == {"calibrated"}
    assert results["recommendation"]["basis"] == "measured"


def test_calibration_times_every_source_and_proves_restores_with_files_of_the_predicted_size(run, results):
    rows = json.loads((run / "calibration.json").read_text())["ttft"]
    assert {row["source"] for row in rows} >= {"recompute", "gpu", "cpu", "nvme"}
    proof = {"cpu_matches": True, "tier_matches": True, "damage_noticed": "one block"}
    proof["file_bytes"] = results["geometry"]["file_bytes"]
    assert results["benchmark"]["proofs"]["cpu+nvme"].items() >= proof.items()


def test_cpu_hits_are_told_from_disk_hits_where_the_release_can(release, results):
    arms = measured(results)
    if tuple(map(int, release.split("."))) < (0, 32):
        assert [arms[name]["restored_from"] for name in SOUND] == [None] * 3
        return
    # The CPU tier holds little more than the GPU does.
    assert arms["cpu+nvme"]["restored_from"]["storage"] > arms["cpu+nvme"]["restored_from"]["cpu"]
    assert arms["cpu"]["restored_from"]["storage"] == 0
    for name in SOUND[1:]:
        assert sum(arms[name]["restored_from"].values()) == pytest.approx(
            arms[name]["prompt_share"]["restored"], abs=1e-3
        )


def test_one_flipped_bit_fails_the_restore_proof(results):
    proof, arm = results["benchmark"]["proofs"]["cpu+damaged"], measured(results)["cpu+damaged"]
    assert (proof["cpu_matches"], proof["tier_matches"], arm["valid"]) == (True, False, False)
    assert ["corrupted" in reason for reason in arm["reasons"]] == [True]
    assert results["recommendation"]["arm"] != "cpu+damaged"


@pytest.mark.usefixtures("run")
def test_nothing_is_left(host):
    assert (host.servers(), host.files("/dev/shm"), host.files(NVME), host.files(DAMAGED)) == ([], [], [], [])
