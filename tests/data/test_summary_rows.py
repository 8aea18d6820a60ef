"""Rows that summarise others go, with a warning; real rows that resemble them stay, without one."""

import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest

import bridge as br
from bridge.data.tables import whole_table

pytestmark = pytest.mark.filterwarnings("error")

RNG = np.random.default_rng(5)
DRAWS = pd.DataFrame(
    RNG.normal([4000, 8, 7000, 8.2], [300, 0.03, 300, 0.03], (500, 4)),
    pd.RangeIndex(1, 501, name="sim"),
    ["cost_old", "qaly_old", "cost_new", "qaly_new"],
)
PATIENTS = pd.DataFrame(
    {
        "arm": ["old"] * 30 + ["new"] * 30,
        "age": RNG.integers(30, 80, 60),
        "qaly": RNG.beta(8, 2, 60).round(3),
        "cost": RNG.gamma(2, 900, 60).round(2),
    }
)
SUMMARIES = {
    "sum": DRAWS.agg(["sum"]),
    "mean": DRAWS.agg(["mean"]),
    "sd": DRAWS.agg(["std"]),
    "describe": DRAWS.describe(),
    "range": DRAWS.agg(["min", "max"]),
    "interval": DRAWS.quantile([0.025, 0.975]).set_axis(["unten", "oben"]),
    "Excel's": pd.DataFrame(np.quantile(DRAWS, [0.05, 0.95], 0, method="weibull"), ["a", "b"], DRAWS.columns),
    "costs alone": DRAWS.filter(like="cost").agg(["sum", "mean"]),
}


def left_out(source):
    with pytest.warns(br.BridgeWarning, match="left out"):
        return br.read_table(source)


@pytest.mark.parametrize("at_top", [False, True])
@pytest.mark.parametrize("labelled", [False, True])
@pytest.mark.parametrize("kind", SUMMARIES)
def test_a_file_with_summaries_reads_as_the_clean_one(kind, labelled, at_top, tmp_path):
    parts = [SUMMARIES[kind], DRAWS] if at_top else [DRAWS, SUMMARIES[kind]]
    pd.concat(parts)[DRAWS.columns].rename_axis("sim").to_csv(tmp_path / "psa.csv", index=labelled)
    pd.testing.assert_frame_equal(left_out(tmp_path / "psa.csv"), DRAWS.reset_index(drop=not labelled))


@pytest.mark.parametrize("kind", SUMMARIES)
def test_frames_lose_their_summaries_too(kind):
    table = pd.concat([DRAWS, SUMMARIES[kind]]).rename_axis("sim")
    pd.testing.assert_frame_equal(left_out(table), DRAWS)
    pd.testing.assert_frame_equal(left_out(table.reset_index()), DRAWS.reset_index())
    assert len(left_out(pl.DataFrame(table.to_dict("list")))) == len(DRAWS)


def test_a_sheet_that_shows_rounded_figures(tmp_path):
    gap = pd.DataFrame(index=[""], columns=DRAWS.columns, dtype=float)
    block = DRAWS.agg(["mean", "std", "sum"]).set_axis(["平均", "Écart-type", "Σ"])
    table = pd.concat([DRAWS, gap, block, (DRAWS.std() / DRAWS.mean()).to_frame("CV").T])
    table.round(2).rename_axis("sim").to_excel(tmp_path / "psa.xlsx")
    pd.testing.assert_frame_equal(left_out(tmp_path / "psa.xlsx"), DRAWS.round(2).reset_index())
    assert len(left_out(pd.read_excel(tmp_path / "psa.xlsx", engine="openpyxl"))) == len(DRAWS)


def test_unnamed_row_numbers_and_decimal_commas(tmp_path):
    pd.concat([DRAWS, SUMMARIES["sum"]]).rename_axis(None).to_csv(tmp_path / "psa.csv", sep=";", decimal=",")
    pd.testing.assert_frame_equal(left_out(tmp_path / "psa.csv"), DRAWS.reset_index(drop=True))


def test_summaries_at_both_ends():
    table = pd.concat([SUMMARIES["mean"], DRAWS, SUMMARIES["sum"]]).rename_axis("sim")
    pd.testing.assert_frame_equal(left_out(table), DRAWS)


