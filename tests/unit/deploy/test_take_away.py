"""The files that a report gives to take away. tests/vllm and tests/cluster run them for real."""

import json
import subprocess

import pytest
import yaml

from ansible_collections.kvtier.offload.plugins.module_utils._deploy import take_away
from support import LLAMA, save, service_for

ODD = "a 'b' $(touch c) {{d}}"


def files_for(**given):
    service = service_for(**given)
    return service, take_away.files(service.settings, service.model)


def run(command, folder):
    """The arguments that vLLM would get."""
    save(folder / "bin/vllm", "#!/bin/sh\nprintf '%s\\0' \"$@\"").chmod(0o755)
    variables = {"PATH": f"{folder}/bin:/usr/bin:/bin", "REPLICA": "3"}
    done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True, check=False)
    return done.returncode, done.stdout.split("\0")[:-1]


def test_the_script_keeps_a_users_text_as_text_and_gives_each_replica_its_folder(tmp_path):
    model, tiers = save(tmp_path / ODD / "config.json", LLAMA), [{"name": "nvme", "path": f"/mnt/{ODD}"}]
    _service, files = files_for(target="host", model=str(model), tiers=tiers, arm="cpu+nvme", vllm_args=["--x", ODD])
    for name, text in files.items():
        save(tmp_path / name, text)
    status, arguments = run(["sh", take_away.COMMAND, "--port", "9"], tmp_path)
    assert (status, arguments[:2], arguments[-2:]) == (0, ["serve", str(model.parent)], ["--port", "9"])
    assert arguments[arguments.index("--x") + 1] == ODD
    (tier,) = json.loads(arguments[-3])["kv_connector_extra_config"]["secondary_tiers"]
    assert (tier["root_dir"].startswith(f"/mnt/{ODD}/"), tier["root_dir"].endswith("-3")) == (True, True)
    assert ((tmp_path / "kvtier.zip").read_bytes()[:2], (tmp_path / "c").exists()) == (b"PK", False)


@pytest.mark.parametrize("arm", ["none", "cpu", "cpu+nvme", "cpu+cephfs"])
def test_the_patch_keeps_their_arguments_and_has_room_for_the_tiers(tmp_path, arm):
    service, files = files_for(arm=arm, cpu_size="100Gi", replicas=3)
    spec = yaml.safe_load(files[take_away.PATCH])["spec"]
    (server,), volumes = (
        spec["template"]["spec"]["containers"],
        {v["name"]: v for v in spec["template"]["spec"]["volumes"]},
    )
    assert {mount["name"] for mount in server["volumeMounts"]} == set(volumes)
    memory = volumes["dshm"]["emptyDir"]["sizeLimit"], server["resources"]["limits"]["memory"]
    assert (spec["replicas"], memory) == (3, ("1Gi", "25Gi") if arm == "none" else ("121Gi", "145Gi"))
    # Not this machine's /dev/shm.
    command = [word.replace("$$", "$").replace("/dev/shm", str(tmp_path)) for word in server["command"]]
    assert run(command, tmp_path)[0] == 1
    arguments = run([*command, "theirs", "--api-key", "k"], tmp_path)[1]
    assert (arguments[:4], "--kv-transfer-config" in arguments) == (
        ["serve", "theirs", "--api-key", "k"],
        arm != "none",
    )
    named = [
        volume.get("persistentVolumeClaim", {}).get("claimName") or volume.get("configMap", {}).get("name")
        for volume in volumes.values()
    ]
    made = [each["metadata"]["name"] for each in yaml.safe_load_all(files.get(take_away.STORAGE, ""))]
    assert sorted(filter(None, named)) == sorted(made)
    assert list(yaml.safe_load_all(files[take_away.SERVICE]))[-1]["spec"]["model"]["name"] == service.served_name
