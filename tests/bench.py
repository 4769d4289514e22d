"""Prints the accuracy and speed figures that docs/accuracy.md quotes."""

import json
import sys
import tempfile
import time
from collections import OrderedDict
from pathlib import Path

from ansible_collections.kvtier.offload.plugins.module_utils._assess.assessment import assess
from ansible_collections.kvtier.offload.plugins.module_utils._results.evidence import Run
from ansible_collections.kvtier.offload.plugins.module_utils._results.results import gather
from ansible_collections.kvtier.offload.plugins.module_utils._settings.resolve import resolve
from ansible_collections.kvtier.offload.plugins.module_utils._trace.profile import Profile
from ansible_collections.kvtier.offload.plugins.module_utils._trace.reader import read_trace

DATA = Path(__file__).resolve().parents[2] / "shared/data"
H100 = DATA / "h100"
RECORDED = {
    "model": H100,
    "trace": H100 / "trace.jsonl.gz",
    "tiers": [{"name": "disk", "fio_results": str(H100 / "fio")}],
    "gpu_kv_tokens": 192_000,
    "max_context": 65_536,
    "cpu_size": "16Gi",
    "concurrency": 12,
    "duration": 60,
    "schedule": "in_order",
}
# The study gives no bandwidth for its drives, so these are an ordinary PCIe 4.0 drive's.
NVME = {"name": "nvme", "read_bytes_per_second": "6G", "write_bytes_per_second": "3G", "read_p99_seconds": 0.02}
STUDY = {"trace": DATA / "traces/weka", "tiers": [NVME], "gpu_kv_tokens": 1_795_424, "concurrency": 32}
# Requests a second, mean seconds to the first token, and the computed share of the prompt.
PUBLISHED = {"none": (0.1323, 59.74, 0.972), "cpu": (0.4372, 10.52, 0.223), "cpu+nvme": (0.7591, 9.60, 0.107)}


def results(**given):
    variables = {f"kvtier_{name}": str(value) if isinstance(value, Path) else value for name, value in given.items()}
    with tempfile.TemporaryDirectory() as folder:
        assess({**resolve(variables, "localhost", True), "run_dir": folder}, check_mode=False)
        return gather(Run(Path(folder)))


def recorded(arm):
    summary = json.loads((H100 / arm / "replay.json").read_text())["summary"]
    return summary["requests_per_s"], summary["ttft_mean_s"], 1 - summary["cached_fraction"]


def compare(case, found, actual):
    for arm in found["arms"]:
        if arm["name"] in actual:
            ours, (rate, wait, computed) = arm["predicted"], actual[arm["name"]]
            print(
                f"| {case} | `{arm['name']}` | {ours['requests_per_second']:.2f} / {rate:.2f} "
                f"| {ours['ttft_mean_seconds']:.1f} / {wait:.1f} "
                f"| {ours['prompt_share']['computed']:.0%} / {computed:.0%} |"
            )


def accuracy():
    print("| Case | Arm | Requests a second | Mean TTFT, s | Prompt computed |\n| --- | --- | --- | --- | --- |")
    measured = {"none": recorded("arm-none"), "cpu+disk": recorded("arm-disk")}
    calibrated, estimated = results(**RECORDED, calibration=H100 / "calibration.json"), results(**RECORDED)
    compare("One H100, calibrated", calibrated, measured)
    compare("One H100, estimated", estimated, measured)
    compare("Published, other traces", results(**STUDY), PUBLISHED)
    for name, found in (("measured", calibrated), ("estimated", estimated)):
        tiers = {
            tier: (entry["crossover_tokens"], entry["crossover_range_tokens"]) for tier, entry in found["tiers"].items()
        }
        print(f"Crossovers on one H100, {name}: {tiers}")


def plain_lru(prompts, capacity):
    cache, hits = OrderedDict(), 0
    for block in (block for prompt in prompts for block in prompt):
        hits += cache.pop(block, False)
        cache[block] = True
        if len(cache) > capacity:
            cache.popitem(last=False)
    return hits


def speed():
    workload = read_trace(DATA / "traces/weka")
    prompts = [
        [block for part in request.prompt.path() for block in range(part.first_block, part.first_block + len(part.ids))]
        for request in workload.in_time_order()
    ]
    began = time.perf_counter()
    points = len(Profile(workload).reuse.curve(workload.block_tokens))
    middle = time.perf_counter()
    plain_lru(prompts, 20_000)
    ratio = (middle - began) / (time.perf_counter() - middle)
    print(f"Hit ratios at {points} capacities took {ratio:.2f} times as long as a block-by-block LRU takes for one.")


if __name__ == "__main__":
    if not DATA.is_dir():
        sys.exit("The benchmark needs the recordings in ../shared/data.")
    accuracy()
    speed()
