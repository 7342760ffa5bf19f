# Written by tests/stubs from the table of operators. Do not edit.
# fmt: off
# ruff: noqa
from typing import Any
from opgraft._core.device import Device
from opgraft._interface.arrays import ndarray
from opgraft._stubs.likes import ArrayLike, DTypeLike, Flag, Ints, Out

from opgraft._interface.runtime import seed as seed
def bernoulli(prob: ArrayLike | None = None, logit: ArrayLike | None = None, size: Ints | None = None, dtype: DTypeLike = None, device: Device | None = None, *, ctx: Device | None = None, out: Out = None, name: str | None = None) -> ndarray:
    """Ones with probability `prob`, or `sigmoid(logit)`, and otherwise zeros."""
def categorical(data: ArrayLike, shape: Ints | None = None, get_prob: Flag = False, dtype: DTypeLike = None, *, out: Out = None, name: str | None = None) -> Any:
    """Classes drawn by the weights on the last axis; with `get_prob`, also their logarithms."""
def multinomial(n: ArrayLike, p: ArrayLike, shape: Ints | None = None, dtype: DTypeLike = None, device: Device | None = None, *, ctx: Device | None = None, out: Out = None, name: str | None = None) -> ndarray:
    """How often each class comes up in `n` trials, which MXNet 2.0 calls `multinomial`."""
def normal_n(loc: ArrayLike = 0.0, scale: ArrayLike = 1.0, batch_shape: Ints | None = None, dtype: DTypeLike = None, device: Device | None = None, *, ctx: Device | None = None, out: Out = None, name: str | None = None) -> ndarray:
    """Normal draws, in `batch_shape` followed by the shape of the parameters."""
def uniform_n(low: ArrayLike = 0.0, high: ArrayLike = 1.0, batch_shape: Ints | None = None, dtype: DTypeLike = None, device: Device | None = None, *, ctx: Device | None = None, out: Out = None, name: str | None = None) -> ndarray:
    """Uniform draws, in `batch_shape` followed by the shape of the parameters."""
