"""Runs predictions side by side on the machine's cores, and none twice."""

from __future__ import annotations

import gc
import multiprocessing
import os
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from dataclasses import replace
from itertools import islice
from math import inf, log
from statistics import median
from typing import Any, NamedTuple

from ..._inputs.trace.workload import Workload
from ..._runtime.common.errors import UserError
from ..._runtime.common.processes import die_with_parent
from .configuration import Configuration, Prediction, predict
from .figures import Predicted
from .replay import Load

Task = Callable[[], Any]
_MAX_WORKERS = 8
# A short replay under pressure is chaotic: a step that ends a moment later changes what is evicted, and so the result.
# It is repeated, with the GPU's speed varied by less than any two runs differ, until this many requests were seen.
_SHORT_REQUESTS, _ENOUGH_REQUESTS = 250, 1500
_SPEEDS = [1 + sign * step * 0.002 for step in range(1, 8) for sign in (1, -1)]
# What the workers inherit: tasks hold a whole workload, which is too large to send.
_forked: list[Task] = []


def _work(index: int) -> Any:
    return _forked[index]()


def _results(pool: ProcessPoolExecutor, count: int, on_done: Callable[[], None]) -> list[Any]:
    others = set(multiprocessing.active_children())
    try:
        futures = [pool.submit(_work, index) for index in range(count)]
        for future in as_completed(futures):
            future.result()
            on_done()
        return [future.result() for future in futures]
    except BaseException:
        # Closing the pool would wait for every simulation that is running or queued.
        for worker in set(multiprocessing.active_children()) - others:
            worker.kill()
        raise


def _in_parallel(tasks: Sequence[Task], on_done: Callable[[], None]) -> list[Any]:
    workers = min(len(os.sched_getaffinity(0)), len(tasks), _MAX_WORKERS) if sys.platform == "linux" else 1
    try:
        pool = workers > 1 and ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), die_with_parent)
    except (OSError, NotImplementedError):
        # Some containers have no semaphores.
        pool = False
    if not pool:
        results = []
        for task in tasks:
            results.append(task())
            on_done()
        return results
    _forked[:] = tasks
    # A worker's collector would write to every object of the trace, and so copy it all.
    gc.freeze()
    try:
        with pool:
            return _results(pool, len(tasks), on_done)
    except BrokenProcessPool:
        raise UserError("a simulation was killed, perhaps for lack of memory. Free some, or cut the trace.") from None
    finally:
        gc.unfreeze()
        _forked.clear()


def _most_typical(draws: list[Prediction]) -> Prediction:
    """The one nearest the medians of throughput and TTFT. TTFT varies about twice as much."""
    points = [
        (log(each.summary.requests_per_second or 1e-9), log(each.summary.ttft_mean_seconds or 1e-9) / 2)
        for each in draws
    ]
    middle = [median(axis) for axis in zip(*points)]
    distances = [sum((value - centre) ** 2 for value, centre in zip(point, middle)) for point in points]
    return draws[distances.index(min(distances))]


class _Known(NamedTuple):
    summary: Predicted
    ample_cpu_bytes: float


class Simulator:
    def __init__(self, workload: Workload) -> None:
        self._workload = workload
        self._known: dict[tuple[Configuration, Load], _Known] = {}

    def typical(self, arm: Configuration, load: Load) -> Prediction:
        first = predict(arm, self._workload, load)
        shares, requests = first.summary.prompt_share, len(first.prompts)
        chaotic = shares and requests < _SHORT_REQUESTS and first.summary.reusable_share > shares.gpu + 0.01
        speeds = _SPEEDS[: _ENOUGH_REQUESTS // requests // 2 * 2] if chaotic else []
        others = [predict(replace(arm, costs=arm.costs.slowed(factor)), self._workload, load) for factor in speeds]
        prediction = _most_typical([first, *others])
        self._known[arm, load] = _Known(prediction.summary, inf if others else first.ample_cpu_bytes)
        return prediction

    def _alike(self, arm: Configuration, load: Load) -> _Known | None:
        """A replay that differed only in limits which it never met: on its requests, or on its CPU tier."""
        for (other, its), known in self._known.items():
            if (its.concurrency, its.sample) != (load.concurrency, load.sample):
                continue
            uncut = known.summary.completed < min(its.max_requests, load.max_requests)
            same_load = load == (replace(its, max_requests=load.max_requests) if uncut else its)
            ample = arm.cpu_bytes > known.ample_cpu_bytes
            if same_load and arm == (replace(other, cpu_bytes=arm.cpu_bytes) if ample else other):
                return known
        return None

    def run(self, arm: Configuration, load: Load) -> Predicted:
        known = self._known.get((arm, load)) or self._alike(arm, load)
        if not known:
            prediction = predict(arm, self._workload, load)
            known = _Known(prediction.summary, prediction.ample_cpu_bytes)
        self._known[arm, load] = known
        return known.summary

    def sample(self, arm: Configuration, load: Load) -> Predicted:
        """For a sweep: as `run`, but it ends once each session has been seen enough."""
        return self.run(arm, replace(load, max_requests=min(load.max_requests, max(4000, 20 * load.concurrency))))

    def by_concurrency(self, arm: Configuration, load: Load) -> dict[int, Predicted]:
        """What is known of this configuration with this duration and seed. The longest replays within its cap."""
        found = [
            (other.concurrency, other.max_requests, summary)
            for (known, other), (summary, _ample) in self._known.items()
            if known == arm and replace(other, concurrency=load.concurrency, max_requests=load.max_requests) == load
            if other.max_requests <= load.max_requests
        ]
        return {concurrency: summary for concurrency, _most, summary in sorted(found, key=lambda entry: entry[:2])}

    def gather(self, tasks: Sequence[Task], on_done: Callable[[], None] = lambda: None) -> list[Any]:
        """Each task's result. What they simulated is known here afterwards, and to none of the others before."""
        known = len(self._known)

        def isolated(task: Task) -> Task:
            def run() -> tuple[Any, dict[tuple[Configuration, Load], _Known]]:
                result, learned = task(), dict(islice(self._known.items(), known, None))
                for key in learned:
                    del self._known[key]
                return result, learned

            return run

        outcomes = _in_parallel([isolated(task) for task in tasks], on_done)
        for _result, learned in outcomes:
            self._known.update(learned)
        return [result for result, _learned in outcomes]
