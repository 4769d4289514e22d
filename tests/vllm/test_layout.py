"""Real vLLM takes the arguments that we render, builds our tiers from them, and lays its cache out as we predict."""

import json
import subprocess
from dataclasses import asdict
from pathlib import Path

import pytest

from ansible_collections.kvtier.offload.plugins.module_utils._deploy.kserve.manifests import for_eval
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.model.architecture import read_architecture
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.model.planner import can_split
from ansible_collections.kvtier.offload.plugins.module_utils._runtime.common.errors import UserError
from ansible_collections.kvtier.offload.plugins.module_utils._runtime.common.releases import release_of
from ansible_collections.kvtier.offload.tests.vllm import models, running
from support import DATA, LLAMA, needs_shared, service_for, through_kserve

OWN = {"llama": LLAMA, **models.KINDS}


def published():
    """Each config that we size, with the most GPUs of one node that it splits over."""
    for path in sorted([*DATA.glob("model-configs/*.json"), *DATA.glob("models/*/config.json")]):
        try:
            architecture = read_architecture(json.loads(path.read_text()))
        except UserError:
            continue
        # vLLM can read this family's config only with code from the checkpoint.
        if architecture.name != "DeciLMForCausalLM":
            name = path.parent.name if path.name == "config.json" else path.stem
            yield name, path, max(gpus for gpus in (2, 4, 8) if can_split(architecture, gpus))


PUBLISHED = {name: (path, gpus) for name, path, gpus in published()}


@pytest.fixture(scope="module")
def ask(release, tmp_path_factory):
    log = tmp_path_factory.mktemp("ask") / "vllm.log"
    with (
        log.open("w") as errors,
        subprocess.Popen(
            [running.program(release, "python"), Path(__file__).with_name("ask_vllm.py")],
            env=running.environment(service_for(vllm_version=release), KV_GIB=16),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            text=True,
        ) as process,
    ):

        def answer(**question):
            print(json.dumps(question), file=process.stdin, flush=True)
            # Before it takes its standard output for the answers, vLLM logs there.
            line = next((line for line in process.stdout if line.startswith("{")), None)
            assert line, log.read_text()[-3000:]
            return json.loads(line)

        yield answer


def linked(name, folder):
    """A model's folder, with the published files where they are."""
    config, _gpus = PUBLISHED[name]
    folder.mkdir()
    (folder / "config.json").symlink_to(config)
    for beside in config.parent.glob("hf_quant_config.json"):
        (folder / beside.name).symlink_to(beside)
    return folder


def check(ask, release, model, gpus, file_blocks=1, **settings):
    given = {
        "vllm_version": release,
        "model": str(model),
        "weights": "pvc://weights",
        "tensor_parallel": gpus,
        "gpu_kv_tokens": 32768,
        "max_context": 8192,
        "vllm_args": "--skip-tokenizer-init --language-model-only",
        **settings,
    }
    if file_blocks > 1:
        given["block_size"] = file_blocks * service_for(**given).model.geometry.block_tokens
    geometry = service_for(**given).model.geometry
    # Small, since vLLM writes to all of it, but with room for a file that is larger than we think.
    service = service_for(**given, cpu_size=max(2**24, 5 * geometry.file_bytes // 2))
    roots = [model.parent / "it's a $(tier)", model.parent / "{{shared}}"]
    arguments = through_kserve(for_eval(service.arguments(list(map(str, roots)))))
    found = ask(
        architecture=service.model.architecture.name,
        environment=service.environment(""),
        arguments=[str(model), "--tensor-parallel-size", str(gpus), *arguments],
    )
    if not geometry.can_offload:
        assert "assert isinstance(kv_cache_spec, FullAttentionSpec)" in found["error"]
        return
    assert "error" not in found, found["error"]
    assert found == {
        "version": release,
        "prefix_caching": True,
        "step_tokens": geometry.step_tokens,
        "tiers": ["FileSystemTierManager"] * 2,
        "groups": [{**asdict(each), "block_tokens": each.block_tokens // file_blocks} for each in geometry.groups],
        "blocks_per_file": geometry.blocks_per_file,
        "file_bytes": geometry.file_bytes,
        "cpu_files": service.cpu_bytes // geometry.file_bytes,
    }
    assert [len(list(root.glob("*/config.json"))) for root in roots] == [1, 1]


@pytest.mark.parametrize("name", OWN)
@pytest.mark.parametrize(("gpus", "dtype", "file_blocks"), [(1, "auto", 1), (2, "fp8", 1), (2, "auto", 4)])
def test_each_kind_of_cache(ask, release, name, gpus, dtype, file_blocks, tmp_path):
    check(ask, release, models.write(OWN[name], tmp_path / "model"), gpus, file_blocks, kv_cache_dtype=dtype)


@pytest.mark.parametrize("name", models.FAMILIES)
@pytest.mark.parametrize("gpus", [1, 2])
def test_each_family(ask, release, name, gpus, tmp_path):
    model, (architecture,) = models.write(models.FAMILIES[name], tmp_path), models.FAMILIES[name]["architectures"]
    if architecture not in release_of(release).dropped:
        check(ask, release, models.write(models.FAMILIES[name], tmp_path / "model"), gpus)
        return
    assert "error" in ask(architecture=architecture, environment={}, arguments=[str(model), "--skip-tokenizer-init"])
    with pytest.raises(UserError, match="no longer runs"):
        check(ask, release, model, gpus)


@needs_shared
@pytest.mark.parametrize(("name", "gpus"), [(name, n) for name in PUBLISHED for n in (1, PUBLISHED[name][1])])
def test_published_model(ask, release, name, gpus, tmp_path):
    check(ask, release, linked(name, tmp_path / "model"), gpus)


@needs_shared
@pytest.mark.parametrize(
    "name", ["Qwen--Qwen3.6-35B-A3B", "deepseek-ai--DeepSeek-V3", "google--gemma-4-31B-it", "openai--gpt-oss-120b"]
)
def test_published_model_with_fp8_and_longer_files(ask, release, name, tmp_path):
    # On 8 GPUs, Gemma 4's layers have blocks of one length, without which some releases take no block size.
    check(ask, release, linked(name, tmp_path / "model"), 8, 2, kv_cache_dtype="fp8")
