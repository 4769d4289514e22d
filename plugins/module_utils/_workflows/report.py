"""Writes results.json, the reports and the files to take away, as a pure function of a run's raw results."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from .._analysis.report import html, markdown
from .._analysis.report.content import compose, console_lines
from .._analysis.report.document import Block, Code, Heading, Paragraph
from .._analysis.report.table import plans_csv
from .._analysis.results.figures import Results, schema
from .._analysis.results.gather import gather, stored_model
from .._analysis.results.paste import to_measure_with
from .._analysis.results.plan_decision import MOST_MEASURED, poc_file, to_measure
from .._analysis.runs.raw_results import ASSESSMENT, Run
from .._deploy import take_away
from .._inputs.settings.definitions import PREFIX, Settings
from .._inputs.settings.setting import read_all
from .._inputs.typed import plain
from .._inputs.writing import json_text, write_files, yaml_text

_SETTINGS, _PLANS = "serve.yml", "plans.csv"
_SHOWN = {
    _SETTINGS: "Settings for the serve playbook",
    take_away.COMMAND: "A vLLM that you start yourself",
    take_away.SERVICE: "An LLMInferenceService",
    take_away.PATCH: "A patch for your own Deployment",
}
# An earlier prediction of the run may have left these.
_OPTIONAL = (*_SHOWN, take_away.STORAGE, _PLANS, *map(poc_file, range(MOST_MEASURED)))


def _configuration(results: Results, run: Run) -> dict[str, str]:
    if not (advised := results.recommendation.settings):
        return {}
    files, stage = {_SETTINGS: yaml_text(advised["variables"], is_for_ansible=True)}, run.read(ASSESSMENT)
    settings = read_all(Settings, advised["variables"], PREFIX)
    model = stage and stored_model(stage, settings)
    return files | (take_away.files(settings, model) if model else {})


def _section(results: Results, files: Mapping[str, str]) -> Iterator[Block]:
    if not files:
        return
    yield Heading("Configuration to take away")
    basis = "was measured" if results.benchmark else "is a prediction, so measure it before you rely on it"
    yield Paragraph(
        f"This configuration {basis}. Each form is also a file in this run's folder. Check the names of paths and "
        "storage classes, and where the weights come from."
    )
    for name in (name for name in _SHOWN if name in files):
        yield Heading(f"{_SHOWN[name]}: {name}", 3)
        yield Code(files[name].rstrip())


def _plans(results: Results) -> dict[str, str]:
    if not results.plans:
        return {}
    measured = [results.plans[place] for place in to_measure(results) if results.plans[place].capacity]
    pocs = {
        poc_file(number): yaml_text(to_measure_with(results, plan), is_for_ansible=True)
        for number, plan in enumerate(measured)
    }
    return {_PLANS: plans_csv(results.plans), **pocs}


def publish(folder: Path, check_mode: bool) -> dict[str, Any]:
    results = gather(run := Run(folder))
    configuration = _configuration(results, run)
    document = compose(results, list(_section(results, configuration)))
    files = {
        "results.json": json_text(plain(results)),
        "results.schema.json": json_text(schema()),
        "report.md": markdown.render(document),
        "report.html": html.render(document),
        **configuration,
        **_plans(results),
    }
    written = write_files(folder, files, check_mode)
    outdated = [name for name in _OPTIONAL if name not in files and (folder / name).is_file()]
    for name in () if check_mode else outdated:
        (folder / name).unlink()
    return {
        "changed": bool(written or outdated),
        "written": written,
        "recommendation": plain(results.recommendation),
        "report": str(folder / "report.html"),
        "lines": [*console_lines(results), f"Report: {folder / 'report.html'}"],
    }
