"""MXNet's checkers for blocks and optimizers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from numpy.typing import ArrayLike, DTypeLike

from opgraft import autograd, random
from opgraft._core.types import Shape
from opgraft._interface.base_array import BaseArray
from opgraft.gluon import HybridBlock
from opgraft.optimizer._base import Optimizer
from opgraft.test_utils._compare import assert_almost_equal, compare_ndarray_tuple
from opgraft.test_utils._inputs import rand_ndarray
from opgraft.test_utils._trial import repeatable


def check_gluon_hybridize_consistency(
    net_builder: Callable[[], HybridBlock],
    data_l: Sequence[BaseArray],
    numpy_func: Callable[..., ArrayLike] | None = None,
    test_grad: bool = True,
    rtol: float = 1e-4,
    atol: float = 1e-4,
) -> None:
    """Assert that a block's output and input gradients are the same eagerly and hybridized.

    `numpy_func`, if given, computes the expected output from NumPy inputs.
    """

    def results(net: HybridBlock) -> list[BaseArray]:
        inputs = [x.copy() for x in data_l]
        for x in inputs if test_grad else ():
            x.attach_grad()
        with autograd.record() if test_grad else autograd.pause():
            output = repeatable(net, *inputs)
        if test_grad:
            autograd.backward(output)
        return [output, *(x.grad for x in inputs)]

    net = net_builder()
    if net.collect_params():
        net.initialize()
    net(*[x.copy() for x in data_l])  # Deferred parameters draw their random numbers now.
    net.hybridize(False)
    eager = results(net)
    if numpy_func is not None:
        assert_almost_equal(eager[0], numpy_func(*[x.asnumpy() for x in data_l]), rtol, atol)
    net.hybridize()
    for _call in "tracing", "replaying":
        compare_ndarray_tuple(results(net), eager, rtol, atol)


def compare_optimizer(
    opt1: Optimizer,
    opt2: Optimizer,
    shape: Shape | Sequence[Shape] | None = None,
    dtype: DTypeLike = "float32",
    w_stype: str = "default",
    g_stype: str = "default",
    rtol: float = 1e-4,
    atol: float = 1e-5,
    compare_states: bool = True,
    ntensors: int = 1,
    *,
    shapes: Sequence[Shape] | None = None,
    noise_seed: int | None = None,
) -> None:
    """Assert that two optimizers take the same step: `opt1` on dense arrays, `opt2` as stored.

    `shape` may be a list of shapes, which MXNet 2.0 calls `shapes`. With `noise_seed`, both
    draw the same random numbers.
    """
    given: Any = shapes or shape or ()
    is_several = all(isinstance(each, tuple | list) for each in given)
    for index, each in enumerate(given if is_several else [given] * ntensors):
        weight, grad = (
            rand_ndarray(each, w_stype, 1, dtype),
            rand_ndarray(each, g_stype, None, dtype),
        )
        dense = weight.tostype("default").copy(), grad.tostype("default").copy()
        outcomes = []
        for optimizer, (w, g) in (opt1, dense), (opt2, (weight, grad)):
            state = optimizer.create_state_multi_precision(index, w)
            if noise_seed is not None:
                random.seed(noise_seed)
            optimizer.update_multi_precision(index, w, g, state)
            outcomes.append((w, state if compare_states else None))
        compare_ndarray_tuple(outcomes[0], outcomes[1], rtol, atol)


def compare_optimizer_noise_seeded(
    opt1: Optimizer,
    opt2: Optimizer,
    shapes: Shape | Sequence[Shape],
    dtype: DTypeLike,
    noise_seed: int,
    *args: Any,
    **kwargs: Any,
) -> None:
    """`compare_optimizer`, for optimizers that draw random numbers."""
    compare_optimizer(opt1, opt2, shapes, dtype, *args, noise_seed=noise_seed, **kwargs)
