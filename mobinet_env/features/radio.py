"""The paper's features, followed by those of energy, link quality, reputation, queueing and age."""

from mobinet_env.beacons.reputation import OBSERVATION_DECAY, Watchdog, create_watchdog, get_reputation
from mobinet_env.compiled.hooks import Hooks, call_hooks
from mobinet_env.compiled.kernel import kernel
from mobinet_env.compiled.struct import Struct
from mobinet_env.engine.decisions import copy_of
from mobinet_env.engine.signal import battery_share, link_quality, send_cost
from mobinet_env.engine.state import World
from mobinet_env.features.paper import PAPER
from mobinet_env.features.sets import FeatureRequest, FeatureSet, rows_of
from mobinet_env.features.transfer import get_time_left

_ADDED_COLUMNS = (
    "time_left", "holder_battery", "candidate_battery", "link_quality", "send_cost",
    "reputation", "reputation_evidence", "candidate_backlog",
)  # fmt: skip
COLUMNS = (*PAPER.columns, *_ADDED_COLUMNS)
TIME_LEFT, OWN_BATTERY, BATTERY, QUALITY, COST, REPUTATION, EVIDENCE, BACKLOG = map(COLUMNS.index, _ADDED_COLUMNS)
HALF_BACKLOG = 10.0  # Steps of sending at which the backlog reads a half.


class _Tables(Struct):
    paper_step: Hooks
    paper_describe: Hooks
    watchdog: Watchdog


def _create_tables(world: World) -> _Tables:
    paper, tables = (
        PAPER.start(world),
        _Tables(paper_step=Hooks(), paper_describe=Hooks(), watchdog=create_watchdog(world)),
    )
    tables.paper_step.add(PAPER.step, paper, World)
    tables.paper_describe.add(PAPER.describe, paper, FeatureRequest)
    return tables


@kernel
def _update_tables(world: World, tables: _Tables) -> None:
    call_hooks(tables.paper_step, world)


@kernel
def _compute_rows(request: FeatureRequest, tables: _Tables) -> None:
    call_hooks(tables.paper_describe, request)
    world, out = request.world, rows_of(request)
    batch, send_limit = world.decisions, world.link_layer.send_limit
    for decision in range(request.first, request.end):
        copy = copy_of(world, decision)
        holder = copy.holder
        for row in range(batch.start[decision], batch.start[decision + 1]):
            values, other = out[row - batch.start[request.first]], batch.candidate[row]
            backlog = world.copies.queue[other] / send_limit if send_limit else 0.0
            values[TIME_LEFT] = get_time_left(world, copy)
            values[OWN_BATTERY], values[BATTERY] = battery_share(world, holder), battery_share(world, other)
            values[BACKLOG] = backlog / (backlog + HALF_BACKLOG)
            if other == holder:
                values[QUALITY], values[COST], values[REPUTATION], values[EVIDENCE] = 1, 0, 1, 1
                continue
            values[QUALITY] = link_quality(world, holder, other)
            values[COST] = send_cost(world, holder, other) / world.energy.send_energy
            values[REPUTATION] = get_reputation(tables.watchdog, holder, other)
            values[EVIDENCE] = min(1.0, tables.watchdog.handoff_count[holder, other] * (1 - OBSERVATION_DECAY))


# The second beacon also carries the battery's level.
RADIO = FeatureSet(
    "radio",
    1,
    COLUMNS,
    _create_tables,
    _update_tables,
    _compute_rows,
    shared=PAPER.shared,
    beacon_bytes=PAPER.beacon_bytes + 4,
    table_bytes=PAPER.table_bytes,
)
