"""Hold our `bcea` against R's BCEA: live where it is installed, or else against its recorded outputs."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from bridge.arrays import Floats
from bridge.engines import r
from bridge.errors import InputError, listing
from bridge.files import read_text
from bridge.result.result import Result
from bridge.studies.decisions import Decision
from bridge.studies.outcome import AGREE, DIFFER, Check
from bridge.studies.study import Fit
from bridge.studies.verdicts import NOT_CHECKED

_OUTPUTS = ("eib", "ceac", "evi", "icer")
_MOST_DRAWS = 500  # BCEA holds draws x thresholds x arms many times over
_TOLERANCE = 1e-9


def _outputs(decision: Decision, eff: Floats, cost: Floats, **options: Any) -> dict[str, Any]:
    cea = decision.analyse(eff, cost, **options)
    return {name: np.asarray(getattr(cea, name), dtype=float).ravel().tolist() for name in _OUTPUTS}


def bcea_record(decision: Decision, result: Result) -> dict[str, Any]:
    """Some of the result's draws, and what the real BCEA makes of them."""
    eff, cost = (draws[:: -(-len(draws) // _MOST_DRAWS)] for draws in decision.draws(result))
    outputs = _outputs(decision, eff, cost, engine="r")
    return {"versions": r.versions("BCEA"), "eff": eff.tolist(), "cost": cost.tolist(), "outputs": outputs}


def bcea_check(fit: Fit, result: Result | None, may_use_r: bool) -> Check | None:
    if fit.decision is None or not (may_use_r or fit.recorded):
        return None
    if may_use_r and result is not None and r.has_package("BCEA"):
        return _held_to(fit.name, fit.decision, bcea_record(fit.decision, result), "live")
    if fit.recorded is None:
        return Check(fit.name, "same analysis: bcea, BCEA", NOT_CHECKED, "BCEA is not installed")
    try:
        return _held_to(
            fit.name, fit.decision, json.loads(read_text(fit.recorded, "BCEA record")), "recorded"
        )
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{fit.recorded} is not a record of BCEA's outputs ({error}).") from None


def _held_to(name: str, decision: Decision, record: Mapping[str, Any], origin: str) -> Check:
    ours = _outputs(decision, np.array(record["eff"]), np.array(record["cost"]))
    theirs = record["outputs"]
    unlike = [key for key in _OUTPUTS if not np.allclose(ours[key], theirs[key], _TOLERANCE, _TOLERANCE)]
    detail = f"BCEA {record['versions']['BCEA']}, {len(record['eff'])} draws: {listing(unlike or _OUTPUTS)}"
    return Check(name, f"same analysis: bcea, BCEA ({origin})", DIFFER if unlike else AGREE, detail)
