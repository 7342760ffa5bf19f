"""Translating the nodes of a graph, and of the subgraphs and functions that they call.

The `onnx` package's schemas say which inputs and attributes each version of an operator has. Its
checker and its shape inference are not run: they are native code that trusts the file.
"""

from __future__ import annotations

import functools
from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import onnx
from onnx import AttributeProto, FunctionProto, GraphProto, ModelProto, NodeProto, helper
from onnx.defs import OpSchema

from opgraft._core.errors import MXNetError, UnsupportedError
from opgraft._core.types import DType
from opgraft._formats.files import FormatError
from opgraft._import.onnx import rules  # noqa: F401
from opgraft._import.onnx.stored import Store
from opgraft._import.onnx.table import DEFINED, RULES, apply, checked
from opgraft._import.onnx.tensors import Tensor, draft, stored

OLDEST_OPSET, NEWEST_OPSET = 7, 29
_STANDARD = ("", "ai.onnx")
_DEEPEST = 16
# Functions multiply nodes. The file may unfold to this many, or to one for each of its bytes.
_ALWAYS_UNFOLDED, _MOST_NODES, _NODE_BYTES = 2**14, 10**6, 64
# What a rule or an operator raises when it is given what no valid model would give it.
UNUSABLE = MXNetError, ArithmeticError, AttributeError, LookupError, TypeError, ValueError


class Scope(NamedTuple):
    values: ChainMap[str, Tensor | None]
    opset: int | None  # Of the standard operators.
    attributes: Mapping[str, AttributeProto]  # Of the call of a function.
    depth: int

    def find(self, name: str) -> Tensor | None:
        """The value of that name. The empty name is that of an input which is left out."""
        if name and name not in self.values:
            raise FormatError(f"{name!r} is used before anything gives it")
        return self.values.get(name)

    def define(self, name: str, value: Tensor | None) -> None:
        if not isinstance(name, str) or name in self.values.maps[0]:
            raise FormatError(f"{name!r} is given twice, or is no name")
        if name:
            self.values[name] = value

    def results(self, names: Iterable[str]) -> list[Tensor]:
        return [_required(self.find(name), f"the output {name!r}") for name in names]


