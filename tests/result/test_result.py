"""Summaries and hypotheses against live R, and saving."""

import numpy as np
import pytest
import xarray as xr
from scipy import signal

import bridge as br
from bridge.engines import r
from bridge.result.columns import gather_nodes


@pytest.fixture
def fit():
    rng = np.random.default_rng(1)
    ragged = rng.normal(size=(3, 201, 2, 2))
    ragged[..., 1, 0] = np.nan
    posterior = {
        "sticky": signal.lfilter([1], [1, -0.9], rng.normal(size=(3, 201))),
        "antithetic": signal.lfilter([1], [1, 0.7], rng.normal(size=(3, 201))),
        "apart": rng.normal(size=(3, 201)) + np.arange(3)[:, None],
        "heavy/wild": rng.standard_cauchy((3, 201)),
        "count": rng.poisson(4, (3, 201)),
        "m": ragged,
    }
    return br.Result(
        posterior=posterior,
        labels={"m": [["a", "b c"], None]},
        data={"y": np.array([1, np.nan])},
        seed=4,
        notes=["a note"],
    )


def test_summary_is_that_of_posterior(fit, tmp_path):
    fit.to_rds(tmp_path / "draws.rds")
    expected = r.call(
        """function(file) { library(posterior); draws <- readRDS(file)
          stopifnot(coda::is.mcmc.list(draws), coda::niter(draws) == 201)
          as.data.frame(summarise_draws(as_draws_array(draws), mean, sd, ~quantile2(.x, c(.025, .5, .975)),
                                        mcse_mean, ess_bulk, ess_tail, rhat)) }""",
        file=tmp_path / "draws.rds",
    ).set_index("variable")
    assert list(fit.summary().index) == list(expected.index)
    np.testing.assert_allclose(fit.summary(), expected, rtol=1e-9)


@pytest.mark.parametrize("text", ["sticky > 0", "exp(apart) - 1 < count", "apart = 1"])
def test_hypothesis_is_that_of_brms(fit, text):
    draws = fit.to_frame(["sticky", "apart", "count"]).reset_index(drop=True)
    expected = r.call(
        "function(draws, text) brms::hypothesis(draws, text)$hypothesis", draws=draws, text=text
    )
    found = fit.hypothesis(text)
    assert list(found) == list(expected)
    np.testing.assert_allclose(
        found.iloc[:, 1:-1].astype(float), expected.iloc[:, 1:-1].astype(float), rtol=1e-10
    )


def test_a_hypothesis_is_parsed_and_never_run(fit):
    with pytest.raises(br.InputError, match="not a known function"):
        fit.hypothesis("print(sticky) > 0")


def test_saving_keeps_everything_and_arviz_reads_it(fit, tmp_path):
    fit.save(tmp_path / "fit.nc")
    loaded = br.load(tmp_path / "fit.nc")
    assert loaded.to_frame().equals(fit.to_frame())
    assert (loaded.seed, loaded.notes, loaded.labels) == (4, ["a note"], fit.labels)
    np.testing.assert_array_equal(loaded.data["y"], [1, np.nan])
    with xr.open_datatree(tmp_path / "fit.nc", engine="h5netcdf") as tree:
        np.testing.assert_array_equal(tree["posterior"]["sticky"], fit.idata["posterior"]["sticky"])


def test_a_cut_file_or_a_later_format_is_an_error(fit, tmp_path, monkeypatch):
    monkeypatch.setattr("bridge.result.storage.FORMAT_VERSION", 99)
    fit.save(tmp_path / "fit.nc")
    monkeypatch.undo()
    with pytest.raises(br.InputError, match="Upgrade"):
        br.load(tmp_path / "fit.nc")
    (tmp_path / "cut.nc").write_bytes((tmp_path / "fit.nc").read_bytes()[:3000])
    with pytest.raises(br.InputError, match="damaged"):
        br.load(tmp_path / "cut.nc")


@pytest.mark.parametrize("kind", ["trace", "density", "rank", "forest"])
def test_plots_show_the_names(fit, kind):
    figure = fit.plot(kind, ["sticky", "m"])[0].figure
    assert any(
        "m[b c,2]" in text.get_text() for text in figure.findobj(lambda artist: hasattr(artist, "get_text"))
    )


def test_labels_stay_text_in_a_notebook():
    fit = br.Result(posterior={"<script>": np.random.default_rng(1).normal(size=(2, 50))})
    assert "<script>" not in fit._repr_html_()
    assert "&lt;script&gt;" in fit._repr_html_()


@pytest.mark.parametrize(
    "order", [[0, 1, 2, 3, 4, 5, 6], [6, 0, 2, 4, 1, 3, 5], [0, 1, 2, 6, 3, 4, 5], [1, 2, 3, 4, 5, 6]]
)
def test_columns_in_any_order_reach_their_cells(order):
    names = np.array([*(f"m[{i},{j}]" for j in (1, 2, 3) for i in (1, 2)), "s"])[order].tolist()
    values = np.array([11, 21, 12, 22, 13, 23, 7.0])[order]
    nodes, _ = gather_nodes(names, np.tile(values, (2, 5, 1)))
    np.testing.assert_array_equal(nodes["m"][1, 4], [[11 if 0 in order else np.nan, 12, 13], [21, 22, 23]])
    assert nodes["s"].tolist() == [[7] * 5] * 2


def test_a_notebook_shows_an_error_with_the_users_lines_alone(fit):
    with pytest.raises(br.InputError) as raised:
        (lambda: fit["absent"])()
    line, message = raised.value._render_traceback_()
    assert 'fit["absent"]' in line
    assert message.startswith("UnknownNameError: This result has no node 'absent'")
