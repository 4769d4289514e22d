"""Times restores from a disk through real vLLM, with its defaults and with our tuning, beside fio.

bench_restores.py [FOLDER]     the disk to try; by default the checkout's, and then tmpfs as a disk with no limit
"""

import json
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from ansible_collections.kvtier.offload.plugins.module_utils._analysis.crossover.tuning import sweep_shape, tuning
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.fio.figures import Storage, SweepPoint
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.typed import plain
from ansible_collections.kvtier.offload.plugins.module_utils._runtime.client.server import token_ids
from ansible_collections.kvtier.offload.plugins.module_utils._runtime.client.tier import TierFiles
from ansible_collections.kvtier.offload.plugins.module_utils._runtime.common.errors import UserError
from ansible_collections.kvtier.offload.plugins.module_utils._runtime.common.releases import Release
from ansible_collections.kvtier.offload.plugins.module_utils._runtime.probe.jobs import Shape
from ansible_collections.kvtier.offload.plugins.module_utils._runtime.probe.run import find_fio, probe
from ansible_collections.kvtier.offload.tests.vllm import models
from ansible_collections.kvtier.offload.tests.vllm.running import RELEASES, ROOT, running, tiny_service

# 64 KiB a token, as in the H100 recording, so a restore is 1 GiB.
TOKENS, BYTES, ROUNDS = 16_384, 2**30, 8
SETTINGS = {"cpu_size": "1536Mi", "tensor_parallel": 1}


def rate(run, side):
    """From fio's own output: the probe withholds a figure that is memory's."""
    (job,) = json.loads(run["output"])["jobs"]
    return job[side]["bw_bytes"]


def advice(service, folder):
    """The advice with kvtier_tune, fio's best read rate at any size and thread count, and one reader's."""
    geometry, (tier,) = service.model.geometry, service.tiers
    shape = Shape(geometry.file_bytes, BYTES, 4, tier.read_threads, tier.write_threads)
    usual = probe(find_fio(), folder, shape)
    jobs = {run["name"]: run for run in usual["fio"]}
    storage = Storage(
        "probe",
        rate(jobs["many readers"], "read"),
        rate(jobs["write"], "write"),
        metadata={name: {"mean_seconds": sum(each) / len(each)} for name, each in usual["metadata_seconds"].items()},
    )
    points = [
        SweepPoint(each["file_bytes"], each["threads"], rate(each["fio"][1], "read"), rate(each["fio"][0], "write"))
        for each in probe(find_fio(), folder, sweep_shape(geometry, shape))["sweep"]
    ]
    best = max(storage.read_bytes_per_second, *(point.read_bytes_per_second for point in points))
    return plain(tuning(geometry, storage, tier, points)), best, rate(jobs["one reader"], "read")


class Restorer:
    def __init__(self, vllm, tokens=TOKENS):
        self._server, self._prompt = vllm.server, token_ids(str(tokens), tokens + 1, models.VOCABULARY)
        self.files, earlier = vllm.service.model.geometry.files_stored(tokens), len(vllm.files())
        self._server.complete(self._prompt, 1)
        (root,) = Path(vllm.service.tiers[0].path).glob("*/model-*")
        TierFiles(root, self._nudge).settle(earlier + self.files)

    def _nudge(self):
        self._server.complete([5, 6, 7], 2)

    def _ttft(self, from_disk):
        self._nudge()
        self._nudge()
        self._server.reset(cpu_too=from_disk)
        answer = self._server.complete(self._prompt, 1)
        if answer.usage["prompt_tokens_details"]["cached_tokens"] != len(self._prompt) - 1:
            sys.exit("vLLM computed a prompt that it should have restored.")
        return answer.ttft_seconds

    def seconds(self):
        """Of the path from the disk to the CPU tier alone."""
        return self._ttft(from_disk=True) - self._ttft(from_disk=False)


def restore_rates(release, folder, choices):
    """The servers take turns, so that a change in the disk's mood meets them all."""
    with ExitStack() as stack:
        restorers = []
        for number, choice in enumerate(choices):
            own = folder / str(number)
            tier = {"name": "disk", "path": str(own / "tier")} | {
                key: choice[key] for key in choice if "threads" in key
            }
            service = tiny_service(
                release, models.WIDE, own, **SETTINGS, tiers=[tier], block_size=choice.get("block_tokens")
            )
            restorers.append(Restorer(stack.enter_context(running(service, release, own, INSTANT=1, KV_GIB=4))))
        time.sleep(1)
        rates = {each: [] for each in restorers}
        for turn in range(ROUNDS):
            # A disk that allows bursts would favour whichever always went first.
            for each in restorers[:: (-1) ** turn]:
                rates[each].append(BYTES / each.seconds())
        return [median(each) for each in rates.values()]


def file_seconds(release):
    """What each further file costs, with files so small and a disk so fast that moving them costs next to nothing."""
    with tempfile.TemporaryDirectory(dir="/dev/shm") as scratch:
        service = tiny_service(release, models.FULL, Path(scratch), **SETTINGS)
        with running(service, release, Path(scratch), INSTANT=1) as vllm:
            short, long = Restorer(vllm, 2048), Restorer(vllm, 32_000)
            return median(long.seconds() - short.seconds() for _round in range(3 * ROUNDS)) / (long.files - short.files)


def compare(release, disk, place):
    with tempfile.TemporaryDirectory(dir=place) as scratch:
        folder = Path(scratch)
        tuned, fio, alone = advice(tiny_service(release, models.WIDE, folder, **SETTINGS), folder)
        is_same = (tuned["block_tokens"], tuned["read_threads"]) == (
            tuned["default_block_tokens"],
            Release.read_threads,
        )
        rates = restore_rates(release, folder, [{}] if is_same else [{}, tuned])
    usual, ours = rates[0], rates[-1]
    cells = [
        f"{release}, {disk}",
        f"{usual / 1e9:.2f} ({tuned['default_restore_bytes_per_second'] / 1e9:.2f})",
        "no change"
        if is_same
        else f"{tuned['block_tokens']} tokens, {tuned['read_threads']} + {tuned['write_threads']} threads",
        f"{ours / 1e9:.2f} ({tuned['restore_bytes_per_second'] / 1e9:.2f})",
        f"{fio / 1e9:.2f} / {alone / 1e9:.2f}",
        f"{ours / usual:.2f}",
        f"{ours / fio:.0%}",
    ]
    print(f"| {' | '.join(cells)} |", flush=True)


def main(places=None):
    print("Restores in GB/s, with the report's estimate in brackets:")
    print(
        "| vLLM, disk | Defaults | Advice | Tuned | fio, best / one reader | Tuned / defaults | Tuned / fio |\n|"
        + " --- |" * 7
    )
    for disk, place in (places or {"virtual disk": ROOT / ".tools", "tmpfs": Path("/dev/shm")}).items():
        for release in RELEASES:
            try:
                compare(release, disk, place)
            except UserError as error:
                print(f"Left out: {release} on {disk}: {error}")
    costs = [f"{file_seconds(release) * 1e3:.3f} ms on {release}" for release in RELEASES]
    print(f"The engine's own cost for a file: {', '.join(costs)}")


if __name__ == "__main__":
    main({name: Path(name) for name in sys.argv[1:]})
