"""An ONNX file as a symbol and the arrays of its variables."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from google.protobuf.message import DecodeError
from onnx import ModelProto, ValueInfoProto

from opgraft._core.device import HOST
from opgraft._core.errors import UnsupportedError
from opgraft._core.types import FLOAT32, DType
from opgraft._formats.files import FormatError, Path, as_path, reading
from opgraft._formats.literal import Measure
from opgraft._import.onnx.graphs import UNUSABLE, Translator, free_inputs
from opgraft._import.onnx.stored import Store, dtype_of
from opgraft._import.onnx.tensors import (
    HIGHEST_RANK,
    Draft,
    Tensor,
    Values,
    draft,
    freeze,
    nd,
    np,
)
from opgraft._symbol.composition import Port, SymbolNode, ordered, rebuilt
from opgraft._symbol.making import var

_LARGEST_MESSAGE = 2**31  # Of Protocol Buffers.


class Model(NamedTuple):
    inputs: dict[str, DType]
    output_names: list[str]
    ports: list[Port]
    stored: dict[str, Values]


class Declared(NamedTuple):
    """An input or an output, as the file declares it. A length that it leaves open is 0."""

    name: str
    shape: tuple[int, ...]
    element_type: int


def load(path: Path) -> Model:
    with _parsed(path) as (model, size), HOST:  # Translating reads the constants that it folds.
        token = draft.set(Draft())
        try:
            return _translated(model, Translator(model, Store(as_path(path), size), size))
        finally:
            draft.reset(token)


def interface(path: Path) -> tuple[list[Declared], list[Declared]]:
    """The inputs and the outputs. The model need not be one that can be imported."""

    def declared(value: ValueInfoProto) -> Declared:
        kind = value.type.tensor_type
        return Declared(value.name, tuple(n.dim_value for n in kind.shape.dim), kind.elem_type)

    with _parsed(path) as (model, _):
        return [*map(declared, free_inputs(model.graph))], [*map(declared, model.graph.output)]


@contextmanager
def _parsed(path: Path) -> Iterator[tuple[ModelProto, int]]:
    """The model and its size in bytes. Any error about it gets the name of its file."""
    with reading(path) as file:
        if (size := file.seek(0, 2)) >= _LARGEST_MESSAGE:
            raise FormatError("it is larger than an ONNX file can be")
        file.seek(0)
        try:
            model = ModelProto.FromString(file.read())
            if not model.graph.output:
                raise FormatError("it is no ONNX model, or one without outputs")
            yield model, size
        except DecodeError:
            raise FormatError("it is no ONNX model, or is damaged or cut short") from None
        except UnsupportedError as error:
            raise UnsupportedError(f"cannot load {as_path(path)}: {error}") from None
        except UNUSABLE as error:
            raise FormatError(str(error)) from error


def _translated(model: ModelProto, translator: Translator) -> Model:
    present = draft.get()
    inputs = {each.name: _input(each) for each in free_inputs(model.graph)}
    present.names.update(inputs)
    outputs = translator.outputs(list(map(_as_declared, inputs.values())))
    names = [each.name for each in model.graph.output]
    ports = list(map(_named, outputs, names))
    _release_statistics(ports, present.normalizers)
    _freeze_unreached(ports, present)
    if present.needs_declared_shapes:
        ports = rebuilt(ports, {x.port.node: _insisting(x) for x in inputs.values()})
    used = [node.name for node in ordered(ports) if node.operator is None]
    arrays = {name: present.stored[name] for name in used if name not in inputs}
    return Model({name: x.dtype for name, x in inputs.items()}, names, ports, arrays)


def _input(value: ValueInfoProto) -> Tensor:
    if (form := value.type.WhichOneof("value")) != "tensor_type":
        raise UnsupportedError(f"the input {value.name!r} is of {form}, which is not supported")
    kind = value.type.tensor_type
    if not kind.HasField("shape") or len(kind.shape.dim) > HIGHEST_RANK:
        raise UnsupportedError(
            f"the input {value.name!r} must declare how many axes it has, at most {HIGHEST_RANK}"
        )
    known = tuple(
        n.dim_value if n.HasField("dim_value") and n.dim_value >= 0 else None
        for n in kind.shape.dim
    )
    dtype = dtype_of(kind.elem_type)
    return Tensor(var(value.name, dtype=dtype)._ports[0], known, dtype)


def _as_declared(x: Tensor) -> Tensor:
    """MXNet's users pass even tokens as float32."""
    draft.get().stem = x.port.node.name
    return x if x.dtype == FLOAT32 else np.astype(x, x.dtype.name, copy=False)


def _named(x: Tensor, name: str) -> Port:
    if x.port.node.operator is None or x.port.node.name != name:
        x = nd.identity(x)
        x.port.node.name = name
    return x.port


def _release_statistics(ports: list[Port], normalizers: list[SymbolNode]) -> None:
    """Let training update the statistics that are one layer's own. Exporters merge equal arrays."""
    users = Counter(port.node for node in ordered(ports) for port in node.inputs)
    for node in normalizers:
        if all(users[node.arguments[name].node] == 1 for name in ("moving_mean", "moving_var")):
            node.arguments = {**node.arguments, "use_global_stats": False}


def _freeze_unreached(ports: list[Port], present: Draft) -> None:
    """Weight decay must not wear down a threshold, or a factor that only scales a length."""
    nodes, reached = ordered(ports), {port.node for port in ports}
    for node in filter(reached.__contains__, reversed(nodes)):
        reached.update(port.node for port in present.differentiated.get(node, node.inputs))
    freeze(n for n in nodes if n.operator is None and n.name in present.stored and n not in reached)


def _insisting(x: Tensor) -> Port:
    """An input that must have the lengths that the file declares."""
    measured = [Measure("length", x.port, axis) for axis in range(x.ndim)]
    shape = [m if n is None else Measure("declared", m, n) for m, n in zip(measured, x.known)]  # noqa: B905
    draft.get().stem = x.port.node.name
    return np.reshape(x, tuple(shape), gives=[x.kind]).port
