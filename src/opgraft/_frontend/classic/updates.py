"""The optimizers' update rules, and the operators that apply one step of each.

A rule is a pure function from a weight, its gradient and its states to the new weight and states.
It works element by element, so a lazy update is the same rule on only the rows that a row-sparse
gradient stores. Its numbers are scalars or 0-d arrays.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from opgraft._core.array import Array
from opgraft._core.errors import ArgumentError, KindError
from opgraft._core.state import changed
from opgraft._core.storage import DENSE, stored_as
from opgraft._core.write import update, write
from opgraft._frontend.numeric.creation import copied
from opgraft._frontend.table import Nested, classic
from opgraft._ops.elementwise import astype, sqrt
from opgraft._ops.gather import take
from opgraft._ops.index import ALL, ARRAY, setitem
from opgraft._ops.nn import clip
from opgraft._ops.sparse.arithmetic import add_scaled
from opgraft._ops.sparse.formats import stored_indices, stored_values

Rule = Callable[..., Sequence[Array]]


def _clipped(grad: Array, numbers: dict[str, Any]) -> Array:
    return clip(grad, -numbers["limit"], numbers["limit"]) if "limit" in numbers else grad


def _decayed(grad: Array, weight: Array, numbers: dict[str, Any]) -> Array:
    return grad + numbers["decay"] * weight if "decay" in numbers else grad


# Each rule clips and decays in the order that MXNet 1.9's does.


def sgd(weight: Array, grad: Array, *states: Array, **n: Any) -> Sequence[Array]:
    grad = _decayed(_clipped(grad, n), weight, n)
    if not states:
        return [weight - n["lr"] * grad]
    velocity = n["momentum"] * states[0] - n["lr"] * grad
    return weight + velocity, velocity


def adam(weight: Array, grad: Array, *states: Array, **n: Any) -> Sequence[Array]:
    grad = _clipped(_decayed(grad, weight, n), n)
    mean = states[0] + n["rate1"] * (grad - states[0])
    square = states[1] + n["rate2"] * (grad * grad - states[1])
    return weight - n["lr"] * mean / (sqrt(square) + n["epsilon"]), mean, square


def adagrad(weight: Array, grad: Array, *states: Array, **n: Any) -> Sequence[Array]:
    grad = _clipped(grad, n)
    history = states[0] + grad * grad
    return weight - n["lr"] * _decayed(grad / sqrt(history + n["epsilon"]), weight, n), history


def gradient_numbers(rescale: float, limit: float | None, decay: float) -> dict[str, float]:
    """The numbers that every rule takes, less any that would do nothing."""
    numbers = {} if rescale == 1 else {"rescale": rescale}
    if limit is not None and limit >= 0:
        numbers["limit"] = limit
    if decay:
        numbers["decay"] = decay
    return numbers


def step(rule: Rule, arrays: Sequence[Array], numbers: dict[str, Any], *, lazy: bool) -> None:
    """Update a weight and its states in place. `arrays` has the gradient after the weight."""
    weight, grad, *states = arrays
    if any(array.actual_shape != weight.actual_shape for array in arrays):
        raise ArgumentError("the weight, its gradient and its states must have one shape")
    if weight.dtype.kind not in "fc":
        raise KindError(f"a weight of {weight.dtype} cannot be learnt; convert it with astype()")
    targets = weight, *states
    lazy = lazy and grad.stype == "row_sparse" and all(each.stype != "csr" for each in targets)
    is_plain = rule is sgd and not states and numbers.keys().isdisjoint(("limit", "decay"))
    if lazy and is_plain and weight.stype == DENSE:
        scale = -float(numbers["lr"] * numbers.get("rescale", 1))
        update(weight, add_scaled, astype(grad, weight.dtype), scale=scale)
    elif lazy:
        rows, key = stored_indices(grad, part="indices"), (ARRAY, *[ALL] * (weight.ndim - 1))
        olds = [take(each, rows, axis=0) for each in targets]
        for target, new in zip(targets, _ruled(rule, olds, stored_values(grad), numbers)):  # noqa: B905
            update(target, setitem, new, rows, key=key)
    else:
        olds = [stored_as(each, DENSE) for each in targets]
        for target, new in zip(targets, _ruled(rule, olds, stored_as(grad, DENSE), numbers)):  # noqa: B905
            write(target, new)


def _ruled(rule: Rule, olds: list[Array], grad: Array, numbers: dict[str, Any]) -> list[Array]:
    weight, *states = (astype(each, olds[0].dtype) for each in olds)
    grad = astype(grad, weight.dtype)
    if "rescale" in numbers:
        grad = grad * numbers["rescale"]
    news = rule(weight, grad, *states, **numbers)
    return [astype(new, old.dtype) for new, old in zip(news, olds, strict=True)]


def _stepped(rule: Rule, arrays: list[Array], out: Any, lazy: bool, **numbers: float) -> Array:
    """The new weight. It takes no copy of the old one if that is where it goes."""
    weight, *others = arrays
    if out is not None and type(out) is not Array:
        raise KindError("out must be an opgraft array")
    with changed(recording=False):
        result = weight if out is weight else copied(weight)
        step(rule, [result, *others], numbers, lazy=lazy)
        if out is not None and out is not result:
            write(out, astype(result, out.dtype))
    return result if out is None else out


@classic()
def sgd_update(
    weight: Array,
    grad: Array,
    lr: float,
    wd: float = 0.0,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1.0,
    lazy_update: bool = True,
    out: Nested = None,
) -> Array:
    """`weight - lr * (grad + wd * weight)`. Pass `out=weight` to update in place.

    With `lazy_update`, a row-sparse gradient changes only the rows that it stores.
    """
    numbers = gradient_numbers(rescale_grad, clip_gradient, wd)
    return _stepped(sgd, [weight, grad], out, lazy_update, lr=lr, **numbers)


@classic(mutates=lambda _arguments: ["mom"])
def sgd_mom_update(
    weight: Array,
    grad: Array,
    mom: Array,
    lr: float,
    momentum: float = 0.0,
    wd: float = 0.0,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1.0,
    lazy_update: bool = True,
    out: Nested = None,
) -> Array:
    """`sgd_update` with a velocity, `mom`, which it changes in place."""
    numbers = {"lr": lr, "momentum": momentum, **gradient_numbers(rescale_grad, clip_gradient, wd)}
    return _stepped(sgd, [weight, grad, mom], out, lazy_update, **numbers)


@classic(mutates=lambda _arguments: ["mean", "var"])
def adam_update(
    weight: Array,
    grad: Array,
    mean: Array,
    var: Array,
    lr: float,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-8,
    wd: float = 0.0,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1.0,
    lazy_update: bool = True,
    out: Nested = None,
) -> Array:
    """The weight after a step of Adam, without bias correction. It changes `mean` and `var`."""
    numbers = {"lr": lr, "epsilon": epsilon, "rate1": 1 - beta1, "rate2": 1 - beta2}
    numbers |= gradient_numbers(rescale_grad, clip_gradient, wd)
    return _stepped(adam, [weight, grad, mean, var], out, lazy_update, **numbers)


@classic("_sparse_adagrad_update", also="nd.adagrad_update", mutates=lambda _arguments: ["history"])
def adagrad_update(
    weight: Array,
    grad: Array,
    history: Array,
    lr: float,
    epsilon: float = 1e-7,
    wd: float = 0.0,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1.0,
    out: Nested = None,
) -> Array:
    """The weight after a step of AdaGrad, which is always lazy. It changes `history`."""
    numbers = {"lr": lr, "epsilon": epsilon, **gradient_numbers(rescale_grad, clip_gradient, wd)}
    return _stepped(adagrad, [weight, grad, history], out, True, **numbers)
