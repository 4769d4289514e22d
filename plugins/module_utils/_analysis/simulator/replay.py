"""Plays a workload, as a number of sessions or at a rate. Either way, a turn awaits its conversation's answers."""

from __future__ import annotations

import heapq
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import count, cycle, islice

from ..._inputs.trace.workload import Request, Workload
from ..._runtime.client.builtin import IDLE_CAP_SECONDS
from .clock import Action, Clock, Timer
from .job import Job, Jobs

# Enough for steady figures; a light workload on a fast model would otherwise take minutes to simulate.
MAX_REQUESTS = 20_000
# A cache can take many minutes to fill and start thrashing. This is the shortest replay that AgentX allows.
SETTLED_SECONDS = 900


@dataclass(frozen=True)
class Load:
    concurrency: int
    duration: float
    schedule: str
    seed: int
    max_requests: int = MAX_REQUESTS
    # Requests a second for each session, if they arrive at a rate.
    session_rate: float = 0.0
    # As if another trace of the same traffic had been recorded: its conversations are drawn with replacement.
    is_resampled: bool = False
    # Each further sample of the trace has another order, or where the order is kept, starts at another place.
    sample: int = 0

    def pause_before(self, request: Request) -> float:
        return 0.0 if not request.after else request.pause if self.schedule == "agentx" else request.think_time


class _Play:
    """One pass through a conversation, from request `start` on."""

    def __init__(self, number: int, requests: list[Request], start: int) -> None:
        self.number, self.requests, self.start = number, requests, start
        self.unanswered = len(requests) - start
        self.blockers = {i: sum(n >= start for n in requests[i].after) for i in range(start, len(requests))}
        self.followers: dict[int, list[int]] = {}
        for index in self.blockers:
            for earlier in requests[index].after:
                self.followers.setdefault(earlier, []).append(index)

    def warm_up(self) -> list[Request]:
        """The skipped requests whose context the rest continues."""
        continued = {self.requests[index].after[0] for index in self.blockers if self.requests[index].after}
        return [self.requests[index] for index in sorted(continued) if index < self.start]


