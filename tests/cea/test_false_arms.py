"""Columns and rows that are not arms or draws, R's matrices, and fixed costs."""

import numpy as np
import pandas as pd
import pytest

import bridge as br
from bridge.engines import r

pytestmark = pytest.mark.filterwarnings("error")

RNG = np.random.default_rng(2)
EFF = pd.DataFrame(RNG.normal([8, 8.2], 0.1, (80, 2)), columns=["old", "new"])
COST = pd.DataFrame(RNG.normal([4000, 7000], 300, (80, 2)), columns=["old", "new"])
CLEAN = br.bcea(EFF.to_numpy(), COST.to_numpy(), 2, ["old", "new"])


def assert_clean(cea):
    assert cea.interventions == ["old", "new"]
    assert cea.ceac["new vs old"].tolist() == CLEAN.ceac["new vs old"].tolist()
    assert cea.eib["new vs old"] == pytest.approx(CLEAN.eib["new vs old"])


def numbered(table, name="X", start=1):
    return table.assign(**{name: np.arange(len(table)) + start})[[name, *table]]


def with_difference(table, name="Δ B-A"):
    return table.assign(**{name: table["new"] - table["old"]})


def wide(eff, cost):
    return pd.concat([eff.add_prefix("qaly_"), cost.add_prefix("cost_")], axis=1)


@pytest.mark.parametrize(
    "inputs",
    [
        (numbered(EFF), numbered(COST)),
        (numbered(EFF, "Lauf"), COST),
        (numbered(EFF, "...1"), numbered(COST, "Unnamed: 0", 0)),
        (numbered(EFF), numbered(COST).sort_values("new")),
        (numbered(EFF).sort_values("old"), numbered(COST).sort_values("new").reset_index(drop=True)),
        (numbered(EFF).to_numpy(), numbered(COST).to_numpy(), 2, ["old", "new"]),
        (EFF.assign(kept=np.arange(80) ** 2), COST.assign(kept=np.arange(80) ** 2)),
        (with_difference(EFF), with_difference(COST)),
        (EFF.assign(gain=EFF["new"] - EFF["old"]), COST.assign(gain=COST["old"] - COST["new"])),
        (EFF.assign(Kette=[1, 2] * 40), COST.assign(Kette=[1, 2] * 40)),
        (with_difference(numbered(EFF)), with_difference(numbered(COST))),
        (wide(with_difference(EFF, "Zuwachs"), with_difference(COST, "Zuwachs")),),
        (with_difference(EFF, "diff").iloc[:, ::-1][["diff", "old", "new"]], with_difference(COST, "diff")),
    ],
)
def test_row_numbers_and_increments_are_not_arms(inputs):
    with pytest.warns(br.BridgeWarning, match="not taken as an arm"):
        assert_clean(br.bcea(*inputs).update(ref="new"))


def test_rounded_increments_are_not_an_arm():
    with pytest.warns(br.BridgeWarning, match="'new' minus 'old'"):
        cea = br.bcea(with_difference(EFF).round(2), with_difference(COST).round())
    assert cea.interventions == ["old", "new"]


def test_a_sum_of_arms_is_refused_until_they_are_listed():
    eff, cost = (table.assign(both=table.sum(axis=1)) for table in (EFF, COST))
    with pytest.raises(br.InputError, match="'both' is 'old' plus 'new'"):
        br.bcea(eff, cost)
    assert br.bcea(eff, cost, interventions=["old", "new", "both"]).eff.shape == (80, 3)
    assert br.bcea(eff.assign(none=0), cost.assign(none=0)).eff.shape == (80, 4)


@pytest.mark.parametrize(
    ("eff", "cost"),
    [
        (EFF.assign(same=EFF["old"], none=0), COST.assign(same=COST["old"], none=0)),
        (EFF.assign(third=EFF["new"] + 0.1), COST.assign(third=COST["new"] - COST["old"])),
        (EFF, COST.assign(new=np.arange(80) * 50 + 5000)),
        (pd.DataFrame(RNG.integers(0, 2, (9, 4))), pd.DataFrame(RNG.integers(0, 3, (9, 4)))),
        (pd.DataFrame({"a": [1, 2, 3], "b": [2, 3, 5]}), pd.DataFrame({"a": [1, 2, 3], "b": [9, 9, 9]}) * 10),
    ],
)
def test_real_arms_stay(eff, cost):
    assert br.bcea(eff, cost).eff.shape == eff.shape


