"""Made-up patients, and fits whose draws are random points, so that nothing need be sampled."""

from itertools import islice

import numpy as np
import pandas as pd

from bridge.engines.stan_program import Program
from bridge.fitting.brm_fit import BrmFit
from bridge.fitting.brm_request import new_request
from bridge.formula.draws import named_draws, node_labels


def patients(seed, n=48):
    rng = np.random.default_rng(seed)
    total = rng.integers(5, 30, n)
    cost = rng.gamma(3, 2, n)
    return pd.DataFrame(
        {
            "x": rng.normal(size=n),
            "z": rng.uniform(1, 3, n),
            "a": rng.permutation(np.resize(["placebo", "Treatment", "active"], n)),
            "b": rng.permutation(np.resize(["no", "Yes"], n)),
            "k": np.resize([2, 10, 1], n),
            "o": pd.Categorical(
                rng.permutation(np.resize(["low", "mid", "high"], n)), ["low", "mid", "high"], True
            ),
            "flag": rng.random(n) < 0.5,
            "g": np.resize(["site A", "site B", "c", "D"], n),
            "h": np.repeat([1, 2, 11], n // 3),
            "y": rng.normal(5.45, 4, n),
            "cost": cost,
            "cost0": cost * (rng.random(n) < 0.8),
            "late": cost + rng.uniform(0.5, 2, n),
            "share": rng.beta(3, 2, n),
            "count": rng.poisson(2, n),
            "total": total,
            "events": rng.binomial(total, 0.3),
            "event": rng.integers(0, 2, n),
            "side": np.resize(["none", "right", "left", "interval"], n),
            "grade": rng.permutation(np.resize([1, 2, 4, 5], n)),
        }
    )


def fit_at_random_points(formula, family, prior, data, count=4):
    stanvars = {"centre": 1.0, "spread": 3.0} if "centre" in (prior or "") else None
    request = new_request(formula, data, family, prior, stanvars, "no")
    program, rng = Program(*request.program), np.random.default_rng(1)
    positions = (rng.uniform(-0.3, 0.5, program.size) for _ in range(50 * count))
    draws = [program.constrain(position) for position in islice(filter(program.is_usable, positions), count)]
    posterior = named_draws(request.model, {name: np.array([[d[name] for d in draws]]) for name in draws[0]})
    fit = BrmFit(posterior=posterior, labels=node_labels(request.model), engine="stan", seed=1)
    fit.data = {name: column.values for name, column in request.columns.items()}
    fit.settings = request.record() | {"call": {}}
    fit.request = request
    return fit
