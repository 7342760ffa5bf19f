"""The calls that MXNet's files word differently from the table of operators.

Writing follows MXNet 1.9, which `second_release` translates. Reading also covers older releases.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

from opgraft._core.types import leaves
from opgraft._operators.table import NAMESPACES, OPERATORS, Arguments, Operator
from opgraft._symbol.composition import Port

Wording = tuple[str, list[Any], dict[str, Any]]  # An operator's name, inputs and attributes.
Reader = Callable[[list[Any], dict[str, Any]], Wording]
# Gives a chain of MXNet's operators for a call, or None if MXNet cannot express it.
Writer = Callable[[Arguments], list[Wording] | None]

_ALIASES: dict[str, str] = {}  # From a name in a file to one in the table.
READERS: dict[str, Reader] = {}  # By the name in a file.
WRITERS: dict[str, Writer] = {}  # By the name in the table.


def from_mxnet(name: str) -> Operator | None:
    """The operator that a file may mean by a name which the table does not have."""
    if name.startswith("_npx_"):
        return NAMESPACES["npx"].get(name.removeprefix("_npx_"))
    return OPERATORS.get(_ALIASES.get(name) or name.removeprefix("_sparse_"))


def _numpy(name: str) -> str:
    """The operator for a function of `mx.np`, whether it is native or official NumPy's."""
    namespace, _, short = f"np.{name}".rpartition(".")
    native = NAMESPACES[namespace].get(short)
    return f"numpy.{name}" if native is None else native.name


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)


def _split(arguments: Arguments) -> tuple[list[Port], dict[str, Any]]:
    """A call's inputs, and its attributes."""
    ports, attrs = list[Port](), {}
    for name, value in arguments.items():
        items = value if type(value) is tuple and value else (value,)
        if all(type(item) is Port for item in items):
            ports += items
        else:
            attrs[name] = value
    return ports, attrs


# Arithmetic, for which MXNet has other operators when one side is a scalar.


def _write_arithmetic(
    both: str, right: str, left: str, arguments: Arguments
) -> list[Wording] | None:
    if len(arguments) != 2:
        return None
    x, y = arguments.values()
    if type(x) is type(y) is Port:
        return [(both, [x, y], {})]
    name, port, scalar = (right, x, y) if type(x) is Port else (left, y, x)
    if type(port) is not Port or not _is_number(scalar):
        return None
    kind = {"is_int": type(scalar) is int} if name.startswith("_npi_") else {}
    return [(name, [port], {"scalar": scalar, **kind})]


def _read_scalar(name: str, side: str, inputs: list[Any], attrs: dict[str, Any]) -> Wording:
    scalar, is_int = attrs.pop("scalar"), attrs.pop("is_int", None)
    if is_int is not None:
        scalar = int(scalar) if is_int and float(scalar).is_integer() else float(scalar)
    return name, inputs, {side: scalar, **attrs}


# Our name, then MXNet's for the array on the left, and for the array on the right.
_CLASSIC_ARITHMETIC = """add:plus:plus sub:minus:rminus mul:mul:mul div:div:rdiv mod:mod:rmod
    power:power:rpower maximum:maximum:maximum minimum:minimum:minimum hypot:hypot:hypot
    equal:equal:equal not_equal:not_equal:not_equal greater:greater:lesser lesser:lesser:greater
    greater_equal:greater_equal:lesser_equal lesser_equal:lesser_equal:greater_equal
    logical_and:logical_and:logical_and logical_or:logical_or:logical_or
    logical_xor:logical_xor:logical_xor"""
for _own, _right, _left in (entry.split(":") for entry in _CLASSIC_ARITHMETIC.split()):
    _names = f"broadcast_{_own}", f"_{_right}_scalar", f"_{_left}_scalar"
    _plain = f"elemwise_{_own}" if _own in ("add", "sub", "mul", "div") else f"_{_own}"
    WRITERS[_names[0]] = WRITERS[_plain] = functools.partial(_write_arithmetic, *_names)

