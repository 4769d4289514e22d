"""The built collection: what is in it, who accepts it, and that it works away from the checkout."""

import json
import os
import runpy
import shutil
import subprocess
import tarfile

import pytest
import yaml

from support import FAST_TIER, ROOT, save

TOOLS = ROOT / ".tools"


def run(environment, program, *arguments, cwd, status=0, **env):
    """Blind to the checkout, which set-up links into each environment."""
    programs = TOOLS / environment / "bin"
    bare = {
        "PATH": f"{programs}:{os.defpath}",
        "HOME": str(cwd),
        "LANG": "C.UTF-8",
        "HF_HUB_OFFLINE": "1",
        "MPLCONFIGDIR": str(TOOLS / environment / "matplotlib"),
        "ANSIBLE_COLLECTIONS_SCAN_SYS_PATH": "false",
    }
    done = subprocess.run(
        [programs / program, *arguments], cwd=cwd, env=bare | env, input="", capture_output=True, text=True, check=False
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    folder = tmp_path_factory.mktemp("built")
    run("newest", "ansible-galaxy", "collection", "build", ROOT, cwd=folder)
    (built,) = folder.glob("*.tar.gz")
    return built


@pytest.fixture(scope="module")
def git_url(tmp_path_factory):
    """Of the working tree as it is now, committed or not."""
    folder = tmp_path_factory.mktemp("repository")
    runpy.run_path(str(ROOT / "tools/in_collection_tree.py"))["copy_checkout"](folder)
    for command in ("init -q", "add -A", "-c user.name=test -c user.email=test@example.org commit -qm test"):
        subprocess.run(["git", *command.split()], cwd=folder, check=True)
    return f"git+{folder.as_uri()}"


def test_the_archive_is_small_and_has_what_users_need(archive):
    with tarfile.open(archive) as opened:
        names = opened.getnames()
    assert {name.partition("/")[0] for name in names} == {
        *("MANIFEST.json", "FILES.json", "README.md", "CHANGELOG.md", "LICENSE", "requirements.txt", "bindep.txt"),
        *("aap", "docs", "images", "inventories", "meta", "playbooks", "plugins", "presets", "roles"),
    }
    assert not [name for name in names if "__pycache__" in name or "/." in name]
    assert archive.stat().st_size < 1.5 * 2**20


def test_galaxy_importer_accepts_it(archive, tmp_path):
    # `make lint` has run the same profile of ansible-lint.
    config = save(tmp_path / "importer.cfg", "[galaxy-importer]\nRUN_ANSIBLE_LINT = False\n")
    said = run(
        "packaging", "python", "-m", "galaxy_importer.main", archive, cwd=tmp_path, GALAXY_IMPORTER_CONFIG=config
    )
    assert "Importer processing completed successfully" in said
    assert [line for line in said.splitlines() if line.startswith(("WARNING", "ERROR"))] == []


@pytest.mark.parametrize("core", ["oldest", "newest"])
@pytest.mark.parametrize("source", ["archive", "git_url"])
def test_an_installed_collection_gives_a_report(core, source, request, disk, tmp_path):
    run(core, "ansible-galaxy", "collection", "install", request.getfixturevalue(source), cwd=tmp_path)
    tier = {"name": "disk", "path": str(disk)} if (core, source) == ("oldest", "archive") else FAST_TIER
    settings = {"model": "meta-llama/Llama-3.1-8B", "tiers": [tier], "concurrency": 2, "duration": 20, "sizing": False}
    settings |= {"fio_seconds": 1, "fio_size": "32Mi"}
    variables = json.dumps({f"kvtier_{name}": value for name, value in settings.items()})
    said = run(core, "ansible-playbook", "kvtier.offload.assess", "-vv", "-e", variables, cwd=tmp_path)
    assert f"task path: {tmp_path}/.ansible/collections/ansible_collections/kvtier/offload/roles/assess" in said
    (report,) = tmp_path.glob("results/*/report.html")
    assert json.loads(report.with_name("results.json").read_text())["recommendation"]["arm"]
    assert "<img" in report.read_text()


def test_missing_libraries_are_named_before_any_probe(archive, tmp_path):
    """galaxy-importer's environment has Ansible, and none of our libraries."""
    run("packaging", "ansible-galaxy", "collection", "install", archive, cwd=tmp_path)
    said = run("packaging", "ansible-playbook", "kvtier.offload.assess", cwd=tmp_path, status=2)
    assert f"Run: {TOOLS}/packaging/bin/python -m pip install numpy matplotlib" in said
    assert "Traceback" not in said
    assert not (tmp_path / "results").exists()
    # This one needs none of them, and reads the archive's own files.
    said = run(
        "packaging", "ansible-playbook", "kvtier.offload.disconnected", "-ekvtier_target=openshift", cwd=tmp_path
    )
    assert "fio-engine-http" in said


def test_ansible_builder_gets_the_collection_and_its_requirements(archive, tmp_path):
    """Up to the container build, whose steps that need no image are run here."""
    shutil.copy(archive, tmp_path)
    shutil.copytree(ROOT / "aap", tmp_path / "aap")
    run("packaging", "ansible-builder", "create", "--file", "aap/execution-environment.yml", cwd=tmp_path)
    build, installed = tmp_path / "context/_build", tmp_path / "collections"
    run("packaging", "ansible-galaxy", "collection", "install", "-r", "requirements.yml", "-p", installed, cwd=build)
    options = ["--exclude-bindep-reqs=exclude-bindep.txt", "--write-pip=pip.txt", "--write-bindep=system.txt"]
    said = run("packaging", "python", "scripts/introspect.py", "introspect", installed, *options, cwd=build)
    wanted = [line for line in (ROOT / "requirements.txt").read_text().splitlines() if not line.startswith("#")]
    assert [line.split()[0] for line in (build / "pip.txt").read_text().splitlines()] == wanted
    assert "fio" not in said
    declared = yaml.safe_load(run("packaging", "ansible-builder", "introspect", installed, cwd=tmp_path))
    assert declared["system"][0].startswith("fio ")
