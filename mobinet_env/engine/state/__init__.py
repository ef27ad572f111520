"""The engine's state, as flat arrays.

Kernels never allocate. A struct that lacks room sets its `required_capacity`, and Python calls its `grow`.
"""

from mobinet_env.engine.state.world import World

__all__ = ["World"]
