"""The request log that import_trace reads."""

from __future__ import annotations

from dataclasses import dataclass

from .parsers import id_or_path, local_path
from .setting import setting


@dataclass(frozen=True)
class RequestLogSettings:
    request_log: str | None = setting(
        local_path,
        None,
        "The OpenAI-style log, or folder of logs, that `import_trace` turns into the file `kvtier_trace`.",
    )
    tokenizer: str | None = setting(
        id_or_path,
        None,
        "A Hugging Face id, or a folder on the controller that holds `tokenizer.json`. If unset, the model's "
        "tokenizer is used.",
    )
