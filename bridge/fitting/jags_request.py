"""A checked call of `jags()`, in the form that every engine takes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from bridge.arrays import Array, Floats
from bridge.fitting.monitors import Monitor, monitored_nodes
from bridge.syntax.source import Source


@dataclass(frozen=True, kw_only=True)
class JagsRequest:
    """Run lengths are None where the user left them to the engine's defaults."""

    source: Source
    data: dict[str, Floats]  # NaN is missing; scalars have no dimension
    monitors: list[Monitor]
    inits: list[dict[str, Array]]  # one for each chain, perhaps empty
    engine: str
    seed: int
    n_chains: int
    n_iter: int | None = None
    n_burnin: int | None = None
    n_thin: int | None = None
    deviance: bool = True
    control: Mapping[str, Any] | None = None
    cores: int | None = None
    progress: bool | None = None
    notes: list[str] = field(default_factory=list)

    @property
    def nodes(self) -> list[str]:
        return monitored_nodes(self.monitors)
