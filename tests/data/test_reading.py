"""Data in each format, tables as people save them, and the parsers on arbitrary text."""

import contextlib
import gzip

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bridge as br
from bridge.data import limits
from bridge.data.levels import r_levels
from bridge.data.values import numeric_data
from bridge.engines import r

CLEAN = pd.DataFrame(
    {"arm": ["old", "new", "old"], "qaly": [0.5, np.nan, 0.75], "cost": [1234.5, 20.25, 3.0]}
)
MATRIX = [[1, 2, 3], [4, np.nan, 6]]


def assert_clean(table):
    assert list(table["arm"]) == list(CLEAN["arm"])
    np.testing.assert_array_equal(table[["qaly", "cost"]].to_numpy(float), CLEAN[["qaly", "cost"]])


@pytest.mark.parametrize(
    "text",
    [
        "arm,qaly,cost\nold,0.5,1234.5\nnew,NA,20.25\nold,0.75,3\n",
        "\ufeffarm;qaly;cost\r\nold;0,5;1234,5\r\nnew;;20,25\r\nold;0,75;3\r\n",
        "arm\tqaly\tcost\nold\t0.5\t1234.5\nnew\t.\t20.25\nold\t0.75\t3",
        'Table 1: the trial\n\narm,qaly,cost\n old , 0.5,"£1,234.50"\n\nnew,,£20.25\nold,0.75 ,£3.00\n,,\n',
        "sep=;\narm;qaly;cost\nold;0,5;1.234,50 €\nnew;NA;20,25 €\nold;0,75;3,00 €\n",
        '"arm" "qaly" "cost"\n"1" "old" 0.5 1234.5\n"2" "new" NA 20.25\n"3" "old" 0.75 3\n',
    ],
)
def test_text_tables_as_people_save_them(text, tmp_path):
    (tmp_path / "t.txt").write_bytes(text.encode())
    assert_clean(br.read_table(tmp_path / "t.txt"))


WRITERS = {
    "t.xlsx": lambda path: CLEAN.to_excel(path, index=False, startrow=2),
    "t.dta": lambda path: CLEAN.to_stata(path, write_index=False),
    "t.sav": lambda path: pyreadstat.write_sav(CLEAN, str(path)),
    "t.json": lambda path: CLEAN.to_json(path, orient="records"),
    "t.rds": lambda path: r.call("function(d, file) saveRDS(d, file)", d=CLEAN, file=path),
    "t.RData": lambda path: r.call("function(d, file) save(d, file = file)", d=CLEAN, file=path),
    "t.R": lambda path: r.call("function(d, file) dput(d, file)", d=CLEAN, file=path),
}


@pytest.mark.parametrize("name", WRITERS)
def test_other_formats_give_the_same_table(name, tmp_path):
    WRITERS[name](tmp_path / name)
    assert_clean(br.read_table(tmp_path / name))


def test_polars_frames():
    assert_clean(br.read_table(pl.DataFrame({name: list(column) for name, column in CLEAN.items()})))


@pytest.mark.parametrize(
    "text",
    [
        "list(n = 2, m = structure(.Data = c(1, 2, 3, 4, NA, 6), .Dim = c(2, 3)))",  # WinBUGS: by row
        "n <- 2\nm <- structure(c(1, 4, 2, NA, 3, 6), .Dim = c(2, 3))",  # R: by column
        "list(n = 2)\nm[,1] m[,2] m[,3]\n1 2 3\n4 NA 6\nEND\n",
        '{"n": 2, "m": [[1, 2, 3], [4, null, 6]]}',
    ],
)
def test_arrays_are_filled_in_their_file_s_order(text, tmp_path):
    (tmp_path / "d.txt").write_text(text)
    data = numeric_data(br.read_data(tmp_path / "d.txt"))
    assert data["n"] == 2
    np.testing.assert_array_equal(data["m"], MATRIX)


