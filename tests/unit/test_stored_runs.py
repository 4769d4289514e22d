"""Runs that earlier releases stored still open, whole."""

import json
import tarfile

import jsonschema
import pytest

from ansible_collections.kvtier.offload.plugins.module_utils._report.publish import publish
from support import ROOT


def leaves(value, path=()):
    if isinstance(value, (dict, list)):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(item, (*path, key))
    else:
        yield path, value


@pytest.mark.parametrize("archive", sorted((ROOT / "tests/stored").glob("*.tar.gz")), ids=lambda path: path.name)
def test_every_figure_survives(archive, tmp_path):
    with tarfile.open(archive) as stored:
        stored.extractall(tmp_path, filter="data")
    (run,) = tmp_path.iterdir()
    before = json.loads((run / "results.json").read_text())
    publish(run, check_mode=False)
    after, schema = (json.loads((run / name).read_text()) for name in ("results.json", "results.schema.json"))

    jsonschema.validate(before, schema)
    jsonschema.validate(after, schema)
    figures = {path: value for path, value in leaves(before) if not isinstance(value, str)}
    assert figures.items() <= dict(leaves(after)).items()
    assert after["recommendation"]["arm"] == before["recommendation"]["arm"]
    assert before["run"]["id"] in (run / "report.html").read_text()