class Replay:
    def __init__(self, clock: Clock, workload: Workload, jobs: Jobs, load: Load, serve: Callable[[Job], None]) -> None:
        self.began = 0.0
        # Called when the warm-up is over.
        self.on_begin: Action = lambda: None
        self.warm_up_requests = 0
        self.sent: list[Job] = []
        self.answered: list[Job] = []
        self.in_flight = 0
        self._clock, self._workload, self._jobs, self._load, self._serve = clock, workload, jobs, load, serve
        # Mooncake has no conversations to start within, and its reuse depends on its order.
        self._agentx = load.schedule == "agentx" and workload.has_conversations
        self._chance = random.Random(f"{load.seed} {load.sample}" if load.sample else load.seed)
        self._next = self._conversations()
        self._pausing: dict[tuple[_Play, int], Timer] = {}
        self._first_plays: list[_Play] = []

    def _conversations(self) -> Iterator[tuple[int, list[Request]]]:
        """Endless, each with a play number under which nothing is cached yet."""
        order = self._workload.conversations
        if self._load.is_resampled:
            drawn, plays = self._chance.choices(range(len(order)), k=len(order)), [count() for _each in order]
            return ((next(plays[index]), order[index]) for index in cycle(drawn))
        if self._agentx:
            order = sorted(order, key=lambda _requests: self._chance.random())
        skipped = self._chance.randrange(len(order)) if self._load.sample else 0
        return islice(((lap, requests) for lap in count() for requests in order), skipped, None)

    def start(self) -> None:
        for _session in range(self._load.concurrency):
            number, requests = next(self._next)
            start = int(self._chance.random() * len(requests)) if self._agentx else 0
            self._first_plays.append(_Play(number, requests, start))
        for play in self._first_plays:
            for request in play.warm_up():
                self._send(play, request, 1, self._warmed)
        if not self.in_flight:
            self._begin()

    def _send(self, play: _Play, request: Request, output_tokens: int, done: Callable[[Job], None]) -> None:
        job = self._jobs.make(request, play.number, output_tokens, self._clock.now, done)
        self.in_flight += 1
        self.sent.append(job)
        self._serve(job)

    def _warmed(self, _job: Job) -> None:
        self.in_flight -= 1
        if not self.in_flight:
            self._begin()

    def _begin(self) -> None:
        self.began, self.warm_up_requests = self._clock.now, len(self.sent)
        self.on_begin()
        self._clock.stop_at = self.began + self._load.duration
        for play in self._first_plays:
            self._open(play)
        self._skip_idle_time()

    def _open(self, play: _Play) -> None:
        for index, blockers in play.blockers.items():
            if not blockers:
                self._pause(play, index)

    def _pause(self, play: _Play, index: int, seconds: float | None = None) -> None:
        seconds = self._load.pause_before(play.requests[index]) if seconds is None else seconds
        self._pausing[play, index] = self._clock.after(seconds, partial(self._ask, play, index))

    def _ask(self, play: _Play, index: int) -> None:
        self._pausing.pop((play, index), None)
        request = play.requests[index]
        self._send(play, request, request.output_tokens, partial(self._answer, play, index))

    def _answer(self, play: _Play, index: int, job: Job) -> None:
        self.in_flight -= 1
        self.answered.append(job)
        job.forget_prompt()
        if len(self.answered) >= self._load.max_requests:
            self._clock.stop_at = self._clock.now
        play.unanswered -= 1
        for follower in play.followers.get(index, ()):
            play.blockers[follower] -= 1
            if not play.blockers[follower]:
                self._pause(play, follower)
        if not play.unanswered:
            self._ended()
        self._skip_idle_time()

    def _ended(self) -> None:
        self._open(_Play(*next(self._next), start=0))

    def _skip_idle_time(self) -> None:
        if self.in_flight or not self._agentx:
            return
        skipped = min(timer.time for timer in self._pausing.values()) - self._clock.now - IDLE_CAP_SECONDS
        if skipped > 0:
            for (play, index), timer in list(self._pausing.items()):
                timer.cancel()
                self._pause(play, index, timer.time - self._clock.now - skipped)


class Arrivals(Replay):
    """Requests arrive at random. Each is the turn that is due next, or else opens a conversation."""

    def start(self) -> None:
        self._due: list[tuple[float, int, _Play, int]] = []
        self._sessions, self._order = self._load.concurrency, count()
        # Turns go early to make up for those that went late, so that the mean pause is the trace's.
        self._late_seconds = 0.0
        super().start()

    def _begin(self) -> None:
        super()._begin()
        self._await_arrival()

    def _await_arrival(self) -> None:
        self._clock.after(self._chance.expovariate(self._load.concurrency * self._load.session_rate), self._arrive)

    def _arrive(self) -> None:
        now, due = self._clock.now, self._due
        is_due = due and due[0][0] <= now + self._late_seconds / self._load.concurrency
        # Under overload the queue would grow without end. Users who find one this long give up.
        if not is_due and self._sessions < max(256, 8 * self._load.concurrency):
            self._sessions, is_due = self._sessions + 1, True
            self._open(_Play(*next(self._next), start=0))
        if is_due:
            moment, _order, play, index = heapq.heappop(due)
            self._late_seconds = max(0.0, self._late_seconds + now - moment)
            self._ask(play, index)
        self._await_arrival()

    def _pause(self, play: _Play, index: int, seconds: float | None = None) -> None:
        heapq.heappush(
            self._due, (self._clock.now + self._load.pause_before(play.requests[index]), next(self._order), play, index)
        )

    def _ended(self) -> None:
        self._sessions -= 1

    def _skip_idle_time(self) -> None:
        pass


def session_seconds(workload: Workload, load: Load, answer_seconds: Callable[[Request], float]) -> float:
    """How long a conversation lasts for each of its requests. By Little's law, a rate times this is its sessions."""
    lasted = 0.0
    for requests in workload.conversations:
        ends: list[float] = []
        for each in requests:
            ends.append(
                max((ends[n] for n in each.after), default=0.0) + load.pause_before(each) + answer_seconds(each)
            )
        lasted += max(ends)
    return lasted / sum(map(len, workload.conversations))
