"""Writes the files that repeat the settings and the results' schema. A test fails when they are out of date."""

from __future__ import annotations

import re
import textwrap
from pathlib import Path
from typing import Any

import yaml

from ansible_collections.kvtier.offload.plugins.module_utils._analysis.results.figures import schema
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.settings.definitions import (
    ALL,
    GROUPS,
    PREFIX,
)
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.settings.setting import Setting, declared_in
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.settings.site import Current, Node, Observed
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.settings.sizing import GpuFigures
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.settings.tiers import BucketWithKeys, Tier
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.writing import json_text
from ansible_collections.kvtier.offload.tools.module_reference import page
from ansible_collections.kvtier.offload.tools.role_settings import ROLE_SETTINGS

ROOT = Path(__file__).resolve().parents[1]
NOTICE = "Written by `make generate` from plugins/module_utils/_inputs/settings."
INTRODUCTION = """# Settings

Set these as Ansible variables: in an inventory, in a file given with `-e @site.yml`, or as `make assess name=value`.

- Sizes are bytes, or have a unit: `256Gi` and `256 GiB` count in 1024s, `3T` and `3 TB` in 1000s.
- Times are seconds, or have a unit: `800ms`, `30s`, `5m` or `2h`.
- Numbers, booleans and lists may be text, and a choice may be in any letter case.
- A blank value means unset.
- A setting given to `make` stays as it is typed, and beats the same one in `ARGS`, which beats one in the environment.
- Relative paths are relative to where the command was run.
- Any other variable that starts with `kvtier_` is an error. Outputs start with `kvtier_out_`.
"""
_WHY_COMMENTS = """# These are comments, since the collection applies the defaults and must know which you set.
# Set them in your inventory or with -e. One that shows no value is unset. The reference is docs/settings.md."""
_MAPPINGS = {
    "Keys of a tier": (
        Tier,
        "Each item of `kvtier_tiers` is a mapping, such as `{name: nvme, path: /mnt/nvme}`. Its figures come from "
        "exactly one of `path`, `storage_class`, `s3`, `fio_results` and `read_bytes_per_second`.",
    ),
    "Keys of a tier's s3": (BucketWithKeys, "Give either `secret`, or both `access_key` and `secret_key`."),
    "Keys of a GPU": (GpuFigures, "For a GPU that the collection does not know, `kvtier_gpu` is a mapping of these."),
    "Keys of a node": (Node, "Each item of `kvtier_nodes` is a mapping of these."),
    "Keys of today's service": (Current, "`kvtier_current` is a mapping of these."),
    "Keys of what was observed": (
        Observed,
        "They are over all replicas, and the report sets each beside its prediction.",
    ),
}
_KINDS = {
    "str": "text",
    "bool": "true or false",
    "int": "a number",
    "float": "a number",
    "list": "a list",
    "dict": "a mapping",
    **dict.fromkeys(("Bucket", "Current", "Observed"), "a mapping"),
    "float | dict": "a number or a mapping",
    "str | GpuFigures": "text or a mapping",
}
_TRIAL = "model tensor_parallel replicas cpu_size concurrency duration ttft_target allow_shared_load"
_REVIEWS = "retention_review security_review change_approval"
_LIMITS = "retention_age retention_size"
# What each job template, and the workflow, asks at launch. The inventory has the rest.
SURVEYS = {
    "preflight": "provision",
    "provision": "cephfs_copies allow_single_copy allow_disk_wipe",
    "assess": f"run_id {_TRIAL} peak_concurrency gpus_owned",
    "benchmark": f"run_id {_TRIAL} arms repeats",
    "report": "run_id",
    "serve": f"run_id model tensor_parallel replicas cpu_size arm service_name service_state {_LIMITS} {_REVIEWS} "
    "allow_downtime",
    "operate": f"service_name {_LIMITS} retention_mode allow_downtime",
    "audit": "service_name run_id",
    "purge": "service_name allow_purge",
    "teardown": "run_id remove allow_downtime allow_odf_removal",
    "workflow": f"run_id {_TRIAL} repeats planned_replicas service_name retention_age {_REVIEWS}",
}


def _default(setting: Setting) -> str:
    """As YAML on one line, or empty if there is none."""
    written = yaml.safe_dump(setting.default, default_flow_style=True).splitlines()[0]
    return "" if setting.default is None else written


def _kind(setting: Setting) -> str:
    if setting.choices:
        *others, last = (f"`{choice}`" for choice in setting.choices)
        return f"{', '.join(others)} or {last}"
    return _KINDS[setting.annotation.removesuffix(" | None").partition("[")[0]]


