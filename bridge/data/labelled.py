"""Tables in Stata, SPSS and SAS files."""

import mmap
from typing import Any

import pandas as pd
import pyreadstat

from bridge.data import limits
from bridge.data.cells import cell_text, whole_if_possible
from bridge.data.data_file import DataFile, option
from bridge.errors import InputError

_READERS: dict[str, Any] = {
    "Stata": pyreadstat.read_dta,
    "SPSS": pyreadstat.read_sav,
    "SAS": pyreadstat.read_sas7bdat,
    "SAS transport": pyreadstat.read_xport,
}
_RECORD_BYTES = 80


def read_labelled(source: DataFile, program: str) -> pd.DataFrame:
    """Labelled values stay numbers, as in R's haven: 0/1 must not turn into 1/2."""
    limits.check_size(source.file, limits.MAX_FILE_BYTES)
    with limits.reading_as(source.file, f"a {program} file"):
        try:
            table, header = _read(source, program)
        except UnicodeError:
            fix = option("encoding", "cp1252")
            raise InputError(f"{source} does not state the encoding of its text. Name it: {fix}.") from None
    for name in table.columns:
        column = table[name].infer_objects()
        if pd.api.types.infer_dtype(column) == "string":
            table[name] = column.map(lambda text: cell_text(text.strip()) or None, na_action="ignore")
        elif pd.api.types.is_numeric_dtype(column):
            table[name] = whole_if_possible(column.to_numpy(float))
            if source.is_label(name):
                labels, codes = header.variable_value_labels.get(name, {}), sorted(column.dropna().unique())
                named = {code: labels.get(code, cell_text(code)) for code in codes}
                table[name] = pd.Categorical(column.map(named), list(dict.fromkeys(named.values())))
    return table


def _read(source: DataFile, program: str) -> tuple[pd.DataFrame, Any]:
    read = _READERS[program]
    _, header = read(source.file, metadataonly=True, encoding=source.encoding)
    limits.check_cells((header.number_rows or 0) * header.number_columns, source)
    if program == "SAS transport":
        _check_transport(source, sum(header.variable_storage_width.values()))
    # A transport file does not count its rows, and an SPSS file need not.
    most = 0 if header.number_rows else limits.MAX_CELLS // header.number_columns + 1
    table = read(source.file, encoding=source.encoding, row_limit=most)[0]
    limits.check_cells(table.size, f"The first part of {source}")
    return table, header


def _check_transport(source: DataFile, row_bytes: int) -> None:
    """The reader takes rows up to the end of the file, wherever that falls and whatever they hold.

    The layout is in SAS's technical paper TS-140: records of 80 bytes, the last one filled with blanks.
    """
    with source.file.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as content:
        first_row = content.find(b"HEADER RECORD*******OBS") + _RECORD_BYTES
        if content.find(b"HEADER RECORD*******MEMB", first_row) >= 0:
            raise InputError(f"{source} holds several data sets. Save each in a file of its own.")
        left_over = content[len(content) - (len(content) - first_row) % row_bytes :]
        if len(content) % _RECORD_BYTES or left_over.strip(b" \0"):
            raise InputError(f"{source} ends too early: it was cut short. Copy or save it again.")
