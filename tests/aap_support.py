"""Launches the job templates of aap/ through ansible-runner, as Automation Platform does."""

import json
import os
import re
import shutil
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from unittest.mock import patch

import ansible_runner

from support import BIN, ROOT, ansible, save

AAP = ROOT / "aap"
KINDS = ("templates", "workflows", "schedules", "credential_types", "credentials", "projects", "execution_environments")


@cache
def definitions():
    """What infra.aap_configuration is given for the example site."""
    files = [f"-e@{path}" for path in (*AAP.glob("config/*.yml"), AAP / "example-site.yml")]
    wanted = ", ".join(f"'{kind}': controller_{kind}" for kind in KINDS)
    with tempfile.TemporaryDirectory() as folder:
        arguments = json.dumps({"dest": f"{folder}/all.json", "content": f"{{{{ {{{wanted}}} | to_json }}}} "})
        env = {"K8S_AUTH_SSL_CA_CERT": str(save(Path(folder, "ca.crt"), "a CA"))}
        done = ansible("ansible", "localhost", "-mcopy", "-a", arguments, *files, cwd=folder, env=env)
        assert done.returncode == 0, done.stdout
        return json.loads(Path(folder, "all.json").read_text())


def template(name):
    return next(each for each in definitions()["templates"] if each["name"] == name)


def asked(defined):
    return [question["variable"] for question in defined["survey_spec"]["spec"]]


def workflow_nodes():
    """In the order in which they run, if all goes well."""
    (workflow,) = definitions()["workflows"]
    nodes = {node["identifier"]: node for node in workflow["simplified_workflow_nodes"]}
    (name,) = nodes.keys() - {following for node in nodes.values() for following in node.get("success_nodes", [])}
    while name:
        yield nodes[name]
        (name,) = nodes[name].get("success_nodes", [None])


def injected(credential_type, **inputs):
    found = next(each for each in definitions()["credential_types"] if each["name"] == credential_type)
    return {name: inputs[re.fullmatch(r"{  { (\w+) }}", text)[1]] for name, text in found["injectors"]["env"].items()}


@dataclass
class Job:
    status: str
    stdout: str
    artifacts: dict
    folder: Path

    @property
    def results(self):
        return self.folder / "project/results"

    def left_behind(self):
        """Its output, events and results. The runner's own record of the command has the environment."""
        files = [*self.folder.glob("artifacts/*/stdout"), *self.folder.glob("artifacts/*/job_events/*")]
        return {path: path.read_bytes() for path in (*files, *self.results.rglob("*")) if path.is_file()}


def launch(name, parent, inventory, env=None, passed=None, cancel_at=None, **answers):
    """In a fresh directory. Questions that get no answer are blank, and `passed` is what a workflow adds."""
    defined, folder = template(name), Path(tempfile.mkdtemp(prefix="job ", dir=parent))
    answers = {f"kvtier_{key}": value for key, value in answers.items()}
    assert set(answers) <= set(asked(defined))
    shutil.copytree(AAP, folder / "project/aap")
    save(folder / "inventory/hosts.json", inventory)
    flags = ["--check"] * (defined.get("job_type") == "check") + ["--diff"] * defined.get("diff_mode", False)
    said = []
    bare = {"PATH": f"{BIN}:/usr/bin:/bin", "HOME": str(folder), "LANG": "C.UTF-8", "HF_HUB_OFFLINE": "1"}
    # Matplotlib would otherwise list the machine's fonts again in every job.
    bare["MPLCONFIGDIR"] = str(parent / "matplotlib")
    with patch.dict(os.environ, bare | (env or {}), clear=True):
        done = ansible_runner.run(
            private_data_dir=str(folder),
            playbook=defined["playbook"],
            extravars=dict.fromkeys(asked(defined), "") | answers | (passed or {}),
            cmdline=" ".join(flags) or None,
            verbosity=3,
            quiet=True,
            settings={"pexpect_timeout": 0.2},
            event_handler=lambda event: said.append(event.get("stdout", "")) or True,
            cancel_callback=lambda: bool(cancel_at) and any(cancel_at in line for line in said),
        )
    stats = [event["event_data"] for event in done.events if event["event"] == "playbook_on_stats"]
    return Job(done.status, "\n".join(said), stats[0].get("artifact_data", {}) if stats else {}, folder)
