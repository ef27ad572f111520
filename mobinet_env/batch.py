"""What a Python policy sees: the step's decisions, and for its hooks the step's links."""

from typing import Any

import numpy as np

from mobinet_env.compiled.arrays import Array, Bools, Floats, Longs
from mobinet_env.compiled.kernel import kernel
from mobinet_env.constants import UNLIMITED_BYTES
from mobinet_env.engine.decisions import copy_of, move
from mobinet_env.engine.packets import has_packet
from mobinet_env.engine.state import World
from mobinet_env.errors import InputError
from mobinet_env.features import FeatureSet
from mobinet_env.features.candidates import compute_batch_edges
from mobinet_env.features.joined import complete_batch_features, has_functions


class Batch:
    """The packets that have a choice in this step, in order of id, with one row for each candidate.

    Decision d owns the rows from `start[d]` to before `start[d + 1]`. Its first row is "stay"; its holder's
    neighbours follow in a random order. Every array is the caller's to keep, except `header`'s.
    """

    def __init__(self, world: World, features: FeatureSet | None) -> None:
        self._world, self._decisions = world, world.decisions
        self._feature_set, self.columns = features, features.columns if features else ()
        self.is_answered = False  # `choose` or `give` was called.

    def __len__(self) -> int:
        return self._decisions.count

    @property
    def time(self) -> int:
        return self._world.time

    @property
    def rows(self) -> int:
        return int(self._decisions.start[self._decisions.count])

    @property
    def start(self) -> Array:
        """[decision + 1]"""
        return self._decisions.start[: len(self) + 1].copy()

    @property
    def features(self) -> Array:
        """[row, column] float32, with the columns named in `columns`."""
        if not self.columns:
            raise InputError('the policy reads batch.features, and its Needs names none: add features="paper"')
        return complete_batch_features(self._world, self._feature_set, self._decisions.features[: self.rows].copy())

    def column(self, name: str) -> Array:
        """[row] one feature."""
        if name not in self.columns:
            raise InputError(f"the policy's feature set has no column {name!r}")
        rows = self.features if has_functions(self._feature_set) else self._decisions.features[: self.rows]
        return rows[:, self.columns.index(name)].copy()

    @property
    def edges(self) -> Array:
        """[decision, row, row] int8: the links among each decision's candidates, padded with zeros.

        Declare their cost with `Needs(table_bytes=1 / 8)`.
        """
        return compute_batch_edges(self._world)

    @property
    def candidate(self) -> Array:
        """[row] the node."""
        return self._decisions.candidate[: self.rows].copy()

    @property
    def decision(self) -> Array:
        """[row] the decision that it belongs to."""
        return np.repeat(np.arange(len(self)), np.diff(self.start))

    @property
    def packets(self) -> Array:
        """[decision] the deciding copies (`records.COPY`), with `id`, `holder`, `destination`, `size` and more."""
        return self._world.copies.records[self._decisions.copy[: len(self)]]

    @property
    def has_copy(self) -> Array:
        """[row] whether the candidate has the packet, or knows that it was delivered."""
        out = np.zeros(self.rows, bool)
        _mark_holders(self._world, out)
        return out

    @property
    def header(self) -> Array:
        """[decision, column] the numbers that travel with each copy. Assign a whole array to change them."""
        header = self._world.copies.header[self._decisions.copy[: len(self)]]
        header.flags.writeable = False
        return header

    @header.setter
    def header(self, values: Array) -> None:
        self._world.copies.header[self._decisions.copy[: len(self)]] = values

    @property
    def choices(self) -> Array:
        """[decision] the choices as they stand: 0 to stay, or the first neighbour that gets a copy."""
        scores = (self._decisions.give[: self.rows] > 0).astype(float)
        scores[self.start[:-1]] = 0.5
        return self.best(scores)

    def best(self, scores: Any) -> Array:
        """[decision] the choice with the highest of the [row] scores. The first wins a tie."""
        scores = np.array(scores, np.float64, order="C").reshape(-1)
        if len(scores) != self.rows:
            raise InputError(f"the policy gave {len(scores)} scores for {self.rows} rows")
        choices = np.empty(len(self), np.int64)
        if not _find_best_rows(self._world, scores, choices):
            raise InputError(f"the policy gave a score of NaN at step {self.time}")
        return choices

    def choose(self, choices: Any) -> None:
        """Set each decision's choice: 0 to stay, k to move to its k-th neighbour."""
        choices = _validate_integers(choices, len(self), "choices")
        invalid = _apply_choices(self._world, choices)
        if invalid >= 0:
            last_choice = self.start[invalid + 1] - self.start[invalid] - 1
            raise InputError(f"the policy chose {choices[invalid]} for a packet whose choices are 0 to {last_choice}")
        self.is_answered = True

    def give(self, tokens: Any) -> None:
        """Set the tokens that each row's candidate scores. A stay row's are kept; with none, the copy goes."""
        tokens = _validate_integers(tokens, self.rows, "token counts")
        if len(tokens) and not 0 <= tokens.min() <= tokens.max() < 2**31:
            raise InputError("the policy gave a token count below 0 or above 2147483647")
        if not self._world.settings.multi_copy and np.bincount(self.decision, tokens, 1).max() > 1:
            raise InputError("the policy made a copy without declaring Needs(copies=...)")
        self._decisions.give[: self.rows] = tokens
        self.is_answered = True


