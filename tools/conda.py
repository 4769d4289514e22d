"""Locks and installs conda-forge programs (fio, other Pythons) without root or conda.

conda.py lock LOCK SPEC...     pin SPEC and its dependencies by name, version, build and hash
conda.py install LOCK PREFIX   install exactly those into PREFIX
"""

from __future__ import annotations

import asyncio
import os
import sys
from pathlib import Path
from typing import Final

import rattler

CHANNEL = rattler.Channel(os.environ.get("KVTIER_CONDA_CHANNEL", "conda-forge"))
PLATFORM: Final = "linux-64"
# RHEL 8's levels, so that the builds run on anything newer.
OLDEST_SYSTEM = {"__unix": "0", "__linux": "4.18", "__glibc": "2.28"}


async def lock(path: Path, specs: list[str]) -> None:
    system = [
        rattler.GenericVirtualPackage(rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0"))
        for name, version in OLDEST_SYSTEM.items()
    ]
    records = await rattler.solve([CHANNEL], specs, platforms=[PLATFORM, "noarch"], virtual_packages=system)
    path.write_text("".join(sorted(f"{r.subdir}/{r.file_name} {(r.sha256 or b'').hex()}\n" for r in records)))


def pinned_record(location: str, sha256: str) -> rattler.RepoDataRecord:
    subdir, file_name = location.split("/")
    name, version, build = file_name.removesuffix(".conda").removesuffix(".tar.bz2").rsplit("-", 2)
    package = rattler.PackageRecord(name, version, rattler.BuildString(build), 0, subdir, sha256=bytes.fromhex(sha256))
    return rattler.RepoDataRecord(package, file_name, f"{CHANNEL.base_url.rstrip('/')}/{location}", CHANNEL.base_url)


async def install(path: Path, prefix: Path) -> None:
    if str(rattler.Subdir.current()) != PLATFORM:
        sys.exit(f"{path} is locked for x86-64 Linux only.")
    records = [pinned_record(*line.split()) for line in path.read_text().splitlines()]
    await rattler.install(records, prefix.absolute(), show_progress=False)


if __name__ == "__main__":
    command, lock_file, *rest = sys.argv[1:]
    asyncio.run(lock(Path(lock_file), rest) if command == "lock" else install(Path(lock_file), Path(rest[0])))
    # rattler's threads can crash the interpreter while it shuts down.
    os._exit(0)
