"""The parsers that several settings share. Each takes a value as typed in YAML, on a command line or in a survey."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, TypeVar

from ..._runtime.common import values
from ..._runtime.common.errors import UserError
from ..model.source import is_hub_id

T = TypeVar("T")
Parser = Callable[[Any], T]


def listed(value: object) -> list[Any]:
    """A list, a list written out as text, or a single item."""
    if isinstance(value, str) and value.lstrip().startswith(("[", "{", "- ")):
        import yaml

        try:
            value = yaml.safe_load(value)
        except (yaml.YAMLError, RecursionError):
            raise UserError("this text is not a valid YAML or JSON list. Check its brackets and quotes.") from None
    return list(value) if isinstance(value, (list, tuple)) else [value]


def _may_be_thousands(written: str, maximum: int) -> bool:
    """As 1,500 may, and 64,128 may not where 64128 is too large."""
    pairs = re.findall(r"(?<!\d)(\d{1,3}),(?=(\d{3})(?!\d))", written)
    return any(int(head + tail) <= maximum or int(tail) > 32 * int(head) for head, tail in pairs)


def counts(value: object, maximum: int) -> list[int]:
    """Distinct positive whole numbers, in rising order. Text may separate them with commas or spaces."""
    items = [part for item in listed(value) for part in re.split(r"[,;\s]+", values.text(item)) if part]
    if not items:
        raise UserError("the list is empty. Give at least one number.")
    is_padded = any(re.fullmatch(r"0\d\d", item) for item in items)
    if is_padded or any(_may_be_thousands(values.text(item), maximum) for item in listed(value)):
        raise UserError(
            f"{values.shown(value)} may be one number or a list. Leave out thousands separators, "
            "and write a list as [1, 500]."
        )
    return sorted({values.integer(item, 1, maximum) for item in items})


def one_of(*choices: str) -> Parser[str]:
    """A partial, so that the reference and the surveys can read its choices."""
    return partial(values.choice, choices=choices)


def matching(pattern: str, rule: str) -> Parser[str]:
    def parse(value: object) -> str:
        name = values.text(value)
        if not re.fullmatch(pattern, name):
            raise UserError(f"{values.shown(name)} is not allowed. Use {rule}.")
        return name

    return parse


def list_of(parse: Parser[T]) -> Parser[list[T]]:
    """In text, commas or line ends separate the items."""

    def parse_all(value: object) -> list[T]:
        items = listed(value)
        if items == [value] and isinstance(value, str):
            items = re.split(r"[,\n]", value)
        return [parse(item) for item in items if not values.is_blank(item)]

    return parse_all


def local_path(value: object) -> str:
    """Absolute, since modules do not run where the command was typed."""
    return os.path.abspath(os.path.expanduser(values.text(value)))  # noqa: PTH100, PTH111 (no links resolved, no errors)


def id_or_path(value: object) -> str:
    name = values.text(value)
    return name if is_hub_id(name) and not os.path.exists(name) else local_path(name)  # noqa: PTH110


def structure(value: object) -> Mapping[str, object]:
    items = listed(value)
    return values.mapping(items[0] if len(items) == 1 else value)


def price(value: object) -> float:
    """In any currency, as long as all are in the same."""
    return values.number(values.text(value).strip("$€£ "), 0, 10**9)
