"""A policy as an ONNX file that carries the specification of its features, for running on a device."""

import contextlib
import io
import json
import logging
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from mobinet_agents.adapters import as_policy
from mobinet_agents.decision_function import is_module
from mobinet_agents.function_policies import RowPolicy
from mobinet_agents.motion.delays import MAX_LOG_DELAY
from mobinet_agents.motion.policy import (
    DEFERRAL_THRESHOLD,
    DEFERRAL_WEIGHT,
    FIXED_MARGIN_CAP,
    FIXED_MARGIN_WEIGHT,
    DrlMotion,
)
from mobinet_agents.networks.model import Layers, Model
from mobinet_env import InputError, __version__
from mobinet_env.errors import import_optional
from mobinet_env.features import get_feature_set
from mobinet_env.features.joined import Features
from mobinet_env.features.motion import COLUMNS
from mobinet_env.files import check_output, write_output

FORMAT_VERSION = 1
_OPSET, _IR_VERSION = 13, 7  # Old enough for the runtimes of small devices.
_EXAMPLE_ROWS = 5
_FILE_HEADER = b"\x08\x07\x12\x07mobinet"  # The protobuf fields `ir_version` and `producer_name`.


def export_onnx(
    model: Any, path: str | Path, features: Features | None = None, *, overwrite: bool = False
) -> dict[str, Any]:
    """Write anything that `as_policy` takes and that scores rows with a network. Returns the specification.

    The graph takes `features`, float32 [row, column] with the stay row first, for one decision. It gives each row's
    `scores`, and `choice`, the first row with the highest. For a module that takes edges, the graph also takes
    `edges`, float32 [row, row].

    Args:
        model: A learned policy, a `Model`, a torch module or an SB3 model.
        path: The output file, which ends in .onnx.
        features: As for `as_policy`.
        overwrite: Also replace a file that MobiNet did not write.
    """
    onnx, policy, path = import_optional("onnx", "onnx"), as_policy(model, features), Path(path)
    if path.suffix != ".onnx":
        raise InputError(f"{path}: the name must end in .onnx")
    check_output(path, overwrite=overwrite, headers=[_FILE_HEADER])
    if isinstance(policy, DrlMotion) and policy.beacons == "compact":
        raise InputError("beacons=compact has no export, since its rule reads more than rows of features; use a Device")
    loaded = getattr(policy, "loaded", None)
    if isinstance(loaded, Model) and loaded.kind != "spray":
        feature_set = get_feature_set(loaded.features)
        exported = _build_graph_from_layers(onnx, loaded.get_full_width_layers(), getattr(policy, "hop_cost", None))
        model_fields = {"kind": loaded.kind, "inputs_used": loaded.columns, "digest": loaded.digest}
    elif isinstance(policy, RowPolicy) and is_module(policy.function):
        feature_set, model_fields = policy.features, {"kind": "q", "inputs_used": policy.features.columns}
        exported = _build_graph_from_module(policy)
    else:
        raise InputError(f"{type(policy).__name__} has no network that scores one row at a time, so it has no export")
    feature_fields = {
        "name": feature_set.name,
        "version": feature_set.version,
        "columns": feature_set.columns,
        "bounds": feature_set.bounds,
    }
    specification = {"format": FORMAT_VERSION, "features": feature_fields, **model_fields}
    exported.producer_name, exported.producer_version = "mobinet", __version__
    onnx.helper.set_model_props(exported, {"mobinet": json.dumps(specification)})
    onnx.checker.check_model(exported)
    with write_output(path, overwrite=overwrite, headers=[_FILE_HEADER]) as temporary_path:
        onnx.save(exported, temporary_path)
    return specification


