"""What is missing, and which row or instant a value belongs to, against R and pandas."""

import json

import numpy as np
import pandas as pd
import pyreadstat
import pytest

import bridge as br
from bridge.data.values import numeric_array
from bridge.engines import r

SAVERS = ["saveRDS(d, file)", "saveRDS(d, file, ascii = TRUE)", "dput(d, file)"]


def from_r(code, tmp_path, saver="saveRDS(d, file)"):
    r.call(f"function(file) {{ {code}; {saver}; NULL }}", file=tmp_path / "d")
    return tmp_path / "d"


def are_quiet(values):
    return np.isnan(values).any() and (values[np.isnan(values)].view(np.uint64) >> 51 & 1).all()


@pytest.mark.parametrize("saver", SAVERS)
def test_rs_na_is_numpys_nan(saver, tmp_path):
    data = br.read_data(from_r("d <- list(x = c(1, NA, 3), m = matrix(c(NA, 1, 2, 3), 2))", tmp_path, saver))
    assert are_quiet(data["x"]) and are_quiet(data["m"])


def test_an_na_from_live_r_or_another_reader_is_numpys_nan():
    assert are_quiet(r.call("function() c(1, NA)"))
    signalling = np.array([0x7FF00000000007A2, 0], np.uint64).view(float)
    assert not are_quiet(signalling)
    assert are_quiet(numeric_array("x", signalling))


def test_large_integers_whose_bits_spell_nan_are_kept(tmp_path):
    integers = np.array([-1, -(2**52) + 1954, 5, -(2**63)])
    integers.tofile(tmp_path / "bits")
    code = "d <- list(x = structure(readBin(file.path(dirname(file), 'bits'), 'double', 4), class = 'integer64'))"
    np.testing.assert_array_equal(br.read_data(from_r(code, tmp_path))["x"], [*integers[:3], np.nan])


@pytest.mark.parametrize("saver", SAVERS)
def test_codes_that_a_haven_column_declares_are_missing(saver, tmp_path):
    code = """spss <- function(x, ...) structure(x, ..., class = c("haven_labelled_spss", "haven_labelled"))
      d <- list2DF(list(a = spss(c(1, 999, 3, 998), na_values = c(998, 999)),
        b = spss(c(-9L, 2L, NA, 99L), na_values = 99L, na_range = c(-Inf, -1)),
        c = spss(c("x", "refused", "y", NA), na_values = "refused"), e = spss(1:4, na_values = 9L)))"""
    expected = {
        "a": [1, None, 3, None],
        "b": [None, 2, None, None],
        "c": ["x", None, "y", None],
        "e": [1, 2, 3, 4],
    }
    table = br.read_table(from_r(code, tmp_path, saver))
    assert table.astype(object).where(table.notna(), None).to_dict("list") == expected


def test_codes_that_spss_stata_and_sas_declare_are_missing(tmp_path):
    coded, lettered = pd.DataFrame({"x": [1.5, 999, 2]}), pd.DataFrame({"x": [1.5, "A", 2.0]})
    pyreadstat.write_sav(coded, tmp_path / "d.sav", missing_ranges={"x": [999]})
    pyreadstat.write_dta(lettered.replace("A", "a"), tmp_path / "d.dta", missing_user_values={"x": ["a"]})
    pyreadstat.write_sas7bdat(lettered, tmp_path / "d.sas7bdat", missing_user_values={"x": ["A"]})
    for name in ("d.sav", "d.dta", "d.sas7bdat"):
        np.testing.assert_array_equal(br.read_table(tmp_path / name)["x"], [1.5, np.nan, 2])


@pytest.mark.parametrize("saver", SAVERS)
def test_times_keep_their_zone(saver, tmp_path):
    code = """t <- as.POSIXct(c("2024-07-01 00:30:00.25", NA), tz = "Europe/London")
      d <- data.frame(t, none = .POSIXct(t, ""), odd = .POSIXct(t, "Nowhere"), day = as.Date(c("2024-07-01", NA)))"""
    table = br.read_table(from_r(code, tmp_path, saver))
    assert table["t"][0].isoformat() == "2024-07-01T00:30:00.250000+01:00"
    assert table["none"][0] == table["odd"][0] == table["t"][0]
    assert table["day"][0] == pd.Timestamp("2024-07-01")
    assert table.iloc[1].isna().all()
    with pytest.raises(br.InputError, match="dates"):
        numeric_array("t", table["t"])


