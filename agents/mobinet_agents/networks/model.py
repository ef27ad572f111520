"""A trained network with its feature specification and provenance."""

import functools
import importlib.util
import itertools
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from mobinet_agents.networks.archive import compute_checksum, read_archive, write_archive
from mobinet_env.compiled.arrays import Array
from mobinet_env.errors import InputError
from mobinet_env.features import get_feature_set

FORMAT_VERSION = 1
WEIGHTS_DIRECTORY = Path(__file__).parents[1] / "weights"  # The default models of the learned policies.
_REPRODUCTIONS_PACKAGE = "mobinet_experiments"  # Its reproduce/weights has the models that only reproductions use.
Layers = tuple[tuple[Array, Array], ...]  # (weight [out, in], bias [out]), with ReLUs in between.


@dataclass(frozen=True, eq=False)
class Model:
    """A multilayer perceptron that maps one row of features to one number."""

    kind: str  # "q": a candidate's score. "delay": the logarithm of its cost to go. "spray": that, and a head.
    features: str  # The feature set's name.
    columns: tuple[str, ...]  # The inputs, by name: all of the feature set's, or some.
    layers: Layers
    extras: dict[str, Array] = field(default_factory=dict)  # Further parameters of the policy.
    provenance: dict[str, Any] = field(default_factory=dict)  # The command, seed and version of its training.

    @property
    def digest(self) -> str:
        """The SHA-256 of the weights and the input columns."""
        return compute_checksum(self._get_arrays(), {"columns": self.columns})

    @property
    def has_q_values(self) -> bool:
        """Whether the output is known to be a Q-value. An imported network's may be logits or advantages."""
        return self.kind == "q" and ("recipe" in self.provenance or self.provenance.get("output") == "q-values")

    def get_full_width_layers(self, all_columns: tuple[str, ...] | None = None) -> Layers:
        """Return the layers with the inputs `all_columns`, by default the feature set's. Unused inputs weigh 0."""
        all_columns = all_columns or get_feature_set(self.features).columns
        weight, bias = self.layers[0]
        padded = np.zeros((len(weight), len(all_columns)), np.float32)
        padded[:, [all_columns.index(column) for column in self.columns]] = weight
        return ((padded, bias), *self.layers[1:])

    def save(self, path: Path) -> None:
        """Write the model to `path` atomically, replacing any file there."""
        features = {
            "name": self.features,
            "version": get_feature_set(self.features).version,
            "columns": self.columns,
        }
        metadata = {"kind": self.kind, "features": features, "provenance": self.provenance}
        write_archive(path, "model", FORMAT_VERSION, self._get_arrays(), metadata)

    def _get_arrays(self) -> dict[str, Array]:
        arrays = {f"extra.{name}": array for name, array in self.extras.items()}
        for index, (weight, bias) in enumerate(self.layers):
            arrays |= {f"layer.{index}.weight": weight, f"layer.{index}.bias": bias}
        return arrays


def list_shipped_models() -> list[str]:
    """Return the names that `load_model` accepts in place of a path."""
    return sorted(_find_shipped_paths())


@functools.cache
def _find_shipped_paths() -> dict[str, Path]:
    """Return each shipped model's file. The reproductions' package is located, and never imported."""
    spec = importlib.util.find_spec(_REPRODUCTIONS_PACKAGE)
    package_directories = (spec and spec.submodule_search_locations) or []
    directories = [*(Path(directory, "reproduce", "weights") for directory in package_directories), WEIGHTS_DIRECTORY]
    return {path.stem: path for directory in directories for path in directory.glob("*.safetensors")}


def load_model(source: str | Path | Model, kind: str | None = None) -> Model:
    """Load a model.

    Args:
        source: A file, a training's output directory, a shipped model's name, or a `Model`.
        kind: The `Model.kind` that is required, if any.
    """
    model = source if isinstance(source, Model) else _read_model(_resolve_path(source))
    if kind not in (None, model.kind):
        raise InputError(f"{source}: expected a {kind!r} model, found a {model.kind!r} model")
    return model


def _resolve_path(source: str | Path) -> Path:
    if isinstance(source, str) and source in _find_shipped_paths():
        return _find_shipped_paths()[source]
    return Path(source, "model.safetensors") if Path(source).is_dir() else Path(source)


def _read_model(path: Path) -> Model:
    arrays, metadata = read_archive(path, "model", FORMAT_VERSION)
    stored, features = metadata["features"], get_feature_set(metadata["features"]["name"])
    if stored["version"] != features.version or not set(stored["columns"]) <= set(features.columns):
        raise InputError(f"{path} was trained on version {stored['version']} of the {features.name!r} features")
    names = itertools.takewhile(lambda name: f"{name}.bias" in arrays, map("layer.{}".format, itertools.count()))
    layers = tuple((arrays[f"{name}.weight"], arrays[f"{name}.bias"]) for name in names)
    widths = [len(stored["columns"]), *(len(bias) for _, bias in layers)]
    if widths[-1] != 1 or [weight.shape for weight, _ in layers] != list(zip(widths[1:], widths, strict=False)):
        raise InputError(f"{path} is damaged: the shapes of its layers do not match")
    if not all(np.isfinite(array).all() for array in arrays.values()):
        raise InputError(f"{path} is damaged: some weights are not finite")
    extras = {name.removeprefix("extra."): array for name, array in arrays.items() if name.startswith("extra.")}
    return Model(metadata["kind"], features.name, tuple(stored["columns"]), layers, extras, metadata["provenance"])
