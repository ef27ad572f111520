"""The rewards of the environments: a number for each kind of second, or a function of the step's record."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from mobinet_env.compiled.arrays import Array
from mobinet_env.errors import InputError
from mobinet_env.imports import import_object
from mobinet_env.options import UnitFloat, Validated, call_with_options
from mobinet_env.views.tracked_packet import RewardRates

_FiniteFloat = Annotated[float, Field(allow_inf_nan=False)]
_SHARED_FIELDS = ("packet", "holder", "receiver", "next_holder", "destination", "time", "elapsed")
# A field of `StepRecords` -> the field of `TRACKED_PACKET` that stores it.
_STEP_FIELDS = {name: name for name in (*_SHARED_FIELDS, "transmissions", "bytes", "energy", "reward")} | {
    "age": "exact_age",
    "hops": "forwards",
    "status": "fate",
}


class StepRecords:
    """The argument of a reward function. Each field, as an attribute or a key, has one entry for each agent that acted.

    docs/environments.md defines the fields.
    """

    def __init__(self, packets: Array) -> None:
        self._packets = packets

    def __len__(self) -> int:
        return len(self._packets)

    def __getattr__(self, name: str) -> Array:
        if name not in _STEP_FIELDS:
            raise AttributeError(f"a step's record has no field {name!r}; choose from: {', '.join(_STEP_FIELDS)}")
        return self._packets[_STEP_FIELDS[name]].copy()

    __getitem__ = __getattr__


type RewardFunction = Callable[[StepRecords], Any]


@dataclass(frozen=True)
class Rewards(Validated):
    """A packet earns one of the first four values in each second. The defaults are the paper's."""

    stay: _FiniteFloat = -1.0
    transmit: _FiniteFloat = -2.0  # Whether or not the transmission succeeds.
    delivery: _FiniteFloat = 0.0
    drop: _FiniteFloat = -200.0  # For any cause.
    gamma: UnitFloat = 0.99  # For each second. Only `info` uses it.
    function: Callable[[Any], Any] | None = None  # Replaces each step's sum of the values above.

    def create_rates(self) -> RewardRates:
        rates = {name: getattr(self, name) for name in ("stay", "transmit", "delivery", "drop", "gamma")}
        return RewardRates(**rates, sums_sends=self.function is not None)

    def apply_function(self, packets: Array) -> None:
        """Replace the rewards of the `TRACKED_PACKET` records that have acted by the values of `function`."""
        (indices,) = packets["has_acted"].nonzero()
        if self.function is None or not len(indices):
            return
        rewards = np.asarray(self.function(StepRecords(packets.take(indices))))
        if rewards.dtype.kind not in "iufb" or rewards.shape != indices.shape:
            raise InputError(
                f"the reward function returned {rewards.dtype} of shape {rewards.shape}; "
                f"expected numbers of shape {indices.shape}, one for each record"
            )
        if not np.isfinite(rewards).all():
            found = "NaN" if np.isnan(rewards).any() else "infinity"
            raise InputError(f"the reward function returned {found}; expected finite numbers")
        packets["reward"][indices] = packets["discounted_reward"][indices] = rewards


def make_rewards(rewards: Rewards | Mapping[str, Any] | RewardFunction | str | None) -> Rewards:
    """Return the `Rewards` for a `rewards=` argument: a dict of its fields, a function or its `module:name`."""
    if isinstance(rewards, Rewards):
        return rewards
    if isinstance(rewards, str):
        rewards = import_object(rewards, "reward function")
    if callable(rewards):
        return Rewards(function=rewards)
    if not isinstance(rewards, Mapping | None):
        raise InputError(f"rewards must be a dict or a function, not {rewards!r}")
    return call_with_options(Rewards, rewards or {}, "reward")
