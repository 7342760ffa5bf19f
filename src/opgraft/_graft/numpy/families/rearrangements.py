"""Functions that move elements about. Run on positions, NumPy itself says where each one went."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy

from opgraft._arrays.host import Values
from opgraft._core.types import leaves
from opgraft._graft.numpy.families.registry import Data, Known, data, is_tracked, models, plain

_FAMILY = "rearrangement"

# The leading parameters of each function: by name if it holds elements, and otherwise as `_`.
_ELEMENTS = {
    "array_split split hsplit vsplit dsplit": "ary",
    "asarray_chkfinite asfortranarray diagonal repeat require rollaxis": "a",
    "block": "arrays",
    "choose": "_ choices",
    "compress": "_ a",
    "copyto": "dst src",
    "delete": "arr",
    "diag diagflat": "v",
    "extract": "_ arr",
    "lib.stride_tricks.sliding_window_view": "x",
    "fill_diagonal": "a val",
    "insert": "arr _ values",
    "meshgrid": "*",
    "place": "arr _ vals",
    "put": "a _ v",
    "put_along_axis": "arr _ values",
    "putmask": "a _ values",
    "roll": "a",
    "select": "_ choicelist default",
}


class _Pool:
    """The elements that need a gradient, numbered from 1. Any other has the number 0."""

    def __init__(self) -> None:
        self.parts: list[Values] = []
        self.size = 1

    def numbered(self, elements: Any) -> object:
        if isinstance(elements, list | tuple):
            return type(elements)(map(self.numbered, elements))
        if not is_tracked(elements):
            return numpy.zeros(numpy.shape(elements), numpy.int64)
        self.parts.append(elements.ravel())
        self.size += elements.size
        return numpy.arange(self.size - elements.size, self.size).reshape(elements.shape)

    def gathered(self, numbers: object, result: object) -> list[Values]:
        if not self.parts:
            return leaves(result)
        pool = numpy.concatenate([numpy.zeros(1, self.parts[0].dtype), *self.parts])
        return [
            pool[each] if each.all() else numpy.where(each, pool[each], others)
            for each, others in zip(
                map(numpy.asarray, leaves(numbers)), leaves(result), strict=True
            )
        ]


def _rearrangement(parameters: str) -> Callable[..., list[Values]]:
    names = parameters.split()

    def model(known: Known, *args: object, **kwargs: object) -> list[Values]:
        pool = _Pool()
        moves = [name != "_" for name in names] + [names == ["*"]] * len(args)
        args = tuple(pool.numbered(x) if m else plain(x) for x, m in zip(args, moves, strict=False))
        kwargs = {
            name: pool.numbered(x) if name in names else plain(x)
            for name, x in kwargs.items()
            if name != "dtype"
        }
        return pool.gathered(known.function(*args, **kwargs), known.result)

    return model


for _names, _parameters in _ELEMENTS.items():
    models(_FAMILY, _names)(_rearrangement(_parameters))


@models(_FAMILY, "fft.fftshift fft.ifftshift")
def _shifted(known: Known, x: Data, axes: Any = None) -> Values:
    sign = -1 if known.function.__name__.startswith("i") else 1
    for axis in range(x.ndim) if axes is None else numpy.atleast_1d(axes).tolist():
        x = numpy.roll(x, sign * (x.shape[axis] // 2), axis)
    return x


@models(_FAMILY, "r_ c_")
def _joined(known: Known, key: object) -> list[Values]:
    pool = _Pool()
    items = [
        x if isinstance(x, str) else pool.numbered(numpy.r_[x] if isinstance(x, slice) else x)
        for x in (key if isinstance(key, tuple) else (key,))
    ]
    return pool.gathered(known.function(tuple(items)), known.result)


@models(_FAMILY)
def pad(
    known: Known,
    array: Data,
    pad_width: Any,
    mode: str | Callable[..., object] = "constant",
    **options: Any,
) -> Any:
    is_odd = options.get("reflect_type") == "odd"
    if mode in ("constant", "edge", "empty", "wrap", "reflect", "symmetric") and not is_odd:
        mode = "constant" if mode == "empty" else mode
        return _rearrangement("array constant_values")(
            known, array, pad_width=pad_width, mode=mode, **options
        )
    if not isinstance(mode, str):
        return NotImplemented
    if isinstance(pad_width, dict):
        given = {axis % array.ndim: width for axis, width in pad_width.items()}
        pad_width = [numpy.broadcast_to(given.get(axis, 0), 2) for axis in range(array.ndim)]
    setting: Any = (
        options.get("end_values", 0) if mode == "linear_ramp" else options.get("stat_length")
    )
    widths, settings = (
        numpy.broadcast_to(data(x) if is_tracked(x) else x, (array.ndim, 2))
        for x in (pad_width, setting)
    )
    for axis in range(array.ndim):
        rows = numpy.moveaxis(array, axis, -1)
        if is_odd:
            rows = _reflected_oddly(rows, *widths[axis], repeats_edge=mode == "symmetric")
        else:
            before = _margin(rows, mode, widths[axis, 0], settings[axis, 0])
            after = _margin(rows[..., ::-1], mode, widths[axis, 1], settings[axis, 1])
            rows = numpy.concatenate([before, rows, after[..., ::-1]], -1)
        array = numpy.moveaxis(rows, -1, axis)
    return array


def _margin(rows: Values, mode: str, width: int, setting: Any) -> Values:
    """What `pad` puts before each row."""
    if mode == "linear_ramp":
        return setting + (rows[..., :1] - setting) * (numpy.arange(width) / width)
    statistic = getattr(numpy, {"maximum": "max", "minimum": "min"}.get(mode, mode))
    near = rows if setting is None else rows[..., : int(setting)]
    return numpy.repeat(statistic(near, axis=-1, keepdims=True), width, -1)


def _reflected_oddly(rows: Values, before: int, after: int, *, repeats_edge: bool) -> Values:
    """Rows that repeat with their mirror image, each time further along the same trend."""
    first, last = rows[..., :1], rows[..., -1:]
    mirrored = rows[..., ::-1] if repeats_edge else rows[..., -2:0:-1]
    period = numpy.concatenate([rows, 2 * last - mirrored], -1)
    laps, places = numpy.divmod(numpy.arange(-before, rows.shape[-1] + after), period.shape[-1])
    return period[..., places] + 2 * (last - first) * laps
