"""Several models of one trial, compared and averaged."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bridge.arguments import check_choice
from bridge.arrays import Array
from bridge.cea.analysis import CEA
from bridge.cea.model_average import struct_psa
from bridge.display import Display, Shown
from bridge.errors import InputError, UnknownNameError, suggestion
from bridge.files import PathLike
from bridge.result.loo import Loo, loo_compare
from bridge.trial_economics.fit import TrialFit

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_STACKING_STEPS = 2000
_NO_WEIGHT = 5e-4


class TrialModels(Shown, Mapping[str, TrialFit]):
    """The fits of one trial, by names such as "beta-gamma"."""

    def __init__(self, fits: Mapping[str, TrialFit]) -> None:
        self._fits = dict(fits)

    def __getitem__(self, name: str) -> TrialFit:
        if name not in self._fits:
            raise UnknownNameError(f"There is no model {name!r}.{suggestion(str(name), self._fits)}")
        return self._fits[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._fits)

    def __len__(self) -> int:
        return len(self._fits)

    @cached_property
    def _loos(self) -> dict[str, Loo]:
        return {name: fit.loo() for name, fit in self.items()}

    @cached_property
    def weights(self) -> dict[str, float]:
        """Stacking weights: the mixture of the models that best predicts a patient left out."""
        scores = np.array([loo.pointwise["elpd_loo"] for loo in self._loos.values()])
        densities, weights = np.exp(scores - scores.max(axis=0)), np.full(len(self), 1 / len(self))
        for _ in range(_STACKING_STEPS):  # the EM algorithm
            weights *= (densities / (weights @ densities)).mean(axis=1)
        weights[weights < _NO_WEIGHT] = 0
        return dict(zip(self, (weights / weights.sum()).tolist(), strict=True))

    def to_frame(self) -> pd.DataFrame:
        """LOO, DIC and the stacking weight of each model, best first."""
        table = loo_compare(self._loos)[["elpd_loo", "elpd_diff", "se_diff", "p_loo"]]
        return table.assign(
            high_k=pd.Series({name: len(loo.unreliable) for name, loo in self._loos.items()}),
            DIC=pd.Series({name: fit.observed_DIC for name, fit in self.items()}),
            weight=pd.Series(self.weights),
        )

    @property
    def best(self) -> TrialFit:
        return self[max(self._loos, key=lambda name: self._loos[name].elpd)]

    def cea(self, weights: str | Mapping[str, float] = "stacking", **options: Any) -> CEA:
        """The analysis averaged over the models, by "stacking", "DIC" or given weights. `options` are `bcea`'s."""
        return self.averaged(lambda fit: fit.cea(**options), weights)

    def averaged(
        self, analyse: Callable[[TrialFit], CEA], weights: str | Mapping[str, float] = "stacking"
    ) -> CEA:
        if isinstance(weights, str):
            check_choice("weights", weights, ("stacking", "DIC"))
        if weights == "DIC":
            return struct_psa(
                {name: analyse(fit) for name, fit in self.items()},
                dic=[fit.observed_DIC for fit in self.values()],
            )
        shares = {
            name: share
            for name, share in (self.weights if isinstance(weights, str) else weights).items()
            if share
        }
        return struct_psa({name: analyse(self[name]) for name in shares}, weights=shares)

    def plot(self, wtp: float | None = None, *, figure: Figure | None = None, **options: Any) -> Array:
        """Each model's plane and acceptability curve, on common axes. `options` are those of `cea`."""
        from bridge.trial_economics.plots import side_by_side

        return side_by_side(self.analyses(lambda fit: fit.cea(**options)), wtp, figure)

    def analyses(self, analyse: Callable[[TrialFit], CEA]) -> dict[str, CEA]:
        """Of the models whose mean cost is finite. The others have said so in their notes."""
        found = {name: analyse(fit) for name, fit in self.items() if np.isfinite(fit["mu_c"]).all()}
        if not found:
            raise InputError("None of these models has a finite mean cost.")
        return found

    def save(self, path: PathLike) -> None:
        """Write all the fits to one netCDF file, which `load` reads."""
        from bridge.result.storage import Record, record_of, write

        fits = [record_of(fit) for fit in self.values()]
        write(Record("trial_models", {"settings": {"names": list(self)}}, fits), path)

    def report(self, path: PathLike, wtp: float | None = None, **options: Any) -> None:
        """Write a self-contained HTML report. `options` are those of `cea`."""
        from bridge.report.trial_cea import write_report

        write_report(self, self, path, wtp, lambda fit: fit.cea(**options))

    def display(self) -> Display:
        means = {name: fit.summary(["mu_e", "mu_c"])["mean"] for name, fit in self.items()}
        shared = self.best.description()[1:]
        notes = [f"Note on {name}: {note}" for name, fit in self.items() for note in fit.notes]
        return Display(
            [*(["\n".join(shared)] if shared else []), self.to_frame(), pd.DataFrame(means).T, *notes]
        )


def restored(*fits: TrialFit, settings: Mapping[str, Any], **_unused: Any) -> TrialModels:
    return TrialModels(dict(zip(settings["names"], fits, strict=True)))
