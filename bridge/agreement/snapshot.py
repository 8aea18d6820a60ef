"""A reference posterior as a small TOML file: what `compare` needs of one side, and no draws."""

import json
import tomllib
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from bridge.agreement.checks import obstacles, run_checks
from bridge.agreement.compare import smallest_nodes
from bridge.agreement.comparison import Comparison
from bridge.agreement.margins import Margin, read_margins
from bridge.agreement.mixing import doubt
from bridge.agreement.profile import Correlations, Estimate, Profile, profile, tail_cuts
from bridge.arrays import Floats
from bridge.errors import InputError, listing
from bridge.files import read_text
from bridge.result.columns import Columns
from bridge.result.result import Result

FORMAT_VERSION = 1
MOST_QUANTITIES = 2000
_MOST_CORRELATED = 30
_HEADER = """# A reference posterior; pytest --update-posteriors writes it again.
# Each estimate is its value, the error of one independent draw, and its effective draws.
format = {version}
"""


def _listed(values: Iterable[float], digits: int) -> str:
    return f"[{', '.join(repr(float(f'{value:.{digits}g}')) for value in values)}]"


def snapshot_text(fit: Result, columns: Columns) -> str:
    """Record the `columns` of the fit, and any doubt that its other quantities cast on them."""
    if len(columns.names) > MOST_QUANTITIES:
        raise InputError(f"A snapshot holds at most {MOST_QUANTITIES:,} quantities. Choose some with names=.")
    cuts = tail_cuts(columns)
    found = profile(columns, cuts, smallest_nodes(columns.names, _MOST_CORRELATED))
    if reasons := [
        f"{name} ({reason.removesuffix(' in a')})"
        for name, reason in zip(found.names, obstacles(found, found), strict=True)
        if reason
    ]:
        raise InputError(f"This run cannot be a reference: {listing(reasons, most=4)}. Sample for longer.")
    lines, positions = [_HEADER.format(version=FORMAT_VERSION)], found.correlations.positions
    if reason := doubt(fit):
        lines.append(f"doubt = {json.dumps(reason, ensure_ascii=False)}\n")
    for row, name in enumerate(found.names):
        lines.append(f"[quantities.{json.dumps(name, ensure_ascii=False)}]")
        for key, (value, spread, ess) in found.estimates.items():
            if not np.isnan(value[row]):
                lines.append(
                    f"{key} = {_listed([value[row]], 12)[:-1]}, {_listed([spread[row], ess[row]], 4)[1:]}"
                )
        facts = ", ".join(f"{key} = {_listed([values[row]], 5)[1:-1]}" for key, values in found.facts.items())
        lines += [f"tails_begin = {_listed(cuts[row], 17)}", f"run = {{ {facts} }}"]
        if row in positions:
            place = positions.index(row)
            lines.append(f"correlations = {_listed(found.correlations.value[place, :place], 4)}")
            lines.append(f"correlation_errors = {_listed(found.correlations.error[place, :place], 3)}")
        lines.append("")
    return "\n".join(lines)


def _read(path: Path) -> tuple[Profile, Floats, str]:
    try:
        document = tomllib.loads(read_text(path, "snapshot"))
        if document["format"] > FORMAT_VERSION:
            raise InputError(f"{path} has format {document['format']}. Upgrade hta-bridge to read it.")
        rows = list(document["quantities"].values())
        keys = ("mean", "log_sd", "trimmed_mean", "log_trimmed_spread", "lower_tail", "upper_tail")
        estimates = {
            key: Estimate(*np.array([row.get(key, [np.nan] * 3) for row in rows], float).T) for key in keys
        }
        positions = [position for position, row in enumerate(rows) if "correlations" in row]
        matrices = np.zeros((2, len(positions), len(positions)))
        for place, position in enumerate(positions):
            matrices[:, place, :place] = rows[position]["correlations"], rows[position]["correlation_errors"]
        value, error = matrices + matrices.mT
        facts = {
            key: np.array([row["run"][key] for row in rows], float)
            for key in ("finite", "ess", "rhat", "two_valued", "modal_share")
        }
        correlations = Correlations(positions, value + np.eye(len(positions)), error)
        cuts = np.array([row["tails_begin"] for row in rows], float)
        stored = Profile(list(document["quantities"]), facts, estimates, correlations)
        return stored, cuts, str(document.get("doubt", ""))
    except InputError:
        raise
    except (KeyError, TypeError, ValueError, AttributeError) as fault:
        raise InputError(f"{path} is damaged, or is not a snapshot ({fault!r}).") from None


def compare_with_snapshot(fit: Result, columns: Columns, path: Path, margin: Margin) -> Comparison:
    """The snapshot is side a. A quantity that only one side has is an error."""
    (stored, cuts, stored_doubt), views = _read(path), dict(zip(columns.names, columns.views, strict=True))
    lost, added = (
        [name for name in stored.names if name not in views],
        [name for name in views if name not in stored.names],
    )
    if lost or added:
        changes = [f"{verb} {listing(names)}" for verb, names in (("lacks", lost), ("adds", added)) if names]
        raise InputError(f"Against {path.name}, this run {' and '.join(changes)}.")
    fresh = profile(
        Columns(stored.names, [views[name] for name in stored.names]), cuts, stored.correlations.positions
    )
    margins = read_margins(margin)
    comparison = Comparison(run_checks(stored, fresh, margins), margins, [], [], [], (stored, fresh))
    return comparison.allowing_for([stored_doubt], map(doubt, [fit]))
