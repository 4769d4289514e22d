"""Writes files so that a kill or a full disk leaves the earlier ones whole."""

from __future__ import annotations

import json
import os
import uuid
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from .._runtime.common.errors import UserError


def json_text(value: object) -> str:
    return json.dumps(value, indent=1, allow_nan=False) + "\n"


def yaml_text(value: Mapping[str, object], is_for_ansible: bool = False) -> str:
    import yaml

    class Dumper(yaml.SafeDumper):
        def ignore_aliases(self, _data: object) -> bool:
            return True

    def text(dumper: yaml.SafeDumper, value: str) -> yaml.Node:
        """Keeps Ansible from running a user's braces as a template."""
        is_template = "{{" in value or "{%" in value
        return (
            dumper.represent_scalar("!unsafe", value) if is_template and is_for_ansible else dumper.represent_str(value)
        )

    Dumper.add_representer(str, text)
    return yaml.dump(dict(value), Dumper=Dumper, sort_keys=False, width=110)


def _holds(path: Path, content: bytes) -> bool:
    return path.is_file() and path.read_bytes() == content


def write_files(folder: Path, files: Mapping[str, str], check_mode: bool = False) -> list[str]:
    """Write those files that differ, and return their names. None is replaced until all are on disk."""
    contents = {name: content.encode(errors="replace") for name, content in files.items()}
    drafts = {name: folder / f".{name}.{uuid.uuid4().hex}.tmp" for name in files}
    new_folders = [path for path in (folder, *folder.parents) if not os.path.lexists(path)]
    try:
        changed = [name for name, content in contents.items() if not _holds(folder / name, content)]
        if changed and not check_mode:
            folder.mkdir(parents=True, exist_ok=True)
            for name in changed:
                with drafts[name].open("xb") as stream:
                    stream.write(contents[name])
                    stream.flush()
                    os.fsync(stream.fileno())
            for name in changed:
                drafts[name].replace(folder / name)
    except OSError as error:
        for remove in [draft.unlink for draft in drafts.values()] + [path.rmdir for path in new_folders]:
            with suppress(OSError):
                remove()
        raise UserError(
            f"cannot write to {folder}: {error.strerror}. Earlier results are untouched. "
            "Make room or fix the permissions there, or set kvtier_results_dir to another place."
        ) from None
    return changed