@pytest.mark.parametrize(
    "writer",
    [
        "dump(c('a', 'n'), file, envir = environment())",
        "save(a, n, file = file)",
        "saveRDS(list(a = a, n = n), file)",
    ],
)
def test_arrays_that_r_writes(writer, tmp_path):
    array = np.arange(24.0).reshape(2, 3, 4)
    r.call(f"function(a, file) {{ n <- 1:3; {writer} }}", a=array, file=tmp_path / "d")
    np.testing.assert_array_equal(br.read_data(tmp_path / "d")["a"], array)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("list(m = structure(c(1, 2, 3, 4), .Dim = c(2, 2)))", "order"),
        ("a;b\n1,234;2\n5,678;3\n", "decimal"),
        ("a,a\n1,2\n", "repeats"),
        ("", "empty"),
        ("x <- system('ls')", "system"),
        ("x <- " + "c(" * 5000, "limit"),
        ("x <- 1:2000000000", "limit"),
    ],
)
def test_what_is_ambiguous_or_too_large_is_refused_by_name(text, message, tmp_path):
    (tmp_path / "d.txt").write_text(text)
    with pytest.raises(br.InputError, match=message):
        br.read_data(tmp_path / "d.txt")


def test_a_file_that_expands_past_the_limit_is_refused(tmp_path, monkeypatch):
    r.call("function(file) saveRDS(list(x = numeric(1e6)), file)", file=tmp_path / "d.rds")
    assert len(gzip.decompress((tmp_path / "d.rds").read_bytes())) > 8e6
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 2**20)
    with pytest.raises(br.InputError, match="expands to more than the limit"):
        br.read_data(tmp_path / "d.rds")


def test_text_is_ordered_as_r_orders_it_in_english():
    words = ["Treatment", "active", "placebo", "B", "b", "a b", "ab", "a_b", "10", "2", "Été", "etc", "A-1"]
    expected = r.call("function(x) stringi::stri_sort(x, locale = 'en_GB')", x=words)
    assert r_levels(words) == expected.tolist()


def pieces(*words):
    return st.lists(st.sampled_from(words), max_size=25).map("".join)


@settings(max_examples=300)
@given(
    pieces(
        "list(",
        "c(",
        "structure(",
        ".Dim=",
        ".Data=",
        "x",
        "y[]",
        "m[,1]",
        "END",
        "<-",
        "=",
        ")",
        ",",
        ";",
        "1",
        "2.5",
        "1:3",
        "NA",
        '"',
        "\n",
        " ",
        "\t",
        "{",
        "[",
        "£",
    )
)
def test_any_text_is_read_or_refused(tmp_path_factory, text):
    (path := tmp_path_factory.getbasetemp() / "any.txt").write_text(text)
    with contextlib.suppress(br.InputError):
        assert isinstance(br.read_data(path), dict)


@settings(max_examples=300)
@given(
    pieces(
        "y",
        "x",
        "x[i]",
        "x[",
        "]",
        "~",
        "<-",
        "dnorm(",
        "dcat(",
        "sum(",
        "for (i in 1:2) {",
        "}",
        ")",
        "T(",
        ",",
        "0",
        "1",
        ":",
        "*",
        "-",
        ";",
    )
)
def test_any_model_text_is_translated_or_refused(text):
    with contextlib.suppress(br.InputError):
        assert "deviance" in br.translate(f"model {{ z ~ dnorm(m, 1); m ~ dexp(1); {text} }}", {"z": 1}).code


@settings(max_examples=300)
@given(
    pieces(
        "qaly",
        "arm",
        "+",
        "*",
        ":",
        "|",
        "||",
        "/",
        "^",
        "-",
        "(",
        ")",
        "log(",
        "I(",
        "poly(",
        "factor(",
        "0",
        "1",
        "2",
        ",",
        "~",
        ".",
        "'a'",
    )
)
def test_any_formula_is_written_or_refused(text):
    with contextlib.suppress(br.InputError):
        assert "lprior" in br.stancode(f"cost ~ {text}", CLEAN)
