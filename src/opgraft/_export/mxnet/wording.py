"""What a row of the `table` may say, and how writing and reading a node follow from it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence, Set
from typing import NamedTuple

from opgraft._core.array import Array
from opgraft._core.types import leaves
from opgraft._formats.files import FormatError
from opgraft._formats.literal import parse, spell
from opgraft._operators.table import OPERATORS, Arguments
from opgraft._symbol.composition import Port, SymbolNode

Values = dict[str, object]
# For each node its operator, inputs and attributes, or None if MXNet cannot express the call. A
# node after the first has the one before it as its only input.
Steps = Sequence[tuple[str, Sequence[object], Mapping[str, object]]] | None
Operands = tuple[Sequence[object], Values]  # A call's inputs, and its other arguments by name.
Result = Array | list[Array] | None
_NUMBER_TYPES = ("int", "uint", "double")


class Spelled(NamedTuple):
    """A node as a file has it."""

    op: str
    inputs: list[Port]
    attrs: dict[str, str]


class Wording(NamedTuple):
    """How files word one operator. Lists of names are separated by spaces."""

    ours: str
    # Its name in MXNet 1.9, and the attributes that it has there. Each is `theirs` or
    # `theirs=ours`, with "!" if it cannot be None. A call with any other keeps opgraft's form.
    # Where a name stands twice, among attributes or rows, it is read as the later one says.
    name: str = ""
    attributes: str = ""
    constants: Mapping[str, object] = {}  # Its further attributes, at the values that ours has.
    scalars: tuple[str, str] | None = None  # Its names with a number on the right, and on the left.

    # Where MXNet 2.0 differs.
    name_in_2: str = ""
    keys_in_2: Mapping[str, str] = {}  # From 1.9's name for an attribute.
    # The numbers that are held in three attributes each, of which `value_type` picks one.
    typed_in_2: Mapping[str, str] = {}
    misnamed_in_2: Mapping[str, str] = {}  # To the right name. 2.0 cannot read these itself.

    # What is only read.
    also: str = ""  # Further names.
    dropped: str = ""  # Attributes that say nothing.
    instead: Callable[[Spelled], Spelled] | None = None  # The node, or another operator's for it.

    # Where the fields above cannot say it. These are in `irregular` and `expansions`.
    write: Callable[..., Steps] | None = None
    reads: Mapping[str, Callable[..., Operands]] = {}  # By the name in a file.
    expand: Callable[..., Result] | None = None

    # Where MXNet would compute something else.
    is_stored: bool = False  # An export puts its result among the parameters.
    casts: bool | None = None  # Integers become floats before it. By default, if it is elementwise.
    is_wrong: Callable[[SymbolNode, Set[Port]], bool] | None = None  # Given the values in use.

    def steps(self, arguments: Arguments) -> Steps:
        """MXNet 1.9's nodes for a call."""
        if self.write is not None:
            return self.write(**arguments)
        if self.scalars is None:
            return self._renamed(arguments)
        if len(arguments) != 2:
            return None
        (x, y), (right, left) = arguments.values(), self.scalars
        if type(x) is type(y):
            return [(self.name, [x, y], {})]
        return with_scalar(right, x, y) if type(x) is Port else with_scalar(left, y, x)

    def in_second_release(self, node: Spelled) -> Spelled:
        attrs = {self.keys_in_2.get(key, key): text for key, text in node.attrs.items()}
        for name in self.typed_in_2.keys() & attrs.keys():
            value, pattern = parse(attrs.pop(name)), self.typed_in_2[name]
            kind = "double" if type(value) is float else "uint" if value >= 2**63 else "int"
            attrs |= {pattern.format(each): "0" for each in _NUMBER_TYPES}
            attrs[pattern.format(kind)] = spell(value + 0)
            attrs["value_type"] = str(_NUMBER_TYPES.index(kind))
        return Spelled(self.name_in_2 or node.op, node.inputs, attrs)

    def read(self, node: Spelled) -> tuple[Sequence[object], dict[str, str]]:
        """The inputs and attributes of our operator, for a node from any release."""
        inputs: Sequence[object] = node.inputs
        attrs = self._in_first_release(node.attrs)
        if (reader := self.reads.get(node.op)) is not None:
            inputs, values = reader(inputs, **{key: loose(x) for key, x in attrs.items()})
            attrs = texts(values)
        idle = {k for k, x in self.constants.items() if k in attrs and loose(attrs[k]) == x}
        idle.update(self.dropped.split())
        to_ours = dict(self._pairs())
        return inputs, {to_ours.get(k, k): text for k, text in attrs.items() if k not in idle}

    def _pairs(self) -> list[tuple[str, str]]:
        """MXNet's name for each attribute, and ours."""
        names = (each.rstrip("!").split("=") for each in self.attributes.split())
        return [(each[0], each[-1]) for each in names]

    def _renamed(self, arguments: Arguments) -> Steps:
        ports, attrs = apart(arguments)
        parameters = OPERATORS[self.ours].signature.parameters
        to_theirs = {ours: theirs for theirs, ours in self._pairs()}
        if any(x is not parameters[n].default for n, x in attrs.items() if n not in to_theirs):
            return None
        defaults = {n: p.default for n, p in parameters.items() if p.default not in (None, p.empty)}
        said = {**defaults, **arguments}  # MXNet's own defaults may differ.
        required = {each[:-1] for each in self.attributes.split() if each.endswith("!")}
        if ports_in(attrs) or not required <= said.keys():
            return None
        attrs = {to_theirs[n]: x for n, x in said.items() if n in to_theirs and not ports_in(x)}
        count = {"num_args": len(ports)} if "num_args" in to_theirs else {}
        return [(self.name, ports, {**attrs, **count, **self.constants})]

    def _in_first_release(self, attrs: Mapping[str, str]) -> dict[str, str]:
        keys = {second: first for first, second in self.keys_in_2.items()} | {**self.misnamed_in_2}
        attrs = {keys.get(key, key): text for key, text in attrs.items()}
        if self.typed_in_2 and "value_type" in attrs:
            kind = dict(enumerate(_NUMBER_TYPES))[int(attrs.pop("value_type"))]
            for name, pattern in self.typed_in_2.items():
                text = {each: attrs.pop(pattern.format(each)) for each in _NUMBER_TYPES}[kind]
                attrs[name] = spell(float(text) if kind == "double" else int(text))
        return attrs


