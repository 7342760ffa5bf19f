"""Random numbers. Only drawing a key has an effect; everything else is a function of its key."""

from __future__ import annotations

import itertools
import math
import os
from typing import Any

import numpy

from opgraft._core.array import Array, apply
from opgraft._core.device import UNPLACED, Device
from opgraft._core.dim import is_at_least
from opgraft._core.op import ZERO, ZERO_GRADIENT, composite, primitive
from opgraft._core.types import FLOAT32, FLOAT64, INT64, UINT32, DType, Shape, Tensor, TensorType
from opgraft._ops.create import iota
from opgraft._ops.elementwise import cast
from opgraft._ops.samples import integers, positive
from opgraft._ops.shape import narrow, reshape

_KEY = TensorType((4,), UINT32)
_A_KEY = integers(4, high=2**32, dtype="uint32")


class Keys:
    """What the keys that follow from one seed are made of."""

    def __init__(self, seed: int) -> None:
        self.seed, self._serials = seed, itertools.count()

    def __next__(self) -> tuple[int, int]:
        return self.seed, next(self._serials)


class _Stream:
    """The process's sequence of keys."""

    def __init__(self) -> None:
        self.restart(int.from_bytes(os.urandom(16)))

    def restart(self, seed: int) -> None:
        self.keys = Keys(seed)


stream = _Stream()
seed = stream.restart


@primitive(infer=lambda: _KEY, effects=True, gpu_kernel=None)
def draw_key() -> Tensor:
    from hashlib import blake2b

    digest = blake2b(repr(next(stream.keys)).encode(), digest_size=16).digest()
    return numpy.frombuffer(digest, "<u4").astype(UINT32)


def new_key(device: Device = UNPLACED) -> Array:
    return apply(draw_key, (), {}, device)


def generator(key: Tensor) -> Any:
    return numpy.random.Generator(numpy.random.SFC64(key))


def _as_asked(*_operands: TensorType, shape: Shape, dtype: DType, **_attrs: Any) -> TensorType:
    return TensorType(shape, dtype)


@primitive(infer=_as_asked, gradient=ZERO_GRADIENT)
def standard(key: Tensor, *, family: str, shape: Shape, dtype: DType) -> Tensor:
    """Draws from a distribution without parameters; `family` is a method of NumPy's generator."""
    draws = getattr(generator(key), family)(shape, dtype=FLOAT64 if dtype == FLOAT64 else FLOAT32)
    return narrowed(numpy.asarray(draws), family, dtype)


def narrowed(draws: Tensor, family: str, dtype: DType) -> Tensor:
    draws = draws.astype(dtype, copy=False)
    if family == "random" and dtype.itemsize < FLOAT32.itemsize:  # Rounding may have reached 1.
        return numpy.minimum(draws, numpy.nextafter(dtype.type(1), dtype.type(0)))
    return draws


standard.sample(_A_KEY, family="standard_normal", shape=(3, 4), dtype=FLOAT32)


@primitive(infer=_as_asked)
def sample(key: Tensor, *parameters: Tensor, family: str, shape: Shape, dtype: DType) -> Tensor:
    """Draws from a distribution with parameters, through which no gradient is known."""
    return numpy.asarray(getattr(generator(key), family)(*parameters, size=shape)).astype(dtype)


sample.sample(_A_KEY, positive(4), family="poisson", shape=(3, 4), dtype=FLOAT32)


@composite()
def random_bits(key: Tensor, *, shape: Shape) -> Tensor:
    """32 bits for each element, hashed from its position, so that a mask fuses with its use."""
    size = math.prod(shape)
    positions = reshape(iota.beside(key, length=size), shape=shape or (1,))
    return reshape(hashed(key, positions, is_short=is_at_least(2**32, size)), shape=shape)


def hashed(key: Tensor, positions: Tensor, *, is_short: bool) -> Tensor:
    """`is_short` says that 32 bits hold the positions. The multipliers are MurmurHash3's."""
    first, second = (narrow(key, axis=0, start=i, length=1) for i in range(2))
    if not is_short:
        second = second + cast(positions >> 32, dtype=UINT32) * 0xCC9E2D51
    bits = cast(positions, dtype=UINT32) + first
    bits = (bits ^ (bits >> 16)) * 0x85EBCA6B
    bits = ((bits ^ (bits >> 13)) + second) * 0xC2B2AE35
    bits = (bits ^ (bits >> 16)) * 0x85EBCA6B
    return bits ^ (bits >> 15)


random_bits.derive(ZERO)
random_bits.sample(_A_KEY, shape=(3, 21))


@primitive(multiple=True, gradient=ZERO_GRADIENT, gpu_kernel=None)
def distinct_log_uniform(key: Tensor, *, shape: Shape, limit: int) -> list[Tensor]:
    """Rows of distinct log-uniform integers below `limit`, and how many draws each row took."""
    source, (rows, count) = generator(key), shape
    found, trials = numpy.zeros(shape, INT64), numpy.zeros(rows, INT64)
    for row in range(rows if count else 0):
        draws = firsts = numpy.zeros(0, INT64)
        while len(firsts) < count:
            more = numpy.expm1(source.random(count + len(draws)) * math.log1p(limit))
            draws = numpy.concatenate([draws, numpy.minimum(more.astype(INT64), limit - 1)])
            firsts = numpy.sort(numpy.unique(draws, return_index=True)[1])[:count]
        found[row], trials[row] = draws[firsts], firsts[-1] + 1
    return [found, trials]


@distinct_log_uniform.infers
def _(_key: TensorType, *, shape: Shape, limit: int) -> list[TensorType]:
    return [TensorType(shape, INT64), TensorType(shape[:1], INT64)]


distinct_log_uniform.sample(_A_KEY, shape=(2, 5), limit=9)
