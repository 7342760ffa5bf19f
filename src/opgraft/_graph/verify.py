"""What must be true of a graph after every pass. A failure is a fault in opgraft."""

from __future__ import annotations

from collections.abc import Sequence

from opgraft._core.dim import may_equal
from opgraft._core.errors import describe
from opgraft._core.op import Operand
from opgraft._core.size import TracedSize
from opgraft._core.types import leaves
from opgraft._graph.ir import CONSTANT, INPUT, Graph, Node, Value


class InvalidGraphError(AssertionError):
    """A pass broke one of the rules below."""


def verify(graph: Graph) -> None:
    """The graph can be run from its inputs alone, node by node, with its effects in order."""
    known = set(graph.inputs)
    for node in graph.nodes:
        _require(node.op is not INPUT, f"{describe(node.output)} is used and is no input")
        _require(known.issuperset(node.needs), f"{node.op} comes before a value that it needs")
        is_plain = not any(
            type(leaf) is TracedSize or isinstance(leaf, Operand) for leaf in leaves(node.attrs)
        )
        _require(is_plain or node.op is CONSTANT, f"{node.op} has a traced thing for an attribute")
        known.update(node.outputs)
    _require(all(node.op.effects for node in graph.effects), "a pure node is among the effects")
    serials = [node.serial for node in graph.effects]
    _require(serials == sorted(set(serials)), "the effects are repeated or out of order")


def verify_types(old: Sequence[Value], new: Sequence[Value]) -> None:
    """Each new value can take the place of the old one."""
    _require(len(old) == len(new), f"{len(old)} values became {len(new)}")
    for before, after in zip(old, new, strict=True):
        is_alike = _fits(before, after) and before.stype == after.stype
        _require(is_alike, f"{describe(before)} of {before.node.op} became {describe(after)}")


def verify_gradients(values: Sequence[Value], grads: Sequence[object]) -> None:
    """Each gradient has the shape and dtype of its value."""
    for value, grad in zip(values, grads, strict=True):
        if isinstance(grad, Value):
            _require(_fits(value, grad), f"{describe(value)} has the gradient {describe(grad)}")


def verify_steps(graph: Graph, steps: Sequence[Node | Graph]) -> None:
    """Taking the steps in turn computes the graph's outputs, and has its effects."""
    known, effects = set(graph.inputs), []
    for step in steps:
        if isinstance(step, Graph):
            verify(step)
        needs, nodes = (
            (step.inputs, step.nodes) if isinstance(step, Graph) else (step.needs, [step])
        )
        _require(known.issuperset(needs), "a step comes before a value that it needs")
        known.update(step.outputs)
        effects += [node for node in nodes if node.op.effects]
    _require(known.issuperset(graph.outputs), "no step computes one of the outputs")
    expected = [node for node in graph.nodes if node.op.effects]
    _require(effects == expected, "the steps drop, repeat or reorder effects")


def _fits(one: Value, other: Value) -> bool:
    is_same_kind = (one.ndim, one.dtype) == (other.ndim, other.dtype)
    return is_same_kind and all(map(may_equal, one.shape, other.shape))


def _require(condition: bool, fault: str) -> None:
    if not condition:
        raise InvalidGraphError(fault)
