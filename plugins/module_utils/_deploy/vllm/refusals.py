"""Settings that vLLM would reject, silently ignore or leak. They are refused before any GPU is taken."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from ipaddress import ip_address

from ..._runtime._tier.limits import KEPT_SHARE
from ..._runtime.common import words
from ..._runtime.common.releases import EVICTING, cannot_offload, wrong_answers
from ..._runtime.common.vllm import PEER_TO_PEER, flag_of, flag_value
from .service import Service

_OFFLOAD = "Choose the tiers with kvtier_arm, kvtier_cpu_size, kvtier_block_size and kvtier_tiers"
_ONE_NODE = "A replica is one engine on one node: use kvtier_tensor_parallel and kvtier_replicas"
_SECRET = "vLLM logs its arguments, so that would leak"
_NO_CACHE = "Offload needs prefix caching, and every configuration has it"
_DEVELOPMENT = "Development endpoints run code, and are open only during calibration"
EXPOSING_FLAGS = {
    "--allowed-local-media-path": "It lets callers read the server's files",
    "--enable-log-requests": "It can put prompts into logs, beyond the reach of retention and purge",
    "--profiler-config": _DEVELOPMENT,
}
EXPOSING_VARIABLES = {
    "VLLM_SERVER_DEV_MODE": _DEVELOPMENT,
    "VLLM_TORCH_PROFILER_DIR": _DEVELOPMENT,
    "VLLM_ALLOW_RUNTIME_LORA_UPDATING": "It lets callers load code or weights into the server",
    **dict.fromkeys(("VLLM_P2P_SIDE_CHANNEL_HOST", "VLLM_P2P_SIDE_CHANNEL_PORT"), PEER_TO_PEER),
}
_SHORTEST_KEY = 16
_FLAGS = {
    "--kv-transfer-config": f"{_OFFLOAD}. {PEER_TO_PEER}",
    "--kv-offloading-size": _OFFLOAD,
    "--kv-offloading-backend": _OFFLOAD,
    "--block-size": "It changes the GPU's blocks, and so every size here. kvtier_block_size sets the files'",
    "--model": "Use kvtier_model or kvtier_weights",
    "--revision": "Use kvtier_model_revision",
    "--served-model-name": "Use kvtier_served_name",
    "--max-model-len": "Use kvtier_max_context",
    "--gpu-memory-utilization": "Use kvtier_gpu_memory_utilization",
    "--kv-cache-dtype": "Use kvtier_kv_cache_dtype",
    "--trust-remote-code": "Use kvtier_trust_remote_code",
    "--disable-log-stats": "It removes the counters that every figure and alert needs",
    "--host": "Use kvtier_listen",
    "--port": "Use kvtier_port",
    "--config": "What it sets could not be checked. Give those arguments themselves",
    **dict.fromkeys(("--enable-prefix-caching", "--no-enable-prefix-caching"), _NO_CACHE),
    **dict.fromkeys(("--tensor-parallel-size", "--pipeline-parallel-size", "--data-parallel-size"), _ONE_NODE),
    **dict.fromkeys(("-tp", "-pp", "-dp", "--nnodes"), _ONE_NODE),
    **dict.fromkeys(("--api-key", "--hf-token"), _SECRET),
    **EXPOSING_FLAGS,
}
_VARIABLES = {
    "PYTHONHASHSEED": "It is fixed, so that replicas name their blocks alike",
    **EXPOSING_VARIABLES,
    "VLLM_LOGGING_LEVEL": "It is fixed: only the log shows the tiers, and more would show prompts",
    "VLLM_ADDITIONAL_ARGS": "Use kvtier_vllm_args",
    "CUDA_VISIBLE_DEVICES": "Free GPUs are chosen for you",
    "NVIDIA_VISIBLE_DEVICES": "Free GPUs are chosen for you",
}
_SECRET_NAME = re.compile(r"(^|_)(TOKEN|KEY|SECRET|PASSWORD)$")
# Their configuration classes come with the checkpoint, not with vLLM.
_REMOTE_CODE = ("nemotron-nas",)


def _arguments(service: Service) -> Iterator[str]:
    for word in service.settings.vllm_args:
        flag = flag_of(word)
        # vLLM takes any start of a flag that is unambiguous.
        starts = [name for name in _FLAGS if len(flag) > 3 and flag.startswith("--") and name.startswith(flag)]
        if managed := flag if flag in _FLAGS else next(iter(starts), None):
            yield f"kvtier_vllm_args has {managed}. {_FLAGS[managed]}."
        elif word.startswith("--") and " " in word.partition("=")[0]:
            yield f"kvtier_vllm_args has {flag} and its value as one item. Make them two, or join them with =."
        if re.search(r"[\r\n]", word):
            yield "kvtier_vllm_args has a line break, after which KServe would drop everything. Put it on one line."


def _environment(service: Service) -> Iterator[str]:
    for name, value in service.settings.vllm_env.items():
        if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
            yield "kvtier_vllm_env has a name that no variable can have. Use letters, digits and underscores."
        elif name in _VARIABLES:
            yield f"kvtier_vllm_env has {name}. {_VARIABLES[name]}."
        elif _SECRET_NAME.search(name):
            yield f"kvtier_vllm_env has {name}, and is stored with the run. Pass HF_TOKEN in the environment instead."
        elif name.endswith("ALLOC_CONF") and "expandable_segments:true" in value.lower() and service.cpu_bytes:
            yield f"kvtier_vllm_env: with expandable_segments in {name}, vLLM refuses to offload. Remove it."
        elif "{{" in value and service.settings.target == "openshift":
            yield f"kvtier_vllm_env: KServe would run the braces in {name} as a template. Put a space between them."


def _model(service: Service) -> Iterator[str]:
    model, settings = service.model, service.settings
    if model.source.config.get("model_type") in _REMOTE_CODE and not settings.trust_remote_code:
        yield f"{model.source.name} runs code from its checkpoint. Review that, and set kvtier_trust_remote_code."
    if service.cpu_bytes and model.geometry.offload_corrupts and not settings.vllm_has_mamba_fix:
        yield f"{wrong_answers(service.release.version)} Or serve the configuration none, which does not offload."
    if service.cpu_bytes and not model.geometry.can_offload:
        yield f"{cannot_offload(service.release.version)} Or serve the configuration none, which does not offload."
    longest = model.architecture.max_context
    if model.geometry.max_context > longest and not flag_value(settings.vllm_args, "--hf-overrides"):
        yield f"kvtier_max_context is above the model's own {longest:,} tokens, which vLLM refuses. Lower it."


def _file_tier(service: Service) -> Iterator[str]:
    if not service.evicts:
        return
    if service.release.version not in EVICTING:
        yield (
            f"The evicting tier runs on vLLM {words.series(EVICTING)}, not {service.release.version}. Run one of "
            "those, or set kvtier_file_tier to stock."
        )
    size, longest = service.settings.retention_size, service.model.geometry.longest_prompt_bytes
    if size and KEPT_SHARE * size < longest:
        yield (
            f"kvtier_retention_size is {words.size(size)}, so the tier could not keep the longest prompt's cache. "
            f"Give {words.size(1.05 * longest / KEPT_SHARE)} or more, or lower kvtier_max_context."
        )


def refusals(service: Service) -> list[str]:
    return list(dict.fromkeys([*_arguments(service), *_environment(service), *_model(service), *_file_tier(service)]))


def is_loopback(address: str) -> bool:
    with suppress(ValueError):
        return ip_address(address).is_loopback
    return address == "localhost"


def exposures(listen: str, api_key: str | None, is_production: bool) -> Iterator[str]:
    """Of a server on a host, which has no gateway in front of it."""
    if is_loopback(listen):
        return
    if is_production:
        yield (
            f"kvtier_listen is {listen}, and vLLM's key guards only some routes and travels in the clear. In "
            "production, listen on 127.0.0.1, behind a proxy that has TLS and authentication."
        )
    elif len(api_key or "") < _SHORTEST_KEY:
        yield (
            f"kvtier_listen is {listen}, so others could use the model and probe its cache. Put a key of "
            f"{_SHORTEST_KEY} characters or more in the environment variable VLLM_API_KEY, or listen on 127.0.0.1."
        )


def small_cpu_tier(service: Service) -> Iterator[str]:
    longest = service.model.geometry.longest_prompt_bytes
    if 0 < service.cpu_bytes < longest:
        yield (
            f"The CPU tier is smaller than the longest prompt's cache, {words.size(longest)}. vLLM cannot restore such "
            "a prompt, and may loop on its reads, so `serve` refuses it. Raise kvtier_cpu_size, or lower "
            "kvtier_max_context."
        )


def doubts(service: Service) -> Iterator[str]:
    if service.weights.scheme == "hf" and service.settings.target == "openshift":
        yield (
            f"Every new pod downloads the weights, about {words.size(service.model.checkpoint_bytes)}, to its "
            "node's disk. Put them on a PVC, and set kvtier_weights to pvc://name/folder."
        )
