"""`Result`: posterior draws together with everything needed to say where they came from."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from bridge.arguments import as_list
from bridge.arrays import Array, Floats
from bridge.errors import InputError, UnknownNameError, UnsupportedError, suggestion, warn
from bridge.files import PathLike
from bridge.result.columns import AxisLabels, Columns, node_columns, split_element
from bridge.result.convergence import convergence_problems, sampler_problems

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

    from bridge.cea.analysis import CEA
    from bridge.display import Display
    from bridge.result.density import Density
    from bridge.trials.effect import Effect

type Names = str | Iterable[str] | None


@dataclass(eq=False, repr=False, kw_only=True)
class Result:
    """Posterior draws from any engine or file.

    A subclass adds behaviour but no stored state: all of it lives in these fields, so that saving,
    loading and pickling work for every kind of result.

    Attributes
    ----------
    posterior : for each node, its draws shaped (chain, draw, *node shape). Undefined cells are NaN.
    labels : for nodes indexed by name, the names along each axis.
    sample_stats : the sampler's own (chain, draw) records, under ArviZ's names.
    engine, model, data, settings, seed, versions : what was run. `settings` holds JSON values only.
    notes : what the fit said when it returned, such as rows dropped or chains not converged.
    extras : further arrays that a kind of result needs.
    """

    kind: ClassVar[str] = "draws"

    posterior: dict[str, Floats]
    labels: dict[str, AxisLabels] = field(default_factory=dict)
    sample_stats: dict[str, Array] = field(default_factory=dict)
    engine: str = ""
    model: str = ""
    data: dict[str, Array] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    seed: int | None = None
    versions: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    extras: dict[str, Array] = field(default_factory=dict)

    def __getstate__(self) -> dict[str, Any]:
        """What was cached from the fields is left out: it can be large, or hold functions."""
        return {each.name: getattr(self, each.name) for each in fields(self)}

    def __post_init__(self) -> None:
        self.posterior = {name: np.asarray(draws, dtype=float) for name, draws in self.posterior.items()}
        shapes = {draws.shape[:2] for draws in self.posterior.values()}
        if len(shapes) != 1 or len(shape := shapes.pop()) != 2 or 0 in shape:
            raise InputError("A Result needs at least one node, and all shaped (chain, draw, ...) alike.")

    @property
    def n_chains(self) -> int:
        return int(next(iter(self.posterior.values())).shape[0])

    @property
    def n_draws(self) -> int:
        """Kept draws in each chain."""
        return int(next(iter(self.posterior.values())).shape[1])

    @property
    def iterations(self) -> range:
        """The number of each kept draw in its chain, burn-in and thinning counted, as R's coda has them."""
        thin = int(self.settings.get("thin") or self.settings.get("n_thin") or 1)
        # rjags numbers a draw by the last iteration of its block, and Stan by the first.
        is_bugs = self.settings.get("n_burnin") is not None
        first = int(self.settings["n_burnin"] + thin if is_bugs else self.settings.get("warmup", 0) + 1)
        return range(first, first + thin * self.n_draws, thin)

    def __iter__(self) -> Iterator[str]:
        return iter(self.posterior)

    def __contains__(self, name: object) -> bool:
        try:
            self.by_chain(str(name))
        except UnknownNameError:
            return False
        return True

    def __getitem__(self, name: str) -> Floats:
        """A node or one element, such as `"d[2]"`, shaped (draws, *node shape): chains end to end."""
        draws = self.by_chain(name)
        # Read-only, so that `x = fit["mu"]; x -= 1` cannot alter the fit.
        merged = draws.reshape(self.n_chains * self.n_draws, *draws.shape[2:])
        merged.flags.writeable = False
        return merged

    def by_chain(self, name: str) -> Floats:
        """A node or one element, shaped (chain, draw, *node shape)."""
        if not isinstance(name, str):
            raise UnknownNameError(f"Nodes are looked up by name, such as fit['d[2]'], not by {name!r}.")
        if name in self.posterior:
            return self.posterior[name]
        node, indices = split_element(name)
        if node not in self.posterior:
            raise UnknownNameError(f"This result has no node '{node}'.{suggestion(node, self.posterior)}")
        if not indices or (indices == ["1"] and self.posterior[node].ndim == 2):
            return self.posterior[node]
        elements = self._elements(node)
        # As it is typed comes first, since a label may itself hold a comma and a space.
        element = name if name in elements else f"{node}[{','.join(indices)}]"
        if element not in elements:
            first, last = next(iter(elements), "none"), next(reversed(elements), "none")
            raise UnknownNameError(f"This result has no '{element}'. Its elements run {first} to {last}.")
        return elements[element]

    def _elements(self, node: str) -> dict[str, Floats]:
        columns = node_columns(node, self.posterior[node], self.labels.get(node))
        return dict(zip(columns.names, columns.views, strict=True))

    def columns(self, names: Names = None) -> Columns:
        """The scalar quantities in the given nodes or elements; by default, in all nodes."""
        chosen: dict[str, Floats] = {}
        for name in self.posterior if names is None else as_list(names):
            chosen |= self._elements(name) if name in self.posterior else {name: self.by_chain(name)}
        return Columns(list(chosen), list(chosen.values()))

    def summary(self, names: Names = None, *, prob: float = 0.95, robust: bool = False) -> pd.DataFrame:
        """Mean, sd, quantiles, Monte Carlo error, ESS and R-hat, as R's posterior package gives them.

        Parameters
        ----------
        names : nodes or elements to include; all by default.
        prob : mass of the equal-tailed interval, 0.95 by default.
        robust : give the median and MAD in place of the mean and sd.
        """
        from bridge.result.summary import summarise

        return summarise(self.columns(names), prob, robust)

    def hypothesis(
        self, hypothesis: str | Sequence[str], *, alpha: float = 0.05, robust: bool = False
    ) -> pd.DataFrame:
        """Evaluate statements such as `"beta1 > 0"` or `"exp(d[2]) = 1"`, with brms's columns."""
        from bridge.result.hypothesis import hypothesis_table

        return hypothesis_table(hypothesis, self._quantity, self._prior_quantity, alpha, robust)

    def _quantity(self, name: str) -> Floats:
        """The draws that a name in a hypothesis stands for."""
        return self[name]

    def _prior_quantity(self, name: str) -> Floats | None:
        """Its prior draws, where the fit has them; they give the Savage-Dickey ratio."""
        return self[f"prior_{name}"] if self.__contains__(f"prior_{name}") else None

    def to_frame(self, names: Names = None) -> pd.DataFrame:
        """One row per draw, indexed by chain and draw (both from 1), and one column per quantity."""
        import pandas as pd

        columns = self.columns(names)
        numbers = [range(1, self.n_chains + 1), range(1, self.n_draws + 1)]
        index = pd.MultiIndex.from_product(numbers, names=["chain", "draw"])
        return pd.DataFrame(columns.stack().reshape(-1, len(index)).T, index, columns.names, copy=False)

    @cached_property
    def idata(self) -> xr.DataTree:
        """The draws as ArviZ's DataTree, with node indices counted from 1."""
        from bridge.result.storage import to_datatree

        return to_datatree(self)

    def problems(self) -> list[str]:
        """Signs that the draws cannot be trusted; empty when there is none."""
        sampler = sampler_problems(self.sample_stats, self.settings.get("max_treedepth"))
        return convergence_problems(self.columns()) + sampler

    def checked(self) -> Self:
        """Record any problems among the notes, and warn of each note. A fit ends with this."""
        self.notes += self.problems()
        for note in self.notes:
            warn(note)
        return self

    def density(self) -> Density:
        """The model's joint log density, which `same_model` compares."""
        raise UnsupportedError("This result holds draws, but no model that can be evaluated.")

    def save(self, path: PathLike) -> None:
        """Write a netCDF file that `load` and ArviZ read. An existing file is replaced only on success."""
        from bridge.result.storage import record_of, write

        write(record_of(self), path)

    def to_rds(self, path: PathLike) -> None:
        """Write the draws as an mcmc.list, which R's coda and posterior packages read."""
        from bridge.result.rds import write_draws

        write_draws(self, path)

    def plot(self, kind: str = "trace", names: Names = None, **options: Any) -> Any:
        """A "trace", "density", "rank" or "forest" plot, drawn by ArviZ."""
        from bridge.result.plots import plot

        return plot(self, kind, names, **options)

    def cea(
        self, eff: str | Sequence[str] = "mu_e", cost: str | Sequence[str] = "mu_c", **options: Any
    ) -> CEA:
        """The cost-effectiveness analysis of the named nodes. `options` are those of `bcea`."""
        from bridge.cea.inputs import from_result

        return from_result(self, eff, cost, **options)

    def effect(self, name: str | None = None, **options: Any) -> Effect:
        """The named quantity as a treatment effect, with clinical probabilities."""
        from bridge.trials.from_draws import from_result

        return from_result(self, name, **options)

    def display(self) -> Display:
        from bridge.result.printing import overview

        return overview(self)

    def __repr__(self) -> str:
        return self.display().text()

    def _repr_html_(self) -> str:
        return self.display().html()

    def _heading(self) -> list[str]:
        """The lines printed above the summary."""
        origin = f" from engine '{self.engine}'" if self.engine else ""
        seed = "" if self.seed is None else f", seed {self.seed}"
        return [f"{self.n_chains} chains of {self.n_draws:,} draws{origin}{seed}"]
