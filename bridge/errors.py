"""The exceptions and the warning that users meet, and the wording that their messages share."""

import difflib
import traceback
import warnings
from collections.abc import Iterable
from pathlib import Path

_PACKAGE = str(Path(__file__).parent)


class BridgeError(Exception):
    """Any failure that we can explain. The command line prints these without a traceback."""

    def _render_traceback_(self) -> list[str]:
        """What a notebook shows: the user's own lines and the message, without the package's frames."""
        own = [
            frame
            for frame in traceback.extract_tb(self.__traceback__)
            if not frame.filename.startswith(_PACKAGE)
        ]
        # The first frame is IPython's.
        return [
            *map(str.rstrip, traceback.format_list(own[1:])),
            f"{type(self).__name__}: {self}",
            *getattr(self, "__notes__", []),
        ]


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


class WriteError(BridgeError, OSError):
    """A file could not be written: the disk is full, say. What was at its path is still there."""


class BridgeWarning(UserWarning):
    """A result was returned, but needs a look: it has not converged, say, or rows were dropped."""


def warn(message: str) -> None:
    """Warn, pointing at the user's own line."""
    warnings.warn(message, BridgeWarning, skip_file_prefixes=(_PACKAGE,))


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
