"""What must survive a trip through ArviZ's files and R's."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import bridge as br
from bridge.engines import r

pytestmark = pytest.mark.filterwarnings("ignore::bridge.errors.BridgeWarning")
COIN = {"y": 3}, None, "p", "model { y ~ dbin(p, 10); p ~ dbeta(1, 1) }"


def arviz_file(folder, dim, coordinate):
    draws = xr.Dataset({"d": (("chain", "draw", dim), np.tile([5.0, 50], (2, 9, 1)))}, {dim: coordinate})
    xr.DataTree.from_dict({"posterior": draws}).to_netcdf(folder / "theirs.nc", engine="h5netcdf")
    return folder / "theirs.nc"


@pytest.mark.parametrize(
    ("dim", "coordinate", "names"),
    [
        ("dose", [2, 1], ["2", "1"]),
        ("dose", [0, 1], ["0", "1"]),
        ("dose", np.array([0.1, 20], np.float32), ["0.1", "20"]),
        ("treated", [True, False], ["True", "False"]),
        ("visit", pd.to_datetime(["2024-01-31", "2024-06-30"]), ["2024-01-31", "2024-06-30"]),
        ("arm", ["old", "new"], ["old", "new"]),
        ("d_dim_0", [0, 1], ["1", "2"]),
        ("d_dim_0", [2, 3], ["2", "3"]),
    ],
)
def test_arvizs_coordinates_name_the_elements(dim, coordinate, names, tmp_path):
    fit = br.load(arviz_file(tmp_path, dim, coordinate))
    fit.save(tmp_path / "ours.nc")
    fit.to_rds(tmp_path / "ours.rds")
    for again in (fit, br.load(tmp_path / "ours.nc"), br.load(tmp_path / "ours.rds")):
        assert again.to_frame().mean().to_dict() == {f"d[{names[0]}]": 5, f"d[{names[1]}]": 50}


def test_a_repeated_coordinate_is_refused(tmp_path):
    with pytest.raises(br.InputError, match="'dose' of d has 2 more than once"):
        br.load(arviz_file(tmp_path, "dose", [2, 2]))


def test_r_sees_the_burn_in_and_thinning(tmp_path):
    def in_r(fit):
        fit.to_rds(tmp_path / "draws.rds")
        times = "function(file) { loadNamespace('coda'); time(readRDS(file)[[1]])[] }"
        return list(r.call(times, file=tmp_path / "draws.rds"))

    fit = br.jags(*COIN, n_iter=103, n_burnin=70, n_thin=7)
    assert in_r(fit) == [77, 84, 91, 98]
    assert in_r(br.load(tmp_path / "draws.rds")) == [77, 84, 91, 98]
    assert in_r(fit.update(10).update(6, 2)) == [110, 112, 114]
    assert in_r(br.jags(*COIN, n_iter=10, n_burnin=0, n_thin=5)) == [10, 15]  # half is burnt all the same
    code = "parameters { real x; } model { x ~ std_normal(); }"
    assert in_r(br.stan(code, iter=208, warmup=200, thin=3, control={"metric": "diag_e"})) == [201, 204, 207]


def test_coda_files_keep_their_iteration_numbers(tmp_path):
    (tmp_path / "CODAindex.txt").write_text("p 1 3\n")
    (tmp_path / "CODAchain1.txt").write_text("1005 0.1\n1010 0.3\n1015 0.2\n")
    assert list(br.load(tmp_path / "CODAindex.txt").iterations) == [1005, 1010, 1015]
