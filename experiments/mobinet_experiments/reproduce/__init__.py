"""Reproductions. A new one is a module with `reproduce(study)`, and a line in `REPRODUCTIONS`."""

from typing import NamedTuple


class Reproduction(NamedTuple):
    module: str  # In this package. Only the selected one is imported.
    title: str
    extra: tuple[str, str] | None = None  # A module that it needs, and the extra that installs it.
    cities: bool | None = False  # It needs `--cities`. None: the option is optional.


_TORCH = ("torch", "train")
REPRODUCTIONS = {
    "table2": Reproduction("paper.table2", "Table II: node degrees of the 21 small scenarios"),
    "table3": Reproduction("paper.table3", "Table III: delay and forwards in the 36 large scenarios"),
    "baselines": Reproduction("paper.baselines", "Baselines: Seek-and-focus, direct delivery and a tuned Utility"),
    "finetune": Reproduction("paper.finetune", "Fine-tuning: 2,000 s of slow nodes at 20 m"),
    "small": Reproduction("paper.small", "Small networks: the 21 scenarios of Table II"),
    "fig2": Reproduction("paper.fig2", "Fig. 2: distributions of the features"),
    "fig3": Reproduction("paper.fig3", "Fig. 3: with and without the new features"),
    "fig4": Reproduction("paper.fig4", "Fig. 4: Shapley values", ("shap", "explain")),
    "fig5": Reproduction("paper.fig5", "Fig. 5: the models after one, two and three scenarios"),
    "fig6": Reproduction("paper.fig6", "Fig. 6: preference for fast nodes and for the destination's group"),
    "sensitivity": Reproduction("paper.sensitivity", "Sensitivity: alpha and the batch size", _TORCH),
    "forgetting": Reproduction(
        "paper.forgetting", "Forgetting: balanced replay, sequential and joint training", _TORCH
    ),
    "recipes": Reproduction("paper.recipes", "Recipes: the fast one beside the paper's"),
    "table4": Reproduction("paper.table4", "Table IV: the two cities", _TORCH, cities=True),
    "fig7": Reproduction("paper.fig7", "Fig. 7: the largest Bologna window", _TORCH, cities=True),
    "leaderboard": Reproduction(
        "leaderboard.overview", "Leaderboard: every policy on the 36 cells, and on cities", cities=None
    ),
    "generalisation": Reproduction("leaderboard.generalisation", "Generalisation: drl-motion away from its training"),
    "continual": Reproduction("continual", "Continual learning: five methods on two task sequences", _TORCH),
    "survey": Reproduction("survey", "Survey: RL routing protocols on lossy links, batteries and bad nodes"),
    "town": Reproduction("town.comparison", "Town: every policy by buffer size and load, and The ONE's routers"),
    "sb3": Reproduction("sb3", "Stable-Baselines3 on the stock environment", ("sb3_contrib", "sb3")),
}
