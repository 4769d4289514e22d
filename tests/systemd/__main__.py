"""Whether this machine can boot the systemd host, and its Debian packages. See docs/contributing/lab.md."""

from __future__ import annotations

import argparse
import os
import shutil
import sys
from pathlib import Path

from lab import machine

from systemd.layout import NAMESPACES, PACKAGES, own_cgroup


def obstacle() -> str | None:
    if os.geteuid() != 0 or not machine.succeeds("unshare", "--net", *NAMESPACES, "true"):
        return "it needs root, to make namespaces with unshare"
    if not os.access(own_cgroup() / "cgroup.subtree_control", os.W_OK):
        return "it needs a writable cgroup in the unified hierarchy"
    if not (shutil.which("apt-get") and Path("/lib").is_symlink()):
        return "it needs Debian 12 or later, or the like"
    return None


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m systemd", description=__doc__)
    parser.add_argument("action", choices=["check", "install"])
    action = parser.parse_args().action
    if cause := obstacle():
        print(f"The systemd host cannot run here: {cause}.", file=sys.stderr)
        return 1
    return machine.install_packages(PACKAGES) if action == "install" else 0


if __name__ == "__main__":
    sys.exit(main())
