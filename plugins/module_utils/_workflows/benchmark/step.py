"""One calibration or trial, from new servers to its raw results."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from ..._analysis.runs.raw_results import Run
from ..._analysis.runs.trial import Asked, Step
from ..._deploy.vllm import logs
from ..._deploy.vllm.service import Service
from ..._deploy.vllm.start_check import OtherRelease, check_start, other_file_size, unlike
from ..._inputs.replay.folder import read_replay
from ..._inputs.typed import plain
from ..._inputs.writing import write_files
from ..._runtime.common.errors import UserError
from ..._runtime.common.retry import retried
from ..._runtime.common.words import hours
from .backend import Backend, Observation
from .plan import grace_of

_LENGTHS = (256, 1024, 4096, 16384, 65536, 131072)
# Room for the answer; and in the CPU tier, for the blocks of other requests.
_ANSWER_TOKENS, _CPU_SHARE = 128, 0.8
_ROOM_POLL_SECONDS = 5
# An outage of a few minutes should not cost a finished trial, and the rest of the night.
_OUTAGE_PAUSES = (5, 30, 60)
# A calibration is given the time that storage this slow would take.
_SLOWEST_BYTES_PER_SECOND = 1e8


def calibration_lengths(service: Service) -> list[tuple[int, int]]:
    """Prefixes that every tier can restore, each with the files that it makes."""
    geometry = service.model.geometry
    cpu_tokens = _CPU_SHARE * service.cpu_tokens
    longest, block = min(geometry.max_context - _ANSWER_TOKENS, cpu_tokens), geometry.block_tokens
    lengths = sorted({int(max(block, min(tokens, longest)) // block * block) for tokens in _LENGTHS})
    if len(lengths) < 2 or lengths[-1] > longest:
        raise UserError("calibration needs room for two prefix lengths. Raise kvtier_cpu_size or kvtier_max_context.")
    return [(tokens, geometry.files_stored(tokens)) for tokens in lengths]


def _asked(service: Service) -> Asked:
    geometry = service.model.geometry
    return Asked(
        gpus=service.gpus,
        cpu_bytes=service.cpu_bytes,
        file_bytes=geometry.file_bytes,
        file_tiers=len(service.tiers),
        max_context=geometry.max_context,
        fp8=geometry.kv_cache_dtype == "fp8",
        gpu_memory_utilization=service.settings.gpu_memory_utilization,
    )


def _traffic(before: list[Observation], after: list[Observation]) -> dict[str, int] | None:
    """Not every release has a metric for a file tier, whose bytes dwarf all else that vLLM reads and writes."""
    if not before or len(before) != len(after) or not all(each.io for each in before + after):
        return None
    fields = {"read_bytes": "rchar", "written_bytes": "wchar"}
    return {
        name: max(0, sum((b.io_bytes(field) or 0) - (a.io_bytes(field) or 0) for a, b in zip(before, after)))
        for name, field in fields.items()
    }


@dataclass
class _Progress:
    before: list[Observation] = field(default_factory=list)
    after: list[Observation] = field(default_factory=list)
    result: dict[str, Any] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=dict)
    error: str | None = None
    other_release: OtherRelease | None = None


@dataclass(frozen=True)
class Runner:
    backend: Backend
    run: Run
    # The configuration and the replicas are each step's own.
    service: Service
    setup: Mapping[str, Any]
    bundle: bytes
    say: Callable[[str], None]

    def _service(self, step: Step) -> Service:
        service = replace(self.service, arm=step.arm, replicas=step.replicas, calibrating=not step.concurrency)
        pair = replace(service, replicas=2)
        is_shared = service.calibrating and any(tier.shared for tier in service.tiers)
        return pair if is_shared and not self.backend.shortage(pair) else service

    def _wait_for_room(self, service: Service) -> None:
        deadline, said = time.monotonic() + service.settings.wait_seconds, None
        while shortage := self.backend.shortage(service):
            if time.monotonic() > deadline:
                raise UserError(shortage)
            if shortage != said:
                self.say(f"Waiting for room. {(said := shortage)}")
            time.sleep(_ROOM_POLL_SECONDS)

    def _job_spec(self, step: Step, service: Service, with_decode: bool) -> dict[str, Any]:
        settings = service.settings
        common = {"model": service.served_name, "vocabulary": service.vocabulary, "timeout": settings.wait_seconds}
        common["vllm_version"] = service.release.version
        if step.concurrency:
            load = {"concurrency": step.concurrency, "duration": settings.duration, "grace": grace_of(settings)}
            rules = {
                "engine": self.setup["engine"],
                "schedule": settings.schedule,
                "seed": settings.seed + step.repeat - 1,
            }
            return {
                "task": "replay",
                **common,
                **load,
                **rules,
                "timeout": settings.wait_seconds + settings.duration,
            }
        return {
            "task": "calibrate",
            **common,
            "tier": next((tier.name for tier in service.tiers), None),
            "lengths": calibration_lengths(service),
            "repeats": settings.calibration_repeats,
            "gpu_tokens": service.model.headroom.kv_tokens,
            "decode": with_decode,
        }

    def _calibration(self, result: Mapping[str, Any], service: Service, started: Mapping[str, Any]) -> dict[str, Any]:
        if len({row["prefix_tokens"] for row in result["ttft"] if row["source"] == "recompute"}) < 2:
            raise UserError("the server's counters did not confirm its timings. Was something else using it?")
        geometry, tokens = service.model.geometry, result["servers"][0]["cache"].get("kv_cache_size_tokens", "")
        identity = {
            "model": service.settings.model,
            "tensor_parallel": geometry.tensor_parallel,
            "kv_cache_dtype": geometry.kv_cache_dtype,
            "gpu": self.setup["gpu"],
            "vllm_version": geometry.vllm_version,
        }
        return {
            **result,
            "identity": identity,
            "gpu_tokens": int(tokens if tokens.isdecimal() else started["gpu_tokens"] or 0) or None,
        }

    def _client(self, step: Step, service: Service, with_decode: bool) -> dict[str, Any]:
        job_spec = self._job_spec(step, service, with_decode)
        if step.concurrency:
            what = f"the replay ({hours(job_spec['duration'])} after warm-up)"
            return self.backend.run_client(job_spec, self.bundle, what, job_spec["duration"] + job_spec["grace"])
        moved = (
            2 * job_spec["repeats"] * sum(files for _tokens, files in job_spec["lengths"]) * _asked(service).file_bytes
        )
        return self.backend.run_client(job_spec, b"", "the calibration", moved / _SLOWEST_BYTES_PER_SECOND)

    def _measure(self, step: Step, service: Service, expected_bytes: float, with_decode: bool) -> _Progress:
        attempt, marks = _Progress(), [time.monotonic()]
        try:
            self._wait_for_room(service)
            self.backend.start(service, expected_bytes)
            marks.append(time.monotonic())
            attempt.before = self.backend.observe()
            for each in attempt.before:
                check_start(service, each.log, self.backend.metrics)
                if service.cpu_bytes and not logs.configuration(each.log, service.release)["cpu_blocks"]:
                    raise UserError(
                        "vLLM's log does not show the tiers that it was asked for, so it would not be valid."
                    )
            result = self._client(step, service, with_decode)
            stored = result.get("proof", {}).get("file_bytes")
            if not service.release.is_known and stored not in (None, service.model.geometry.file_bytes):
                raise unlike(service, [other_file_size(service, stored)])
            attempt.result = result
            marks.append(time.monotonic())
        except UserError as error:
            attempt.error = logs.scrub(str(error))
            attempt.other_release = error if isinstance(error, OtherRelease) else None
        attempt.seconds = dict(zip(("start", "client"), (b - a for a, b in zip(marks, marks[1:]))))
        try:
            attempt.after = retried(self.backend.observe, _OUTAGE_PAUSES, UserError)
        except UserError as error:
            # Without the log, a tier's I/O errors would go unseen.
            attempt.error = attempt.error or f"the servers' logs could not be read: {error}"
            attempt.result = {}
        return attempt

    def __call__(
        self, step: Step, number: int, inputs: Mapping[str, Any], expected_bytes: float, with_decode: bool
    ) -> dict[str, Any]:
        """Its output. A failure is stored too, and the caller goes on, unless it shows another vLLM."""
        service, stage = self._service(step), f"{step.name}.{number}"
        folder = self.run.folder / "evidence" / stage
        try:
            attempt = self._measure(step, service, expected_bytes, with_decode)
            before, after, result = attempt.before, attempt.after, attempt.result
            files = {f"server-{n}.log": logs.shortened(each.log) for n, each in enumerate(after or before)}
            write_files(folder, files | result.pop("files", {}))
            output: dict[str, Any] = {
                **asdict(step),
                "attempt": number,
                "asked": asdict(_asked(service)),
                "error": attempt.error,
                # A long log is rotated, so its start is read early.
                "started": [logs.configuration(each.log, service.release) for each in before],
                "troubles": [logs.troubles(each.log, service.release) for each in after],
                "storage": _traffic(before, after) if service.tiers else None,
                "seconds": attempt.seconds,
            }
            try:
                if result and (len(after) != len(before) or any(each.restarts for each in after)):
                    raise UserError("a server stopped or restarted while it was being measured.")
                if result and step.concurrency:
                    output |= {**result, "replay": plain(read_replay(folder))}
                elif result:
                    output |= self._calibration(result, service, output["started"][0])
            except UserError as error:
                output["error"] = str(error)
            self.run.write(stage, inputs, output, check_mode=False)
        finally:
            retried(self.backend.clear, _OUTAGE_PAUSES, UserError)
        if attempt.other_release:
            raise attempt.other_release
        return output
