"""Eight pretend GPUs. A server holds a locked file for each that it uses, so even a killed one frees them."""

from __future__ import annotations

import argparse
import fcntl
import os
from pathlib import Path

COUNT = 8
NAME = "NVIDIA H100 80GB HBM3"
TOTAL_MIB = 81559
IDLE_WATTS, BUSY_WATTS = 70.0, 450.0
STATE = os.environ.get("VLLM_DOUBLE_STATE")


def uuid_of(index: int) -> str:
    return f"GPU-00000000-0000-4000-8000-{index:012d}"


def named(names: str) -> list[int]:
    """Like CUDA, stops at the first name that it does not know."""
    known = {name: index for index in range(COUNT) for name in (str(index), uuid_of(index))}
    found = []
    for name in names.split(","):
        if name.strip() not in known:
            break
        found.append(known[name.strip()])
    return found


def used_mib(index: int) -> int:
    used = 0
    for path in Path(STATE).glob(f"gpu-{index}-*") if STATE else []:
        with path.open() as claim:
            try:
                fcntl.flock(claim, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                used += int(claim.read() or 0)
    return used


def take(count: int, utilization: float) -> None:
    visible = named(os.environ["CUDA_VISIBLE_DEVICES"]) if "CUDA_VISIBLE_DEVICES" in os.environ else range(COUNT)
    if count > len(visible):
        raise ValueError(f"World size ({count}) is larger than the number of available GPUs ({len(visible)})")
    wanted = int(TOTAL_MIB * utilization)
    for index in visible[:count]:
        free = TOTAL_MIB - used_mib(index)
        if free < wanted:
            raise ValueError(
                f"Free memory on device cuda:{index} ({free / 1024:.2f}/{TOTAL_MIB / 1024:.2f} GiB) on startup is less "
                f"than desired GPU memory utilization ({utilization}, {wanted / 1024:.2f} GiB)."
            )
        if STATE:
            Path(STATE).mkdir(parents=True, exist_ok=True)
            claim = os.open(Path(STATE, f"gpu-{index}-{os.getpid()}"), os.O_CREAT | os.O_WRONLY | os.O_TRUNC, 0o644)
            fcntl.flock(claim, fcntl.LOCK_EX)
            os.write(claim, str(wanted).encode())


def readings(index: int) -> dict[str, object]:
    used = used_mib(index)
    return {
        "index": index,
        "uuid": uuid_of(index),
        "name": NAME,
        "memory.used": used,
        "memory.free": TOTAL_MIB - used,
        "memory.total": TOTAL_MIB,
        "power.draw": f"{BUSY_WATTS if used else IDLE_WATTS:.2f}",
    }


def nvidia_smi() -> int:
    parser = argparse.ArgumentParser(prog="nvidia-smi")
    parser.add_argument("--query-gpu", required=True)
    parser.add_argument("--format", required=True, choices=["csv,noheader,nounits"])
    parser.add_argument("-i", "--id")
    arguments = parser.parse_args()
    fields = [field.strip() for field in arguments.query_gpu.split(",")]
    for field in fields:
        if field not in readings(0):
            print(f'Field "{field}" is not a valid field to query.')
            return 2
    chosen = named(arguments.id) if arguments.id else range(COUNT)
    if not chosen:
        print("No devices were found")
        return 6
    print("".join(", ".join(str(gpu[field]) for field in fields) + "\n" for gpu in map(readings, chosen)), end="")
    return 0
