"""`drl-cl`: each packet takes the candidate with the highest Q-value."""

from dataclasses import dataclass

import numpy as np

from mobinet_agents.networks.policy import LearnedPolicy, ModelSource
from mobinet_agents.networks.scorer import Scorer, create_scorer, score_row_groups
from mobinet_env.compiled.arrays import Singles
from mobinet_env.features import get_feature_set
from mobinet_env.kernels import Compiled, Needs, Struct, World, copy_of, kernel, move, uniform
from mobinet_env.options import UnitFloat

_CHUNK_ROWS = 4096  # Rows scored at a time, unless one decision has more.


class _State(Struct):
    scorer: Scorer
    scores: Singles
    epsilon: float


@dataclass
class DrlCl(LearnedPolicy):
    """The paper's Q-network, trained on three scenarios with continual learning."""

    kind = "q"
    model: ModelSource = "drl-cl"
    epsilon: UnitFloat = 0.0  # The probability of a random choice.

    def __post_init__(self) -> None:
        super().__post_init__()
        self.scorer = create_scorer(self.loaded.get_full_width_layers(), get_feature_set(self.loaded.features).shared)

    @property
    def needs(self) -> Needs:
        return Needs(features=self.loaded.features)

    def compile(self, world: World) -> Compiled:
        scores = np.zeros(_CHUNK_ROWS + world.nodes, np.float32)
        return Compiled(_State(scorer=self.scorer, scores=scores, epsilon=self.epsilon), choose=_choose_actions)


@kernel
def _choose_actions(world: World, state: _State) -> None:
    batch, scores, end = world.decisions, state.scores, 0
    while end < batch.count:
        first, offset = end, batch.start[end]
        while end < batch.count and batch.start[end] - offset < _CHUNK_ROWS:
            end += 1
        score_row_groups(state.scorer, batch.features, batch.features, batch.start[first : end + 1], True, scores)
        for decision in range(first, end):
            stay = best = batch.start[decision]
            for row in range(stay + 1, batch.start[decision + 1]):
                best = row if scores[row - offset] > scores[best - offset] else best
            holder = copy_of(world, decision).holder
            if state.epsilon and uniform(world.policy_streams, holder) < state.epsilon:
                best = stay + int(uniform(world.policy_streams, holder) * (batch.start[decision + 1] - stay))
            move(world, decision, best)
