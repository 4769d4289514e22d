"""What a service is rendered as, what is refused, and how a change goes."""

import json
import re
from dataclasses import replace
from types import SimpleNamespace

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.kvtier.offload.plugins.module_utils._deploy.change import Change, Live
from ansible_collections.kvtier.offload.plugins.module_utils._deploy.kserve.manifests import Manifests, for_eval
from ansible_collections.kvtier.offload.plugins.module_utils._deploy.kserve.scheduler import scheduler_config
from ansible_collections.kvtier.offload.plugins.module_utils._deploy.vllm import logs
from ansible_collections.kvtier.offload.plugins.module_utils._deploy.vllm.service import weights_check
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.model import hub
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.settings.definitions import Settings
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.settings.resolve import resolve
from ansible_collections.kvtier.offload.plugins.module_utils._runtime.common.errors import UserError
from ansible_collections.kvtier.offload.plugins.module_utils._workflows.benchmark import plan
from ansible_collections.kvtier.offload.plugins.module_utils._workflows.benchmark.run import (
    Benchmark,
    problems,
    widest_service,
)
from ansible_collections.kvtier.offload.plugins.module_utils._workflows.serve import wanted_service
from support import DATA, ROOT, needs_shared, service_for, through_kserve


def variables_of(spec):
    return {each["name"]: each["value"] for each in spec["template"]["containers"][0]["env"]}


@given(st.lists(st.text("ab {}$()'\"`\\*;#~!é", max_size=12), min_size=1, max_size=4))
def test_any_arguments_survive_the_template_the_kubelet_and_bash(words):
    assert "{{" not in for_eval(words)
    assert through_kserve(for_eval(words)) == words


def test_the_connector_has_every_tier_and_kserve_is_left_nothing_to_get_wrong():
    tiers = [
        {"name": "nvme", "storage_class": "a", "read_threads": 64, "write_threads": 8},
        {"name": "ceph", "storage_class": "b", "shared": True, "size": "3Ti"},
    ]
    service = service_for(tiers=tiers, cpu_size="100Gi", block_size=256, tensor_parallel=4, replicas=2)
    manifests = Manifests(service, "here", "image", ["NVIDIA-H100-80GB-HBM3"])
    spec = manifests.spec()
    words = through_kserve(variables_of(spec)["VLLM_ADDITIONAL_ARGS"])
    extra = json.loads(words[words.index("--kv-transfer-config") + 1])["kv_connector_extra_config"]
    assert (extra["spec_name"], extra["cpu_bytes_to_use"], extra["block_size"]) == (
        "EvictingSpec",
        100 * 2**30,
        256,
    )
    assert [
        (each["root_dir"][:16], each["n_read_threads"], each["n_write_threads"]) for each in extra["secondary_tiers"]
    ] == [
        ("/mnt/kv-cache-0/", 64, 8),
        ("/mnt/kv-cache-1/", 16, 16),
    ]
    local, shared = (each["fileSystem"]["pvc"] for each in spec["kvCacheOffloading"]["secondary"])
    (claim,) = (each for each in manifests.companions() if each["kind"] == "PersistentVolumeClaim")
    assert (local["spec"]["storageClassName"], shared["ref"]["name"]) == ("a", claim["metadata"]["name"])
    assert spec["template"]["volumes"][0]["emptyDir"]["sizeLimit"] == "124Gi"
    assert spec["template"]["containers"][0]["resources"]["limits"] == {"nvidia.com/gpu": "4", "memory": "172Gi"}
    assert variables_of(spec).items() >= {"PYTHONHASHSEED": "0", "VLLM_SERVER_DEV_MODE": "0"}.items()
    assert "NVIDIA-H100-80GB-HBM3" in str(spec["template"]["affinity"])


def test_the_baseline_has_prefix_caching_and_no_connector():
    words = replace(service_for(), arm="none").arguments([])
    assert "--enable-prefix-caching" in words
    assert "--kv-transfer-config" not in words


def test_whatever_changes_the_kv_changes_its_directory():
    variants = [
        {},
        {"model_revision": "b"},
        {"tensor_parallel": 2},
        {"kv_cache_dtype": "fp8"},
        {"weights": "pvc://other"},
    ]
    folders = [service_for(**each).cache_folder("one") for each in variants] + [service_for().cache_folder("two")]
    assert len(set(folders)) == len(folders)
    assert service_for(replicas=3, cpu_size="64Gi").cache_folder("one") == folders[0]


