"""Checks of the numbers that users copy from a paper. Each error names the value and the reason."""

import math
import numbers
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from bridge.arrays import Floats
from bridge.errors import InputError

LARGEST = 1e15  # beyond this, squares and grids would overflow or lose whole numbers


def finite(what: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise InputError(f"{what} must be a number, not {value!r}.")
    if math.isnan(number := float(value)):
        raise InputError(f"{what} is missing.")
    if abs(number) > LARGEST:
        raise InputError(f"{what} is {number:g}, beyond the limit of {LARGEST:g}.")
    return number


def positive(what: str, value: object) -> float:
    if (number := finite(what, value)) <= 0:
        raise InputError(f"{what} must be above zero, not {number:g}.")
    if number < 1 / LARGEST:
        raise InputError(f"{what} is {number:g}, below the limit of {1 / LARGEST:g}.")
    return number


def percentage_hint(number: float) -> str:
    return f" If it is {number:g}%, write {number / 100:g}." if 1 <= abs(number) < 100 else ""


def proportion(what: str, value: object) -> float:
    if not 0 < (number := finite(what, value)) < 1:
        hint = percentage_hint(number) if number > 0 else ""
        raise InputError(f"{what} must be a proportion above 0 and below 1, not {number:g}.{hint}")
    return number


def count(what: str, value: object, minimum: int) -> int:
    if not (number := finite(what, value)).is_integer() or number < minimum:
        hint = "" if number.is_integer() else " Give a count, not a percentage or a proportion."
        raise InputError(f"{what} must be a whole number of at least {minimum}, not {number:g}.{hint}")
    return int(number)


def each(check: Callable[[str, object], float], what: str, values: ArrayLike) -> Floats:
    """One number or several, each checked."""
    listed = np.ravel(np.asarray(values, dtype=object)).tolist()
    if not listed:
        raise InputError(f"Give at least one {what}.")
    return np.array([check(f"a {what}", value) for value in listed])
