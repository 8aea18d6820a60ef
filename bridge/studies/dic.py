"""A printed DIC or pV. It is checked as R2jags computes it, which is wrong for a censored model."""

import math
from dataclasses import replace

from bridge.errors import InputError
from bridge.fitting.bugs_fit import BugsFit
from bridge.result.result import Result
from bridge.studies.estimates import Estimate, Summary

# The printed name, and ours. Older releases of R2jags print pV as pD.
DIC_FIGURES = {"DIC": "DIC", "pV": "pV", "pD": "pV"}
_FORMULAE = {"DIC": "mean(deviance) + var(deviance) / 2", "pV": "var(deviance) / 2"}


class DicFigure(Summary):
    def __init__(self, figure: str, where: str) -> None:
        super().__init__(_FORMULAE[figure], where)
        self._figure = figure

    def __call__(self, fit: Result) -> Estimate:
        pooled = super().__call__(fit)
        return replace(pooled, value=self._as_r2jags(fit)) if isinstance(fit, BugsFit) else pooled

    def _as_r2jags(self, fit: BugsFit) -> float:
        return float(getattr(fit, f"{self._figure}_r2jags"))

    def correction(self, fit: BugsFit) -> str:
        """The right figure, in words; empty where R2jags's is right."""
        fault = "this is R2jags's figure, which leaves out the censored observations"
        try:
            right = getattr(fit, self._figure)
        except InputError:
            return f"{fault}. Their likelihood cannot be worked out for this model"
        is_right = math.isclose(right, self._as_r2jags(fit))
        return "" if is_right else f"{fault}. With them, {self._figure} is {right:,.1f}"
