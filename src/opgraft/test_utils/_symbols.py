"""MXNet's checkers for symbols."""

from __future__ import annotations

import time
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy
from numpy.typing import ArrayLike, DTypeLike

from opgraft import ndarray
from opgraft._arrays.promotion import is_scipy_sparse
from opgraft._core.device import Device
from opgraft._core.errors import ArgumentError
from opgraft._core.types import FLOAT64, Shape
from opgraft._interface.base_array import BaseArray
from opgraft._interface.symbol import Symbol
from opgraft._symbol.composition import ordered
from opgraft._symbol.executor import Executor
from opgraft.test_utils._compare import (
    Tolerance,
    assert_almost_equal,
    default_numeric_eps,
    on_host,
)
from opgraft.test_utils._trial import repeatable

Arrays = Sequence["ArrayLike"] | Mapping[str, "ArrayLike"]  # In the symbol's order, or by name.
Requests = str | Sequence[str] | Mapping[str, str]
_WARM_UP = 5  # Runs, by the end of which a graph is compiled.


def simple_forward(
    sym: Symbol, ctx: Device | None = None, is_train: bool = False, **inputs: ArrayLike
) -> numpy.ndarray | list[numpy.ndarray]:
    """The symbol's output on NumPy arrays, or a list of its outputs."""
    arrays = {name: ndarray.array(values, ctx) for name, values in inputs.items()}
    outputs = [out.asnumpy() for out in sym.bind(ctx, arrays).forward(is_train)]
    return outputs[0] if len(outputs) == 1 else outputs


def check_symbolic_forward(
    sym: Symbol,
    location: Arrays,
    expected: Arrays,
    rtol: Tolerance = None,
    atol: Tolerance = None,
    aux_states: Arrays | None = None,
    ctx: Device | None = None,
    equal_nan: bool = False,
    dtype: DTypeLike = numpy.float32,
) -> list[BaseArray]:
    """Assert that the symbol gives the `expected` outputs at `location`, and return them.

    NumPy inputs are converted to `dtype`; "asnumpy" leaves each as it is.
    """
    outputs = _bound(sym, location, aux_states, ctx, dtype).forward(is_train=False)
    names = sym.list_outputs()
    wanted = [expected[n] for n in names] if isinstance(expected, Mapping) else list(expected)
    if len(wanted) > len(outputs) or not wanted:
        raise ArgumentError(f"there are {len(wanted)} expected arrays for the outputs {names}")
    for name, one, other in zip(names, wanted, outputs, strict=False):
        assert_almost_equal(one, other, rtol, atol, (f"expected {name}", name), equal_nan)
    return outputs


def check_symbolic_backward(
    sym: Symbol,
    location: Arrays,
    out_grads: Arrays | None,
    expected: Arrays,
    rtol: Tolerance = None,
    atol: Tolerance = None,
    aux_states: Arrays | None = None,
    grad_req: Requests = "write",
    ctx: Device | None = None,
    grad_stypes: Mapping[str, str] | None = None,
    equal_nan: bool = False,
    dtype: DTypeLike = numpy.float32,
) -> dict[str, BaseArray]:
    """Assert that backward writes, adds or leaves the `expected` gradients; return them by name."""
    arguments = _arrays(sym.list_arguments(), location, ctx, dtype)
    wanted = _by_name(list(arguments), expected)
    requests = _requests(list(arguments), grad_req)
    grads = {name: _noise(arguments[name], (grad_stypes or {}).get(name)) for name in wanted}
    before = {name: grad.asnumpy() for name, grad in grads.items()}
    executor = _bound(sym, arguments, aux_states, ctx, dtype, grads, requests)
    executor.forward(is_train=True)
    if isinstance(out_grads, Mapping):
        out_grads = [out_grads[name] for name in sym.list_outputs()]
    is_listed = isinstance(out_grads, list | tuple)
    executor.backward([_array(x, ctx, dtype) for x in out_grads or ()] if is_listed else out_grads)
    for name, values in wanted.items():
        _assert_delivered(
            name, on_host(values), grads[name], before[name], requests[name], rtol, atol, equal_nan
        )
    return grads


