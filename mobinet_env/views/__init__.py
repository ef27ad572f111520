"""The network as RL environments. They drive the engine's one loop, and have no forwarding rules of their own."""

import gymnasium
import pettingzoo

# Gymnasium id -> its default scenario.
IDS = {
    "MobiNet-RWPmix-v0": "rwp-mix2",
    "MobiNet-RWPslow-v0": "rwp-slow",
    "MobiNet-RWPfast-v0": "rwp-fast",
    "MobiNet-Gridmix-v0": "grid-mix2",
    "MobiNet-Gridslow-v0": "grid-slow",
    "MobiNet-Gridfast-v0": "grid-fast",
    "MobiNet-RPGM1-v0": "rpgm-1",
    "MobiNet-RPGM2-v0": "rpgm-2",
}

for _id, _scenario in IDS.items():
    gymnasium.register(
        _id,
        entry_point="mobinet_env.views.gymnasium_env:PacketEnv",
        vector_entry_point="mobinet_env.views.vector_env:PacketVectorEnv",
        kwargs={"default_scenario": _scenario},
    )
pettingzoo.register("parallel", "mobinet_v0", "mobinet_env.views.parallel_env:parallel_env")
pettingzoo.register("aec", "mobinet_v0", "mobinet_env.views.aec_env:aec_env")
