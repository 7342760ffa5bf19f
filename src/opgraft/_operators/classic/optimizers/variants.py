"""Update operators for a float32 master copy of a weight, and for several weights at once."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

from opgraft._arrays.promotion import as_array
from opgraft._core.array import Array
from opgraft._core.errors import ArgumentError
from opgraft._core.state import changed
from opgraft._core.storage import DENSE, stored_as
from opgraft._core.types import FLOAT32
from opgraft._core.write import write
from opgraft._operators.classic.creation import zeros_like
from opgraft._operators.classic.optimizers import rules, updates
from opgraft._operators.numpy.creation import copied
from opgraft._operators.numpy.shapes import stack
from opgraft._operators.table import Arguments, Nested, classic
from opgraft._ops.elementwise import astype, sqrt
from opgraft._ops.gather import take

Update = Callable[..., Array]


def _with_master(name: str, plain: Update, *states: str, also: str = "") -> Update:
    """Define `plain` for a weight of low precision, whose `weight32` follows the other arrays."""
    parameters = list(inspect.signature(plain, eval_str=True).parameters.values())
    position = sum(p.annotation is Array and p.name != "rescale_grad" for p in parameters)
    parameters.insert(position, parameters[0].replace(name="weight32"))
    signature = inspect.Signature(parameters)

    def mixed(*args: Any, **kwargs: Any) -> Array:
        given = signature.bind(*args, **kwargs).arguments
        weight, master, out = given.pop("weight"), given.pop("weight32"), given.pop("out", None)
        if plain is updates.lamb_update_phase1:  # Its result is a direction, not a weight.
            return plain(master, **given, out=out)
        with changed(recording=False):
            result = astype(plain(master, **given, out=master), weight.dtype)
            if out is None:
                return copied(result)
            write(out, astype(result, out.dtype))
        return out

    vars(mixed)["__signature__"] = signature
    mixed.__doc__ = f"`{plain.__name__}` of `weight32`, a copy of `weight` that it keeps current."
    return classic(name, also=also, mutates=lambda _arguments: [*states, "weight32"])(mixed)


_mp_sgd = _with_master("mp_sgd_update", updates.sgd_update)
_mp_sgd_mom = _with_master("mp_sgd_mom_update", updates.sgd_mom_update, "mom")
_with_master("mp_nag_mom_update", updates.nag_mom_update, "mom")
_with_master("mp_lamb_update_phase1", updates.lamb_update_phase1, "mean", "var")
_mp_lamb = _with_master("mp_lamb_update_phase2", updates.lamb_update_phase2)
_mp_adamw = _with_master(
    "_mp_adamw_update", updates.adamw_update, "mean", "var", also="nd.contrib.mp_adamw_update"
)


def _for_several(name: str, single: Update, *states: str) -> None:
    """Define `single` for a run of weights, each of which brings a gradient and `states`."""
    width = 2 + len(states)

    def several(
        *data: Array,
        lrs: Sequence[float],
        wds: Sequence[float],
        num_weights: int = 1,
        out: Nested = None,
        **settings: float,
    ) -> Array | list[Array]:
        outs = [out] if type(out) is Array else out or [None] * num_weights
        if {len(data) / width, len(lrs), len(wds), len(outs)} != {num_weights}:
            raise ArgumentError(
                f"each of the {num_weights} weights needs {width} arrays, a rate and a decay"
            )
        news = [
            single(*data[i * width : (i + 1) * width], lr=lr, wd=wd, out=target, **settings)
            for i, (lr, wd, target) in enumerate(zip(lrs, wds, outs, strict=True))
        ]
        return news if num_weights > 1 else news[0]

    def preloaded(
        *data: Array, num_weights: int = 1, out: Nested = None, **settings: float
    ) -> Array | list[Array]:
        lrs, wds = map(_elements, data[-2:])
        return several(*data[:-2], lrs=lrs, wds=wds, num_weights=num_weights, out=out, **settings)

    several.__doc__ = f"`{name.removeprefix('multi_')}` of several weights, one after another."
    preloaded.__doc__ = f"`{name}`, with the rates and the decays as two last arrays."
    classic(name, **_declarations(states))(several)
    classic(f"preloaded_{name}", **_declarations(states, "lrs", "wds"))(preloaded)


def _elements(vector: Array) -> list[Any]:
    """As arrays, since reading the numbers would keep the update out of a graph."""
    if vector.ndim != 1:
        raise ArgumentError("the rates and the decays must be vectors")
    return [take(vector, as_array(i), axis=0) for i in range(vector.actual_shape[0])]


def _declarations(states: Sequence[str], *last: str, count: str = "num_weights") -> dict[str, Any]:
    """The inputs of an update of several weights, and the states among them that it writes to."""

    def numbered(stems: Sequence[str], arguments: Arguments) -> list[str]:
        return [f"{stem}_{i}" for i in range(arguments[count]) for stem in stems]

    def inputs(arguments: Arguments) -> Arguments:
        names = [*numbered(["weight", "grad", *states], arguments), *last]
        given = arguments.get("data", ())
        if len(given) != len(names):
            raise ArgumentError(f"it needs the {len(names)} arrays {', '.join(names)}")
        return dict(zip(names, given, strict=True))

    return {
        "inputs": inputs,
        "mutates": functools.partial(numbered, states),
        "outputs": lambda arguments: arguments[count],
    }


_for_several("multi_sgd_update", updates.sgd_update)
_for_several("multi_sgd_mom_update", updates.sgd_mom_update, "mom")
_for_several("multi_mp_sgd_update", _mp_sgd, "weight32")
_for_several("multi_mp_sgd_mom_update", _mp_sgd_mom, "mom", "weight32")


@classic("_contrib_multi_adamw_update", mutates=lambda _arguments: ["mean", "var"])
def multi_adamw_update(
    weights: Nested,
    grads: Nested,
    mean: Nested,
    var: Nested,
    rescale_grad: Array,
    lrs: Sequence[float],
    wds: Sequence[float],
    etas: Sequence[float],
    out: Nested = None,
    size: int = 0,
    **settings: float,
) -> list[Array]:
    """`adamw_update` of lists of weights, gradients and states."""
    lists, each = (weights, grads, mean, var), {"lr": lrs, "wd": wds, "eta": etas}
    return _for_each(updates.adamw_update, lists, each, out, rescale_grad=rescale_grad, **settings)


@classic("_contrib_multi_mp_adamw_update", mutates=lambda _arguments: ["mean", "var", "weights32"])
def multi_mp_adamw_update(
    weights: Nested,
    grads: Nested,
    mean: Nested,
    var: Nested,
    weights32: Nested,
    rescale_grad: Array,
    lrs: Sequence[float],
    wds: Sequence[float],
    etas: Sequence[float],
    out: Nested = None,
    size: int = 0,
    **settings: float,
) -> list[Array]:
    """`mp_adamw_update` of lists of weights, gradients, states and master copies."""
    lists, each = (weights, grads, mean, var, weights32), {"lr": lrs, "wd": wds, "eta": etas}
    return _for_each(_mp_adamw, lists, each, out, rescale_grad=rescale_grad, **settings)


def _for_each(
    single: Update, lists: Sequence[Any], numbers: Arguments, out: Any, **settings: Any
) -> list[Array]:
    """Update each weight. `lists` of arrays and `numbers`, by keyword, have an item for each."""
    outs = [out] if type(out) is Array else out or [None] * len(lists[0])
    if any(len(each) != len(outs) for each in (*lists, *numbers.values())):
        raise ArgumentError("every list must have one item for each weight")
    return [
        single(*arrays, **{k: float(x[i]) for k, x in numbers.items()}, out=target, **settings)
        for i, (*arrays, target) in enumerate(zip(*lists, outs, strict=True))
    ]


def _lamb_update(
    weight: Array,
    grad: Array,
    mean: Array,
    var: Array,
    master: Array | None = None,
    *,
    lr: float,
    out: Array | None,
    lower_bound: float = -1.0,
    upper_bound: float = -1.0,
    **settings: Any,
) -> Array:
    exact = weight if master is None else master
    direction = updates.lamb_update_phase1(exact, grad, mean, var, **settings)
    limits = lower_bound, upper_bound
    r1, r2 = (sqrt(rules.sum_of_squares(x)) for x in (exact, direction))
    if master is None:
        return updates.lamb_update_phase2(weight, direction, r1, r2, lr, *limits, out=out)
    return _mp_lamb(weight, direction, r1, r2, master, lr, *limits, out=out)


@classic("_contrib_multi_lamb_update", mutates=lambda _arguments: ["mean", "var"])
def multi_lamb_update(
    weights: Nested,
    grads: Nested,
    mean: Nested,
    var: Nested,
    step_count: Sequence[int],
    lrs: Sequence[float],
    wds: Sequence[float],
    out: Nested = None,
    num_tensors: int = 0,
    **settings: float,
) -> list[Array]:
    """Both phases of LAMB, for lists of weights, gradients and states."""
    each = {"t": step_count, "lr": lrs, "wd": wds}
    return _for_each(_lamb_update, (weights, grads, mean, var), each, out, **settings)


@classic("_contrib_multi_mp_lamb_update", mutates=lambda _arguments: ["mean", "var", "weights32"])
def multi_mp_lamb_update(
    weights: Nested,
    grads: Nested,
    mean: Nested,
    var: Nested,
    weights32: Nested,
    step_count: Sequence[int],
    lrs: Sequence[float],
    wds: Sequence[float],
    out: Nested = None,
    num_tensors: int = 0,
    **settings: float,
) -> list[Array]:
    """`multi_lamb_update` of master copies, which it keeps current."""
    each = {"t": step_count, "lr": lrs, "wd": wds}
    return _for_each(_lamb_update, (weights, grads, mean, var, weights32), each, out, **settings)


def _flat(
    kind: str, adamw: Callable[..., list[Array]], lamb: Callable[..., list[Array]], *states: str
) -> None:
    """Define both for one run of arrays, in which each weight brings a gradient and `states`."""
    width = 2 + len(states)

    def as_lists(data: Sequence[Array], count: int) -> list[Sequence[Array]]:
        if len(data) != width * count:
            raise ArgumentError(f"each of the {count} weights needs {width} arrays")
        return [data[start::width] for start in range(width)]

    def flat_adamw(
        *data: Array,
        lrs: Sequence[float],
        wds: Sequence[float],
        etas: Sequence[float],
        num_weights: int = 1,
        out: Nested = None,
        **settings: float,
    ) -> Array | list[Array]:
        """AdamW's update of several weights. The last array rescales the gradients."""
        news = adamw(*as_lists(data[:-1], num_weights), data[-1], lrs, wds, etas, out, **settings)
        return news if num_weights > 1 else news[0]

    def flat_lamb(
        *data: Array,
        learning_rates: Sequence[float],
        wds: Sequence[float],
        step_count: Sequence[int],
        num_tensors: int = 1,
        out: Nested = None,
        **settings: float,
    ) -> Array | list[Array]:
        """LAMB's update of several weights."""
        news = lamb(*as_lists(data, num_tensors), step_count, learning_rates, wds, out, **settings)
        return news if num_tensors > 1 else news[0]

    classic(f"_{kind}_adamw_update", **_declarations(states, "rescale_grad"))(flat_adamw)
    classic(f"_{kind}_lamb_update", **_declarations(states, count="num_tensors"))(flat_lamb)


