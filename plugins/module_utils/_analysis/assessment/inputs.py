"""Reads and checks everything that an assessment is given, before anything is measured or written."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil
from pathlib import Path

from ..._inputs.fio import figures
from ..._inputs.fio.figures import Storage
from ..._inputs.model.gpus import GPUS_PER_NODE
from ..._inputs.model.model import Model, serving_doubts, size_model
from ..._inputs.model.source import ModelSource, find_model
from ..._inputs.settings.definitions import Settings
from ..._inputs.settings.sizing import MAX_CONCURRENCY
from ..._inputs.trace.load import Load
from ..._inputs.trace.source import workload_for
from ..._inputs.trace.workload import Workload
from ..._runtime.common import words
from ..._runtime.common.errors import UserError, about
from ..crossover.calibration import Calibration, read_calibration
from ..plans.site import node_gpus
from ..plans.space import Variant, require_few_cases, require_small_search, variants
from .sizing import why_unsized

_SHORTEST_USEFUL_CONTEXT = 4096


@dataclass(frozen=True)
class Inputs:
    # The first model and GPU that fit, with the settings as given; and all that the search may try.
    given: Variant
    variants: list[Variant]
    calibration: Calibration | None
    # The tiers that need no probe, and the fio output that they were read from.
    storage: dict[str, Storage]
    recordings: dict[str, dict[str, str]]
    warnings: list[str]

    @property
    def model(self) -> Model:
        return self.given.model

    @cached_property
    def workload(self) -> Workload:
        """Read when first needed, since a trace can be large."""
        return workload_for(self.given.settings, self.model.geometry.max_context)


def with_logged_load(settings: Settings, load: Load | None) -> Settings:
    """A log's busiest hour is the load wherever the user gave none."""
    if not load:
        return settings
    peak = settings.peak_concurrency or load.peak_sessions
    loads = sorted({min(MAX_CONCURRENCY, ceil(peak / part)) for part in (1, 2, 4)})
    is_open = "concurrency" in settings.play.unset and not settings.request_rate
    return replace(settings, peak_concurrency=peak, concurrency=loads if is_open else settings.concurrency)


def model_source(settings: Settings) -> ModelSource:
    if settings.play.models or settings.play.gpus:
        raise UserError("kvtier_model or kvtier_gpu is a list, which only `assess` compares. Give one of each.")
    with about("kvtier_model"):
        return find_model(settings.model)


