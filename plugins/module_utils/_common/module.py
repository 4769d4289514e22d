"""How every module ends: with its result, or with one message and no traceback."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

from .errors import UserError


def attempt(work: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    """A task's result. A failure is returned, not raised, or Ansible would attach the traceback."""
    try:
        return {"changed": False, **work()}
    except UserError as error:
        message = str(error)
    except OSError as error:
        message = f"{error.filename or 'A file'}: {error.strerror}. Check the path, its permissions and its free space."
    except ModuleNotFoundError as error:
        message = f"The Python library {error.name} is missing. Run: {sys.executable} -m pip install {error.name}"
    return {"failed": True, "msg": message}


def finish(module: Any, work: Callable[[], dict[str, Any]]) -> None:
    result = attempt(work)
    (module.fail_json if result.get("failed") else module.exit_json)(**result)
