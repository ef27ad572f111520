"""Delimited text as people save it: any common separator, title lines, comments and empty rows."""

import csv
import functools
import itertools
import operator
import re
import statistics
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mobinet_env.traces.parsing.cells import CellFormat, Rows
from mobinet_env.traces.parsing.names import normalise_name, quote_names, split_unit
from mobinet_env.traces.parsing.source import make_line_error, read_head, read_lines

BATCH_SIZE = 10_000
_CHUNK_SIZE = 500  # More live rows would trigger the garbage collector.
_SEPARATORS = "\t;|, "
_COMMENT = re.compile(r"\s*(?:%|#(?![A-Z/0]+[!?]|N/A))")  # Not a spreadsheet's #VALUE!.
_VALUE = re.compile(r"\s*[-+.]?\d[-+\d.,:/eETZ ]*")  # A number, a clock time or a date.


class Table:
    """A file's `header` cells, which may be empty, and a `sample` of the rows below it."""

    def __init__(self, path: Path, header: list[str], sample: list[list[str]], separator: str, header_line: int):
        self.path, self.header, self.sample = path, header, sample
        self.separator, self.header_line, self.is_header_comment = separator, header_line, False

    def find_column(self, names: Sequence[str]) -> int | None:
        """Return the index of the column with the first of `names` that occurs, with or without a unit."""
        header_keys = [(normalise_name(cell), split_unit(cell)[0]) for cell in self.header]
        for key in filter({*itertools.chain(*header_keys)}.__contains__, map(normalise_name, names)):
            indices = [index for index, keys in enumerate(header_keys) if key in keys]
            indices = [index for index in indices if key == header_keys[index][0]] or indices
            if len(indices) > 1:
                duplicates = quote_names(self.header[index] for index in indices)
                raise make_line_error(self.path, self.header_line, f"the columns {duplicates} have one name")
            return indices[0]
        return None

    def get_sample(self, index: int) -> list[str]:
        """Return the non-empty cells of one column of `sample`."""
        return [cell for row in self.sample if index < len(row) and (cell := row[index].strip())]

    def read_batches(self, columns: Mapping[str, int], cell_format: CellFormat) -> Iterator[Rows]:
        """Yield the rows below the header. `columns` maps each role to its column index."""
        chunks = self._read_chunks(columns.values(), cell_format)
        while batch := list(itertools.islice(chunks, BATCH_SIZE // _CHUNK_SIZE)):
            lines, *cells = zip(*batch, strict=True)
            joined = (functools.reduce(operator.iadd, parts) for parts in cells)
            yield Rows(self.path, np.concatenate(lines), dict(zip(columns, joined, strict=True)), cell_format)

    def _read_chunks(self, indices: Collection[int], cell_format: CellFormat) -> Iterator[tuple[Any, ...]]:
        reader = _create_reader(itertools.islice(read_lines(self.path), self.header_line, None), self.separator)
        width = max(_count_cells(self.header) or len((self.sample or [[]])[0]), max(indices) + 1)
        try:
            while rows := list(itertools.islice(reader, _CHUNK_SIZE)):
                lines = np.arange(1 - len(rows), 1) + (reader.line_num + self.header_line)
                first_cells = [row[0] for row in rows] if set(map(len, rows)) == {width} else [""]
                if min(first_cells) < "&" or (self.header and self.header[0] in first_cells):  # "#" and "%" sort lower.
                    is_data = [self._is_data(*pair, width, cell_format) for pair in zip(rows, lines, strict=True)]
                    rows, lines = list(itertools.compress(rows, is_data)), lines[is_data]
                if rows:
                    yield lines, *[[row[index] for row in rows] for index in indices]
        except csv.Error as error:
            raise make_line_error(self.path, self.header_line + reader.line_num, f"badly quoted: {error}") from None

    def _is_data(self, row: list[str], line: int, width: int, cell_format: CellFormat) -> bool:
        if row == self.header or not "".join(row).strip():
            return False
        if _COMMENT.match(row[0]) and self.sample:  # With no other rows, "#" is part of an id.
            is_disabled_row = len(row) == width and any(map(_VALUE.fullmatch, row))
            cell_format.notes["{} rows that start with # or % are left out as comments"] += is_disabled_row
            return False
        if len(row) < width or "".join(row[width:]).strip():
            hint = "is the file cut off?" if len(row) < width else "is a separator inside a value?"
            raise make_line_error(self.path, line, f"{len(row)} cells, not {width}; {hint}")
        return True


def open_table(path: Path, known_names: Collection[str]) -> Table:
    """Find the separator, and the header: the early line that has the data's width and most of `known_names`."""
    lines, keys = read_head(path), set(map(normalise_name, known_names))
    content = {
        number: line for number, line in enumerate(lines, 1) if re.search(r"\w", line) and not _COMMENT.match(line)
    }
    tail = [line for line in reversed(content.values()) if re.search(r"\d", line)][:9] or [*content.values(), ""][:1]
    widths = {mark: statistics.mode(len(_split_line(line, mark)) for line in tail) for mark in _SEPARATORS}
    separator, best_rank = next((mark for mark in _SEPARATORS if widths[mark] > 2), " "), (False, 2)
    header, header_line = list[str](), 0
    for mark, (number, line) in itertools.product(_SEPARATORS, enumerate(lines[:60], 1)):
        if widths[mark] > 1 and re.search(r"[^\W\d]", line):
            cells = _split_line(re.sub(r" +(?=[(\[])", "", line) if mark == " " else line, mark, "#% ")
            names = [cell for cell in cells if not _VALUE.fullmatch(cell)]
            score = len(keys & {key for cell in names for key in (normalise_name(cell), split_unit(cell)[0])})
            rank = (_count_cells(cells) <= widths[mark] <= len(cells) + 1, score - 2 * (len(cells) - len(names)))
            if rank > best_rank and rank[1] > 1 and (rank[0] or number in content):
                best_rank, separator, header, header_line = rank, mark, cells, number
    for number, line in () if header else content.items():  # Skip titles, and a header of unknown names.
        cells = _split_line(line, separator)
        is_full = _count_cells(cells) <= widths[separator] <= len(cells) + tail[0].endswith(separator)
        if sum(map(bool, map(_VALUE.fullmatch, cells))) > (not is_full):
            break
        header, header_line = cells if is_full else [], number
    sample = [_split_line(line, separator) for number, line in content.items() if number > header_line]
    table = Table(path, header, [row for row in sample if row != header], separator, header_line)
    table.is_header_comment = bool(header) and header_line not in content
    return table


def _create_reader(lines: Iterable[str], separator: str, strict: bool = True) -> Any:
    if separator == " ":
        lines = map(str.strip, map(str.expandtabs, lines))
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _split_line(line: str, separator: str, prefix: str = "") -> list[str]:
    return next(_create_reader([line.lstrip(prefix)[:100_000]], separator, strict=False), [])


def _count_cells(row: list[str]) -> int:
    """Count the cells up to the last non-empty one."""
    return max((index + 1 for index, cell in enumerate(row) if cell.strip()), default=0)
