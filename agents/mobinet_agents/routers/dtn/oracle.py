"""A lower bound on the delay of every policy."""

from dataclasses import dataclass

from mobinet_env.kernels import Needs, Policy


@dataclass
class Oracle(Policy):
    """The earliest arrival of a flood with no congestion, by the fewest hops."""

    knows_more = True
    waits_for_destination = True
    needs = Needs(flooding=True)
