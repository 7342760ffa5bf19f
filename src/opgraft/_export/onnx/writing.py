"""A graph as ONNX's messages, and those as a file."""

from __future__ import annotations

import itertools
import os
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy

from opgraft._core.dim import Size, is_static
from opgraft._core.types import leaves
from opgraft._export.onnx import require_onnx
from opgraft._export.onnx.lowering import lowered
from opgraft._export.onnx.nodes import IR_VERSION, ONNX, OPSET, RANDOM_ONNX, Body, known
from opgraft._export.onnx.tracing import ConversionError, Traced
from opgraft._formats.files import replacing, together
from opgraft._graph.ir import Graph, Node, Value

if TYPE_CHECKING:
    from onnx import GraphProto, NodeProto, TensorProto, ValueInfoProto

MOST_INLINE = 2**31 - 2**26  # Bytes of weights. A message holds 2 GiB, its nodes included.
_SMALL = 1024  # Bytes. Such a constant may be a shape, which runtimes want inside the file.
_PAGE = 4096  # External weights start on one, so that they can be mapped.


def save(model: Traced, path: str, *, infers_shapes: bool = False) -> None:
    """Weights that are too large for the file go to `PATH.data`. Both are written, or neither."""
    package, writer = require_onnx(), _Writer(model)
    graph = writer.model_graph()
    weights = writer.weights
    is_large = sum(data.nbytes for data in weights.values()) > MOST_INLINE
    external = {name: data for name, data in weights.items() if is_large and data.nbytes > _SMALL}
    offsets = itertools.accumulate((_paged(x.nbytes) for x in external.values()), initial=0)
    places = dict(zip(external, offsets, strict=False))
    for name, data in weights.items():
        if name in external:
            graph.initializer.append(writer.reference(name, f"{path}.data", places[name]))
        else:
            graph.initializer.append(package.numpy_helper.from_array(data, name))
    opsets = [package.helper.make_opsetid("", OPSET)]
    message = package.helper.make_model(
        graph, opset_imports=opsets, ir_version=IR_VERSION, producer_name="opgraft"
    )
    if infers_shapes:
        message = package.shape_inference.infer_shapes(message)
    with together():
        with replacing(path) as file:
            file.write(message.SerializeToString())
        if external:
            with replacing(f"{path}.data") as file:
                _write_paged(file, external.values())