def check_numeric_gradient(
    sym: Symbol,
    location: Arrays,
    aux_states: Arrays | None = None,
    numeric_eps: float | None = None,
    rtol: Tolerance = None,
    atol: Tolerance = None,
    grad_nodes: Collection[str] | None = None,
    use_forward_train: bool = True,
    ctx: Device | None = None,
    grad_stype_dict: Mapping[str, str] | None = None,
    dtype: DTypeLike = numpy.float32,
) -> None:
    """Assert that the symbol's gradients match finite differences.

    `grad_nodes` names the arguments to check, or maps them to a grad_req; by default all.
    """
    arguments = _arrays(sym.list_arguments(), location, ctx, dtype)
    states = _arrays(sym.list_auxiliary_states(), aux_states or (), ctx, dtype)
    if not isinstance(grad_nodes, Mapping):
        floats = (name for name, x in arguments.items() if numpy.dtype(x.dtype).kind == "f")
        grad_nodes = dict.fromkeys(floats if grad_nodes is None else grad_nodes, "write")
    grads = {n: _noise(arguments[n], (grad_stype_dict or {}).get(n)) for n in grad_nodes}
    before = {name: grad.asnumpy() for name, grad in grads.items()}
    executor = _bound(sym, _copies(arguments), _copies(states), ctx, dtype, grads, grad_nodes)
    outputs = repeatable(executor.forward, use_forward_train)
    heads = [numpy.random.uniform(0.1, 1.1, out.shape).astype(out.dtype) for out in outputs]
    executor.backward(heads, is_train=use_forward_train)

    # Single precision would drown the differences in rounding, so it is the last resort.
    try:
        probe = _bound(sym, _doubled(arguments), _doubled(states), ctx, dtype)
        is_precise = all(x.dtype != numpy.float32 for x in repeatable(probe.forward, False))
    except Exception:
        is_precise = False
    if not is_precise:
        probe = _bound(sym, _copies(arguments), _copies(states), ctx, dtype)
    for name, grad in grads.items():
        own_dtype = FLOAT64 if is_precise else numpy.dtype(grad.dtype)
        step = numeric_eps or default_numeric_eps()[own_dtype]
        slopes = _slopes(probe, name, states, heads, step, use_forward_train).astype(grad.dtype)
        _assert_delivered(name, slopes, grad, before[name], grad_nodes[name], rtol, atol, False)


def numeric_grad(
    executor: Executor,
    location: Mapping[str, ArrayLike],
    aux_states: Mapping[str, ArrayLike] | None = None,
    eps: float = 1e-4,
    use_forward_train: bool = True,
    dtype: DTypeLike = numpy.float32,
) -> dict[str, numpy.ndarray]:
    """The gradients of the sum of the first output, by central differences `eps` wide."""
    executor.copy_params_from(location)
    return {
        name: _slopes(executor, name, aux_states or {}, [1], eps, use_forward_train).astype(dtype)
        for name in location
    }


def check_consistency(
    sym: Symbol | Sequence[Symbol],
    ctx_list: Sequence[Mapping[str, Any]],
    scale: float = 1.0,
    grad_req: str = "write",
    arg_params: Mapping[str, ArrayLike] | None = None,
    aux_params: Mapping[str, ArrayLike] | None = None,
    rtol: Tolerance = None,
    atol: Tolerance = None,
    raise_on_err: bool = True,
    ground_truth: Mapping[str, ArrayLike] | None = None,
    equal_nan: bool = False,
    use_uniform: bool = False,
    rand_type: DTypeLike = numpy.float64,
) -> dict[str, ArrayLike]:
    """Assert that a symbol, or each of a list, agrees with itself when bound in different ways.

    Each of `ctx_list` holds the keywords of a `simple_bind`. The outputs and gradients of the most
    precise are the truth, unless that is given; it is returned by name.
    """
    symbols = sym if isinstance(sym, Sequence) else [sym] * len(ctx_list)
    pairs = zip(symbols, ctx_list, strict=True)
    executors = [each.simple_bind(grad_req=grad_req, **keywords) for each, keywords in pairs]

    def drawn(shape: Shape) -> numpy.ndarray:
        uniform, normal = numpy.random.uniform, numpy.random.normal
        values = uniform(-scale, scale, shape) if use_uniform else normal(0, scale, shape)
        return values.astype(rand_type)

    values = {
        **{name: drawn(x.shape) for name, x in executors[0].arg_dict.items()},
        **dict.fromkeys(executors[0].aux_dict, 0),
        **(arg_params or {}),
        **(aux_params or {}),
    }
    heads: list[numpy.ndarray] = []
    results = []
    for executor in executors:
        for name, array in (executor.arg_dict | executor.aux_dict).items():
            array[...] = values[name]
        outputs = repeatable(executor.forward, grad_req != "null")
        results.append(dict(zip(symbols[0].list_outputs(), outputs, strict=True)))
        if grad_req != "null":
            heads = heads or [numpy.random.normal(size=out.shape) for out in outputs]
            executor.backward(heads)
            results[-1] |= executor.grad_dict
    truth = ground_truth or max(results, key=lambda r: next(iter(r.values()))._array.dtype.itemsize)
    for position, result in enumerate(results):
        for name, array in result.items():
            names = (f"{name} in binding {position}", "truth")
            try:
                assert_almost_equal(array, truth[name], rtol, atol, names, equal_nan)
            except AssertionError as error:
                if raise_on_err:
                    raise
                print(error)
    return dict(truth)


