"""Finds which request continues which from counts alone: a turn's prompt is the last one's, its answer and some more.

Strangers' prompts fit each other too, by chance. Chance fits as well backwards in time, and conversations do not, so
the same search on the reversed log tells how much of what was found is chance.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from math import inf

from ..trace.imported import LONGEST_PAUSE
from .call import BLOCK_TOKENS, CLOCK_STEP_SECONDS, Call

# How many unfinished conversations of one user are looked at.
_OPEN = 12
# A user with fewer requests is judged together with the others who have few.
_ENOUGH = 50
# If chance explains this share of a user's links, none is kept: that is a crowd, or a batch job. A session holds no
# strangers, so there less is enough to show that prompts do not grow.
_CHANCE_OF_A_USER, _CHANCE_OF_SESSIONS = 0.6, 0.4
# Of real users, more than the rest come back.
_NEARLY_ALL = 0.9

# Links that look alike: how far back the parent is, how much was added, and whether the cache's count bears it out.
_Kind = tuple[int, int, bool]
_Link = tuple[Call, Call, _Kind]


def _is_borne_out(call: Call, parent: Call) -> bool:
    """The server found the parent's prompt in its cache, and no more than the answer after it."""
    least = parent.input_tokens - 2 * BLOCK_TOKENS
    return bool(call.cached_tokens) and least <= (call.cached_tokens or 0) <= parent.input_tokens + _answer(parent)


def _answer(call: Call) -> int:
    return call.output_tokens or 0


def _links(calls: list[Call], longest_pause: float, is_reversed: bool = False) -> Iterator[_Link]:
    # The requests that nothing continues yet, with their positions and when their answers ended.
    ends: list[tuple[Call, int, float]] = []
    for position, call in enumerate(reversed(calls) if is_reversed else calls):
        start, end = (-call.end, -call.time) if is_reversed else (call.time, call.end)
        best, least = None, inf
        for candidate in ends:
            parent, earlier, ended = candidate
            added = call.input_tokens - parent.input_tokens
            if added < 0 or not -CLOCK_STEP_SECONDS <= start - ended <= longest_pause:
                continue
            # Less than the answer is added where its reasoning is not sent back.
            added = added - _answer(parent) if added >= _answer(parent) else 4 * _answer(parent)
            is_sure = _is_borne_out(call, parent)
            cost = (added + 4 * BLOCK_TOKENS) * (position - earlier) * (0.01 if is_sure else 1)
            if cost < least:
                best, least, kind = candidate, cost, (min(3, position - earlier), added.bit_length(), is_sure)
        if best:
            ends.remove(best)
            yield call, best[0], kind
        ends = [*ends[1 - _OPEN :], (call, position, end)]


def _link_all(groups: list[list[Call]], longest_pause: float, most_chance: float) -> tuple[bool, int]:
    """Whether the links were kept, and the reused tokens that are in doubt."""
    links = [link for calls in groups for link in _links(calls, longest_pause)]
    found: Counter[_Kind] = Counter()
    by_chance: Counter[_Kind] = Counter()
    for _call, parent, kind in links:
        found[kind] += parent.input_tokens
    for calls in groups:
        for _call, parent, kind in _links(calls, longest_pause, is_reversed=True):
            by_chance[kind] += parent.input_tokens
    chance = (found & by_chance).total()
    if len(links) >= _ENOUGH / 2 and chance > most_chance * found.total():
        return False, found.total()
    for call, parent, _kind in links:
        call.parent, call.kept = parent, parent.blocks
        parent.branches += 1
    return True, chance


def _by_identity(calls: list[Call]) -> tuple[list[list[Call]], list[list[Call]]]:
    """Those of each session, and those of each user who names none."""
    sizes = Counter(call.session for call in calls if call.session)
    # LiteLLM makes up a session id for each request that has none. A client's own ids mostly come more than once.
    votes: Counter[int] = Counter()
    for call in calls:
        votes[call.user] += 1 if sizes[call.session] > 1 else -1
    sessions: dict[tuple[int, int], list[Call]] = defaultdict(list)
    users: dict[int, list[Call]] = defaultdict(list)
    for call in calls:
        if sizes[call.session] > 1 or (call.session and votes[call.user] > 0):
            sessions[call.user, call.session].append(call)
        else:
            users[call.user].append(call)
    lone = [user[0] for user in users.values() if len(user) == 1]
    # A user's id may be made up for each request too, and then it sets nobody apart.
    if len(lone) >= _ENOUGH and len(lone) > _NEARLY_ALL * len(users):
        for call in lone:
            del users[call.user]
        for call in lone:
            call.user = 0
        users[0] = sorted(users[0] + lone, key=lambda call: call.time)
    return list(sessions.values()), list(users.values())


def _join(session: list[Call], tally: Counter[str]) -> None:
    """A turn that is shorter than the last has lost some history, but it still waits for that one's answer."""
    for earlier, call in zip(session, session[1:]):
        if call.parent:
            continue
        most = min(call.blocks, earlier.blocks)
        if earlier.end <= call.time + CLOCK_STEP_SECONDS:
            call.parent, call.kept = earlier, min((call.cached_tokens or 0) // BLOCK_TOKENS, most)
            earlier.branches += 1
        tally["doubtful_tokens"] += (most - call.kept) * BLOCK_TOKENS


def _unconfirmed_tokens(calls: list[Call]) -> int:
    """What the server did not find was either evicted, or had changed. After the shortest pauses, eviction is rare."""
    turns = sorted(
        (call for call in calls if call.kept and call.cached_tokens is not None), key=lambda each: each.pause
    )
    if not any(call.cached_tokens for call in calls):
        return 0
    missed = [max(0, call.kept * BLOCK_TOKENS - (call.cached_tokens or 0)) for call in turns]
    quick = len(turns) // 4 + 1
    quickly = sum(missed[:quick]) / max(1, sum(call.kept for call in turns[:quick]) * BLOCK_TOKENS)
    return min(sum(missed), round(quickly * sum(call.kept for call in turns) * BLOCK_TOKENS))


def link_by_growth(calls: list[Call], tally: Counter[str]) -> None:
    """`calls` have no text, and are in time order."""
    for call in calls:
        if call.parent:
            # It named the answer that it continues.
            call.kept = min(call.blocks, call.parent.blocks)
    sessions, users = _by_identity([call for call in calls if not call.parent and not (call.branches and call.offers)])
    is_linked, chance = _link_all(sessions, inf, _CHANCE_OF_SESSIONS)
    if is_linked:
        tally["doubtful_tokens"] += chance
    elif any(call.cached_tokens for session in sessions for call in session):
        tally["not_growing"] += sum(map(len, sessions))
    else:
        tally.update(unlinked=sum(map(len, sessions)), unlinked_tokens=chance)
    for session in sessions:
        _join(session, tally)
    few = [user for user in users if len(user) < _ENOUGH]
    for groups in (few, *([user] for user in users if len(user) >= _ENOUGH)):
        is_linked, chance = _link_all(groups, LONGEST_PAUSE, _CHANCE_OF_A_USER)
        tally["chance_tokens"] += chance
        if not is_linked:
            tally.update(unlinked=sum(map(len, groups)), unlinked_tokens=chance)
    tally["by_session"] += sum(map(len, sessions))
    for user in users:
        tally["by_user" if user[0].user else "by_nothing"] += len(user)
    tally["by_name"] += len(calls) - sum(map(len, sessions + users))
    tally["doubtful_tokens"] += _unconfirmed_tokens(calls)
