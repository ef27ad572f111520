"""Other libraries' models as policies: SB3 models, torch modules and plain functions."""

import copy
from pathlib import Path
from typing import Any

from mobinet_agents.catalog import load_model_policy
from mobinet_agents.decision_function import find_input_parameters, is_module
from mobinet_agents.function_policies import ObservationPolicy, RowPolicy
from mobinet_agents.networks.model import Model
from mobinet_env import FEATURE_SETS, InputError, Policy
from mobinet_env.features.joined import Features, load_features
from mobinet_env.files import write_output


def as_policy(
    model: Any, features: Features | None = None, candidates: int | None = None, copies: int | None = None
) -> Policy:
    """Return a policy that takes the best actions of `model`. No decision's rows can influence another's.

    Args:
        model: An SB3 model, a `Model`, a `Policy`, or a function or torch module. The last two take `(rows)`,
            `(rows, mask)` or `(rows, mask, edges)`, as docs/algorithms.md describes.
        features: The columns of a row, as in the environments. The default is "paper"; for an SB3 model, those of its
            environment, or else the set that has its width.
        candidates: K. A function of one argument then gets flat observations, and one with a mask gets K rows.
        copies: The tokens of a new packet, for a function that scores multi-copy actions.
    """
    is_sb3_model = hasattr(model, "predict") and hasattr(model, "observation_space")
    if copies is not None and (is_sb3_model or isinstance(model, Policy | Model)):
        raise InputError(f"copies={copies} applies only to a function or a module, not to {type(model).__name__}")
    if isinstance(model, Policy):
        return model
    if isinstance(model, Model):
        return load_model_policy(model.kind)(model=model)  # type: ignore[call-arg]
    if is_sb3_model:
        from mobinet_agents.sb3.scoring import Sb3Policy

        policy = Sb3Policy(model, features)
        if policy.scorer is None:
            return policy
        output = "scores" if hasattr(policy.network, "q_net") else "logits"
        return _convert_module(policy.scorer, policy.chosen_features, policy.copies, output)
    if not callable(model) or isinstance(model, type):
        raise InputError(f"a policy must be a Policy, an SB3 model, a torch module or a function, not {model!r}")
    features = "paper" if features is None else features
    if is_module(model):
        if candidates is None:
            return _convert_module(model, features, copies, "scores")
        model = copy.deepcopy(model).cpu().eval()
    is_flat = candidates is not None and not find_input_parameters(model)
    return (ObservationPolicy if is_flat else RowPolicy)(model, features, candidates, copies)


def save_model(model: Any, path: str | Path, features: str | None = None, *, overwrite: bool = False) -> None:
    """Write a shared-row network as a safetensors file, which `mobinet run --policy FILE` takes.

    Args:
        model: An SB3 model with a `Row` policy, a `RowNetwork`, or an `nn.Sequential` of linear layers and ReLUs.
        path: The file. Its name ends in `.safetensors`.
        features: The name of the feature set, as in `as_policy`.
        overwrite: Also replace a file that MobiNet did not write.
    """
    loaded = getattr(as_policy(model, features), "loaded", None)
    if not isinstance(loaded, Model):
        raise InputError("only a ReLU network on rows of a named feature set can be saved; score others as module:name")
    if Path(path).suffix != ".safetensors":
        raise InputError(f"{path}: a model's name must end in .safetensors")
    with write_output(path, overwrite=overwrite) as temporary_path:
        loaded.save(temporary_path)


def _convert_module(module: Any, features: Features, copies: int | None, output: str) -> Policy:
    """Return a compiled policy if `module` is a ReLU network on a built-in feature set, else a `RowPolicy`.

    `output` says what the module's values mean, so that fine-tuning never takes logits for Q-values.
    """
    from mobinet_agents.networks.rows import extract_relu_layers

    module, feature_set = copy.deepcopy(module).cpu().eval(), load_features(features)
    layers = extract_relu_layers(module, len(feature_set.columns))
    if layers and not copies and FEATURE_SETS.get(feature_set.name) == feature_set:
        return as_policy(Model("q", feature_set.name, feature_set.columns, layers, provenance={"output": output}))
    return RowPolicy(module, feature_set, copies=copies)
