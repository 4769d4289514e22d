"""A measured run, made up, for the tests of what rests on one; and real Prometheus."""

import json
import socket
import subprocess
from contextlib import contextmanager, suppress
from dataclasses import asdict
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

from cluster_support import eventually
from unit.analysis.test_verdict import PROOF, trial

from ansible_collections.kvtier.offload.plugins.module_utils._analysis.assessment.assessment import assess
from ansible_collections.kvtier.offload.plugins.module_utils._analysis.runs.raw_results import Run
from ansible_collections.kvtier.offload.plugins.module_utils._analysis.runs.trial import Step
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.settings.definitions import BENCHMARKED
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.settings.resolve import resolve
from support import FAST_TIER, save

CEPHFS = {"name": "cephfs", "storage_class": "kvtier-cephfs", "shared": True}
REVIEWS = {name: f"ticket {name}-1" for name in ("retention_review", "security_review", "change_approval")}


def settings_of(**given):
    return resolve({f"kvtier_{name}": value for name, value in {"target": "openshift", **given}.items()}, "host", True)


def made_up_run(folder, image, is_faster=True, whose="site", **given):
    """cpu+cephfs on two replicas. It is assessed on user-supplied figures, which are then put down to the class."""
    given = {
        "results_dir": str(folder.parent),
        "run_id": folder.name,
        "concurrency": 2,
        "duration": 5,
        "sizing": False,
        "replicas": 2,
        **given,
    }
    given |= {"ttft_target": 10, "inter_token_target": "50ms"}
    stated = {**FAST_TIER, "name": "cephfs", "shared": True}
    assess(settings_of(**given, tiers=[stated]), check_mode=False)
    run, settings = Run(folder), settings_of(**given, tiers=[CEPHFS])
    stage = run.read("assessment")
    stage.inputs["settings"] |= settings.variables(["tiers"])
    stage.output["tiers"]["cephfs"] |= {"copies": 3, "crossover_tokens_p99": 16}
    stage.output["trace"]["workload"] = whose
    run.write("assessment", stage.inputs, stage.output, False)
    steps = {Step("none", 2, 2): (1, 9), Step("cpu+cephfs", 2, 2): (4, 2) if is_faster else (0.5, 20)}
    for step, speed in steps.items():
        run.write(f"{step.name}.1", {}, trial(step, *speed), False)
    calibration = trial(Step("cpu+cephfs", 1), 0, 0, replay=None)
    run.write("calibration-cpu+cephfs.1", {}, {**calibration, "proof": PROOF}, False)
    setup = {"engine": "aiperf", "vllm": "0.24.0", "image": image, "gpu": "H100", "routing": "", "warnings": []}
    inputs = {"settings": settings.variables(each.name for each in BENCHMARKED)}
    run.write("benchmark", inputs, {"steps": list(map(asdict, steps)), "setup": setup}, False)
    return run


@contextmanager
def running_prometheus(folder, configuration):
    """Gives a function that asks its API."""

    def ask(path, **parameters):
        url = f"http://{listen}/api/v1/{path}?{urlencode(parameters)}"
        with build_opener(ProxyHandler({})).open(url, timeout=30) as reply:
            return json.load(reply)["data"]

    def answers():
        assert process.poll() is None
        with suppress(OSError):
            return ask("query", query="1")
        return None

    with socket.create_server(("127.0.0.1", 0)) as free:
        listen = f"127.0.0.1:{free.getsockname()[1]}"
    save(folder / "config.yml", configuration)
    options = ["--config.file=config.yml", "--storage.tsdb.path=data", f"--web.listen-address={listen}"]
    with subprocess.Popen(["prometheus", "--log.level=warn", *options], cwd=folder) as process:
        try:
            eventually(answers)
            yield ask
        finally:
            process.terminate()
