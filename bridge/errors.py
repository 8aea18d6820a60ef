"""The exceptions and the warning that users meet, and the wording that their messages share."""

import difflib
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path


class BridgeError(Exception):
    """Any failure that we can explain. The command line prints these without a traceback."""


class InputError(BridgeError, ValueError):
    """A model, datum, file or argument is wrong."""


class UnknownNameError(InputError, KeyError):
    """A name was looked up that does not exist."""

    def __str__(self) -> str:
        # KeyError would print the message in quotes.
        return str(self.args[0])


class UnsupportedError(InputError):
    """The input is valid, but this engine cannot run it."""


class EngineError(BridgeError, RuntimeError):
    """JAGS, Stan or R failed. The message holds the engine's own words."""


class MissingEngineError(EngineError):
    """The engine is not installed. The message says how to add it."""


class BridgeWarning(UserWarning):
    """A result was returned, but needs a look: it has not converged, say, or rows were dropped."""


def warn(message: str) -> None:
    """Warn, pointing at the user's own line."""
    warnings.warn(message, BridgeWarning, skip_file_prefixes=(str(Path(__file__).parent),))


def listing(items: Iterable[object], most: int = 8) -> str:
    """Join items with commas, counting those past `most`."""
    texts = [str(item) for item in items]
    more = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + more


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence, with a leading space, that offers the near miss or else lists the choices."""
    by_folded = {option.casefold(): option for option in known}
    close = difflib.get_close_matches(name.casefold(), by_folded, n=1)
    if close:
        return f" Did you mean '{by_folded[close[0]]}'?"
    return f" Choose from: {listing(by_folded.values(), most=12)}." if by_folded else ""


def check_choice(argument: str, value: object, choices: Sequence[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{argument}={value!r} is not known.{suggestion(str(value), choices)}")


def whole_number(argument: str, value: object, minimum: int = 1, maximum: int = 2**31 - 1) -> int:
    """Check a count. R users write 2e4, so a whole float passes."""
    is_number = hasattr(value, "is_integer") and not isinstance(value, bool)
    number = float(str(value)) if is_number else float("nan")
    if not (number.is_integer() and minimum <= number <= maximum):
        limits = f"from {minimum} to {maximum}" if number > maximum else f"of at least {minimum}"
        raise InputError(f"{argument} must be a whole number {limits}, not {value!r}.")
    return int(number)
