"""Calling a user's function or torch module so that no decision's rows can influence another's."""

import contextlib
import inspect
import sys
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from mobinet_env.compiled.arrays import Array
from mobinet_env.errors import InputError

OPTIONAL_INPUTS = ("mask", "edges")
_MIN_VMAP_DECISIONS = 4  # For fewer, the overhead of `torch.vmap` exceeds that of a loop.


def is_module(candidate: Any) -> bool:
    """Return whether `candidate` is a torch module, without importing torch."""
    return "torch" in sys.modules and isinstance(candidate, sys.modules["torch"].nn.Module)


def find_input_parameters(function: Callable[..., Any]) -> dict[str, str]:
    """Return the parameter name for each of `OPTIONAL_INPUTS` that `function` takes after its rows.

    A parameter counts if it has one of those names, or if it is required; then its position decides.
    """
    target = function.forward if is_module(function) else function  # type: ignore[attr-defined]
    try:
        _, *parameters = inspect.signature(target).parameters.values()
    except ValueError:  # A built-in function without a signature.
        return {}
    # Torch's own layers have an optional `mask` with another meaning.
    is_torch_layer, names = str(getattr(target, "__module__", "")).startswith("torch."), {}
    for name, parameter in zip(OPTIONAL_INPUTS, parameters, strict=False):
        if parameter.default is parameter.empty and parameter.kind is parameter.POSITIONAL_OR_KEYWORD:
            names[parameter.name if parameter.name in OPTIONAL_INPUTS else name] = parameter.name
    named = {parameter.name: parameter.name for parameter in parameters if parameter.name in OPTIONAL_INPUTS}
    return names if is_torch_layer else names | named


class DecisionFunction:
    """Evaluates `function` on each decision separately.

    A module that attends or pools over its input would otherwise mix the packets of different nodes, which breaks
    local knowledge. Torch modules go through `torch.vmap`, which has the same result as a loop.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function, self._supports_vmap = function, is_module(function)

    def evaluate_each(self, rows: Array, keywords: dict[str, Array]) -> Array:
        """Return `function(rows[d], name=keywords[name][d], ...)`, stacked over the decisions d."""
        with _disable_gradients():
            if is_module(self.function):
                rows, keywords = self._to_tensor(rows), {name: self._to_tensor(keywords[name]) for name in keywords}
            if self._supports_vmap and len(rows) >= _MIN_VMAP_DECISIONS:
                try:
                    return self._evaluate_with_vmap(rows, keywords)
                except RuntimeError, ValueError:  # Data-dependent control flow, which needs the loop.
                    self._supports_vmap = False
            outputs = [
                _to_array(self.function(rows[index], **{name: values[index] for name, values in keywords.items()}))
                for index in range(len(rows))
            ]
        if len({output.shape for output in outputs}) > 1:
            raise InputError(f"the policy returned different shapes for inputs of shape {tuple(rows.shape[1:])}")
        return np.array(outputs)

    def evaluate_together(self, rows: Array) -> Array:
        """Return `function(rows)`, for a function that is known to treat each entry of the first axis separately."""
        with _disable_gradients():
            return _to_array(self.function(self._to_tensor(rows) if is_module(self.function) else rows))

    def _evaluate_with_vmap(self, rows: Any, keywords: dict[str, Any]) -> Array:
        mapped = sys.modules["torch"].vmap(lambda one, extra: self.function(one, **extra), randomness="different")
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "There is a performance drop")  # Torch then loops by itself.
            return _to_array(mapped(rows, keywords))

    def _to_tensor(self, array: Array) -> Any:
        tensor, parameter = sys.modules["torch"].from_numpy(array), next(self.function.parameters(), None)  # type: ignore[attr-defined]
        return tensor if parameter is None else tensor.to(parameter.device)


def _disable_gradients() -> Any:
    return sys.modules["torch"].no_grad() if "torch" in sys.modules else contextlib.nullcontext()


def _to_array(output: Any) -> Array:
    is_tensor = "torch" in sys.modules and isinstance(output, sys.modules["torch"].Tensor)
    if isinstance(output, tuple) and not all(map(np.isscalar, output)):
        raise InputError(f"the policy must return one array of numbers, not a tuple of {len(output)}")
    array = output.numpy(force=True) if is_tensor else np.asarray(output)
    if array.dtype.kind not in "iufb":
        raise InputError(f"the policy must return an array of numbers, not {type(output).__name__}")
    return array
