"""What a setting is, and the checks shared by all settings that are mappings."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from .._common import values
from .._common.errors import UserError, about, suggestion
from .._geometry.source import is_hub_id

Parser = Callable[[Any], Any]
Settings = dict[str, Any]


@dataclass(frozen=True)
class Setting:
    name: str
    parse: Parser
    # As a user would write it. None means unset, and the description says what happens then.
    default: Any
    description: str


def one_of(*choices: str) -> Parser:
    return lambda value: values.choice(value, choices)


def matching(pattern: str, rule: str) -> Parser:
    def parse(value: object) -> str:
        name = values.text(value)
        if not re.fullmatch(pattern, name):
            raise UserError(f"{values.shown(name)} is not allowed. Use {rule}.")
        return name

    return parse


def list_of(parse: Parser) -> Parser:
    """In text, commas or line ends separate the items."""

    def parse_all(value: object) -> list[Any]:
        items = values.listed(value)
        if items == [value] and isinstance(value, str):
            items = re.split(r"[,\n]", value)
        return [parse(item) for item in items if not values.is_blank(item)]

    return parse_all


def local_path(value: object) -> str:
    """Absolute, since modules do not run where the command was typed."""
    return os.path.abspath(os.path.expanduser(values.text(value)))  # noqa: PTH100, PTH111 (no links resolved, no errors)


def read_all(definitions: Iterable[Setting], given: Mapping[str, Any], prefix: str = "") -> Settings:
    result = {}
    for setting in definitions:
        value = given.get(prefix + setting.name)
        value = setting.default if values.is_blank(value) else value
        with about(prefix + setting.name):
            result[setting.name] = None if value is None else setting.parse(value)
    return result


def read_mapping(definitions: Iterable[Setting], value: object) -> Settings:
    given, known = structure(value), [each.name for each in definitions]
    for key in given:
        if key not in known:
            # A missing space after a YAML colon puts the value, perhaps a secret, in the key.
            raise UserError(
                f"{values.shown(re.split('[:= ]', str(key))[0])} is not a known key. {suggestion(str(key), known)}"
            )
    return read_all(definitions, given)


def id_or_path(value: object) -> str:
    name = values.text(value)
    return name if is_hub_id(name) and not os.path.exists(name) else local_path(name)  # noqa: PTH110


def structure(value: object) -> Mapping[str, object]:
    items = values.listed(value)
    return values.mapping(items[0] if len(items) == 1 else value)
