"""The operators that apply one step of an optimizer to one weight, as MXNet 1.9 defines them."""

from __future__ import annotations

import math

from opgraft._core.array import Array
from opgraft._core.errors import ArgumentError, KindError
from opgraft._core.state import changed
from opgraft._core.write import write
from opgraft._operators.classic.optimizers import rules
from opgraft._operators.classic.optimizers.rules import Rule, gradient_numbers, step
from opgraft._operators.numpy.creation import copied
from opgraft._operators.table import Nested, classic
from opgraft._ops.elementwise import astype, isfinite, not_equal, where
from opgraft._ops.shape import reshape


def _stepped(
    rule: Rule, arrays: list[Array], out: object, lazy: bool, **numbers: float | Array
) -> Array:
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
    return _stepped(rules.sgd, [weight, grad], out, lazy_update, lr=lr, **numbers)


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
    return _stepped(rules.sgd, [weight, grad, mom], out, lazy_update, **numbers)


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
    numbers = {"lr": lr, **rules.moment_numbers(beta1, beta2, epsilon)}
    numbers |= gradient_numbers(rescale_grad, clip_gradient, wd, "first_decay")
    return _stepped(rules.adam, [weight, grad, mean, var], out, lazy_update, **numbers)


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
    numbers = {"lr": lr, "inner_epsilon": epsilon}
    numbers |= gradient_numbers(rescale_grad, clip_gradient, wd, "last_decay")
    return _stepped(rules.adagrad, [weight, grad, history], out, True, **numbers)


@classic("_contrib_group_adagrad_update", mutates=lambda _arguments: ["history"])
def group_adagrad_update(
    weight: Array,
    grad: Array,
    history: Array,
    lr: float,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1.0,
    epsilon: float = 1e-5,
    out: Nested = None,
) -> Array:
    """`adagrad_update` with one number of `history` for each row of a matrix."""
    rows = weight.actual_shape[:1]
    if weight.ndim != 2 or history.actual_shape not in (rows, (*rows, 1)):
        raise ArgumentError("the weight must be a matrix, and history have a number for each row")
    numbers = {"lr": lr, "inner_epsilon": epsilon}
    numbers |= gradient_numbers(rescale_grad, clip_gradient, 0)
    return _stepped(rules.group_adagrad, [weight, grad, history], out, True, **numbers)


@classic(mutates=lambda _arguments: ["mom"])
def nag_mom_update(
    weight: Array,
    grad: Array,
    mom: Array,
    lr: float,
    momentum: float = 0.0,
    wd: float = 0.0,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1.0,
    out: Nested = None,
) -> Array:
    """`sgd_mom_update`, with Nesterov's look ahead."""
    numbers = {"lr": lr, "momentum": momentum, **gradient_numbers(rescale_grad, clip_gradient, wd)}
    return _stepped(rules.nag, [weight, grad, mom], out, False, **numbers)


@classic()
def signsgd_update(
    weight: Array,
    grad: Array,
    lr: float,
    wd: float = 0.0,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1.0,
    out: Nested = None,
) -> Array:
    """`weight - lr * (sign(grad) + wd * weight)`."""
    numbers = gradient_numbers(rescale_grad, clip_gradient, wd)
    return _stepped(rules.signum, [weight, grad], out, False, lr=lr, **numbers)


@classic(mutates=lambda _arguments: ["mom"])
def signum_update(
    weight: Array,
    grad: Array,
    mom: Array,
    lr: float,
    momentum: float = 0.0,
    wd: float = 0.0,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1.0,
    wd_lh: float = 0.0,
    out: Nested = None,
) -> Array:
    """The weight after a step along the sign of the velocity, `mom`, which it changes."""
    numbers = {"lr": lr, "momentum": momentum, "wd_lh": wd_lh}
    numbers |= gradient_numbers(rescale_grad, clip_gradient, wd)
    return _stepped(rules.signum, [weight, grad, mom], out, False, **numbers)


@classic(mutates=lambda _arguments: ["n"])
def rmsprop_update(
    weight: Array,
    grad: Array,
    n: Array,
    lr: float,
    gamma1: float = 0.95,
    epsilon: float = 1e-8,
    wd: float = 0.0,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1.0,
    clip_weights: float = -1.0,
    out: Nested = None,
) -> Array:
    """The weight after a step of RMSProp. It changes `n`."""
    numbers = {"lr": lr, "rate": 1 - gamma1, "inner_epsilon": epsilon}
    numbers |= gradient_numbers(rescale_grad, clip_gradient, wd, "first_decay")
    numbers |= rules.bounds(bound=clip_weights)
    return _stepped(rules.rmsprop, [weight, grad, n], out, False, **numbers)


