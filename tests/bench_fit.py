"""How close a workload that is fitted to metrics comes to the known one that made them."""

import json
import tempfile
import time
from pathlib import Path
from statistics import median

from history_support import Played, answer, day

from ansible_collections.kvtier.offload.plugins.module_utils._inputs.metrics.fit import fit_workload
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.metrics.observation import observe
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.metrics.traffic import traffic_of
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.settings.definitions import checked
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.trace.reader import read_trace
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.trace.synthetic import Figures, synthetic_workload

DATA = Path(__file__).resolve().parents[2] / "shared/data"
CONTEXT = 131_072


def cases():
    """A name, a workload, its peak sessions, and the tokens of its GPU cache and its tier."""

    def made(*figures):
        return synthetic_workload(7, CONTEXT, None, Figures(*figures))

    weka = read_trace(DATA / "traces/weka", CONTEXT, 600)
    yield "agents", made("agent"), 40, 1_500_000, 0
    yield "agents with a tier", made("agent", 12, 20_000, 120), 80, 800_000, 10**7
    yield "chat", made("chat", 8, 4000, 90, 1024), 120, 300_000, 0
    yield "chat, nothing evicted", made("chat", 5, 2500, 15), 30, 3_000_000, 0
    yield "chat, thrashing", made("chat", 6, 6000, 180, 256), 150, 200_000, 0
    yield "long documents, asked about twice", made("agent", 2, 30_000, 30), 30, 1_500_000, 0
    yield "RAG", made("rag"), 60, 400_000, 0
    yield "Weka's agents", weka, 24, 1_200_000, 0
    yield "Weka's agents, thrashing", weka, 40, 1_200_000, 0
    yield "Weka's agents, thrashing badly", weka, 30, 700_000, 0
    yield "Weka's agents with a tier", weka, 32, 1_200_000, 10**7


def observed(played, folder):
    (saved := folder / "query.json").write_text(json.dumps(answer(played.series())))
    observation = observe(checked({"metrics": str(saved)}), None)
    return observation, traffic_of(observation.windows)


def main(folder):
    errors = {"a day": [], "the peak alone": []}
    print("Each is the truth, and then the fit. Hits are those of the fitted workload when it is played in turn.")
    print("workload | from | sessions | reusable | GPU hits | hits with 4 times the cache | CPU seconds")
    for name, workload, sessions, gpu, tier in cases():
        played = Played(workload, day(sessions), gpu, tier)
        observation, peak = observed(played, folder)
        larger = observed(Played(workload, [sessions] * 2, 4 * gpu, step=600), folder)[1].gpu_hit_ratio
        for source, hours in zip(errors, ([traffic_of(each) for _start, each in observation.hours], [])):
            began = time.process_time()
            fit = fit_workload(peak, hours, 42, CONTEXT, {})
            seconds, fitted = time.process_time() - began, synthetic_workload(42, CONTEXT, None, fit.figures)
            same, more = (
                observed(Played(fitted, [fit.sessions[0]] * 2, size, step=600), folder)[1].gpu_hit_ratio
                for size in (gpu, 4 * gpu)
            )
            truth, (best, least, most) = played.reusable_share(5), fit.reusable_share
            print(
                f"{name} | {source} | {sessions}, {fit.sessions[0]} ({fit.sessions[1]} to {fit.sessions[2]}) | "
                f"{truth:.0%}, {best:.0%} ({least:.0%} to {most:.0%}) | {peak.gpu_hit_ratio:.0%}, {same:.0%} | "
                f"{larger:.0%}, {more:.0%} | {seconds:.1f}"
            )
            ratio = max(fit.sessions[0] / sessions, sessions / fit.sessions[0])
            errors[source].append((ratio, abs(best - truth), abs(same - peak.gpu_hit_ratio), abs(more - larger)))
    for source, rows in errors.items():
        ratios, *shares = zip(*rows)
        points = " | ".join(f"{100 * median(each):.0f}, {100 * max(each):.0f} points" for each in shares)
        print(f"median and worst error | {source} | {median(ratios):.2f}, {max(ratios):.2f} times | {points}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
