"""Sums whose terms are too many to store: sliding products, and distances between all pairs.

Each is one reducing loop. Of two axes that serve equally well the later is vectorised, so the order
of the axes here is chosen for that.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from opgraft._codegen.work import Agenda, Padding, filled, multiplier
from opgraft._core.dim import is_at_least
from opgraft._core.op import Op
from opgraft._core.types import BOOL
from opgraft._ops.fourier import sliding_dot
from opgraft._ops.index import ALL
from opgraft._ops.scipy.pairs import pair_slopes, pair_sums
from opgraft._passes.views import View

_MANY_FEATURES = 48  # From so many on, a vector of them pays for adding up its lanes.


def _sliding_dot(agenda: Agenda, out: View, x: View, window: View, **_how: bool) -> None:
    x, dtype, rank = agenda.lengthwise(agenda.stored(x)), out.storage.dtype, len(out.shape)
    places, taps = list(range(rank)), list(range(rank, 2 * rank))
    has_few_places = is_at_least(math.prod(window.shape), 2 * math.prod(out.shape))
    if has_few_places:  # Each row of the window is used for all places while it is in the cache.
        order = (*taps[:-1], *places, taps[-1])
    else:  # The vectors lie along the last axis that has several places.
        last = max((axis for axis in places if out.shape[axis] != 1), default=0)
        order = (*places[:last], *taps, *places[last:])
    parts = x._replace(shape=(*out.shape, *window.shape), strides=x.strides * 2).transpose(order)
    values = agenda.compute("window", dtype, parts, filled(True, BOOL), padding=Padding(x, 0))
    weights = window.getitem((*[None] * rank, *[ALL] * rank)).transpose(order)
    products = agenda.compute(multiplier(agenda.node), dtype, values, weights)
    target = out.getitem((*[ALL] * rank, *[None] * rank)).transpose(order)
    summed = [order.index(axis) for axis in taps]
    if has_few_places and rank > 1:
        products = agenda.folded("add", products, summed[-1:])
    agenda.fold("add", target, products, summed)


def _differences(agenda: Agenda, x: View, y: View) -> View:
    """Of each row of `x` and each of `y`, as (rows of `x`, features, rows of `y`)."""
    columns = agenda.stored(y.transpose((1, 0)), contiguous=True).getitem((None, ALL, ALL))
    return agenda.compute("subtract", x.storage.dtype, x.getitem((ALL, ALL, None)), columns)


def _pair_sums(agenda: Agenda, out: View, x: View, y: View, *, squared: bool) -> None:
    dtype = out.storage.dtype
    key: Sequence[slice | None] = (ALL, None, ALL)
    if is_at_least(x.shape[1], _MANY_FEATURES):
        x, y = (agenda.lengthwise(each) for each in (x, y))
        gaps = agenda.compute("subtract", dtype, x.getitem(tuple(key)), y.getitem((None, ALL, ALL)))
        key = (ALL, ALL, None)
    else:
        gaps = _differences(agenda, x, y)
    sizes = agenda.compute("square" if squared else "absolute", dtype, gaps)
    agenda.fold("add", out.getitem(tuple(key)), sizes, [key.index(None)])


def _pair_slopes(agenda: Agenda, out: View, g: View, x: View, y: View, *, squared: bool) -> None:
    dtype, weights = out.storage.dtype, agenda.lengthwise(g).getitem((ALL, None, ALL))
    gaps = _differences(agenda, x, y)
    slopes = gaps if squared else agenda.compute("sign", dtype, gaps)
    products = agenda.compute("times", dtype, weights, slopes)
    agenda.fold("add", out.getitem((ALL, ALL, None)), products, [2])


SUMS: dict[Op, Callable[..., None]] = {
    sliding_dot: _sliding_dot,
    pair_sums: _pair_sums,
    pair_slopes: _pair_slopes,
}
