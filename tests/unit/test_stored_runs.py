"""Runs that earlier releases stored still open, whole."""

import json
import tarfile

import jsonschema
import pytest

from ansible_collections.kvtier.offload.plugins.module_utils._crossover.calibration import read_calibration
from ansible_collections.kvtier.offload.plugins.module_utils._evidence.attempts import calibration_document
from ansible_collections.kvtier.offload.plugins.module_utils._evidence.evidence import Run
from ansible_collections.kvtier.offload.plugins.module_utils._report.publish import publish
from support import ROOT, save, service_for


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


def test_a_stored_calibration_is_still_read_and_still_follows_from_its_evidence(tmp_path):
    run = unpacked(ROOT / "tests/stored/format-1-measured.tar.gz", tmp_path)
    assert calibration_document(Run(run)) == json.loads((run / "calibration.json").read_text())
    assessed = Run(run).read("assessment").inputs
    geometry = service_for(
        model=str(save(run / "config.json", assessed["model_config"])), weights="pvc://a"
    ).model.geometry
    assert read_calibration(run / "calibration.json", None, geometry).document == assessed["calibration"]


@pytest.mark.parametrize("archive", sorted((ROOT / "tests/stored").glob("*.tar.gz")), ids=lambda path: path.name)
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
