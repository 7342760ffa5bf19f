"""Making an op of a function that calls SciPy."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy

from opgraft._core.op import Gradient, Op
from opgraft._core.process.forks import uses_blas
from opgraft._core.types import Tensor, type_of
from opgraft._ops.batching import broadcasting

Kernel = Callable[..., Tensor]


def by_scipy(infer: Callable[..., Any] | None, **fields: Any) -> Callable[[Kernel], Op]:
    """Define an op by its kernel."""
    return lambda kernel: Op(
        f"scipy.{kernel.__name__}", uses_blas(kernel), infer, opaque="it is SciPy's own", **fields
    )


def on_stacks(
    infer: Any, gradient: Gradient | None = None, *, multiple: bool = False, rank: int = 2
) -> Callable[[Kernel], Op]:
    """Define an op on stacks, which broadcast, by a kernel for operands of `rank` axes."""

    def define(kernel: Kernel) -> Op:
        @functools.wraps(kernel)
        def each(*operands: Tensor, **attrs: Any) -> Tensor:
            if all(x.ndim == rank for x in operands):
                return kernel(*operands, **attrs)
            stack = numpy.broadcast_shapes(*(x.shape[:-rank] for x in operands))
            kinds = infer(*map(type_of, operands), **attrs)
            results = [numpy.empty(x.shape, x.dtype) for x in (kinds if multiple else [kinds])]
            spread = [numpy.broadcast_to(x, (*stack, *x.shape[-rank:])) for x in operands]
            for place in numpy.ndindex(stack):
                parts = kernel(*[x[place] for x in spread], **attrs)
                for result, part in zip(results, parts if multiple else [parts], strict=True):
                    result[place] = part
            return results if multiple else results[0]

        return by_scipy(infer, gradient=gradient, multiple=multiple, batch=broadcasting)(each)

    return define


def variant_of(op: Op) -> Callable[[Kernel], Op]:
    """Define one of linear algebra's ops again, with another kernel."""
    return on_stacks(op.infer, op.gradient, multiple=op.multiple)
