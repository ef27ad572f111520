"""What a feature set is, and how its rows are asked for."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from mobinet_env.compiled.arrays import SingleTable
from mobinet_env.compiled.hooks import Hooks, call_hooks
from mobinet_env.compiled.kernel import kernel, routine
from mobinet_env.compiled.struct import Stateless, Struct
from mobinet_env.engine.state import World


class FeatureRequest(Struct):
    """Asks for the rows of the decisions from `first` to before `end`."""

    world: World
    own: SingleTable  # The output for a view's rows. If empty, they go to the batch.
    describe: Hooks
    first: int = 0
    end: int = 0


@dataclass(frozen=True)
class FeatureSet:
    """Named columns, all within `bounds`, and the kernels that compute them from local knowledge."""

    name: str
    version: int  # A model records it. It changes whenever a column's meaning does.
    columns: tuple[str, ...]
    start: Callable[[World], Struct]  # Makes the tables of one run.
    step: Callable[[World, Any], None]  # Kernel: updates them, every step.
    describe: Callable[[FeatureRequest, Any], None]  # Kernel: writes `rows_of(request)`.
    shared: int = 0  # The first columns, which are the same in all rows of a decision.
    bounds: tuple[float, float] = (0.0, 1.0)
    positions: bool = True
    beacon_bytes: float = 0  # Both beacons, as in `Needs`.
    table_bytes: float = 0


def create_no_tables(world: World) -> Stateless:
    """The `start` of a feature set that reads only the engine's state."""
    return Stateless()


@kernel
def skip_update(world: World, tables: Stateless) -> None:
    """The `step` of a feature set without tables."""


@routine
def rows_of(request: FeatureRequest) -> SingleTable:
    """Row 0 of this is the first row of decision `request.first`."""
    return request.own if len(request.own) else request.world.decisions.features


@routine
def compute_features(request: FeatureRequest, first: int, end: int) -> None:
    request.first, request.end = first, end
    call_hooks(request.describe, request)


@kernel
def compute_batch_features(world: World, request: FeatureRequest) -> None:
    compute_features(request, 0, world.decisions.count)
