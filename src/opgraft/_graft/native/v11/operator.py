"""A library's operator as an op.

The op takes the inputs, then a reference to the array of each that it mutates. It returns the
outputs, the new contents of the mutated inputs and, if it has either, what backward needs of them
and of its state.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from ctypes import c_int, c_uint, c_void_p
from typing import Any, NamedTuple

from opgraft._arrays.likes import Raw
from opgraft._core.array import Array, apply, box, contiguous, device_of
from opgraft._core.device import HOST, Device, current_device
from opgraft._core.device_data import moved, unwrapped
from opgraft._core.dim import is_static
from opgraft._core.errors import ArgumentError, KindError, MXNetError, UnsupportedError, blame
from opgraft._core.namespace import namespace_of
from opgraft._core.op import Call, Gradient, Op, missing_gradient
from opgraft._core.pullback import array_of
from opgraft._core.sparse import FORMATS, SparseData
from opgraft._core.state import unobserved
from opgraft._core.storage import stored_as, stype_of
from opgraft._core.types import OBJECT, DType, Shape, Tensor, TensorType
from opgraft._core.write import write
from opgraft._graft.mutation import write_back
from opgraft._graft.native.protocol import numbered_inputs, quick_types
from opgraft._graft.native.v11.abi import array, context_of, dtype_code, ragged, string_map
from opgraft._graft.native.v11.inference import Declared, Signature, require_dense
from opgraft._graft.native.v11.kernel import Kernel
from opgraft._graft.native.v11.registry import Definition
from opgraft._graft.native.v11.series import LARGEST_RESULT, Series
from opgraft._graft.python.custom_op.call import reference
from opgraft._graft.python.function.call import filled_gradients
from opgraft._graft.python.user_code import differ
from opgraft._graph.ir import Node

_SUBGRAPH = "subgraph_sym_json"  # The attribute that holds the graph which a node stands for.
_EXTRA_INPUTS = "__ext_extra_inputs__"  # How many trailing inputs inference does not see.
_REMEMBERED = 256
_OPAQUE = "it is in an MXNet library"


class LibraryOperator:
    def __init__(self, definition: Definition, of_subgraph: Callable[[str], Signature]) -> None:
        """`of_subgraph` gives the signature of a symbol from its JSON."""
        self.name, self._definition, self._of_subgraph = definition.name, definition, of_subgraph
        self._calls = functools.lru_cache(_REMEMBERED)(self._call)

    def bind(self, attributes: Mapping[str, object]) -> LibraryCall:
        return self._calls(*[(key, str(value)) for key, value in attributes.items()])

    def _call(self, *items: tuple[str, str]) -> LibraryCall:
        definition, attributes = self._definition, dict(items)
        if not definition.is_subgraph:
            return LibraryCall(definition, attributes, Declared(definition, attributes))
        if _SUBGRAPH not in attributes:
            raise ArgumentError("it stands for a subgraph, so only optimize_for can put it to use")
        return LibraryCall(definition, attributes, self._of_subgraph(attributes[_SUBGRAPH]))


class _State:
    """A `CustomStatefulOp`. It may hold pointers to forward's tensors, so those live as long."""

    def __init__(self, definition: Definition, pointer: int) -> None:
        self.pointer = pointer
        self.tensors: Sequence[object] = ()
        self._destroy = definition.library.prepare("_opCallDestroyOpState", pointer)
        self._run = definition.library.run

    def __del__(self) -> None:
        self._run(self._destroy)


class _Residual(NamedTuple):
    state: _State | None
    mutated: Sequence[Array]


