"""What Python's expressions do to staged values: operators, attributes, items and iteration."""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence
from typing import Any

import numpy

from opgraft._core.layout import order_of_selection
from opgraft._core.types import BOOL, leaves
from opgraft._loops import indexing
from opgraft._loops.expressions import Expr, constant, static, whole
from opgraft._loops.views import View
from opgraft._python import attributes, operators
from opgraft._python.lifted_methods import COMPARISONS, UFUNCS, UNARY
from opgraft._python.operands import opened
from opgraft._python.staged import arithmetic, mixed
from opgraft._python.staged.lists import Growing, item_form, make_growing
from opgraft._python.staged.pure import call_pure, is_steady
from opgraft._python.staged.stage import Stage
from opgraft._python.staged.values import (
    Items,
    Lazy,
    Number,
    Unsupported,
    as_number,
    is_dynamic,
    is_mixed,
    is_number,
)

OPERATIONS: dict[str, numpy.ufunc] = {**UFUNCS, **COMPARISONS, **UNARY}
_SEQUENCES = (tuple, list)
_OF_THE_TYPE = ("dtype", "ndim", "itemsize")


class Method:
    """One of a staged value's, or of a container's."""

    def __init__(self, owner: Any, name: str) -> None:
        self.owner, self.name, self.serial = owner, name, 1 << 62


def as_int(stage: Stage, x: Expr) -> Any:
    return arithmetic.number(stage.builder, x, int)


def as_index(x: Any) -> Expr:
    if type(x) is View and not x.ndim:
        raise Unsupported("it uses an array without axes as an index")
    if (expr := as_number(x).expr).dtype.kind not in "iub" or numpy.bool_ in as_number(x).classes:
        raise Unsupported("it uses a number that is no integer as an index")
    return indexing.signed(expr)


def operate(stage: Stage, name: str, *operands: Any) -> Any:
    """`name` is that of a special method, such as "add"."""
    b, session, ufunc = stage.builder, stage.session, OPERATIONS[name]
    if any(map(is_mixed, operands)):
        again = functools.partial(operate, stage, name)
        return mixed.across_classes(b, ufunc, operands, again, is_operator=True)
    if any(map(is_dynamic, operands)) and ufunc.nout == 1:
        if arithmetic.are_pythons(operands) and name != "matmul":
            return arithmetic.by_pythons_rules(b, ufunc, operands)
        if (result := arithmetic.apply_ufunc(b, ufunc, operands)) is not NotImplemented:
            return result
    if any(
        type(x) is Growing or (type(x) is Number and type(y) in _SEQUENCES)
        for x in operands
        for y in operands
    ):
        raise Unsupported("it computes with a list whose length varies")
    if name in ("add", "mul") and all(type(x) in (*_SEQUENCES, int) for x in operands):
        return getattr(operator, name)(*(opened(session, x) for x in operands))
    apply = operators.binary if len(operands) == 2 else operators.unary
    return call_pure(stage, lambda *given: apply(session, name, *given), operands, {})


def update(stage: Stage, name: str, x: View, y: Any) -> None:
    """`x += y` and the like."""
    result = operate(stage, name, x, y)
    if name == "matmul":  # It does not broadcast.
        stage.builder.same(result.size, x.size)
    store(stage, x, result)


def store(stage: Stage, target: View, value: Any) -> None:
    """Put a result where `out=` says."""
    dtype = value.dtype if is_dynamic(value) else numpy.asarray(value).dtype
    if (
        not numpy.can_cast(dtype, target.dtype, "same_kind")
        or getattr(value, "ndim", 0) > target.ndim
    ):
        raise Unsupported(f"it stores {dtype} in an array of {target.dtype} that does not suit it")
    source = value if type(value) is View else stage.builder.filled((), as_number(value).expr)
    stage.writing(target)
    indexing.write(stage.builder, target, [], source)


def truth(stage: Stage, x: Any) -> Expr:
    if is_dynamic(x):
        return stage.builder.let(arithmetic.truth(x))
    if type(x) is Growing:
        return x.length > 0
    if isinstance(x, Lazy):
        return x.items.count > 0 if x.is_reusable else constant(True, BOOL)
    return constant(bool(operators.tested(stage.session, x)), BOOL)


def attribute(stage: Stage, owner: Any, name: str) -> Any:
    if is_dynamic(owner):
        return _of_array(stage, mixed.settled(stage.builder, owner, heeds_twins=False), name)
    if type(owner) in (Growing, list, dict):
        return Method(owner, name)
    if name.startswith("__") and not name.endswith("__"):
        raise Unsupported(f"it uses the private name {name}")
    if isinstance(owner, Lazy):
        raise Unsupported(f"it reads {name} of an iterator")
    return getattr(attributes.proxy(stage.session, owner), name)


def _of_array(stage: Stage, x: Any, name: str) -> Any:
    is_array = type(x) is View
    like = numpy.zeros([0] * x.ndim, x.dtype) if is_array else x.cls(0)
    if callable(found := getattr(like, name)):
        return Method(x, name)
    if name in _OF_THE_TYPE or (not is_array and name in ("shape", "size")):
        return found
    if name == "shape":
        return tuple(as_int(stage, length) for length in x.shape)
    if name == "size":
        return as_int(stage, x.size)
    if name == "T" and is_array:
        return x.transposed(range(x.ndim)[::-1])
    return call_pure(stage, getattr, (x, name), {})


# Items.