def test_the_scheduler_counts_the_cpu_tier_in_its_own_blocks():
    config = scheduler_config(service_for(cpu_size="64Gi"))
    plugins = {each.get("name", each["type"]): each for each in config["plugins"]}
    assert plugins["cpu-prefixes"]["parameters"]["lruCapacityPerServer"] == 64 * 2**30 // (131072 * 64)
    assert {each["pluginRef"] for each in config["schedulingProfiles"][0]["plugins"]} <= plugins.keys()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"vllm_args": "--kv_offloading_size=64"}, "--kv-offloading-size"),
        ({"vllm_args": ["--kv-transfer-config.kv_role", "x"]}, "CVE-2026-94624"),
        ({"vllm_args": "--no-enable-prefix"}, "prefix caching"),
        ({"vllm_args": "-pp 2"}, "one node"),
        ({"vllm_args": "--api-key hunter2"}, "would leak"),
        ({"vllm_args": ["--max-num-seqs 4"]}, "as one item"),
        ({"vllm_args": ["--chat-template", "a\nb"]}, "line break"),
        ({"vllm_env": {"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"}}, "refuses to offload"),
        ({"vllm_env": "PYTHONHASHSEED=1"}, "It is fixed"),
        ({"vllm_env": {"HF_TOKEN": "hunter2"}}, "stored with the run"),
        ({"vllm_env": {"A": "{{ .Spec }}"}}, "as a template"),
        ({"model": "nvidia/Llama-3_1-Nemotron-Ultra-253B-v1-FP8"}, "kvtier_trust_remote_code"),
        ({"max_context": 200000}, "above the model's own"),
    ],
)
def test_what_vllm_would_reject_ignore_or_leak_is_refused(settings, message):
    (problem,) = problems(service_for(**settings), None)
    assert message in problem
    assert "hunter2" not in problem


@pytest.mark.parametrize("words", ["--hf-overrides {}", "--hf_overrides={}", "--hf-overrides.rope_theta 1"])
def test_a_longer_context_is_let_through_with_an_override_however_that_is_spelt(words):
    assert problems(service_for(max_context=200000, gpu_kv_tokens=300000, vllm_args=words), None) == []


@pytest.mark.parametrize(
    ("words", "needed"), [("--load_format=dummy", False), ("--load-format dummy", False), ("--tokenizer dummy", True)]
)
def test_only_random_weights_need_no_files(words, needed):
    assert weights_check(service_for(vllm_args=words))["needs_weights"] == needed


def test_ordinary_arguments_are_let_through():
    words = "--max-num-seqs 64 --enforce-eager --hf-overrides '{\"a\": 1}' --model-impl vllm --enable-chunked-prefill"
    assert problems(service_for(vllm_args=words, vllm_env={"MAX_TOKENS": 5}), None) == []


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"arms": "cpu+nvem"}, "Did you mean nvme"),
        (
            {"arms": "cpu+s", "tiers": [{"name": "s", "s3": {"endpoint": "http://a", "bucket": "b", "secret": "c"}}]},
            "an S3 tier is never served",
        ),
        ({"tiers": [{"name": "peers", "type": "p2p"}]}, "CVE-2026-94624"),
        ({"block_size": 24}, "not a multiple"),
        ({"weights": "/on/a/host"}, "cannot load weights from there"),
        ({"planned_replicas": 3}, "not measured"),
    ],
)
def test_impossible_configurations_are_refused(settings, message):
    with pytest.raises(UserError, match=message):
        problems(service_for(**settings), None)


@pytest.mark.parametrize("preset", sorted((ROOT / "presets").glob("*.yml")), ids=lambda path: path.stem)
def test_each_preset_can_be_served(preset):
    site = {"kvtier_target": "openshift", "kvtier_vllm_version": "0.27.0" if "qwen" in preset.name else None}
    settings = resolve({**yaml.safe_load(preset.read_text()), **site}, "localhost", True)
    assert problems(widest_service(settings), None) == []


def test_a_cache_is_tied_to_a_commit_and_a_resumed_run_keeps_its_first(monkeypatch):
    monkeypatch.setattr(hub, "commit_of", lambda _repository: "today")
    assert [wanted_service(service_for(arm=arm).settings, print).weights.revision for arm in ("cpu+nvme", "cpu")] == [
        "today",
        None,
    ]
    for earlier, revision in ((None, "today"), ("yesterday", "yesterday")):
        benchmark = SimpleNamespace(_service=service_for())
        Benchmark._pin_weights(benchmark, earlier)
        assert benchmark._service.weights.revision == revision


