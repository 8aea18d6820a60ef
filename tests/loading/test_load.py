"""Fits that live R saves, loaded without R."""

import contextlib
from pathlib import Path

import numpy as np
import pytest

import bridge as br
from bridge.engines import cmdstan, r

pytestmark = pytest.mark.filterwarnings("ignore::bridge.errors.BridgeWarning")
RECORDED = Path(__file__).parent / "recorded"

MODEL = (
    "model { for (j in 1:2) { for (k in j:2) { m[j, k] ~ dnorm(10 * j + k, 1) } } y ~ dnorm(m[1, 1], 1) }\n"
)
BRMS = """function(folder, backend) {
  library(brms); set.seed(1); options(cmdstanr_write_stan_file_dir = folder)
  d <- data.frame(x = rnorm(40), a = c("placebo", "Treatment"), g = rep(c("site 1", "b", "c", "d"), each = 10))
  d$y <- rgamma(40, 3, 3 / exp(d$x)); s <- 2
  fit <- suppressWarnings(brm(bf(y ~ scale(x) + a + (1 | g), shape ~ a), d, Gamma("log"),
    chains = 2, iter = 300, thin = 2, prior = prior(normal(0, s), class = b), stanvars = stanvar(s),
    backend = backend, seed = 1, refresh = 0, silent = 2))
  saveRDS(fit, file.path(folder, "fit.rds")); stan <- fit$fit; save(stan, d, file = file.path(folder, "stan.RData"))
  list(draws = unclass(as_draws_array(fit)), names = variables(fit),
       epred = posterior_epred(fit, d[3:5, ]), log_lik = log_lik(fit))
}"""


@pytest.fixture(scope="module")
def from_jags(tmp_path_factory):
    folder = tmp_path_factory.mktemp("jags")
    (folder / "m.jags").write_text(MODEL)
    r.call(
        """function(folder) { at <- function(name) file.path(folder, name); set.seed(5)
          fit <- suppressWarnings(R2jags::jags(list(y = 9), NULL, "m", at("m.jags"), n.iter = 200))
          chains <- coda::mcmc.list(lapply(1:3, function(k) coda::mcmc(fit$BUGSoutput$sims.array[, k, ])))
          saveRDS(fit, at("fit.rds")); saveRDS(chains, at("coda.rds"), compress = "xz")
          saveRDS(posterior::as_draws_array(chains), at("draws.rds"), compress = FALSE)
          save(fit, chains, file = at("both.RData"), compress = "bzip2")
          trap <- new.env(); delayedAssign("model.code", file.create(at("ran")), assign.env = trap)
          environment(fit$model$model) <- trap; saveRDS(fit, at("trap.rds")) }""",
        folder=folder,
    )
    return folder


@pytest.mark.parametrize(
    ("file", "name"), [("fit.rds", None), ("coda.rds", None), ("draws.rds", None), ("both.RData", "fit")]
)
def test_jags_fits_have_the_draws_in_their_cells(from_jags, file, name):
    loaded, ours = br.load(from_jags / file, name), br.jags({"y": 9}, None, "m", MODEL, seed=5, n_iter=200)
    assert loaded.to_frame().equals(ours.to_frame())
    assert "m[2,1]" not in loaded


def test_an_r2jags_fit_brings_its_model_data_and_dic(from_jags):
    loaded = br.load(from_jags / "fit.rds")
    assert (loaded.model.strip(), loaded.data["y"].item()) == (MODEL.strip(), 9)
    assert br.jags({"y": 9}, None, "m", MODEL, seed=5, n_iter=200).DIC == loaded.DIC
    with pytest.raises(br.InputError, match="holds fit, chains"):
        br.load(from_jags / "both.RData")


def test_no_code_in_the_file_is_run(from_jags):
    assert br.load(from_jags / "trap.rds").n_draws == 100
    assert not (from_jags / "ran").exists()


def test_damaged_files_give_our_own_errors(from_jags, tmp_path):
    content, rng, path = (
        (from_jags / "draws.rds").read_bytes(),
        np.random.default_rng(1),
        tmp_path / "damaged.rds",
    )
    for length in rng.integers(1, len(content), 30):
        path.write_bytes(content[:length])
        with pytest.raises(br.InputError):
            br.load(path)
    for _ in range(150):
        damaged = np.frombuffer(content, np.uint8).copy()
        damaged[rng.choice([*range(60), *range(-400, 0)], 2)] = rng.integers(256, size=2)
        path.write_bytes(damaged.tobytes())
        with contextlib.suppress(br.InputError):
            assert isinstance(br.load(path), br.Result)


