"""A run's raw results, in its `evidence` folder: one file for each stage, with the inputs that produced it."""

from __future__ import annotations

import hashlib
import json
import secrets
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from ..._inputs.reading import read_json
from ..._inputs.writing import json_text, write_files
from ..._runtime.common.clock import stamp_now
from ..._runtime.common.errors import UserError
from ..._runtime.common.releases import FIRST

FORMAT = 1
ASSESSMENT, BENCHMARK = "assessment", "benchmark"
# What messages call the inputs that are not settings.
_CALLED = {
    "host": "the inventory's host",
    "trace_digest": "the trace's content",
    "weights_revision": "the weights' revision",
    "vllm_build": "the server's vLLM",
    "vllm_image": "the server's image",
    "gpu": "the GPU",
    "file_bytes": "the KV file size (from kvtier_model, kvtier_tensor_parallel, kvtier_kv_cache_dtype and "
    "kvtier_block_size)",
}
# The keys under which releases up to 1.0.0 stored those. They must never be reworded.
_OLD_KEYS = {
    "the inventory's host": "host",
    "the trace's content": "trace_digest",
    "the weights' revision": "weights_revision",
    "the server's vLLM": "vllm_build",
    "the server's image": "vllm_image",
    "the GPU": "gpu",
    "KV file bytes (from kvtier_model, kvtier_tensor_parallel, kvtier_kv_cache_dtype and "
    "kvtier_block_size)": "file_bytes",
}


@dataclass(frozen=True)
class Stage:
    recorded_at: str
    inputs: Mapping[str, Any]
    output: Mapping[str, Any]


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def probe_stage(tier: str) -> str:
    return f"probe-{tier}"


def tuning_stage(tier: str) -> str:
    return f"tuning-{tier}"


def new_run_id() -> str:
    return f"{datetime.now(timezone.utc):%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"


class Run:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def _path(self, stage: str) -> Path:
        return self.folder / "evidence" / f"{stage}.json"

    def read(self, stage: str) -> Stage | None:
        path = self._path(stage)
        if not path.exists():
            return None
        stored = read_json(path)
        if isinstance(stored, dict) and isinstance(stored.get("format"), int) and stored["format"] > FORMAT:
            raise UserError(f"{path} is from a later release of kvtier.offload. Upgrade the collection.")
        if (
            not isinstance(stored, dict)
            or "recorded_at" not in stored
            or any(stored.get(f"{part}_sha256") != digest(stored.get(part)) for part in ("inputs", "output"))
        ):
            raise UserError(f"{path} has been damaged or edited. Restore it, or delete it and run that stage again.")
        inputs = {_OLD_KEYS.get(key, key): value for key, value in stored["inputs"].items()}
        return Stage(stored["recorded_at"], inputs, stored["output"])

    def stages(self, kind: str) -> dict[str, Stage]:
        """Those whose names start with `kind`, by name."""
        names = sorted(path.stem for path in self.folder.glob(f"evidence/{kind}-*.json"))
        return {name: stage for name in names if (stage := self.read(name))}

    def has_measured(self, stage: str, inputs: Mapping[str, Any]) -> bool:
        """Whether a measurement is there to reuse. The keys of `inputs` name what decides it."""
        stored = self.read(stage)
        if stored is None:
            return False
        earlier = {"kvtier_vllm_version": FIRST, "kvtier_file_tier": "stock", **stored.inputs}
        for setting, value in inputs.items():
            if earlier.get(setting, value) != value:
                raise UserError(
                    f"run {self.folder.name} measured {stage} with {_CALLED.get(setting, setting)} = "
                    f"{earlier[setting]}, and it is now {value}. Measurements are never replaced: put it back, or "
                    "choose a new kvtier_run_id."
                )
        return True

    def write(self, stage: str, inputs: Mapping[str, Any], output: Mapping[str, Any], check_mode: bool) -> bool:
        """Whether anything changed."""
        hashes = {"inputs_sha256": digest(inputs), "output_sha256": digest(output)}
        stored = self.read(stage)
        if stored and [digest(stored.inputs), digest(stored.output)] == list(hashes.values()):
            return False
        content = json_text({"format": FORMAT, "stage": stage, **hashes, **asdict(Stage(stamp_now(), inputs, output))})
        path = self._path(stage)
        return bool(write_files(path.parent, {path.name: content}, check_mode))


def latest_run_id(results_dir: Path) -> str:
    files = list(results_dir.glob(f"*/evidence/{ASSESSMENT}.json"))
    if not files:
        raise UserError(f"{results_dir} holds no finished run. Run the assess playbook, or set kvtier_results_dir.")
    return max(files, key=lambda file: file.stat().st_mtime_ns).parents[1].name
