"""Operators that hold subgraphs."""

from __future__ import annotations

from opgraft._core.errors import ArgumentError, UnsupportedError
from opgraft._import.onnx import flow
from opgraft._import.onnx.table import Ints, Subgraph, rule
from opgraft._import.onnx.tensors import Tensor, np


@rule("If")
def _if(condition: Tensor, *, then_branch: Subgraph, else_branch: Subgraph) -> list[Tensor]:
    """Exporters ask about shapes, in branches that give different ranks. Those are settled here."""
    if condition.expected is None:
        return flow.choice(condition, then_branch, else_branch)
    return then_branch() if condition.constant().item() else else_branch()


@rule("Scan")
def _scan(
    *inputs: Tensor,
    opset: int,
    body: Subgraph,
    num_scan_inputs: int,
    scan_input_axes: Ints = (),
    scan_input_directions: Ints = (),
    scan_output_axes: Ints = (),
    scan_output_directions: Ints = (),
) -> list[Tensor]:
    if opset < 9:
        raise UnsupportedError("version 8 of this operator is not supported")
    if not 0 < num_scan_inputs <= len(inputs):
        raise ArgumentError(f"num_scan_inputs cannot be {num_scan_inputs}")
    count = len(inputs) - num_scan_inputs

    def step(*given: Tensor) -> list[Tensor]:
        results = body(*given[num_scan_inputs:], *given[:num_scan_inputs])
        return [*results[count:], *results[:count]]

    ways = _ways(num_scan_inputs, scan_input_axes, scan_input_directions)
    sequences = [
        np.moveaxis(x, axis, 0)[::turn]
        for x, (axis, turn) in zip(inputs[count:], ways, strict=True)
    ]
    results = flow.scan(step, sequences, inputs[:count])
    stacked, last = results[: len(results) - count], results[len(results) - count :]
    ways = _ways(len(stacked), scan_output_axes, scan_output_directions)
    turned = [
        np.moveaxis(x[::turn], 0, axis) for x, (axis, turn) in zip(stacked, ways, strict=True)
    ]
    return [*last, *turned]


def _ways(count: int, axes: Ints, directions: Ints) -> list[tuple[int, int]]:
    """For each sequence, its axis and the step along it."""
    if not set(directions) <= {0, 1}:
        raise ArgumentError(f"the directions cannot be {directions}")
    turns = [1 - 2 * direction for direction in directions or [0] * count]
    return list(zip(axes or [0] * count, turns, strict=True))
