"""The worker's side of the R bridge. Importing this starts R, so only the worker does.

Each type is converted here by hand: rpy2's own rules turn an integer NA into a number, and some integer
columns into strings.
"""

import faulthandler
import os
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from bridge.arrays import Array, with_quiet_nan
from bridge.engines.availability import missing
from bridge.engines.r import RError

try:
    from rpy2 import rinterface
    from rpy2.rinterface_lib import callbacks
except ValueError, RuntimeError, OSError, ImportError:  # rpy2 raises each of these when it finds no R
    raise missing("R") from None

_INTEGER_NA = -(2**31)

_GUARDED_CALL = """
function(code, values) tryCatch(
    list(value = do.call(eval(parse(text = code, keep.source = FALSE), globalenv()), values, quote = TRUE)),
    error = function(error) list(error = enc2utf8(conditionMessage(error)))
)
"""


@cache
def _start() -> Any:
    os.environ["LANGUAGE"] = "en"  # some of R's messages are matched
    faulthandler.disable()  # Python's stack would bury R's last words
    rinterface.initr(interactive=False)
    return rinterface.evalr(_GUARDED_CALL)


def run(function: str, values: Mapping[str, Any], console: Path) -> Any:
    # R's crash handler and the programs that it starts write past the console callbacks.
    with console.open("a", encoding="utf-8", buffering=1) as log:
        for descriptor in (1, 2):
            os.dup2(log.fileno(), descriptor)
        callbacks.consolewrite_print = callbacks.consolewrite_warnerror = lambda text: os.write(
            2, text.encode()
        )
        outcome = _from_r(_start()(_to_r(function), _to_r(values)))
    if "error" in outcome:
        raise RError(f"R says: {outcome['error'][0].strip()}")
    return outcome["value"]


def _base(name: str) -> Any:
    return rinterface.baseenv[name]


def _to_r(value: Any) -> Any:
    if value is None:
        return rinterface.NULL
    if isinstance(value, Mapping):
        items = rinterface.ListSexpVector([_to_r(item) for item in value.values()])
        return _base("names<-")(items, rinterface.StrSexpVector([str(name) for name in value]))
    if hasattr(value, "columns"):
        return _base("list2DF")(_to_r({name: value[name] for name in value.columns}))
    if type(value).__module__.startswith("pandas"):
        return _column_to_r(value)
    if isinstance(value, list | tuple) and not (value and all(np.isscalar(item) for item in value)):
        return rinterface.ListSexpVector([_to_r(item) for item in value])
    return _array_to_r(np.asarray(os.fspath(value) if isinstance(value, os.PathLike) else value))


def _column_to_r(column: Any) -> Any:
    import pandas as pd

    column = pd.Series(column)
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes = np.where(column.isna(), _INTEGER_NA, column.cat.codes.to_numpy(np.int64) + 1)
        levels = rinterface.StrSexpVector([str(level) for level in column.cat.categories])
        kind = rinterface.StrSexpVector(["ordered", "factor"] if column.cat.ordered else ["factor"])
        return _base("structure")(rinterface.IntSexpVector(codes.tolist()), levels=levels, **{"class": kind})
    if pd.api.types.is_numeric_dtype(column) and column.hasnans:
        numbers = _array_to_r(column.to_numpy(float, na_value=np.nan))
        return _base("as.logical")(numbers) if pd.api.types.is_bool_dtype(column) else numbers
    return _array_to_r(column.to_numpy(object, na_value=None) if column.hasnans else column.to_numpy())


def _array_to_r(array: Array) -> Any:
    flat = array.ravel(order="F")
    if flat.dtype.kind in "USO":
        texts = [rinterface.NA_Character if item is None else str(item) for item in flat.tolist()]
        vector = rinterface.StrSexpVector(texts)
    elif flat.dtype.kind in "biuf":
        vector = rinterface.FloatSexpVector.from_memoryview(memoryview(np.array(flat, float)))
        if flat.dtype.kind == "b":
            vector = _base("as.logical")(vector)
        elif flat.dtype.kind in "iu" and np.all(np.abs(flat.astype(float)) < 2**31):
            vector = _base("as.integer")(vector)
        elif np.isnan(flat).any():
            vector = _base("replace")(vector, _base("is.nan")(vector), rinterface.NA_Real)
    else:
        raise RError(f"Values of type {flat.dtype} cannot be sent to R; convert them to numbers or text.")
    return _base("dim<-")(vector, rinterface.IntSexpVector(array.shape)) if array.ndim > 1 else vector


def _from_r(value: Any) -> Any:
    kind = _base("typeof")(value)[0]
    if kind == "NULL":
        return None
    if kind == "list":
        items, names = [_from_r(item) for item in value], _base("names")(value)
        if names is rinterface.NULL:
            return items
        named = dict(zip(names, items, strict=True))
        if not _base("is.data.frame")(value)[0]:
            return named
        import pandas as pd

        has_row_names = _base(".row_names_info")(value)[0] > 0
        return pd.DataFrame(named, index=list(_base("rownames")(value)) if has_row_names else None)
    dimensions = _base("dim")(value)
    flat = _vector_from_r(value, kind)
    return flat if dimensions is rinterface.NULL else flat.reshape(tuple(dimensions), order="F")


def _vector_from_r(value: Any, kind: str) -> Array:
    if kind == "character" or _base("is.factor")(value)[0]:
        texts = _base("enc2utf8")(_base("as.character")(value))
        items = [None if absent else text for text, absent in zip(texts, _base("is.na")(texts), strict=True)]
        return np.array(items, dtype=object if None in items else str)
    if kind not in ("double", "integer", "logical"):
        raise RError(f"An R value of type '{kind}' cannot be returned to Python.")
    doubles = _base("as.double")(_base("as.vector")(_base("unclass")(value)))
    numbers = np.array(doubles.memoryview() if len(doubles) else [], float)
    if kind == "double" or np.isnan(numbers).any():
        return with_quiet_nan(numbers)
    return numbers.astype(bool if kind == "logical" else np.int64)