def array_key(stage: Stage, key: Any) -> list[Any]:
    def item(x: Any) -> Any:
        if type(x) is slice:
            bounds = (stage.adopted(bound) for bound in (x.start, x.stop, x.step))
            return slice(*(None if bound is None else as_index(bound) for bound in bounds))
        if type(x) in (list, tuple, range, Growing):
            return call_pure(stage, stage.session.call, (numpy.array, x), {})
        if x is None or x is ... or type(x := stage.adopted(x)) is View:
            return x
        if {bool, numpy.bool_} & {*as_number(x).classes}:
            raise Unsupported("it indexes an array with one boolean")
        return as_index(x)

    return list(map(item, key if isinstance(key, tuple) else [key]))


def get_item(stage: Stage, owner: Any, key: Any) -> Any:
    b = stage.builder
    if type(owner) is View:
        items = array_key(stage, key)
        part = indexing.selected(b, owner, items)
        if not part.ndim and not any(item is ... for item in items):
            return Number(b.let(part.at()))
        if indexing.is_basic(items):
            return part
        kinds, axes = tuple(map(_kind_of, items)), owner.axes
        return b.copy(part).laid_out(None if axes is None else order_of_selection(axes, kinds))
    if type(owner) is Growing:
        is_slice = type(key) is slice
        return owner.sliced(*array_key(stage, key)) if is_slice else owner.get(as_index(key))
    if type(owner) is Number or isinstance(owner, Lazy):
        raise Unsupported("it indexes a number or an iterator")
    if type(key) is Number and type(owner) in _SEQUENCES:
        values = list(map(stage.adopted, opened(stage.session, owner)))
        if id(owner) in stage.containers and any(map(is_dynamic, values)):
            make_growing(stage, stage.containers[id(owner)][2], values)
        return Growing(stage, item_form(values), values).get(as_index(key))
    if isinstance(owner, tuple | list | dict) and not any(map(is_dynamic, leaves(key))):
        return operators.items(stage.session, owner)[key]
    return call_pure(stage, lambda x, y: operators.items(stage.session, x)[y], (owner, key), {})


def _kind_of(item: Any) -> Any:
    if type(item) is View:
        return item.ndim, item.dtype
    return ":" if type(item) is slice else 0 if isinstance(item, Expr) else item


def set_item(stage: Stage, owner: Any, key: Any, value: Any) -> None:
    b = stage.builder
    if type(owner) is View:
        if not (is_number(value) or type(value) is View):
            value = call_pure(stage, stage.session.call, (numpy.array, value, owner.dtype), {})
        items, part = array_key(stage, key), arithmetic.as_view(b, value, owner.dtype)
        if part.ndim and len(items) == owner.ndim and all(isinstance(x, Expr) for x in items):
            raise Unsupported("it stores an array in one element")
        stage.writing(owner)
        indexing.write(b, owner, items, part)
    elif type(owner) is Growing:
        owner.set(as_index(key), value)
    else:
        require_changeable(stage, owner, [value], is_known=not any(map(is_dynamic, leaves(key))))
        owner[key] = value


def require_changeable(stage: Stage, owner: Any, new: Sequence[Any], is_known: bool = True) -> None:
    """A container can change while staging only if it would do so once for each time it is made."""
    if id(owner) not in stage.containers:
        raise Unsupported(f"it changes a {type(owner).__name__} that outlives the call")
    _, block, node = stage.containers[id(owner)]
    if block is not stage.builder.block or not is_known:
        if type(owner) is not list or not (owner or new):
            raise Unsupported(f"it changes a {type(owner).__name__} in a loop or a branch")
        make_growing(stage, node, [*owner, *new])


# Iteration.


def items_of(stage: Stage, x: Any) -> Items:
    if isinstance(x, Lazy):
        return x.items
    if type(x) is Growing:
        return x.items()
    if type(x) is range:
        return counted(stage, whole(x.start), whole(len(x)), whole(x.step))
    if type(x) is View and x.ndim:
        return Items(x.shape[0], lambda i: get_item(stage, x, as_int(stage, i)))
    is_known = isinstance(x, tuple | list | dict | str | bytes | frozenset)
    if not (is_known or (is_steady(stage, x) and not is_dynamic(x))):
        raise Unsupported(f"it iterates over a {type(x).__name__}")
    return listed(stage, list(operators.iterate(stage.session, x)), x if is_known else None)


def counted(stage: Stage, start: Expr, count: Expr, step: Expr) -> Items:
    return Items(count, lambda i: as_int(stage, start + step * i))


def listed(stage: Stage, values: list[Any], source: Any = None) -> Items:
    def item(position: Expr) -> Any:
        if (known := static(position)) is not None:
            return stage.adopted(values[known])
        return get_item(stage, tuple(values), Number(position, int))

    def verify() -> None:
        if type(source) in (list, dict) and not (
            len(source) == len(values) and all(map(operator.is_, source, values))
        ):
            raise Unsupported("it changes a list while it iterates over it")

    return Items(whole(len(values)), item, verify, is_pythons=True)


def unpacked(stage: Stage, x: Any, count: int | None = None) -> list[Any]:
    """All items of something whose length is known, or must be `count`."""
    items = items_of(stage, x)
    if count is not None:
        stage.builder.same(items.count, whole(count))
    elif (count := static(items.count)) is None:
        raise Unsupported("it unpacks something whose length varies")
    return [items.item(whole(position)) for position in range(count)]
