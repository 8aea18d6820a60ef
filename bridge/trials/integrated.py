"""Results found by numerical integration, whose summaries and hypotheses come from density grids."""

from collections.abc import Sequence
from functools import cached_property
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd

from bridge.arguments import as_list
from bridge.arrays import Floats
from bridge.errors import InputError
from bridge.result.expressions import COMPARISONS, evaluate
from bridge.result.hypothesis import COLUMNS, Hypothesis, hypothesis_row, parse_hypothesis
from bridge.result.result import Names, Result
from bridge.result.summary import MAD_TO_SD, interval_tails
from bridge.syntax.tree import Name, walk
from bridge.trials.distributions import Distribution, Grid, Sample, interval
from bridge.trials.mixtures import Mixture
from bridge.trials.priors import Prior
from bridge.trials.question import Question

ENGINE = "quadrature"
CHAINS, DRAWS = 4, 1000
_GRID = "density of "


def grid_extras(grids: dict[str, Grid]) -> dict[str, Floats]:
    """How grids are kept in `extras`: for each quantity, its points in one row and its density in the next."""
    return {_GRID + name: grid.to_array() for name, grid in grids.items()}


def versions() -> dict[str, str]:
    return {"hta-bridge": version("hta-bridge"), "numpy": np.__version__}


class IntegratedResult(Result):
    """Its draws are independent, and serve only for the quantities that have no grid."""

    @cached_property
    def question(self) -> Question:
        return Question.checked(**self.settings["question"])

    @cached_property
    def baseline_prior(self) -> Prior | None:
        """The prior of the intercept, or of the control arm; None where it is flat or there is none."""
        stored = self.settings["baseline_prior"]
        return None if stored is None else Prior.from_settings(stored)

    @cached_property
    def grids(self) -> dict[str, Grid]:
        stored = {key: values for key, values in self.extras.items() if key.startswith(_GRID)}
        return {key.removeprefix(_GRID): Grid(*values) for key, values in stored.items()}

    def _node(self, name: str) -> str:
        """The quantity that a name in a hypothesis stands for."""
        return name

    def _prior_of(self, node: str) -> Mixture | None:
        return None

    def _quantity(self, name: str) -> Floats:
        return self[self._node(name)]

    def _distribution(self, name: str) -> Distribution:
        if (node := self._node(name)) in self.grids:
            return self.grids[node]
        if (draws := self[node]).ndim > 1:
            raise InputError(
                f"'{name}' has several elements. Name one, such as {self.columns(node).names[0]}."
            )
        return Sample(draws)

    def interval(self, name: str, prob: float = 0.95, *, shortest: bool = False) -> tuple[float, float]:
        """A quantity's credible interval on the analysis scale: equal-tailed, or the shortest."""
        return interval(self._distribution(name), prob, shortest)

    def summary(self, names: Names = None, *, prob: float = 0.95, robust: bool = False) -> pd.DataFrame:
        """As for any Result. Rows that were integrated have no Monte Carlo error, and so no ESS or R-hat."""
        table = super().summary(names, prob=prob, robust=robust)
        lower, upper = interval_tails(prob)
        for name in table.index:
            if grid := self.grids.get(name):
                centre = _median_and_mad(grid) if robust else (grid.mean, grid.sd)
                table.loc[name] = [*centre, *grid.quantile([lower, 0.5, upper]), 0, np.nan, np.nan, np.nan]
        return table

    def hypothesis(
        self, hypothesis: str | Sequence[str], *, alpha: float = 0.05, robust: bool = False
    ) -> pd.DataFrame:
        """As for any Result. A statement about one integrated quantity has no Monte Carlo error."""
        texts = as_list(hypothesis)
        rows = super().hypothesis(texts, alpha=alpha, robust=robust).to_numpy().tolist()
        for position, parsed in enumerate(map(parse_hypothesis, texts)):
            names = {node.name for node in walk(parsed.difference) if isinstance(node, Name)} - {"Inf"}
            if len(nodes := set(map(self._node, names))) == 1 and (node := nodes.pop()) in self.grids:
                rows[position] = _exact_row(parsed, self.grids[node], self._prior_of(node), alpha, robust)
        return pd.DataFrame(rows, columns=COLUMNS)

    def problems(self) -> list[str]:
        return []


def _weighted_quantiles(values: Floats, weights: Floats, levels: Any) -> Floats:
    order = np.argsort(values)
    return np.asarray(np.interp(levels, np.cumsum(weights[order]) - weights[order] / 2, values[order]))


def _median_and_mad(grid: Grid) -> tuple[float, float]:
    median = float(grid.quantile(0.5))
    distances = np.sort(np.abs(grid.x - median))
    within = grid.below(median + distances) - grid.below(median - distances)
    return median, MAD_TO_SD * float(np.interp(0.5, within, distances))


@np.errstate(all="ignore")
def _exact_row(
    hypothesis: Hypothesis, grid: Grid, prior: Mixture | None, alpha: float, robust: bool
) -> list[object]:
    def difference(x: Floats) -> Floats:
        return np.asarray(evaluate(hypothesis.difference, lambda _: x))

    values = difference(grid.x)
    if (undefined := grid.weights[np.isnan(values)].sum()) > 1e-6:
        raise hypothesis.difference.span.error(f"this is not a number with probability {undefined:.2g}.")
    if undefined:
        grid = Grid(grid.x[~np.isnan(values)], grid.density[~np.isnan(values)])
        values = difference(grid.x)

    crossings = np.flatnonzero(np.diff(values > 0))
    left, right = grid.x[crossings], grid.x[crossings + 1]
    for _ in range(30):
        roots = (left + right) / 2
        passed = (difference(roots) > 0) != (values[crossings] > 0)
        left, right = np.where(passed, left, roots), np.where(passed, roots, right)
    if hypothesis.sign == "=":
        # The Savage-Dickey ratio. With no root on the grid, the posterior density there is taken as 0.
        known = prior is not None and len(roots) <= 1
        ratio = (grid.pdf(roots) / np.exp(prior.log_pdf(roots))).sum() if prior and known else np.nan
    else:
        cuts = np.concatenate([[-np.inf], roots, [np.inf]])
        masses = np.diff(grid.below(cuts))
        masses[-1] = grid.above(cuts[-2])
        sides = values[np.concatenate([[0], crossings + 1])]
        holds = COMPARISONS[hypothesis.sign]
        ratio = masses[holds(sides, 0)].sum() / masses[~holds(sides, 0)].sum()

    tail = alpha / 2 if hypothesis.sign == "=" else alpha
    levels, steps = [tail, 0.5, 1 - tail], np.diff(values)
    if not (steps > 0).any() or not (steps < 0).any():
        lower, median, upper = np.sort(difference(grid.quantile(levels)))
    else:
        lower, median, upper = _weighted_quantiles(values, grid.weights, levels)
    if robust:
        centre, spread = median, MAD_TO_SD * _weighted_quantiles(np.abs(values - median), grid.weights, 0.5)
    else:
        centre = grid.weights @ values
        spread = np.sqrt(grid.weights @ (values - centre) ** 2)
    return hypothesis_row(hypothesis, [centre, float(spread), lower, upper], float(ratio), alpha)
