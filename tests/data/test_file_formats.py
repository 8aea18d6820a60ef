"""Encodings, compression, Parquet and SAS."""

import codecs
import decimal
from compression import bz2, gzip, lzma, zstd

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest

import bridge as br
from bridge.data import limits
from bridge.engines import r
from bridge.files import read_text

TEXT = "site\tcost\r\nZürich\t£1,200.50\r\nO\u2019Neill\t£3.25\r\n"
TABLE = pd.DataFrame({"site": ["Zürich", "O\u2019Neill"], "cost": [1200.5, 3.25]})
ENCODINGS = {
    "utf-8": b"",
    "utf-8-sig": b"",
    "cp1252": b"",
    "utf-16-le": codecs.BOM_UTF16_LE,
    "utf-16-be": codecs.BOM_UTF16_BE,
}
COMPRESSORS = {".gz": gzip, ".bz2": bz2, ".xz": lzma, ".zst": zstd}
WRITERS = {
    "t.parquet": pd.DataFrame.to_parquet,
    "t.sas7bdat": pyreadstat.write_sas7bdat,
    "t.xpt": lambda table, path: pyreadstat.write_xport(table, path, file_format_version=5),
    "t8.xpt": pyreadstat.write_xport,
}


def saved(path, content):
    path.write_bytes(content)
    return path


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_text_reads_alike_in_each_encoding(encoding, tmp_path):
    path = saved(tmp_path / "t.txt", ENCODINGS[encoding] + TEXT.encode(encoding))
    pd.testing.assert_frame_equal(br.read_table(path), TABLE)
    assert read_text(path, "model file") == TEXT.replace("\r", "")


def test_a_model_in_utf16_is_read(tmp_path):
    model = "model { y ~ dnorm(m, 1); m ~ dexp(1) }"
    path = saved(tmp_path / "m.txt", model.encode("utf-16"))
    code = br.translate(path, {"y": 1}).code
    path.write_text(model)
    assert code == br.translate(path, {"y": 1}).code


def test_another_encoding_is_named_and_never_guessed(tmp_path):
    path = saved(tmp_path / "t.csv", "site,n\nŤešov,1\nŁódź,2\n".encode("cp1250"))
    assert list(br.read_table(path, encoding="cp1250")["site"]) == ["Ťešov", "Łódź"]
    assert br.read_table(path)["site"][1] == "Łódź".encode("cp1250").decode("latin-1")
    with pytest.raises(br.InputError, match="not known"):
        br.read_table(path, encoding="cp12500")


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_compressed_text_and_r_files(suffix, tmp_path):
    compress = COMPRESSORS[suffix].compress
    r.call("function(d, file) saveRDS(d, file, compress = FALSE)", d=TABLE, file=tmp_path / "t.rds")
    for name, content in {
        f"t.csv{suffix}": TEXT.encode("cp1252"),
        "t.rds": (tmp_path / "t.rds").read_bytes(),
    }.items():
        pd.testing.assert_frame_equal(br.read_table(saved(tmp_path / name, compress(content))), TABLE)
        with pytest.raises(br.InputError, match="cut short"):
            br.read_table(saved(tmp_path / name, compress(content)[:-5]))


@pytest.mark.parametrize("suffix", COMPRESSORS)
@pytest.mark.parametrize(
    ("limit", "content"),
    [("MAX_TABLE_BYTES", b"a,b\n" + b"1,2\n" * 2**19), ("MAX_DUMP_BYTES", b"x <- 1" + b" " * 2**21)],
    ids=["table", "dump"],
)
def test_limits_hold_after_decompression(suffix, limit, content, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, limit, limits.MB)
    with pytest.raises(br.InputError, match="expands to more than the limit of 1 MB"):
        br.read_data(saved(tmp_path / f"t{suffix}", COMPRESSORS[suffix].compress(content)))


@pytest.mark.parametrize("name", WRITERS)
def test_parquet_and_sas(name, tmp_path, monkeypatch):
    table, path = (
        pd.concat(
            [TABLE, pd.DataFrame({"site": [None], "cost": [0.0]}), pd.DataFrame({"site": ["x"]})],
            ignore_index=True,
        ),
        tmp_path / name,
    )
    table = table.astype({"site": "str"})
    WRITERS[name](table, path)
    pd.testing.assert_frame_equal(br.read_table(path), table)
    with pytest.raises(br.InputError, match="Unpack"):
        br.read_table(saved(tmp_path / "t.gz", gzip.compress(path.read_bytes())))
    monkeypatch.setattr(limits, "MAX_CELLS", 5)
    with pytest.raises(br.InputError, match="over the limit"):
        br.read_table(path)


@pytest.mark.parametrize("name", WRITERS)
def test_a_parquet_or_sas_file_that_is_cut_short_is_refused(name, tmp_path):
    WRITERS[name](
        pd.DataFrame(np.random.default_rng(1).random((2000, 3)), columns=list("abc")), tmp_path / name
    )
    whole = (tmp_path / name).read_bytes()
    for kept in (100, len(whole) // 2 + 1, len(whole) - 4001):
        with pytest.raises(br.InputError, match=name):
            br.read_table(saved(tmp_path / name, whole[:kept]))


def test_a_transport_file_with_half_a_row_or_two_data_sets_is_refused(tmp_path):
    WRITERS["t.xpt"](pd.DataFrame(np.arange(60.0).reshape(20, 3), columns=list("abc")), tmp_path / "t.xpt")
    whole = (tmp_path / "t.xpt").read_bytes()
    for content, cause in ((whole[:-80], "cut short"), (whole + whole[240:], "several data sets")):
        with pytest.raises(br.InputError, match=cause):
            br.read_table(saved(tmp_path / "t.xpt", content))


def test_parquet_keeps_levels_zones_amounts_and_a_named_index(tmp_path):
    table = pd.DataFrame(
        {
            "patient": [7, 3],
            "arm": pd.Categorical(["new", "old"], ["old", "unused", "new"]),
            "seen": pd.date_range("2024-07-01", periods=2, tz="Europe/London"),
            "died": [None, True],
            "cost": [decimal.Decimal("1.25"), None],
        }
    )
    table.set_index("patient").to_parquet(tmp_path / "t.parquet")
    pd.testing.assert_frame_equal(
        br.read_table(tmp_path / "t.parquet"), table.assign(cost=[1.25, np.nan]).astype({"died": "boolean"})
    )


def test_parquet_that_expands_past_the_limit_is_refused(tmp_path, monkeypatch):
    pq.write_table(pa.table({"note": ["x" * 1000] * 5000}), tmp_path / "t.parquet")
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", limits.MB)
    with pytest.raises(br.InputError, match="expands"):
        br.read_table(tmp_path / "t.parquet")


def test_text_that_starts_like_another_format_is_text(tmp_path):
    for name in ("PAR1", "BZh"):
        assert list(br.read_table(saved(tmp_path / "t.csv", f"{name},b\n1,2\n".encode()))) == [name, "b"]
