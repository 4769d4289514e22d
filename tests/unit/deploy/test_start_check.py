"""A server is held to the release that was asked for, and what it does not say never reads as zero."""

from pathlib import Path
from types import SimpleNamespace

import pytest
from traffic_support import metrics_page
from unit.workflows.test_serve import Place, change

from ansible_collections.kvtier.offload.plugins.module_utils._deploy.kserve.image import named_other_release
from ansible_collections.kvtier.offload.plugins.module_utils._deploy.vllm import logs
from ansible_collections.kvtier.offload.plugins.module_utils._deploy.vllm.start_check import OtherRelease, check_start
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.metrics.figures import Window, figures
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.metrics.scrape import parse
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.replay.records import Record, Replay
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.replay.summary import summarise_replays
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.settings.definitions import Settings
from ansible_collections.kvtier.offload.plugins.module_utils._runtime.client.metrics import counters
from ansible_collections.kvtier.offload.plugins.module_utils._runtime.common.errors import UserError
from ansible_collections.kvtier.offload.plugins.module_utils._runtime.common.releases import release_of
from ansible_collections.kvtier.offload.plugins.module_utils._runtime.supervisor import supervisor
from support import service_for

LOG = """\
INFO Initializing a V1 LLM engine (v0.99.0+site) with config: model='m'
INFO GPU KV cache size: 1,000 tokens, Maximum concurrency
INFO Created mmap file /dev/shm/vllm_offload_a-1.mmap (1.07 GB)
INFO Created TieringOffloadingManager with primary tier (lru, 128 chunks) and 2 secondary tier(s)
"""
HITS = 'vllm:prompt_tokens_cached_by_source_total{{engine="0",source="{}"}} {}\n'
PAGE = metrics_page() + HITS.format("host", 3) + HITS.format("disk", 4)
PAGE += "".join(f"# TYPE vllm:{name} x\n" for name in ("kv_offload_store_bytes_total", "kv_offload_load_bytes_total"))
PAGE += "# TYPE vllm:time_to_first_token_seconds histogram\n"


def checked(version="0.99.0", log=LOG, page=PAGE):
    return check_start(service_for(vllm_version=version, cpu_size="1Gi"), log, lambda: page)


def test_another_release_is_an_error_that_names_both():
    assert checked() == []
    with pytest.raises(OtherRelease, match=r"is vLLM 0\.99\.0\+site, but kvtier_vllm_version is 0\.36\.0"):
        checked("0.36.0")


@pytest.mark.parametrize(
    ("old", "new", "difference"),
    [
        ("128 chunks", "32 chunks", "its files are 32 MiB, not 8 MiB"),
        ("128 chunks", "128 slots", "does not show a CPU tier"),
        ("/dev/shm/vllm_offload", "/dev/shm/kv", "does not show a CPU tier in /dev/shm"),
        ("and 2 secondary", "and 1 secondary", "does not show 2 storage tiers"),
        ("Initializing", "Starting", "does not give its version"),
        ('source="disk"', 'source="storage"', 'cached_by_source_total with source="disk"'),
        ("num_preemptions", "preemptions", "no vllm:num_preemptions_total"),
        ("kv_offload_load_bytes", "kv_offload_read_bytes", "no vllm:kv_offload_load_bytes_total"),
    ],
)
def test_an_unknown_release_is_stopped_on_any_difference(old, new, difference):
    with pytest.raises(OtherRelease, match=f"vLLM 0.99.0 is not like .*{difference}"):
        checked(log=LOG.replace(old, new), page=PAGE.replace(old, new))


def test_a_known_release_that_differs_is_only_warned_of():
    log = LOG.replace("0.99.0", "0.36.0")
    assert checked("0.36.0", log, "") == []
    assert "its files are 32 MiB" in checked("0.36.0", log.replace("128 chunks", "32 chunks"), "")[0]
    assert "Check that it is vLLM 0.36.0" in checked("0.36.0", "", "")[0]