@pytest.mark.parametrize("scipen", [0, 20, -2])
@pytest.mark.parametrize(
    "numbers",
    [
        "c(100000L, NA, -3000000L, 123456L)",
        "99999:100001",
        "c(1e5, 110000, 1e-4, 0.0001234, 0.1 + 0.2, 1 / 3, -1e15, 1234567890123456, 0, NA, NaN, Inf, -Inf)",
        "signif(rnorm(500) * 10^runif(500, -8, 12), sample(15, 500, TRUE))",
    ],
)
def test_numbers_turned_to_text_read_as_in_r(numbers, scipen, tmp_path):
    expected = r.call(
        f"""function(file, scipen) {{ before <- options(scipen = scipen); on.exit(options(before)); set.seed(1)
          saveRDS(list(x = as.character({numbers})), file); paste(readRDS(file)$x) }}""",
        file=tmp_path / "d.rds",
        scipen=scipen,
    )
    assert [text or "NA" for text in br.read_data(tmp_path / "d.rds")["x"]] == expected.tolist()


ROWS = pd.DataFrame({"id": range(12), "cost": [np.nan, *range(100, 1200, 100)]})


@pytest.mark.parametrize("orient", ["columns", "index"])
@pytest.mark.parametrize("sort_keys", [False, True])
def test_json_keyed_by_row_keeps_its_rows(orient, sort_keys, tmp_path):
    (tmp_path / "d.json").write_text(json.dumps(json.loads(ROWS.to_json(orient=orient)), sort_keys=sort_keys))
    pd.testing.assert_frame_equal(br.read_table(tmp_path / "d.json")[["id", "cost"]], ROWS)


@pytest.mark.parametrize(
    ("text", "cost"),
    [
        ('{"id": {"0": 0, "1": 1, "2": 2}, "cost": {"2": 30, "0": 10, "1": 20}}', [10, 20, 30]),
        ('{"id": {"0": 0, "1": 1, "2": 2}, "cost": {"0": 10, "2": 30}}', [10, np.nan, 30]),
        (
            '{"id": {"2": 0, "0": 1, "1": 2}, "cost": {"2": 10, "0": 20, "1": 30}}',
            [10, 20, 30],
        ),  # a sorted frame
        ('{"trial": {"id": {"0": 0, "1": 1, "2": 2}, "cost": {"1": 20, "0": 10, "2": 30}}}', [10, 20, 30]),
        ('{"id": [0, 1, 2], "cost": [10, "NA", "Inf"]}', [10, np.nan, np.inf]),  # from jsonlite
    ],
)
def test_json_values_stay_in_their_rows(text, cost, tmp_path):
    (tmp_path / "d.json").write_text(text)
    np.testing.assert_array_equal(br.read_table(tmp_path / "d.json").to_numpy(), np.c_[range(3), cost])


def test_json_rows_out_of_order_are_not_paired_with_a_list(tmp_path):
    (tmp_path / "d.json").write_text('{"id": [0, 1], "cost": {"1": 20, "0": 10}}')
    with pytest.raises(br.InputError, match="'cost' are out of order"):
        br.read_data(tmp_path / "d.json")


@pytest.mark.parametrize(("orient", "site"), [("columns", [1, 2, 3]), ("index", ["a", "b", "c"])])
def test_json_keyed_by_name_reads_as_its_csv_does(orient, site, tmp_path):
    table = pd.DataFrame({"r": [9, 5, 2], "age": [50.5, None, 30], "site": site}, ["Lee", "Kim", "Ali"])
    table.to_json(tmp_path / "d.json", orient=orient)
    table.to_csv(tmp_path / "d.csv")
    pd.testing.assert_frame_equal(br.read_table(tmp_path / "d.json"), br.read_table(tmp_path / "d.csv"))


def test_json_rows_are_paired_by_name(tmp_path):
    (tmp_path / "d.json").write_text('{"r": {"Lee": 9, "Kim": 5}, "n": {"Kim": 50, "Lee": 100}}')
    assert br.read_table(tmp_path / "d.json").to_numpy().tolist() == [["Lee", 9, 100], ["Kim", 5, 50]]


def test_numbers_as_text_with_attributes_leave_later_ones_readable(tmp_path):
    r.call(
        """function(file) { marked <- as.character(1:2 + 0L); attr(marked, "label") <- "site"
          saveRDS(list(a = marked, b = as.character(3:4 + 0L), c = c(5, 6)), file) }""",
        file=tmp_path / "d.rds",
    )
    assert br.read_table(tmp_path / "d.rds").astype(int).to_numpy().tolist() == [[1, 3, 5], [2, 4, 6]]
