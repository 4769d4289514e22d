"""The evicting tier's figures: bench_tier.py [restores] [checksum] [writes] [memory]; in the lab, [limited] [soak]."""

import errno
import hashlib
import mmap
import os
import re
import secrets
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from statistics import median

from bench_restores import BYTES, SETTINGS, Restorer

from ansible_collections.kvtier.offload.plugins.module_utils._runtime._tier.blocks import Blocks
from ansible_collections.kvtier.offload.plugins.module_utils._runtime._tier.limits import Eviction
from ansible_collections.kvtier.offload.plugins.module_utils._runtime._tier.sums import sums
from ansible_collections.kvtier.offload.tests.vllm import models, soak
from ansible_collections.kvtier.offload.tests.vllm.running import RELEASES, ROOT, running, tiny_service

DISK, RANK = ROOT / ".tools", f"model-{'0' * 16}/model_r0"
ROUNDS, TIMES, AGE = 12, 20, 120
# A turn sees nothing outside its own folders, so one full hash folder that moves ahead of the hand stands for all.
ROUND = """
import os, re, sys
from ansible_collections.kvtier.offload.plugins.module_utils._runtime._tier import evictor, limits
folder, rank, files = sys.argv[1:]
turns, held = evictor.Evictor(limits.Eviction("disk", folder, "", 1e6, 2 * int(files), None), 1, "one"), 0
for number in range(4096):
    held = turns.turn().held_bytes
    os.rename(f"{folder}/{rank}/{number:03x}", f"{folder}/{rank}/{number + 1:03x}")
print(held, re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def heading(*cells):
    row(*cells)
    row(*["---"] * len(cells))


def restores(disks):
    """The two servers take turns, so that a change in the disk's mood meets both."""
    heading("vLLM, disk", "Stock, GB/s", "Evicting, GB/s", "Evicting / stock")
    for release in RELEASES:
        for disk, place in disks.items():
            with tempfile.TemporaryDirectory(dir=place) as scratch, ExitStack() as stack:
                rates = {}
                for tier in ("stock", "evicting"):
                    own = Path(scratch, tier)
                    service = tiny_service(release, models.WIDE, own, **SETTINGS, file_tier=tier)
                    rates[Restorer(stack.enter_context(running(service, release, own, INSTANT=1, KV_GIB=4)))] = []
                for turn in range(ROUNDS):
                    for each in list(rates)[:: (-1) ** turn]:
                        rates[each].append(BYTES / each.seconds())
            stock, ours = map(median, rates.values())
            row(f"{release}, {disk}", f"{stock / 1e9:.2f}", f"{ours / 1e9:.2f}", f"{ours / stock:.2f}")


def checksum():
    """Of more than the processor's caches hold, since a disk reads past them."""
    content = memoryview(os.urandom(2**20) * 1024)
    # The first call imports NumPy.
    sums(content[:0])
    began = time.thread_time()
    for at in range(0, len(content), 2**20):
        hashlib.sha256(sums(content[at : at + 2**20])).digest()
    seconds = (time.thread_time() - began) / (len(content) / 1e9)
    print(f"The checksum takes {seconds:.2f} s of one core for each GB read or written.")


def write_rate(folder, size, file_bytes, files):
    """Of 16 threads, through a full tier: files a second, and the share that was skipped."""
    eviction = Eviction("disk", str(folder), str(folder / "status"), 1e6, size, None)
    blocks, content = Blocks(eviction, file_bytes, sums, is_direct=True), memoryview(mmap.mmap(-1, file_bytes))

    def write(_number):
        name = secrets.token_hex(32)
        return bool(blocks.keep(f"{folder}/{RANK}/{name[:3]}/{name[3:5]}_g0/{name}.bin", content, time.time_ns()))

    with ThreadPoolExecutor(16) as pool:
        list(pool.map(write, range(files)))
        began = time.monotonic()
        written = sum(pool.map(write, range(2 * files)))
    blocks.budget.close()
    return written / (time.monotonic() - began), 1 - written / (2 * files)


def writes(disk, place):
    file_bytes, files, rates = 2**20, 2048, {}
    for name, size in [("no limit", 2**40), ("full", files * file_bytes)] * 3:
        with tempfile.TemporaryDirectory(dir=place, ignore_cleanup_errors=True) as scratch:
            rates.setdefault(name, []).append(write_rate(Path(scratch), size, file_bytes, files))
    free, full = (median(rate for rate, _skipped in each) for each in rates.values())
    skipped = max(share for _rate, share in rates["full"])
    print(f"{disk}: a full tier writes {full:,.0f} files of 1 MiB a second, and one with room {free:,.0f}.", end=" ")
    print(f"The ratio is {full / free:.2f}, and it skipped {skipped:.1%} of them.", flush=True)