@pytest.mark.parametrize("statistics", [["sum"], ["mean", "std"]])
@pytest.mark.parametrize("is_sorted", [False, True])
def test_summaries_of_each_arm(statistics, is_sorted):
    by_arm = [own.drop(columns="arm").agg(statistics).assign(arm=arm) for arm, own in PATIENTS.groupby("arm")]
    table = pd.concat([PATIENTS, *by_arm])
    table = table.sort_values("arm", ascending=False, kind="stable") if is_sorted else table
    assert left_out(table.reset_index(drop=True))["cost"].tolist() == PATIENTS["cost"].tolist()


def test_subtotals_and_their_total():
    old, new = (own.drop(columns="arm") for _, own in PATIENTS.groupby("arm", sort=False))
    parts = [old, old.agg(["sum"]), new, new.agg(["sum"]), pd.concat([old, new]).agg(["sum"])]
    assert left_out(pd.concat(parts, ignore_index=True))["cost"].tolist() == PATIENTS["cost"].tolist()


@pytest.mark.parametrize(
    ("table", "words"),
    [
        (pd.concat([DRAWS, (DRAWS[:1] * 1.1).set_axis(["base case"])]), "row 501 'base case'"),
        (pd.concat([DRAWS[:99], (DRAWS[:1] * 1.1).set_axis(["moyenne"]), DRAWS[99:]]), "row 100 'moyenne'"),
        (pd.concat([DRAWS[:450], SUMMARIES["sum"]], ignore_index=True), "row 451"),
        (pd.concat([DRAWS, SUMMARIES["mean"], DRAWS[:1] / 7], ignore_index=True), "row 502"),
        ({"trial": ["ISIS", "GUSTO", "CAPRIE"], "events": [12, 47, 59], "n": [213, 480, 693]}, "'CAPRIE'"),
        (
            {"study": ["Ng 1999", "Li 2004", "Roy 2010"], "a": [120, 471, 591], "n": [2130, 4807, 6937]},
            "Roy 2010.*the sum",
        ),
    ],
)
def test_a_doubtful_row_is_named_and_can_be_kept(table, words):
    with pytest.raises(br.InputError, match=words):
        br.read_table(table)
    with warnings.catch_warnings(action="ignore", category=br.BridgeWarning):
        kept = br.read_table(br.read_table(table, keep_doubtful=True))
    assert kept.iloc[-1].tolist() == pd.DataFrame(table).iloc[-1].tolist()


IMPUTED = PATIENTS.copy()
IMPUTED.loc[59, ["qaly", "cost"]] = PATIENTS[["qaly", "cost"]][:59].mean()


@pytest.mark.parametrize(
    "table",
    [
        {"x": [1, 2, 3], "y": [2, 4, 6]},
        {"events": [1, 2, 3], "n": [10, 10, 20]},
        {
            "study": ["A", "B", "C"],
            "a": [4, 9, 6],
            "n": [100, 100, 200],
            "c": [7, 8, 21],
            "m": [100, 100, 200],
        },
        {"trial": ["ISIS", "GUSTO", "TOTAL"], "events": [12, 47, 31], "n": [213, 480, 500]},
        {"dose": ["placebo", 1, 2, 3], "y": [0.1, 0.4, 0.5, 0.9]},
        {"id": [*range(1, 30), "29b"], "y": RNG.normal(size=30)},
        {"a": [5] * 40, "b": [0] * 40, "c": [2.5] * 40},
        {"x": np.arange(-20, 21), "y": np.arange(-20, 21) ** 2 / 7},
        pd.concat([DRAWS, DRAWS[-1:]], ignore_index=True),
        pd.DataFrame(np.sort(DRAWS, axis=0)[[*range(500), 499]]),
        pd.DataFrame(RNG.integers(0, 2, (300, 12))),
        pd.DataFrame(
            {"x": [np.inf, 1, np.nan, -np.inf], "y": np.nan, "day": pd.Timestamp(0), "z": [[], [], [], []]}
        ),
        PATIENTS.astype({"age": "Int64", "arm": "category"}).set_index(["arm", "age"]),
        IMPUTED,
    ],
)
def test_real_rows_stay(table):
    assert len(br.read_table(table)) == len(pd.DataFrame(table))


