"""Times and numbers as loggers, databases and spreadsheets write them. No message quotes one: it may be any text."""

from __future__ import annotations

import re
from contextlib import suppress
from datetime import datetime, timezone

from ..._runtime.common import values
from ..._runtime.common.errors import UserError
from ..trace.workload import MAX_TOKENS

_MOMENT = re.compile(
    r"(?P<day>.{6,30}?)(?:T|,? +)(?P<hour>\d\d?):(?P<rest>\d\d:\d\d)(?:[.,](?P<fraction>\d+))? ?(?P<half>[AP]M)? ?"
    r"(?:Z|UTC|GMT|(?P<hours>[-+]\d\d):?(?P<minutes>\d\d)?(?: UTC)?)?",
    re.IGNORECASE,
)
_USUAL = re.compile(r"(20\d\d-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d{3}|\.\d{6})?)(?:Z|([-+]\d\d:\d\d))?")
_ISO_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_DAYS = (
    "%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y", "%d %b %Y",
    "%d %B %Y", "%d-%b-%Y", "%b %d, %Y", "%B %d, %Y", "%a, %d %b %Y",
)  # fmt: skip
_GROUPED = re.compile(r"[1-9]\d{0,2}([,.' \u00a0\u202f\u2019])\d{3}(\1\d{3})*")
_NOTHING = frozenset(["", "null", "none", "nan", "\\n", "n/a", "na", "-"])
# As seconds this is the year 5138, and as milliseconds 1973.
_LATEST_SECONDS = 1e11
_TIMES = "Give seconds since 1970, or ISO 8601 as in 2026-01-31T09:30:00Z."


def is_empty(value: object) -> bool:
    return value is None or (isinstance(value, str) and len(value) < 9 and value.strip().lower() in _NOTHING)


def quantity(value: object, maximum: float = MAX_TOKENS) -> float | None:
    """None for anything but a number in range."""
    if value is None:
        return None
    if type(value) is int or type(value) is float:
        return value if 0 <= value <= maximum else None
    with suppress(UserError):
        return values.number(value, 0, maximum)
    return None


def _day(written: str, name: str) -> str:
    if _ISO_DAY.fullmatch(written):
        return written
    readings = set()
    for layout in _DAYS:
        with suppress(ValueError):
            readings.add(datetime.strptime(written, layout).replace(tzinfo=timezone.utc).date().isoformat())
    if len(readings) > 1:
        raise UserError(f"{name} may have the day or the month first. {_TIMES}")
    return next(iter(readings), "")


def moment(value: object, name: str) -> float:
    # The usual form, several times as fast. The library takes other forms in some releases of Python only.
    if isinstance(value, str) and (usual := _USUAL.fullmatch(value)):
        with suppress(ValueError):
            return datetime.fromisoformat(usual[1] + (usual[2] or "+00:00")).timestamp()
    if isinstance(value, str) and ":" in value and (found := _MOMENT.fullmatch(value.strip())):
        hour = int(found["hour"])
        if found["half"]:
            hour = hour % 12 + 12 * (found["half"].upper() == "PM")
        zone = f"{found['hours'] or '+00'}:{found['minutes'] or '00'}"
        with suppress(ValueError):
            seconds = datetime.fromisoformat(f"{_day(found['day'], name)}T{hour:02}:{found['rest']}{zone}").timestamp()
            # Some loggers write the year 1 for a time that they lack.
            if seconds >= 0:
                return seconds + float(f"0.{found['fraction'] or 0}")
    if isinstance(value, str) and re.fullmatch(r"\d[.,]\d{1,8}e\+?\d\d?", value.strip(), re.IGNORECASE):
        raise UserError(
            f"{name} has been rounded, as spreadsheets do. Export the log again, and do not open it in one."
        )
    if (number := quantity(_with_point(value), 1e20)) is not None:
        while number > _LATEST_SECONDS:
            number /= 1000
        return number
    raise UserError(f"{name} {'is missing' if is_empty(value) else 'is not a time with seconds'}. {_TIMES}")


def _with_point(value: object) -> object:
    """A comma before three digits may set off thousands, and is left for an error."""
    return value.replace(",", ".") if isinstance(value, str) and not _GROUPED.fullmatch(value.strip()) else value


def length_of_time(value: object, name: str) -> float | None:
    if value is None:
        return None
    if (number := quantity(_with_point(value))) is None:
        raise UserError(f"{name} is not a plain number. Write digits, with a point for decimals and no unit.")
    return number


def token_count(value: object, name: str) -> int | None:
    if value is None:
        return None
    if isinstance(value, str) and value.isdecimal() and len(value) < 9:
        return int(value)
    if isinstance(value, str) and _GROUPED.fullmatch(value.strip()):
        if re.fullmatch(r"\d+[.,]000", value.strip()):
            raise UserError(f"{name} may be thousands, or have three decimals. Write digits with no separators.")
        value = re.sub(r"\D", "", value)
    if (number := quantity(_with_point(value))) is None or number != int(number):
        raise UserError(f"{name} is not a number of tokens. Write a whole number, or leave it empty.")
    return int(number)
