"""Write .rds files, for colleagues who stay in R."""

import io
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from isal import igzip
from rdata.conversion.to_r import build_r_char, build_r_list, build_r_object, convert_python_to_r_data
from rdata.missing import R_FLOAT_NA
from rdata.parser import RObject
from rdata.parser import RObjectType as Type
from rdata.unparser import unparse_fileobj

from bridge.files import PathLike, write_files
from bridge.result.result import Result


class WithAttributes(NamedTuple):
    """What R's structure() makes."""

    value: Any
    attributes: Mapping[str, Any]


def rds_bytes(value: Any) -> bytes:
    """A dict becomes a named list, and a number, string or array a vector or array. NaN becomes NA."""
    # rdata's own converter cannot set attributes such as the class, so it supplies only the header.
    contents = convert_python_to_r_data(None)
    contents.object = _r_object(value, {})
    # No name and no time in the header, so that the same draws give the same file.
    with igzip.IGzipFile("", "wb", compresslevel=1, fileobj=(file := io.BytesIO()), mtime=0) as stream:
        unparse_fileobj(stream, contents)
    return file.getvalue()


def write_rds(value: Any, path: PathLike) -> None:
    write_files({path: rds_bytes(value)})


def _r_object(value: Any, attributes: Mapping[str, Any]) -> RObject:
    content: Any
    if value is None:
        return build_r_object(Type.NILVALUE)
    if isinstance(value, WithAttributes):
        return _r_object(*value)
    if isinstance(value, Mapping):
        kind, content = Type.VEC, [_r_object(item, {}) for item in value.values()]
        attributes = {"names": np.array(list(value), dtype=str), **attributes}
    elif isinstance(value, list | tuple) and not all(map(np.isscalar, value)):
        kind, content = Type.VEC, [_r_object(item, {}) for item in value]
    else:
        kind, content = _vector(np.ravel(value, order="F"))
        if np.ndim(value) > 1:
            attributes = {"dim": np.shape(value), **attributes}
    cells = [
        (build_r_object(Type.SYM, value=build_r_char(name, encoding="utf-8")), _r_object(attribute, {}))
        for name, attribute in attributes.items()
    ]
    listed = build_r_list(cells) if cells else None
    return build_r_object(kind, value=content, attributes=listed, is_object="class" in attributes)


def _vector(flat: Any) -> tuple[Type, Any]:
    if flat.dtype.kind in "UO":
        return Type.STR, [build_r_char(text, encoding="utf-8") for text in flat.tolist()]
    if flat.dtype.kind == "b":
        return Type.LGL, flat
    if flat.dtype.kind in "iu" and (np.abs(flat.astype(float)) < 2**31).all():
        return Type.INT, flat.astype(np.int32)
    return Type.REAL, np.where(np.isnan(flat), R_FLOAT_NA, flat.astype(float, copy=False))


def write_draws(result: Result, path: PathLike) -> None:
    """An mcmc.list."""
    columns, iterations = result.columns(), result.iterations
    draws = columns.stack()
    attributes = {
        "dimnames": [None, np.array(columns.names, dtype=str)],
        "mcpar": np.array([iterations[0], iterations[-1], iterations.step], float),
        "class": "mcmc",
    }
    chains = [WithAttributes(draws[:, chain].T, attributes) for chain in range(result.n_chains)]
    write_rds(WithAttributes(chains, {"class": "mcmc.list"}), path)
