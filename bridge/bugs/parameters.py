"""What Stan samples in place of each continuous node: the node itself, or a shifted and scaled form of it."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bridge.bugs.algebra import call, is_number
from bridge.bugs.densities import log_density
from bridge.bugs.distributions import Bounds
from bridge.bugs.functions import Shape
from bridge.bugs.relations import Relation
from bridge.bugs.terms import Cells, Constant, Term, Variable, number

_CONSTRAINED_TYPES = {"ddirch": "simplex", "dwish": "cov_matrix"}
_LOCATION_AND_SCALE = ("dnorm", "dt")


@dataclass(frozen=True, eq=False)
class Parameter:
    """The nodes of `source` are `offset + scale * sampled`."""

    source: Relation
    sampled: Cells
    offset: Term
    scale: Term
    limits: tuple[float, float] = (-math.inf, math.inf)
    kind: str = "real"  # or Stan's type for each row
    is_standardised: bool = False

    @property
    def is_plain(self) -> bool:
        return self.kind == "real" and is_number(self.offset, 0) and is_number(self.scale, 1)

    @property
    def shape(self) -> Shape:
        """As Stan declares it."""
        if self.kind != "real":
            return self.sampled.cells.shape
        return (self.sampled.variable.size,) * (self.sampled.variable.size > 1)


def _stand_in(relation: Relation, suffix: str) -> Cells:
    cells = relation.node.cells
    variable = Variable(f"{relation.node.variable.name}_{suffix}", (cells.size,))
    return Cells(variable, np.arange(cells.size).reshape(cells.shape))


def standardised(relation: Relation) -> tuple[Parameter, list[Relation]] | None:
    """The non-centred form and its density, for a node whose spread is itself unknown."""
    distribution = relation.distribution
    if distribution is None or distribution.name not in _LOCATION_AND_SCALE or relation.is_censored:
        return None
    mean, precision, *rest = relation.terms
    if isinstance(precision, Constant) or relation.truncation != (None, None):
        return None
    unit = _stand_in(relation, "z")
    density = log_density(distribution, unit, (number(0), number(1), *rest))
    parameter = Parameter(relation, unit, mean, call("inv_sqrt", precision), is_standardised=True)
    return parameter, [relation.defining(None, density, "non-centred")]


def parameter_for(relation: Relation, bounds: Bounds) -> tuple[Parameter, list[Relation]]:
    """The parameter, and the log Jacobian where its scale is not fixed."""
    assert relation.distribution is not None
    lower, upper = bounds
    if all(end is None or (isinstance(end, Constant) and not end.varies) for end in bounds):
        least, most = (
            float(end.values[0]) if isinstance(end, Constant) else sign * math.inf
            for end, sign in zip(bounds, (-1, 1), strict=True)
        )
        kind = _CONSTRAINED_TYPES.get(relation.distribution.name, "real")
        return Parameter(relation, _stand_in(relation, "free"), number(0), number(1), (least, most), kind), []
    if lower is not None and upper is not None:
        width = call("-", upper, lower)
        jacobian = relation.defining(None, call("log", width), "the Jacobian of its bounds")
        return Parameter(relation, _stand_in(relation, "share"), lower, width, (0, 1)), [jacobian]
    end = lower or upper
    assert end is not None
    return Parameter(relation, _stand_in(relation, "gap"), end, number(1 if lower else -1), (0, math.inf)), []


def declared_parameters(parameters: Sequence[Parameter]) -> tuple[list[Parameter], list[Relation]]:
    """A variable that is sampled whole keeps its own name. The others get relations that fill them in."""
    by_variable = defaultdict(list)
    for parameter in parameters:
        by_variable[parameter.source.node.variable].append(parameter)
    declared, assignments = [], []
    for variable, parts in by_variable.items():
        is_whole = sum(part.sampled.cells.size for part in parts) == variable.size
        if is_whole and all(part.is_plain and part.limits == parts[0].limits for part in parts):
            declared += [replace(part, sampled=part.source.node) for part in parts]
            continue
        for part in parts:
            declared.append(part)
            sign, scale = ("-", number(1)) if is_number(part.scale, -1) else ("+", part.scale)
            value = call(sign, part.offset, call("*", scale, part.sampled))
            role = "non-centred" if part.is_standardised else "the unobserved cells" if part.is_plain else ""
            assignments.append(part.source.defining(part.source.node, value, role))
    return sorted(declared, key=lambda p: (p.kind != "real", p.source.statement.span.start)), assignments
