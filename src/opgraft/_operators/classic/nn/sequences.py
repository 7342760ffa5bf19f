"""Operators on batches of sequences, whose first two axes are time and batch."""

from __future__ import annotations

from opgraft._arrays.promotion import as_float, as_positions, promoted
from opgraft._core.array import Array
from opgraft._core.errors import ArgumentError
from opgraft._core.types import Shape, with_axis
from opgraft._operators.numpy.creation import copied
from opgraft._operators.table import Arguments, classic
from opgraft._ops.create import full, iota
from opgraft._ops.elementwise import astype, sqrt, where
from opgraft._ops.gather import take_along_axis
from opgraft._ops.index import flip, slice_axis
from opgraft._ops.linalg.products import matmul
from opgraft._ops.shape import along, move_axis, reshape, swap_axes


def _inputs(arguments: Arguments) -> list[str]:
    return ["data", "sequence_length"] if arguments["use_sequence_length"] else ["data"]


def _length_shape(arguments: Arguments) -> dict[str, Shape]:
    data = arguments["data"]
    return (
        {"sequence_length": (data.shape[1 - arguments["axis"]],)} if hasattr(data, "shape") else {}
    )


def _lengths(data: Array, given: Array | None, is_used: bool, axis: int) -> Array | None:
    """The length of each sequence, shaped to broadcast against `data`, if there are any."""
    if data.ndim < 2 or axis not in (0, 1):
        raise ArgumentError("the first two axes must be time and batch, and `axis` that of time")
    if bool(is_used) != (given is not None):
        raise ArgumentError("give sequence_length and use_sequence_length=True, or neither")
    if given is None:
        return None
    if given.actual_shape != (data.actual_shape[1 - axis],):
        raise ArgumentError(f"there must be {data.actual_shape[1 - axis]} lengths")
    return along(as_positions(given), 1 - axis, data.ndim)


def _times(data: Array, axis: int) -> Array:
    return along(iota.beside(data, length=data.shape[axis]), axis, data.ndim)


@classic("SequenceMask", also="npx.sequence_mask", inputs=_inputs, refine=_length_shape)
def sequence_mask(
    data: Array,
    sequence_length: Array | None = None,
    use_sequence_length: bool = False,
    value: float = 0.0,
    axis: int = 0,
) -> Array:
    """`data` with `value` beyond the end of each sequence."""
    lengths = _lengths(data, sequence_length, use_sequence_length, axis)
    if lengths is None:
        return copied(data)
    filler = full.beside(data, shape=(), value=value, dtype=data.dtype)
    return where(_times(data, axis) < lengths, data, filler)


@classic("SequenceLast", also="npx.sequence_last", inputs=_inputs, refine=_length_shape)
def sequence_last(
    data: Array,
    sequence_length: Array | None = None,
    use_sequence_length: bool = False,
    axis: int = 0,
) -> Array:
    """The last step of each sequence, or zeros for an empty one."""
    lengths = _lengths(data, sequence_length, use_sequence_length, axis)
    if lengths is None:
        return slice_axis(data, axis, -1)
    last = where(lengths > 0, take_along_axis(data, lengths - 1, axis=axis), 0)
    return reshape(last, shape=with_axis(data.shape, axis))


@classic("SequenceReverse", also="npx.sequence_reverse", inputs=_inputs, refine=_length_shape)
def sequence_reverse(
    data: Array,
    sequence_length: Array | None = None,
    use_sequence_length: bool = False,
    axis: int = 0,
) -> Array:
    """Each sequence backwards. What lies beyond its end stays where it is."""
    lengths = _lengths(data, sequence_length, use_sequence_length, axis)
    if lengths is None:
        return flip(data, axis)
    times = _times(data, axis)
    return take_along_axis(data, where(times < lengths, lengths - 1 - times, times), axis=axis)


@classic("_contrib_div_sqrt_dim")
def div_sqrt_dim(data: Array) -> Array:
    """`data` over the square root of the length of its last axis."""
    x = as_float(data)
    return x / sqrt(full.beside(x, shape=(), value=x.shape[-1], dtype=x.dtype))


# Attention, on projections that are laid out as (time, batch, heads * parts * features).


def _part(projections: Array, heads: int, index: int, parts: int) -> Array:
    """The queries, keys or values, as (batch * heads, time, features)."""
    if projections.ndim != 3 or projections.actual_shape[2] % (heads * parts):
        raise ArgumentError(f"projections must be (time, batch, {heads} * {parts} * features)")
    time, batch, width = projections.shape
    apart = reshape(projections, shape=(time, batch * heads, parts, width // (heads * parts)))
    return move_axis(slice_axis(apart, 2, index), 0, 1)


def _scores(queries: Array, keys: Array) -> Array:
    return matmul(*promoted(div_sqrt_dim(queries), swap_axes(keys)))


def _attended(values: Array, attention: Array, heads: int) -> Array:
    mixed = move_axis(matmul(astype(attention, values.dtype), values), 1, 0)
    time, rows, features = mixed.shape
    return reshape(mixed, shape=(time, rows // heads, heads * features))


@classic("_contrib_interleaved_matmul_selfatt_qk", also="npx.interleaved_matmul_selfatt_qk")
def self_attention_scores(queries_keys_values: Array, heads: int) -> Array:
    """The scaled product of each query with each key, as (batch * heads, time, time)."""
    return _scores(*(_part(queries_keys_values, heads, index, 3) for index in (0, 1)))


@classic("_contrib_interleaved_matmul_selfatt_valatt", also="npx.interleaved_matmul_selfatt_valatt")
def self_attention_values(queries_keys_values: Array, attention: Array, heads: int) -> Array:
    """The values weighted by `attention`, as (time, batch, heads * features)."""
    return _attended(_part(queries_keys_values, heads, 2, 3), attention, heads)


@classic("_contrib_interleaved_matmul_encdec_qk", also="npx.interleaved_matmul_encdec_qk")
def cross_attention_scores(queries: Array, keys_values: Array, heads: int) -> Array:
    """The scaled product of each query with each key, as (batch * heads, queries, keys)."""
    return _scores(_part(queries, heads, 0, 1), _part(keys_values, heads, 0, 2))


@classic("_contrib_interleaved_matmul_encdec_valatt", also="npx.interleaved_matmul_encdec_valatt")
def cross_attention_values(keys_values: Array, attention: Array, heads: int) -> Array:
    """The values weighted by `attention`, as (queries, batch, heads * features)."""
    return _attended(_part(keys_values, heads, 1, 2), attention, heads)
