"""Tables in Parquet files. Factors keep the order of their levels, and times their zone."""

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from bridge.data import limits
from bridge.data.data_file import DataFile
from bridge.data.r_values import check_distinct

_BATCH_ROWS = 4096
_COLUMN_TYPES = {"decimal": "float64", "boolean": "boolean"}  # for what would arrive as Python objects


def read_parquet(source: DataFile) -> pd.DataFrame:
    limits.check_size(source.file, limits.MAX_FILE_BYTES)
    with (
        limits.reading_as(source.file, "Parquet"),
        pq.ParquetFile(source.file, page_checksum_verification=True) as file,
    ):
        limits.check_cells(file.metadata.num_rows * file.metadata.num_columns, source)
        check_distinct(file.schema_arrow.names, source)
        # A repeated text is stored once, so only reading shows how far the file expands.
        batches, size = [], 0
        for batch in file.iter_batches(_BATCH_ROWS):
            batches.append(batch)
            size += sum(getattr(column, "indices", column).nbytes for column in batch.columns)
            limits.check_expanded(size, limits.MAX_FILE_BYTES, source)
        table: pd.DataFrame = pa.Table.from_batches(batches, file.schema_arrow).to_pandas()
    # An index with a name is one of the user's columns, as it is in a CSV file.
    named = [name for name in table.index.names if name is not None and name not in table.columns]
    table = table.reset_index(named).reset_index(drop=True).rename(columns=str)
    held = {name: pd.api.types.infer_dtype(table[name]) for name in table if table[name].dtype == object}
    return table.astype({name: _COLUMN_TYPES[kind] for name, kind in held.items() if kind in _COLUMN_TYPES})
