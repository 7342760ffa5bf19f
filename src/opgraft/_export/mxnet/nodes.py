"""A call of an operator as a node of a model file, and back.

A node has inputs and string attributes. Most calls fit that as they are; the `table` has
those that MXNet words differently. Any other has all its arguments in one attribute, such as
`{'key': (slice(None, 2, None), input(1))}`. The writer reads each node back, so that it never
chooses a form which would load as another call.
"""

from __future__ import annotations

import difflib
from collections.abc import Mapping, Sequence
from inspect import Parameter
from types import NoneType

import numpy

from opgraft._arrays.dialect import dialect
from opgraft._core.array import Array
from opgraft._core.device import Device
from opgraft._core.errors import MXNetError, UnsupportedError
from opgraft._core.types import map_leaves
from opgraft._export.mxnet.table import wording_in_file, wording_of
from opgraft._export.mxnet.wording import Spelled, Values, loose, ports_in, texts
from opgraft._formats.files import FormatError
from opgraft._formats.literal import (
    Measure,
    Slot,
    Written,
    dtype_name,
    from_slots,
    parse,
    parts,
    spell,
)
from opgraft._operators.table import NAMESPACES, OPERATORS, Arguments, Nested, Operator, made_for
from opgraft._symbol.composition import Port, in_order, named_inputs, output_names, with_defaults

_ARGUMENTS, _OUTPUTS = "opgraft_arguments", "opgraft_outputs"
_OURS = "opgraft."  # Keeps MXNet from running a node whose arguments it would overlook.
# Attributes that say where or how fast to compute, or repeat what the inputs say.
_HINTS = {"ctx", "device", "num_args", "workspace", "cudnn_tune", "cudnn_off"}
# Attributes that say how many inputs or outputs there are, and the most that a file may claim.
_COUNTS = (_OUTPUTS, "num_outputs", "num_args", "num_weights", "sections", "indices_or_sections")
_HIGHEST_COUNT = 2**16
_TRUTHS = {"true": True, "1": True, "false": False, "0": False}


def write_call(
    operator: Operator, arguments: Arguments, count: int, *, only_ours: bool = False
) -> list[Spelled]:
    """The nodes for a call. Each after the first has the one before it as its only input.

    With `only_ours` it is in the form that MXNet refuses to load.
    """
    arguments = _canonical(operator, arguments)
    is_declared = not only_ours and count == len(output_names(operator, arguments))
    if is_declared and not any(type(part) in (Measure, Written) for part in parts(arguments)):
        row = wording_of(operator.name)
        write = _translated if row.name or row.write else _plain
        if chain := write(operator, arguments):
            return chain
    inputs = list(dict.fromkeys(ports_in(dict(arguments))))
    attrs = {_ARGUMENTS: _with_slots(arguments, inputs), _OUTPUTS: str(count)}
    name = operator.name if "." in operator.name else _OURS + operator.name
    if name == operator.name and made_for(name) is None:
        raise UnsupportedError("a model file may call only NumPy's and SciPy's numeric functions")
    return [Spelled(name, inputs, attrs)]


def read_call(node: Spelled) -> tuple[Operator, Arguments, int | None]:
    """The call that a node stands for, and how many outputs it has if the node says so."""
    op, inputs, attrs = node
    if _ARGUMENTS in attrs:
        arguments, count = from_slots(parse(attrs[_ARGUMENTS]), inputs), int(attrs[_OUTPUTS])
        if not isinstance(arguments, dict):
            raise FormatError(f"{_ARGUMENTS} must be a dictionary")
        _require_few(op, {**arguments, _OUTPUTS: count})
        return operator_named(op.removeprefix(_OURS)), arguments, count
    if (instead := wording_in_file(op).instead) is not None:
        node = instead(node)
    operator = operator_named(node.op)
    operands, attrs = wording_in_file(node.op).read(node)
    values = _attributes(operator, attrs)
    _require_few(op, values)
    return operator, in_order(operator, values | _inputs(operator, operands, values)), None


def _require_few(op: str, values: Arguments) -> None:
    for claimed in map(values.get, _COUNTS):
        if isinstance(claimed, int) and not 0 <= claimed <= _HIGHEST_COUNT:
            raise FormatError(f"{op} cannot have {claimed} inputs or outputs")


def is_readable(op: str) -> bool:
    """Whether there is an operator for nodes that a file calls `op`."""
    name = op.removeprefix(_OURS)
    return wording_in_file(name).ours != name or _built_in(name) is not None


def _built_in(name: str) -> Operator | None:
    if name not in OPERATORS and name.startswith("_npx_"):
        return NAMESPACES["npx"].get(name.removeprefix("_npx_"))
    return OPERATORS.get(name) or OPERATORS.get(name.removeprefix("_sparse_"))


def operator_named(name: str) -> Operator:
    ours = wording_in_file(name).ours
    operator = _built_in(ours) or made_for(ours)
    if operator is None:
        nearest = difflib.get_close_matches(name, OPERATORS)
        raise FormatError(
            f"there is no operator {name!r}"
            + (f" (the nearest names are {', '.join(nearest)})" if nearest else "")
            + ". If it is one of your own, define it with @mx.custom_op or load its library with "
            "mx.library.load before loading the model"
        )
    return operator


