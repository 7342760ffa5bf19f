"""Attention over a sliding window, and the self-attention that MXNet 2.0 fuses for oneDNN."""

from __future__ import annotations

from opgraft._arrays.promotion import as_positions, promoted
from opgraft._core.array import Array
from opgraft._core.errors import ArgumentError
from opgraft._operators.numpy.constraints import constraint_check
from opgraft._operators.table import classic
from opgraft._ops.create import iota
from opgraft._ops.elementwise import astype, equal, maximum, remainder, where
from opgraft._ops.gather import take_along_axis
from opgraft._ops.index import slice_axis
from opgraft._ops.linalg.products import matmul
from opgraft._ops.nn import clip
from opgraft._ops.order import argsort
from opgraft._ops.shape import along, broadcast_to, reshape, swap_axes


class _Windows:
    """The positions that each one attends to, in arrays of (batch, time, heads, features).

    Sorted by their remainders over a head's dilation, the positions of a window are neighbours. So
    a block of queries meets one short run of keys, and time and memory grow only with the length.
    """

    def __init__(self, x: Array, dilation: Array, w: int, symmetric: bool) -> None:
        if x.ndim != 4 or dilation.actual_shape != x.actual_shape[2:3] or w < 0:
            raise ArgumentError(
                "it takes (batch, time, heads, features), a dilation for each head, and w >= 0"
            )
        constraint_check(dilation > 0, "a dilation must be positive")
        self._dilation, self._length, self._before = as_positions(dilation), x.shape[1], w
        self.width, self.block = 2 * w + 1 if symmetric else w + 1, max(w, 1)
        self.run = self.block + self.width - 1
        self._blocks = (self._length + self.block - 1) // self.block

    def count(self, length: int, axis: int, ndim: int) -> Array:
        return along(iota.beside(self._dilation, length=length), axis, ndim)

    def are_within(self, lengths: Array | int) -> Array:
        """For (time, heads, width), whether both positions lie in a sequence."""
        times, places = self.count(self._length, 0, 3), self.count(self.width, 2, 3)
        others = times + (places - self._before) * along(self._dilation, 1, 3)
        return (others >= 0) & (maximum(others, times) < lengths)

    def masked(self, scores: Array) -> Array:
        return where(self.are_within(self._length), scores, 0)

    def _order(self) -> Array:
        times = self.count(self._length, 2, 4)
        remainders = remainder(times, along(self._dilation, 1, 4))
        return argsort(remainders * self._length + times, axis=2)

    def _gathered(self, x: Array, first: int, size: int) -> Array:
        """(batch, heads, blocks, size, features): `size` rows from `first` in each block."""
        batch, _, heads, features = x.shape
        ranks = self.count(self._blocks, 0, 2) * self.block + self.count(size, 1, 2) + first
        ranks = reshape(clip(ranks, 0, self._length - 1), shape=(1, 1, self._blocks * size, 1))
        times = take_along_axis(self._order(), ranks, axis=2)
        rows = take_along_axis(swap_axes(x, 1, 2), times, axis=2)
        return reshape(rows, shape=(batch, heads, self._blocks, size, features))

    def blocks(self, x: Array) -> Array:
        return self._gathered(x, 0, self.block)

    def runs(self, x: Array) -> Array:
        return self._gathered(x, -self._before, self.run)

    def in_time(self, blocks: Array) -> Array:
        """The inverse of `blocks`."""
        batch, heads, count, size, features = blocks.shape
        rows = reshape(blocks, shape=(batch, heads, count * size, features))
        return swap_axes(take_along_axis(rows, argsort(self._order(), axis=2), axis=2), 1, 2)


def _scored(score: Array, dilation: Array, w: int, symmetric: bool) -> _Windows:
    windows = _Windows(score, dilation, w, symmetric)
    if score.actual_shape[3] != windows.width:
        raise ArgumentError(f"a window has {windows.width} scores")
    return windows


@classic("_contrib_sldwin_atten_score", also="npx.sldwin_atten_score")
def window_scores(
    query: Array, key: Array, dilation: Array, w: int, symmetric: bool = True
) -> Array:
    """The product of each query with `w` keys before it, its own and, if `symmetric`, `w` after.

    Both are (batch, time, heads, features), and a head's keys lie its `dilation` apart. The score
    of a key outside the sequence is 0.
    """
    windows = _Windows(query, dilation, w, symmetric)
    if query.actual_shape != key.actual_shape:
        raise ArgumentError("the queries and the keys must have one shape")
    query, key = promoted(query, key)
    products = matmul(windows.blocks(query), swap_axes(windows.runs(key)))
    band = windows.count(windows.block, 3, 5) + windows.count(windows.width, 4, 5)
    return windows.masked(windows.in_time(take_along_axis(products, band, axis=4)))


@classic("_contrib_sldwin_atten_context", also="npx.sldwin_atten_context")
def window_context(
    score: Array, value: Array, dilation: Array, w: int, symmetric: bool = True
) -> Array:
    """The values in each window, weighted by scores in the layout of `sldwin_atten_score`."""
    windows = _scored(score, dilation, w, symmetric)
    if value.ndim != 4 or value.actual_shape[:3] != score.actual_shape[:3]:
        raise ArgumentError("the scores and the values must agree in batch, time and heads")
    score, value = promoted(score, value)
    places = windows.count(windows.run, 4, 5) - windows.count(windows.block, 3, 5)
    inside = clip(places, 0, windows.width - 1)
    weights = take_along_axis(windows.blocks(windows.masked(score)), inside, axis=4)
    return windows.in_time(matmul(where(equal(places, inside), weights, 0), windows.runs(value)))


@classic("_contrib_sldwin_atten_mask_like", also="npx.sldwin_atten_mask_like")
def window_mask(
    score: Array, dilation: Array, valid_length: Array, w: int, symmetric: bool = True
) -> Array:
    """1 for each score whose query and key both lie within `valid_length`, and otherwise 0."""
    windows = _scored(score, dilation, w, symmetric)
    if valid_length.actual_shape != score.actual_shape[:1]:
        raise ArgumentError("there must be a valid length for each sequence")
    mask = windows.are_within(along(as_positions(valid_length), 0, 4))
    return broadcast_to(astype(mask, score.dtype), shape=score.shape)


def _part(projections: Array, heads: int, index: int) -> Array:
    """The queries, keys or values, as (batch, heads, time, features)."""
    if projections.ndim != 3 or heads < 1 or projections.actual_shape[2] % (3 * heads):
        raise ArgumentError(f"projections must be (batch, time, 3 * {heads} * features)")
    batch, time, width = projections.shape
    apart = reshape(projections, shape=(batch, time, 3, heads, width // (3 * heads)))
    return swap_axes(slice_axis(apart, 2, index), 1, 2)


@classic("_self_attention_scores")
def self_attention_scores(queries_keys_values: Array, heads: int) -> Array:
    """The product of each query with each key, as (batch, heads, time, time)."""
    queries, keys = (_part(queries_keys_values, heads, index) for index in (0, 1))
    return matmul(queries, swap_axes(keys))


@classic("_self_attention_values")
def self_attention_values(attention: Array, queries_keys_values: Array, heads: int) -> Array:
    """The values weighted by `attention`, as (batch, time, heads * features)."""
    mixed = swap_axes(matmul(*promoted(attention, _part(queries_keys_values, heads, 2))), 1, 2)
    batch, time, _, features = mixed.shape
    return reshape(mixed, shape=(batch, time, heads * features))
