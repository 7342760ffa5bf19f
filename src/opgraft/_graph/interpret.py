"""Running nodes on their NumPy kernels. This is the reference that native code must match."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any

from numpy import ndarray

from opgraft._core.array import contiguous, explain
from opgraft._core.device import HOST, Device, accelerator
from opgraft._core.dim import Dim, substitute
from opgraft._core.errors import MXNetError, describe, settle
from opgraft._core.op import Operand
from opgraft._core.storage import is_sparse, kernel_for
from opgraft._core.types import Attrs, leaves, map_leaves
from opgraft._graph.ir import CONSTANT, Node, Value, literal_or
from opgraft._graph.listing import Environment, Listing


class TypeChangedError(MXNetError):
    """An opaque op returned another rank, dtype or fixed length than when it was traced."""


def fetcher(values: Sequence[Value | int]) -> Callable[[Any], Sequence[Any]]:
    """A quick way to get some items. `itemgetter` gives no tuple for fewer than two."""
    if len(values) > 1:
        return operator.itemgetter(*values)
    return (lambda environment: (environment[values[0]],)) if values else lambda _environment: ()


def evaluate(size: Any, environment: Environment) -> Any:
    """The number that a `Dim` stands for in this run; anything else unchanged."""
    return substitute(size, lambda axis: environment[axis.value].shape[axis.axis])


class KernelStep:
    """Runs one node."""

    def __init__(self, node: Node, device: Device = HOST) -> None:
        self.node, self.needs, self.outputs = node, node.needs, node.outputs
        self._has_dims = not node.is_fixed and any(type(leaf) is Dim for leaf in leaves(node.attrs))
        self._fetch = fetcher(node.inputs)
        self._gives_dense = not any(map(is_sparse, node.outputs))
        is_dense = all(value.stype == "default" for value in node.inputs)
        if device._is_gpu:
            self._kernel = _gpu_kernel(node, device)
        else:
            self._kernel = node.op.kernel if is_dense else _sparse_kernel(node)
        is_fixed = all(value.is_fixed for value in node.outputs)
        self._is_checked = bool(node.op.opaque) and not (node.op.keeps_types and is_fixed)

    def run(self, environment: Environment) -> None:
        node, inputs = self.node, self._fetch(environment)
        attrs = node.attrs
        if self._has_dims:
            attrs = map_leaves(lambda leaf: evaluate(leaf, environment), attrs)
        try:
            result = self._kernel(*inputs, **attrs)
        except Exception as error:
            raise failure_of(node, error, inputs, attrs) from error.__cause__
        results = result if node.op.multiple else (result,)
        if self._is_checked:
            results = self._checked(results)
        environment.update(zip(node.outputs, results))  # noqa: B905

    def write(self, listing: Listing) -> None:
        if self._has_dims:
            listing.add(listing.running(self))
            return
        node, name, inputs = self.node, listing.name, listing.variables(self.node.inputs)
        call = f"{name(self._kernel)}({inputs}{f'**{name(node.attrs)}' if node.attrs else ''})"
        failure = f"{name(failure_of)}({name(node)}, error, ({inputs}), {name(node.attrs)})"
        outputs = f"[{listing.variables(node.outputs)}]"
        target = "results" if self._is_checked else outputs
        listing.add(
            f"try: {target} = {call if node.op.multiple else f'{call},'}",
            f"except Exception as error: raise {failure} from error.__cause__",
        )
        if self._is_checked:
            listing.add(f"{outputs} = {name(self._checked)}(results)", "del results")

    def _is_as_usual(self, results: Sequence[Any]) -> bool:
        for data, out in zip(results, self.outputs):  # noqa: B905
            if type(data) is not ndarray or data.shape != out.shape or data.dtype != out.dtype:
                return False
        return len(results) == len(self.outputs) and self._gives_dense

    def _checked(self, results: Sequence[Any]) -> Sequence[Any]:
        """Later nodes were specialised to these types, and native ones would misread others."""
        if self._is_as_usual(results):
            return results
        results, outputs = list(map(contiguous, results)), self.node.outputs
        if len(results) != len(outputs) or not all(map(_conforms, results, outputs)):
            got, traced = (", ".join(map(describe, each)) for each in (results, outputs))
            raise TypeChangedError(
                f"{self.node.op}, traced at {self.node.location}, returned {got} where it first "
                f"returned {traced}; a hybridized block needs the same ranks and dtypes each time"
            )
        return results


def failure_of(node: Node, error: Exception, inputs: Sequence[Any], attrs: Attrs) -> Exception:
    return settle(explain(error, node.op, inputs, attrs), f"in a graph, traced at {node.location}")


def run_again(
    nodes: Sequence[Node], outputs: Sequence[Value], environment: Environment, device: Device = HOST
) -> None:
    """Generated code only knows that it failed. Its nodes raise what eager code would."""
    own = dict(environment)
    for node in nodes:
        KernelStep(node, device).run(own)
    environment.update((value, own[value]) for value in outputs)


def _gpu_kernel(node: Node, device: Device) -> Callable[..., Any]:
    gpu = accelerator(device)

    def run(*inputs: Any, **attrs: Any) -> Any:
        return gpu.run(node.op, list(map(literal_or, node.inputs, inputs)), attrs, warns=False)

    if node.op is CONSTANT:
        data = run(**node.attrs)
        return lambda **_attrs: data
    return run


def _sparse_kernel(node: Node) -> Callable[..., Any]:
    """The kernel that type inference counted on. Any warning was given when it was traced."""
    kernel = kernel_for(node.op, [literal_or(value, value) for value in node.inputs], node.attrs)

    def run(*inputs: Any, **attrs: Any) -> Any:
        usable = (x.usable() if is_sparse(x) else x for x in inputs)
        return kernel(*map(literal_or, node.inputs, usable), **attrs)

    return run


def _conforms(data: Any, value: Value) -> bool:
    stype = data.stype if isinstance(data, Operand) else "default"  # type: ignore[attr-defined]
    if data.dtype != value.dtype or stype != value.stype:
        return False
    return data.shape == value.shape or (
        data.ndim == value.ndim
        and all(type(n) is Dim or n == m for n, m in zip(value.shape, data.shape, strict=True))
    )
