"""Our analysis against BCEA's recorded outputs, and against the textbook where BCEA is wrong."""

import json
from pathlib import Path

import numpy as np
import pytest

import bridge as br

RECORDED = Path(__file__).parent / "recorded"
CASES = sorted(path.parent.name for path in RECORDED.glob("*/expected.json"))


def load(name, file="psa.csv"):
    record = json.loads((RECORDED / name / "expected.json").read_text())
    given = record["args"]
    options = {key: given.get(key) for key in ("ref", "interventions", "comparison", "k", "Kmax")}
    return br.bcea(RECORDED / name / file, **options), record


@pytest.fixture(params=CASES)
def case(request):
    return load(request.param)


def assert_close(ours, theirs, tolerance=1e-9):
    if isinstance(theirs, dict):
        assert [name.split(" vs ")[-1] for name in ours] == list(theirs)
        ours, theirs = list(ours.values()), list(theirs.values())
    theirs = np.array(np.where(np.array(theirs, object) == "NA", np.nan, np.array(theirs, object)), float)
    np.testing.assert_allclose(np.array(ours, float), theirs, rtol=tolerance, atol=tolerance)


def test_there_are_nine_cases():
    assert len(CASES) == 9


def test_curves(case):
    cea, record = case
    theirs = record["bcea"]
    for ours, name in ((cea.k, "k"), (cea.icer, "ICER"), (cea.eib, "eib"), (cea.enb, "enb")):
        assert_close(ours, theirs[name])
    assert_close(cea.ceac, theirs["ceac"], 1e-14)
    assert cea.kstar.tolist() == theirs["kstar"]
    assert cea.best.tolist() == [cea.interventions[arm - 1] for arm in theirs["best"]]
    for ours, side in zip(cea.eib_interval(), ("low", "upp"), strict=True):
        assert_close(ours, theirs["eib_interval"][side])
    for name, pair in theirs.get("pairs", {}).items():
        alone = cea.update(comparison=name)
        assert alone.best.tolist() == [cea.interventions[arm - 1] for arm in pair["best"]]
        assert alone.kstar.tolist() == pair["kstar"]


def test_evpi_and_the_choice_among_all_arms(case):
    cea, record = case
    if chosen := record["textbook"].get("chosen_arms_only"):
        expected = chosen["evi"], chosen["p_best"], chosen["ceaf"]
    else:
        multi = record["bcea"]["multi_ce"]
        expected = record["bcea"]["evi"], multi["p_best_overall"], multi["ceaf"]
    for ours, theirs in zip((cea.evi, cea.multi_ce(), cea.ceaf), expected, strict=True):
        assert_close(ours, theirs)
    if shared := record["textbook"].get("p_best_ties_shared"):
        assert_close(cea.multi_ce(ties="share"), shared)


def with_every_arm(cea):
    return cea.update(comparison=[arm for arm in cea.interventions if arm != cea.ref])


def test_tables(case):
    cea, record = case
    theirs, wtp = record["bcea"], record["args"]["wtp"]
    table = cea.ce_table(wtp)
    assert table.index.tolist() == theirs["ce_table"]["row"]
    for name in ("cost", "eff", "delta_c", "delta_e", "ICER", "INB"):
        assert_close(table[name], theirs["ce_table"][name.replace("_", ".")])
    for ours, shares in zip(cea.quadrants().to_numpy(), theirs["quadrants"].values(), strict=True):
        assert_close(ours, [shares[corner] for corner in ("ne", "nw", "sw", "se")])
    sims = with_every_arm(cea).sim_table(wtp).iloc[[0, 1, 2, 3, 4, 5, -1]]
    for name in ("U*", "OL", "VI"):
        assert_close(sims[name], theirs["sim_table"][name])
    for number, arm in enumerate(cea.interventions, 1):
        assert_close(sims[f"U[{arm}]"], theirs["sim_table"][f"U{number}"])
    for name, arm in zip(cea.comparisons, theirs["comp"], strict=True):
        assert_close(sims[f"IB[{name}]"], theirs["sim_table"][f"IB{cea.ref_position + 1}_{arm}"])


def test_frontier(case):
    cea, record = case
    table = cea.incremental()
    for row in record["textbook"]["frontier"]:
        ours = table.loc[row["intervention"]]
        assert ours["status"] == row["status"]
        assert_close(ours[["effect", "cost", "ICER"]], [row["effect"], row["cost"], row["icer"]])
    assert_close(cea.break_even, record["textbook"]["break_even"])


def test_risk_aversion_and_mixed_analysis(case):
    cea, record = case
    for theirs in record["bcea"]["CEriskav"]:
        # At r = 1e-10 BCEA's own 1 - exp(-rU) has lost digits.
        ours, tolerance = cea.risk_aversion(theirs["r"]), 1e-6 if theirs["r"] < 1e-9 else 1e-9
        assert_close(ours.eib, theirs["eibr"], tolerance)
        assert_close(ours.evi, theirs["evir"], tolerance)
    assert_close(with_every_arm(cea).mixed(record["args"]["shares"]).evi_star, record["textbook"]["evi_star"])


def test_model_average_mixes():
    models = [load("model_average", file)[0] for file in ("psa.csv", "psa_model2.csv", "psa_model3.csv")]
    record = load("model_average")[1]
    mixed = br.struct_psa(models, dic=record["args"]["dic"]).update(Kmax=50_000)
    assert_close([part.weight for part in mixed.draws.strata], record["bcea"]["struct_psa"]["w"])
    assert_close(mixed.eib, record["bcea"]["struct_psa"]["eib"])
    assert_close(mixed.evi, record["textbook"]["model_mixture"]["evi"])
    assert_close(mixed.ceac, record["textbook"]["model_mixture"]["ceac"])


def test_evppi_is_as_close_to_the_closed_form_as_bcea():
    cea, record = load("evppi_linear")
    inputs = RECORDED / "evppi_linear" / "params.csv"
    for truth, theirs in zip(record["textbook"]["evppi_analytic"], record["bcea"]["evppi"], strict=True):
        error = np.abs(cea.evppi(truth["parameters"], inputs).value - truth["evppi"]).max()
        assert error <= max(7, np.abs(np.subtract(theirs["evppi"], truth["evppi"])).max())
    assert cea.info_rank(inputs, wtp=20_000).index.tolist() == record["bcea"]["info_rank"]["parameter"]


def test_only_a_cheaper_and_more_effective_arm_dominates():
    assert "dominates" in load("dominance")[0].summary().decision
    south_west = load("south_west")[0].update(Kmax=100).summary()
    assert "dominat" not in str(south_west)
    assert south_west.comparisons["quadrant"].tolist() == ["south-west"]
