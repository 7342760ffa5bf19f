"""The plain float graph behind one that MXNet has partitioned, fused for oneDNN or quantized.

A fused node gives way to the subgraph that it carries. A quantized layer is joined by its float
operator, which reads the floats that its operands stand for, and `dequantize` gives way to that. So
nothing is rounded between layers, and the integers are computed only where an output needs them.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from opgraft._export.mxnet.wording import is_label, loose
from opgraft._formats import symbol_json
from opgraft._formats.files import FormatError
from opgraft._formats.symbol_json import SUBGRAPH, GraphFile, NodeEntry, Reference
from opgraft._operators.classic.int8.layers import FLOAT_FORMS
from opgraft._operators.table import OPERATORS
from opgraft._symbol.composition import attribute_key

_CALIBRATION = {"min_calib_range", "max_calib_range"}
_OF_INTEGERS = {"quantized", "enable_float_output", *_CALIBRATION}
_QUANTIZERS = ("_contrib_quantize", "_contrib_quantize_v2", "_contrib_quantize_asym")
_CONVERTERS = ("_contrib_requantize", "_contrib_dequantize")
_STORED = "_quantize"  # How MXNet ends the name of a weight that it has stored as int8.

# For each fused node, the attributes that only repeat its subgraph or say how fast to run it.
_FUSED = {
    f"_sg_{library}_{kind}": set(attributes.split())
    for library in ("mkldnn", "onednn")
    for kind, attributes in {
        "conv": "with_bn with_act with_relu with_sum with_postsum_act with_postsum_relu dedup_sum",
        "fully_connected": "with_eltwise with_relu with_sum channel_wise_quantize",
        "selfatt_qk": "heads",
        "selfatt_valatt": "heads",
        "batch_dot": "transpose_a transpose_b forward_stype",
    }.items()
}
_FUSED["_CachedOp"] = {
    *("static_alloc", "static_shape", "is_dynamic", "inline_limit"),
    *("forward_bulk_size", "backward_bulk_size", "data_indices", "param_indices"),
}
# An operator of its own too. Where it was fused, only its subgraph has the attributes.
_FUSED["_contrib_BatchNormWithReLU"] = set()
# MXNet 2.0 saves these without a subgraph. Each is one operator, of so many operands.
_WITHOUT_SUBGRAPH = {
    "_sg_onednn_selfatt_qk": ("_self_attention_scores", 1),
    "_sg_onednn_selfatt_valatt": ("_self_attention_values", 2),
    "_sg_onednn_batch_dot": ("batch_dot", 2),
}
_REWRITTEN = {*_FUSED, *FLOAT_FORMS}


def unfused(graph: GraphFile) -> GraphFile:
    if not any(node.op in _REWRITTEN for node in graph.nodes):
        return graph
    plain = _PlainGraph()
    return graph._replace(heads=plain.copy(graph), nodes=plain.nodes)


class _PlainGraph:
    def __init__(self) -> None:
        self.nodes: list[NodeEntry] = []
        self._floats: dict[Reference, Reference] = {}  # For the integers that a layer gives.

    def copy(
        self, graph: GraphFile, operands: Sequence[Reference] | None = None
    ) -> list[Reference]:
        """Add a graph and give its heads. Any `operands` take the place of its variables."""
        # For each of its nodes, the position of the copy, or else the values that replace it.
        places: list[int | list[Reference]] = []
        supply = iter(operands or ())

        def moved(references: list[Reference]) -> list[Reference]:
            found = []
            for position, index in references:
                place = places[position]
                if not isinstance(place, int) and index >= len(place):
                    raise FormatError(f"{graph.nodes[position].name!r} has no output {index}")
                found.append((place, index) if isinstance(place, int) else place[index])
            return found

        for node in graph.nodes:
            if node.op is None and operands is not None:
                places.append([next(supply)])
                continue
            try:
                places.append(self._place(node._replace(inputs=moved(node.inputs))))
            except FormatError as error:
                raise FormatError(f"at node {node.name!r}, {error}") from None
        return moved(graph.heads)

    def _add(self, op: str, name: str, attrs: Mapping[str, str], *inputs: Reference) -> Reference:
        self.nodes.append(NodeEntry(op, name, dict(attrs), list(inputs)))
        return len(self.nodes) - 1, 0

    def _place(self, node: NodeEntry) -> int | list[Reference]:
        if node.op in _FUSED and (SUBGRAPH in node.attrs or node.op not in OPERATORS):
            return self._fused(node)
        floats = None
        if node.op in FLOAT_FORMS:
            floats = self._float_layer(node)
        elif node.op in _CONVERTERS and _is_one_result(node.inputs):
            floats = self._floats.get(node.inputs[0])
        position = len(self.nodes)
        self.nodes.append(node)  # Even if nothing will use it, so that its attributes are checked.
        if floats is None:
            return position
        if node.op == "_contrib_dequantize":
            return [floats]
        if node.op == "_contrib_quantized_rnn" or _is_set(node, "enable_float_output"):
            return floats[0]
        self._floats[position, 0] = floats
        return position

    def _fused(self, node: NodeEntry) -> list[Reference]:
        op = node.op or ""
        _require_known(node, {*_FUSED[op], *_OF_INTEGERS, SUBGRAPH})
        body = _body(node)
        count = sum(each.op is None for each in body.nodes)
        is_quantized = _is_set(node, "quantized")
        if not is_quantized and len(node.inputs) != count:
            raise FormatError(f"{op} has {len(node.inputs)} inputs, and its subgraph {count}")
        # Where the weights stay floats, only the data and a last term of a sum have ranges.
        has_float_weights = op.endswith("conv") or _is_set(node, "channel_wise_quantize")
        quantized = [0, count - 1] if has_float_weights else range(count)
        ranges = (len(node.inputs) - count) // 2
        first = len(self.nodes)
        heads = self.copy(body, self._operands(node, count, quantized[: max(ranges, 0)]))
        if len(heads) == 1 and (position := heads[0][0]) >= first:
            self.nodes[position] = self.nodes[position]._replace(name=node.name)
        if not is_quantized or _is_set(node, "enable_float_output"):
            return heads
        attrs = {"out_type": "auto", **_only(node.attrs, _CALIBRATION)}
        position, _ = self._add("_contrib_quantize_v2", node.name, attrs, heads[0])
        self._floats[position, 0] = heads[0]
        return [(position, index) for index in range(3)]

    def _float_layer(self, node: NodeEntry) -> Reference:
        name, quantized = FLOAT_FORMS[node.op or ""]
        quantized = range(len(node.inputs) // 3) if quantized is None else quantized
        operands = self._operands(node, len(node.inputs) - 2 * len(quantized), quantized)
        attrs = _only(node.attrs, node.attrs.keys() - _OF_INTEGERS)
        return self._add(name, node.name, attrs, *operands)

    def _operands(self, node: NodeEntry, count: int, quantized: Sequence[int]) -> list[Reference]:
        """A node's first inputs as floats. The others are the ranges of those that are not."""
        operands, ends = node.inputs[:count], node.inputs[count:]
        if len(ends) != 2 * len(quantized) or any(at >= len(operands) for at in quantized):
            raise FormatError(f"{node.op} cannot have {len(node.inputs)} inputs")
        for at, low, high in zip(quantized, ends[::2], ends[1::2], strict=True):
            operands[at] = self._as_floats(node.inputs[at], low, high)
        return operands

    def _as_floats(self, data: Reference, low: Reference, high: Reference) -> Reference:
        source = self.nodes[data[0]]
        if _is_one_result([data, low, high]):
            if data in self._floats:
                return self._floats[data]
            if source.op in _QUANTIZERS and source.inputs and (floats := self._before(source)):
                return floats
        is_stored = source.op is None and source.name.endswith(_STORED)
        op = "_restored" if is_stored else "_contrib_dequantize"
        return self._add(op, f"{source.name}_floats", {}, data, low, high)

    def _before(self, quantizer: NodeEntry) -> Reference | None:
        """The floats that a quantizer rounds. None if a variable would be lost with it."""
        is_free = [self.nodes[position].op is None for position, _ in quantizer.inputs]
        if any(is_free[1:]):
            return None
        if is_free[0] and quantizer.op == "_contrib_quantize_v2":  # It may be given integers.
            attrs = _only(quantizer.attrs, _CALIBRATION)
            return self._add("_unrounded", quantizer.name, attrs, quantizer.inputs[0])
        return quantizer.inputs[0]


