"""Call R, through rpy2 in a kept worker process. R gets our own function text, and users' input as values."""

import re
import tempfile
from pathlib import Path
from typing import Any

from bridge.engines.availability import missing, require
from bridge.errors import EngineError, MissingEngineError
from bridge.workers.process import kept_worker


class RError(EngineError):
    """R stopped with an error; the message is R's."""


def call(function: str, /, **values: Any) -> Any:
    """Apply the R function written in `function` to named values.

    None, booleans, numbers, strings, arrays, dicts, lists and DataFrames go in. NULL comes back as None, an
    atomic vector as an array (even of length one), a named list as a dict and a data frame as a DataFrame.
    """
    require("rpy2")
    with tempfile.TemporaryDirectory() as folder:
        # R's console goes to a file, so that its last words outlive a crash.
        console = Path(folder, "console.txt")
        console.touch()
        try:
            return kept_worker("R").call(_in_worker, function, values, console)
        except MissingEngineError:
            raise
        except RError as error:
            absent = re.search(r"there is no package called .([\w.]+).", str(error))
            raise missing(absent[1]) if absent else error from None
        except EngineError as error:
            words = console.read_text(encoding="utf-8", errors="replace").strip()[-1500:]
            cause = str(error).replace("it crashed,", "it crashed, called quit(),")
            raise EngineError(f"{cause}\nR's last words:\n{words}" if words else cause) from None


def _in_worker(function: str, values: dict[str, Any], console: Path) -> Any:
    from bridge.engines.r_session import run

    return run(function, values, console)


def has_package(name: str) -> bool:
    """Whether R is there and has the package."""
    try:
        return bool(call("function(name) nzchar(system.file(package = name))", name=name)[0])
    except MissingEngineError:
        return False


def versions(*packages: str) -> dict[str, str]:
    found = call(
        """function(packages) c(
            as.character(getRversion()),
            vapply(packages, function(name) packageDescription(name, fields = "Version"), "")
        )""",
        packages=list(packages),
    )
    return dict(zip(("R", *packages), map(str, found), strict=True))
