"""A shared volume's generations, and the erasing of a whole volume."""

from __future__ import annotations

import json
import os
import secrets
import sys
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from .._probe.pod import FAILURE, pack
from . import tree
from .layout import MODEL_FOLDER, began

_TRASH = "trash-"
_CONFIG = "config.json"


def unused(root: int, oldest_in_use: Mapping[str, int]) -> Iterator[tuple[str, ...]]:
    """The paths of retired models and past generations. A model with 0 as its oldest is in unknown use."""
    for model in sorted(tree.names_in(root)):
        if model.startswith(_TRASH) or (MODEL_FOLDER.fullmatch(model) and model not in oldest_in_use):
            yield (model,)
        elif oldest_in_use.get(model) and tree.is_folder(root, model):
            with tree.inside(root, model) as folder:
                names = sorted(tree.names_in(folder))
            yield from ((model, name) for name in names if (began(name) or 0) < oldest_in_use[model])


def set_aside(root: int, path: tuple[str, ...]) -> str:
    """In one step, so that a server which starts later finds the whole folder or none of it. Returns its new name."""
    if path[0].startswith(_TRASH):
        return path[0]
    name = _TRASH + secrets.token_hex(8)
    with suppress(FileNotFoundError), tree.inside(root, *path[:-1]) as parent:
        os.rename(path[-1], name, src_dir_fd=parent, dst_dir_fd=root)
    return name


def seed(root: int, model: str, current: str, new: str) -> None:
    """vLLM dies at start unless it finds its config.json or can write it, and by then the volume may be full."""
    if not tree.is_folder(root, model):
        return
    with suppress(FileExistsError), tree.inside(root, model) as folder:
        if not tree.is_folder(folder, current):
            return
        os.mkdir(new, dir_fd=folder)
        with tree.inside(folder, current) as old, tree.inside(folder, new) as fresh:
            for name in [name for name in tree.names_in(old) if tree.is_folder(old, name)]:
                with tree.inside(old, name) as source:
                    if any(each == _CONFIG for each in tree.names_in(source)):
                        os.mkdir(name, dir_fd=fresh)
                        with tree.inside(fresh, name) as target:
                            os.link(_CONFIG, _CONFIG, src_dir_fd=source, dst_dir_fd=target, follow_symlinks=False)


def _content(root: int, spared: Collection[str]) -> Iterator[tuple[str, ...]]:
    for name in sorted(set(tree.names_in(root)) - {"lost+found"}):
        if spared and MODEL_FOLDER.fullmatch(name) and tree.is_folder(root, name):
            with tree.inside(root, name) as folder:
                children = sorted(set(tree.names_in(folder)) - set(spared))
            yield from ((name, child) for child in children)
        else:
            yield (name,)


def purge(path: str, spared: Collection[str] = ()) -> dict[str, Any]:
    """Erase everything, then count again. The spared generation is for a server that somebody starts meanwhile."""
    erased, left, errors = tree.Tally(), 0, []
    if os.path.lexists(path):
        with tree.opened(path) as root:
            for *parents, name in _content(root, spared):
                try:
                    with tree.inside(root, *parents) as parent:
                        gone = tree.erase(parent, name)
                    erased = tree.Tally(erased.files + gone.files, erased.bytes + gone.bytes)
                except OSError as error:
                    errors.append(f"{Path(*parents, name)}: {error.strerror}")
            for *parents, name in _content(root, spared):
                with suppress(OSError), tree.inside(root, *parents) as parent:
                    left += tree.count(parent, name).files
                    continue
                errors.append(f"{Path(*parents, name)} cannot be read")
    return {"files_erased": erased.files, "bytes_erased": erased.bytes, "files_left": left, "errors": errors[:5]}


def main() -> int:
    order = json.loads(sys.argv[1])
    try:
        sys.stdout.write(pack({claim: purge(path, [order["spared"]]) for claim, path in order["volumes"].items()}))
    except OSError as error:
        sys.stdout.write(f"{FAILURE}{error}\n")
        return 1
    return 0


if __name__ == "__main__":
    raise SystemExit(main())
