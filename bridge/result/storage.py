"""Results as netCDF files, laid out as ArviZ lays out its own. docs/results.md describes the format."""

import json
import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import numpy as np
import xarray as xr

from bridge.arrays import Array
from bridge.data.levels import label_of
from bridge.errors import InputError, listing
from bridge.files import PathLike, existing_file, replacing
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


def _stored_name(name: str) -> str:
    """HDF5 takes a slash for a path, and xarray keeps "chain" and "draw" for the dimensions."""
    if name in ("chain", "draw") or "_dim_" in name or name.startswith("."):
        return "".join(f"%{byte:02X}" for byte in name.encode())
    return "".join(quote(c, safe="") if c in "/%" or not c.isprintable() else c for c in name)


def _dataset(result: Result, attribute: str) -> xr.Dataset:
    arrays: Mapping[str, Array] = getattr(result, attribute)
    leading = ["chain", "draw"] if attribute in _PER_DRAW else []
    coords: dict[str, Any] = dict(
        zip(leading, (np.arange(result.n_chains), np.arange(result.n_draws)), strict=False)
    )
    variables = {}
    for name, values in arrays.items():
        stored, shape = _stored_name(name), np.shape(values)[len(leading) :]
        dims = [f"{stored}_dim_{axis}" for axis in range(len(shape))]
        if leading:
            labels = result.labels.get(name) or [None] * len(shape)
            for dim, size, names in zip(dims, shape, labels, strict=True):
                coords[dim] = list(names) if names else np.arange(1, size + 1)
        variables[stored] = ([*leading, *dims], values)
    return xr.Dataset(variables, coords)


def to_datatree(result: Result) -> xr.DataTree:
    groups = {group: _dataset(result, name) for name, group in _GROUPS.items() if getattr(result, name)}
    return xr.DataTree.from_dict(groups)


def save(result: Result, path: PathLike) -> None:
    tree = to_datatree(result)
    described = {"kind": result.kind} | {name: getattr(result, name) for name in _DESCRIBED}
    described["order"] = {name: list(getattr(result, name)) for name in _GROUPS}
    tree.attrs = {"hta_bridge_format": FORMAT_VERSION, "hta_bridge": json.dumps(described, default=_plain)}
    with replacing(path) as scratch:
        tree.to_netcdf(scratch, engine="h5netcdf")


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else list(value)


def read(path: PathLike) -> tuple[str, dict[str, Any]]:
    """The kind of Result in the file, and its fields. A file that ArviZ wrote gives plain draws."""
    file = existing_file(path, "file")
    try:
        with xr.open_datatree(file, engine="h5netcdf", decode_times=False, decode_timedelta=False) as tree:
            return _read_ours(tree, file) if "hta_bridge_format" in tree.attrs else _read_arviz(tree)
    except InputError:
        raise
    except (OSError, KeyError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"{file} is damaged, or is not a saved result ({error}).") from None


def _read_ours(tree: xr.DataTree, file: Path) -> tuple[str, dict[str, Any]]:
    if (version := int(tree.attrs["hta_bridge_format"])) > FORMAT_VERSION:
        raise InputError(
            f"{file} has format {version}, and this release reads up to {FORMAT_VERSION}. Upgrade hta-bridge."
        )
    described = json.loads(tree.attrs["hta_bridge"])
    fields = {name: described[name] for name in _DESCRIBED}
    for name, group in _GROUPS.items():
        stored = (
            {unquote(str(key)): value for key, value in tree[group].data_vars.items()}
            if group in tree
            else {}
        )
        fields[name] = {key: np.asarray(stored[key]) for key in described["order"][name]}
    return described["kind"], fields


def _read_arviz(tree: xr.DataTree) -> tuple[str, dict[str, Any]]:
    fields: dict[str, Any] = {"labels": {}}
    for group in (group for group in _PER_DRAW if group in tree or group == "posterior"):
        dated = xr.decode_cf(tree[group].to_dataset(), decode_timedelta=False)
        variables = {str(k): v.transpose("chain", "draw", ...) for k, v in dated.data_vars.items()}
        fields[group] = {name: variable.to_numpy() for name, variable in variables.items()}
        for name, variable in variables.items():
            if any(axes := [_axis_labels(variable, str(dim)) for dim in variable.dims[2:]]):
                fields["labels"][name] = axes
    return "draws", fields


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
