"""Constants, ranges and random arrays."""

from __future__ import annotations

import numpy

from opgraft._core.errors import ArgumentError
from opgraft._core.types import FLOAT32, INT64, DType
from opgraft._import.onnx.lengths import expected_of
from opgraft._import.onnx.table import Floats, Ints, Sizes, rule
from opgraft._import.onnx.tensors import Kind, Tensor, Values, call, draft, np, positions, stored


@rule("Constant")
def _constant(
    *,
    value: Values | None = None,
    value_float: float | None = None,
    value_floats: Floats | None = None,
    value_int: int | None = None,
    value_ints: Ints | None = None,
) -> Tensor:
    given = [] if value is None else [value]
    given += [numpy.array(x, FLOAT32) for x in (value_float, value_floats) if x is not None]
    given += [numpy.array(x, INT64) for x in (value_int, value_ints) if x is not None]
    if len(given) != 1:
        raise ArgumentError("it must have exactly one value")
    return stored(draft.get().stem, given[0], may_learn=False)


@rule("ConstantOfShape")
def _full(shape: Sizes, *, value: Values | None = None) -> Tensor:
    value = numpy.zeros(1, FLOAT32) if value is None else value
    return np.full(shape, value.item(), value.dtype.name)


@rule("Range")
def _range(start: Tensor, limit: Tensor, delta: Tensor, *, stash_type: DType = FLOAT32) -> Tensor:
    wide = numpy.promote_types(start.dtype, stash_type) if start.dtype.kind == "f" else INT64
    start, limit, delta = (np.reshape(x, ()).astype(wide) for x in (start, limit, delta))
    steps = np.ceil((limit - start) / delta) if wide.kind == "f" else -((start - limit) // delta)
    (count,) = np.maximum(steps.astype(INT64), 0).sizes()
    return start + positions(count).astype(wide) * delta


@rule("EyeLike")
def _eye_like(x: Tensor, *, k: int, dtype: DType | None = None) -> Tensor:
    rows, columns = x.shape
    return np.equal(positions(rows, 0, 2) + k, positions(columns)).astype(dtype or x.dtype)


def _drawn(law: str, first: float, second: float, shape: Sizes, dtype: DType) -> Tensor:
    if dtype.kind != "f" or min(expected_of(n) or 0 for n in (0, *shape)) < 0:
        raise ArgumentError("it draws floats, in a shape without negative lengths")
    kind = Kind(tuple(map(expected_of, shape)), dtype)
    return call(f"np.random.{law}", first, second, shape, dtype=dtype.name, gives=[kind])


@rule("RandomNormal")
def _normal(*, shape: Ints, dtype: DType, mean: float, scale: float) -> Tensor:
    return _drawn("normal", mean, scale, shape, dtype)


@rule("RandomNormalLike")
def _normal_like(x: Tensor, *, mean: float, scale: float, dtype: DType | None = None) -> Tensor:
    return _drawn("normal", mean, scale, x.shape, dtype or x.dtype)


@rule("RandomUniform")
def _uniform(*, shape: Ints, dtype: DType, low: float, high: float) -> Tensor:
    return _drawn("uniform", low, high, shape, dtype)


@rule("RandomUniformLike")
def _uniform_like(x: Tensor, *, low: float, high: float, dtype: DType | None = None) -> Tensor:
    return _drawn("uniform", low, high, x.shape, dtype or x.dtype)
