"""Parquet, in which Hugging Face serves its data sets. A record's line is the number of its row."""

import io
from collections.abc import Iterator
from typing import Any

from esib_fast.data.formats.fields import FieldNames, Record
from esib_fast.data.formats.rows import row_records
from esib_fast.errors import InputError

_BATCH_ROWS = 1024


def parquet_records(stream: io.BufferedIOBase, name: str, own_names: FieldNames) -> Iterator[Record]:
    return row_records(_rows(stream, name), name, own_names)


def _rows(stream: io.BufferedIOBase, name: str) -> Iterator[dict[str, Any]]:
    import pyarrow  # type: ignore[import-untyped, unused-ignore]
    from pyarrow.parquet import ParquetFile  # type: ignore[import-untyped, unused-ignore]

    def cells(column: Any) -> Any:
        if column.type == pyarrow.float32():  # By way of its digits, so that 0.1 does not become 0.10000000149.
            column = column.cast(pyarrow.string()).cast(pyarrow.float64())
        elif column.type == pyarrow.list_(pyarrow.float32()):
            column = column.cast(pyarrow.list_(pyarrow.string())).cast(pyarrow.list_(pyarrow.float64()))
        return column.to_pylist()

    try:
        file = ParquetFile(stream, pre_buffer=False, page_checksum_verification=True)
        for batch in file.iter_batches(_BATCH_ROWS, use_threads=False):
            names = batch.schema.names
            yield from (dict(zip(names, row, strict=True)) for row in zip(*map(cells, batch.columns), strict=True))
    except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
        cause = " ".join(str(error).split())[:200]
        raise InputError(f"{name}: the Parquet file is damaged or cut short ({cause})") from None