_NUMPY_ARITHMETIC = """add:add:add subtract:subtract:rsubtract multiply:multiply:multiply
    divide:true_divide:rtrue_divide remainder:mod:rmod power:power:rpower maximum:maximum:maximum
    minimum:minimum:minimum hypot:hypot:hypot arctan2:arctan2:rarctan2 copysign:copysign:rcopysign
    equal:equal:equal not_equal:not_equal:not_equal greater:greater:less less:less:greater
    greater_equal:greater_equal:less_equal less_equal:less_equal:greater_equal
    bitwise_and:bitwise_and:bitwise_and bitwise_or:bitwise_or:bitwise_or
    bitwise_xor:bitwise_xor:bitwise_xor floor_divide:floor_divide:rfloor_divide fmod:fmod:rfmod
    fmax:fmax:fmax fmin:fmin:fmin logaddexp:logaddexp:logaddexp logical_or:logical_or:logical_or
    logical_and:logical_and:logical_and logical_xor:logical_xor:logical_xor
    ldexp:ldexp:rldexp left_shift:bitwise_left_shift:rbitwise_left_shift
    right_shift:bitwise_right_shift:rbitwise_right_shift"""
for _own, _right, _left in (entry.split(":") for entry in _NUMPY_ARITHMETIC.split()):
    _own, _names = (
        f"_npi_{_own}",
        (f"_npi_{_right}", f"_npi_{_right}_scalar", f"_npi_{_left}_scalar"),
    )
    WRITERS[_own], _ALIASES[_names[0]] = functools.partial(_write_arithmetic, *_names), _own
    READERS[_names[1]] = functools.partial(_read_scalar, _own, "x2")
    if _left == f"r{_right}":
        READERS[_names[2]] = functools.partial(_read_scalar, _own, "x1")


# Functions of `mx.np` under other names.


def _renamed(
    own: str, theirs: str, attributes: str = "", *, reads: str = "", **constants: Any
) -> None:
    """Pair an operator of ours with MXNet's.

    `attributes` are those that MXNet's takes, each as `theirs` or `theirs=ours`, with "!" if it
    cannot be None. `constants` are others that it has, at the values that ours behaves as. `reads`
    lists further names for it.
    """
    to_ours = {
        each.split("=")[0]: each.split("=")[-1] for each in attributes.replace("!", "").split()
    }
    required = {each[:-1] for each in attributes.split() if each.endswith("!")}
    to_theirs = {ours: name for name, ours in to_ours.items()}

    def write(arguments: Arguments) -> list[Wording] | None:
        ports, attrs = _split(arguments)
        parameters = OPERATORS[own].signature.parameters
        attrs = {k: v for k, v in attrs.items() if k in to_theirs or v is not parameters[k].default}
        if not attrs.keys() <= to_theirs.keys() or any(map(_holds_port, attrs.values())):
            return None
        defaults = {n: p.default for n, p in parameters.items() if p.default not in (None, p.empty)}
        said = {**defaults, **arguments}  # MXNet's own defaults may differ.
        if not required <= said.keys():
            return None
        attrs = {to_theirs[n]: x for n, x in said.items() if n in to_theirs and not _holds_port(x)}
        count = {"num_args": len(ports)} if "num_args" in to_ours else {}
        return [(theirs, ports, attrs | count | constants)]

    def read(inputs: list[Any], attrs: dict[str, Any]) -> Wording:
        said = {k: v for k, v in attrs.items() if k not in constants or v != constants[k]}
        return own, inputs, {to_ours.get(name, name): value for name, value in said.items()}

    WRITERS[own] = write
    READERS.update(dict.fromkeys((theirs, *reads.split()), read))


def _holds_port(value: Any) -> bool:
    return type(value) is Port or (isinstance(value, tuple | list) and any(map(_holds_port, value)))


for _name in "sum", "prod":
    _renamed(f"_npi_{_name}", f"_np_{_name}", "axis dtype keepdims")
for _name in "max", "min":
    _renamed(f"_npi_{_name}", f"_np_{_name}", "axis keepdims", reads=f"_np_a{_name}")
for _name in "any", "all":
    _renamed(f"_npi_{_name}", f"_np_{_name}", "axis keepdims")
