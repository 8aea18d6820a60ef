"""The value of learning some parameters (EVPPI), or of running a study (EVSI), by regression."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bridge.arguments import check_choice, whole_number
from bridge.arrays import Floats
from bridge.cea.arguments import one_number
from bridge.cea.decision import Decision
from bridge.cea.draws import Draws
from bridge.cea.layouts import numbers
from bridge.cea.parameters import parameter_table
from bridge.cea.smoothing.fit import Outcomes, Smooth
from bridge.cea.smoothing.repeats import origins_of
from bridge.cea.values import Tabulated, read_only
from bridge.errors import InputError, listing

_REPLICATES = 100

type Study = str | Callable[[pd.DataFrame, int, np.random.Generator], Any]


def _outcomes(decision: Decision) -> Outcomes:
    draws = decision.draws
    arms = [decision.ref_position, *decision.comparator_positions]
    effect, cost = (values[arms] - values[arms[0]] for values in (draws.effect, draws.cost))
    # The draws of a Markov chain count for fewer than independent ones.
    ratios = [draws.mcse(row) ** 2 * draws.count / row.var(ddof=1) for row in (*effect, *cost) if np.ptp(row)]
    return Outcomes(effect, cost, max([1.0, *ratios]), origins_of(np.vstack([draws.effect, draws.cost])))


def _choice(decision: Decision, expected: Floats) -> Decision:
    """The decision among expected outcomes, whose EVPI is the value of what they are expected from."""
    effect, cost = np.split(expected, 2)
    labels = (decision.ref, *decision.comparators)
    return Decision(Draws(effect, cost, labels), 0, list(range(1, len(labels))), decision.k)


def _narrowed(decision: Decision, wtp: float | None) -> Decision:
    return replace(decision.update(k=decision.threshold(wtp)), engine="numpy")


def _value_at(narrowed: Decision, expected: Floats) -> float:
    """The value at a decision's only threshold, for which a sweep is the slower way."""
    effect, cost = np.split(expected, 2)
    benefit = narrowed.k[0] * effect - cost
    regret = benefit.max(axis=0) - benefit[benefit.mean(axis=1).argmax()]
    return float(min(regret.mean(), narrowed.evi[0]))


class Information(Tabulated):
    """The value of some information per person, along the thresholds `k`."""

    def __init__(self, decision: Decision, predictors: pd.DataFrame, name: str) -> None:
        self.name, self.k = name, decision.k
        self._decision = decision
        self._smooth = Smooth(predictors, _outcomes(decision))

    @cached_property
    def value(self) -> Floats:
        """The estimate, from 0 to the EVPI."""
        return read_only(np.minimum(_choice(self._decision, self._smooth.fitted).evi, self._decision.evi))

    @cached_property
    def se(self) -> Floats:
        """The root mean square error, from the regression and from the sample of parameters together."""
        rng, count = np.random.default_rng(0), self._decision.n_sim
        effective = max(2, round(count / self._smooth.inflation))
        values = [
            _choice(self._decision, expected.take(rng.integers(count, size=effective), axis=1)).evi
            for expected in self._smooth.replicates(_REPLICATES, rng)
        ]
        return read_only(np.sqrt(((np.array(values) - self.value) ** 2).mean(axis=0)))

    @property
    def interval(self) -> tuple[Floats, Floats]:
        """The limits of a 95% interval: two standard errors down, as far as 0, and three up.

        Weak effects, sudden steps and ties between arms all bias the estimate downwards. The upper limit may
        pass the EVPI, which is itself estimated from the draws.
        """
        return np.maximum(self.value - 2 * self.se, 0), self.value + 3 * self.se

    def at(self, wtp: float | None = None) -> float:
        """The value at one threshold, on the grid or off it."""
        return _value_at(_narrowed(self._decision, wtp), self._smooth.fitted)

    def title(self) -> str:
        return f"{self.name}, per person"

    def to_frame(self) -> pd.DataFrame:
        columns = {"value": self.value, "se": self.se, "evpi": self._decision.evi}
        return pd.DataFrame(columns, pd.Index(self.k, name="k"))


def evppi(decision: Decision, parameters: str | Sequence[str], inputs: Any) -> Information:
    table = parameter_table(decision.draws, parameters, inputs)
    return Information(decision, table, f"EVPPI of {listing(table.columns, most=4)}")


def info_rank(
    decision: Decision, parameters: Sequence[str] | None, inputs: Any, wtp: float | None
) -> pd.DataFrame:
    table = parameter_table(decision.draws, parameters, inputs)
    there, outcomes = _narrowed(decision, wtp), _outcomes(decision)
    each = {
        name: _value_at(there, Smooth(column.to_frame(), outcomes).fitted) for name, column in table.items()
    }
    values = pd.Series(each, name="evppi")
    ranks = values.sort_values(ascending=False, kind="stable").rename_axis("parameter").to_frame()
    return ranks.assign(share=ranks["evppi"] / there.evi[0] if there.evi[0] else 0.0)


def evsi(
    decision: Decision,
    study: Study,
    n: int,
    parameters: str | Sequence[str] | None,
    inputs: Any,
    sd: float | None,
    seed: int,
) -> Information:
    n, rng = whole_number("n", n), np.random.default_rng(whole_number("seed", seed, minimum=0))
    if (sd is None) == (study == "normal"):
        raise InputError('sd, that of one observation, is needed for study="normal" and for no other.')
    if not callable(study):
        check_choice("study", study, ["binary", "normal", "poisson"])
        if parameters is None:
            raise InputError("Name the parameters that the study would measure.")
    table = parameter_table(decision.draws, parameters, inputs)
    if callable(study):
        summaries = study(table, n, rng)
        summaries = summaries if hasattr(summaries, "keys") else np.asarray(summaries)
    else:
        summaries = _sample_means(study, table, n, sd, rng)
    return Information(
        decision, parameter_table(decision.draws, None, summaries), f"EVSI of a study of {n:,}"
    )


def _sample_means(
    study: str, table: pd.DataFrame, n: int, sd: float | None, rng: np.random.Generator
) -> Floats:
    """For each parameter, the mean of n observations."""
    values = numbers(table, table.columns)
    if study == "normal":
        return rng.normal(values, one_number("sd", sd) / np.sqrt(n))
    outside = ((values < 0) | (values > (1 if study == "binary" else np.inf))).any(axis=0)
    if outside.any():
        kind = "probabilities" if study == "binary" else "rates"
        raise InputError(
            f"A {study} study measures {kind}, which {listing(table.columns[outside])} cannot be."
        )
    counts = rng.binomial(n, values) if study == "binary" else rng.poisson(n * values)
    return np.asarray(counts / n)