def test_a_change_to_a_server_that_fails_the_check_goes_back_or_stops():
    def check():
        raise OtherRelease("It is another.")

    place = Place()
    place.halt = lambda: setattr(place, "serving", False)
    with pytest.raises(UserError, match=r"previous spec is serving again\. It is another"):
        change(place).to({"arm": "new"}, check=check)
    with pytest.raises(OtherRelease):
        change(place).to({"arm": "old"}, check=check)
    assert (place.spec, place.serving) == ({"arm": "old"}, True), "what was serving already is not stopped"
    assert change(place).to({"arm": "old"}, check=check, is_checked=True) == {"changed": False}
    place.serving, place.kept = False, None
    with pytest.raises(OtherRelease):
        change(place).to({"arm": "new"}, check=check, is_checked=True)
    assert not place.serving


@pytest.mark.parametrize(
    ("image", "preset", "asked", "found"),
    [
        (None, "v3-5-0-", "0.36.0", "0.24.0"),
        (None, "v3-5-0-", "0.24.0", None),
        (None, "v3-6-0-", "0.36.0", None),
        ("mirror/vllm/vllm-openai:v0.36.0-cu130", "v3-5-0-", "0.24.0", "0.36.0"),
        ("mirror/vllm/vllm-openai:v0.36.0", "v3-5-0-", "0.36.0", None),
        ("mirror/rhaii/vllm-cuda-rhel9:3.5.0", "v3-5-0-", "0.36.0", None),
    ],
)
def test_an_images_release_is_known_beforehand_only_from_a_name_that_gives_it(image, preset, asked, found):
    presets = [{"metadata": {"name": f"{preset}kserve-config-llm-template", "creationTimestamp": "t"}}]
    cluster = SimpleNamespace(list=lambda *_arguments: presets)
    error = named_other_release(
        SimpleNamespace(settings=Settings(vllm_image=image, vllm_version=asked), cluster=cluster)
    )
    assert f"is vLLM {found}, but kvtier_vllm_version is {asked}" in error if found else not error


def test_a_missing_counter_is_an_error_and_a_missing_source_no_share():
    assert counters(PAGE, release_of("0.32.0")).items() >= {"cpu": 3, "storage": 4}.items()
    assert "cpu" not in counters(PAGE, release_of("0.31.0"))
    renamed = metrics_page(gpu=900_000).replace("local_cache_hit", "device")
    with pytest.raises(UserError, match='source="local_cache_hit"'):
        counters(renamed, release_of("0.24.0"))
    seen = figures(Window("page", page := parse(renamed, "page"), None, None, (page,)))
    assert (seen.prompt_share, seen.turnovers) == (None, None)


def test_troubles_are_counted_in_each_releases_words_and_any_error_in_an_unknown_one():
    log = "WARNING 01-01 Request a: cannot store chunks\nERROR 01-01 Job 1 could not write\n"
    assert logs.troubles(log, release_of("0.26.0")) == {"io_errors": 0, "stores_put_off": 1, "unpinned": 0}
    assert logs.troubles(log, release_of("0.99.0"))["any_errors"] == 1


@pytest.mark.parametrize(
    ("hits", "expected"),
    [({"cpu": 20, "storage": 60}, {"cpu": 0.1, "storage": 0.3}), ({"cpu": 0, "storage": 0}, None), ({}, None)],
)
def test_the_restored_share_is_divided_by_the_tiers_hits_or_not_at_all(hits, expected):
    grown = [{"gpu": 10, "restored": 40, "computed": 50, "preemptions": 0, **hits}]
    replay = Replay("e", 1.0, [Record("c", 0, "ok", 0.5, 0.1, None, 100, 1)], 0, 0, [], grown)
    assert summarise_replays([replay], 0, 0).restored_from == (expected and pytest.approx(expected))


def test_every_part_of_a_split_cpu_tier_is_freed_and_no_other_servers(tmp_path):
    name = f"vllm_offload_{tmp_path.name}-{tmp_path.stat().st_ino}"
    paths = [Path("/dev/shm", name + end) for end in (".mmap", ".mmap.1", ".mmap.12", "-other.mmap")]
    (tmp_path / "0.log").write_text(f"Created mmap file {paths[0]} (2.15 GB)\n")
    try:
        for path in paths:
            path.touch()
        supervisor.free_shared_memory(tmp_path)
        assert [path.exists() for path in paths] == [False, False, False, True]
    finally:
        for path in paths:
            path.unlink(missing_ok=True)