for _name in "hstack", "vstack", "dstack", "column_stack":
    _renamed(f"_npi_{_name}", f"_npi_{_name}", "num_args")
_renamed("_npi_dot", "_np_dot")
_renamed("_npi_copy", "_np_copy")
_renamed("_npi_transpose", "_np_transpose", "axes")
_renamed("_npi_squeeze", "_np_squeeze", "axis")
_renamed("_npi_cumsum", "_np_cumsum", "axis dtype")
_renamed("_npi_moveaxis", "_np_moveaxis", "source destination")
_renamed("_npi_repeat", "_np_repeat", "repeats axis")
_renamed("_npi_roll", "_np_roll", "shift axis")
_renamed("_npi_swapaxes", "_npi_swapaxes", "dim1=axis1 dim2=axis2")
_renamed("_npi_astype", "_npi_cast", "dtype")
_renamed("_npi_round", "_npi_around", "decimals")
_renamed("_npi_invert", "_npi_bitwise_not")
_renamed("_npi_stack", "_npi_stack", "axis num_args")
_renamed("_npi_concatenate", "_npi_concatenate", "axis num_args")
_renamed("_npi_full", "_npi_full", "shape value=fill_value dtype")
_renamed("_npi_arange", "_npi_arange", "start stop step dtype", repeat=1, infer_range=False)
_renamed("_npi_random_uniform", "_npi_uniform", "low high size dtype")
_renamed("_npi_random_normal", "_npi_normal", "loc scale size dtype")
_renamed("_npi_take", "_npi_take", "axis! mode")
_renamed("_npi_sort", "_npi_sort", "axis!", is_ascend=True)
_renamed("_npi_argsort", "_npi_argsort", "axis!", is_ascend=True, dtype="int64")
_renamed("_npi_diag", "_np_diag", "k")
_renamed("_npi_diagflat", "_np_diagflat", "k")
_renamed("_npi_diagonal", "_np_diagonal", "offset axis1 axis2")
_renamed("_npi_trace", "_np_trace", "offset axis1 axis2")
for _name in "det", "inv", "slogdet", "solve", "cholesky":
    _renamed(f"_npi_linalg_{_name}", f"_npi_{_name}")
_ALIASES.update(
    _npi_amax="_npi_max",
    _npi_amin="_npi_min",
    _npi_amp_cast="amp_cast",
    _npi_amp_multicast="amp_multicast",
    _np_reshape="_npi_reshape",
    _npi_abs="_npi_absolute",
    _npi_linalg_matrix_transpose="_npi_matrix_transpose",
    _npi_gather_nd="gather_nd",
    _npi_slice="slice",
    _npi_rnn_param_concat="Concat",
)


def _read_as_numpy(name: str, inputs: list[Any], attrs: dict[str, Any]) -> Wording:
    """A node whose attributes are NumPy's own keywords."""
    attrs.pop("ctx", None)
    return _numpy(name), inputs, attrs


_AS_IN_NUMPY = "fix gcd isneginf isposinf lcm linspace logspace tri"
for _name in _AS_IN_NUMPY.split():
    _reader = functools.partial(_read_as_numpy, _name)
    READERS.update(dict.fromkeys((f"_np_{_name}", f"_npi_{_name}"), _reader))
_ALIASES.update({f"_np_atleast_{rank}d": f"_npi_atleast_{rank}d" for rank in (1, 2, 3)})


def _write_reshape(arguments: Arguments) -> list[Wording] | None:
    shape = arguments.get("shape", arguments.get("newshape"))
    if arguments.get("order", "C") != "C" or _holds_port(shape):
        return None
    return [("_np_reshape", [arguments["a"]], {"newshape": shape})]


def _write_filled_like(value: int, arguments: Arguments) -> list[Wording] | None:
    ports, attrs = _split(arguments)
    is_plain = attrs.keys() <= {"dtype"}
    return [("_npi_full_like", ports, {"fill_value": value, **attrs})] if is_plain else None


