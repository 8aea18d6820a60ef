"""Results as netCDF files, laid out as ArviZ lays out its own. docs/results.md describes the format."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

import numpy as np
import xarray as xr

from bridge.arrays import Array
from bridge.data.levels import label_of
from bridge.errors import InputError, listing
from bridge.files import PathLike, existing_file, replacing
from bridge.result.checksums import content_checksum, has_intact_seal, seal
from bridge.result.result import Result

FORMAT_VERSION = 1
_DESCRIBED = ("labels", "engine", "model", "settings", "seed", "versions", "notes")
_GROUPS = {
    "posterior": "posterior",
    "sample_stats": "sample_stats",
    "data": "constant_data",
    "extras": "extras",
}
_PER_DRAW = ("posterior", "sample_stats")


class Record(NamedTuple):
    """What a file holds: the fields of a Result, and for a CEA or a set of models the fits behind it."""

    kind: str
    fields: dict[str, Any]
    parts: Sequence[Record] = ()


def record_of(result: Result) -> Record:
    return Record(result.kind, {name: getattr(result, name) for name in (*_DESCRIBED, *_GROUPS)})


def _stored_name(name: str) -> str:
    """HDF5 takes a slash for a path, and xarray keeps "chain" and "draw" for the dimensions."""
    if name in ("chain", "draw") or "_dim_" in name or name.startswith("."):
        return "".join(f"%{byte:02X}" for byte in name.encode())
    return "".join(quote(c, safe="") if c in "/%" or not c.isprintable() else c for c in name)


def _dataset(fields: Mapping[str, Any], attribute: str) -> xr.Dataset:
    arrays: Mapping[str, Array] = fields[attribute]
    leading = ["chain", "draw"] if attribute in _PER_DRAW else []
    sizes = np.shape(next(iter(arrays.values())))
    coords: dict[str, Any] = {dim: np.arange(size) for dim, size in zip(leading, sizes, strict=False)}
    variables = {}
    for name, values in arrays.items():
        stored, shape = _stored_name(name), np.shape(values)[len(leading) :]
        dims = [f"{stored}_dim_{axis}" for axis in range(len(shape))]
        if leading:
            labels = fields["labels"].get(name) or [None] * len(shape)
            for dim, size, names in zip(dims, shape, labels, strict=True):
                coords[dim] = list(names) if names else np.arange(1, size + 1)
        variables[stored] = ([*leading, *dims], values)
    return xr.Dataset(variables, coords)


def _datasets(fields: Mapping[str, Any]) -> dict[str, xr.Dataset]:
    return {group: _dataset(fields, name) for name, group in _GROUPS.items() if fields.get(name)}


def to_datatree(result: Result) -> xr.DataTree:
    return xr.DataTree.from_dict(_datasets(record_of(result).fields))


def _groups(record: Record, place: str = "") -> Iterator[tuple[str, xr.Dataset]]:
    kind, fields, parts = record
    described = {"kind": kind} | {name: fields.get(name) for name in _DESCRIBED}
    described |= {"order": {name: list(fields.get(name, ())) for name in _GROUPS}, "parts": len(parts)}
    text = json.dumps(described, default=_plain)
    attributes = {
        "hta_bridge_format": FORMAT_VERSION,
        "hta_bridge": text,
        "hta_bridge_checksum": _checksum(text, fields),
    }
    yield place or "/", xr.Dataset(attrs=attributes)
    for group, dataset in _datasets(fields).items():
        yield f"{place}/{group}", dataset
    for number, part in enumerate(parts, 1):
        yield from _groups(part, f"{place}/fit_{number}")


def _checksum(text: str, fields: Mapping[str, Any]) -> str:
    return content_checksum(text, (array for name in _GROUPS for array in fields.get(name, {}).values()))


def write(record: Record, path: PathLike) -> None:
    with replacing(path) as scratch, scratch.open("wb") as file:
        # In memory first: after a write that fails, HDF5 crashes the process as it closes the file.
        content = xr.DataTree.from_dict(dict(_groups(record))).to_netcdf(engine="h5netcdf")
        file.write(content)
        file.write(seal(content))


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else list(value)


def read(path: PathLike) -> Record:
    """A file that ArviZ wrote gives plain draws."""
    file = existing_file(path, "file")
    try:
        # Checked before HDF5 sees the file, since it can loop for ever on a damaged one.
        is_checked = has_intact_seal(file)
        with xr.open_datatree(file, engine="h5netcdf", decode_times=False, decode_timedelta=False) as tree:
            return (
                _read_ours(tree, file, is_checked) if "hta_bridge_format" in tree.attrs else _read_arviz(tree)
            )
    except InputError:
        raise
    except (OSError, KeyError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"{file} is damaged, or is not a saved result ({error}).") from None


def _read_ours(tree: xr.DataTree, file: Path, is_checked: bool) -> Record:
    if (version := int(tree.attrs["hta_bridge_format"])) > FORMAT_VERSION:
        raise InputError(
            f"{file} has format {version}, and this release reads up to {FORMAT_VERSION}. Upgrade hta-bridge."
        )
    described = json.loads(text := tree.attrs["hta_bridge"])
    fields = {name: described[name] for name in _DESCRIBED}
    for name, group in _GROUPS.items():
        stored = (
            {unquote(str(key)): value for key, value in tree[group].data_vars.items()}
            if group in tree
            else {}
        )
        fields[name] = {key: np.asarray(stored[key]) for key in described["order"][name]}
    if not is_checked and tree.attrs.get("hta_bridge_checksum") not in (None, _checksum(text, fields)):
        raise InputError(
            f"{file} is damaged, or another program has changed its numbers: they do not match their checksum. "
            "If the change was meant, clear the attributes of its root, and it loads as plain draws."
        )
    parts = [tree.children[f"fit_{i + 1}"] for i in range(described.get("parts", 0))]
    return Record(described["kind"], fields, [_read_ours(part, file, is_checked) for part in parts])


def _read_arviz(tree: xr.DataTree) -> Record:
    fields: dict[str, Any] = {"labels": {}}
    for group in (group for group in _PER_DRAW if group in tree or group == "posterior"):
        dated = xr.decode_cf(tree[group].to_dataset(), decode_timedelta=False)
        variables = {str(k): v.transpose("chain", "draw", ...) for k, v in dated.data_vars.items()}
        fields[group] = {name: variable.to_numpy() for name, variable in variables.items()}
        for name, variable in variables.items():
            if any(axes := [_axis_labels(variable, str(dim)) for dim in variable.dims[2:]]):
                fields["labels"][name] = axes
    return Record("draws", fields)


def _axis_labels(variable: xr.DataArray, dim: str) -> list[str] | None:
    """None where the axis has only positions, which we number from 1."""
    if dim not in variable.coords:
        return None
    values = variable[dim].to_numpy()
    if values.dtype.kind == "M":
        values = np.datetime_as_string(values, unit="auto")
    # Through text, so that a float32 dose of 0.1 is not 0.10000000149.
    labels = [
        label_of(float(text)) if values.dtype.kind == "f" else text for text in values.astype(str).tolist()
    ]
    if repeated := [label for label, count in Counter(labels).items() if count > 1]:
        raise InputError(f"The coordinate '{dim}' of {variable.name} has {listing(repeated)} more than once.")
    # ArviZ names and numbers an axis itself where its user did neither.
    firsts = (0, 1) if re.search(r"_dim_\d+$", dim) else (1,)
    is_counter = any(labels == [str(first + i) for i in range(len(labels))] for first in firsts)
    return None if is_counter else labels
