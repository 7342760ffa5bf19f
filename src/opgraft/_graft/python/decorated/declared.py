"""What the author of an operator has promised about its results."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from opgraft._core.array import Array
from opgraft._core.errors import ArgumentError, describe
from opgraft._core.size import TracedSize
from opgraft._core.storage import DENSE, stype_of
from opgraft._core.types import DYNAMIC, FLOAT32, DType, Shape, Tensor, TensorType, as_dtype, leaves
from opgraft._graft.python.decorated.arguments import Arguments, filled
from opgraft._graft.python.sizes import as_lengths, conforms, follow_sizes

Declaration = Callable[[Arguments], Any] | None


@dataclass(frozen=True)
class Declared:
    """Each rule gets the arguments, with that property of an array in place of the array."""

    count: Callable[[Arguments], int] | None = None
    shape: Declaration = None
    dtype: Declaration = None
    stype: Declaration = None

    def check(
        self, template: Arguments, inputs: Sequence[Tensor], outputs: Sequence[Tensor]
    ) -> None:
        """Raise unless `outputs` are as promised."""
        count = len(outputs)
        if self.count is not None and (promised := self.count(template)) != count:
            raise ArgumentError(f"it declares {promised} outputs and returned {count}")
        shapes = self.shapes(template, inputs, count)
        dtypes, stypes = self.dtypes(template, inputs, count), self.stypes(template, inputs, count)
        for position, out in enumerate(outputs):
            expected = TensorType(
                shapes[position] if shapes else out.shape,
                dtypes[position] if dtypes else out.dtype,
                stypes[position] if stypes else stype_of(out),
            )
            if not conforms(out, expected):
                raise ArgumentError(
                    f"it declares output {position} as {describe(expected)} and returned "
                    f"{describe(out)}; correct the declaration or the function"
                )

    def types(
        self,
        template: Arguments,
        inputs: Sequence[TensorType],
        count: int,
        seen: Sequence[TensorType] | None,
    ) -> list[TensorType] | None:
        """The outputs' types, if their shapes are declared. `seen` are those of a real call."""
        shapes = self.shapes(template, inputs, count)
        if shapes is None:
            return None
        if seen is not None:
            return [each._replace(shape=shape) for each, shape in zip(seen, shapes, strict=True)]
        dtypes = (
            self.dtypes(template, inputs, count) or [inputs[0].dtype if inputs else FLOAT32] * count
        )
        stypes = self.stypes(template, inputs, count) or [DENSE] * count
        return list(map(TensorType, shapes, dtypes, stypes))

    def fixes_shapes(self, template: Arguments, arrays: Sequence[Array]) -> bool:
        """Whether the outputs' shapes follow from the inputs' shapes alone."""
        if self.shape is None or any(type(leaf) is TracedSize for leaf in leaves(template)):
            return False
        answer = follow_sizes(self.shape, filled(template, [x.actual_shape for x in arrays]))
        return answer is not NotImplemented and DYNAMIC not in as_lengths(leaves(answer))

    def shapes(
        self, template: Arguments, inputs: Sequence[Tensor], count: int
    ) -> list[Shape] | None:
        if self.shape is None:
            return None
        answer = follow_sizes(self.shape, filled(template, [x.shape for x in inputs]))
        if answer is NotImplemented:
            return None
        is_several = _is_sequence(answer) and any(map(_is_sequence, answer))
        return [as_lengths(each) for each in _for_each("shape", answer, count, is_several)]

    def dtypes(
        self, template: Arguments, inputs: Sequence[Tensor], count: int
    ) -> list[DType] | None:
        if self.dtype is None:
            return None
        answer = self.dtype(filled(template, [x.dtype for x in inputs]))
        return list(map(as_dtype, _for_each("dtype", answer, count, _is_sequence(answer))))

    def stypes(self, template: Arguments, inputs: Sequence[Tensor], count: int) -> list[str] | None:
        if self.stype is None:
            return None
        answer = self.stype(filled(template, map(stype_of, inputs)))
        return _for_each("stype", answer, count, _is_sequence(answer))


def _for_each(what: str, answer: Any, count: int, is_several: bool) -> list[Any]:
    if is_several and len(answer) != count:
        raise ArgumentError(f"it declares a {what} for {len(answer)} outputs and has {count}")
    return list(answer) if is_several else [answer] * count


def _is_sequence(answer: object) -> bool:
    return isinstance(answer, tuple | list)
