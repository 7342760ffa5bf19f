"""Asking a library what an operator takes and gives."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from ctypes import POINTER, c_int, c_uint
from typing import Any, Protocol

from opgraft._core.dim import is_static
from opgraft._core.errors import ArgumentError, KindError
from opgraft._core.types import STYPE_CODES, DType, Shape, TensorType
from opgraft._graft.native.v11.abi import DTYPES, array, dtype_code, ragged, string_map
from opgraft._graft.native.v11.registry import Definition

_STYPES = list(STYPE_CODES)
_UNKNOWN = -1
_LONGEST = 2**32 - 1


class Signature(Protocol):
    """What is known about a call before it runs."""

    input_count: int
    output_count: int
    mutated: Sequence[int]

    def input_shapes(self, known: Sequence[Shape | None]) -> Sequence[Shape | None]: ...

    def result_types(self, given: Sequence[TensorType]) -> list[TensorType]: ...


class Declared:
    """The signature that an operator's own functions give."""

    def __init__(self, definition: Definition, attributes: Mapping[str, str]) -> None:
        self._definition, self._library = definition, definition.library
        self._attributes = string_map(attributes)
        inputs, outputs = c_int(_UNKNOWN), c_int(_UNKNOWN)
        self._ask("parsing the attributes", "_opCallParseAttrs", definition.parse, inputs, outputs)
        self.input_count, self.output_count = inputs.value, outputs.value
        if self.input_count < 0 or self.output_count < 1:
            raise ArgumentError(f"it declares {inputs.value} inputs and {outputs.value} outputs")
        self.mutated: Sequence[int] = self._mutated() if definition.mutate else ()

    def input_shapes(self, known: Sequence[Shape | None]) -> Sequence[Shape | None]:
        if None not in known or known[0] is None:
            return known
        if not all(is_static(*shape) for shape in known if shape):
            return known
        try:
            filled, _ = self._shapes([shape or () for shape in known])
        except ArgumentError:  # Most libraries need every shape, and say so.
            return known
        pairs = zip(known, filled, strict=True)
        return [(new or None) if old is None else old for old, new in pairs]

    def result_types(self, given: Sequence[TensorType]) -> list[TensorType]:
        dtypes = self._dtypes([dtype_code(each.dtype) for each in given])
        stypes = self.storage([each.stype for each in given], self.output_count)
        shapes = [each.shape for each in given]
        expected, results = self._shapes(shapes)
        _require_same("shape", shapes, expected)
        return [TensorType(*each) for each in zip(results, dtypes, stypes, strict=True)]

    def storage(self, given: Sequence[str], count: int) -> list[str]:
        """The storage of `count` results. Backward has no rule of its own, and uses this one."""
        if self._definition.infer_stype is None:
            require_dense(given)
            return ["default"] * count
        rule, codes = self._definition.infer_stype, [STYPE_CODES[stype] for stype in given]
        expected, results = self._codes("storage", "_opCallInferSType", rule, codes, count)
        if not all(_UNKNOWN <= code < len(_STYPES) for code in (*expected, *results)):
            raise KindError(f"it infers unknown storage types, {expected} to {results}")
        _require_same("storage", given, [_STYPES[max(code, 0)] for code in expected])
        return [_STYPES[max(code, 0)] for code in results]

    def _dtypes(self, codes: list[int]) -> list[DType]:
        rule = self._definition.infer_type
        expected, results = self._codes("type", "_opCallInferType", rule, codes, self.output_count)
        if not all(0 <= code < len(DTYPES) for code in (*expected, *results)):
            raise KindError(f"it infers unknown dtypes, {expected} to {results}")
        _require_same("dtype", [DTYPES[c] for c in codes], [DTYPES[c] for c in expected])
        return [DTYPES[code] for code in results]

    def _codes(
        self, what: str, wrapper: str, rule: int | None, codes: list[int], count: int
    ) -> tuple[list[int], list[int]]:
        inputs, outputs = array(c_int, codes), array(c_int, [_UNKNOWN] * count)
        arguments = (rule, *self._attributes, inputs, len(inputs), outputs, count)
        self._library.require(f"{what} inference", KindError, wrapper, *arguments)
        return list(inputs), list(outputs)

    def _shapes(self, shapes: Sequence[Shape]) -> tuple[list[Shape], list[Shape]]:
        if any(length > _LONGEST for shape in shapes for length in shape):
            raise ArgumentError(f"an MXNet library cannot take an axis longer than {_LONGEST}")
        inputs, outputs = ((POINTER(POINTER(c_uint))(), POINTER(c_int)()) for _ in range(2))
        self._ask(
            "shape inference",
            "_opCallInferShape",
            self._definition.infer_shape,
            *(*ragged(c_uint, shapes), len(shapes), *inputs, *outputs, self.output_count),
        )
        return self._taken(*inputs, len(shapes)), self._taken(*outputs, self.output_count)

    def _taken(self, pointers: Any, ranks: Any, count: int) -> list[Shape]:
        shapes = [tuple(pointers[i][: ranks[i]]) for i in range(count)]
        self._library.free_all(pointers, count)
        self._library.free(ranks)
        return shapes

    def _mutated(self) -> list[int]:
        pointer, count, rule = POINTER(c_int)(), c_int(), self._definition.mutate
        self._ask("listing the mutated inputs", "_opCallMutateInputs", rule, pointer, count)
        positions = sorted(set(pointer[: count.value]))
        self._library.free(pointer)
        if not all(0 <= position < self.input_count for position in positions):
            raise ArgumentError(f"it mutates inputs {positions}, but has {self.input_count}")
        return positions

    def _ask(self, stage: str, wrapper: str, rule: int | None, *arguments: object) -> None:
        self._library.require(stage, ArgumentError, wrapper, rule, *self._attributes, *arguments)


def require_dense(stypes: Sequence[str]) -> None:
    if any(stype != "default" for stype in stypes):
        raise KindError("it takes only dense arrays; convert sparse ones with tostype('default')")


def _require_same(what: str, given: Sequence[object], expected: Sequence[object]) -> None:
    """A rule answers by overwriting its inputs' entries, and the kernel then relies on them."""
    for position, (actual, wanted) in enumerate(zip(given, expected, strict=True)):
        if actual != wanted:
            kind = ArgumentError if what == "shape" else KindError
            raise kind(f"input {position} must have {what} {wanted}, not {actual}")
