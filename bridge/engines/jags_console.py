"""pyjags's Console, set up as R2jags sets up JAGS. For worker processes only.

`pyjags.Model` is no use here: it adapts through burn-in and loads other modules, which changes the draws.
"""

import importlib
import os
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from typing import Any

import numpy as np

from bridge.arrays import Array, Floats
from bridge.errors import BridgeError

DEFAULT_MODULES = ("dic", "glm")


def modules_for(code: str) -> tuple[str, ...]:
    """The default modules, and mix where the model needs it."""
    return (*DEFAULT_MODULES, *(["mix"] if "normmix" in code else []))


class JagsMessage(BridgeError):
    """JAGS's own words, in an exception that can leave the worker; pyjags's cannot be pickled."""


@cache
def library(modules: tuple[str, ...]) -> Any:
    """`pyjags.console` with the modules loaded. They are process-wide, so a worker has one set."""
    spec = find_spec("pyjags")
    assert spec is not None and spec.origin is not None
    # JAGS's mathematics prints a line whenever a sampler tries a wild value. Its errors are exceptions.
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    # Registering the package without running it skips its import of ArviZ: a second and 150 MB a worker.
    sys.modules.setdefault("pyjags", module_from_spec(spec))
    loader = importlib.import_module("pyjags.modules")
    # Naming the bundled folder overrides JAGS_MODULE_PATH, whose modules belong to another libjags.
    bundled = Path(spec.origin).with_name("jags_modules")
    for name in ("basemod", "bugs", *modules):
        loader.load_module(name, str(bundled) if bundled.is_dir() else None)
    return importlib.import_module("pyjags.console")


@contextmanager
def jags_messages(jags: Any) -> Iterator[None]:
    try:
        yield
    except jags.JagsError as error:
        raise JagsMessage(str(error)) from None
    except UnicodeDecodeError as error:  # JAGS quoted half of a character that it could not read
        raise JagsMessage(error.object.decode(errors="replace")) from None


def to_jags(jags: Any, values: Mapping[str, Array]) -> dict[str, Floats]:
    # JAGS takes NaN for a value, and has its own mark for a missing one.
    return {name: np.atleast_1d(np.where(np.isnan(v), jags.Console.na(), v)) for name, v in values.items()}


def from_jags(jags: Any, values: Mapping[str, Any]) -> dict[str, Floats]:
    arrays = {name: value for name, value in values.items() if not name.startswith(".RNG")}
    for value in arrays.values():
        value[value == jags.Console.na()] = np.nan
    return arrays


def compiled(
    jags: Any, text: str, data: Mapping[str, Array], chains: int = 1, run_data_block: bool = True
) -> Any:
    console = jags.Console()
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "model.jags")
        file.write_text(text, encoding="utf-8")
        console.checkModel(str(file))
    console.compile(to_jags(jags, data), chains, run_data_block)
    return console


def set_start(
    jags: Any, console: Any, chain: int, generator: str, seed: int, inits: Mapping[str, Array]
) -> None:
    console.setRNGname(f"base::{generator}", chain)
    console.setParameters(to_jags(jags, inits) | {".RNG.seed": np.array([seed], float)}, chain)


def node_shape(dimensions: Sequence[int]) -> tuple[int, ...]:
    """JAGS has no scalars; R2jags treats a vector of one as a scalar, and so do we."""
    return () if tuple(dimensions) == (1,) else tuple(dimensions)