class Translator:
    def __init__(self, model: ModelProto, store: Store, size: int) -> None:
        self._model, self._store = model, store
        self._functions = {(f.domain, f.name, f.overload): f for f in model.functions}
        self._nodes_left = min(_ALWAYS_UNFOLDED + size, _MOST_NODES)

    def outputs(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        scope = Scope(ChainMap(), _opset(self._model.opset_import), {}, -1)
        return self._graph(self._model.graph, scope, *inputs)

    def _graph(self, graph: GraphProto, outer: Scope, *inputs: Tensor) -> list[Tensor]:
        scope = outer._replace(values=outer.values.new_child(), depth=outer.depth + 1)
        if graph.sparse_initializer:
            raise UnsupportedError("sparse initializers are not supported")
        for declared, value in zip(free_inputs(graph), inputs, strict=True):
            scope.define(declared.name, value)
        for tensor in graph.initializer:
            scope.define(tensor.name, stored(tensor.name, self._store.read(tensor), may_learn=True))
        self._walk(graph.node, scope)
        return scope.results([output.name for output in graph.output])

    def _walk(self, nodes: Sequence[NodeProto], scope: Scope) -> None:
        self._nodes_left -= len(nodes)
        if scope.depth > _DEEPEST:
            raise FormatError(f"subgraphs and functions are nested more than {_DEEPEST} deep")
        if self._nodes_left < 0:
            raise FormatError("it has too many nodes, or its functions unfold to too many")
        for node in nodes:
            with _blaming(node):
                inputs = list(map(scope.find, node.input))
                outputs = self._node(node, inputs, scope)
                if len(outputs) < len(wanted := _trimmed(node.output)):
                    raise UnsupportedError(f"its output {wanted[-1]!r} is not supported")
                for name, output in zip(wanted, outputs, strict=False):
                    scope.define(name, output)
                    if name and output is not None and _is_new(output, inputs):
                        output.port.node.name = name

    def _node(
        self, node: NodeProto, inputs: list[Tensor | None], scope: Scope
    ) -> Sequence[Tensor | None]:
        draft.get().stem = str(next(iter(node.output), node.op_type))
        attributes = _attributes(node, scope)
        function = self._functions.get((node.domain, node.op_type, node.overload))
        if function is not None:
            self._nodes_left -= function.ByteSize() // _NODE_BYTES  # A node may be very long.
            return self._call(function, inputs, attributes, scope)
        schema, inputs = _schema(node, scope.opset), inputs[: len(_trimmed(node.input))]
        _require_form(schema, node, attributes)
        dtypes = _bound_dtypes(schema, inputs)
        values = {name: self._value(each, scope) for name, each in attributes.items()}
        defaults = {
            name: each.default_value
            for name, each in schema.attributes.items()
            if each.default_value.name
        }
        if node.op_type in DEFINED:
            checked(values, DEFINED[node.op_type])
            function = _definition(schema, node, attributes, inputs)
            return self._call(function, inputs, defaults | attributes, scope, is_standard=True)
        implied = {name: self._value(each, scope) for name, each in defaults.items()}
        implied |= {"opset": schema.since_version, "outputs": len(_trimmed(node.output))}
        outputs = apply(RULES[node.op_type], inputs, values, implied)
        # Where NumPy would widen a result, ONNX keeps the dtype of the inputs.
        wanted = [dtypes.get(_formal(schema.outputs, n).type_str) for n in range(len(outputs))]
        return [x if dtype is None else x.astype(dtype) for x, dtype in zip(outputs, wanted)]  # noqa: B905

    def _call(
        self,
        function: FunctionProto,
        inputs: Sequence[Tensor | None],
        attributes: Mapping[str, AttributeProto],
        outer: Scope,
        *,
        is_standard: bool = False,
    ) -> list[Tensor | None]:
        defaults = {each.name: each for each in function.attribute_proto}
        strays = attributes.keys() - {*function.attribute, *defaults}
        if strays and not is_standard:
            raise FormatError(f"the function has no attribute {strays.pop()}")
        if len(inputs) > len(function.input):
            raise FormatError(f"the function takes {len(function.input)} inputs")
        opset = _opset(function.opset_import) or outer.opset
        scope = Scope(ChainMap(), opset, {**defaults, **attributes}, outer.depth + 1)
        for position, name in enumerate(function.input):
            scope.define(name, inputs[position] if position < len(inputs) else None)
        self._walk(function.node, scope)
        return [scope.values.get(name) for name in function.output]

    def _value(self, attribute: AttributeProto, scope: Scope) -> object:
        match attribute.type:
            case AttributeProto.INT | AttributeProto.FLOAT:
                return helper.get_attribute_value(attribute)
            case AttributeProto.INTS | AttributeProto.FLOATS:
                return tuple(helper.get_attribute_value(attribute))
            case AttributeProto.STRING:
                return attribute.s.decode()
            case AttributeProto.STRINGS:
                return tuple(text.decode() for text in attribute.strings)
            case AttributeProto.TENSOR:
                return self._store.read(attribute.t)
            case AttributeProto.GRAPH:
                return functools.partial(self._graph, attribute.g, scope)
        raise UnsupportedError(f"the attribute {attribute.name} is not supported")


def free_inputs(graph: GraphProto) -> list[onnx.ValueInfoProto]:
    """Older files list the initializers among the inputs too."""
    supplied = {tensor.name for tensor in graph.initializer}
    return [each for each in graph.input if each.name not in supplied]


@contextmanager
def _blaming(node: NodeProto) -> Iterator[None]:
    try:
        yield
    except UNUSABLE as error:
        kind = UnsupportedError if isinstance(error, UnsupportedError) else FormatError
        name = node.name or next(iter(node.output), "")
        raise kind(f"at {node.op_type} {name!r}, {error}") from error


def _required(value: Tensor | None, role: str) -> Tensor:
    if value is None:
        raise FormatError(f"{role} is missing")
    return value


def _trimmed(names: Sequence[str]) -> Sequence[str]:
    """Without those at the end that are left out."""
    return names[: max((count for count, name in enumerate(names, 1) if name), default=0)]


def _is_new(output: Tensor, inputs: Sequence[Tensor | None]) -> bool:
    node = output.port.node
    is_passed_on = any(x is not None and x.port.node is node for x in inputs)
    return node.operator is not None and node.count == 1 and not is_passed_on


def _opset(imports: Iterable[onnx.OperatorSetIdProto]) -> int | None:
    version = next((each.version for each in imports if each.domain in _STANDARD), None)
    newest = onnx.defs.onnx_opset_version()
    if version is not None and not OLDEST_OPSET <= version <= newest:
        raise UnsupportedError(
            f"opset {version} is not supported; with this release of the onnx package those from "
            f"{OLDEST_OPSET} to {newest} are"
        )
    return version


def _schema(node: NodeProto, opset: int | None) -> OpSchema:
    if node.domain not in _STANDARD or (node.op_type not in RULES and node.op_type not in DEFINED):
        name = f"{node.domain}.{node.op_type}" if node.domain else node.op_type
        raise UnsupportedError(f"the operator {name} is not supported")
    if opset is None or not onnx.defs.has(node.op_type, opset):
        raise FormatError(f"opset {opset} has no such operator")
    schema = onnx.defs.get_schema(node.op_type, opset)
    if schema.since_version > NEWEST_OPSET:
        raise UnsupportedError(f"version {schema.since_version} of this operator is not supported")
    return schema


def _attributes(node: NodeProto, scope: Scope) -> dict[str, AttributeProto]:
    """By name. In a function's body one may refer to the call's, which may be left out."""
    if len({each.name for each in node.attribute}) < len(node.attribute):
        raise FormatError("an attribute is given twice")
    return {
        each.name: scope.attributes[each.ref_attr_name] if each.ref_attr_name else each
        for each in node.attribute
        if not each.ref_attr_name or each.ref_attr_name in scope.attributes
    }


def _require_form(
    schema: OpSchema, node: NodeProto, attributes: Mapping[str, AttributeProto]
) -> None:
    if not schema.min_input <= len(node.input) <= schema.max_input:
        raise FormatError(f"it cannot have {len(node.input)} inputs")
    if not schema.min_output <= len(node.output) <= schema.max_output:
        raise FormatError(f"it cannot have {len(node.output)} outputs")
    declared = schema.attributes
    for name, attribute in attributes.items():
        if name not in declared:
            raise FormatError(f"version {schema.since_version} has no attribute {name}")
        if AttributeProto.AttributeType.Name(attribute.type) != (kind := declared[name].type.name):  # type: ignore[attr-defined]
            raise FormatError(f"the attribute {name} must be of type {kind}")
    if missing := [name for name in declared if declared[name].required and name not in attributes]:
        raise FormatError(f"it needs the attribute {missing[0]}")


def _formal(formals: Sequence[OpSchema.FormalParameter], index: int) -> OpSchema.FormalParameter:
    return formals[min(index, len(formals) - 1)]  # The last may stand for many.


def _bound_dtypes(schema: OpSchema, inputs: Sequence[Tensor | None]) -> dict[str, DType]:
    """The dtype that the inputs give to each of the schema's type variables."""
    dtypes, formals = dict[str, DType](), schema.inputs
    for index in range(max(len(inputs), schema.min_input)):
        formal, x = _formal(formals, index), inputs[index] if index < len(inputs) else None
        if x is None and formal.option == OpSchema.FormalParameterOption.Optional:
            continue
        dtype = _required(x, f"the input {formal.name}").dtype
        element = onnx.TensorProto.DataType.Name(helper.np_dtype_to_tensor_dtype(dtype)).lower()
        agreed = dtypes.setdefault(formal.type_str, dtype) if formal.is_homogeneous else dtype
        if f"tensor({element})" not in formal.types or dtype != agreed:
            raise FormatError(f"the input {formal.name} cannot be {dtype} here")
    return dtypes


def _type_of(x: Tensor | None) -> onnx.TypeProto:
    if x is None:
        return onnx.TypeProto()
    return helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(x.dtype), [None] * x.ndim)


def _definition(
    schema: OpSchema,
    node: NodeProto,
    attributes: Mapping[str, AttributeProto],
    inputs: Sequence[Tensor | None],
) -> FunctionProto:
    """The standard's definition of a node by other operators."""
    if not schema.has_context_dependent_function:  # type: ignore[attr-defined]
        return schema.function_body
    names = [f"input{position}" if x else "" for position, x in enumerate(inputs)]
    plain = helper.make_node(node.op_type, names, node.output)
    for name, attribute in attributes.items():
        plain.attribute.append(attribute)
        plain.attribute[-1].name = name
    body = schema.get_context_dependent_function(  # type: ignore[attr-defined]
        plain.SerializeToString(), [_type_of(x).SerializeToString() for x in inputs]
    )
    if not body:
        raise UnsupportedError("the standard has no definition of it for these inputs")
    return FunctionProto.FromString(body)
