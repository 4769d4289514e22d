"""Prints the figures of docs/traffic.md: how well reuse is inferred with no text, and what a million rows cost."""

import csv
import json
import os
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from log_support import AGENT, CHAT, SITES, requests_of, site_log, traffic_of, with_cache

from ansible_collections.kvtier.offload.plugins.module_utils._analysis.assessment.assessment import assess
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.request_log.importer import import_log
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.settings.definitions import Settings
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.settings.resolve import resolve
from ansible_collections.kvtier.offload.plugins.module_utils._runtime.common.errors import UserError

ROWS = 1_000_000
LARGE = [
    replace(AGENT, users=100, conversations=140, rest=4000),
    replace(CHAT, users=2000, conversations=55, rest=10_000),
]


def inferred(folder, rows):
    try:
        found = traffic_of(folder, rows)
    except UserError:
        return f"{'refused':>15}"
    return f"{100 * found.reusable_token_share:8.1f} ±{100 * found.reuse_error:5.1f}"


def accuracy(folder):
    print("Reused tokens, %: the truth, then as inferred without and with cached counts")
    for name, clients in SITES.items():
        (rows, share), (cached, _share) = site_log(clients), site_log(with_cache(clients))
        shown = inferred(folder, rows) + inferred(folder, cached)
        print(f"  {name:40}{100 * share:5.1f}{shown}")


def cost(name, work):
    """In a process of its own. Returns its seconds of CPU."""
    sys.stdout.flush()
    if not (child := os.fork()):
        work()
        os._exit(0)
    _child, status, usage = os.wait4(child, 0)
    if status:
        sys.exit(f"{name} failed")
    print(f"  {name:40}{usage.ru_utime + usage.ru_stime:5.0f} s of CPU {usage.ru_maxrss / 2**20:6.2f} GiB")
    return usage.ru_utime + usage.ru_stime


def write_logs(folder):
    with (folder / "big.jsonl").open("w") as lines, (folder / "big.csv").open("w", newline="") as table:
        writer = csv.writer(table)
        for number, (row, _reusable) in zip(range(ROWS), requests_of(with_cache(LARGE)), strict=False):
            lines.write(json.dumps(row) + "\n")
            writer.writerows([row, row.values()] if number == 0 else [row.values()])
    print(f"{number + 1:,} rows of spend logs")


def parse(path):
    with path.open() as lines:
        for line in lines:
            json.loads(line)


def speed(folder):
    write_logs(folder)
    parsing, trace = cost("only parsing the JSON Lines", lambda: parse(folder / "big.jsonl")), folder / "big.jsonl.gz"
    for name in ("big.jsonl", "big.csv"):
        settings = Settings(request_log=str(folder / name), trace=str(trace))
        seconds = cost(f"importing {name}", lambda settings=settings: import_log(settings, check_mode=False))
        print(f"    {seconds / parsing:.0f} times the parsing")
    given = {
        "trace": str(trace),
        "results_dir": str(folder),
        "run_id": "a",
        "tiers": [],
        "sizing": False,
        "concurrency": 64,
    }
    variables = {f"kvtier_{name}": value for name, value in given.items()}
    cost("assessing it, at one load", lambda: assess(resolve(variables, "localhost", True), check_mode=False))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for part in (accuracy, speed):
            if part.__name__ in (sys.argv[1:] or [part.__name__]):
                part(Path(scratch))
