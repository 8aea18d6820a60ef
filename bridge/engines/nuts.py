"""What both Stan engines take and return."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from bridge.arrays import Array, Floats

# Stan's sampler columns under ArviZ's names.
SAMPLE_STATS = {
    "lp__": "lp",
    "accept_stat__": "acceptance_rate",
    "stepsize__": "step_size",
    "treedepth__": "tree_depth",
    "n_leapfrog__": "n_steps",
    "divergent__": "diverging",
    "energy__": "energy",
}


@dataclass(frozen=True)
class NutsSettings:
    seed: int
    chains: int = 4
    warmup: int | None = None  # None lets the engine choose; Stan's default is 1,000
    draws: int = 1000  # iterations after warm-up, before thinning
    thin: int = 1
    adapt_delta: float = 0.8
    max_treedepth: int = 10
    metric: str = "auto"  # or "diag_e", "dense_e", "unit_e"
    step_size: float | None = None
    cores: int | None = None
    inits: tuple[dict[str, Array], ...] | None = field(default=None, repr=False)  # constrained, per chain
    progress: bool | None = None  # None shows a bar on a terminal or in a notebook
    is_pilot: bool = False  # a rough look will do, so the warm-up stops early


def sampler_stats(columns: Mapping[str, Array]) -> dict[str, Array]:
    """Those of the columns that are the sampler's own, under ArviZ's names."""
    return {
        new: columns[old] > 0 if new == "diverging" else columns[old]
        for old, new in SAMPLE_STATS.items()
        if old in columns
    }


def apart_from_stats(columns: Mapping[str, Floats]) -> tuple[dict[str, Floats], dict[str, Array]]:
    """The model's nodes, and the sampler's records."""
    return {name: draws for name, draws in columns.items() if name not in SAMPLE_STATS}, sampler_stats(
        columns
    )


def failed_quantities_notes(failures: int, draws: int, cause: str | None) -> tuple[str, ...]:
    if not failures:
        return ()
    return (
        f"The generated quantities failed in {failures:,} of {draws:,} draws"
        + (f" ({cause[:300]})" if cause else "")
        + ". All of them are NaN in those draws; the parameters and transformed parameters are whole.",
    )


class StanRun(NamedTuple):
    posterior: dict[str, Floats]  # (chain, draw, *shape)
    sample_stats: dict[str, Array]
    settings: dict[str, object]  # as run, in JSON values
    versions: dict[str, str]
    notes: tuple[str, ...] = ()  # for the fit's own

    @property
    def engine(self) -> str:
        """The one that ran, which is CmdStan where stanli refused the program."""
        return "cmdstan" if "CmdStan" in self.versions else "stan"
