"""The evicting tier's files, limits and metrics, on a real disk. tests/vllm/test_tier.py has it inside vLLM."""

import errno
import hashlib
import os
import random
import signal
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from cluster_support import eventually
from prometheus_client.parser import text_string_to_metric_families

from ansible_collections.kvtier.offload.plugins.module_utils._runtime._tier import series
from ansible_collections.kvtier.offload.plugins.module_utils._runtime._tier.blocks import Blocks
from ansible_collections.kvtier.offload.plugins.module_utils._runtime._tier.evictor import HAND, Evictor
from ansible_collections.kvtier.offload.plugins.module_utils._runtime._tier.exporter import Exporter
from ansible_collections.kvtier.offload.plugins.module_utils._runtime._tier.layout import rotated_tiers
from ansible_collections.kvtier.offload.plugins.module_utils._runtime._tier.limits import Eviction, default_limit
from ansible_collections.kvtier.offload.plugins.module_utils._runtime._tier.status import Status
from ansible_collections.kvtier.offload.plugins.module_utils._runtime._tier.sums import sums
from ansible_collections.kvtier.offload.plugins.module_utils._runtime.common.errors import UserError

MODEL, SIZE, DAY = f"model-{'0' * 16}", 4096, 86400
CONTENT = memoryview(bytes(range(256)) * 16)


def eviction(folder, files=None, age=DAY):
    return Eviction("disk", str(folder), str(folder / "status"), age, files and files * SIZE, None)


def path_of(folder, number, model=MODEL):
    name = hashlib.sha256(b"%d" % number).hexdigest()
    return folder / model / "m_0123_r0" / name[:3] / f"{name[3:5]}_g0" / f"{name}.bin"


