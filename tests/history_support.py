"""A known workload played through a plain LRU cache, and what Prometheus would hold of that.

It shares nothing with the fit, which uses a formula. With no scheduler, a request takes a fixed time for each token.
"""

import heapq
import random
from collections import Counter, OrderedDict, defaultdict
from itertools import count

START = 1_793_700_000
_TOKEN_EDGES = [first * 10**power for power in range(6) for first in (1, 2, 5)]
_SECOND_EDGES = [0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 20, 40]


class Lru:
    """Of a prompt's segments. Like vLLM, it evicts a prompt from its end."""

    def __init__(self):
        self.held, self.tokens = OrderedDict(), 0

    def hit(self, segments):
        tokens = 0
        for key, size in segments:
            tokens += self.held.get(key, 0)
            if self.held.get(key, 0) < size:
                break
        return tokens

    def take(self, segments):
        self.tokens -= sum(self.held.pop(key, 0) for key, _size in segments)

    def put(self, segments):
        self.take(segments)
        self.held.update(reversed(segments))
        self.tokens += sum(size for _key, size in segments)

    def trim(self, room):
        while self.tokens > max(0, room):
            key, size = next(iter(self.held.items()))
            cut = min(size, self.tokens - max(0, room))
            self.tokens -= cut
            self.held[key] -= cut
            if cut == size:
                del self.held[key]


class Played:
    """`sessions` has the concurrent sessions of each hour. A tier, if there is one, holds `tier_tokens`."""

    def __init__(self, workload, sessions, gpu_tokens, tier_tokens=0, step=300, seed=1):
        self.workload, self.gpu_tokens, self.tier_tokens = workload, gpu_tokens, tier_tokens
        self.counts, self.rows, self.gpu, self.tier = Counter(), defaultdict(list), Lru(), Lru()
        self.running, self.in_flight, self.seen = Counter(), 0, set()
        # For each hour: prompt tokens, and those of them that had been sent before.
        self.truth = defaultdict(Counter)
        self._chance, self._plays = random.Random(seed), count()
        order = count()
        waiting = [(self._chance.random() * 60, next(order), self._session(n, sessions)) for n in range(max(sessions))]
        heapq.heapify(waiting)
        for sample in range(0, 3600 * len(sessions) + 1, step):
            while waiting[0][0] < sample:
                self.now, _order, session = heapq.heappop(waiting)
                heapq.heappush(waiting, (self.now + next(session), next(order), session))
            self._sample(sample)

    def _session(self, number, sessions):
        while True:
            play, requests = next(self._plays), self._chance.choice(self.workload.conversations)
            # The first starts partway, as in a service that has long been running.
            first = self._chance.randrange(len(requests)) if self.now < 60 else 0
            for turn, request in enumerate(requests[first:]):
                yield request.pause if turn else 0
                if number >= sessions[min(len(sessions) - 1, int(self.now // 3600))]:
                    yield 3600 - self.now % 3600 + self._chance.random() * 60
                    break
                yield from self._serve(request, play)

    def _serve(self, request, play):
        block, shares = self.workload.block_tokens, self.workload.shares_prefixes
        path = enumerate(request.prompt.path())
        segments = [
            ((0 if shares and not n else play + 1, each.first_block), len(each.ids) * block) for n, each in path
        ]
        pinned = [each for each in segments if self.running[each]]
        on_gpu = sum(size for _key, size in pinned) + self.gpu.hit(segments[len(pinned) :])
        cached = max(on_gpu, self.tier.hit(segments))
        self.truth[int(self.now // 3600)].update(
            prompt=request.input_tokens, reusable=sum(size for key, size in segments if key in self.seen)
        )
        self.seen.update(key for key, _size in segments)
        self.gpu.take(segments)
        self.running.update(segments)
        self.in_flight += 1
        self.gpu.trim(self.gpu_tokens - self._used())
        computed = request.input_tokens - cached
        ttft = 0.05 + computed / 20_000
        yield (latency := ttft + 0.015 * request.output_tokens)
        self.in_flight -= 1
        self.running -= Counter(segments)
        self.gpu.put([each for each in segments if not self.running[each]])
        self.tier.put(segments)
        self.tier.trim(self.tier_tokens)
        sources = {"local_cache_hit": on_gpu, "external_kv_transfer": cached - on_gpu, "local_compute": computed}
        for source, tokens in sources.items():
            self.counts["prompt_tokens_by_source_total", ("source", source)] += tokens
        self.counts["prompt_tokens_total",] += request.input_tokens
        self.counts["generation_tokens_total",] += request.output_tokens
        self._observe("request_prompt_tokens", request.input_tokens, _TOKEN_EDGES)
        self._observe("request_prefill_kv_computed_tokens", computed, _TOKEN_EDGES)
        self._observe("time_to_first_token_seconds", ttft, _SECOND_EDGES)
        self._observe("e2e_request_latency_seconds", latency, [])

    def _used(self):
        return sum(size for _key, size in self.running)

    def _observe(self, name, value, edges):
        self.counts[f"{name}_sum",] += value
        self.counts[f"{name}_count",] += 1
        for edge in (*edges, "+Inf"):
            self.counts[f"{name}_bucket", ("le", str(edge))] += value <= float(edge)

    def _sample(self, time):
        gauges = {
            ("kv_cache_usage_perc",): min(1, self._used() / self.gpu_tokens),
            ("num_requests_running",): self.in_flight,
            ("num_requests_waiting",): 0,
            ("num_preemptions_total",): 0,
            ("cache_config_info", ("kv_cache_size_tokens", str(self.gpu_tokens)), ("cache_dtype", "auto")): 1,
        }
        for key, value in {**self.counts, **gauges}.items():
            self.rows[key].append([START + time, str(value)])

    def series(self, **labels):
        labels = {"pod": "vllm-0", "engine": "0", "model_name": "llama", **labels}
        return [
            {"metric": {"__name__": f"vllm:{name}", **labels, **dict(own)}, "values": rows}
            for (name, *own), rows in self.rows.items()
        ]

    def reusable_share(self, hour):
        return self.truth[hour]["reusable"] / self.truth[hour]["prompt"]


def answer(series, **more):
    return {"status": "success", "data": {"resultType": "matrix", "result": series}, **more}


def day(peak):
    """Sessions by the hour. The busiest is hour 5."""
    return [max(1, round(peak * share)) for share in (0.1, 0.15, 0.3, 0.5, 0.75, 1, 0.7, 0.4, 0.2)]