_flat("multi", multi_adamw_update, multi_lamb_update, "mean", "var")
_flat("multi_mp", multi_mp_adamw_update, multi_mp_lamb_update, "mean", "var", "weight32")


@classic(mutates=lambda _arguments: ["data"], outputs=lambda _arguments: 0)
def reset_arrays(*data: Array, num_arrays: int | None = None) -> list[Array]:
    """Set every element of the arrays to zero."""
    with changed(recording=False):
        for array in data:
            write(array, zeros_like(array))
    return []


@classic()
def multi_sum_sq(*data: Array, num_arrays: int | None = None) -> Array:
    """The sum of the squares of each array, as a vector of float32."""
    sums = [astype(rules.sum_of_squares(stored_as(each, DENSE)), FLOAT32) for each in data]
    return stack(sums)


@classic()
def multi_lars(
    lrs: Array,
    weights_sum_sq: Array,
    grads_sum_sq: Array,
    wds: Array,
    eta: float,
    eps: float,
    rescale_grad: float = 1.0,
) -> Array:
    """Learning rates, each scaled as LARS does for a weight and a gradient of the given sizes."""
    numbers = {"eta": eta, "epsilon": eps, "decay": wds}
    return lrs * rules.lars_ratio(sqrt(weights_sum_sq), sqrt(grads_sum_sq) * rescale_grad, numbers)