def lay(path, idle=0, age=0):
    """Sparse, so that it costs the disk nothing."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()
    os.truncate(path, SIZE)
    os.utime(path, (time.time() - idle, time.time() - age))
    return path


def held(folder):
    return set(folder.rglob("*.bin"))


def one_round(evictor):
    turns = [evictor.turn()]
    while not turns[-1].pause_seconds:
        turns.append(evictor.turn())
    return turns


def test_the_limit_is_the_users_within_the_volume_or_else_leaves_room():
    def limit(size, volume):
        return Eviction("", "", "", 1, size, volume).limit(filesystem_bytes=1000)

    assert [limit(None, None), limit(None, 100), limit(95, 100), limit(500, 100), limit(None, 5000)] == [
        800,
        80,
        95,
        100,
        800,
    ]
    assert default_limit(2**40) == int(0.8 * 2**40)


@pytest.mark.parametrize("servers", [1, 3])
def test_servers_that_write_what_they_earn_keep_the_limit_and_the_recent_files(tmp_path, servers):
    chance, evictors = random.Random(servers), [Evictor(eviction(tmp_path, 800), SIZE, f"{n}") for n in range(servers)]
    earned, written, counts = dict.fromkeys(evictors, 0), [], []
    for evictor in evictors:
        one_round(evictor)
    while len(written) < 2400:
        evictor = chance.choice(evictors)
        earned[evictor] += evictor.turn().earned_bytes
        while earned[evictor] >= SIZE:
            earned[evictor] -= SIZE
            written.append(lay(path_of(tmp_path, len(written))))
        counts.append(sum(map(os.path.exists, written)))
    assert 0.8 * 800 < max(counts) <= 800
    assert set(written[-500:]) <= held(tmp_path)


def test_the_least_recently_used_go_first_across_models_and_generations_with_their_folders(tmp_path):
    models = (f"{MODEL}/gen-1700000000", f"model-{'1' * 16}-0")
    hot = {lay(path_of(tmp_path, n, models[n % 2]), idle=5, age=5000) for n in range(100)}
    for n in range(100, 1500):
        lay(path_of(tmp_path, n, models[n % 2]), idle=1000 + n, age=3000)
    turns = one_round(Evictor(eviction(tmp_path, 1000), SIZE, "a"))
    left = held(tmp_path)
    assert hot <= left
    assert 700 < len(left) <= 800
    assert sum(turn.counts.get("evicted_for_size", 0) for turn in turns) == 1500 - len(left)
    assert [path for path in tmp_path.rglob("*") if path.is_dir() and not any(path.iterdir())] == []


def test_an_evictor_that_starts_takes_nothing_from_a_tier_with_room(tmp_path):
    files = {lay(path_of(tmp_path, n)) for n in range(250)}
    for first in sorted(int(path.parents[1].name, 16) for path in files)[::50]:
        (tmp_path / HAND).write_text(f"[{first}, {{}}]")
        one_round(Evictor(eviction(tmp_path, 500), SIZE, "a"))
    assert held(tmp_path) == files


def test_age_counts_from_writing_and_a_draft_is_left_to_its_writer_for_a_while(tmp_path):
    ages = {"new": 0.8 * DAY, "due": 0.95 * DAY, "overdue": 2 * DAY, "of a wrong clock": -2 * DAY}
    files = {name: lay(path_of(tmp_path, n), age=age) for n, (name, age) in enumerate(ages.items())}
    files |= {f"draft of {age} s": lay(Path(f"{files['new']}_{age}.tmp"), age=age) for age in (60, 900)}
    turns = one_round(Evictor(eviction(tmp_path), SIZE, "a"))
    assert [name for name, path in files.items() if path.exists()] == ["new", "draft of 60 s"]
    assert sum(turn.counts.get("overdue", 0) for turn in turns) == 1


def test_it_touches_only_block_files_in_model_folders_and_follows_no_link(tmp_path):
    volume, block = tmp_path / "volume", path_of(tmp_path / "volume", 0)
    outside = lay(path_of(tmp_path / "outside", 1), age=9 * DAY)
    others = [block.with_name("notes.bin"), block.parents[2] / "config.json", path_of(volume, 2, "theirs"), outside]
    for path in (block, *others):
        lay(path, age=9 * DAY)
    links = {
        volume / f"model-{'1' * 16}": outside.parents[3],
        block.parents[3] / "linked_r0": outside.parents[2],
        block.parents[2] / outside.parents[1].name: outside.parents[1],
        block.parents[1] / "00_g7": outside.parent,
        block.with_name(outside.name): outside,
    }
    for link, target in links.items():
        link.symlink_to(target)
    evictor = Evictor(eviction(volume), SIZE, "a")
    # The first round guesses folders' names, and the later ones list them.
    turns = [*one_round(evictor), evictor.turn()]
    assert not block.exists()
    assert [path for path in (*others, *links) if not path.exists()] == []
    assert [turn.error for turn in turns if turn.error] == []


@pytest.mark.parametrize("scarce", ["bytes", "inodes"])
def test_it_gives_way_when_others_leave_the_filesystem_short(tmp_path, monkeypatch, scarce):
    for n in range(600):
        lay(path_of(tmp_path, n))

    def usage(_path):
        blocks, inodes = (1000 - len(held(tmp_path)), 10**6) if scarce == "bytes" else (10**6, 0)
        inodes = inodes or 2000 - len(list(tmp_path.rglob("*")))
        totals = (6000, 10**6) if scarce == "bytes" else (10**6, 10_000)
        return os.statvfs_result((SIZE, SIZE, totals[0], blocks, blocks, totals[1], inodes, inodes, 0, 255))

    monkeypatch.setattr(os, "statvfs", usage)
    one_round(evictor := Evictor(eviction(tmp_path), SIZE, "a"))
    for _turn in range(6):
        evictor.turn()
    after = usage(None)
    assert min(after.f_bavail / after.f_blocks, after.f_favail / after.f_files) >= 0.1
    assert len(held(tmp_path)) > 150


@pytest.mark.parametrize("content", [b"", b"\0" * 9, b"[1]", b'["a", {}]', b'[5, {"a": "b"}]', b"[5, 6]"])
def test_a_damaged_hand_is_written_anew(tmp_path, content):
    (tmp_path / HAND).write_bytes(content)
    first, second = (Evictor(eviction(tmp_path, 1000), SIZE, name).turn() for name in "ab")
    assert (second.hand - first.hand, second.ahead_bytes) == (1 / 4096, first.ahead_bytes / 2)


@contextmanager
def tier(folder, files=None):
    blocks = Blocks(eviction(folder, files), SIZE, sums, is_direct=False)
    try:
        eventually(lambda: blocks.keep(str(path_of(folder, -1)), CONTENT, 0) is not None)
        yield blocks
    finally:
        blocks.budget.close()


def test_any_flipped_bit_and_any_file_in_anothers_place_is_a_miss(tmp_path):
    chance, into, path = random.Random(1), memoryview(bytearray(SIZE)), path_of(tmp_path, 0)
    with tier(tmp_path) as blocks:
        for _attempt in range(50):
            assert blocks.keep(str(path), CONTENT, 0) == SIZE
            assert (blocks.read(str(path), into), into) == (True, CONTENT)
            damaged = bytearray(CONTENT)
            damaged[chance.randrange(SIZE)] ^= 1 << chance.randrange(8)
            path.write_bytes(damaged)
            assert (blocks.read(str(path), into), path.exists()) == (False, False)
        path_of(tmp_path, -1).replace(path)
        assert not blocks.read(str(path), into)


def fail(code):
    def call(*_arguments):
        raise OSError(code, os.strerror(code))

    return call


def test_a_file_that_cannot_be_read_is_a_miss_and_is_written_again(tmp_path, monkeypatch):
    with tier(tmp_path) as blocks:
        monkeypatch.setattr(os, "readv", fail(errno.EIO))
        assert not blocks.read(str(path_of(tmp_path, -1)), memoryview(bytearray(SIZE)))
        assert blocks.keep(str(path_of(tmp_path, -1)), CONTENT, 0) == SIZE


def test_a_failed_write_leaves_nothing_and_a_filesystem_with_no_attributes_is_refused(tmp_path, monkeypatch):
    with tier(tmp_path) as blocks:
        monkeypatch.setattr(os, "setxattr", fail(errno.ENOSPC))
        assert blocks.keep(str(path_of(tmp_path, 0)), CONTENT, 0) is None
        assert list(tmp_path.rglob("*.bin*")) == [path_of(tmp_path, -1)]
    monkeypatch.setattr(os, "getxattr", fail(errno.ENOTSUP))
    with pytest.raises(UserError, match=r"no extended attributes.*kvtier_file_tier to stock"):
        Blocks(eviction(tmp_path), SIZE, sums, is_direct=False)


def evictor_of(folder):
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if f'"{folder}"' in (process / "cmdline").read_text():
                return int(process.name)
    return None


def test_a_frozen_evictor_costs_stores_and_not_the_limit_and_a_killed_one_comes_back(tmp_path):
    with tier(tmp_path, files=100) as blocks:
        os.kill(frozen := evictor_of(tmp_path), signal.SIGSTOP)
        kept = [blocks.keep(str(path_of(tmp_path, n)), CONTENT, 0) for n in range(300)]
        assert kept.count(None) > 290
        eventually(lambda: Status.read(tmp_path / "status").counts.get("skipped") == kept.count(None))
        os.kill(frozen, signal.SIGKILL)
        eventually(lambda: blocks.keep(str(path_of(tmp_path, 300)), CONTENT, 0))
        eventually(lambda: Status.read(tmp_path / "status").counts.get("evictor_restarts"))
    eventually(lambda: not evictor_of(tmp_path))


def test_the_exporter_gives_every_series_of_an_evicting_tier_which_retention_leaves_alone(tmp_path):
    tiers = [{"name": "stock", "path": "/a"}, {"name": "disk", "path": "/b", "status": str(tmp_path / "status")}]
    job_spec = {"service": "s", "file_bytes": SIZE, "tiers": tiers}

    def samples():
        families = text_string_to_metric_families(Exporter(job_spec, tmp_path, tmp_path).metrics())
        ours = (each for family in families for each in family.samples if each.labels["tier"] == "disk")
        return {(each.name, each.labels.get("reason") or each.labels.get("le")): each.value for each in ours}

    assert samples()[series.EVICTION_SUCCESS.name, None] == 0
    assert Status.read(tmp_path / "status").has_stopped(time.time())
    counts = {"evicted_for_size": 3, "idle_0": 1, "idle_2": 2, "idle_seconds": 99, "damaged": 4}
    Status(1234, 100, 90, None, counts).save(tiers[1]["status"])
    found = samples()
    assert {name.removesuffix("_bucket") for name, _label in found} >= {each.name for each in series.EVICTING}
    assert [found[f"{series.EVICTED_IDLE.name}_bucket", edge] for edge in ("10", "30", "60", "+Inf")] == [1, 1, 3, 3]
    assert (found[series.EVICTED.name, "size"], found[series.DAMAGED.name, None]) == (3, 4)
    assert rotated_tiers(job_spec) == tiers[:1]


def _flipped(content, chance):
    """Top bits too, since two of those cancel in any one sum."""
    for word in chance.sample(range(len(content) // 8), chance.randint(1, 3)):
        content[8 * word + 7] ^= chance.choice([128, 1 << chance.randrange(8)])


def _rows_traded(content, chance):
    one, other = (slice(4096 * row, 4096 * row + 4096) for row in chance.sample(range(3), 2))
    content[one], content[other] = content[other], content[one]


def _words_traded(content, chance):
    one, other = (slice(8 * word, 8 * word + 8) for word in chance.sample(range(len(content) // 8), 2))
    content[one], content[other] = content[other], content[one]


def _zeroed(content, chance):
    start = 512 * chance.randrange(len(content) // 512)
    content[start : start + 512] = bytes(512)


@pytest.mark.parametrize("harm", [_flipped, _rows_traded, _words_traded, _zeroed])
def test_the_checksum_sees_what_disks_and_memory_do_to_a_file(harm):
    chance = random.Random(1)
    sound = chance.randbytes(3 * 4096 + 512)
    for _trial in range(500):
        harm(harmed := bytearray(sound), chance)
        assert sums(memoryview(harmed)) != sums(memoryview(sound))
