"""A multilayer perceptron as a torch module with its optimiser."""

import itertools
from collections.abc import Sequence

import numpy as np
import torch

from mobinet_agents.networks.model import Layers
from mobinet_env.compiled.arrays import Array


def create_random_layers(widths: Sequence[int], rng: np.random.Generator) -> Layers:
    """Return Glorot-uniform weights and zero biases, as in Keras, which the paper uses.

    Args:
        widths: The input width, then each layer's output width.
        rng: The source of the weights.
    """
    shapes = [(outputs, inputs) for inputs, outputs in itertools.pairwise(widths)]
    weights = [rng.uniform(-1, 1, shape) * np.sqrt(6 / sum(shape)) for shape in shapes]
    return tuple((weight.astype(np.float32), np.zeros(len(weight), np.float32)) for weight in weights)


class TrainableNetwork(torch.nn.Module):
    """Maps float32 [row, input] to [row]. It is trained with Adam."""

    def __init__(self, layers: Layers, learning_rate: float) -> None:
        super().__init__()
        self._layers = [tuple(torch.nn.Parameter(torch.tensor(array)) for array in layer) for layer in layers]
        self.parameter_list = torch.nn.ParameterList(itertools.chain(*self._layers))
        self.optimiser = torch.optim.Adam(self.parameter_list, learning_rate, fused=True)

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        for weight, bias in self._layers[:-1]:
            rows = torch.nn.functional.linear(rows, weight, bias).relu_()
        return torch.nn.functional.linear(rows, *self._layers[-1]).squeeze(-1)

    def step_optimiser(self, loss: torch.Tensor) -> None:
        """Take one gradient step on the scalar `loss`."""
        self.optimiser.zero_grad()
        loss.backward()
        self.optimiser.step()

    def set_learning_rate(self, learning_rate: float) -> None:
        self.optimiser.param_groups[0]["lr"] = learning_rate

    def get_layers(self) -> Layers:
        """Return a copy of the weights and biases."""
        return tuple((weight.detach().numpy().copy(), bias.detach().numpy().copy()) for weight, bias in self._layers)

    def get_parameter_vector(self) -> Array:
        """Return all parameters as one [parameter] array."""
        return torch.nn.utils.parameters_to_vector(self.parameter_list).detach().numpy()

    def set_parameter_vector(self, vector: Array) -> None:
        """Load an array from `get_parameter_vector`."""
        sizes = [parameter.numel() for parameter in self.parameter_list]
        for parameter, values in zip(self.parameter_list, torch.tensor(vector).split(sizes), strict=True):
            parameter.data.copy_(values.view_as(parameter))

    def get_state(self) -> dict[str, Array]:
        """Return the parameters and the optimiser's moments, for a checkpoint."""
        arrays = {f"{index}": parameter.detach().numpy() for index, parameter in enumerate(self.parameter_list)}
        for index, moments in self.optimiser.state_dict()["state"].items():
            arrays |= {f"{index}.{name}": moment.numpy() for name, moment in moments.items()}
        return arrays

    def set_state(self, arrays: dict[str, Array]) -> None:
        """Load the arrays of `get_state`. Keys that do not start with a parameter's index are ignored."""
        optimiser_state = self.optimiser.state_dict()
        for key, array in arrays.items():
            index, _, name = key.partition(".")
            if not index.isdecimal():
                continue
            if name:
                moment = torch.tensor(array).squeeze() if name == "step" else torch.tensor(array)
                optimiser_state["state"].setdefault(int(index), {})[name] = moment
            else:
                self.parameter_list[int(index)].data.copy_(torch.tensor(array))
        self.optimiser.load_state_dict(optimiser_state)
