"""What earlier releases stored still opens, whole."""

import json
import tarfile
from dataclasses import replace

import jsonschema
import pytest

from ansible_collections.kvtier.offload.plugins.module_utils._analysis.assessment.inputs import read_inputs
from ansible_collections.kvtier.offload.plugins.module_utils._analysis.crossover.calibration import read_calibration
from ansible_collections.kvtier.offload.plugins.module_utils._analysis.results.gather import gather
from ansible_collections.kvtier.offload.plugins.module_utils._analysis.runs.attempts import (
    as_measured,
    calibration_document,
)
from ansible_collections.kvtier.offload.plugins.module_utils._analysis.runs.raw_results import Run
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.settings.resolve import resolve
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.trace.profile import Profile
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.trace.reader import read_trace
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.typed import plain
from ansible_collections.kvtier.offload.plugins.module_utils._runtime.common.errors import UserError
from ansible_collections.kvtier.offload.plugins.module_utils._workflows.assess import _probe
from ansible_collections.kvtier.offload.plugins.module_utils._workflows.report import publish
from support import ROOT, save, service_for

STORED = ROOT / "tests/stored"


def leaves(value, path=()):
    if isinstance(value, (dict, list)):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(item, (*path, key))
    else:
        yield path, value


def unpacked(archive, folder):
    with tarfile.open(archive) as stored:
        stored.extractall(folder, filter="data")
    (run,) = folder.iterdir()
    return run


@pytest.mark.parametrize("name", ["format-1-measured", "1.0.0-measured"])
def test_a_stored_calibration_is_still_read_and_still_follows_from_its_evidence(name, tmp_path):
    run = unpacked(STORED / f"{name}.tar.gz", tmp_path)
    assert calibration_document(Run(run)) == json.loads((run / "calibration.json").read_text())
    assessed = Run(run).read("assessment").inputs
    geometry = service_for(
        model=str(save(run / "config.json", assessed["model_config"])), weights="pvc://a"
    ).model.geometry
    calibration = read_calibration(run / "calibration.json", None, geometry)
    assert (calibration.document, calibration.warnings) == (assessed["calibration"], [])


def test_a_stored_calibration_file_still_calibrates(tmp_path):
    config = Run(unpacked(STORED / "1.0.0-measured.tar.gz", tmp_path)).read("assessment").inputs["model_config"]
    path = STORED / "1.0.0-calibration.json"
    given = {"model": str(save(tmp_path / "model/config.json", config)), "weights": "pvc://a", "calibration": str(path)}
    calibration, stored = read_inputs(service_for(**given).settings).calibration, json.loads(path.read_text())
    assert sorted(map(str, calibration.document["ttft"])) == sorted(map(str, stored["ttft"]))
    assert calibration.document["decode"] == stored["decode"]


def test_a_stored_run_whose_workload_was_shrunk_says_so_in_its_headline(tmp_path):
    run = Run(unpacked(STORED / "1.0.0-assessed.tar.gz", tmp_path))
    stage = run.read("assessment")
    stage.output["trace"]["notes"].append("The synthetic workload was shrunk to fit a context of 40,960 tokens.")
    run.write("assessment", stage.inputs, stage.output, False)
    assert "shrunk from a mean of 50,600 tokens" in gather(run).recommendation.headline


def test_a_stored_trace_is_still_read():
    trace = plain(Profile(read_trace(STORED / "1.0.0-trace.jsonl.gz", 8192, None)).describe())
    names = ("format", "requests", "conversations", "distinct_blocks", "mean_pause_seconds", "mean_input_tokens")
    assert [trace[name] for name in names] == ["imported", 12, 4, 50, 15, 258]


def test_a_run_from_before_releases_could_be_chosen_resumes_as_the_first_and_as_no_other(tmp_path):
    run = unpacked(STORED / "1.0.0-measured.tar.gz", tmp_path)
    variables = Run(run).read("assessment").inputs["settings"] | {"kvtier_max_context": None}

    def resumed(**more):
        return as_measured(
            replace(resolve(variables | more, "localhost", True), results_dir=str(run.parent), run_id=run.name)
        )

    assert resumed().calibration == str(run / "calibration.json")
    with pytest.raises(UserError, match=r"kvtier_vllm_version = 0\.24\.0, and it is now 0\.25\.0"):
        resumed(kvtier_vllm_version="0.25.0")


@pytest.mark.parametrize(
    ("stage", "key", "words"),
    [
        ("trial", "gpu", "the GPU = NVIDIA H100"),
        ("trial", "host", "the inventory's host = localhost"),
        ("trial", "trace_digest", "the trace's content"),
        ("trial", "weights_revision", "the weights' revision"),
        ("trial", "vllm_build", "the server's vLLM = 0.24.0"),
        ("trial", "vllm_image", "the server's image"),
        ("probe", "file_bytes", "the KV file size .* = 16384"),
        ("probe", "host", "the inventory's host"),
    ],
)
def test_what_was_stored_under_a_phrase_still_keeps_a_run_from_resuming_on_something_else(stage, key, words, tmp_path):
    run = Run(unpacked(STORED / "1.0.0-measured.tar.gz", tmp_path))
    with pytest.raises(UserError, match=words):
        run.has_measured(next(iter(run.stages(stage))), {key: "another"})


def test_a_stored_probe_is_compared_on_every_input_that_it_has(tmp_path):
    run = unpacked(STORED / "1.0.0-measured.tar.gz", tmp_path)
    settings = resolve(Run(run).read("assessment").inputs["settings"], "localhost", True)
    stored = Run(run).read("probe-nvme").inputs
    assert _probe(settings, settings.tiers[0], 16384)["inputs"] == {**stored, "kvtier_vllm_version": "0.24.0"}


@pytest.mark.parametrize("archive", sorted(STORED.glob("*.tar.gz")), ids=lambda path: path.name)
def test_every_figure_survives(archive, tmp_path):
    run = unpacked(archive, tmp_path)
    before = json.loads((run / "results.json").read_text())
    publish(run, check_mode=False)
    after, schema = (json.loads((run / name).read_text()) for name in ("results.json", "results.schema.json"))

    jsonschema.validate(before, schema)
    jsonschema.validate(after, schema)
    figures = {path: value for path, value in leaves(before) if not isinstance(value, str)}
    assert figures.items() <= dict(leaves(after)).items()
    assert after["recommendation"]["arm"] == before["recommendation"]["arm"]
    assert before["run"]["id"] in (run / "report.html").read_text()