@pytest.mark.parametrize("backend", ["cmdstanr", "rstan"])
def test_a_brmsfit_has_its_draws_and_predicts_as_in_r(backend, tmp_path):
    expected = r.call(BRMS, folder=tmp_path, backend=backend)
    fit, stanfit = br.load(tmp_path / "fit.rds"), br.load(tmp_path / "stan.RData")
    for position, name in enumerate(expected["names"]):
        draws = fit.sample_stats["lp"] if name == "lp__" else fit.by_chain(name)
        np.testing.assert_array_equal(draws, expected["draws"][:, :, position].T)
    np.testing.assert_array_equal(stanfit["b_scalex"], fit["b_scalex"])
    data = br.read_table(tmp_path / "stan.RData", name="d")
    np.testing.assert_allclose(fit.posterior_epred(data[2:5]), expected["epred"], rtol=1e-9)
    np.testing.assert_allclose(fit.log_lik(), expected["log_lik"], rtol=1e-7)
    ours = br.brm(
        "bf(y ~ scale(x) + a + (1 | g), shape ~ a)", data, "Gamma", "prior(normal(0, 2))", seed=1, iter=200
    )
    assert br.same_model(fit, ours).verdict == "agree"


def test_cmdstan_files_lose_their_warm_up(tmp_path):
    import cmdstanpy

    code = "parameters { matrix[2, 3] m; } model { to_vector(m) ~ normal([1, 2, 3, 4, 5, 6]', 1); }"
    run = cmdstanpy.CmdStanModel(exe_file=cmdstan.build(code)).sample(
        chains=2,
        iter_warmup=101,
        iter_sampling=50,
        thin=2,
        save_warmup=True,
        output_dir=tmp_path,
        show_progress=False,
    )
    np.testing.assert_array_equal(br.load(tmp_path)["m"], run.stan_variable("m"))
    (cut := Path(run.csv_files[0])).write_text(cut.read_text()[:-900])
    with pytest.raises(br.InputError, match="ends too early"):
        br.load(run.csv_files)


def test_coda_files_are_read_as_coda_reads_them(tmp_path):
    import subprocess

    (tmp_path / "m.jags").write_text(MODEL.replace("j:2", "1:2"))
    (tmp_path / "script").write_text(
        "model in m.jags\ncompile, nchains(2)\ninitialize\nmonitor m\nmonitor y\nupdate 30\ncoda *\nexit\n"
    )
    subprocess.run(["jags", "script"], cwd=tmp_path, check=True, capture_output=True)
    expected = r.call(
        """function(folder) as.data.frame(coda::read.coda(file.path(folder, "CODAchain2.txt"),
           file.path(folder, "CODAindex.txt"), quiet = TRUE))""",
        folder=tmp_path,
    )
    np.testing.assert_allclose(
        br.load(tmp_path / "CODAindex.txt").to_frame().loc[2][list(expected)], expected, rtol=1e-14
    )


def test_recorded_jagsui_and_bcea_objects():
    def in_r(expression, file):
        return r.call(f"function(file) {{ {expression} }}", file=RECORDED / file)

    fit = br.load(RECORDED / "jagsUI.rds")
    np.testing.assert_allclose(fit["mu"].mean(axis=0), in_r("readRDS(file)$mean$mu", "jagsUI.rds"))
    cea = br.load(RECORDED / "bcea.RData", "three_arms")
    assert (cea.ref, cea.comparators) == ("high dose", ["usual care", "low dose"])
    for name in ("ceac", "eib", "evi"):
        np.testing.assert_allclose(
            np.asarray(getattr(cea, name)), in_r(f"load(file); three_arms${name}", "bcea.RData"), atol=1e-9
        )
    assert len(br.load(RECORDED / "bcea.RData", "one_comparator").comparators) == 1


def test_an_r2jags_fit_is_held_to_a_model(from_jags):
    loaded = br.load(from_jags / "fit.rds")
    loaded.save(from_jags / "fit.nc")
    assert (
        br.same_model(br.load(from_jags / "fit.nc"), br.jags({"y": 9}, None, "m", MODEL)).verdict == "agree"
    )
    assert br.same_model(loaded, br.jags({"y": 8}, None, "m", MODEL)).verdict == "differ"
    assert br.same_model(loaded, br.load(from_jags / "coda.rds")).verdict == "inconclusive"


@pytest.mark.parametrize(("file", "name"), [("inits.rds", None), ("inits.RData", "inits")])
def test_each_chain_starts_from_its_own_list_in_an_r_file(file, name, tmp_path):
    r.call(
        """function(folder) { inits <- list(list(a = 1), list(a = 50)); other <- 1
          saveRDS(inits, file.path(folder, "inits.rds"))
          save(inits, other, file = file.path(folder, "inits.RData")) }""",
        folder=tmp_path,
    )

    def draws(inits):
        model = "model { a ~ dt(0, 1, 2); y ~ dt(a, 1, 2) }"
        return br.jags({"y": 1}, inits, "a", model, n_chains=2, n_iter=100, seed=1)["a"]

    assert (draws(br.DataFile(tmp_path / file, name=name)) == draws([{"a": 1}, {"a": 50}])).all()
    assert (draws([{"a": 1}, {"a": 50}]) != draws({"a": 1})).any()
