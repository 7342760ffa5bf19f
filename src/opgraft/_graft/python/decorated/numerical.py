"""Gradients by central differences, for a function that has no other."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy

from opgraft._arrays.likes import Raw
from opgraft._core.array import Array, device_of
from opgraft._core.device import HOST
from opgraft._core.device_data import on_host
from opgraft._core.errors import MissingGradientError, warn_of_host_copy
from opgraft._core.process.forks import uses_blas
from opgraft._core.pullback import array_of
from opgraft._core.storage import DENSE, stored_as, stype_of
from opgraft._core.types import DType
from opgraft._graft.python.decorated.arguments import Arguments, filled
from opgraft._graft.python.decorated.gradient import Request, UserGradient
from opgraft._ops.elementwise import astype

_FINAL = 'Finite differences give only the first; attach a gradient instead of grad="numerical".'


def numerical_gradient(name: str, forward: Callable[[Arguments], list[Array]]) -> UserGradient:
    def rule(request: Request) -> list[Array | None]:
        if device_of(request.inputs)._is_gpu:
            warn_of_host_copy(name)
        with HOST:
            differences = _Differences(name, forward, request)
            return [
                array_of(differences.gradient(position))
                if position in request.wanted and x.dtype.kind in "fc"
                else None
                for position, x in enumerate(request.inputs)
            ]

    return UserGradient(name, rule, False, _FINAL)


class _Differences:
    """Works in double precision, unless the function refuses it or computes in less anyway."""

    def __init__(
        self, name: str, forward: Callable[[Arguments], list[Array]], request: Request
    ) -> None:
        self.name, self.forward, self.template = name, forward, request.template
        self.heads = [stored_as(on_host(head.data), DENSE) for head in request.heads]
        given = [on_host(x.data) for x in request.inputs]
        self.inputs = [astype(x, _widened(x.dtype)) for x in given]
        try:
            outputs = self._outputs(self.inputs)
        except Exception:  # A fault that has another cause arises again.
            self.inputs = given
            outputs = self._outputs(self.inputs)
        inexact = [x.dtype for x in (*self.inputs, *outputs) if x.dtype.kind in "fc"]
        self.step = max((float(numpy.finfo(dtype).eps) for dtype in inexact), default=1) ** (1 / 3)
        # Near zero a step stays in proportion for as long as rounding allows, to stay in a domain.
        self.smallest_scale = min(1, self.step * 200)

    def gradient(self, position: int) -> numpy.ndarray:
        at = stored_as(self.inputs[position], DENSE)
        grad = numpy.zeros(at.shape, _widened(at.dtype))
        for place in numpy.ndindex(at.shape):
            step = self.step * max(abs(at[place]), self.smallest_scale)
            for unit in (1, 1j) if at.dtype.kind == "c" else (1,):
                ahead, behind = at.copy(), at.copy()
                ahead[place] += unit * step
                behind[place] -= unit * step
                rise = self._rise(self._moved(position, ahead), self._moved(position, behind))
                grad[place] += unit * rise / abs(ahead[place] - behind[place])
        return grad

    def _moved(self, position: int, values: Raw) -> list[numpy.ndarray]:
        inputs = list(self.inputs)
        inputs[position] = stored_as(values, stype_of(inputs[position]))
        outputs = self._outputs(inputs)
        if [out.shape for out in outputs] != [head.shape for head in self.heads]:
            raise MissingGradientError(
                f"{self.name} has no numerical gradient here: a small change of an input changes "
                "the shape of an output"
            )
        return outputs

    def _outputs(self, inputs: Sequence[Raw]) -> list[numpy.ndarray]:
        outputs = self.forward(filled(self.template, map(array_of, inputs)))
        return [stored_as(output.data, DENSE) for output in outputs]

    @uses_blas
    def _rise(self, ahead: Sequence[numpy.ndarray], behind: Sequence[numpy.ndarray]) -> float:
        """An element that stays as it was adds nothing, even if it is infinite or NaN."""
        rise = 0.0
        for head, new, old in zip(self.heads, ahead, behind, strict=True):
            if head.dtype.kind in "fc":
                has_moved = (new != old) & ~(numpy.isnan(new) & numpy.isnan(old))
                rise += numpy.vdot(head[has_moved], new[has_moved] - old[has_moved]).real
        return rise


def _widened(dtype: DType) -> DType:
    return numpy.promote_types(dtype, "float64") if dtype.kind in "fc" else dtype
