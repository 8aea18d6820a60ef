"""Effects and costs as R saves them: a matrix in each of two files, or BCEA's arguments in one."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bridge.data.data_file import file_format, option, with_options
from bridge.data.r_files import read_r_objects
from bridge.data.r_values import RValue, to_python
from bridge.errors import InputError, listing

_NAMES = {"effect": ("eff", "e", "effect", "effects"), "cost": ("cost", "c", "costs")}


@dataclass(frozen=True)
class Arguments:
    """What a file says of an analysis. Arms are positions from 0, or names."""

    effect: Any
    cost: Any
    labels: list[str]
    ref: int | str | None
    comparison: list[int | str]
    k: Any
    highest: Any


def _objects(source: Any) -> dict[str, RValue]:
    """What an R file holds, with a lone list opened. Nothing, for any other source."""
    if (
        not isinstance(source, str | os.PathLike)
        or file_format((file := with_options(source, {})).file) != "R"
    ):
        return {}
    objects = read_r_objects(file.file, file.name)
    if len(objects) == 1 and (only := next(iter(objects.values()))).elements and not only.classes:
        return dict(only.items())
    return objects


def _is_numeric(value: RValue) -> bool:
    return isinstance(value.content, np.ndarray) and value.content.dtype.kind in "if" and not value.classes


def _is_outcome(value: RValue) -> bool:
    return "data.frame" in value.classes or (_is_numeric(value) and value.numbers.ndim > 1)


def _converted(value: RValue) -> Any:
    """With the names of the arms, and any names of the rows."""
    if "data.frame" in value.classes:
        return to_python(value)
    numbers, axes = value.numbers, value.attribute("dimnames").elements
    if numbers.ndim == 1 and value.names:
        return pd.Series(numbers, value.names)
    if numbers.ndim != 2:
        return numbers
    if len(axes) != 2:  # as an array, one that lies on its side is refused
        return pd.DataFrame(numbers) if len(numbers) > numbers.shape[1] else numbers
    return pd.DataFrame(numbers, axes[0].strings or None, axes[1].strings or None)


def _named(objects: Mapping[str, RValue], names: tuple[str, ...], source: Any) -> RValue | None:
    found = [name for name, value in objects.items() if name.casefold() in names and _is_outcome(value)]
    if len(found) > 1:
        raise InputError(f"{source} holds {listing(found)}. Choose one: {option('name', found[0])}.")
    return objects[found[0]] if found else None


def r_outcome(source: Any, role: str) -> Any:
    """The effects or the costs in an R file. Any other source comes back as it is."""
    objects = _objects(source)
    if len(objects) == 1 and (_is_numeric(only := next(iter(objects.values()))) or _is_outcome(only)):
        return _converted(only)
    if (value := _named(objects, _NAMES[role], source)) is not None:
        return _converted(value)
    if matrices := [name for name, value in objects.items() if _is_numeric(value) and _is_outcome(value)]:
        raise InputError(
            f"{source} holds {listing(matrices)}. Choose the {role}s: {option('name', matrices[0])}."
        )
    return source


def r_arguments(source: Any, columns: Mapping[str, str]) -> Arguments | None:
    """Those of `BCEA::bcea` in a list or a workspace. `columns` may name the effects and the costs."""
    objects = _objects(source)
    effect, cost = (
        _named(objects, (columns[role].casefold(),) if role in columns else names, source)
        for role, names in _NAMES.items()
    )
    if effect is None or cost is None:
        matrices = [name for name, value in objects.items() if _is_numeric(value) and _is_outcome(value)]
        if matrices and not any("data.frame" in value.classes for value in objects.values()):
            raise InputError(
                f"{source} holds the matrices {listing(matrices)}. Name two: "
                'columns={"effect": NAME, "cost": NAME}, or --effect NAME --cost NAME.'
                if len(matrices) > 1
                else f"{source} holds one matrix. bcea needs one of effects and one of costs."
            )
        return None

    def given(*names: str) -> RValue:
        return next((objects[name] for name in names if objects.get(name)), RValue())

    def arms(name: str) -> list[int | str]:
        if not (value := given(name)) or "data.frame" in value.classes:
            return []
        if value.strings or "factor" in value.classes:
            return [str(label) for label in np.ravel(to_python(value))]
        if not _is_numeric(value):
            raise InputError(f"{source} has a {name} that is neither the name nor the position of an arm.")
        numbers = value.numbers.ravel()
        if not np.isin(numbers, np.arange(1, effects.shape[-1] + 1)).all():
            raise InputError(
                f"{source} has {name} = {listing(numbers)}, which is not the position of an arm."
            )
        return [int(number) - 1 for number in numbers]

    effects, labels, k = _converted(effect), given("interventions", "treats"), given("k")
    if len(refs := arms("ref")) > 1:
        raise InputError(f"{source} has {len(refs)} values of ref, but one arm is the reference.")
    if (highest := given("Kmax")) and not _is_numeric(highest):
        raise InputError(f"{source} has a Kmax that is not a number.")
    return Arguments(
        effects,
        _converted(cost),
        np.ravel(to_python(labels)).astype(str).tolist() if labels else [],
        refs[0] if refs else None,
        arms(".comparison"),
        # In a workspace, a lone k is more likely a loop's index than a grid of thresholds.
        k.numbers if _is_numeric(k) and (k.numbers.size > 1 or refs) else None,
        highest.numbers if highest else None,
    )