def test_a_long_table_pairs_by_its_counter_under_any_heading():
    parts = (numbered(pd.DataFrame({"arm": a, "qaly": EFF[a], "cost": COST[a]}), "tirage") for a in EFF)
    assert_clean(br.bcea(pd.concat(parts).sort_values("cost"), ref="new"))


def test_inputs_lose_their_row_numbers_and_summaries():
    inputs = numbered(pd.DataFrame({"gain": EFF["new"] - EFF["old"], "price": COST["new"]}), "Unnamed: 0", 0)
    with pytest.warns(br.BridgeWarning, match="left out"):
        ranks = CLEAN.info_rank(pd.concat([inputs, inputs[["gain", "price"]].agg(["mean", "std"])]))
    pd.testing.assert_frame_equal(ranks, CLEAN.info_rank(inputs[["gain", "price"]]))


@pytest.mark.parametrize(
    "cost", [[100, 5000], {"new": 5000, "old": 100}, pd.Series({"new": 5000, "old": 100}), [[100, 5000]]]
)
def test_a_fixed_cost_for_each_arm(cost):
    assert br.bcea(EFF, cost).cost.tolist() == [[100, 5000]] * 80


def test_fixed_costs_must_match_the_arms():
    with pytest.raises(br.InputError, match="80 costs for 2 arms"):
        br.bcea(EFF, COST["new"].to_numpy())


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("matrices")
    script = """function(folder, eff, cost) {
        at <- function(name) file.path(folder, name)
        treats <- factor(c("old", "new")); k <- 3; qalys <- eff; pounds <- cost
        save(eff, cost, treats, k, file = at("both.RData")); save(qalys, pounds, file = at("odd.RData"))
        colnames(eff) <- colnames(cost) <- treats
        saveRDS(eff, at("e.rds")); saveRDS(cost[, 2:1], at("c.rds")); saveRDS(c(new = 9, old = 1), at("fixed.rds"))
        saveRDS(rbind(cost, colMeans(cost)), at("means.rds")); saveRDS(list(e = eff, c = data.frame(cost)), at("l.rds"))
        1
    }"""
    r.call(script, folder=str(folder), eff=EFF.to_numpy(), cost=COST.to_numpy())
    return folder


def test_rs_matrices(saved, command):
    assert_clean(br.bcea(saved / "e.rds", saved / "c.rds", ref=2))
    assert_clean(br.bcea(saved / "both.RData", ref=2))
    assert_clean(br.bcea(saved / "l.rds", ref=2))
    assert_clean(br.bcea(br.DataFile(saved / "odd.RData", name="qalys"), COST, ref=2))
    named = {"effect": "qalys", "cost": "pounds"}
    assert_clean(br.bcea(saved / "odd.RData", ref=2, interventions=["old", "new"], columns=named))
    assert br.bcea(saved / "e.rds", saved / "fixed.rds").cost[0].tolist() == [1, 9]
    with pytest.warns(br.BridgeWarning, match="row 81"):
        assert_clean(br.bcea(saved / "e.rds", saved / "means.rds", ref=2))
    assert command("cea", saved / "e.rds", saved / "c.rds", "--ref", 2)[1].strip() == str(CLEAN)


@pytest.mark.parametrize(("name", "words"), [("odd.RData", "qalys, pounds"), ("e.rds", "one matrix")])
def test_an_r_file_that_does_not_say_which_is_which(saved, name, words):
    with pytest.raises(br.InputError, match=words):
        br.bcea(saved / name)


def test_exported_arguments_come_back(tmp_path, command):
    eff, cost = EFF.assign(third=EFF["old"] * 1.1), COST.assign(third=9000)
    cea = br.bcea(eff, cost, ref="third", comparison="new", k=[0, 30_000])
    cea.to_rds(path := tmp_path / "psa.rds")
    pd.testing.assert_frame_equal(br.bcea(path).to_frame(), cea.to_frame())
    assert br.bcea(path, interventions=["third", "old", "new"]).comparisons == ["third vs new"]
    assert br.bcea(path, ref="new", Kmax=10).comparisons == ["new vs old", "new vs third"]
    assert command("cea", path)[1].strip() == str(cea)