def _write_where(arguments: Arguments) -> list[Wording] | None:
    ports, attrs = _split(arguments)
    if len(ports) == 3:
        return [("_npi_where", ports, {})]
    if len(ports) == 1 and [type(attrs.get(side)) for side in "xy"] == [float, float]:
        return [("_npi_where_scalar2", ports, attrs)]
    scalar = attrs.get("x", attrs.get("y"))
    if len(ports) != 2 or not _is_number(scalar):
        return None
    side = "l" if type(arguments["x"]) is not Port else "r"
    return [(f"_npi_where_{side}scalar", ports, {"scalar": scalar})]


def _read_where_scalars(inputs: list[Any], attrs: dict[str, Any]) -> Wording:
    return "_npi_where", inputs, {side: float(attrs.get(side, 0)) for side in "xy"}


def _write_clip(arguments: Arguments) -> list[Wording] | None:
    ports, attrs = _split(arguments)
    low, high = (attrs.get(f"a_{end}", attrs.get(end)) for end in ("min", "max"))
    if len(ports) != 1 or not all(end is None or _is_number(end) for end in (low, high)):
        return None
    if low is not None and high is not None:
        return [("_npi_clip", ports, {"a_min": low, "a_max": high})]
    limit = {"x1": ports[0], "x2": high if low is None else low}
    return WRITERS["_npi_minimum" if low is None else "_npi_maximum"](limit)


def _write_full(arguments: Arguments) -> list[Wording] | None:
    ports, attrs = _split(arguments)
    return [("_full", ports, {"value" if key == "val" else key: x for key, x in attrs.items()})]


def _write_norm(arguments: Arguments) -> list[Wording] | None:
    ports, attrs = _split(arguments)
    order, axis = attrs.pop("ord", None), attrs.get("axis")
    if order is None or (order == "fro" and type(axis) is tuple and len(axis) == 2):
        return [("_npi_norm", ports, {**attrs, "ord": 2, "flag": -2 if axis is None else 1})]
    is_of_vectors = type(axis) is int and order in (1, 2)
    return [("_npi_norm", ports, {**attrs, "ord": order, "flag": -1})] if is_of_vectors else None


def _read_norm(inputs: list[Any], attrs: dict[str, Any]) -> Wording:
    """`flag` tells the norms apart that all have an `ord` of 2."""
    order, axis = attrs.pop("ord", 2), attrs.pop("axis", None)
    order = {-2: None, -1: order, 0: order, 1: None, 2: "nuc"}[attrs.pop("flag", -1)]
    return "_npi_linalg_norm", inputs, {**attrs, "ord": order, "axis": _alone(axis)}


def _alone(value: Any) -> Any:
    """The number, where MXNet holds one number as a list."""
    return value[0] if isinstance(value, list | tuple) and len(value) == 1 else value


def _write_pad(arguments: Arguments) -> list[Wording] | None:
    ports, attrs = _split(arguments)
    value, widths = attrs.pop("constant_values", 0), attrs.get("pad_width", ())
    is_full = type(widths) is tuple and all(isinstance(pair, list | tuple) for pair in widths)
    if len(ports) != 1 or not _is_number(value) or not is_full or len(widths) < 2:
        return None
    return [("_npi_pad", ports, attrs | ({"constant_value": value} if value else {}))]


def _read_pad(inputs: list[Any], attrs: dict[str, Any]) -> Wording:
    if attrs.get("reflect_type") == "even":
        del attrs["reflect_type"]
    value = attrs.pop("constant_value", 0)
    if value and attrs.get("mode", "constant") == "constant":
        attrs["constant_values"] = value
    return "_npi_pad", inputs, attrs


def _read_repeats(inputs: list[Any], attrs: dict[str, Any]) -> Wording:
    return "_npi_repeat", inputs, {**attrs, "repeats": _alone(attrs["repeats"])}


def _write_average(arguments: Arguments) -> list[Wording] | None:
    ports, attrs = _split(arguments)
    is_plain = attrs.keys() <= {"axis"}
    return [("_npi_average", ports, {**attrs, "weighted": len(ports) == 2})] if is_plain else None


