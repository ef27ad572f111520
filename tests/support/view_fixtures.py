import numpy as np
import pytest

from mobinet_env import Message
from mobinet_env.traces import trace_from_positions


@pytest.fixture
def relay_network():
    """Return the keywords of a network. A packet from 0 to 2 is created at 2 s, and node 1 is the only relay.

    Node 1 is in range of node 0 at 5 s and 6 s, and of node 2 from 10 s on.
    """
    x = np.tile([0.0, 500, 1000], (30, 1))
    x[5:7, 1], x[10:, 1] = 10, 990
    trace = trace_from_positions(np.stack([x, np.zeros_like(x)], axis=-1))
    return {"trace": trace, "messages": (Message(2, 0, 2),), "candidates": 3}
