"""The run behind a publication's figures, and how precise it can have been."""

import math
from dataclasses import dataclass

from bridge.arguments import check_choice
from bridge.result.convergence import ESS_LIMIT
from bridge.result.result import Result
from bridge.studies.claims import Claim
from bridge.studies.estimates import Estimate
from bridge.studies.printouts import pasted_run
from bridge.studies.settings import Table
from bridge.studies.verdicts import Publication, has_converged

_SAMPLERS = ("jags", "stan", "other", "none")
_KEYS = ("sampler", "n_chains", "n_iter", "n_burnin", "n_thin", "chains", "iter", "warmup", "thin", "seed")


@dataclass(frozen=True)
class PublishedRun:
    sampler: str  # "none" for figures from a formula or numerical integration
    chains: int
    iterations: int  # of each chain, burn-in included
    burnin: int
    thin: int
    seed: int | None
    is_stated: bool  # if not, its length is the package's default

    @property
    def draws(self) -> int:
        return self.chains * ((self.iterations - self.burnin) // self.thin)

    def describe(self) -> str:
        if self.sampler == "none":
            return "no simulation"
        name = {"jags": "JAGS", "stan": "Stan"}.get(self.sampler, "another sampler")
        return f"{name}, {self.draws:,} kept draws" + " (assumed)" * (not self.is_stated)

    def precision(self, claim: Claim, fit: Result, same_sampler: Estimate | None) -> Publication:
        """The stated effective draws, or those that our run of the same sampler implies; the fewer of both."""
        if self.sampler == "none":
            return Publication(math.inf)
        stated = [claim.ess] if claim.ess else []
        if claim.mcse is not None and (sd := claim.mcse[1](fit).value):
            stated.append((sd / claim.mcse[0]) ** 2)
        most = min([self.draws, *stated])
        if same_sampler is None or self.sampler == "other":
            return Publication(most, is_known=bool(stated) or same_sampler is not None)
        # What a paper says of its precision outweighs a run length that was only assumed.
        vouched = most if stated and not self.is_stated else None
        if not has_converged(same_sampler):
            # Ours is at least as long as theirs.
            return Publication(most, is_known=bool(stated), credited=vouched or 0)
        # Our JAGS run is thinned as theirs was. Our Stan run is not, and is taken to be autoregressive.
        time = max(1.0, same_sampler.influence.size / same_sampler.ess)
        correlation = ((time - 1) / (time + 1)) ** (1 if self.sampler == "jags" else self.thin)
        ess = min(most, self.draws * (1 - correlation) / (1 + correlation))
        return Publication(ess, measured_on=same_sampler.ess, credited=vouched if ess < ESS_LIMIT else None)


def _stated(fit: Table) -> Table:
    """`published`, or where that gives no length, the heading of the pasted table."""
    given = fit.table("published")
    values = {key: value for key, value in given.values.items() if key != "n"}
    # TOML takes R's n.iter for a table n with the key iter.
    values |= {f"n_{key}": value for key, value in given.table("n").values.items()}
    if values.keys() <= {"sampler", "seed"}:
        values = pasted_run(fit.text("table")) | values
    return Table(values, given.where, _KEYS)


def read_published(fit: Table, is_jags_model: bool) -> PublishedRun:
    """R2jags's or rstan's argument names, and their defaults for what the publication leaves out."""
    table = _stated(fit)

    def either(jags_name: str, stan_name: str, minimum: int = 1) -> int | None:
        if jags_name in table and stan_name in table:
            raise table.error(f"{jags_name} and {stan_name} are the same setting. Give one.")
        return table.whole(jags_name if jags_name in table else stan_name, minimum)

    has_stans_names = any(name in table for name in ("chains", "iter", "warmup", "thin"))
    sampler = table.text("sampler", "jags" if is_jags_model and not has_stans_names else "stan").lower()
    check_choice(f"{table.where}: sampler", sampler, _SAMPLERS)
    iterations = either("n_iter", "iter", minimum=2) or 2000
    burnin = either("n_burnin", "warmup", minimum=0)
    burnin = iterations // 2 if burnin is None else burnin
    run = PublishedRun(
        sampler=sampler,
        chains=either("n_chains", "chains") or (3 if sampler == "jags" else 4),
        iterations=iterations,
        burnin=burnin,
        thin=either("n_thin", "thin") or (max(1, (iterations - burnin) // 1000) if sampler == "jags" else 1),
        seed=table.whole("seed", minimum=0),
        is_stated="n_iter" in table or "iter" in table,
    )
    if run.draws < 1:
        raise table.error(f"no draw is kept: the burn-in ({burnin}) is part of the {iterations} iterations.")
    return run
