"""A continual-learning method in one file: keep the network's outputs on a few stored inputs of each earlier task.

    python continual_distillation.py [ROUNDS [RUNS]]     # Trains with and without the method, and scores both.

Or train and score it from the command line:

    mobinet train --recipe continual_distillation:make_recipe --out out/distillation
    mobinet score --sequence density out/distillation
"""

import sys
from dataclasses import dataclass

import torch

from mobinet_agents.learning.method import ContinualMethod
from mobinet_agents.learning.rounds import train
from mobinet_experiments.curricula import load_recipe
from mobinet_experiments.scoring import score_stages


@dataclass
class Distillation(ContinualMethod):
    weight: float = 10.0  # Of the squared change in the stored outputs.
    row_count: int = 1000  # Inputs stored per task.
    batch_size: int = 128

    def end_stage(self, network, rows):
        rows = rows[: self.row_count]
        for name, values in {"rows": rows, "outputs": network(rows).detach()}.items():
            self.state[name] = torch.cat([self.state[name], values]) if name in self.state else values

    def adjust_loss(self, network, rows, loss):
        if not self.state:
            return loss
        indices = self.rng.integers(len(self.state["rows"]), size=self.batch_size)
        errors = network(self.state["rows"][indices]) - self.state["outputs"][indices]
        return loss + self.weight * errors.square().mean()


def make_recipe(**settings):
    return load_recipe("continual-density", {"replay": False, "method": Distillation()} | settings)


def main(rounds=12, runs=3):
    for name, method in {"sequential": None, "distillation": Distillation()}.items():
        train(make_recipe(method=method, rounds=rounds), f"out/{name}")
        score = score_stages(f"out/{name}", "density", runs=runs, workers=1)
        print(f"{name}: average performance {score.average_performance:.2f}, forgetting {score.forgetting:.2f}")
        print(score.matrix.round(2))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
