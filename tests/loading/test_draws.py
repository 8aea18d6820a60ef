"""Every form of posterior's and coda's draws, saved or written out by live R."""

import numpy as np
import pytest

import bridge as br
from bridge.engines import r

pytestmark = pytest.mark.filterwarnings("ignore::bridge.errors.BridgeWarning")

DRAWS = """library(posterior); set.seed(1)
  random <- function(...) rvar(array(rnorm(30 * prod(...)), c(30, ...)), nchains = 3)
  d <- draws_rvars(mu = random(1), m = random(2, 3), arm = random(2), one = random(1, 1))
  names(d$arm) <- c("old", "new")
  as_coda <- function(d) coda::mcmc.list(lapply(as_draws_list(d), function(chain)
    coda::mcmc(do.call(cbind, chain), start = 101, thin = 2)))"""


def saved(path, form, saver="saveRDS"):
    return r.call(
        f"""function(file) {{ {DRAWS}; {saver}({form}, file)
          list(names = variables(as_draws_array(d)), draws = unclass(as_draws_array(d))) }}""",
        file=path,
    )


@pytest.mark.parametrize("saver", ["saveRDS", "dput"])
@pytest.mark.parametrize(
    "form",
    [
        *(f"as_draws_{form}(d)" for form in ("array", "matrix", "df", "list", "rvars")),
        "as_draws_df(d)[sample(30), ]",
        "as_coda(d)",
    ],
)
def test_each_form_has_rs_draws_in_their_chains(form, saver, tmp_path):
    expected, fit = saved(tmp_path / "d", form, saver), br.load(tmp_path / "d")
    for position, name in enumerate(expected["names"]):
        # dput() writes 15 digits.
        np.testing.assert_allclose(fit.by_chain(str(name)), expected["draws"][:, :, position].T, rtol=1e-14)
    assert fit.by_chain("m").shape == (3, 10, 2, 3)


def test_a_dump_of_chains_keeps_their_iterations(tmp_path):
    saved(tmp_path / "d.R", "as_coda(d)", "(function(a, file) { b <- a[1]; dump(c('a', 'b'), file) })")
    assert list(br.load(tmp_path / "d.R", "a").iterations[:2]) == [101, 103]
    with pytest.raises(br.InputError, match="holds a, b"):
        br.load(tmp_path / "d.R")


def test_a_constant_among_rvars_is_repeated(tmp_path):
    saved(tmp_path / "d", "{ e <- d; e$k <- rvar(2); e }")
    np.testing.assert_array_equal(br.load(tmp_path / "d").by_chain("k"), np.full((3, 10), 2))


@pytest.mark.parametrize(
    ("form", "cause"),
    [
        *((f"weight_draws(as_draws_{form}(d), runif(30))", "weights") for form in ("array", "df", "rvars")),
        ("as_draws_df(d)[-1, ]", "different numbers of draws: 9, 10, 10"),
        ("draws_rvars(f = rvar_factor(c('a', 'b')))", "labels"),
        ("as_draws_df(data.frame(f = factor(c('a', 'b'))))", "labels"),
    ],
)
def test_draws_that_would_mislead_are_refused(form, cause, tmp_path):
    saved(tmp_path / "d", form)
    with pytest.raises(br.InputError, match=cause):
        br.load(tmp_path / "d")
