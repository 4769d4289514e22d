"""results.json and the reports, as a pure function of a run's evidence."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from .._common.errors import UserError
from .._common.writing import json_text, write_files
from .._measured.results import with_measurements
from .._report import html, markdown
from .._report.content import compose, console_lines
from . import caveats
from .evidence import ASSESSMENT, Run
from .recommendation import recommend
from .schema import SCHEMA, SCHEMA_VERSION


def gather(run: Run) -> dict[str, Any]:
    stage = run.read(ASSESSMENT)
    if stage is None:
        state = "has no finished assessment" if run.folder.is_dir() else "does not exist"
        raise UserError(f"the run {run.folder} {state}. Check kvtier_run_id, or run the assess playbook with that id.")
    settings = stage.inputs["settings"]
    found = {
        **stage.output,
        "arms": [{**arm, "measured": None} for arm in stage.output["arms"]],
        "inputs": settings,
    }
    predicted = {
        "schema_version": SCHEMA_VERSION,
        "run": {"id": settings["kvtier_run_id"], "recorded_at": stage.recorded_at},
        "recommendation": recommend(found),
        **found,
        "warnings": list(caveats.warnings(found)),
        "limits": list(caveats.limits(found)),
    }
    return with_measurements(predicted, run)


def publish(folder: Path, check_mode: bool) -> dict[str, Any]:
    results = gather(Run(folder))
    document = compose(results)
    files = {
        "results.json": json_text(results),
        "results.schema.json": json_text(SCHEMA),
        "report.md": markdown.render(document),
        "report.html": html.render(document),
    }
    written = write_files(folder, files, check_mode)
    return {
        "changed": bool(written),
        "written": written,
        "recommendation": results["recommendation"],
        "report": str(folder / "report.html"),
        "lines": [*console_lines(results), f"Report: {folder / 'report.html'}"],
    }
