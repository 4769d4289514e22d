"""The command line."""

from __future__ import annotations

import argparse
import json
import uuid
from dataclasses import dataclass, field
from typing import Any

from vllm_double import VERSION

ROLES = ("kv_producer", "kv_consumer", "kv_both")
SWITCH = {"action": argparse.BooleanOptionalAction, "default": False}


@dataclass
class KVTransferConfig:
    """Its repr is part of the start-up log."""

    kv_connector: str | None = None
    engine_id: str = field(default_factory=lambda: str(uuid.uuid4()))
    kv_buffer_device: str = "cuda"
    kv_buffer_size: float = 1e9
    kv_role: str | None = None
    kv_rank: int | None = None
    kv_parallel_size: int = 1
    kv_ip: str = "127.0.0.1"
    kv_port: int = 14579
    kv_connector_extra_config: dict[str, Any] = field(default_factory=dict)
    kv_connector_module_path: str | None = None
    enable_permute_local_kv: bool = False
    kv_load_failure_policy: str = "fail"


def transfer_config(text: str) -> KVTransferConfig:
    try:
        config = KVTransferConfig(**json.loads(text))
    except (TypeError, ValueError) as error:
        raise argparse.ArgumentTypeError(f"Value {text} cannot be converted: {error}") from None
    if config.kv_role not in (*ROLES, None):
        raise argparse.ArgumentTypeError(f"Unsupported kv_role: {config.kv_role}. Supported roles are {ROLES}")
    if config.kv_connector and not config.kv_role:
        raise argparse.ArgumentTypeError(f"Please specify kv_role when kv_connector is set, one of {ROLES}")
    return config


def share(text: str) -> float:
    if not 0 < float(text) <= 1:
        raise argparse.ArgumentTypeError("Input should be greater than 0 and at most 1")
    return float(text)


# In the order in which vLLM logs them.
FLAGS: dict[str, dict[str, Any]] = {
    "enable_prompt_tokens_details": SWITCH,
    "host": {},
    "port": {"type": int, "default": 8000},
    "uvicorn_log_level": {"default": "info"},
    "disable_uvicorn_access_log": SWITCH,
    "disable_access_log_for_endpoints": {},
    "api_key": {"nargs": "+"},
    "ssl_keyfile": {},
    "ssl_certfile": {},
    "enable_ssl_refresh": SWITCH,
    "model": {},
    "tokenizer": {},
    "trust_remote_code": SWITCH,
    "dtype": {"default": "auto", "choices": ["auto", "bfloat16", "float16", "half"]},
    "seed": {"type": int, "default": 0},
    "revision": {},
    "tokenizer_revision": {},
    "max_model_len": {"type": int},
    "enforce_eager": SWITCH,
    "skip_tokenizer_init": SWITCH,
    "served_model_name": {"nargs": "+"},
    "generation_config": {"default": "auto"},
    "load_format": {"default": "auto"},
    "download_dir": {},
    "tensor_parallel_size": {"type": int, "default": 1},
    "block_size": {"type": int},
    "gpu_memory_utilization": {"type": share, "default": 0.92},
    "kv_cache_memory_bytes": {"type": int},
    "kv_cache_dtype": {"default": "auto", "choices": ["auto", "bfloat16", "float16", "fp8", "fp8_e4m3", "fp8_e5m2"]},
    "num_gpu_blocks_override": {"type": int},
    "enable_prefix_caching": {**SWITCH, "default": None},
    "max_num_batched_tokens": {"type": int},
    "max_num_seqs": {"type": int},
    "kv_transfer_config": {"type": transfer_config},
    "shutdown_timeout": {"type": int, "default": 0},
    "enable_log_requests": SWITCH,
}


def dashed(word: str) -> str:
    name, equals, value = word.partition("=")
    if word == "-tp":
        return "--tensor-parallel-size"
    return name.replace("_", "-") + equals + value if word.startswith("--") else word


def parse(words: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="vllm")
    parser.add_argument("-v", "--version", action="version", version=VERSION)
    serve = parser.add_subparsers(required=True, dest="command").add_parser("serve")
    serve.add_argument("model_tag")
    for name, options in FLAGS.items():
        serve.add_argument(dashed(f"--{name}"), **options)
    arguments = parser.parse_args(map(dashed, words))
    arguments.model = arguments.model_tag
    return arguments


def non_default(arguments: argparse.Namespace) -> dict[str, Any]:
    given = {name: getattr(arguments, name) for name in ("model_tag", *FLAGS)}
    return {name: value for name, value in given.items() if value != FLAGS.get(name, {}).get("default")}
