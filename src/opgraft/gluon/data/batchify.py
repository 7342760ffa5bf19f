"""Ways to turn a list of samples into a batch, for a `DataLoader`'s `batchify_fn`."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy
from numpy.typing import ArrayLike, DTypeLike

from opgraft._arrays.handle import Handle
from opgraft._arrays.host import adopted, values_of
from opgraft._arrays.mode import mode
from opgraft._core.errors import ArgumentError, KindError
from opgraft._interface.base_array import BaseArray
from opgraft._operators.lookup import function_at

__all__ = ["Append", "AsList", "Group", "Pad", "Stack"]

_stack = function_at("nd.stack")


class Stack:
    """Stacks samples of one shape along a new first axis, and tuples of them field by field.

    Here and below `use_shared_mem` changes nothing, since workers send batches through pipes.
    """

    def __init__(self, use_shared_mem: bool = False) -> None:
        pass

    def __call__(self, data: Sequence[Any]) -> Any:
        if isinstance(data[0], tuple):
            return [self(field) for field in _fields(data)]
        if isinstance(data[0], Handle):
            batch = _stack(*data)
            return batch.as_np_ndarray() if mode.array else batch
        try:
            return adopted(numpy.array(data))
        except ValueError as error:
            raise ArgumentError(
                f"cannot stack these samples; if their shapes differ, give a batchify_fn such as "
                f"batchify.Pad() ({error})"
            ) from None


class Pad:
    """Stacks samples, each axis padded with `val` to the longest or a multiple of `round_to`."""

    def __init__(
        self,
        val: float | None = None,
        dtype: DTypeLike | None = None,
        round_to: int | None = None,
        use_shared_mem: bool = False,
    ) -> None:
        if val is None:
            warnings.warn("Pad was given no val, so it pads with 0", stacklevel=2)
        self._val, self._dtype, self._round_to = val or 0, dtype, round_to or 1

    def __call__(self, data: Sequence[ArrayLike]) -> BaseArray:
        if isinstance(data[0], tuple):
            raise KindError("Pad takes one field; for several use Group(Pad(), Pad(), ...)")
        samples = [values_of(sample) for sample in data]
        if len({sample.ndim for sample in samples}) != 1:
            raise ArgumentError("Pad needs samples with the same number of axes")
        longest = numpy.max([sample.shape for sample in samples], axis=0)
        shape = -(longest // -self._round_to) * self._round_to
        dtype = self._dtype or numpy.result_type(*{x.dtype for x in samples if x.size} or samples)
        batch = numpy.full((len(samples), *shape), self._val, dtype)
        for row, sample in enumerate(samples):
            batch[row : row + 1][tuple(slice(length) for length in (1, *sample.shape))] = sample
        return adopted(batch)


class Append:
    """Keeps samples as a list of arrays, with `expand` each with a new axis at `batch_axis`."""

    def __init__(
        self, expand: bool = True, batch_axis: int = 0, use_shared_mem: bool = False
    ) -> None:
        self._new_axes = (batch_axis,) if expand else ()

    def __call__(self, data: Sequence[ArrayLike]) -> list[BaseArray]:
        return [adopted(numpy.expand_dims(values_of(x), self._new_axes).copy()) for x in data]


class Group:
    """Applies one function to each field of the samples."""

    def __init__(self, fn: Any, *args: Callable[..., Any]) -> None:
        self._functions = (*fn, *args) if isinstance(fn, list | tuple) else (fn, *args)
        if not all(map(callable, self._functions)):
            raise KindError("Group takes functions, or one list of them")

    def __call__(self, data: Sequence[Any]) -> tuple[Any, ...]:
        fields, count = _fields(data), len(self._functions)
        if len(fields) != count:
            raise ArgumentError(f"Group has {count} functions for samples of {len(fields)} fields")
        return tuple(fn(field) for fn, field in zip(self._functions, fields, strict=True))


class AsList:
    """Keeps samples, such as strings, as they are."""

    def __call__(self, data: Sequence[object]) -> list[object]:
        return list(data)


def _fields(samples: Sequence[Any]) -> list[list[Any]]:
    if len(counts := set(map(len, samples))) != 1:
        raise ArgumentError(f"samples must have the same number of fields, not {sorted(counts)}")
    return [list(field) for field in zip(*samples, strict=True)]
