"""The evicting tier in real vLLM: a short soak, and each promise by itself on a model with several kinds of layer."""

import os
import tempfile
import time
from pathlib import Path

import pytest

from ansible_collections.kvtier.offload.plugins.module_utils._deploy.vllm.file_tier import proof_of
from ansible_collections.kvtier.offload.plugins.module_utils._deploy.vllm.start_check import check_start
from ansible_collections.kvtier.offload.plugins.module_utils._runtime._tier.blocks import CHECKSUM
from ansible_collections.kvtier.offload.plugins.module_utils._runtime._tier.proof import prove
from ansible_collections.kvtier.offload.plugins.module_utils._runtime.client.server import token_ids
from ansible_collections.kvtier.offload.plugins.module_utils._runtime.common.releases import EVICTING, release_of
from ansible_collections.kvtier.offload.tests.vllm import caches, models, soak
from ansible_collections.kvtier.offload.tests.vllm.running import RELEASES
from support import ROOT

AGE = 20


def test_it_is_the_default_on_just_the_releases_that_are_run():
    assert list(EVICTING) == RELEASES


def test_a_short_soak_with_faults_keeps_every_promise(release, disk):
    with soak.serving(release, disk, disk / "tier", retention_size="32Mi") as servers:
        result = soak.Soak(servers, disk / "tier").run(times=6, has_faults=True)
    assert result.misses() == []
    assert result.peak > 0.8
    assert len(result.hits) > 100
    assert min(result.counts[name] for name in ("damaged", "evicted_for_size", "evictor_restarts", "restored")) > 0


@pytest.fixture(scope="module")
def vllm(release):
    kind = os.environ.get("TIER_KIND") or ("window" if release_of(release).loses_linear_state else "mamba")
    settings = {"tensor_parallel": 2, "max_context": 4096, "cpu_size": "256Mi", "block_size": None}
    with tempfile.TemporaryDirectory(prefix="disk-", dir=ROOT / ".tools") as name:
        folder = Path(name)
        with soak.serving(release, folder, folder / "tier", 1, models.KINDS[kind], AGE, **settings) as (started,):
            yield started


class Prompt:
    """One block, so that each group has one file, and needs it."""

    def __init__(self, vllm, name):
        self._vllm, geometry, before = vllm, vllm.service.model.geometry, set(vllm.files())
        self._tokens = token_ids(name, geometry.block_tokens + 1, models.VOCABULARY)
        self.computed = self.ask()[0]
        groups = sum(group.count for group in geometry.groups)
        vllm.wait_for("store it", lambda: len(set(vllm.files()) - before) == groups, 10)
        self.files = sorted(set(vllm.files()) - before)

    def ask(self):
        """The answer, and whether it came from a cache."""
        answer = self._vllm.server.complete(self._tokens, 4, **caches.GREEDY)
        return answer.logprobs, bool((answer.usage["prompt_tokens_details"] or {}).get("cached_tokens"))

    def from_disk(self):
        for _step in range(3):
            self._vllm.server.complete([3], 2)
        self._vllm.server.reset(cpu_too=True)
        return self.ask()


def test_the_server_is_as_predicted_and_proves_its_tier(vllm):
    assert check_start(vllm.service, vllm.log(), str) == []
    eviction = vllm.service.eviction(vllm.service.tiers[0], "", str(soak.status_file(vllm)), None)
    prove(proof_of(vllm.service, vllm.server.url, eviction))
    vllm.wait_for("count the restore", lambda: soak.counts([vllm])["restored"], 30)
    assert {path.stat().st_size for path in vllm.files()} == {vllm.service.model.geometry.file_bytes}
    assert "WRONG KV" not in vllm.log()


def test_a_caller_cannot_have_one_prompt_read_anothers_files(vllm):
    tokens = token_ids("guess", vllm.service.model.geometry.block_tokens + 1, models.VOCABULARY)
    for salt in "abc":
        usage = vllm.server.complete(tokens, 2, cache_salt=salt, kv_transfer_params={"tier_proof": "guess"}).usage
        assert not (usage["prompt_tokens_details"] or {}).get("cached_tokens")
        time.sleep(0.3)


HARMS = {
    "flipped": lambda path: soak.flip(path, path.stat().st_size - 1),
    "truncated": lambda path: os.truncate(path, 4096),
    "stripped of its checksum": lambda path: os.removexattr(path, CHECKSUM),
}


@pytest.mark.parametrize("harm", HARMS)
def test_a_damaged_file_is_a_miss_and_is_written_again(vllm, harm):
    prompt = Prompt(vllm, harm)
    assert prompt.from_disk() == (prompt.computed, True)
    HARMS[harm](prompt.files[-1])
    assert prompt.from_disk() == (prompt.computed, False)
    assert prompt.from_disk() == (prompt.computed, True)
    assert f"{prompt.files[-1]} was damaged" in vllm.log()


def test_a_file_of_the_stock_tier_is_read(vllm):
    prompt = Prompt(vllm, "older")
    for path in prompt.files:
        content = path.read_bytes()
        path.unlink()
        path.write_bytes(content)
    assert prompt.from_disk() == (prompt.computed, True)


def test_a_gpu_hit_is_recorded_and_brings_back_a_file_that_has_gone(vllm):
    prompt = Prompt(vllm, "hot")
    gone, kept = prompt.files[:2]
    before = kept.stat()
    gone.unlink()

    def is_back():
        assert prompt.ask()[1]
        return gone.exists() and kept.stat().st_atime_ns > before.st_atime_ns

    vllm.wait_for("write it again", is_back, AGE / 2)
    assert kept.stat().st_mtime_ns == before.st_mtime_ns
    assert prompt.from_disk() == (prompt.computed, True)


def test_no_file_outlives_the_age_limit_whatever_its_hits(vllm):
    assert AGE / 2 < soak.oldest_seconds([vllm], vllm.service.tiers[0].path, 1.2 * AGE) <= AGE
    assert soak.counts([vllm])["evicted_for_age"]