def _paged(size: int) -> int:
    return -(-size // _PAGE) * _PAGE


def _write_paged(file: BinaryIO, arrays: Iterable[numpy.ndarray]) -> None:
    for data in arrays:
        file.write(numpy.ascontiguousarray(data, data.dtype.newbyteorder("<")).data)
        file.write(bytes(_paged(data.nbytes) - data.nbytes))


class _Writer:
    """Names the values of one model. The constants of its loops and branches are the model's."""

    def __init__(self, model: Traced) -> None:
        self.weights: dict[str, numpy.ndarray] = {}
        self._model, self._package = model, require_onnx()
        self._taken = {*model.inputs, *model.outputs}
        self._serials = itertools.count(1)
        self._constants: dict[Hashable, str] = {}

    def model_graph(self) -> GraphProto:
        model, graph = self._model, self._model.graph
        if graph.effects:
            raise self._refusal(graph.effects[0])
        names = dict(zip(graph.inputs, model.inputs, strict=True))
        return self._graph(model.name, graph, names, len(names), list(model.outputs))

    def reference(self, name: str, path: str, offset: int) -> TensorProto:
        data, message = self.weights[name], self._package.TensorProto
        tensor = message(name=name, dims=data.shape, data_type=self._code(data.dtype))
        tensor.data_location = message.EXTERNAL
        place = {"location": os.path.basename(path), "offset": offset, "length": data.nbytes}
        for key, value in place.items():
            tensor.external_data.add(key=key, value=str(value))
        return tensor

    def _graph(
        self, title: str, source: Graph, names: dict[Value, str], own: int, results: Sequence[str]
    ) -> GraphProto:
        """`names` has those of the inputs, of which the first few are the graph's `own`."""
        graph, nodes = lowered(source), []
        wanted = dict(zip(graph.outputs, results, strict=True))
        for node in graph.nodes:
            if (data := known(node.output)) is not None:
                names[node.output] = self._constant(data, node.attrs.get("name", ""))
            else:
                nodes.append(self._node(node, names, wanted))
        for value, result in zip(graph.outputs, results, strict=True):
            if names[value] != result:
                nodes.append(self._package.helper.make_node("Identity", [names[value]], [result]))
        inputs = [self._described(x, names[x]) for x in graph.inputs[:own]]
        outputs = list(map(self._described, graph.outputs, results))
        return self._package.helper.make_graph(nodes, title, inputs, outputs)

    def _node(self, node: Node, names: dict[Value, str], wanted: Mapping[Value, str]) -> NodeProto:
        if node.op not in (ONNX, RANDOM_ONNX):
            raise self._refusal(node)
        kind, inputs = node.attrs["kind"], [names[x] for x in node.inputs]
        if not is_static(*leaves(node.attrs["attrs"])):
            raise self._error(f"ONNX's {kind} takes no variable length as an attribute", node)
        attrs, borrowed = dict[str, object](), 0
        for key, attr in node.attrs["attrs"].items():
            if isinstance(attr, Body):
                borrowed = attr.borrowed
                attrs[key] = self._body(attr, inputs[len(inputs) - borrowed :])
            else:
                attrs[key] = self._code(attr) if isinstance(attr, numpy.dtype) else attr
        del inputs[len(inputs) - borrowed :]
        for position in node.attrs["gaps"]:
            inputs.insert(position, "")
        names.update((x, wanted.get(x) or self._new(kind.lower())) for x in node.outputs)
        outputs = [names[x] for x in node.outputs]
        return self._package.helper.make_node(kind, inputs, outputs, outputs[0], **attrs)

    def _body(self, body: Body, outer: Sequence[str]) -> GraphProto:
        graph, own = body.graph, len(body.graph.inputs) - body.borrowed
        given = [*(self._new("given") for _ in range(own)), *outer]
        results = [self._new("result") for _ in graph.outputs]
        names = dict(zip(graph.inputs, given, strict=True))
        return self._graph(self._new("body"), graph, names, own, results)

    def _constant(self, data: numpy.ndarray, name: str) -> str:
        is_shared = data.nbytes <= _SMALL and not name
        key = (data.shape, data.dtype, data.tobytes()) if is_shared else id(data)
        if key not in self._constants:
            self._constants[key] = self._new(name or "constant", is_numbered=not name)
            self.weights[self._constants[key]] = data
        return self._constants[key]

    def _new(self, stem: str, is_numbered: bool = True) -> str:
        name = stem
        while name in self._taken or (is_numbered and name == stem):
            name = f"{stem}_{next(self._serials)}"
        self._taken.add(name)
        return name

    def _described(self, value: Value, name: str) -> ValueInfoProto:
        if value.dtype.kind not in "biuf":
            raise self._error(f"{name} is {value.dtype}, which ONNX cannot compute with")
        shape = [self._length(n) for n in value.shape]
        return self._package.helper.make_tensor_value_info(name, self._code(value.dtype), shape)

    def _length(self, size: Size) -> int | str | None:
        return int(size) if is_static(size) else self._model.lengths.get(size)  # type: ignore[arg-type]

    def _code(self, dtype: numpy.dtype[Any]) -> int:
        return self._package.helper.np_dtype_to_tensor_dtype(dtype)

    def _refusal(self, node: Node) -> ConversionError:
        if node.op.opaque:
            return self._error(f"the operator {node.op} is opaque, since {node.op.opaque}", node)
        dtypes = " and ".join(dict.fromkeys(str(x.dtype) for x in (*node.inputs, *node.outputs)))
        return self._error(f"ONNX has no counterpart of {node.op} on {dtypes}", node)

    def _error(self, reason: str, node: Node | None = None) -> ConversionError:
        return ConversionError(self._model.name, reason, node.location if node else None)
