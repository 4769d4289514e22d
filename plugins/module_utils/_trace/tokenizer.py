"""Finds the tokenizer's files: in a folder, beside the model, or on the Hugging Face Hub."""

from __future__ import annotations

import os
from contextlib import suppress
from functools import partial
from pathlib import Path

from .._common.errors import UserError, about
from .._geometry.source import is_hub_id
from .._settings.setting import Settings

TOKENIZER_FILE = "tokenizer.json"
# Where special tokens and the chat template may be, and what transformers reads to choose a tokenizer's class.
OPTIONAL_FILES = (
    "tokenizer_config.json",
    "special_tokens_map.json",
    "chat_template.jinja",
    "chat_template.json",
    "config.json",
)
_HUB_SECONDS = 10
_FIX = f"Set kvtier_tokenizer to a folder that holds the served model's {TOKENIZER_FILE} and tokenizer_config.json."


def _from_hub(name: str) -> Path:
    # The library reads these when imported. Without the limit, a closed network can hang it.
    os.environ.update(HF_HUB_ETAG_TIMEOUT=str(_HUB_SECONDS), HF_HUB_DISABLE_PROGRESS_BARS="1")
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url
    from huggingface_hub.errors import EntryNotFoundError

    try:
        # One try. A download would go on trying for half a minute before it looked in the cache.
        get_hf_file_metadata(hf_hub_url(name, TOKENIZER_FILE), timeout=_HUB_SECONDS)
        obstacle = None
    except Exception as error:  # The library's errors have no common base, and may quote a request's headers.
        obstacle = error
    fetch = partial(hf_hub_download, name, local_files_only=obstacle is not None)
    try:
        folder = Path(fetch(TOKENIZER_FILE)).parent
        for optional in OPTIONAL_FILES:
            with suppress(EntryNotFoundError):
                fetch(optional)
    except Exception as error:
        raise UserError(
            f"the {TOKENIZER_FILE} of {name} is not in the local cache, and the Hugging Face Hub could not be reached "
            f"or refused it ({type(obstacle or error).__name__}). A gated model needs HF_TOKEN. {_FIX}"
        ) from None
    return folder


def tokenizer_folder(settings: Settings) -> Path:
    """A folder with tokenizer.json. It may also hold weights, and in the Hub's cache its files are links."""
    setting = "tokenizer" if settings["tokenizer"] else "model"
    name, path = settings[setting], Path(settings[setting])
    with about(f"kvtier_{setting}"):
        if not os.path.exists(path):  # noqa: PTH110 (Path.exists raises for a name that is too long)
            if is_hub_id(name):
                return _from_hub(name)
            raise UserError(f"{name} does not exist, and is not a Hugging Face id (owner/name). {_FIX}")
        folder = path if path.is_dir() else path.parent
        if not (folder / TOKENIZER_FILE).is_file():
            raise UserError(f"{folder} has no {TOKENIZER_FILE}. {_FIX}")
        return folder
