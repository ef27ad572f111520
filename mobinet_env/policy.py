"""The interface between the engine and a forwarding policy."""

import difflib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, NamedTuple

import numpy as np
from pydantic import Field

from mobinet_env.batch import Batch, Step
from mobinet_env.compiled.arrays import Array
from mobinet_env.compiled.struct import Struct
from mobinet_env.engine.state import World
from mobinet_env.errors import InputError
from mobinet_env.options import NonNegativeFloat, NonNegativeInt, Validated

Hook = Callable[[World, Any], None]
MAX_TOKENS = 2**31 - 1
DECISION_METHODS = ("score", "act", "compile", "rank_sends", "rank_drops")


@dataclass(frozen=True)
class Needs(Validated):
    """What a policy asks of the engine, which computes nothing else."""

    features: Any = None  # A feature set or its name, a feature function, or a list of those.
    positions: bool = False  # Such a policy refuses a contact trace. Implied by features that need them.
    # Tokens that a new packet has. Any number makes the policy multi-copy.
    copies: Annotated[int, Field(ge=1, le=MAX_TOKENS)] | None = None
    header: NonNegativeInt = 0  # Numbers that travel with each copy.
    contacts: bool = False  # Keep `Links.fresh`, for a compiled step hook.
    auto_deliver: bool = True  # Otherwise the destination is one more candidate.
    flooding: bool = False  # Send every packet everywhere, free of queues: the Oracle.
    # Control traffic of the policy's own, sent in each step by each node with a neighbour.
    beacon_bytes: NonNegativeFloat = 0
    table_bytes: NonNegativeFloat = 0  # For each node of the network.


class Network(NamedTuple):
    """The constants that every node knows, and the policy's random stream."""

    nodes: int
    range_m: float
    ttl: int
    buffer: int
    rng: np.random.Generator


class Compiled(NamedTuple):
    """A compiled policy for one run: its state, and kernels `hook(world, state)`."""

    state: Struct
    choose: Hook | None = None  # Answers `world.decisions`.
    step: Hook | None = None  # Every step, once the links are known: exchange tables here.
    sent: Hook | None = None  # After transmissions: `world.sends` has their results.
    rank_sends: Hook | None = None  # Sets the `priority` of each record in `world.sends`. The highest starts first.
    rank_drops: Hook | None = None  # Sets the `priority` of each record in `world.evictions`. The lowest is dropped.
    # Promises about `choose`, which let the engine leave copies out of the batch. It would leave as they are:
    min_tokens: int = 1  # a copy with fewer tokens than this;
    skips_holders: bool = False  # a copy whose packet every idle neighbour has. Multi-copy only.


class Policy(Validated):
    """Override `score` or `act`; or `compile`, to run inside the engine's loop. The rest is optional."""

    knows_more: ClassVar[bool] = False  # True if it uses more than local knowledge.
    waits_for_destination: ClassVar[bool] = False  # True if it overrides no decision method on purpose.

    @property
    def needs(self) -> Needs:
        """A subclass may replace this by a plain attribute."""
        return Needs(features="paper" if is_overridden(self, "act") or is_overridden(self, "score") else None)

    def reset(self, network: Network) -> None:
        """Called before each run."""

    def score(self, batch: Batch) -> Array:
        """Return one number for each row of `batch`. Each packet takes its highest."""
        raise NotImplementedError

    def act(self, batch: Batch) -> Array | None:
        """Return each packet's choice: 0 to stay, k for its k-th neighbour. Or call `batch.give` and return None.

        In a subclass of a compiled policy, `super().act(batch)` gives the compiled choices.
        """
        return batch.best(self.score(batch)) if is_overridden(self, "score") else batch.choices

    def compile(self, world: World) -> Compiled | None:
        """Return the kernels for one run."""
        return None

    def rank_sends(self, step: Step, sends: Array) -> Array:
        """Return a priority for each of the step's intended sends (`records.SEND`). The highest starts first."""
        raise NotImplementedError

    def rank_drops(self, step: Step, copies: Array) -> Array:
        """Return a priority for each copy in an overfull buffer (`records.COPY`). The lowest is dropped first."""
        raise NotImplementedError

    def on_step(self, step: Step) -> None:
        """Called in every step, once the links are known."""

    def on_contact(self, step: Step, pairs: Array) -> None:
        """Called before `on_step`, with the [pair, 2] nodes that have just come into range, if any."""

    def on_sent(self, step: Step, sends: Array) -> None:
        """Called with the sends that ended in this step (`records.SEND`)."""

    def identity(self) -> dict[str, Any]:
        """Return what, beside its options, determines this policy's results: for instance its model's digest."""
        return {}


def is_overridden(policy: Policy, method: str) -> bool:
    return getattr(type(policy), method) is not getattr(Policy, method)


def check_needs(policy: Policy) -> None:
    """Raise an `InputError` if `policy.needs` cannot serve the policy."""
    name = type(policy).__name__
    if not isinstance(policy.needs, Needs):
        raise InputError(f"{name}.needs must be a Needs, not {policy.needs!r}")
    if is_overridden(policy, "score") and not policy.needs.features:
        raise InputError(
            f'{name} overrides score, and its Needs names no features: add features="paper" or another set, '
            "or override act and return batch.best(scores)"
        )


def check_decision_method(policy: Policy) -> None:
    """Raise an `InputError` if the policy makes no decision, most likely because a method's name is misspelt."""
    if type(policy) is Policy or is_overridden(policy, "score") or is_overridden(policy, "act"):
        return
    own_methods = [name for name in dir(type(policy)) if not hasattr(Policy, name) and not name.startswith("_")]
    for method in ("score", "act"):
        for name in difflib.get_close_matches(method, own_methods, n=1, cutoff=0.8):
            if callable(getattr(policy, name)):
                raise InputError(
                    f"{type(policy).__name__} defines {name}, which is never called; did you mean {method}?"
                )
    decides = any(is_overridden(policy, method) for method in DECISION_METHODS)
    if not (decides or policy.waits_for_destination or policy.needs.flooding):
        raise InputError(
            f"{type(policy).__name__} overrides none of {', '.join(DECISION_METHODS)}; "
            "if its packets should wait for their destination, set waits_for_destination = True"
        )