def test_the_plan_has_every_cell_once_and_its_gpu_hours():
    settings = service_for(concurrency=[16, 32], replicas=[1, 2], repeats=2).settings
    steps = plan.steps_of(settings)
    assert len({step.name for step in steps}) == len(steps) == 2 + 4 * 2 * 2 * 2
    assert [steps[2].arm, steps[18].arm] == ["none", "cpu"]
    done = {step.name for step in steps if step.kind == "calibration" or step.repeat == 1}
    assert f"{8 * (1 + 2) * 8 * 2400 / 3600:.1f} GPU hours" in [*plan.describe(steps, done, settings, 8)][-1]


@needs_shared
def test_real_logs_are_read():
    disk, none = ((DATA / f"h100/arm-{arm}/server.log").read_text() for arm in ("disk", "none"))
    release = service_for().release
    assert logs.build(disk) == release.version
    assert logs.configuration(disk, release) == {
        "gpu_tokens": 192000,
        "cpu_gigabytes": 17.18,
        "cpu_blocks": 16384,
        "file_tiers": 1,
    }
    assert logs.configuration(none, release) == {
        "gpu_tokens": 192000,
        "cpu_gigabytes": None,
        "cpu_blocks": None,
        "file_tiers": None,
    }
    assert logs.troubles(disk, release) == {"io_errors": 0, "stores_put_off": 376, "unpinned": 0}


def test_logs_lose_their_secrets():
    assert not re.search("x{9}", logs.scrub(f"hf_{'x' * 30} Bearer {'x' * 9}.y https://me:{'x' * 9}@index/simple"))


class Place:
    def __init__(self, failing=()):
        self.spec, self.kept, self.serving, self.failing = {"arm": "old"}, None, True, failing
        self.noted = {"current": "of old"}

    def records(self):
        return self.noted

    def keep_records(self, records):
        self.noted = records

    def live(self):
        return Live(self.spec, self.serving, True, 300)

    def previous(self):
        return self.kept

    def keep(self, spec):
        self.kept = spec

    def agrees(self, live, wanted):
        return live == wanted

    def restarts(self, live, wanted):
        return True

    def apply(self, spec):
        self.spec, self.serving = spec, spec["arm"] not in self.failing
        if not self.serving:
            raise UserError("It crashed.")


def change(place, said=None, check_mode=False, opt_in=True):
    return Change(place, Settings(allow_downtime=opt_in), (said if said is not None else []).append, check_mode)


def test_a_production_change_shows_itself_and_waits_for_an_opt_in():
    place, said = Place(), []
    with pytest.raises(UserError, match="kvtier_allow_downtime"):
        change(place, said, opt_in=False).to({"arm": "new"})
    assert "-arm: old\n+arm: new" in said[0]
    assert "about 300 s" in said[1]
    assert change(place, check_mode=True).to({"arm": "new"})["changed"]
    assert (place.spec, place.kept) == ({"arm": "old"}, None)


def test_a_service_that_is_still_starting_is_waited_for_or_needs_an_opt_in_too():
    place = Place()
    place.live = lambda: Live(place.spec, False, True, None, is_starting=True)
    place.restarts = lambda live, wanted: live != wanted
    assert change(place, opt_in=False).to({"arm": "old"}) == {"changed": False}
    with pytest.raises(UserError, match="kvtier_allow_downtime"):
        change(place, opt_in=False).to({"arm": "new"})


def test_a_change_can_be_taken_back_once_and_for_all():
    place = Place()
    change(place).to({"arm": "new"})
    assert [change(place).back()["changed"] for _time in range(2)] == [True, False]
    assert place.spec == {"arm": "old"}


def test_a_failed_change_goes_back_even_after_a_kill():
    place = Place(failing=["new"])
    with pytest.raises(UserError, match="previous spec is serving again"):
        change(place).to({"arm": "new"})
    place.spec, place.serving = {"arm": "new"}, False
    with pytest.raises(UserError, match="previous spec is serving again"):
        change(place).to({"arm": "new"})
    assert (place.spec, place.serving) == ({"arm": "old"}, True)
    assert (place.kept, place.noted["previous"]) == ({"arm": "old"}, "of old")
    place.failing = ["new", "old"]
    with pytest.raises(UserError, match="SERVICE IS DOWN"):
        change(place).to({"arm": "new"})


def test_serve_asks_what_to_serve_and_refuses_a_cpu_tier_on_which_vllm_may_loop():
    with pytest.raises(UserError, match=r"kvtier_arm to one of none, cpu, cpu\+nvme, cpu\+cephfs, or kvtier_run_id"):
        wanted_service(service_for().settings, print)
    with pytest.raises(UserError, match="smaller than the longest prompt's cache, 16 GiB"):
        wanted_service(service_for(arm="cpu", cpu_size="15Gi").settings, print)
    assert wanted_service(service_for(arm="none", cpu_size="15Gi").settings, print).arm == "none"
