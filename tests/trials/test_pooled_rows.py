"""Pooled and subtotal rows are not studies."""

import numpy as np
import pandas as pd
import pytest

import bridge as br
from bridge.trials.study_table import StudyTable

pytestmark = pytest.mark.filterwarnings("error")

# The BCG vaccine trials of Colditz and others 1994, JAMA 271:698.
BCG = pd.DataFrame(
    {
        "a": [4, 6, 3, 62, 33, 180, 8, 505, 29, 17, 186, 5, 27],
        "n": [123, 306, 231, 13598, 5069, 1541, 2545, 88391, 7499, 1716, 50634, 2498, 16913],
        "c": [11, 29, 11, 248, 47, 372, 10, 499, 45, 65, 141, 3, 29],
        "m": [139, 303, 220, 12867, 5808, 1451, 629, 88391, 7277, 1665, 27338, 2341, 17854],
    },
    pd.Index(list("ABCDEFGHIJKLM"), name="study"),
)
EFFECTS = pd.DataFrame({"y": np.log(BCG.a / BCG.n * BCG.m / BCG.c)})
EFFECTS["se"] = np.sqrt(1 / BCG.a - 1 / BCG.n + 1 / BCG.c - 1 / BCG.m)


def summed(table, label):
    return table.agg(["sum"]).set_axis([label])


def studies(*parts):
    return StudyTable(pd.concat(parts).reset_index(names="study"), None)


def counts(table):
    return list(table.arms_side_by_side(("a", "n"), ("c", "m"), None))


def test_subtotals_and_a_total_leave_the_result_as_it_was():
    parts = [
        BCG[:3],
        summed(BCG[:3], "Zwischensumme"),
        BCG[3:],
        summed(BCG[3:], "小計"),
        summed(BCG, "Gesamt"),
    ]
    columns = {"treated": ("a", "n"), "control": ("c", "m"), "effects": "fixed"}
    with pytest.warns(br.BridgeWarning, match="Zwischensumme.*小計.*Gesamt"):
        found = br.meta_analysis(pd.concat(parts).reset_index(names="study"), **columns)
    assert found.effect().interval() == br.meta_analysis(BCG.reset_index(), **columns).effect().interval()


@pytest.mark.parametrize("place", [0, 2])
def test_a_subtotal_of_small_round_numbers_is_refused(place):
    rows = [["A", 1, 100, 2, 100], ["B", 2, 100, 3, 100], ["C", 3, 50, 4, 50], ["D", 1, 50, 2, 50]]
    rows.insert(place, ["Adults", 3, 200, 5, 200])
    with pytest.raises(br.InputError, match="Adults"):
        counts(StudyTable(pd.DataFrame(rows, columns=["study", *BCG]), None))


def test_the_subtotal_of_one_study():
    parts = [BCG[:3], summed(BCG[:3], "x"), BCG[3:4], summed(BCG[3:4], "y"), BCG[4:], summed(BCG[4:], "z")]
    with pytest.raises(br.InputError, match="row 6 'y'"):
        studies(*parts)


def test_a_total_among_many_columns_that_do_not_add_up():
    table = pd.concat([BCG, summed(BCG, "Ensemble")])
    others = pd.DataFrame(np.random.default_rng(0).random((14, 6)), table.index)
    with pytest.warns(br.BridgeWarning, match="Ensemble"):
        assert counts(studies(table.join(others))) == list(BCG.index)


def test_a_total_with_a_row_for_each_arm():
    table = pd.concat([BCG, summed(BCG, "Ensemble")])
    arms = [
        table[names].set_axis(["r", "n"], axis=1).assign(arm=names[0]) for names in (["a", "n"], ["c", "m"])
    ]
    with pytest.warns(br.BridgeWarning, match="Ensemble"):
        assert list(studies(*arms).arms_in_rows(("r", "n"), "arm", "a", None)) == list(BCG.index)


def with_pooled(estimate, se):
    return pd.concat([EFFECTS, pd.DataFrame({"y": estimate, "se": se}, ["Modell"])])


def test_an_exact_pooled_estimate_is_left_out():
    weights = EFFECTS.se**-2
    table = studies(with_pooled(np.average(EFFECTS.y, weights=weights), weights.sum() ** -0.5))
    with pytest.warns(br.BridgeWarning, match="Modell"):
        assert list(table.estimates("RR", 0.95, log_estimate="y", se="se")) == list(BCG.index)


# As metafor's rma() prints them for these trials: fixed, DerSimonian-Laird and REML.
@pytest.mark.parametrize("pooled", [(-0.4303, 0.0405), (-0.7141, 0.1787), (-0.7145, 0.1798)])
def test_a_printed_pooled_estimate_is_refused(pooled):
    table = with_pooled(*pooled)
    with pytest.raises(br.InputError, match="Modell"):
        studies(table).estimates("RR", 0.95, log_estimate="y", se="se")
    printed = pd.DataFrame(
        {k: np.exp(table.y + z * table.se) for k, z in {"rr": 0, "l": -1.96, "u": 1.96}.items()}
    )
    with pytest.raises(br.InputError, match="Modell"):
        studies(printed.round(2)).estimates("RR", 0.95, estimate="rr", interval=("l", "u"))
    vouched = br.read_table(printed.round(2), keep_doubtful=True)
    assert len(StudyTable(vouched, None).estimates("RR", 0.95, estimate="rr", interval=("l", "u"))) == 14


def test_pooled_means_are_told_from_a_study_of_the_same_size():
    table = pd.DataFrame({"m1": [40.0, 52, 47], "m0": [50.0, 61, 58], "sd": [20, 22, 19], "n": [50, 60, 70]})

    def read(m1, m0):
        last = pd.DataFrame([[m1, m0, 21, 180]], ["Alle"], table.columns)
        return studies(table, last).arms_side_by_side(("m1", "sd", "n"), ("m0", "sd", "n"), None)

    assert len(read(44.1, 59.3)) == 4
    with pytest.warns(br.BridgeWarning, match="Alle"):
        assert len(read(46.7, 56.8)) == 3


def coarse_studies(seed, count=40):
    rng = np.random.default_rng(seed)
    se = rng.uniform(0.05, 0.2, count)
    return pd.DataFrame(
        {"y": rng.normal(0.05, se), "se": se}, [f"{a}{b}" for a in "ABCDE" for b in "abcdefgh"]
    )


@pytest.mark.parametrize("label", ["Overall", "Gesamt"])
@pytest.mark.parametrize("seed", range(4))
def test_a_pooled_row_with_one_figure_in_its_standard_error_is_refused(seed, label):
    table = coarse_studies(seed)
    assert len(studies(table.round(2)).estimates("MD", 0.95, estimate="y", se="se")) == len(table)
    weights = table.se**-2
    table.loc[label] = np.average(table.y, weights=weights), weights.sum() ** -0.5
    with pytest.raises(br.InputError, match=f"data: row 41 '{label}' .the pooled result"):
        studies(table.round(2)).estimates("MD", 0.95, estimate="y", se="se")


@pytest.mark.parametrize("label", ["Total (95% CI)", "Posterior"])
def test_a_row_that_was_pooled_in_another_way_is_refused(label):
    table = with_pooled(-0.73, 0.22).set_axis([*(f"{name} 1970" for name in BCG.index), label])
    with pytest.raises(br.InputError, match="row 14"):
        studies(table).estimates("RR", 0.95, log_estimate="y", se="se")
