"""A few iterations of JAGS, for points in a model's support that owe nothing to its translation."""

from collections.abc import Mapping, Sequence

from bridge.arrays import Array, Floats
from bridge.bugs.pruning import without_outputs
from bridge.bugs.translation import Translation
from bridge.engines import jags
from bridge.engines.jags_chains import Job, Stage
from bridge.engines.jags_console import modules_for
from bridge.engines.jags_errors import explaining

_CELL_UPDATES = 200_000  # about a twentieth of a second
_FEWEST_ITERATIONS, _MOST_ITERATIONS = 4, 100


def short_jags_run(
    translation: Translation, data: Mapping[str, Floats], starts: Sequence[Mapping[str, Array]]
) -> dict[str, Floats]:
    """Draws of every unobserved node, with a chain for each start. JAGS fills in what a start lacks."""
    graph, source = translation.graph, without_outputs(translation.source)
    cells = sum(variable.size for variable in graph.variables.values())
    half = min(max(_CELL_UPDATES // cells, _FEWEST_ITERATIONS), _MOST_ITERATIONS) // 2
    job = Job(
        source.text,
        dict(data),
        nodes=list(dict.fromkeys(relation.node.variable.name for relation in graph.unobserved)),
        seeds=jags.chain_seeds(1, len(starts)),
        inits=[dict(start) for start in starts],
        generator="Mersenne-Twister",
        modules=modules_for(source.code),
        deviance=False,
    )
    with explaining(source, data):
        return jags.sample(job, [Stage("adapt", half), Stage("sample", half)], 0, None, 1, False).posterior