def check_speed(
    sym: Symbol,
    location: Mapping[str, numpy.ndarray] | None = None,
    ctx: Device | None = None,
    N: int = 20,
    grad_req: Requests | None = None,
    typ: str = "whole",
    **kwargs: Any,
) -> float:
    """The seconds that one run takes: "forward", or with backward "whole". Keywords are shapes."""
    if typ not in ("whole", "forward"):
        raise ArgumentError(f"typ must be 'whole' or 'forward', not {typ!r}")
    shapes = kwargs if location is None else {name: x.shape for name, x in location.items()}
    executor = sym.simple_bind(ctx, grad_req=grad_req or "write", **shapes)
    drawn = {name: numpy.random.normal(size=x.shape) for name, x in executor.arg_dict.items()}
    executor.copy_params_from(drawn | dict(location or {}))

    def seconds(runs: int) -> float:
        start = time.perf_counter()
        for _ in range(runs):
            outputs = executor.forward(is_train=typ == "whole")
            if typ == "whole":
                executor.backward(outputs)
        return (time.perf_counter() - start) / runs

    seconds(_WARM_UP)
    return seconds(N)


def same_symbol_structure(sym1: Symbol, sym2: Symbol) -> bool:
    """Whether two symbols apply the same operators in the same order."""
    first, second = (
        [node.operator and node.operator.name for node in ordered(each._ports)]
        for each in (sym1, sym2)
    )
    return first == second


def _slopes(
    executor: Executor,
    name: str,
    states: Mapping[str, ArrayLike],
    heads: Sequence[ArrayLike],
    eps: float,
    is_train: bool,
) -> numpy.ndarray:
    """The gradient, for one argument, of the outputs weighted by `heads`."""
    array = executor.arg_dict[name]
    at = array.asnumpy()

    def outputs(values: numpy.ndarray) -> list[numpy.ndarray]:
        executor.copy_params_from({name: values}, states)
        return [out.asnumpy().astype(FLOAT64) for out in repeatable(executor.forward, is_train)]

    slopes = numpy.zeros(at.shape)
    for place in numpy.ndindex(at.shape) if at.dtype.kind == "f" else ():
        ahead, behind = at.copy(), at.copy()
        ahead[place] += eps / 2
        behind[place] -= eps / 2
        moves = zip(heads, outputs(ahead), outputs(behind), strict=False)
        rise = sum((head * (new - old)).sum() for head, new, old in moves)
        slopes[place] = rise / float(ahead[place] - behind[place])
    executor.copy_params_from({name: at}, states)
    return slopes


def _assert_delivered(
    name: str,
    expected: ArrayLike,
    grad: BaseArray,
    before: numpy.ndarray,
    request: str,
    rtol: Tolerance,
    atol: Tolerance,
    equal_nan: bool,
) -> None:
    found = grad.asnumpy() - before if request == "add" else grad
    names = (f"expected gradient of {name}", "backward")
    assert_almost_equal(
        before if request == "null" else expected, found, rtol, atol, names, equal_nan
    )


def _bound(
    sym: Symbol,
    location: Arrays,
    aux_states: Arrays | None,
    ctx: Device | None,
    dtype: DTypeLike,
    grads: Mapping[str, BaseArray] | None = None,
    requests: Requests = "null",
) -> Executor:
    arguments = _arrays(sym.list_arguments(), location, ctx, dtype)
    states = _arrays(sym.list_auxiliary_states(), aux_states or (), ctx, dtype)
    return sym.bind(ctx, arguments, grads, requests, states)


def _arrays(
    names: Sequence[str], given: Arrays, ctx: Device | None, dtype: DTypeLike
) -> dict[str, BaseArray]:
    named = _by_name(names, given)
    if named.keys() != set(names):
        raise ArgumentError(f"the symbol needs arrays for {list(names)}, not for {list(named)}")
    return {name: _array(named[name], ctx, dtype) for name in names}


def _array(values: Any, ctx: Device | None, dtype: DTypeLike) -> BaseArray:
    if isinstance(values, BaseArray):
        return values
    values = values if is_scipy_sparse(values) else numpy.asarray(values)
    is_kept = isinstance(dtype, str) and dtype == "asnumpy"
    return ndarray.array(values, ctx, values.dtype if is_kept else dtype)


def _by_name(names: Sequence[str], given: Any) -> dict[str, Any]:
    return dict(given) if isinstance(given, Mapping) else dict(zip(names, given, strict=False))


def _requests(names: Sequence[str], given: Requests) -> dict[str, str]:
    if isinstance(given, str):
        return dict.fromkeys(names, given)
    return dict.fromkeys(names, "null") | _by_name(names, given)


def _noise(like: BaseArray, stype: str | None) -> BaseArray:
    """Something for backward to overwrite, add to or leave."""
    values = numpy.random.normal(0, 0.01, like.shape)
    return _array(values, like.device, like.dtype).tostype(stype or "default")


def _copies(arrays: Mapping[str, BaseArray]) -> dict[str, BaseArray]:
    return {name: array.copy() for name, array in arrays.items()}


def _doubled(arrays: Mapping[str, BaseArray]) -> dict[str, BaseArray]:
    floats = {name: x for name, x in arrays.items() if numpy.dtype(x.dtype).kind == "f"}
    return _copies(arrays) | {name: x.astype(FLOAT64) for name, x in floats.items()}