class LibraryCall(Gradient):
    """An operator with its attributes, and its gradient."""

    def __init__(
        self, definition: Definition, attributes: Mapping[str, str], signature: Signature
    ) -> None:
        self._definition, self._signature = definition, signature
        self._attributes = string_map(attributes)
        self.input_count = signature.input_count + int(attributes.get(_EXTRA_INPUTS, 0))
        self.input_names = numbered_inputs(self.input_count)
        self.output_count, self.mutated = signature.output_count, signature.mutated
        self._is_stateful = bool(definition.create_state)
        self._has_residual = self._is_stateful or bool(self.mutated)
        self._forward_kernel = functools.lru_cache(_REMEMBERED)(self._make_forward)
        self._backward_kernel = functools.lru_cache(_REMEMBERED)(self._make_backward)

        name, common = definition.name, dict[str, Any](multiple=True, effects=True, opaque=_OPAQUE)
        no_backward = missing_gradient(
            name, "Register one with setBackward, or put BlockGrad on its inputs or its result."
        )
        gradient = self if definition.backward or self._is_stateful else no_backward
        self._op = Op(name, self._forward, self._infer, gradient, fixed_shapes=True, **common)
        self._op.in_series = None if self._has_residual else self._in_series
        no_second = missing_gradient(
            f"The backward of {name}", "An MXNet library gives first derivatives only."
        )
        self._backward_op = Op(
            f"{name}_backward", self._backward, self._infer_backward, no_second, **common
        )
        self._op.gpu_kernel = lambda *data: self._forward(*data, device=current_device())
        self._backward_op.gpu_kernel = lambda *data, stypes: self._backward(
            *data, stypes=stypes, device=current_device()
        )

    def input_shapes(self, known: Sequence[Shape | None]) -> Sequence[Shape | None]:
        seen = self._signature.input_count
        return [*self._signature.input_shapes(known[:seen]), *known[seen:]]

    def apply(self, arrays: Sequence[Array]) -> list[Array]:
        if not self.mutated:
            return apply(self._op, arrays, {}, device_of(arrays))[: self.output_count]
        results = self._op(*arrays, *(reference(arrays[position]) for position in self.mutated))
        write_back(arrays, self.mutated, results[self.output_count :])
        return results[: self.output_count]

    # Forward.

    def _infer(self, *operands: TensorType) -> list[TensorType]:
        given = operands[: self.input_count]
        if not all(is_static(*each.shape) for each in given):
            return NotImplemented
        residual = [TensorType((), OBJECT)] * self._has_residual
        return [*self._result_types(given), *(given[i] for i in self.mutated), *residual]

    def _result_types(self, given: Sequence[TensorType]) -> list[TensorType]:
        return self._signature.result_types(given[: self._signature.input_count])

    def _make_forward(self, device: Device, *types: tuple[Shape, DType, str]) -> Kernel:
        given = [TensorType(*each) for each in types]
        return self._kernel("forward", given, self._result_types(given), device)

    def _forward(self, *data: Any, device: Device = HOST) -> list[Raw]:
        inputs = list(map(contiguous, data[: self.input_count]))
        kernel = self._forward_kernel(device, *quick_types(inputs))
        if not self._has_residual:
            return kernel(inputs)
        for position in self.mutated:
            inputs[position] = _private(inputs[position])
        state = self._new_state(kernel.inputs, device) if self._is_stateful else None
        outputs = kernel(inputs, None if state is None else state.pointer)
        if state is not None:
            state.tensors = (*inputs, *outputs)
        residual = _Residual(state, [each.item() for each in data[self.input_count :]])
        return [*outputs, *(inputs[position] for position in self.mutated), box(residual)]

    def _in_series(self, node: Node) -> tuple[type[Series], tuple[Node, Kernel]] | None:
        if not all(x.is_fixed and x.stype == "default" for x in (*node.inputs, *node.outputs)):
            return None
        if any(math.prod(x.shape) * x.dtype.itemsize > LARGEST_RESULT for x in node.outputs):
            return None
        return Series, (node, self._forward_kernel(HOST, *(x.type for x in node.inputs)))

    def _new_state(self, given: Sequence[TensorType], device: Device) -> _State:
        pointer = c_void_p()
        self._definition.library.require(
            "creating the state",
            MXNetError,
            "_opCallCreateOpState",
            _on(device, "state", self._definition.create_state),
            *(*self._attributes, *context_of(device)),
            *(*ragged(c_uint, [each.shape for each in given]), len(given)),
            *(array(c_int, (dtype_code(each.dtype) for each in given)), pointer),
        )
        if pointer.value is None:
            raise MXNetError("creating the state succeeded without making one")
        return _State(self._definition, pointer.value)

    def _kernel(
        self,
        stage: str,
        inputs: Sequence[TensorType],
        outputs: Sequence[TensorType],
        device: Device,
    ) -> Kernel:
        definition = self._definition
        leading: Sequence[object]
        if self._is_stateful:
            wrapper, leading = "_opCallFStatefulCompute", (stage == "forward", None)
        else:
            function = _on(device, stage, getattr(definition, stage))
            wrapper, leading = "_opCallFCompute", (function, *self._attributes)
        return Kernel(definition.library, stage, wrapper, leading, inputs, outputs, device)

    # Backward. Its tensors are the output gradients, the inputs and the outputs.

    def pull(self, grads: Sequence[Tensor], call: Call) -> Sequence[Tensor]:
        inputs, outputs = list(call.inputs[: self.input_count]), call.outputs[: self.output_count]
        for position, contents in zip(self.mutated, call.outputs[len(outputs) :], strict=False):
            inputs[position] = contents
        heads = filled_gradients(grads, outputs, outputs[0])
        try:
            heads, stypes = self._backward_storage(heads, inputs, outputs)
            residual = call.outputs[-1:] if self._has_residual else ()
            results = self._backward_op(*heads, *inputs, *outputs, *residual, stypes=stypes)
        except MXNetError as error:
            raise blame(error, self._definition.name, inputs) from None
        return [
            results[i] if is_wanted and i < len(inputs) and i not in self.mutated else None
            for i, is_wanted in enumerate(call.wanted)
        ]

    def saves(self, position: int, wanted: Sequence[Any]) -> bool:
        return position not in self.mutated

    def _backward_storage(
        self, heads: Sequence[Tensor], inputs: Sequence[Tensor], outputs: Sequence[Tensor]
    ) -> tuple[list[Tensor], tuple[str, ...]]:
        """The output gradients in a storage that the library takes, and its results' storage."""
        saved = [stype_of(each) for each in (*inputs, *outputs)]
        theirs = saved[len(inputs) :]
        if self._definition.infer_stype is None or not isinstance(self._signature, Declared):
            require_dense(saved)
            stypes = ["default"] * len(inputs)
        else:
            # As on MXNet, a sparse output's gradient is first offered as it came.
            pairs = zip(heads, theirs, strict=True)
            offered = [stype if stype == "default" else stype_of(head) for head, stype in pairs]
            try:
                stypes, theirs = self._signature.storage([*offered, *saved], len(inputs)), offered
            except KindError:
                stypes = self._signature.storage([*theirs, *saved], len(inputs))
        return list(map(stored_as, heads, theirs)), tuple(stypes)

    def _infer_backward(self, *operands: TensorType, stypes: Sequence[str]) -> list[TensorType]:
        inputs = zip(operands[self.output_count :], stypes, strict=False)
        return [TensorType(each.shape, each.dtype, stype) for each, stype in inputs]

    def _make_backward(
        self, device: Device, stypes: Sequence[str], *types: tuple[Shape, DType, str]
    ) -> Kernel:
        given = [TensorType(*each) for each in types]
        return self._kernel("backward", given, self._infer_backward(*given, stypes=stypes), device)

    def _backward(self, *data: Any, stypes: Sequence[str], device: Device = HOST) -> list[Raw]:
        if not self._has_residual:
            return self._run_backward(data, stypes, None, device)[0]
        *given, kept = data
        state, targets = kept.item()
        grads, tensors = self._run_backward(given, stypes, state, device)
        places = zip((self.output_count + each for each in self.mutated), targets, strict=True)
        written = {i: target for i, target in places if differ(given[i], tensors[i])}
        if any(differ(given[i], target.data) for i, target in written.items()):
            # What backward updates must build on every update made since its forward.
            given = [
                unwrapped(written[i].data) if i in written else each for i, each in enumerate(given)
            ]
            grads, tensors = self._run_backward(given, stypes, state, device)
        with unobserved():
            for i, target in written.items():
                write(target, array_of(moved(tensors[i], device)))
        return grads

    def _run_backward(
        self, data: Sequence[Raw], stypes: Sequence[str], state: _State | None, device: Device
    ) -> tuple[list[Raw], list[Raw]]:
        """The gradients, and the copies of `data` that the library was free to write to."""
        tensors = list(map(_private, data))
        kernel = self._backward_kernel(device, stypes, *quick_types(tensors))
        return kernel(tensors, None if state is None else state.pointer), tensors


def _on(device: Device, what: str, functions: Mapping[str, int]) -> int:
    kind = context_of(device)[0].decode()
    if kind not in functions:
        raise UnsupportedError(f"it has no {what} for the {kind}, only for {', '.join(functions)}")
    return functions[kind]


def _private(data: Raw) -> Raw:
    """A contiguous copy that shares no memory."""
    if isinstance(data, SparseData):
        return FORMATS[data.stype](data.shape, *map(_private, data.parts))
    return namespace_of(data).array(data, order="C")
