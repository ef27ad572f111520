"""The state of movement and links."""

import math

import numpy as np

from mobinet_env.compiled.arrays import Bools, FloatCube, Ints, IntTable, Longs, Words, enlarge_array
from mobinet_env.compiled.struct import Struct
from mobinet_env.records import CONTACT, MESSAGE, ContactArray, MessageArray


class Chunk(Struct):
    """The movement, contacts and traffic of the steps from `first` to before `end`."""

    positions: FloatCube  # [step, (x, y), node], m; NaN where absent. Empty on a contact trace.
    messages: MessageArray  # In order of time.
    contacts: ContactArray  # In order of their first step. Only if `Settings.uses_contacts`.
    active: Ints  # The first `active_count` are the indices of the contacts that overlap this step.
    next_parallel: Ints  # [contact] the next active contact of the same pair, or -1. Only under a link rate.
    first: int = 0
    end: int = 0
    next_message: int = 0
    next_contact: int = 0
    active_count: int = 0
    earliest_down: float = math.inf  # Of the active contacts.
    is_active_changed: bool = True  # Since the links were last built.

    def __init__(self) -> None:
        no_indices = np.zeros(0, np.int32)
        Struct.__init__(
            self,
            positions=np.zeros((0, 2, 0)),
            messages=np.zeros(0, MESSAGE),
            contacts=np.zeros(0, CONTACT),
            active=no_indices,
            next_parallel=no_indices,
        )

    def set_contacts(self, contacts: ContactArray) -> None:
        self.contacts, (self.active, self.next_parallel) = contacts, np.zeros((2, len(contacts)), np.int32)
        self.next_contact, self.active_count, self.is_active_changed = 0, 0, True


class Links(Struct):
    """One step's links. Node v's neighbours are `neighbour[start[v]:start[v + 1]]`, in ascending order."""

    start: Ints  # [node + 1]
    neighbour: Ints  # [link]; each pair appears in both directions.
    owner: Ints  # [link] the node whose neighbour that is. A flat loop over links has no branch to mispredict.
    fresh: Bools  # [link] it did not exist a step ago. Only if `Settings.tracks_contacts`.
    signature: Words  # [node] bit (u mod 64) is set for each neighbour u: a quick test for "not linked".
    linked: Ints  # The first `linked_count` are the nodes with a neighbour.
    previous_keys: Longs  # The first `previous_count` are the last step's links, each as one integer.
    pairs: IntTable  # This and the following arrays are scratch space.
    unsorted: Ints
    cursor: Ints
    cell_start: Ints
    node_cell: Ints
    nodes_by_cell: Ints
    linked_count: int = 0
    previous_count: int = 0
    required_capacity: int = 0

    def __init__(self, node_count: int) -> None:
        per_node = ("start", "cursor", "linked", "node_cell", "nodes_by_cell")
        Struct.__init__(
            self,
            fresh=np.zeros(0, bool),
            previous_keys=np.zeros(0, np.int64),
            signature=np.zeros(node_count, np.uint64),
            pairs=np.zeros((0, 2), np.int32),
            cell_start=np.zeros(max(3, math.isqrt(2 * node_count)) ** 2 + 2, np.int32),
            **{name: np.zeros(node_count + 1, np.int32) for name in per_node},
            **{name: np.zeros(0, np.int32) for name in ("neighbour", "owner", "unsorted")},
        )

    def grow(self) -> None:
        if self.required_capacity > len(self.neighbour):
            for name in ("neighbour", "owner", "fresh", "previous_keys", "pairs", "unsorted"):
                setattr(self, name, enlarge_array(getattr(self, name), 2 * self.required_capacity))