@classic(mutates=lambda _arguments: ["n", "g", "delta"])
def rmspropalex_update(
    weight: Array,
    grad: Array,
    n: Array,
    g: Array,
    delta: Array,
    lr: float,
    gamma1: float = 0.95,
    gamma2: float = 0.9,
    epsilon: float = 1e-8,
    wd: float = 0.0,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1.0,
    clip_weights: float = -1.0,
    out: Nested = None,
) -> Array:
    """The weight after a step of centred RMSProp. It changes `n`, `g` and `delta`."""
    numbers = {"lr": lr, "rate": 1 - gamma1, "momentum": gamma2, "inner_epsilon": epsilon}
    numbers |= gradient_numbers(rescale_grad, clip_gradient, wd, "first_decay")
    numbers |= rules.bounds(bound=clip_weights)
    return _stepped(rules.rmsprop, [weight, grad, n, g, delta], out, False, **numbers)


@classic(mutates=lambda _arguments: ["z", "n"])
def ftrl_update(
    weight: Array,
    grad: Array,
    z: Array,
    n: Array,
    lr: float,
    lamda1: float = 0.01,
    beta: float = 1.0,
    wd: float = 0.0,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1.0,
    out: Nested = None,
) -> Array:
    """The weight after a step of FTRL, which is always lazy. It changes `z` and `n`."""
    numbers = {"lr": lr, "lamda1": lamda1, "beta": beta}
    numbers |= gradient_numbers(rescale_grad, clip_gradient, wd)
    return _stepped(rules.ftrl, [weight, grad, z, n], out, True, **numbers)


@classic(mutates=lambda _arguments: ["d", "v", "z"])
def ftml_update(
    weight: Array,
    grad: Array,
    d: Array,
    v: Array,
    z: Array,
    lr: float,
    beta1: float = 0.6,
    beta2: float = 0.999,
    epsilon: float = 1e-8,
    t: int = 1,
    wd: float = 0.0,
    rescale_grad: float = 1.0,
    clip_grad: float = -1.0,
    out: Nested = None,
) -> Array:
    """The weight after step number `t` of FTML. It changes `d`, `v` and `z`."""
    numbers = rules.moment_numbers(beta1, beta2, epsilon) | rules.unbiasing(beta1, beta2, t)
    numbers |= gradient_numbers(rescale_grad, clip_grad, wd, "first_decay")
    return _stepped(rules.ftml, [weight, grad, d, v, z], out, False, lr=lr, **numbers)


@classic(mutates=lambda _arguments: ["mean", "var"])
def lamb_update_phase1(
    weight: Array,
    grad: Array,
    mean: Array,
    var: Array,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-6,
    t: int = 1,
    bias_correction: bool = True,
    wd: float = 0.0,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1.0,
    out: Nested = None,
) -> Array:
    """The direction of step number `t` of LAMB. It changes `mean` and `var`."""
    numbers = rules.moment_numbers(beta1, beta2, epsilon)
    numbers |= rules.unbiasing(beta1, beta2, t if bias_correction else math.inf)
    numbers |= gradient_numbers(rescale_grad, clip_gradient, wd)
    return _stepped(rules.lamb_direction, [weight, grad, mean, var], out, False, **numbers)


@classic()
def lamb_update_phase2(
    weight: Array,
    g: Array,
    r1: Array,
    r2: Array,
    lr: float,
    lower_bound: float = -1.0,
    upper_bound: float = -1.0,
    out: Nested = None,
) -> Array:
    """`weight - lr * r1 / r2 * g`, where `r1` is the norm of `weight`, and `r2` that of `g`."""
    r1, r2 = (astype(reshape(norm, shape=()), weight.dtype) for norm in (r1, r2))
    ratio = rules.trust_ratio(r1, r2, rules.bounds(lower=lower_bound, upper=upper_bound))
    return _stepped(rules.sgd, [weight, g], out, False, lr=lr * ratio)


def _adamw_unless_overflowed(
    weight: Array, grad: Array, *states: Array, **n: float | Array
) -> list[Array]:
    is_usable = isfinite(n["rescale"]) & not_equal(n["rescale"], 0)
    pairs = zip(rules.adamw(weight, grad, *states, **n), (weight, *states), strict=True)
    return [where(is_usable, new, old) for new, old in pairs]


@classic(
    "_adamw_update", also="nd.contrib.adamw_update", mutates=lambda _arguments: ["mean", "var"]
)
def adamw_update(
    weight: Array,
    grad: Array,
    mean: Array,
    var: Array,
    rescale_grad: Array,
    lr: float,
    eta: float,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-8,
    wd: float = 0.0,
    clip_gradient: float = -1.0,
    out: Nested = None,
) -> Array:
    """The weight after a step of AdamW, without bias correction. It changes `mean` and `var`.

    A `rescale_grad` that is 0, infinite or NaN skips the step.
    """
    numbers = rules.moment_numbers(beta1, beta2, epsilon) | gradient_numbers(1, clip_gradient, wd)
    rescale = astype(reshape(rescale_grad, shape=()), weight.dtype)
    arrays = [weight, grad, mean, var]
    return _stepped(
        _adamw_unless_overflowed, arrays, out, False, lr=lr, eta=eta, rescale=rescale, **numbers
    )
