"""Runs a checker on a copy of the checkout under ansible_collections/kvtier/offload, the layout that it needs.

in_collection_tree.py PROGRAM ARGUMENT...     PROGRAM comes from the environment whose Python runs this
"""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
# ansible-test would download a script to install pip. Python's own copy of pip does the job with only a package index.
GET_PIP = """
import ensurepip, pathlib, runpy, sys
sys.path.insert(0, str(next(pathlib.Path(ensurepip.__file__).parent.glob("_bundled/pip-*.whl"))))
wanted = [word for word in sys.argv[1:] if word not in ("--no-setuptools", "--no-wheel")]
sys.argv[1:] = ["install", "--ignore-installed", *wanted]
runpy.run_module("pip", run_name="__main__")
"""


def copy_checkout(destination: Path) -> None:
    listing = subprocess.check_output(["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"], cwd=ROOT)
    for name in map(os.fsdecode, filter(None, listing.split(b"\0"))):
        if (ROOT / name).is_file():
            (destination / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(ROOT / name, destination / name)


def private_home() -> Path:
    """Keeps ansible-test's environments, and our way to install pip, out of the user's own home."""
    home = Path(sys.prefix) / "home"
    cache = home / ".ansible/test/cache"
    cache.mkdir(parents=True, exist_ok=True)
    (pins,) = Path(sys.prefix).glob("lib/python3*/site-packages/ansible_test/_internal/python_requirements.py")
    for version in re.findall(r"pip='([\d.]+)'", pins.read_text()):
        (cache / f"get_pip_{version.replace('.', '_')}.py").write_text(GET_PIP)
    return home


def main(program: str, *arguments: str) -> int:
    programs = Path(sys.executable).parent
    with tempfile.TemporaryDirectory() as scratch:
        tree = Path(scratch) / "ansible_collections/kvtier/offload"
        copy_checkout(tree)
        environment = os.environ | {
            "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}",
            "ANSIBLE_CONFIG": str(tree / "ansible.cfg"),
            "ANSIBLE_COLLECTIONS_PATH": scratch,
            "MYPY_CACHE_DIR": str(ROOT / ".mypy_cache"),
        }
        if program == "ansible-test":
            environment["HOME"] = str(private_home())
        return subprocess.call([programs / program, *arguments], cwd=tree, env=environment, stdin=subprocess.DEVNULL)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
