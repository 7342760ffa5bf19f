"""The optimizers' update rules, and applying one in place.

A rule is a pure function from a weight, its gradient and its states to the new weight and states.
Most work element by element, so a lazy update is the same rule on only the rows that a row-sparse
gradient stores. Its numbers are scalars or 0-d arrays. A `rate` is one minus a `beta`.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from opgraft._core.array import Array
from opgraft._core.errors import ArgumentError, KindError
from opgraft._core.storage import DENSE, stored_as
from opgraft._core.write import update, write
from opgraft._graph.script import TracedNumber
from opgraft._operators.numpy.creation import copied
from opgraft._operators.numpy.random import normal
from opgraft._ops.elementwise import absolute, astype, equal, maximum, minimum, sign, sqrt, where
from opgraft._ops.gather import take
from opgraft._ops.index import ALL, ARRAY, setitem
from opgraft._ops.nn import clip, relu
from opgraft._ops.reduce import sum_
from opgraft._ops.shape import reshape
from opgraft._ops.sparse.arithmetic import add_scaled
from opgraft._ops.sparse.formats import stored_indices, stored_values
from opgraft._ops.widening import widened

Rule = Callable[..., Sequence[Array]]
Numbers = dict[str, Any]


def gradient_numbers(
    rescale: float, limit: float | None, decay: float | Array, decay_name: str = "decay"
) -> Numbers:
    """The numbers that every rule takes, less any that would do nothing.

    A "decay" joins the gradient after that is clipped. For some rules MXNet 1.9 has a
    "first_decay", before it is clipped, or a "last_decay", after the rule has scaled it.
    """
    numbers: Numbers = {} if rescale == 1 else {"rescale": rescale}
    if limit is not None and limit >= 0:
        numbers["limit"] = limit
    if isinstance(decay, Array) or decay:
        numbers[decay_name] = decay
    return numbers


def _clipped(grad: Array, n: Numbers, limit: str = "limit") -> Array:
    return clip(grad, -n[limit], n[limit]) if limit in n else grad


def _decayed(grad: Array, weight: Array, n: Numbers, decay: str = "decay") -> Array:
    return grad + n[decay] * weight if decay in n else grad


def _prepared(grad: Array, weight: Array, n: Numbers) -> Array:
    return _decayed(_clipped(_decayed(grad, weight, n, "first_decay"), n), weight, n)


def _toward(average: Array, value: Array, rate: float | Array) -> Array:
    return average + rate * (value - average)


def _moments(grad: Array, states: Sequence[Array], n: Numbers) -> tuple[Array, Array]:
    return _toward(states[0], grad, n["rate1"]), _toward(states[1], grad * grad, n["rate2"])


def _root(square: Array, n: Numbers) -> Array:
    """A divisor that is never 0. MXNet 1.9 puts `epsilon` under the root for some rules."""
    if "inner_epsilon" in n:
        return sqrt(square + n["inner_epsilon"])
    return sqrt(square) + n["epsilon"]


def sgd(weight: Array, grad: Array, *states: Array, **n: float | Array) -> Sequence[Array]:
    descent = n["lr"] * _prepared(grad, weight, n)
    if not states:
        return [weight - descent]
    velocity = n["momentum"] * states[0] - descent
    return weight + velocity, velocity


def nag(weight: Array, grad: Array, *states: Array, **n: float | Array) -> Sequence[Array]:
    descent = n["lr"] * _prepared(grad, weight, n)
    if not states:
        return [weight - descent]
    velocity = n["momentum"] * states[0] - descent
    return weight + n["momentum"] * velocity - descent, velocity


def signum(weight: Array, grad: Array, *states: Array, **n: float | Array) -> Sequence[Array]:
    if not states:
        return [weight - n["lr"] * _decayed(sign(_clipped(grad, n)), weight, n)]
    velocity = _toward(states[0], -_prepared(grad, weight, n), 1 - n["momentum"])
    return weight + n["lr"] * (sign(velocity) - n["wd_lh"] * weight), velocity


def dcasgd(weight: Array, grad: Array, *states: Array, **n: float | Array) -> Sequence[Array]:
    *velocities, previous = states
    grad = _prepared(grad, weight, n)
    grad = _decayed(grad + n["lamda"] * grad * grad * (weight - previous), weight, n, "last_decay")
    return *sgd(weight, grad, *velocities, lr=n["lr"], momentum=n["momentum"]), copied(weight)


def sgld(weight: Array, grad: Array, **n: float | Array) -> Sequence[Array]:
    noise = normal(size=weight.shape, dtype=weight.dtype, device=weight.buffer.device)
    return [weight - n["lr"] / 2 * _prepared(grad, weight, n) + n["deviation"] * noise]


def adagrad(weight: Array, grad: Array, *states: Array, **n: float | Array) -> Sequence[Array]:
    grad = _prepared(grad, weight, n)
    history = states[0] + grad * grad
    return weight - n["lr"] * _decayed(grad / _root(history, n), weight, n, "last_decay"), history


def group_adagrad(
    weight: Array, grad: Array, *states: Array, **n: float | Array
) -> Sequence[Array]:
    """Its state has one number for each row."""
    grad = _clipped(grad, n)
    wide = widened(grad)
    squares = sum_(wide * wide, axes=(1,), keepdims=states[0].ndim == 2)
    history = states[0] + astype(squares / grad.shape[1], grad.dtype)
    return weight - n["lr"] * grad / reshape(_root(history, n), shape=(grad.shape[0], 1)), history


def adadelta(weight: Array, grad: Array, *states: Array, **n: float | Array) -> Sequence[Array]:
    grad = _prepared(grad, weight, n)
    square = _toward(states[0], grad * grad, n["rate"])
    delta = _root(states[1], n) / _root(square, n) * grad
    moved = weight - n["lr"] * _decayed(delta, weight, n, "last_decay")
    return moved, square, _toward(states[1], delta * delta, n["rate"])


def rmsprop(weight: Array, grad: Array, *states: Array, **n: float | Array) -> Sequence[Array]:
    """With three states it is centred, and has momentum."""
    grad = _prepared(grad, weight, n)
    square = _toward(states[0], grad * grad, n["rate"])
    if len(states) == 1:
        return _clipped(weight - n["lr"] * grad / _root(square, n), n, "bound"), square
    mean = _toward(states[1], grad, n["rate"])
    velocity = n["momentum"] * states[2] - n["lr"] * grad / _root(square - mean * mean, n)
    return _clipped(weight + velocity, n, "bound"), square, mean, velocity


def adam(weight: Array, grad: Array, *states: Array, **n: float | Array) -> Sequence[Array]:
    mean, square = _moments(_prepared(grad, weight, n), states, n)
    return weight - n["lr"] * mean / _root(square, n), mean, square


def adamw(weight: Array, grad: Array, *states: Array, **n: float | Array) -> Sequence[Array]:
    mean, square = _moments(_clipped(grad, n), states, n)
    return weight - n["eta"] * _decayed(n["lr"] * mean / _root(square, n), weight, n), mean, square


def adabelief(weight: Array, grad: Array, *states: Array, **n: float | Array) -> Sequence[Array]:
    grad = _prepared(grad, weight, n)
    mean = _toward(states[0], grad, n["rate1"])
    spread = _toward(states[1], (grad - mean) * (grad - mean), n["rate2"]) + n["epsilon"]
    return weight - n["lr"] * mean / _root(spread, n), mean, spread


def adamax(weight: Array, grad: Array, *states: Array, **n: float | Array) -> Sequence[Array]:
    grad = _prepared(grad, weight, n)
    mean = _toward(states[0], grad, n["rate1"])
    peak = maximum((1 - n["rate2"]) * states[1], absolute(grad))
    return weight - n["lr"] * mean / _or_one(peak + n["epsilon"]), mean, peak


def nadam(weight: Array, grad: Array, *states: Array, **n: float | Array) -> Sequence[Array]:
    grad = _prepared(grad, weight, n)
    mean, square = _moments(grad, states, n)
    ahead = n["of_grad"] * grad + n["of_mean"] * mean
    return weight - n["lr"] * ahead / _root(square * n["unbias2"], n), mean, square


def ftrl(weight: Array, grad: Array, *states: Array, **n: float | Array) -> Sequence[Array]:
    grad = _clipped(grad, n)
    history = states[1] + grad * grad
    total = states[0] + grad - (sqrt(history) - sqrt(states[1])) * weight / n["lr"]
    stiffness = (n["beta"] + sqrt(history)) / n["lr"] + n.get("decay", 0)
    return -sign(total) * relu(absolute(total) - n["lamda1"]) / _or_one(stiffness), total, history


def ftml(weight: Array, grad: Array, *states: Array, **n: float | Array) -> Sequence[Array]:
    grad = _prepared(grad, weight, n)
    square = _toward(states[1], grad * grad, n["rate2"])
    stiffness = _root(square * n["unbias2"], n) / (n["lr"] * n["unbias1"])
    pull = (stiffness - (1 - n["rate1"]) * states[0]) * weight
    total = _toward(states[2], grad, n["rate1"]) - pull
    return -total / stiffness, stiffness, square, total


# The rest scale a step by the norm of the whole weight, so are never lazy.


def _or_one(divisor: Array) -> Array:
    return divisor + astype(equal(divisor, 0), divisor.dtype)


def sum_of_squares(x: Array) -> Array:
    wide = widened(x)
    return sum_(wide * wide, axes=tuple(range(x.ndim)), keepdims=False)


def _norm(x: Array) -> Array:
    return astype(sqrt(sum_of_squares(x)), x.dtype)


def _unless_zero(first: Array, second: Array, ratio: Array) -> Array:
    """`ratio`, or 1 where either norm is 0."""
    return where(equal(minimum(first, second), 0), 1, ratio)


def lars_ratio(weight_norm: Array, grad_norm: Array, n: Numbers) -> Array:
    divisor = _decayed(grad_norm, weight_norm, n) + n["epsilon"]
    return _unless_zero(weight_norm, grad_norm, n["eta"] * weight_norm / _or_one(divisor))


def lars(weight: Array, grad: Array, *states: Array, **n: float | Array) -> Sequence[Array]:
    if "eta" in n:
        n["lr"] = n["lr"] * lars_ratio(_norm(weight), _norm(grad), n)
    return sgd(weight, grad, *states, **n)


def trust_ratio(weight_norm: Array, step_norm: Array, n: Numbers) -> Array:
    if "lower" in n:
        weight_norm = maximum(weight_norm, n["lower"])
    if "upper" in n:
        weight_norm = minimum(weight_norm, n["upper"])
    return _unless_zero(weight_norm, step_norm, weight_norm / _or_one(step_norm))


def _trusted(direction: Array, weight: Array, n: Numbers) -> Array:
    return trust_ratio(_norm(weight), _norm(direction), n) * direction


def lamb_direction(
    weight: Array, grad: Array, *states: Array, **n: float | Array
) -> Sequence[Array]:
    mean, square = _moments(_clipped(grad, n), states, n)
    return _decayed(mean * n["unbias1"] / _root(square * n["unbias2"], n), weight, n), mean, square


def lamb(weight: Array, grad: Array, *states: Array, **n: float | Array) -> Sequence[Array]:
    direction, *news = lamb_direction(weight, grad, *states, **n)
    return weight - n["lr"] * _trusted(direction, weight, n), *news


def lans(weight: Array, grad: Array, *states: Array, **n: float | Array) -> Sequence[Array]:
    grad = _clipped(grad / _or_one(_norm(grad)), n)
    of_mean, mean, square = lamb_direction(weight, grad, *states, **n)
    of_grad = _decayed(grad / _root(square * n["unbias2"], n), weight, n)
    direction = _toward(_trusted(of_mean, weight, n), _trusted(of_grad, weight, n), n["rate1"])
    return weight - n["lr"] * direction, mean, square


def moment_numbers(beta1: float, beta2: float, epsilon: float) -> dict[str, float]:
    return {"rate1": 1 - beta1, "rate2": 1 - beta2, "epsilon": epsilon}


def unbiasing(beta1: float, beta2: float, count: float) -> dict[str, float]:
    """The factors that undo the pull of running means toward 0, after `count` steps."""
    return {"unbias1": 1 / (1 - beta1**count), "unbias2": 1 / (1 - beta2**count)}


def bounds(**limits: float | None) -> dict[str, float]:
    """The limits that are set. MXNet turns one off with None, or with a negative number."""
    return {name: limit for name, limit in limits.items() if limit is not None and limit > 0}


def step(rule: Rule, arrays: Sequence[Array], numbers: Numbers, *, lazy: bool) -> None:
    """Update a weight and its states in place. `arrays` has the gradient after the weight."""
    weight, grad, *states = arrays
    alike = [grad] if rule is group_adagrad else arrays
    if any(array.actual_shape != weight.actual_shape for array in alike):
        raise ArgumentError("the weight, its gradient and its states must have one shape")
    if weight.dtype.kind not in "fc":
        raise KindError(f"a weight of {weight.dtype} cannot be learnt; convert it with astype()")
    targets = weight, *states
    numbers = {name: _followed(number, weight) for name, number in numbers.items()}
    lazy = lazy and grad.stype == "row_sparse" and all(each.stype != "csr" for each in targets)
    is_plain = rule is sgd and not states and numbers.keys().isdisjoint(("limit", "decay"))
    if lazy and is_plain and weight.stype == DENSE and Array not in map(type, numbers.values()):
        scale = -float(numbers["lr"] * numbers.get("rescale", 1))
        update(weight, add_scaled, astype(grad, weight.dtype), scale=scale)
    elif lazy:
        rows = stored_indices(grad, part="indices")
        olds = [take(each, rows, axis=0) for each in targets]
        for target, new in zip(targets, ruled(rule, olds, stored_values(grad), numbers)):  # noqa: B905
            update(target, setitem, new, rows, key=(ARRAY, *[ALL] * (target.ndim - 1)))
    else:
        olds = [stored_as(each, DENSE) for each in targets]
        for target, new in zip(targets, ruled(rule, olds, stored_as(grad, DENSE), numbers)):  # noqa: B905
            write(target, new)


def _followed(number: Any, weight: Array) -> Any:
    """A number that changes from step to step is an input of the graph."""
    return number.script.array(number, weight.dtype) if type(number) is TracedNumber else number


def ruled(rule: Rule, olds: list[Array], grad: Array, numbers: Numbers) -> list[Array]:
    """The new weight and states."""
    weight, *states = (astype(each, olds[0].dtype) for each in olds)
    grad = astype(grad, weight.dtype)
    if "rescale" in numbers:
        grad = grad * numbers["rescale"]
    news = rule(weight, grad, *states, **numbers)
    return [astype(new, old.dtype) for new, old in zip(news, olds, strict=True)]
