"""Arguments that many functions take alike: a choice, a flag, a count, and one name or several."""

from collections.abc import Iterable, Sequence

from bridge.errors import InputError, suggestion


def check_choice(argument: str, value: object, choices: Sequence[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{argument}={value!r} is not known.{suggestion(str(value), choices)}")


def check_flag(argument: str, value: object) -> None:
    """Any text is true in Python, "FALSE" too."""
    if value not in (True, False):
        raise InputError(f"{argument} must be True or False, not {value!r}.")


def whole_number(argument: str, value: object, minimum: int = 1, maximum: int = 2**31 - 1) -> int:
    """Check a count. R users write 2e4, so a whole float passes."""
    is_number = hasattr(value, "is_integer") and not isinstance(value, bool)
    number = float(str(value)) if is_number else float("nan")
    if not (number.is_integer() and minimum <= number <= maximum):
        limits = f"from {minimum} to {maximum}" if number > maximum else f"of at least {minimum}"
        raise InputError(f"{argument} must be a whole number {limits}, not {value!r}.")
    return int(number)


def as_list(names: str | Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)
