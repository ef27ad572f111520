"""Direct delivery (Grossglauser and Tse, 2002)."""

from dataclasses import dataclass

from mobinet_env.kernels import Policy


@dataclass
class Direct(Policy):
    """The source keeps the packet until it meets the destination."""

    waits_for_destination = True
