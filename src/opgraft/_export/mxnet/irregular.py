"""The functions for the rows of the `table` whose fields cannot say how a call is worded.

A writer takes a call's arguments and gives MXNet 1.9's nodes. A reader takes a node's inputs and
its attributes as 1.9 names them, and gives those of our operator.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

from opgraft._core.types import leaves
from opgraft._export.mxnet.wording import Operands, Steps, apart, is_number, ports_in, with_scalar
from opgraft._symbol.composition import Port

Inputs = Sequence[Port]
_BOUNDS = {"begin": "start", "end": "stop", "step": "step"}


def read_scalar(side: str, inputs: Inputs, /, **attrs: float) -> Operands:
    scalar, is_int = attrs.pop("scalar"), attrs.pop("is_int", None)
    if is_int is not None:
        scalar = int(scalar) if is_int and float(scalar).is_integer() else float(scalar)
    return inputs, {side: scalar, **attrs}


def write_where(**arguments: object) -> Steps:
    ports, attrs = apart(arguments)
    if len(ports) == 3:
        return [("_npi_where", ports, {})]
    if len(ports) == 1 and [type(attrs.get(side)) for side in "xy"] == [float, float]:
        return [("_npi_where_scalar2", ports, attrs)]
    side, scalar = ("l", attrs["x"]) if "x" in attrs else ("r", attrs.get("y"))
    is_plain = len(ports) == 2 and is_number(scalar)
    return [(f"_npi_where_{side}scalar", ports, {"scalar": scalar})] if is_plain else None


def read_where(inputs: Inputs, /, x: float = 0, y: float = 0, **_others: object) -> Operands:
    return inputs, {"x": float(x), "y": float(y)}


def write_clip(a: Port, **ends: object) -> Steps:
    low, high = (ends.get(f"a_{end}", ends.get(end)) for end in ("min", "max"))
    if ports_in(ends):
        return None
    if is_number(low) and is_number(high):
        return [("_npi_clip", [a], {"a_min": low, "a_max": high})]
    if low is None:
        return with_scalar("_npi_minimum_scalar", a, high)
    return with_scalar("_npi_maximum_scalar", a, low) if high is None else None


def write_size_test(comparison: str, data: Port) -> Steps:
    return [("abs", [data], {}), (comparison, [], {"scalar": math.inf})]


def write_filled_like(value: int, a: Port, **attrs: object) -> Steps:
    is_plain = attrs.keys() <= {"dtype"}
    return [("_npi_full_like", [a], {"fill_value": value, **attrs})] if is_plain else None


def read_identity(inputs: Inputs, /, shape: Sequence[int] = (), **attrs: object) -> Operands:
    if shape:
        attrs["n"], _ = shape
    return inputs, attrs


def write_pad(array: Port, pad_width: object, constant_values: object = 0, **attrs: str) -> Steps:
    pairs = pad_width if type(pad_width) is tuple and not ports_in(pad_width) else ()
    is_full = len(pairs) > 1 and all(isinstance(pair, list | tuple) for pair in pairs)
    if not is_full or not is_number(constant_values):
        return None
    value = {"constant_value": constant_values} if constant_values else {}
    return [("_npi_pad", [array], {"pad_width": pairs, **attrs, **value})]


def read_pad(inputs: Inputs, /, constant_value: float = 0, **attrs: object) -> Operands:
    if constant_value and attrs.get("mode", "constant") == "constant":
        attrs["constant_values"] = constant_value
    return inputs, attrs


def read_repeats(inputs: Inputs, /, **attrs: object) -> Operands:
    return inputs, {**attrs, "repeats": _alone(attrs["repeats"])}


def write_split(
    name: str, ary: Port, indices_or_sections: object, axis: int = 0, **attrs: bool
) -> Steps:
    cuts = indices_or_sections
    if type(cuts) is int:
        return [(name, [ary], {"axis": axis, "indices": (), "sections": cuts, **attrs})]
    if type(cuts) is not tuple or not all(type(cut) is int and cut >= 0 for cut in cuts):
        return None
    return [(name, [ary], {"axis": axis, "indices": (0, *cuts), "sections": 0, **attrs})]


def read_split(inputs: Inputs, /, **attrs: object) -> Operands:
    if "indices_or_sections" not in attrs and not attrs.pop("squeeze_axis", False):
        sections, indices = attrs.pop("sections", 0), leaves(attrs.pop("indices", ()))
        attrs = {"axis": 1, **attrs, "indices_or_sections": sections or tuple(indices[1:])}
    return inputs, attrs


def write_index(squeeze: str, data: Port, key: object) -> Steps:
    """Integers, slices and None as `slice`, then the removal and the addition of axes."""
    items = key if type(key) is tuple else (key,)
    items = items[:-1] if items and items[-1] is ... else items
    bounds = (leaves(item) if type(item) is slice else [item] for item in items)
    if any(part is not None and type(part) is not int for parts in bounds for part in parts):
        return None
    taken = [item for item in items if item is not None]
    cuts = [slice(item, item + 1 or None) if type(item) is int else item for item in taken]
    attrs = {name: tuple(getattr(cut, part) for cut in cuts) for name, part in _BOUNDS.items()}
    chain: list[tuple[str, Mapping[str, object]]] = [("slice", attrs)] if cuts else []
    dropped = tuple(axis for axis, item in enumerate(taken) if type(item) is int)
    kept = [item for item in items if type(item) is not int]
    added = [axis for axis, item in enumerate(kept) if item is None]
    if dropped and added:  # Between the two, a classic array could not have rank 0.
        return None
    chain += [(squeeze, {"axis": dropped})] if dropped else []
    chain += [("expand_dims", {"axis": axis}) for axis in added]
    return [(name, [] if step else [data], x) for step, (name, x) in enumerate(chain)]


def write_average(**arguments: object) -> Steps:
    ports, attrs = apart(arguments)
    is_plain = attrs.keys() <= {"axis"}
    return [("_npi_average", ports, {**attrs, "weighted": len(ports) == 2})] if is_plain else None


def read_percentile(inputs: Inputs, /, q_scalar: float | None = None, **attrs: object) -> Operands:
    attrs["method"] = attrs.pop("interpolation", "linear")
    attrs["keepdims"] = bool(attrs.get("keepdims"))
    attrs["axis"] = tuple(axis) if type(axis := attrs.get("axis")) is list else axis
    return inputs if q_scalar is None else [*inputs, q_scalar], attrs


def write_norm(x: Port, ord: object = None, **attrs: object) -> Steps:
    axis = attrs.get("axis")
    if ord is None or (ord == "fro" and type(axis) is tuple and len(axis) == 2):
        return [("_npi_norm", [x], {**attrs, "ord": 2, "flag": -2 if axis is None else 1})]
    is_of_vectors = type(axis) is int and ord in (1, 2)
    return [("_npi_norm", [x], {**attrs, "ord": ord, "flag": -1})] if is_of_vectors else None


def read_norm(inputs: Inputs, /, ord: float = 2, flag: int = -1, **attrs: object) -> Operands:
    """`flag` tells the norms apart that all have an `ord` of 2."""
    order = {-2: None, -1: ord, 0: ord, 1: None, 2: "nuc"}[flag]
    return inputs, {**attrs, "ord": order, "axis": _alone(attrs.get("axis"))}


def write_tensordot(a: Port, b: Port, axes: int | Sequence[object] = 2) -> Steps:
    if isinstance(axes, int):
        return [("_npi_tensordot_int_axes", [a, b], {"axes": axes})]
    return [("_npi_tensordot", [a, b], {"a_axes_summed": axes[0], "b_axes_summed": axes[1]})]


def read_tensordot(inputs: Inputs, /, **attrs: object) -> Operands:
    if "a_axes_summed" in attrs:
        attrs = {"axes": (attrs.pop("a_axes_summed"), attrs.pop("b_axes_summed")), **attrs}
    return inputs, attrs


def write_einsum(operands: Sequence[object], **others: object) -> Steps:
    subscripts, *arrays = operands
    if type(subscripts) is not str or not others.keys() <= {"optimize"}:
        return None
    return [("_npi_einsum", arrays, {"subscripts": subscripts, "num_args": len(arrays)})]


def read_einsum(inputs: Inputs, /, **attrs: object) -> Operands:
    return [attrs["subscripts"], *inputs], {}


def _alone(value: object) -> object:
    """The number, where MXNet holds one number as a list."""
    return value[0] if isinstance(value, list | tuple) and len(value) == 1 else value
