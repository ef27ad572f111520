"""The compiled forward pass. A row's score never depends on which rows are scored with it."""

import numpy as np

from mobinet_agents.networks.model import Layers
from mobinet_env.compiled.arrays import Array, Ints, LongTable, SingleCube, Singles, SingleTable, allocate_aligned
from mobinet_env.compiled.hooks import Hooks, call_hooks
from mobinet_env.compiled.kernel import kernel, routine
from mobinet_env.compiled.simd import broadcast_scalar, load_vector, merge_vectors, multiply_add, store_vector
from mobinet_env.compiled.struct import Struct

BLOCK_SIZE = 32  # Rows that go through the layers together.
_PANEL_SIZE = 32  # Outputs computed together: two vectors.
_OFFSET, _INPUTS, _OUTPUTS = range(3)


class Network(Struct):
    """Weights, and buffers for one block of rows. Inputs that a group of rows shares are multiplied once."""

    weights: Singles  # For each stage and panel, [input, 32].
    biases: SingleTable  # [stage, output]
    stages: LongTable  # Stage 0 is the first layer's shared inputs, stage 1 its others, then the later layers.
    shared_inputs: SingleTable  # [block row, shared input]
    shared_index: Ints  # [block row] each row's index into `shared_inputs`.
    specific_inputs: SingleTable  # [block row, other input]
    shared_sums: SingleTable
    hidden: SingleCube  # [2, block row, output]
    stage_index: Ints  # [block row] the current stage, as an index into `biases`.
    scores: Singles  # [block row]
    shared_count: int = 0
    row_count: int = 0


class Scorer(Struct):
    """A network behind a hook, so that its code is compiled once for all the policies that call it."""

    network: Network
    forward: Hooks

    def set_layers(self, layers: Layers) -> None:
        """Replace the weights by others of the same shape."""
        packed = _pack_network(layers, self.network.shared_inputs.shape[1])
        self.network.weights[:], self.network.biases[:] = packed.weights, packed.biases

    def __call__(self, rows: Array) -> Array:
        """Return the [row] scores of [row, input] rows."""
        rows, shared = np.asarray(rows, np.float32), self.network.shared_inputs.shape[1]
        return self.score_groups(rows[:, :shared], rows[:, shared:], np.arange(len(rows) + 1))

    def score_groups(self, shared_inputs: Array, specific_inputs: Array, start: Array) -> Array:
        """Return the [row] scores of groups of rows.

        Args:
            shared_inputs: [group, shared input]
            specific_inputs: [row, other input]
            start: [group + 1]. Group g has the rows from `start[g]` to before `start[g + 1]`.
        """
        widths = (self.network.shared_inputs.shape[1], self.network.specific_inputs.shape[1])
        if (shared_inputs.shape, specific_inputs.shape) != ((len(start) - 1, widths[0]), (start[-1], widths[1])):
            raise ValueError(
                f"expected {widths} inputs, found shapes {shared_inputs.shape} and {specific_inputs.shape}"
            )
        out = np.empty(len(specific_inputs), np.float32)
        shared_inputs, specific_inputs = (
            np.require(part, np.float32, ["C", "W"]) for part in (shared_inputs, specific_inputs)
        )
        _score_groups(self, shared_inputs, specific_inputs, start.astype(np.int32), out)
        return out


def create_scorer(layers: Layers, shared: int = 0) -> Scorer:
    """Return a scorer for `layers`, whose first `shared` inputs are the same in all rows of a group."""
    scorer = Scorer(network=_pack_network(layers, shared), forward=Hooks())
    scorer.forward.add(_run_forward_pass, scorer.network, Network)
    return scorer