def _build_graph_from_layers(onnx: Any, layers: Layers, hop_cost: float | None) -> Any:
    """With a `hop_cost` the outputs are logarithms of delays, and the rule is that of `drl-motion`."""
    make_node, nodes, value = onnx.helper.make_node, [], "features"
    constants: dict[str, Any] = {"flat": np.array([-1], np.int64)}
    for index, (weight, bias) in enumerate(layers):
        if index:
            nodes.append(make_node("Relu", [value], [value := f"hidden_{index}"]))
        constants |= {f"weight_{index}": weight.astype(np.float32), f"bias_{index}": bias.astype(np.float32)}
        nodes.append(
            make_node("Gemm", [value, f"weight_{index}", f"bias_{index}"], [value := f"sum_{index}"], transB=1)
        )
    nodes.append(make_node("Reshape", [value, "flat"], ["scores" if hop_cost is None else "logarithms"]))
    if hop_cost is not None:
        numbers = {"zero": 0, "max_log_delay": MAX_LOG_DELAY, "hop_cost": hop_cost}
        numbers |= {
            "margin_cap": FIXED_MARGIN_CAP,
            "margin_weight": FIXED_MARGIN_WEIGHT,
            "deferral_threshold": DEFERRAL_THRESHOLD,
            "deferral_weight": DEFERRAL_WEIGHT,
        }
        constants |= {name: np.float32(number) for name, number in numbers.items()}
        constants |= {"first": np.int64(0), **{name: np.int64(COLUMNS.index(name)) for name in ("link_lasts", "stay")}}
        nodes += [
            make_node("Clip", ["logarithms", "zero", "max_log_delay"], ["clipped"]),
            make_node("Exp", ["clipped"], ["delays"]),
            make_node("Gather", ["delays", "first"], ["holder_delay"]),
            make_node("Gather", ["features", "link_lasts"], ["link_duration"], axis=1),
            make_node("Gather", ["features", "stay"], ["stays"], axis=1),
            make_node("Sub", ["holder_delay", "deferral_threshold"], ["excess"]),
            make_node("Relu", ["excess"], ["positive_excess"]),
            make_node("Mul", ["positive_excess", "deferral_weight"], ["max_deferral"]),
            make_node("Mul", ["max_deferral", "link_duration"], ["deferral"]),
            make_node("Min", ["holder_delay", "margin_cap"], ["capped"]),
            make_node("Mul", ["capped", "margin_weight"], ["fixed_margin"]),
            make_node("Sum", ["holder_delay", "fixed_margin", "deferral"], ["unscaled_margins"]),
            make_node("Mul", ["unscaled_margins", "hop_cost"], ["margins"]),
            make_node("Mul", ["margins", "stays"], ["stay_margins"]),
            make_node("Sub", ["stay_margins", "margins"], ["penalties"]),
            make_node("Sub", ["penalties", "delays"], ["scores"]),
        ]
    nodes.append(make_node("ArgMax", ["scores"], ["choice"], axis=0, keepdims=0))
    tensor, kinds = onnx.helper.make_tensor_value_info, onnx.TensorProto
    graph = onnx.helper.make_graph(
        nodes,
        "policy",
        [tensor("features", kinds.FLOAT, ["rows", layers[0][0].shape[1]])],
        [tensor("scores", kinds.FLOAT, ["rows"]), tensor("choice", kinds.INT64, [])],
        [onnx.numpy_helper.from_array(np.asarray(array), name) for name, array in constants.items()],
    )
    return onnx.helper.make_model(graph, ir_version=_IR_VERSION, opset_imports=[onnx.helper.make_opsetid("", _OPSET)])


def _build_graph_from_module(policy: RowPolicy) -> Any:
    """Export the module as `RowPolicy` calls it: on one decision, with no padding."""
    import torch

    if policy.copies or policy.candidates:
        raise InputError("a module with copies= or candidates= has no export; the graph scores any number of rows")
    parameters = policy.input_parameters

    class DecisionGraph(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.scorer: Any = policy.function

        def forward(self, rows: torch.Tensor, edges: torch.Tensor | None = None) -> tuple[torch.Tensor, torch.Tensor]:
            inputs = {"mask": torch.ones_like(rows[:, 0]) > 0, "edges": edges}
            keywords = {parameter: inputs[name][None] for name, parameter in parameters.items()}  # type: ignore[index]
            scores = self.scorer(rows[None] if parameters else rows, **keywords).reshape(-1)
            return scores, scores.argmax(0)

    import_optional("onnxscript", "onnx")  # Torch's exporter needs it.
    logging.getLogger("torch.onnx._internal.exporter._registration").setLevel(logging.ERROR)  # "No torchvision."
    rows_axis, width = torch.export.Dim.DYNAMIC, len(policy.features.columns)
    inputs = {"features": torch.zeros(_EXAMPLE_ROWS, width), "edges": torch.zeros(_EXAMPLE_ROWS, _EXAMPLE_ROWS)}
    axes = {"features": {0: rows_axis}, "edges": {0: rows_axis, 1: rows_axis}}
    names = ["features", "edges"] if "edges" in parameters else ["features"]
    try:
        # On failure torch prints the partial graph.
        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stderr(io.StringIO()):
            program: Any = torch.onnx.export(
                DecisionGraph().eval(),
                tuple(inputs[name] for name in names),
                input_names=names,
                output_names=["scores", "choice"],
                dynamic_shapes=tuple(axes[name] for name in names),
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().splitlines()[0]
        raise InputError(f"torch cannot export the module for a variable number of rows: {cause}") from error
    exported = program.model_proto
    if exported.graph.input[0].type.tensor_type.shape.dim[0].HasField("dim_value"):
        raise InputError("the module fixes the number of rows, for instance by len(rows); use rows.shape[0]")
    return exported
