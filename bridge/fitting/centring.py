"""Choose between the centred and the non-centred form of each hierarchical node, from a short pilot run.

For a standardised effect, the expected squared gradient is 1 plus the data's precision over the prior's.
Where the data dominate even at the smallest plausible spread, there is no funnel, and centring mixes better.
"""

import math
from collections import defaultdict
from dataclasses import replace

import numpy as np

from bridge.bugs.translation import Translation
from bridge.engines import stan as stanli_engine
from bridge.engines.nuts import NutsSettings
from bridge.engines.stan_program import Program
from bridge.errors import EngineError, UnsupportedError
from bridge.result.density import chosen_draws

_PILOT_DRAWS = 40
_DATA_DOMINATE = 3.0


def better_centred(translation: Translation, settings: NutsSettings) -> list[str]:
    standardised = [parameter for parameter in translation.lowered.parameters if parameter.is_standardised]
    if not standardised:
        return []
    pilot = replace(
        settings, chains=1, warmup=20, draws=_PILOT_DRAWS, thin=1, adapt_delta=0.8, max_treedepth=7
    )
    pilot = replace(pilot, metric="auto", inits=settings.inits and settings.inits[:1], is_pilot=True)
    try:
        program = Program(translation.code, translation.data, settings.seed)
        draws = stanli_engine.sample(program, translation.data, pilot).posterior
        positions = [program.unconstrain(draw) for draw in chosen_draws(draws, _PILOT_DRAWS, seed=0)]
    except UnsupportedError, EngineError:
        return []
    except ValueError as error:
        if type(error) is not ValueError:
            raise
        return []  # a draw has rounded to its bound
    squares = np.square(np.clip([program.log_density(position)[1] for position in positions], -1e100, 1e100))
    # Only simplexes and matrices have fewer coordinates than cells, and they are declared last.
    ends = np.cumsum([math.prod(shape) for shape in program.parameters.values()])
    columns = dict(zip(program.parameters, np.split(squares, ends[:-1], axis=1), strict=True))
    by_node = defaultdict(list)
    for parameter in standardised:
        by_node[parameter.source.node.variable.name].append(
            columns[translation.written.names[parameter.sampled.variable]]
        )
    return [
        name
        for name, parts in by_node.items()
        if np.quantile(np.hstack(parts).mean(axis=1), 0.1) > _DATA_DOMINATE
    ]
