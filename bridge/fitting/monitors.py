"""The nodes, or parts of nodes, that a fit records."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from bridge.arguments import as_list
from bridge.arrays import Floats
from bridge.errors import InputError, UnknownNameError, suggestion
from bridge.result.columns import split_element


@dataclass(frozen=True)
class Monitor:
    """`mu`, or a part of it such as `mu[2:3]`."""

    text: str
    node: str
    ranges: tuple[tuple[int, int] | None, ...]  # inclusive, from 1; None for a whole dimension


def parse_monitors(texts: str | Iterable[str], known: set[str]) -> list[Monitor]:
    monitors = []
    for text in dict.fromkeys(as_list(texts)):
        node, indices = split_element(str(text))
        if node == "deviance" and node not in known:
            continue
        if node not in known:
            raise UnknownNameError(
                f"Cannot monitor '{node}': the model has no such node.{suggestion(node, sorted(known))}"
            )
        monitors.append(Monitor(text, node, tuple(_range(index, text) for index in indices)))
    return monitors


def _range(index: str, monitor: str) -> tuple[int, int] | None:
    if not index:
        return None
    match = re.fullmatch(r"([0-9]+)(?:\s*:\s*([0-9]+))?", index)
    first, last = (int(match[1]), int(match[2] or match[1])) if match else (0, 0)
    if not 1 <= first <= last:
        raise InputError(f"Cannot monitor '{monitor}': an index is a number from 1, or a range such as 2:3.")
    return first, last


def monitored_nodes(monitors: Sequence[Monitor]) -> list[str]:
    return list(dict.fromkeys(monitor.node for monitor in monitors))


def check_ranges(monitors: Sequence[Monitor], shapes: Mapping[str, tuple[int, ...]]) -> None:
    for monitor in monitors:
        shape = shapes[monitor.node] or (1,)
        fits = len(monitor.ranges) == len(shape) and all(
            part is None or part[1] <= size for part, size in zip(monitor.ranges, shape, strict=True)
        )
        if monitor.ranges and not fits:
            raise InputError(f"Cannot monitor '{monitor.text}': {monitor.node} has shape {shape}.")


def select_monitored(posterior: Mapping[str, Floats], monitors: Sequence[Monitor]) -> dict[str, Floats]:
    """The monitored nodes and any deviance, in R2jags's order. Cells that were not asked for become holes,
    so that the rest keep their numbers."""
    check_ranges(monitors, {node: draws.shape[2:] for node, draws in posterior.items()})
    selected = {}
    for node in sorted({*monitored_nodes(monitors), *({"deviance"} & posterior.keys())}):
        draws, parts = posterior[node], [m.ranges for m in monitors if m.node == node]
        if parts and all(parts) and draws.ndim > 2:
            wanted = np.zeros(draws.shape[2:], bool)
            for ranges in parts:
                wanted[tuple(slice(None) if r is None else slice(r[0] - 1, r[1]) for r in ranges)] = True
            draws = np.where(wanted, draws, np.nan)
        selected[node] = draws
    return selected