def with_scalar(name: str, array: object, scalar: object) -> Steps:
    kind = {"is_int": type(scalar) is int} if name.startswith("_npi_") else {}
    return [(name, [array], {"scalar": scalar, **kind})] if is_number(scalar) else None


def is_label(key: str) -> bool:
    """Whether an attribute is about the node, rather than an argument of its operator."""
    return key.startswith("__") and key.endswith("__") and key != "__ext_extra_inputs__"


def is_number(value: object) -> bool:
    return type(value) in (int, float)


def ports_in(value: object) -> list[Port]:
    return [leaf for leaf in leaves(value) if type(leaf) is Port]


def apart(arguments: Arguments) -> tuple[list[Port], Values]:
    """A call's inputs, and its attributes."""
    ports, attrs = list[Port](), {}
    for name, value in arguments.items():
        items = value if type(value) is tuple and value else (value,)
        if all(type(item) is Port for item in items):
            ports += items
        else:
            attrs[name] = value
    return ports, attrs


def texts(attrs: Arguments) -> dict[str, str]:
    return {key: str(x) if isinstance(x, str) else spell(x) for key, x in attrs.items()}


def loose(text: str) -> object:
    """The value that `text` spells, or else the text itself, as for `relu` and `float32`."""
    try:
        return parse(text)
    except FormatError:
        return text