def _with_slots(value: object, inputs: list[Port]) -> str:
    return spell(map_leaves(lambda x: Slot(inputs.index(x)) if type(x) is Port else x, value))


def _is_variadic(operator: Operator) -> bool:
    return operator.parameter(Parameter.VAR_POSITIONAL) in operator.converters


def _canonical(operator: Operator, arguments: Arguments) -> Values:
    """The arguments with one spelling for each value, and without those that say nothing."""
    parameters, result = operator.signature.parameters, {}
    for name, value in arguments.items():
        types = operator.types_of(name)
        is_unset = value is None and name in parameters and parameters[name].default is None
        is_empty = name == operator.parameter(Parameter.VAR_POSITIONAL) and not value
        is_count = name == "num_args" and name in parameters and _is_variadic(operator)
        if is_unset or is_empty or is_count or isinstance(value, Device):
            continue
        value = value.item() if isinstance(value, numpy.generic) else dtype_name(value) or value
        if operator.has_text_options and name not in parameters and not ports_in(value):
            value = str(arguments[name])
        elif types - {NoneType} == {bool} and type(value) is int:
            value = bool(value)
        elif type(value) is list and Nested not in types:
            value = tuple(value)
        result[name] = value
    return result


def _translated(operator: Operator, arguments: Arguments) -> list[Spelled] | None:
    chain = []
    for op, inputs, attrs in wording_of(operator.name).steps(arguments) or ():
        node = Spelled(op, [x for x in inputs if type(x) is Port], texts(attrs))
        if len(node.inputs) < len(inputs):
            return None
        chain.append(wording_in_file(op).in_second_release(node) if dialect.is_2 else node)
    found = _read_back(chain[0]) if chain else None
    if found is None:
        return None
    # A node's inputs have no names, so an optional one could be read as an earlier one.
    parameters = operator.signature.parameters
    optional = [n for n in arguments if n in parameters and parameters[n].default is None]
    is_same = read_call(chain[0])[0] is operator
    is_moved = is_same and any(ports_in(arguments[n]) != ports_in(found.get(n)) for n in optional)
    return None if is_moved else chain


def _plain(operator: Operator, arguments: Arguments) -> list[Spelled] | None:
    def outline(call: Arguments) -> dict[str, str]:
        return {key: _with_slots(value, ports) for key, value in call.items()}

    ports = ports_in(dict(arguments))
    attrs = {key: value for key, value in arguments.items() if not ports_in(value)}
    if "dtype" in attrs and _has_only_optional_dtype(operator):
        return None
    if _is_variadic(operator) and "num_args" in operator.signature.parameters:
        attrs["num_args"] = len(ports)
    node = Spelled(operator.name, ports, texts(attrs))
    found = _read_back(node)
    return [node] if found is not None and outline(found) == outline(arguments) else None


def _has_only_optional_dtype(operator: Operator) -> bool:
    """MXNet's counterpart has no attributes, and so would ignore a `dtype` without a word."""
    others = [
        p for p in operator.signature.parameters.values() if p.name not in operator.converters
    ]
    return [(each.name, each.default) for each in others] == [("dtype", None)]


def _read_back(node: Spelled) -> Arguments | None:
    try:
        operator, arguments, _ = read_call(node)
    except (MXNetError, KeyError):
        return None
    is_whole = None not in named_inputs(operator, arguments).values()
    return _canonical(operator, arguments) if is_whole else None


def _attributes(operator: Operator, attrs: Mapping[str, str]) -> Values:
    values = {}
    for name, text in attrs.items():
        is_known = name in operator.signature.parameters and name not in ("ctx", "device")
        if is_known or operator.parameter(Parameter.VAR_KEYWORD):
            values[name] = _typed(text, operator.types_of(name), name)
        elif name not in _HINTS and text != "None":
            raise FormatError(f"{operator.name} has no attribute {name!r}")
    return values


def _typed(text: str, types: set[object], name: str) -> object:
    if text == "None" and types != {str}:
        return None
    if types <= {str, NoneType}:
        return text
    if types <= {bool, NoneType}:
        if text.strip().lower() not in _TRUTHS:
            raise FormatError(f"{name} must be True or False, not {text!r}")
        return _TRUTHS[text.strip().lower()]
    value = parse(text) if types <= {int, float, NoneType} else loose(text)
    return tuple(value) if type(value) is list and Nested not in types else value


def _inputs(operator: Operator, ports: Sequence[object], values: Arguments) -> Values:
    """Which parameter each of a node's inputs goes to."""
    parameters = operator.signature.parameters
    needed = operator.inputs(with_defaults(operator, values)) if operator.inputs else ()
    names = [name for name in (*needed, *operator.converters) if name in parameters]
    rest, result = list(ports), Values()
    for name in dict.fromkeys(names):
        parameter = parameters[name]
        if not rest or name in values or parameter.kind is Parameter.VAR_KEYWORD:
            continue
        if parameter.kind is Parameter.VAR_POSITIONAL or parameter.annotation == Sequence[Array]:
            result[name], rest = tuple(rest), []
        else:
            result[name] = rest.pop(0)
    if rest:
        raise FormatError(f"{operator.name} takes {len(result)} inputs, not {len(ports)}")
    return result
