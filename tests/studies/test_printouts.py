"""Summaries pasted whole, as R prints them."""

import pytest

import bridge as br
from bridge.engines import r
from bridge.studies.printouts import pasted_rows, pasted_run

MODEL = "model { for (i in 1:3) { y[i] ~ dnorm(m[i], 1); m[i] ~ dnorm(0, pow(sd, -2)) } sd ~ dunif(1, 3) }"
PRINT = """function(model) {
  file <- tempfile(); writeLines(model, file); set.seed(3)
  fit <- R2jags::jags(list(y = c(-1, 0.5, 4)), NULL, c("m", "sd"), file, n.chains = 2, n.iter = 9000, n.thin = 2)
  printed <- function(x, width = 120) { old <- options(width = width); on.exit(options(old)); capture.output(print(x)) }
  list(R2jags = printed(fit), wrapped = printed(fit, 50), matrix = printed(fit$BUGSoutput$summary, 60),
       coda = printed(summary(coda::as.mcmc(fit))), means = fit$BUGSoutput$summary[, "mean"],
       names = rownames(fit$BUGSoutput$summary))
}"""
BRMS = """ Family: gaussian
  Links: mu = identity
Formula: y ~ x + (1 + x | site)
   Data: d (Number of observations: 40)
  Draws: 2 chains, each with iter = 3000; warmup = 500; thin = 1;
         total post-warmup draws = 5000

Multilevel Hyperparameters:
~site (Number of levels: 4)
                 Estimate Est.Error l-90% CI u-90% CI Rhat Bulk_ESS Tail_ESS
sd(Intercept)        0.40      0.30     0.02     1.10 1.00     1200     1500
cor(Intercept,x)     0.01      0.58    -0.95     0.94 1.00     3100     2900

Regression Coefficients:
          Estimate Est.Error l-90% CI u-90% CI Rhat Bulk_ESS Tail_ESS
Intercept     1.50      0.31     0.90     2.10 1.00     2100     1800

Further Distributional Parameters:
      Estimate Est.Error l-90% CI u-90% CI Rhat Bulk_ESS Tail_ESS
sigma     0.98      0.12     0.78     1.25 1.00     4000     3300

Draws were sampled using sampling(NUTS). For each parameter, Bulk_ESS
and Tail_ESS are effective sample size measures.
"""


@pytest.fixture(scope="module")
def printed():
    return r.call(PRINT, model=MODEL)


@pytest.mark.parametrize("form", ["R2jags", "wrapped", "matrix", "coda"])
@pytest.mark.parametrize("prefix", ["", "## "])
def test_every_node_of_a_printout_is_read(printed, form, prefix):
    rows = pasted_rows("\n".join(prefix + line for line in printed[form]), "table")
    for name, mean in zip(printed["names"], printed["means"], strict=True):
        assert float(rows[name]["mean"]) == pytest.approx(mean, abs=5e-4, rel=5e-4)
        assert rows[name].keys() - {"mcse"} == {"mean", "sd", "2.5%", "25%", "50%", "75%", "97.5%"}


def test_a_whole_printout_is_a_study(printed, tmp_path):
    (tmp_path / "m.jags").write_text(MODEL)
    table = "\n".join(printed["R2jags"])
    study = f'[fits.a]\nmodel = "m.jags"\ndata = {{ y = [-1, 0.5, 4] }}\ntable = """\n{table}\n"""\n'
    (tmp_path / "study.toml").write_text(study)
    [outcome] = br.validate(tmp_path, engines="jags").studies
    assert outcome.study.fits[0].published.draws == 4500
    assert [claim.verdict for claim in outcome.claims] == ["reproduced"] * (5 * 7 + 2)

    (tmp_path / "study.toml").write_text(study + "published = { n.chains = 2, n.iter = 1000 }")
    assert br.validate(tmp_path, engines="jags").studies[0].study.fits[0].published.draws == 1000


def test_a_brms_summary_gives_its_parameters_names():
    rows = pasted_rows(BRMS, "table")
    assert list(rows) == ["sd_site__Intercept", "cor_site__Intercept__x", "b_Intercept", "sigma"]
    assert rows["b_Intercept"] == {"mean": "1.50", "sd": "0.31", "5%": "0.90", "95%": "2.10", "ess": 2100}
    assert pasted_run(BRMS) == {"chains": 2, "iter": 3000, "warmup": 500, "thin": 1}


def test_percentages_are_told_from_percentiles():
    assert pasted_rows("node 2.5% 97.5%\nrisk 21.9% 39.6%", "table") == {
        "risk": {"2.5%": "21.9%", "97.5%": "39.6%"}
    }


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("mean sd\na 1.0 2.0\nb one two\nc 1.0 2.0", "'b one two' is not a node"),
        ("mean sd\nb one two\nc 1.0 2.0", "is not a known heading"),
        ("mean sd\na 1.0 2.0\n\nb 1.0", "'b' has 1 figures"),
        ("mean sd\na 1.0 2.0\na 1.1 2.0", "given twice"),
        ("a 1.0 2.0", "line of headings"),
        ("just words", "line of headings"),
    ],
)
def test_a_spoilt_row_is_never_passed_over(table, message):
    with pytest.raises(br.InputError, match=message):
        pasted_rows(table, "table")
