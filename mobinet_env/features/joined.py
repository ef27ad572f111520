"""Lists of feature sets and feature functions, joined into one set whose columns follow each other."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mobinet_env.compiled.arrays import Array, allocate_aligned
from mobinet_env.compiled.hooks import Hooks, call_hooks
from mobinet_env.compiled.kernel import kernel
from mobinet_env.compiled.struct import Struct
from mobinet_env.engine.state import World
from mobinet_env.errors import InputError
from mobinet_env.features import get_feature_set
from mobinet_env.features.candidates import CANDIDATE, CANDIDATE_BEACON_BYTES, write_batch_candidates
from mobinet_env.features.functions import CandidateRows, Feature
from mobinet_env.features.sets import FeatureRequest, FeatureSet, compute_features, rows_of
from mobinet_env.imports import import_object

type FeatureEntry = str | FeatureSet | Feature | Callable[[CandidateRows], Any]
type Features = FeatureEntry | Sequence[FeatureEntry]
_MIN_SCRATCH_ROWS = 512


@dataclass(frozen=True)
class JoinedFeatureSet(FeatureSet):
    """The kernels write the columns of the compiled sets. `apply_functions` then writes the others."""

    functions: tuple[tuple[int, Feature], ...] = ()  # Each with the index of its first column.

    def apply_functions(self, features: Array, records: Array, start: Array) -> None:
        """Write the functions' columns of `features` [row, column].

        Args:
            features: The rows, with the compiled columns filled in.
            records: [row] of `candidates.CANDIDATE`.
            start: [decision + 1] the index of each decision's first row, followed by the row count.
        """
        for first, feature in self.functions if len(records) else ():
            rows = CandidateRows(records, start, features, list(self.columns[:first]))
            features[:, first : first + len(feature.columns)] = feature.compute_values(rows)


def has_functions(features: FeatureSet | None) -> bool:
    """Return whether some columns of `features` are computed in Python."""
    return isinstance(features, JoinedFeatureSet) and bool(features.functions)


def complete_batch_features(world: World, features: FeatureSet | None, rows: Array) -> Array:
    """Fill in the columns of any feature functions in `rows`, a copy of the batch's [row, column] features."""
    if isinstance(features, JoinedFeatureSet) and features.functions:
        records = np.zeros(len(rows), CANDIDATE)
        write_batch_candidates(world, records)
        features.apply_functions(rows, records, world.decisions.start[: world.decisions.count + 1].astype(np.int64))
    return rows


def load_features(features: Features) -> FeatureSet:
    """Return the one feature set that a `features=` argument describes.

    It imports any `module:name`, so never pass it a name that was read from a model's file.

    Args:
        features: A set's name, `module:name`, a `FeatureSet`, a `Feature` or a function; a list of those; or names
            joined by `+`.
    """
    parts = _list_parts(features)
    if not parts:
        raise InputError("features must have at least one entry, not an empty list")
    return parts[0] if len(parts) == 1 and isinstance(parts[0], FeatureSet) else _join_parts(parts)


def _list_parts(entry: Any) -> list[FeatureSet | Feature]:
    if isinstance(entry, str):
        names = [name.strip() for name in entry.split("+")]
        return _list_parts(
            [import_object(name, "features") if ":" in name else get_feature_set(name) for name in names]
        )
    if isinstance(entry, list | tuple):
        return [part for element in entry for part in _list_parts(element)]
    if isinstance(entry, FeatureSet | Feature):
        return [entry]
    if not callable(entry):
        raise InputError(f"features must be a set's name, a FeatureSet, a function or a list of those, not {entry!r}")
    return [Feature(entry)]


def _join_parts(parts: Sequence[FeatureSet | Feature]) -> JoinedFeatureSet:
    columns: list[str] = []
    sets: list[tuple[int, FeatureSet]] = []
    functions: list[tuple[int, Feature]] = []
    function_bytes = CANDIDATE_BEACON_BYTES * any(isinstance(part, Feature) for part in parts)
    for part in parts:
        if isinstance(part, Feature):
            functions.append((len(columns), part))
        else:
            sets.append((len(columns), part))
            functions += [(len(columns) + first, feature) for first, feature in getattr(part, "functions", ())]
        columns += [f"{part.name}.{name}" if name in columns else name for name in part.columns]
    return JoinedFeatureSet(
        "+".join(part.name for part in parts),
        sum(part.version for _, part in sets),
        tuple(columns),
        _TableFactory(tuple(sets)),
        _update_tables,
        _write_rows,
        bounds=(min(part.bounds[0] for part in parts), max(part.bounds[1] for part in parts)),
        positions=any(part.positions for _, part in sets),
        beacon_bytes=function_bytes + sum(part.beacon_bytes for _, part in sets),
        table_bytes=sum(part.table_bytes for _, part in sets),
        functions=tuple(functions),
    )


class _Tables(Struct):
    update: Hooks  # One for each compiled set.
    write: Hooks


class _Part(Struct):
    request: FeatureRequest  # Its `own` rows are scratch space.
    first_column: int


@dataclass(frozen=True)
class _TableFactory:
    """A `FeatureSet.start` that, unlike a closure, can be pickled and compared."""

    sets: tuple[tuple[int, FeatureSet], ...]

    def __call__(self, world: World) -> _Tables:
        joined = _Tables(update=Hooks(), write=Hooks())
        for first_column, features in self.sets:
            scratch = allocate_aligned((max(world.nodes, _MIN_SCRATCH_ROWS), len(features.columns)), np.float32)
            tables, request = features.start(world), FeatureRequest(world=world, own=scratch, describe=Hooks())
            request.describe.add(features.describe, tables, FeatureRequest)
            joined.update.add(features.step, tables, World)
            joined.write.add(_write_part, _Part(request=request, first_column=first_column), FeatureRequest)
        return joined


@kernel
def _update_tables(world: World, tables: _Tables) -> None:
    call_hooks(tables.update, world)


@kernel
def _write_rows(request: FeatureRequest, tables: _Tables) -> None:
    call_hooks(tables.write, request)


@kernel
def _write_part(request: FeatureRequest, part: _Part) -> None:
    """Compute one set's columns for as many decisions as fit in the scratch rows, copy them, and repeat."""
    start, out, scratch = request.world.decisions.start, rows_of(request), part.request.own
    first, first_column = request.first, part.first_column
    while first < request.end:
        end = first + 1
        while end < request.end and start[end + 1] - start[first] <= len(scratch):
            end += 1
        compute_features(part.request, first, end)
        for row in range(start[end] - start[first]):
            values = out[start[first] - start[request.first] + row, first_column:]
            for column in range(scratch.shape[1]):
                values[column] = scratch[row, column]
        first = end