def on_a_limited_disk():
    """The lab's own disk, held to rates at which it is the limit and the cores are not."""
    place = os.environ["LAB_XFS"]
    group = re.search(r"blkio:(.*/command)$", Path("/proc/self/cgroup").read_text(), re.MULTILINE)
    if not group:
        print("Left out: a disk with a limited rate, which needs the blkio controller of cgroup v1.")
        return
    device = Path(place).stat().st_dev

    def limit(**rates):
        for side, rate in rates.items():
            setting = Path(f"/sys/fs/cgroup/blkio{group[1]}/blkio.throttle.{side}_bps_device")
            setting.write_text(f"{os.major(device)}:{os.minor(device)} {rate}")

    limit(read=10**9, write=5 * 10**8)
    try:
        restores({"XFS at 1 GB/s": place})
        writes("XFS at 0.5 GB/s", place)
    finally:
        limit(read=0, write=0)


def memory():
    for total in (10**6, 10**7):
        with tempfile.TemporaryDirectory(dir=DISK) as scratch:
            for number in range(total // 4096 + 1):
                name = hashlib.sha256(b"%d" % number).hexdigest()
                (leaf := Path(scratch, RANK, "000", f"{name[3:5]}_g0")).mkdir(parents=True, exist_ok=True)
                (leaf / f"{name}.bin").write_bytes(b"x")
            seen, peak = map(
                int, subprocess.check_output([sys.executable, "-c", ROUND, scratch, RANK, str(total)]).split()
            )
        print(f"In a round of {seen:,} files, the evictor's peak memory is {peak / 1024:.1f} MiB.", flush=True)


@contextmanager
def filled_by_another(folder):
    """Down to the last block."""
    with tempfile.TemporaryFile(dir=folder) as file:
        size, step = 0, 2**36
        while step >= 4096:
            try:
                os.posix_fallocate(file.fileno(), size, step)
                size += step
            except OSError as error:
                if error.errno != errno.ENOSPC:
                    raise
                step //= 2
        yield


@contextmanager
def over_quota(folder):
    """As a PVC on CephFS fills. Filling the pool would stop the whole lab."""
    os.setxattr(folder, "ceph.quota.max_bytes", b"4096")
    try:
        yield
    finally:
        os.setxattr(folder, "ceph.quota.max_bytes", b"0")


# The lab's CephFS is in user space, and takes many times as long for a file. So it has the harder run alone, paced.
PLACES = {"XFS": (1, "32Mi", (False, True), filled_by_another, 0), "CephFS": (2, "16Mi", (True,), over_quota, 3)}


def soak_on(release, filesystem):
    (replicas, size, runs, filled, pause), misses = PLACES[filesystem], []
    name, place = f"{release}, {filesystem}, {replicas}", os.environ[f"LAB_{filesystem.upper()}"]
    with tempfile.TemporaryDirectory(dir=DISK) as scratch, tempfile.TemporaryDirectory(dir=place) as tiers:
        serving = partial(soak.serving, release, Path(scratch), replicas=replicas, retention_size=size)
        with serving(tier := f"{tiers}/size") as servers:
            load = soak.Soak(servers, tier, pause)
            for has_faults in runs:
                result = load.run(TIMES, has_faults, partial(filled, tier) if has_faults else None)
                harms = ", ".join(f"{count} {name}" for name, count in result.faults.items()) or "none"
                cells = f"{result.written:.0f}", f"{result.peak:.2f}", f"{result.hit_ratio:.1%}", result.wrong
                row(name, harms, *cells, f"{result.slowest_seconds:.1f}", f"{result.skipped:.0%}")
                misses += result.misses()
        with serving(tier := f"{tiers}/age", age=AGE) as servers:
            oldest = soak.oldest_seconds(servers, tier, 1.2 * AGE)
    print(f"{name}: with an age limit of {AGE} s, the oldest file was {oldest:.0f} s old.", flush=True)
    return misses + ["a file was too old"] * (oldest > AGE)


def soaks(filesystems=tuple(PLACES)):
    """A server that died, or a request that hung, would raise."""
    sizes = "Written / limit", "Peak / limit", "Hot set's hits", "Wrong", "Slowest, s", "Stores skipped"
    heading("vLLM, filesystem, replicas", "Faults", *sizes)
    releases = os.environ.get("VLLM_RELEASES", "").split() or RELEASES
    if misses := [miss for place in filesystems for release in releases for miss in soak_on(release, place)]:
        sys.exit(f"The soak fell short: {'; '.join(misses)}.")


if __name__ == "__main__":
    parts = {
        "restores": partial(restores, {"virtual disk": DISK, "tmpfs": Path("/dev/shm")}),
        "checksum": checksum,
        "writes": partial(writes, "Virtual disk", DISK),
        "memory": memory,
        "limited": on_a_limited_disk,
        "soak": soaks,
    }
    parts |= {f"soak-{name}": partial(soaks, [name]) for name in PLACES}
    for part in sys.argv[1:] or ("restores", "checksum", "writes", "memory"):
        parts[part]()