def test_small_random_tables_are_left_alone():
    rng = np.random.default_rng(0)
    for _ in range(40):
        table = pd.DataFrame(
            rng.integers(0, rng.choice([2, 6, 50]), (rng.integers(3, 12), rng.integers(1, 6)))
        )
        assert len(br.read_table(table)) == len(table)


def test_a_point_at_which_to_predict_may_be_the_mean():
    assert len(whole_table(pd.concat([DRAWS, SUMMARIES["mean"]]))) == len(DRAWS) + 1


@pytest.mark.parametrize(("first", "last"), [(["old", "new"] * 2, "New"), (["P1", "P2", "P3", "P4"], "P17")])
def test_a_patient_with_one_cell_is_not_a_note(first, last, tmp_path):
    rows = "".join(f"{cell},0.{i + 2},{i**2 + 3}00\n" for i, cell in enumerate(first))
    (tmp_path / "p.csv").write_text(f"who,qaly,cost\n{rows}\n{last},,\n\nSource: the trial's database,,\n")
    assert br.read_table(tmp_path / "p.csv")["who"].tolist() == [*first, last]


def test_a_models_data_file_loses_its_total_too(tmp_path):
    pl.DataFrame(pd.concat([DRAWS, DRAWS.agg(["sum"])]).to_dict("list")).write_parquet(tmp_path / "d.parquet")
    with pytest.warns(br.BridgeWarning):
        data = br.read_data(tmp_path / "d.parquet")
    np.testing.assert_array_equal(data[DRAWS.columns[0]], DRAWS.iloc[:, 0])


@pytest.mark.parametrize("covered", [8, 50, 150])
@pytest.mark.parametrize("labels", [None, [f"Run {i}" for i in range(500)], [None] * 500])
def test_a_total_of_some_of_the_rows_is_refused(covered, labels):
    table = pd.concat([DRAWS, DRAWS[100:][:covered].agg(["sum"])], ignore_index=True)
    with pytest.raises(br.InputError, match="row 501"):
        br.read_table(table.assign(run=[*labels, "Summe"]) if labels else table)


@pytest.mark.parametrize("covered", [DRAWS[:5], DRAWS[50:55]])
def test_a_short_tables_total_that_is_out_of_date_is_refused(covered):
    table = pd.concat([DRAWS[:20], covered.agg(["sum"])]).assign(note=[None] * 20 + ["Total"])
    with pytest.raises(br.InputError, match="data: row 21 'Total'"):
        br.read_table(table.reset_index(drop=True))


@pytest.mark.parametrize("seed", [0, 1, 2, 18])  # 1 and 18 end with two rows far above the others
def test_skewed_rows_that_are_sorted_by_size_stay(seed):
    rng = np.random.default_rng(seed)
    sizes = np.sort(rng.lognormal(5, 1.5, 100))
    assert len(br.read_table({"people": sizes, "cost": sizes * rng.normal(900, 50, 100)})) == 100


def test_a_study_that_measured_on_another_scale_stays():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal([5, 5, 1.5, 1.5, 70, 40], [1, 1, 0.3, 0.3, 20, 10], (80, 6)))
    table.iloc[-1, :4] *= 14
    assert len(br.read_table(table)) == 80


def under_mean_and_sd(path, label, row):
    table = pd.concat([DRAWS, DRAWS.agg(["mean", "std"]), row.to_frame().T])
    table.assign(note=[None] * 500 + ["Mean", "SD", label]).to_csv(path, index=False)
    return path


def test_a_coefficient_of_variation_is_left_out(tmp_path):
    assert len(left_out(under_mean_and_sd(tmp_path / "psa.csv", "CV", DRAWS.std() / DRAWS.mean()))) == 500


def test_a_files_row_stays_in_doubt_once_the_summaries_above_it_are_gone(tmp_path):
    path = under_mean_and_sd(tmp_path / "psa.csv", "Skew", DRAWS.skew())
    for read in (br.read_table, br.read_data):
        with pytest.warns(br.BridgeWarning), pytest.raises(br.InputError, match="line 504 'Skew'"):
            read(path)
    with pytest.warns(br.BridgeWarning, match="'Mean'"):
        assert len(br.read_table(br.read_table(path, keep_doubtful=True))) == 501
