"""Saved analyses and sets of models, and files that are damaged after they were saved."""

from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import bridge as br
from bridge.trial_economics.comparison import TrialModels

pytestmark = pytest.mark.filterwarnings("ignore::bridge.errors.BridgeWarning")
FORMAT_1 = Path(__file__).parent / "format_1"


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def fit():
    rng = np.random.default_rng(1)
    return br.Result(
        posterior={
            "mu_e": rng.normal([8, 8.2], 0.1, (2, 200, 2)),
            "mu_c": rng.gamma([9, 40], 99, (2, 200, 2)),
        },
        sample_stats={"diverging": rng.random((2, 200)) < 0.01},
        data={"n": np.array(3), "arm": np.array(["old", "né"]), "y": np.array([1, np.nan])},
        notes=["a note"],
    )


def reloaded(saved):
    saved.save("saved.nc")
    return br.load("saved.nc")


def assert_same_analysis(a, b):
    assert str(a.summary()) == str(b.summary())
    pd.testing.assert_frame_equal(a.to_frame(), b.to_frame(), check_exact=True)
    pd.testing.assert_frame_equal(a.sim_table(), b.sim_table(), check_exact=True)


def test_an_analysis_of_a_table_keeps_its_settings_and_parameters():
    rng, n = np.random.default_rng(1), 300
    arms = {f"{kind}_{arm}": rng.normal(8, 1, n) for kind in ("qaly", "cost") for arm in ("a", "b/c", "d")}
    parameters = {
        "risk": rng.random(n),
        "count": rng.integers(9, size=n),
        "dose": pd.Categorical(rng.choice(["low", "high"], n), ["low", "high"], ordered=True),
        "source": rng.choice(["trial", "registry"], n),
    }
    table = pd.DataFrame({"sim": rng.permutation(n) + 1} | arms | parameters)
    cea = br.bcea(table, ref="d", comparison="a", k=[0, 1, 2.5], currency="£", effect_unit="QALY")
    again = reloaded(cea)
    assert_same_analysis(again, cea)
    pd.testing.assert_frame_equal(
        again.draws.source, cea.draws.source.reset_index(drop=True), check_exact=True
    )
    pd.testing.assert_index_equal(again.draws.ids, cea.draws.ids)
    np.testing.assert_array_equal(again.evppi("risk").value, cea.evppi("risk").value)


def test_an_analysis_keeps_its_fit_and_an_average_its_weights(fit):
    cea = fit.cea(ref=2)
    again = reloaded(cea)
    assert_same_analysis(again, cea)
    assert again.draws.source is again.draws.strata[0].fit
    assert again.draws.source.to_frame().equals(fit.to_frame())
    average = br.struct_psa([cea, br.bcea(cea.eff[:50] * 1.1, cea.cost[:50], ref=2)], weights=[0.3, 0.7])
    assert_same_analysis(reloaded(average), average)


def test_trial_models_keep_their_order_and_weights(command):
    trial = br.read_table(br.shipped("validation", "gabrio_cea", "trial.csv"))[::10]
    other = br.trial_cea(trial, "QALYs", "Costs", "trt", cost_family="gamma", n_chains=2, n_iter=200, seed=1)
    models = TrialModels({"z/1": br.load(FORMAT_1 / "trial_cea.nc"), "a": other})
    again = reloaded(models)
    assert (list(again), again.weights, str(again)) == (["z/1", "a"], models.weights, str(models))
    assert_same_analysis(again.cea(ref="1"), models.cea(ref="1"))
    assert command("summary", "saved.nc")[:2] == (0, f"{models}\n")
    assert "z/1" in command("summary", "saved.nc", "--json")[1]
    assert "Models are mixed" in command("cea", "saved.nc", "--ref", "1")[1]
    assert command("compare", "saved.nc", "saved.nc")[0] == 2


@pytest.mark.parametrize("file", sorted(FORMAT_1.glob("*.nc")), ids=lambda file: file.stem)
def test_every_kind_of_fit_matches_its_checksums(file):
    old = br.load(file)
    assert reloaded(old).to_frame().equals(old.to_frame())
    Path("unsealed.nc").write_bytes(Path("saved.nc").read_bytes()[:-1])
    assert br.load("unsealed.nc").settings == old.settings


@pytest.mark.parametrize("file", [Path("cea.nc"), Path("draws.rds")], ids=str)
def test_a_wrong_bit_anywhere_is_refused(fit, file):
    fit.cea(ref=2).save("cea.nc")
    fit.to_rds("draws.rds")
    whole = file.read_bytes()
    for position in range(50, len(whole) - 50, 307):
        damaged = bytearray(whole)
        damaged[position] ^= 1
        file.write_bytes(damaged)
        with pytest.raises(br.InputError, match=file.name):
            br.load(file)


def test_a_file_that_xarray_rewrote_opens_until_its_numbers_change(fit):
    fit.save("fit.nc")
    tree = xr.load_datatree("fit.nc", engine="h5netcdf")
    tree["log_likelihood"] = xr.Dataset({"y": ("case", [1.0, 2.0])})
    tree.to_netcdf("copy.nc", engine="h5netcdf", encoding={"/posterior": {"mu_e": {"zlib": True}}})
    assert br.load("copy.nc").to_frame().equals(fit.to_frame())
    with h5py.File("copy.nc", "r+") as file:
        file["posterior/mu_c"][0, 0, 0] = 0
    with pytest.raises(br.InputError, match="do not match their checksum"):
        br.load("copy.nc")
    with h5py.File("copy.nc", "r+") as file:
        file.attrs.clear()
    assert br.load("copy.nc")["mu_c"][0, 0] == 0
