"""What an audit does on either target."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeVar

from ..._analysis.approval import rules
from ..._analysis.approval.facts import Facts, drifts
from ..._analysis.finding import Finding, warning
from ..._deploy.cluster.api import Forbidden
from ..._runtime._tier.limits import Eviction
from ..._runtime._tier.status import Status
from ..._runtime.common import words
from ..._runtime.common.objects import dig

T = TypeVar("T")
SERVE, OPERATE = "Run the serve playbook", "Run the operate playbook"


def drift(record: rules.Record, facts: Facts) -> Iterator[Finding]:
    if not record["served"]:
        yield Finding("The service's record is missing", SERVE)
    if dig(record, "run", "facts"):
        yield from rules.since_the_run(record, facts)
    elif record["served"]:
        yield warning("No measured run is on record", "The service was compared with what `serve` last applied")
        for each in drifts(record["served"], facts, "`serve` applied"):
            yield each if each.is_problem else each._replace(fix=f"{SERVE} to record that")


def past_review(record: rules.Record, age: float, fix: str, is_production: bool) -> Iterator[Finding]:
    reviewed = record["reviews"].get("retention_review") and record["settings"].get("retention_age")
    if reviewed and age > reviewed:
        cause = f"Retention keeps blocks for {words.span(age)}, and the review was of {words.span(reviewed)}"
        yield Finding(cause, fix, is_production)


def eviction(server: str, tier: Eviction, status: Status, now: float) -> Iterator[Finding]:
    """`now` is by the server's own clock."""
    where = f"tier {tier.tier} of {server}"
    if status.has_stopped(now):
        since = f"for {words.span(now - status.evicted_at)}" if status.evicted_at else "since the server started"
        error = f" ({status.error})" if status.error else ""
        cause = f"Eviction has stopped in {where}: no turn has succeeded {since}{error}"
        yield Finding(cause, "Cached prompts may outlive their limit. Check the volume, and the server's log")
    if overdue := int(status.counts.get("overdue", 0)):
        cause = f"{words.plural(overdue, 'file')} in {where} had passed the age limit when evicted"
        yield warning(cause, "That happens when the limit is lowered, or the service has been down")
    if damaged := int(status.counts.get("damaged", 0)):
        yield warning(f"{words.plural(damaged, 'file')} in {where} had been damaged", "Check the disks")


def run_checks(
    checks: Mapping[str, Callable[[T], Iterable[Finding]]], service: T, say: Callable[[str], None]
) -> dict[str, Any]:
    """A check that could not be made is a failure, so that a scheduled audit never passes by being blind."""
    findings = []
    for name, check in checks.items():
        try:
            found = list(dict.fromkeys(check(service)))
        except Forbidden as error:
            found = [Finding(f"This could not be checked: {str(error).removesuffix('.')}", "Grant that right")]
        findings += [{"check": name, "failed": bool(each.is_problem), "text": str(each)} for each in found]
        say(f"{'FAIL' if any(each.is_problem for each in found) else 'pass'}  {name}")
        for each in found:
            say(f"        {'' if each.is_problem else 'Note: '}{each}")
    return {"findings": findings, "problems": [each["text"] for each in findings if each["failed"]]}