def _pack_network(layers: Layers, shared: int) -> Network:
    (first, bias), *later_layers = layers
    stage_layers = [(first[:, :shared], bias), (first[:, shared:], bias), *later_layers]
    width = max(len(bias) + -len(bias) % _PANEL_SIZE for _, bias in stage_layers)
    biases, stages, panels = allocate_aligned((len(stage_layers), width), np.float32), [], list[Array]()
    for stage, (weight, bias) in enumerate(stage_layers):
        weight = np.pad(weight, ((0, -len(weight) % _PANEL_SIZE), (0, 0)))
        stages.append((sum(map(len, panels)), weight.shape[1], len(weight)))
        panels.append(
            weight.reshape(len(weight) // _PANEL_SIZE, _PANEL_SIZE, weight.shape[1]).transpose(0, 2, 1).ravel()
        )
        biases[stage, : len(bias)] = bias
    weights = allocate_aligned((sum(map(len, panels)),), np.float32)
    weights[:] = np.concatenate(panels)
    weights[np.abs(weights) < 1e-20] = 0  # Dead units decay to denormal numbers, which are very slow.
    return Network(
        weights=weights,
        biases=biases,
        stages=np.array(stages),
        shared_inputs=allocate_aligned((BLOCK_SIZE, shared), np.float32),
        shared_index=np.zeros(BLOCK_SIZE, np.int32),
        specific_inputs=allocate_aligned((BLOCK_SIZE, first.shape[1] - shared), np.float32),
        shared_sums=allocate_aligned((BLOCK_SIZE, width), np.float32),
        hidden=allocate_aligned((2, BLOCK_SIZE, width), np.float32),
        stage_index=np.zeros(BLOCK_SIZE, np.int32),
        scores=np.zeros(BLOCK_SIZE, np.float32),
    )


@routine
def score_block(scorer: Scorer, rows: int) -> Singles:
    """Score the first `rows` of `network.specific_inputs`, for a network with no shared inputs."""
    scorer.network.shared_count, scorer.network.row_count = 1, rows
    call_hooks(scorer.forward, scorer.network)
    return scorer.network.scores


@routine
def score_row_groups(
    scorer: Scorer,
    shared_inputs: SingleTable,
    specific_inputs: SingleTable,
    start: Ints,
    has_whole_rows: bool,
    out: Singles,
) -> None:
    """As `Scorer.score_groups`, from row `start[0]`. With `has_whole_rows`, both tables are one [row, input]."""
    network, shared, decision = scorer.network, scorer.network.shared_inputs.shape[1], 0
    for first in range(start[0], start[-1], BLOCK_SIZE):
        network.shared_count, network.row_count = 0, min(BLOCK_SIZE, start[-1] - first)
        for index in range(network.row_count):
            row = first + index
            while row >= start[decision + 1]:
                decision += 1
            if index == 0 or row == start[decision]:
                for column in range(shared):
                    network.shared_inputs[network.shared_count, column] = shared_inputs[
                        row if has_whole_rows else decision, column
                    ]
                network.shared_count += 1
            network.shared_index[index] = network.shared_count - 1
            source = specific_inputs[row, shared * has_whole_rows :]
            for column in range(network.specific_inputs.shape[1]):
                network.specific_inputs[index, column] = source[column]
        call_hooks(scorer.forward, network)
        for index in range(network.row_count):
            out[first - start[0] + index] = network.scores[index]


@kernel
def _score_groups(
    scorer: Scorer, shared_inputs: SingleTable, specific_inputs: SingleTable, start: Ints, out: Singles
) -> None:
    score_row_groups(scorer, shared_inputs, specific_inputs, start, False, out)


@kernel
def _run_forward_pass(network: Network, _: Network) -> None:
    last = len(network.stages) - 1
    for stage in range(last + 1):
        inputs, base, base_index = network.hidden[1 - stage % 2], network.biases, network.stage_index
        out, rows, floor = network.hidden[stage % 2], network.row_count, 0.0 if stage < last else -np.inf
        for row in range(BLOCK_SIZE):
            network.stage_index[row] = stage
        if stage == 0:
            inputs, out, rows, floor = network.shared_inputs, network.shared_sums, network.shared_count, -np.inf
        elif stage == 1:
            inputs, base, base_index = network.specific_inputs, network.shared_sums, network.shared_index
        _multiply_layer(network, stage, inputs, base, base_index, floor, out, rows)
    for row in range(network.row_count):
        network.scores[row] = network.hidden[last % 2, row, 0]


@routine
def _multiply_layer(
    network: Network, stage: int, x: SingleTable, base: SingleTable, base_index: Ints, floor: float, out: SingleTable,
    rows: int,
) -> None:  # fmt: skip
    """out = max(floor, base + x @ weights), four rows by two vectors at a time, all in registers."""
    weights, inputs, width = network.weights, network.stages[stage, _INPUTS], out.shape[1]
    floor_vector = broadcast_scalar(out, floor)
    for column in range(0, network.stages[stage, _OUTPUTS], _PANEL_SIZE):
        panel = network.stages[stage, _OFFSET] + column * inputs
        for row in range(0, rows, 4):
            a, b = base_index[row] * width + column, base_index[row + 1] * width + column
            c, d = base_index[row + 2] * width + column, base_index[row + 3] * width + column
            a0, a1, b0, b1 = (
                load_vector(base, a),
                load_vector(base, a + 16),
                load_vector(base, b),
                load_vector(base, b + 16),
            )
            c0, c1, d0, d1 = (
                load_vector(base, c),
                load_vector(base, c + 16),
                load_vector(base, d),
                load_vector(base, d + 16),
            )
            for k in range(inputs):
                w0, w1 = (
                    load_vector(weights, panel + k * _PANEL_SIZE),
                    load_vector(weights, panel + k * _PANEL_SIZE + 16),
                )
                xa, xb = broadcast_scalar(x, x[row, k]), broadcast_scalar(x, x[row + 1, k])
                xc, xd = broadcast_scalar(x, x[row + 2, k]), broadcast_scalar(x, x[row + 3, k])
                a0, a1 = multiply_add(xa, w0, a0), multiply_add(xa, w1, a1)
                b0, b1 = multiply_add(xb, w0, b0), multiply_add(xb, w1, b1)
                c0, c1 = multiply_add(xc, w0, c0), multiply_add(xc, w1, c1)
                d0, d1 = multiply_add(xd, w0, d0), multiply_add(xd, w1, d1)
            position = row * width + column
            for offset, low, high in ((0, a0, a1), (width, b0, b1), (2 * width, c0, c1), (3 * width, d0, d1)):
                store_vector(out, position + offset, merge_vectors(low, floor_vector))
                store_vector(out, position + offset + 16, merge_vectors(high, floor_vector))
