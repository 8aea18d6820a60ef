"""What a BUGS model's fit offers on any engine: DIC, and the summary table as R2jags computes it."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from bridge.arrays import Floats
from bridge.errors import InputError, UnsupportedError
from bridge.result.density import Density
from bridge.result.result import Names, Result

if TYPE_CHECKING:
    import pandas as pd

LAST_STATE = "last."  # in `extras`, before the name of each node


class BugsFit(Result):
    """A Result with a DIC. Its `deviance` node is JAGS's, which leaves out censored observations."""

    kind = "bugs"

    @property
    def pV(self) -> float:
        """Half the variance of the deviance, averaged over chains. Censored observations count."""
        return _half_variance(self._whole_deviance)

    @property
    def DIC(self) -> float:
        """The mean deviance plus pV. A censored observation counts by the probability of its range."""
        return self.pV + float(self._whole_deviance.mean())

    @property
    def pV_r2jags(self) -> float:
        """pV as R2jags prints it, to check a paper against."""
        return _half_variance(self._jags_deviance)

    @property
    def DIC_r2jags(self) -> float:
        """DIC as R2jags prints it, to check a paper against. It leaves out censored observations."""
        return self.pV_r2jags + float(self._jags_deviance.mean())

    @property
    def _jags_deviance(self) -> Floats:
        if "deviance" not in self.posterior:
            raise InputError("This fit has no deviance: it had DIC=False, or no observed node.")
        return self.posterior["deviance"]

    @cached_property
    def _whole_deviance(self) -> Floats:
        from bridge.bugs.text import read_model
        from bridge.fitting.censored_deviance import STORED_AS, CensoredDeviance, may_censor

        deviance = self._jags_deviance
        if STORED_AS in self.extras:
            return np.asarray(deviance + self.extras[STORED_AS])
        if not (may_censor(self.model) and may_censor((source := read_model(self.model)).code)):
            return deviance
        try:
            return deviance + CensoredDeviance(source, self.data).at(self.posterior)
        except InputError as error:
            raise InputError(
                f"This fit has no DIC, for want of the likelihood of its censored observations. {error}\n"
                "DIC_r2jags and pV_r2jags leave them out, so they cannot compare models."
            ) from None

    def update(self, n_iter: int = 1000, n_thin: int = 1, *, progress: bool | None = None) -> BugsFit:
        raise UnsupportedError("Only a fit made here on engine 'jags' or 'r' can be continued. Fit it again.")

    def density(self) -> Density:
        """That of the model and data that rjags saved with the draws, where it did."""
        if not self.model:
            return super().density()
        from bridge.bugs.text import read_model
        from bridge.engines.jags import chain_seeds
        from bridge.engines.jags_chains import Job
        from bridge.engines.jags_console import modules_for
        from bridge.fitting.jags_fit_density import JagsFitDensity

        source = read_model(self.model)
        state = {name.removeprefix(LAST_STATE): value for name, value in self.extras.items()}
        # Its data already hold whatever a data block made.
        job = Job(
            source.text,
            self.data,
            [],
            chain_seeds(1, 1),
            [state],
            "Wichmann-Hill",
            modules_for(source.code),
            False,
            run_data_block=False,
        )
        return JagsFitDensity(source, job, self.posterior)

    def bugs_summary(self, names: Names = None) -> pd.DataFrame:
        """R2jags's `BUGSoutput$summary`, to check a migration against.

        Its Rhat does not split the chains and calls stuck ones converged, so judge a fit by `summary()`.
        """
        import pandas as pd

        columns = self.columns(names)
        rows = [_bugs_row(draws) for draws in columns.views]
        headings = ["mean", "sd", "2.5%", "25%", "50%", "75%", "97.5%", "Rhat", "n.eff"]
        return pd.DataFrame(rows, columns.names, headings[: len(rows[0])])

    def _heading(self) -> list[str]:
        try:
            dic = [f"DIC {self.DIC:,.1f} (pV {self.pV:,.1f})"] if self.n_draws > 1 else []
        except InputError:
            dic = []
        return super()._heading() + dic


def _half_variance(deviance: Floats) -> float:
    return float(deviance.var(axis=1, ddof=1).mean() / 2)


def _bugs_row(draws: Floats) -> list[float]:
    # R2jags works on the log of a quantity whose draws are all positive, even for its quantiles.
    is_positive = bool((draws > 0).all())
    scaled = np.log(draws) if is_positive else draws
    quantiles = np.quantile(scaled, [0.025, 0.25, 0.5, 0.75, 0.975])
    row = [draws.mean(), draws.std(ddof=1), *(np.exp(quantiles) if is_positive else quantiles)]
    return row if len(draws) == 1 else [*row, *_gelman_rubin(scaled)]


def _gelman_rubin(draws: Floats) -> tuple[float, float]:
    """R-hat with Brooks and Gelman's (1998) correction for degrees of freedom, and the crude n.eff."""
    chains, length = draws.shape
    means, variances = draws.mean(axis=1), draws.var(axis=1, ddof=1)
    within, between = variances.mean(), length * means.var(ddof=1)
    if not within > 1e-8:
        return 1.0, 1.0
    total = ((length - 1) * within + between) / length
    pooled = total + between / (chains * length)
    inflation = 1 + 1 / chains
    covariance = np.cov(variances, means**2)[0, 1] - 2 * means.mean() * np.cov(variances, means)[0, 1]
    pooled_variance = (
        (length - 1) ** 2 * variances.var(ddof=1) / chains
        + 2 * (inflation * between) ** 2 / (chains - 1)
        + 2 * (length - 1) * inflation * length / chains * covariance
    ) / length**2
    freedom = min(2 * pooled**2 / pooled_variance, 1000) if pooled_variance > 0 else 1000
    effective = chains * length * (min(total / between, 1) if between else 1)
    rounded = round(effective) if effective < 10 else float(f"{effective:.2g}")
    return float(np.sqrt(pooled / within * (freedom + 3) / (freedom + 1))), rounded
