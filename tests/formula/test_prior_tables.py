"""A table of priors, given back as `prior`."""

import pandas as pd
import pytest

import bridge as br
from tests.formula.random_fits import fit_at_random_points, patients

DATA = patients(1)
SLOPES = "y ~ x + z + (x | g)"


@pytest.mark.parametrize(
    ("formula", "family"),
    [
        ("bf(y ~ x + a + (x | g), sigma ~ z + (1 | h))", "student"),
        ("grade ~ x + (1 | g / h)", "cumulative"),
        ("count ~ 0 + a + offset(z)", "zero_inflated_negbinomial"),
    ],
)
def test_the_defaults_give_the_default_model(formula, family, tmp_path):
    ours, theirs = (br.default_prior(formula, DATA, family, engine=engine) for engine in ("stan", "r"))
    ours.to_csv(tmp_path / "priors.csv", index=False)
    for engine in ("stan", "r"):
        expected = br.stancode(formula, DATA, family, engine=engine)
        for table in (ours, theirs, pd.read_csv(tmp_path / "priors.csv")):
            assert br.stancode(formula, DATA, family, table, engine=engine) == expected


@pytest.mark.parametrize(
    ("rows", "text", "meaning"),
    [
        ("`class` == 'b' and coef == ''", "normal(0, 2)", "prior(normal(0, 2))"),
        ("`class` == 'b' and coef == 'z'", "normal(0, 2)", "prior(normal(0, 2), coef = z)"),
        ("`class` == 'sd' and group == ''", "exponential(1)", "prior(exponential(1), class = sd)"),
        ("`class` == 'cor' and group == 'g'", "lkj(2)", "prior(lkj(2), class = cor, group = g)"),
        ("`class` == 'Intercept'", "(flat)", "set_prior('', class = 'Intercept')"),
    ],
)
def test_an_edit_reaches_the_rows_that_inherit_it(rows, text, meaning):
    table = br.default_prior(SLOPES, DATA)
    table.loc[table.eval(rows), "prior"] = text
    for engine in ("stan", "r"):
        edited, stated = (br.stancode(SLOPES, DATA, prior=one, engine=engine) for one in (table, meaning))
        assert edited == stated


def test_a_fits_prior_summary_gives_its_model():
    prior = "prior(normal(0, 2), lb = -1) + prior(exponential(1), class = sd, group = g, coef = x)"
    table = fit_at_random_points(SLOPES, None, prior, DATA).prior_summary()
    assert br.stancode(SLOPES, DATA, prior=table) == br.stancode(SLOPES, DATA, prior=prior)
    table.loc[(table["class"] == "b") & (table["coef"] == "z"), "prior"] = "(flat)"
    with pytest.raises(br.InputError, match="cannot be flat"):
        br.stancode(SLOPES, DATA, prior=table)


def test_brms_takes_back_its_table_of_a_model_that_only_it_reads():
    formula = "y ~ s(x, k = 4) + (z | g)"
    table = br.default_prior(formula, DATA, engine="r")
    assert br.stancode(formula, DATA, prior=table, engine="r") == br.stancode(formula, DATA, engine="r")
