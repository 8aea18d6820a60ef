"""Checks of the numbers that users give."""

from typing import Any

import numpy as np

from bridge.arguments import whole_number
from bridge.arrays import Floats
from bridge.errors import InputError, listing

MAX_THRESHOLDS = 100_001
# Far beyond any currency, and small enough that products and squares cannot overflow.
LARGEST = 1e60
_DEFAULT_KMAX = 50_000
_DEFAULT_STEPS = 500


def non_negative(argument: str, values: Any) -> Floats:
    """One or more numbers, none missing or negative."""
    if isinstance(values, range) and len(values) > MAX_THRESHOLDS:
        raise InputError(f"{argument} has {len(values):,} values; the limit is {MAX_THRESHOLDS:,}.")
    try:
        numbers = np.array(values, dtype=float, ndmin=1)
    except TypeError, ValueError:
        raise InputError(f"{argument} must be numeric, not {values!r:.80}.") from None
    if numbers.ndim > 1 or not numbers.size:
        raise InputError(
            f"{argument} must be a number or a flat list of numbers, not shaped {numbers.shape}."
        )
    if len(bad := numbers[~((numbers >= 0) & (numbers <= LARGEST))]):
        raise InputError(f"{argument} must be finite and not negative, unlike {listing(bad)}.")
    return numbers


def one_number(argument: str, value: Any) -> float:
    numbers = non_negative(argument, value)
    if len(numbers) > 1:
        raise InputError(f"{argument} must be one number, not {len(numbers)}.")
    return float(numbers[0])


def probability(value: Any) -> float:
    if not 0 < (prob := one_number("prob", value)) < 1:
        raise InputError(f"prob must lie between 0 and 1, such as 0.95, not {value!r}.")
    return prob


def proportions(argument: str, values: Any) -> Floats:
    """Numbers that add up to 1, allowing for shares such as 0.333 that were rounded."""
    numbers = non_negative(argument, values)
    if abs(numbers.sum() - 1) > 0.011:
        raise InputError(f"{argument} must add up to 1, but {listing(numbers)} add up to {numbers.sum():g}.")
    return numbers / float(numbers.sum())


def grid(k: Any, highest: Any) -> Floats:
    """The thresholds: `k` sorted and without repeats, or else 501 equal steps from 0 to `highest`."""
    if k is not None and highest is not None:
        raise InputError("Give either k or Kmax, not both.")
    if k is None:
        top = _DEFAULT_KMAX if highest is None else one_number("Kmax", highest)
        k = np.linspace(0, top, _DEFAULT_STEPS + 1)
    thresholds = np.unique(non_negative("k", k))
    if len(thresholds) > MAX_THRESHOLDS:
        raise InputError(f"k has {len(thresholds):,} values; the limit is {MAX_THRESHOLDS:,}.")
    thresholds.flags.writeable = False
    return thresholds


def population(incidence: Any, years: Any, discount: Any) -> float:
    """The discounted number of people whom a decision affects. The first year is not discounted."""
    rate, people = one_number("discount", discount), non_negative("incidence", incidence)
    if rate >= 1:
        raise InputError(f"discount is a proportion, such as 0.035 for 3.5%, not {discount!r}.")
    years = whole_number("years", years, maximum=1000)
    if len(people) not in (1, years):
        raise InputError(
            f"incidence needs one number, or one for each of the {years} years, not {len(people)}."
        )
    return float((people / (1 + rate) ** np.arange(years)).sum())