def _read_average(inputs: list[Any], attrs: dict[str, Any]) -> Wording:
    attrs.pop("weighted", None)
    return "_npi_average", inputs, attrs


def _read_identity(inputs: list[Any], attrs: dict[str, Any]) -> Wording:
    if "shape" in attrs:
        attrs["n"], _ = attrs.pop("shape")
    return "_npi_identity", inputs, attrs


def _read_percentile(inputs: list[Any], attrs: dict[str, Any]) -> Wording:
    scalar = attrs.pop("q_scalar", None)
    attrs["method"] = attrs.pop("interpolation", "linear")
    attrs["keepdims"] = bool(attrs.get("keepdims"))
    attrs["axis"] = tuple(axis) if type(axis := attrs.get("axis")) is list else axis
    return _numpy("percentile"), inputs if scalar is None else [*inputs, scalar], attrs


def _write_ravel(arguments: Arguments) -> list[Wording] | None:
    return _write_reshape({**arguments, "shape": (-1,)})


def _write_split(arguments: Arguments) -> list[Wording] | None:
    cuts, attrs = arguments["indices_or_sections"], {"axis": arguments.get("axis", 0)}
    if type(cuts) is int:
        return [("_npi_split", [arguments["ary"]], attrs | {"indices": (), "sections": cuts})]
    if type(cuts) is not tuple or not all(type(cut) is int and cut >= 0 for cut in cuts):
        return None
    return [("_npi_split", [arguments["ary"]], attrs | {"indices": (0, *cuts), "sections": 0})]


def _read_split(inputs: list[Any], attrs: dict[str, Any]) -> Wording:
    if "indices_or_sections" not in attrs and not attrs.pop("squeeze_axis", False):
        sections, indices = attrs.pop("sections", 0), attrs.pop("indices", ())
        attrs = {"axis": 1, **attrs, "indices_or_sections": sections or tuple(indices[1:])}
    return "_npi_split", inputs, attrs


def _write_split_as(name: str, fixed: Arguments, arguments: Arguments) -> list[Wording] | None:
    chain = _write_split({**arguments, **fixed})
    return chain and [(name, inputs, attrs) for _, inputs, attrs in chain]


def _read_fixed_split(name: str, inputs: list[Any], attrs: dict[str, Any]) -> Wording:
    attrs = _read_split(inputs, attrs)[2]
    attrs.pop("axis", None)
    return name, inputs, attrs


def _read_tensordot(inputs: list[Any], attrs: dict[str, Any]) -> Wording:
    if "a_axes_summed" in attrs:
        attrs = {"axes": (attrs.pop("a_axes_summed"), attrs.pop("b_axes_summed")), **attrs}
    return "_npi_tensordot", inputs, attrs


def _write_tensordot(arguments: Arguments) -> list[Wording] | None:
    ports, axes = _split(arguments)[0], arguments.get("axes", 2)
    if type(axes) is int:
        return [("_npi_tensordot_int_axes", ports, {"axes": axes})]
    return [("_npi_tensordot", ports, {"a_axes_summed": axes[0], "b_axes_summed": axes[1]})]


def _write_einsum(arguments: Arguments) -> list[Wording] | None:
    subscripts, *operands = arguments["operands"]
    is_plain = arguments.keys() <= {"operands", "optimize"} and type(subscripts) is str
    if not is_plain or not all(type(operand) is Port for operand in operands):
        return None
    return [("_npi_einsum", operands, {"subscripts": subscripts, "num_args": len(operands)})]


def _read_einsum(inputs: list[Any], attrs: dict[str, Any]) -> Wording:
    return "_npi_einsum", [attrs["subscripts"], *inputs], {}


def _write_split_v2(arguments: Arguments) -> list[Wording] | None:
    chain, squeezing = (
        _write_split(arguments),
        {"squeeze_axis": arguments.get("squeeze_axis", False)},
    )
    return chain and [("_split_v2", inputs, attrs | squeezing) for _, inputs, attrs in chain]


def _write_slice_axis(arguments: Arguments) -> list[Wording] | None:
    ports, attrs = _split(arguments)
    return [("slice_axis", ports, {"end": None, **attrs})]


