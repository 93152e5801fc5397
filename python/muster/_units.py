"""Durations and quantities, spelled as on the command line."""

import math
import re
from collections.abc import Mapping
from datetime import timedelta
from fractions import Fraction

from ._errors import InvalidError

Duration = timedelta | str
Quantity = int | float | str

_MAX_QUANTITY = 1 << 50
_MAX_DAYS = 3650

_NUMBER = r"(\d+\.?\d*|\.\d+)"
_QUANTITY = re.compile(rf"\+?{_NUMBER}(?:[eE]([-+]?\d{{1,3}})|([a-zA-Z]*))", re.ASCII)
_TIME_PART = re.compile(rf"{_NUMBER}(us|ms|s|m|h|d)", re.ASCII)

_MICROS = {"us": 1, "ms": 10**3, "s": 10**6, "m": 60 * 10**6, "h": 3600 * 10**6, "d": 86400 * 10**6}
_MULTIPLES = {
    "": 1,
    "k": 1000,
    **{letter: 1000**power for power, letter in enumerate("KMGTPE", 1)},
    **{f"{letter}i": 1024**power for power, letter in enumerate("KMGTPE", 1)},
}
_KUBERNETES_UNITS: dict[str, Fraction | int] = {
    **_MULTIPLES,
    **{letter: Fraction(1, 1000**power) for power, letter in enumerate("mun", 1)},
}
_BYTE_UNITS = {
    **_MULTIPLES,
    **{f"{suffix}B": size for suffix, size in _MULTIPLES.items()},
    # Docker's spellings. Nobody who writes "512m" of memory means half a byte.
    **{f"{letter}b": 1024**power for power, letter in enumerate("kmgt", 1)},
    **{letter: 1024**power for power, letter in enumerate("mgt", 2)},
    "b": 1,
}


def millis(keyword: str, value: Duration) -> int:
    """Rounded up. `keyword` is for the error, as in the rest."""
    if isinstance(value, timedelta):
        micros = Fraction(value // timedelta(microseconds=1))
    elif isinstance(value, str) and (value == "0" or (value and not _TIME_PART.sub("", value))):
        parts = _TIME_PART.findall(value)
        micros = sum((Fraction(number) * _MICROS[unit] for number, unit in parts), Fraction(0))
    else:
        raise InvalidError(
            f"{keyword}={value!r} is not a duration; give a timedelta, or a string with a unit "
            "such as '500ms', '90s', '1h30m' or '7d'"
        )
    if not 0 <= micros <= _MAX_DAYS * _MICROS["d"]:
        raise InvalidError(f"{keyword}={value!r} is out of range; give from 0 to {_MAX_DAYS} days")
    return math.ceil(micros / 1000)


def seconds(keyword: str, value: Duration | None) -> float:
    """None is for ever."""
    return math.inf if value is None else millis(keyword, value) / 1000


def _amount(
    keyword: str, value: Quantity, units: Mapping[str, Fraction | int], examples: str
) -> Fraction:
    # A float goes by its digits, or 0.1 would round up to 101 thousandths.
    found = _QUANTITY.fullmatch(str(value))
    if not found:
        fault = "is negative" if str(value).startswith("-") else "is not a quantity"
    elif (unit := found[3] or "") not in units:
        fault = f"has the unknown unit {unit!r}"
    elif (amount := Fraction(f"{found[1]}e{found[2] or 0}") * units[unit]) > _MAX_QUANTITY:
        fault = "is too large"
    else:
        return amount
    raise InvalidError(f"{keyword}={value!r} {fault}; write for example {examples}")


def thousandths(keyword: str, value: Quantity) -> int:
    return math.ceil(1000 * _amount(keyword, value, _KUBERNETES_UNITS, "2, 0.5 or '500m'"))


def byte_count(keyword: str, value: Quantity) -> int:
    return math.ceil(_amount(keyword, value, _BYTE_UNITS, "'512Mi', '4G' or '4GiB'"))


def counts(keyword: str, values: Mapping[str, Quantity]) -> dict[str, int]:
    whole = {}
    for name, value in values.items():
        amount = _amount(f"{keyword}[{name!r}]", value, _KUBERNETES_UNITS, "3 or '10M'")
        if amount.denominator != 1:
            raise InvalidError(f"{keyword}[{name!r}]={value!r} is a fraction; give a whole number")
        whole[name] = int(amount)
    return whole


def integer(keyword: str, value: int, least: int, most: int) -> int:
    if not isinstance(value, int) or not least <= value <= most:
        raise InvalidError(f"{keyword}={value!r} must be a whole number from {least} to {most}")
    return value
