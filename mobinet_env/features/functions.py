"""Features that are plain NumPy functions of the candidate rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from mobinet_env.compiled.arrays import Array
from mobinet_env.errors import InputError, make_unknown_name_error
from mobinet_env.features.candidates import CANDIDATE

_FLOAT32_MAX = float(np.finfo(np.float32).max)


class CandidateRows:
    """The argument of a feature function: the rows of many decisions, each beginning with its stay row.

    Every field of `candidates.CANDIDATE` is an attribute with one entry a row, such as `rows.hops`.

    Attributes:
        start: [decision + 1] the index of each decision's first row, followed by the row count.
    """

    def __init__(self, records: Array, start: Array, features: Array, columns: list[str]) -> None:
        self._records, self.start, self._features, self._columns = records, start, features, columns

    def __len__(self) -> int:
        return len(self._records)

    def __getattr__(self, name: str) -> Array:
        if name not in CANDIDATE.names:  # type: ignore[operator]
            raise AttributeError(f"rows have no field {name!r}; use rows.column(name), or one of {CANDIDATE.names}")
        return self._records[name].copy()

    @property
    def decision(self) -> Array:
        """[row] the index of the row's decision."""
        return np.repeat(np.arange(len(self.start) - 1), np.diff(self.start))

    def column(self, name: str) -> Array:
        """Return [row] a column of an entry that precedes this function in `features`."""
        if name not in self._columns:
            raise make_unknown_name_error("preceding feature column", name, self._columns)
        return self._features[:, self._columns.index(name)].copy()


@dataclass(frozen=True)
class Feature:
    """A feature function with its metadata. A bare function in `features=` stands for `Feature(function)`.

    Attributes:
        function: Maps `CandidateRows` to [row] values, or to [row, column] values for several columns.
        columns: The column names. By default there is one column, named after the function.
        bounds: The least and the greatest value. Values outside them are refused.
    """

    function: Callable[[CandidateRows], Any]
    columns: tuple[str, ...] = ()
    bounds: tuple[float, float] = (-_FLOAT32_MAX, _FLOAT32_MAX)

    def __post_init__(self) -> None:
        columns = (self.columns,) if isinstance(self.columns, str) else tuple(self.columns)
        object.__setattr__(self, "columns", columns or (self.name,))
        object.__setattr__(self, "bounds", tuple(self.bounds))

    @property
    def name(self) -> str:
        return getattr(self.function, "__name__", type(self.function).__name__)

    def compute_values(self, rows: CandidateRows) -> Array:
        """Return [row, column] the function's values, or raise `InputError` for a wrong shape or value."""
        values, shape = np.asarray(self.function(rows)), (len(rows), len(self.columns))
        if values.dtype.kind not in "iufb" or not (values.shape == shape or (*values.shape, 1) == shape):
            expected = shape[:1] if len(self.columns) == 1 else shape
            raise InputError(
                f"the feature function {self.name} returned {values.dtype} of shape {values.shape}; "
                f"expected numbers of shape {expected}, for the columns {list(self.columns)}"
            )
        values, (low, high) = values.reshape(shape), self.bounds
        if not (float(values.min()) >= low and float(values.max()) <= high):
            # Statistics over the neighbours are undefined for a decision that has only its stay row.
            has_no_neighbour = (np.diff(rows.start) == 1)[rows.decision, None]
            values = np.where(has_no_neighbour & ~np.isfinite(values), np.clip(0.0, low, high), values)
            for value in values[~((values >= low) & (values <= high))][:1]:
                expected_range = f"a value from {low:g} to {high:g}" if np.isfinite(value) else "a finite number"
                found = "NaN" if np.isnan(value) else value
                raise InputError(f"the feature function {self.name} returned {found}; expected {expected_range}")
        return values