def _write_index(squeeze: str, arguments: Arguments) -> list[Wording] | None:
    """Integers, slices and None as `slice`, then the removal and the addition of axes."""
    key = arguments["key"] if type(arguments["key"]) is tuple else (arguments["key"],)
    key = key[:-1] if key and key[-1] is ... else key
    bounds = (leaves(item) if type(item) is slice else [item] for item in key)
    if any(part is not None and type(part) is not int for parts in bounds for part in parts):
        return None
    taken = [item for item in key if item is not None]
    cuts = [slice(item, item + 1 or None) if type(item) is int else item for item in taken]
    attrs = {name: tuple(getattr(cut, part) for cut in cuts) for name, part in _BOUNDS.items()}
    chain: list[Wording] = [("slice", [], attrs)] if cuts else []
    dropped = tuple(axis for axis, item in enumerate(taken) if type(item) is int)
    kept = [item for item in key if type(item) is not int]
    added = [axis for axis, item in enumerate(kept) if item is None]
    if dropped and added:  # Between the two, a classic array could not have rank 0.
        return None
    chain += [(squeeze, [], {"axis": dropped})] if dropped else []
    chain += [("expand_dims", [], {"axis": axis}) for axis in added]
    return [(chain[0][0], [arguments["data"]], chain[0][2]), *chain[1:]] if chain else None


def _write_size_test(comparison: str, arguments: Arguments) -> list[Wording]:
    return [("abs", [arguments["data"]], {}), (comparison, [], {"scalar": math.inf})]


def _write_isnan(arguments: Arguments) -> list[Wording]:
    return [("_not_equal", [arguments["data"]] * 2, {})]


_BOUNDS = {"begin": "start", "end": "stop", "step": "step"}
WRITERS.update(
    _getitem=functools.partial(_write_index, "squeeze"),
    _npi_getitem=functools.partial(_write_index, "_np_squeeze"),
    _full=_write_full,
    _npi_array_split=functools.partial(_write_split_as, "_split_v2", {}),
    _npi_dsplit=functools.partial(_write_split_as, "_npi_split", {"axis": 2}),
    _npi_hsplit=functools.partial(_write_split_as, "_npi_hsplit", {"axis": 1}),
    _npi_vsplit=functools.partial(_write_split_as, "_npi_split", {"axis": 0}),
    _npi_average=_write_average,
    _npi_clip=_write_clip,
    _npi_linalg_norm=_write_norm,
    _npi_pad=_write_pad,
    _contrib_isfinite=functools.partial(_write_size_test, "_lesser_scalar"),
    _contrib_isinf=functools.partial(_write_size_test, "_equal_scalar"),
    _contrib_isnan=_write_isnan,
    _npi_einsum=_write_einsum,
    _npi_tensordot=_write_tensordot,
    slice_axis=_write_slice_axis,
    split_v2=_write_split_v2,
    _npi_reshape=_write_reshape,
    _npi_ravel=_write_ravel,
    _npi_where=_write_where,
    _npi_split=_write_split,
    _npi_zeros_like=functools.partial(_write_filled_like, 0),
    _npi_ones_like=functools.partial(_write_filled_like, 1),
)
READERS.update(
    _npi_split=_read_split,
    _npi_hsplit=functools.partial(_read_fixed_split, "_npi_hsplit"),
    _npi_dsplit=functools.partial(_read_fixed_split, "_npi_dsplit"),
    _npi_average=_read_average,
    _npi_identity=_read_identity,
    _npi_norm=_read_norm,
    _npi_pad=_read_pad,
    _npi_percentile=_read_percentile,
    _npi_repeats=_read_repeats,
    _npi_where_scalar2=_read_where_scalars,
    _npi_einsum=_read_einsum,
    _npi_tensordot=_read_tensordot,
    _npi_tensordot_int_axes=_read_tensordot,
    _npi_where_lscalar=functools.partial(_read_scalar, "_npi_where", "x"),
    _npi_where_rscalar=functools.partial(_read_scalar, "_npi_where", "y"),
)
