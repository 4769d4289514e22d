"""The section from which the retention, security and change reviewers sign off."""

from __future__ import annotations

from collections.abc import Iterator

from ..._inputs.configuration import has_storage, lowest_tier
from ..._inputs.settings.operations import REVIEWS
from ..._runtime.common import words
from ..approval import rules
from ..crossover.figures import StorageTier
from ..results.figures import Results
from .document import Block, Heading, Items, Paragraph, Table

_MET, _UNMET = "Met", "Not met"
# By whether the tier evicts.
_RETENTION = {
    True: "While a server runs, its tier evicts to keep within kvtier_retention_size and kvtier_retention_age, which "
    "counts from when a file was written. A stopped service's files stay until it is purged or removed.",
    False: "vLLM's own tier never deletes them. On OpenShift, the operate playbook enforces kvtier_retention_age and "
    "kvtier_retention_size by restarting the replicas one by one, with a cold cache. A host has no schedule.",
}


def _replication(name: str, tier: StorageTier) -> list[str]:
    if not tier.shared:
        return ["Production replication", "Does not apply", f"Tier {name} is node-local."]
    if not tier.copies:
        return ["Production replication", "Unknown", f"The run could not tell how many copies {name} keeps."]
    copies = f"Tier {name} keeps {tier.copies} {'copy' if tier.copies == 1 else 'copies'}."
    return ["Production replication", _MET if tier.copies >= rules.FEWEST_COPIES else _UNMET, copies]


def _rules(results: Results, arm: str, name: str) -> Table:
    run = rules.verdict(results, arm)
    rows = []
    for rule, own in (
        ("A passing measured run", {"workload": "site"}),
        ("The site's own workload", {"outcome": "pass"}),
    ):
        causes = [f"{each.cause}." for each in rules.shortfalls({**run, **own})]
        rows.append([rule, _UNMET if causes else _MET, " ".join(causes) or f"Run {run['id']}, configuration {arm}."])
    return Table(["Rule", "State", "Why"], [*rows, _replication(name, results.storage_tiers[name])])


def _growth(results: Results, arm: str) -> str:
    advice = results.recommendation
    if results.plans and not results.benchmark:
        return f" The plan is predicted to write {words.size(results.plans[0].written_bytes_per_day)} a day."
    load = (arm, advice.concurrency, advice.replicas)
    entries = (each for each in results.arms if (each.name, each.concurrency, each.replicas) == load)
    storage = next((each.predicted.storage for each in entries if each.predicted), None)
    if not storage or not storage.offered_bytes_per_second:
        return ""
    hourly = 3600 * storage.offered_bytes_per_second / storage.devices
    return f" At concurrency {load[1]}, a volume is predicted to be written about {words.size(hourly)} an hour."


def sign_off(results: Results) -> Iterator[Block]:
    arm = results.recommendation.arm
    yield Heading("Sign-off for production")
    if not arm or not has_storage(arm):
        yield Paragraph(
            "No storage tier is recommended, so there is nothing to sign off. Without one, cached prompt state stays "
            "in the servers' memory, and ends with them. A shared tier in production would need a passing run on this "
            "site's own workload, replication, a retention review, a security review and a change approval."
        )
        return
    name, model = lowest_tier(arm), results.plans[0].model if results.plans else results.model.name
    is_shared = results.tiers[name].shared
    yield Paragraph(
        f"The change: serve {model} on {words.plural(results.recommendation.replicas, 'replica')}, with its KV "
        f"cache in CPU memory and on tier {name}. "
        + (
            "That tier is shared, so production is refused until each rule is met and each review is recorded."
            if is_shared
            else "That tier is node-local, so the reviews are advised, and not enforced."
        )
    )
    yield _rules(results, arm, name)
    yield Heading("For the retention review", 3)
    yield Items(
        [
            "What is kept: the model's state for users' prompts, and for earlier answers within them, in files of "
            f"{words.size(results.geometry.file_bytes)}. Whoever has the files and the weights may recover "
            "much of the text, so class them with the prompts.",
            f"{_RETENTION[results.evicts]}{_growth(results, arm)}",
            "One user's blocks cannot be found. A request for erasure is met by the purge playbook, which stops the "
            "service, erases everything, counts what is left and writes a record. Files are unlinked, not overwritten.",
        ]
    )
    yield Heading("For the security review", 3)
    yield Items(
        [
            "On OpenShift: callers need a token at the gateway; a network policy closes the ways around it; the pods "
            "are restricted and have no API rights; and only the service's namespace can mount the cache.",
            *["The evicting tier is this collection's code, loaded into the vendor's engine."] * results.evicts,
            "Development endpoints are closed. A peer-to-peer tier is always refused (CVE-2026-94624).",
            f"The files have no encryption{' or checksum' * (not results.evicts)} of their own. "
            "kvtier_require_encryption accepts only encrypted storage. Whoever can write to the volume can alter "
            "answers.",
            "Callers of one service share its cache, so timing can show that another has sent the same prefix. Give "
            "each tenant a service, or a secret cache_salt.",
        ]
    )
    yield Heading("For the change approval", 3)
    yield Items(
        [
            "Applying it restarts every replica. A change that fails goes back by itself, and kvtier_service_state: "
            "previous goes back on request.",
            "This run holds for its model, vLLM release, replica count and storage. The audit playbook says when they "
            "have moved enough to repeat it.",
        ]
    )
    yield Table(
        ["Decision", "Name", "Date", "Reference", "Record it in"],
        [[each.name.replace("_", " ").capitalize(), "", "", "", f"kvtier_{each.name}"] for each in REVIEWS],
    )