class Step:
    """The whole network's links, for hooks. Keeping each node to what it can know is up to the policy."""

    def __init__(self, world: World) -> None:
        self._world = world

    @property
    def time(self) -> int:
        return self._world.time

    @property
    def links(self) -> Array:
        """[link, (node, neighbour)], each pair in both directions."""
        links = self._world.links
        nodes = np.repeat(np.arange(self._world.nodes), np.diff(links.start))
        return np.column_stack([nodes, links.neighbour[: len(nodes)]])

    @property
    def positions(self) -> Array:
        """[node, (x, y)] as each node measures its own; NaN where absent."""
        return np.column_stack([self._world.x, self._world.y])[: self._world.nodes]

    @property
    def queues(self) -> Array:
        """[node] copies held."""
        return self._world.copies.queue.copy()

    @property
    def free_bytes(self) -> Array:
        """[node] bytes that its buffer can still take; infinite without `buffer_bytes`."""
        buffers = self._world.buffers
        return np.where(buffers.byte_capacity < UNLIMITED_BYTES, buffers.byte_capacity - buffers.used_bytes, np.inf)

    def get_new_pairs(self) -> Array:
        """Return [pair, 2]: the nodes that have just come into range, the lesser first."""
        links = self.links
        return links[self._world.links.fresh[: len(links)] & (links[:, 0] < links[:, 1])]

    def count_control(self, size: float) -> None:
        """Add bytes that the policy's own tables cost in this step."""
        self._world.counters.control_bytes += size


def validate_priorities(method: str, values: Any, count: int) -> Array:
    """Return what a policy's `method` gave as `count` floats, or raise an `InputError`."""
    values = np.asarray(values)
    if values.shape != (count,) or values.dtype.kind not in "iubf":
        raise InputError(f"{method} must return {count} numbers, not {values.dtype} of shape {values.shape}")
    if np.isnan(values).any():
        raise InputError(f"{method} returned a priority of NaN")
    return values.astype(np.float64)


def _validate_integers(values: Any, count: int, description: str) -> Array:
    values = np.asarray(values)
    if values.shape != (count,) or (count and values.dtype.kind not in "iub"):
        raise InputError(
            f"the policy must give {count} whole {description}, not {values.dtype} of shape {values.shape}"
        )
    return values.astype(np.int64)


@kernel
def _find_best_rows(world: World, scores: Floats, choices: Longs) -> bool:
    start, is_valid = world.decisions.start, True
    for decision in range(len(choices)):
        best = start[decision]
        for row in range(start[decision], start[decision + 1]):
            is_valid &= scores[row] == scores[row]
            best = row if scores[row] > scores[best] else best
        choices[decision] = best - start[decision]
    return is_valid


@kernel
def _apply_choices(world: World, choices: Longs) -> int:
    """The first decision whose choice does not exist, or -1."""
    batch = world.decisions
    for decision in range(len(choices)):
        if not 0 <= choices[decision] < batch.start[decision + 1] - batch.start[decision]:
            return decision
    for row in range(batch.start[len(choices)]):
        batch.give[row] = 0
    for decision in range(len(choices)):
        move(world, decision, batch.start[decision] + choices[decision])
    return -1


@kernel
def _mark_holders(world: World, out: Bools) -> None:
    batch = world.decisions
    for decision in range(batch.count):
        slot = copy_of(world, decision).packet
        for row in range(batch.start[decision], batch.start[decision + 1]):
            out[row] = row == batch.start[decision] or (
                world.settings.multi_copy and has_packet(world, batch.candidate[row], slot)
            )
