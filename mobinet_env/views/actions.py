"""The action spaces, their masks, and the effect of an action on the step's decisions."""

from typing import Any

import numpy as np
from gymnasium.spaces import Discrete

from mobinet_env.compiled.arrays import Array
from mobinet_env.compiled.kernel import routine
from mobinet_env.engine.decisions import copy_of
from mobinet_env.engine.packets import has_packet
from mobinet_env.engine.state import World
from mobinet_env.errors import InputError

STAY = 0
SEND_ALL, SEND_HALF, SEND_ONE = SPLITS = range(3)  # How many of a copy's tokens an action sends.
SPLIT_COUNT = len(SPLITS)
NO_NODE = -1


class MultiCopyActions(Discrete):
    """`Discrete(3 * K)`: action `split * K + row` sends all tokens, half of them or one to the candidate in `row`.

    Attributes:
        copies: The tokens of a new packet. A saved model keeps its action space, so it is scored with this budget.
    """

    def __init__(self, candidates: int, copies: int) -> None:
        super().__init__(SPLIT_COUNT * candidates)
        self.copies = copies


def validate_actions(actions: Any, shape: tuple[int, ...], action_count: int) -> Array:
    """Return `actions` as int64, or raise `InputError` unless they have `shape` and lie in `Discrete(action_count)`."""
    try:
        array = np.asarray(actions)
    except ValueError, TypeError, RuntimeError:
        array = np.asarray(None)
    if array.shape == shape and array.dtype.kind in "iu":
        array = array.astype(np.int64)
        unsigned = array.view(np.uint64).ravel()  # Negative values wrap around.
        if unsigned[unsigned.argmax()] < action_count:  # `max` has twice the overhead.
            return array
    expected = f"{shape[0]} actions, each" if shape else "an action that is"
    actual = " ".join(repr(actions).split())[:200]
    raise InputError(f"expected {expected} an integer from 0 to {action_count - 1}, not {actual}")


@routine
def count_sent_tokens(tokens: Any, split: Any) -> Any:
    """Return how many of `tokens` the `split` sends, or 0 if it cannot. Both may be arrays."""
    return tokens * (split == SEND_ALL) + tokens // 2 * (split == SEND_HALF) + (tokens > 1) * (split == SEND_ONE)


@routine
def is_valid_receiver(world: World, decision: int, row: int) -> bool:
    """Return whether `row` of `decision` is a neighbour that lacks the packet."""
    batch, index = world.decisions, world.decisions.start[decision] + row
    if row == STAY or index >= batch.start[decision + 1]:
        return False
    return not (
        world.settings.multi_copy and has_packet(world, batch.candidate[index], copy_of(world, decision).packet)
    )


@routine
def write_action_mask(world: World, decision: int, candidates: int, out: Array) -> None:
    """Write 1 to `out` [action] for each valid action of `decision`, which shows `candidates` rows."""
    tokens = copy_of(world, decision).tokens
    for split in range(SPLIT_COUNT if world.settings.multi_copy else 1):
        can_send = count_sent_tokens(tokens, split) > 0
        for row in range(candidates):
            out[split * candidates + row] = can_send and is_valid_receiver(world, decision, row)
    out[STAY] = 1


@routine
def apply_action(world: World, decision: int, candidates: int, action: int) -> int:
    """Replace the background policy's choice by a valid `action`. Return the receiving node, or `NO_NODE`."""
    batch, tokens = world.decisions, copy_of(world, decision).tokens
    stay_row = batch.start[decision]
    for row in range(stay_row, batch.start[decision + 1]):
        batch.give[row] = 0
    batch.give[stay_row] = tokens
    if action == STAY:
        return NO_NODE
    row, sent_tokens = stay_row + action % candidates, count_sent_tokens(tokens, action // candidates)
    batch.give[row], batch.give[stay_row] = sent_tokens, tokens - sent_tokens
    return batch.candidate[row]
