"""Parquet files, which pass through the same column selection and parsing as text tables."""

import itertools
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from mobinet_env.errors import InputError
from mobinet_env.traces.fixes import MAX_ROWS
from mobinet_env.traces.parsing.cells import CellFormat, Rows
from mobinet_env.traces.parsing.source import open_stream
from mobinet_env.traces.parsing.table import BATCH_SIZE, Table


def is_parquet(path: Path) -> bool:
    with open_stream(path, is_partial_read=True) as stream:
        return stream.read(5) == b"PAR1\x15" or path.suffix.lower() == ".parquet"


class ParquetTable(Table):
    def __init__(self, path: Path) -> None:
        with _open_file(path) as file:
            if file.metadata.num_rows > MAX_ROWS:
                raise InputError(f"{path} has {file.metadata.num_rows:,} rows, past the limit of {MAX_ROWS:,}")
            columns = [
                _format_cells(column) for batch in itertools.islice(file.iter_batches(200), 1) for column in batch
            ]
            super().__init__(path, file.schema_arrow.names, list(map(list, zip(*columns, strict=True))), ",", 0)

    def read_batches(self, columns: Mapping[str, int], cell_format: CellFormat) -> Iterator[Rows]:
        if max(columns.values()) >= len(self.header):
            raise InputError(f"{self.path} has only {len(self.header)} columns")
        names, row_count = {role: self.header[index] for role, index in columns.items()}, 0
        with _open_file(self.path) as file:
            for batch in file.iter_batches(BATCH_SIZE, columns=sorted(set(names.values()))):
                cells = {role: _format_cells(batch[name]) for role, name in names.items()}
                yield Rows(self.path, np.arange(len(batch)) + row_count + 1, cells, cell_format)
                row_count += len(batch)


@contextmanager
def _open_file(path: Path) -> Iterator[Any]:
    import pyarrow
    import pyarrow.parquet

    try:
        with path.open("rb") as stream, pyarrow.parquet.ParquetFile(stream) as file:
            yield file
    except (pyarrow.ArrowException, OSError, UnicodeError, KeyError) as error:
        raise InputError(f"{path} is cut off, damaged or not Parquet: {' '.join(str(error).split())[:200]}") from None


def _format_cells(column: Any) -> list[str]:
    import pyarrow

    if pyarrow.types.is_duration(column.type):
        return [f"{cell // 3600:.0f}:{cell // 60 % 60:02.0f}:{cell % 60:09.6f}" for cell in _get_seconds(column)]
    try:
        return [cell or "" for cell in column.cast("string").to_pylist()]
    except pyarrow.ArrowNotImplementedError, pyarrow.ArrowInvalid:  # A nested or binary column.
        return ["?"] * len(column)


def _get_seconds(column: Any) -> list[float]:
    return (column.to_numpy(zero_copy_only=False) / np.timedelta64(1, "s")).tolist()
