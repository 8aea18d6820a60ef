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
from bridge.cea.smoothing import Smooth
from bridge.cea.values import Tabulated
from bridge.errors import InputError, listing

_REPLICATES = 50

type Study = str | Callable[[pd.DataFrame, int, np.random.Generator], Any]


class Information(Tabulated):
    """The value of some information per person, along the thresholds `k`."""

    def __init__(self, decision: Decision, predictors: pd.DataFrame, name: str) -> None:
        self.name, self.k = name, decision.k
        self._decision = decision
        effects, costs = zip(*map(decision.increments, decision.comparator_positions), strict=True)
        self._smooth = Smooth(predictors, np.array([*effects, *costs]))
        self._known = self._given(self._smooth.fitted)

    def _given(self, increments: Floats) -> Decision:
        """The decision among expected outcomes, whose EVPI is the value of what they are expected from."""
        effect, cost = (np.vstack([np.zeros(half.shape[1]), -half]) for half in np.split(increments, 2))
        labels = (self._decision.ref, *self._decision.comparators)
        return Decision(Draws(effect, cost, labels), 0, list(range(1, len(labels))), self.k)

    @property
    def value(self) -> Floats:
        return self._known.evi

    @cached_property
    def se(self) -> Floats:
        """The standard error, from the regression and from the sample of parameters together."""
        rng, count = np.random.default_rng(0), self._decision.n_sim
        refits = self._smooth.replicates(_REPLICATES, rng)
        values = [self._given(fitted[:, rng.integers(count, size=count)]).evi for fitted in refits]
        # The bootstrap takes the draws as independent; those of a Markov chain count for fewer.
        draws = self._decision.draws
        outcomes = [
            row for arm in self._decision.comparator_positions for row in self._decision.increments(arm)
        ]
        factors = [draws.mcse(row) * np.sqrt(count) / row.std(ddof=1) for row in outcomes if np.ptp(row)]
        error: Floats = np.std(values, axis=0, ddof=1) * max([1.0, *factors])
        return error

    def at(self, wtp: float | None = None) -> float:
        """The value at one threshold, on the grid or off it."""
        return float(self._known.update(k=self._decision.threshold(wtp)).evi[0])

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
    there = replace(decision.update(k=decision.threshold(wtp)), engine="numpy")
    values = pd.Series({name: Information(there, table[[name]], "").value[0] for name in table}, name="evppi")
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