def sized_model(settings: Settings, source: ModelSource, warnings: list[str]) -> Model:
    serving = {**settings.model_options, "gpu": settings.gpu_spec}
    model = size_model(source, max_context=settings.max_context, **serving)
    while not settings.max_context and not model.headroom.fits:
        if (room := model.headroom.sure_kv_tokens or 0) < _SHORTEST_USEFUL_CONTEXT:
            break
        model = size_model(source, max_context=room // 1024 * 1024, **serving)
    if not settings.max_context and model.geometry.max_context < model.architecture.max_context:
        warnings.append(
            f"The GPU cache may not hold one request of the model's full {model.architecture.max_context:,} tokens, so "
            f"the maximum context was lowered to {model.geometry.max_context:,}. vLLM needs --max-model-len to match."
        )
    model.require_fit()
    warnings += serving_doubts(model)
    if settings.cpu_size < model.geometry.file_bytes:
        raise UserError(
            f"kvtier_cpu_size: {words.size(settings.cpu_size)} is less than one block of "
            f"{words.size(model.geometry.file_bytes)}. Give a unit, as in 256Gi."
        )
    return model


def _check_sizing(settings: Settings, model: Model) -> None:
    owned, gpus = settings.owned, model.geometry.tensor_parallel
    if owned and owned < gpus and (settings.tensor_parallel or not settings.peak_concurrency):
        raise UserError(
            f"kvtier_gpus_owned: one replica takes {gpus} GPUs, which is more than {owned}. Count single GPUs, not "
            "nodes, or lower kvtier_tensor_parallel."
        )
    if settings.nodes and gpus > node_gpus(settings):
        raise UserError(
            f"kvtier_nodes: one replica takes {gpus} GPUs, and no node has more than {node_gpus(settings)}. Lower "
            "kvtier_tensor_parallel, or describe the nodes that you would buy."
        )
    if settings.gpus_owned and not settings.current and (cause := why_unsized(settings)):
        raise UserError(f"kvtier_gpus_owned needs sizing, but {cause}. Change that, or leave it unset.")


def _check_lists(settings: Settings) -> None:
    require_few_cases(settings)
    if cause := why_unsized(settings):
        raise UserError(
            f"comparing several models or GPUs needs sizing, but {cause}. Change that, or give one of each."
        )
    for name in ("calibration", "gpu_kv_tokens"):
        if getattr(settings, name):
            raise UserError(f"kvtier_{name} holds for one model on one GPU. Leave it unset, or give one of each.")


def _as_given(settings: Settings, source: ModelSource, warnings: list[str]) -> Variant:
    """Where the parallelism is open and the usual one will not do, the site's own decides."""
    if settings.tensor_parallel or not (settings.current or settings.nodes or settings.owned):
        return Variant(settings, sized_model(settings, source, warnings))
    widest = min(node_gpus(settings), settings.owned or GPUS_PER_NODE)
    for gpus in (
        None,
        settings.current.tensor_parallel if settings.current else None,
        *(1 << n for n in reversed(range(widest.bit_length()))),
    ):
        with suppress(UserError):
            model = sized_model(tried := replace(settings, tensor_parallel=gpus), source, own := list[str]())
            if model.geometry.tensor_parallel <= widest:
                warnings += own
                return Variant(tried, model)
    return Variant(settings, sized_model(settings, source, warnings))


def _cases(settings: Settings, warnings: list[str]) -> list[Variant]:
    """Those that fit, all with the shortest of their contexts."""
    cases, found, errors = settings.cases(), list[Variant](), list[UserError]()
    if len(cases) > 1:
        _check_lists(settings)
    sources = {name: model_source(case) for name, case in {case.model: case for case in cases}.items()}
    for case in cases:
        try:
            found.append(_as_given(case, sources[case.model], [] if found else warnings))
        except UserError as error:
            errors.append(error)
            warnings.append(f"{case.model} on the {case.gpu_spec.name} is in no plan: {error}")
    if not found:
        raise errors[0]
    first, context = found[0], min(each.model.geometry.max_context for each in found)
    if context < first.model.geometry.max_context:
        warnings.append(
            f"So that all get the same traffic, the maximum context is the shortest one: {context:,} tokens."
        )
        shorter = replace(first.settings, max_context=context)
        found[0] = Variant(shorter, sized_model(shorter, first.model.source, []))
    return found


def read_inputs(settings: Settings) -> Inputs:
    if not settings.tiers and settings.target == "host" and "tiers" in settings.play.unset:
        raise UserError(
            f"kvtier_tiers is not set. Name a directory on {settings.play.host}: [{{name: nvme, path: /mnt}}]"
        )
    warnings: list[str] = []
    cases = _cases(settings, warnings)
    given, model = cases[0], cases[0].model
    _check_sizing(settings, model)
    is_sized = not why_unsized(settings)
    found = variants(given, [(each.settings, each.model.source) for each in cases if is_sized])
    require_small_search(found)
    geometry, calibration = model.geometry, None
    if settings.calibration:
        with about("kvtier_calibration"):
            calibration = read_calibration(Path(settings.calibration), settings.model, geometry)
    storage, recordings = {}, {}
    for tier in settings.tiers:
        name = tier.name
        with about(f"kvtier_tiers: tier {name}"):
            if tier.fio_results:
                recordings[name] = figures.read_recordings(tier.fio_results)
                storage[name] = figures.recorded(recordings[name], geometry.file_bytes)
            elif tier.read_bytes_per_second:
                storage[name] = figures.stated(tier)
    return Inputs(given, found, calibration, storage, recordings, warnings)
