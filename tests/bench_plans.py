"""Prints how long the search for plans takes, and whether seeds agree. docs/accuracy.md quotes these."""

import json
import os
import sys
import tempfile
from pathlib import Path

import yaml
from bench import BIN, DATA, ROOT, shown, timed, variables

MODELS = ["meta-llama/Llama-3.3-70B-Instruct", "openai/gpt-oss-120b", "meta-llama/Llama-3.1-8B"]


def assessed(folder, case, **more):
    given = yaml.safe_load((DATA / "failing" / case).read_text()) | variables(results_dir=folder, run_id="run", **more)
    command = BIN / "ansible-playbook", ROOT / "playbooks/assess.yml", "-e", json.dumps(given)
    cost = timed(*command, env={"ANSIBLE_CONFIG": str(ROOT / "ansible.cfg")}, watch_memory=True)
    return cost, json.loads((folder / "run/results.json").read_text())


def speed(folder):
    print(f"The search, on {len(os.sched_getaffinity(0))} cores, with Ansible's start-up and the report:")
    without, _results = assessed(folder, "sixteen-gpus.yml", model=MODELS[0], sizing=False, gpus_owned=None)
    for name, models, gpus in (("One model and GPU", MODELS[0], "h100"), ("Three on two", MODELS, ["h100", "h200"])):
        cost, results = assessed(folder, "sixteen-gpus.yml", model=models, gpu=gpus)
        print(
            f"{name}: {results['search']['setups']} set-ups in {shown(cost)} and {cost.peak_bytes / 1e9:.1f} GB, which "
            f"is {cost.seconds / without.seconds:.0f} times as long as with no search.",
            flush=True,
        )


def seeds(folder):
    for seed in (42, 7, 1, 2, 3):
        results = assessed(folder, "seed.yml", seed=seed)[1]
        plan, decision = results["plans"][0], results["recommendation"]["purchase"]["decision"]
        print(f"Seed {seed}: {plan['arm']} on {plan['gpus']} GPUs serves {plan['capacity']}; {decision}.", flush=True)


if __name__ == "__main__":
    if not DATA.is_dir():
        sys.exit("The benchmark needs the cases in ../shared/data.")
    with tempfile.TemporaryDirectory() as scratch:
        for part in (speed, seeds):
            if part.__name__ in sys.argv or len(sys.argv) == 1:
                part(Path(scratch))
