"""The benchmark: fixed suites for any policy, and fixed task sequences for continual learning."""

from mobinet_experiments.scoring.policies import score_policies
from mobinet_experiments.scoring.stages import ContinualScore, score_stages

__all__ = ["ContinualScore", "score_policies", "score_stages"]
