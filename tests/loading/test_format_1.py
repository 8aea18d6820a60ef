"""What the first release saved opens, whole."""

import json
from pathlib import Path

import numpy as np
import pytest

import bridge as br
from bridge.testing import PosteriorSnapshot

SAVED = Path(__file__).parent / "format_1"
MEANS = json.loads((SAVED / "means.json").read_text())


def saved(kind):
    return br.load(SAVED / f"{kind}.nc")


@pytest.mark.parametrize("kind", MEANS)
def test_each_kind_has_its_draws(kind):
    fit = saved(kind)
    assert fit.kind == kind
    assert fit.summary()["mean"].to_dict() == pytest.approx(MEANS[kind], rel=1e-12)
    assert repr(fit)


def test_each_kind_still_has_its_model():
    assert br.same_model(saved("jags"), saved("translated")).verdict == "agree"
    assert br.same_model(saved("jags"), saved("stan")).verdict == "agree"
    brm, trial = saved("brm"), saved("trial_cea")
    treated = brm.posterior_epred({"trt": [1]})[:, 0]
    np.testing.assert_allclose(treated, brm["b_Intercept"] + brm["b_factortrt1"])
    np.testing.assert_array_equal(trial.mnar()["mu_c"], trial["mu_c"])
    assert trial.data_summary()["patients"].sum() == 30
    assert saved("reanalysis").effect().prior.sd == 0.5
    assert list(saved("meta_analysis").table().index) == ["1", "2", "pooled"]


def test_a_snapshot_still_holds_a_run():
    draws = np.random.default_rng(2).normal(size=(4, 2000, 2))
    PosteriorSnapshot(SAVED / "snapshot", is_updating=False)(br.Result(posterior={"x": draws}))
    with pytest.raises(AssertionError, match="differ"):
        PosteriorSnapshot(SAVED / "snapshot", is_updating=False)(br.Result(posterior={"x": draws + 1}))