def to_figures(table, figures):
    return table.map(lambda value: float(f"{value:.{figures}g}"))


@pytest.mark.parametrize(
    "rounded",
    [
        lambda eff, cost: (eff.round(3), cost.round(-1)),
        lambda eff, cost: (eff.round(2), cost.round(-2)),
        lambda eff, cost: (to_figures(eff, 3), to_figures(cost, 3)),
        lambda eff, cost: (to_figures(eff, 4), to_figures(cost, 4)),
    ],
)
@pytest.mark.parametrize("scale", [1, 1.43, 1000])  # 1.43 puts costs on both sides of 10,000
def test_coarsely_rounded_increments_are_not_an_arm(rounded, scale):
    with pytest.warns(br.BridgeWarning, match="'new' minus 'old'"):
        cea = br.bcea(*rounded(with_difference(EFF), with_difference(COST * scale)))
    assert cea.interventions == ["old", "new"]


@pytest.mark.parametrize("others", [{}, {"none": 0}])
def test_a_total_of_several_arms_is_refused(others):
    eff, cost = (table.assign(third=table["old"].to_numpy()[::-1], **others) for table in (EFF, COST))
    eff, cost = (to_figures(table.assign(Total=table.sum(axis=1)), 4) for table in (eff, cost))
    with pytest.raises(br.InputError, match="'Total' is 'old' plus 'new' plus 'third'"):
        br.bcea(eff, cost)
    assert br.bcea(eff, cost, interventions=list(eff)).eff.shape == eff.shape


@pytest.mark.parametrize("statistics", [["sum"], ["mean", "std"]])
def test_arrays_lose_their_summaries(statistics):
    eff, cost = (np.vstack([table, table.agg(statistics)]) for table in (EFF, COST))
    with pytest.warns(br.BridgeWarning, match="row 81"):
        assert_clean(br.bcea(eff, cost, 2, ["old", "new"]))
    with pytest.warns(br.BridgeWarning, match="row 81"):
        assert br.bcea(eff, [0, 100]).eff.tolist() == EFF.to_numpy().tolist()


def test_a_doubtful_row_of_an_array_is_named_and_can_be_kept():
    arrays = [np.vstack([table, table[:20].sum()]) for table in (EFF, COST)]
    with pytest.raises(br.InputError, match=r"row 81.*read_table\(pd.DataFrame"):
        br.bcea(*arrays)
    assert br.bcea(*(br.read_table(pd.DataFrame(a), keep_doubtful=True) for a in arrays)).n_sim == 81


def r_file(path, code):
    script = f"function(path, eff, cost) {{ saveRDS({code}, path); 1 }}"
    r.call(script, path=str(path), eff=EFF.to_numpy(), cost=COST.to_numpy())
    return path


def test_rs_matrices_without_names_lose_their_totals(tmp_path):
    files = [r_file(tmp_path / f"{x}.rds", f"unname(rbind({x}, colSums({x})))") for x in ("eff", "cost")]
    with pytest.warns(br.BridgeWarning, match="row 81"):
        assert_clean(br.bcea(*files, 2, ["old", "new"]))


def r_list(folder, arguments):
    return r_file(folder / "l.rds", f'list(e = eff, c = cost, treats = c("old", "new"), {arguments})')


@pytest.mark.parametrize(
    ("arguments", "highest"),
    [
        ('ref = "new", .comparison = "old", Kmax = 1e5', 100_000),
        ('ref = factor("new"), Kmax = 1e5, k = c(0, 10)', 10),
    ],
)
def test_a_files_ref_may_be_a_name_and_its_kmax_counts(arguments, highest, tmp_path):
    cea = br.bcea(path := r_list(tmp_path, arguments))
    assert (cea.comparisons, cea.k[-1]) == (["new vs old"], highest)
    cea = br.bcea(path, interventions={"new": "drug"}, Kmax=500)
    assert (cea.comparisons, cea.k[-1]) == (["drug vs old"], 500)


@pytest.mark.parametrize("arguments", ['ref = "drug"', "ref = TRUE", "ref = 1:2", 'Kmax = "high"'])
def test_a_files_bad_argument_is_named(arguments, tmp_path):
    with pytest.raises(br.BridgeError, match=arguments.split()[0]):
        br.bcea(r_list(tmp_path, arguments))