def _is_one_result(values: Sequence[Reference]) -> bool:
    """Whether they are the integers and the range that one node gives."""
    return len(values) == 3 and all(each == (values[0][0], n) for n, each in enumerate(values))


def _body(node: NodeEntry) -> GraphFile:
    if SUBGRAPH in node.attrs:
        return symbol_json.loads(node.attrs[SUBGRAPH])
    if node.op not in _WITHOUT_SUBGRAPH:
        raise FormatError(f"{node.op} lacks its subgraph")
    op, count = _WITHOUT_SUBGRAPH[node.op]
    variables = [NodeEntry(None, str(position), {}, []) for position in range(count)]
    inputs = [(position, 0) for position in range(count)]
    call = NodeEntry(op, node.name, _only(node.attrs, _FUSED[node.op]), inputs)
    return GraphFile([*variables, call], [(count, 0)], is_np_shape=False)


def _only(attrs: Mapping[str, str], keys: set[str]) -> dict[str, str]:
    return {key: text for key, text in attrs.items() if key in keys}


def _is_set(node: NodeEntry, key: str) -> bool:
    value = loose(node.attrs.get(key, "False"))
    if value not in (True, False, None):
        raise FormatError(f"{key} must be True or False, not {node.attrs[key]!r}")
    return bool(value)


def _require_known(node: NodeEntry, known: set[str]) -> None:
    for key in node.attrs:
        if key not in known and not is_label(attribute_key(key)):
            raise FormatError(f"{node.op} has no attribute {key!r}")