def _unlinked(description: str) -> str:
    """For Ansible and surveys, which do not show Markdown's links."""
    return re.sub(r"\[([^]]*)]\(([^)#]*)[^)]*\)", r"\1 (docs/\2)", description)


def _explained(setting: Setting) -> list[str]:
    return [_unlinked(setting.description), f"It takes {_kind(setting)}."]


def _table(title: str, group: type[Any], prefix: str = "", introduction: str = "") -> str:
    rows = ["| Name | Takes | Default | Meaning |", "| --- | --- | --- | --- |"]
    for each in declared_in(group):
        default = "required" if each.is_required else _default(each) and f"`{_default(each)}`"
        rows.append(f"| `{prefix}{each.name}` | {_kind(each)} | {default} | {each.description} |")
    return "\n\n".join(filter(None, [f"\n## {title}", introduction, "\n".join(rows)])) + "\n"


def _option(setting: Setting) -> dict[str, Any]:
    """Ansible checks a role's variables before our parsers see them, so the spec must refuse nothing that they take.

    `int`, `float`, `bool`, `dict` and `choices` refuse a blank answer, and some of them a unit or another letter case.
    `list` answers a mapping with the whole spec in place of our message. With a `default`, 2.16 refuses null as `str`.
    """
    is_text = setting.annotation.removesuffix(" | None") == "str" and setting.name != "model"
    default = [f"The default is `{_default(setting)}`."] if _default(setting) else []
    return {"type": "str" if is_text else "raw", "description": " ".join([*_explained(setting), *default])}


def _argument_spec(role: str) -> str:
    summary = yaml.safe_load((ROOT / "roles" / role / "meta/main.yml").read_text())["galaxy_info"]["description"]
    options = {PREFIX + each.name: _option(each) for each in ROLE_SETTINGS[role]}
    return _yaml({"argument_specs": {"main": {"short_description": summary, "options": options}}})


def _defaults(role: str) -> str:
    entries = [
        textwrap.fill(" ".join(_explained(each)), 118, initial_indent="# ", subsequent_indent="# ")
        + f"\n# {PREFIX}{each.name}: {_default(each)}".rstrip()
        for each in ROLE_SETTINGS[role]
    ]
    return "\n\n".join([f"---\n# {NOTICE}\n{_WHY_COMMENTS}", *entries]) + "\n"


def _question(setting: Setting) -> dict[str, Any]:
    """Text, since a number could be neither blank nor a list. A default would hide the inventory's value."""
    choices = ("false", "true") if setting.annotation == "bool" else setting.choices
    otherwise = f", or else {_default(setting)}" if setting.default not in (None, []) else ""
    description = f"{_unlinked(setting.description)} Leave it blank to use the inventory's value{otherwise}."
    return {
        "variable": PREFIX + setting.name,
        "question_name": PREFIX + setting.name,
        "question_description": description.replace("`", ""),
        "required": False,
        **({"type": "multiplechoice", "choices": list(choices)} if choices else {"type": "text", "max": 1024}),
    }


def _surveys() -> str:
    known = {each.name: each for each in ALL}
    surveys = {
        job: {"name": "", "description": "", "spec": [_question(known[name]) for name in names.split()]}
        for job, names in SURVEYS.items()
    }
    return _yaml({"aap_surveys": surveys})


def _yaml(content: object) -> str:
    return f"---\n# {NOTICE}\n{yaml.dump(content, Dumper=_Dumper, sort_keys=False, width=100)}"


class _Dumper(yaml.SafeDumper):
    """Indents lists, as ansible-lint asks."""

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless=False)


def generated() -> dict[Path, str]:
    tables = [_table(title, settings, PREFIX) for title, settings in GROUPS.items()]
    tables += [_table(title, keys, introduction=text) for title, (keys, text) in _MAPPINGS.items()]
    return {
        ROOT / "docs/settings.md": f"<!-- {NOTICE} -->\n{INTRODUCTION}{''.join(tables)}",
        ROOT / "docs/modules.md": f"<!-- Written by `make generate`. -->\n{page(ROOT / 'plugins/modules')}",
        ROOT / "docs/results.schema.json": json_text(schema()),
        ROOT / "aap/config/surveys.yml": _surveys(),
        **{ROOT / "roles" / role / "meta/argument_specs.yml": _argument_spec(role) for role in ROLE_SETTINGS},
        **{ROOT / "roles" / role / "defaults/main.yml": _defaults(role) for role in ROLE_SETTINGS},
    }


if __name__ == "__main__":
    for path, content in generated().items():
        path.parent.mkdir(exist_ok=True)
        path.write_text(content)
