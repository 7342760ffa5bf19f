"""The methods by which a symbol meets shapes, dtypes and arrays."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from opgraft._arrays.handle import Handle
from opgraft._arrays.mode import mode
from opgraft._core.device import Device
from opgraft._core.errors import ArgumentError, warn_once
from opgraft._core.types import DType, as_dtype
from opgraft._symbol.composition import Port, SymbolBase, variables
from opgraft._symbol.executor import Arrays, Executor, Requests, allocate
from opgraft._symbol.inference.dtypes import infer_dtypes
from opgraft._symbol.inference.partial import Partial, as_partial, is_complete, spelled
from opgraft._symbol.inference.shapes import Inference

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

Answer = tuple[Any, Any, Any]  # A list each for the arguments, outputs and auxiliary states.
Lengths = int | Sequence[int] | None
_Given = TypeVar("_Given")


class BindingMethods(SymbolBase):
    __slots__ = ()

    def infer_shape(self, *args: Lengths, **kwargs: Lengths) -> Answer:
        """The shapes of the arguments, outputs and auxiliary states, from those of some arguments.

        If any does not follow, it warns and gives `(None, None, None)`.
        """
        found = Inference(self._ports, self._shapes(args, kwargs), {})
        groups = self._groups()
        unknown = [
            p.node.name for ports in groups for p in ports if not is_complete(found.shape(p))
        ]
        if unknown:
            warn_once(f"these shapes do not follow from those given: {', '.join(unknown[:10])}")
            return None, None, None
        return self._answer(found.shape)

    def infer_shape_partial(self, *args: Lengths, **kwargs: Lengths) -> Answer:
        """Like `infer_shape`, with `()` for an unknown shape and 0 for an unknown length.

        In NumPy mode those are None and -1.
        """
        found = Inference(self._ports, self._shapes(args, kwargs), {})
        return self._answer(lambda port: spelled(found.shape(port)))

    def infer_type(self, *args: DTypeLike | None, **kwargs: DTypeLike | None) -> Answer:
        """The dtypes of the arguments, outputs and auxiliary states, from those of some arguments.

        If any does not follow, it warns and gives `(None, None, None)`.
        """
        answer = self.infer_type_partial(*args, **kwargs)
        if any(None in dtypes for dtypes in answer):
            warn_once("some dtypes do not follow from those given")
            return None, None, None
        return answer

    def infer_type_partial(self, *args: DTypeLike | None, **kwargs: DTypeLike | None) -> Answer:
        """Like `infer_type`, with None for an unknown dtype."""
        dtype_of = infer_dtypes(self._ports, _dtypes(self._by_name("a dtype", args, kwargs)))
        return self._answer(lambda port: getattr(dtype_of(port), "type", None))

    def bind(
        self,
        ctx: Device | None,
        args: Arrays,
        args_grad: Arrays | None = None,
        grad_req: Requests = "write",
        aux_states: Arrays | None = None,
        group2ctx: Mapping[str, Device] | None = None,
        shared_exec: Executor | None = None,
        static_alloc: bool = False,
    ) -> Executor:
        """An executor on these arrays, each a list in the symbol's order or a dict by name.

        `group2ctx`, `shared_exec` and `static_alloc` only place memory, and change nothing here.
        """
        return Executor(self, ctx, args, args_grad, grad_req, aux_states)

    def simple_bind(
        self,
        ctx: Device | None = None,
        grad_req: Requests = "write",
        type_dict: Mapping[str, DTypeLike] | None = None,
        stype_dict: Mapping[str, str] | None = None,
        group2ctx: Mapping[str, Device] | None = None,
        shared_arg_names: Sequence[str] | None = None,
        shared_exec: Executor | None = None,
        shared_buffer: dict[str, Any] | None = None,
        **kwargs: Lengths,
    ) -> Executor:
        """An executor on new arrays of zeros, whose shapes follow from those given as keywords.

        It takes `shared_arg_names` and the auxiliary states from `shared_exec`, and other
        arguments from `shared_buffer`, to which it adds the new ones.
        """
        shared = dict(shared_buffer or {})
        if shared_exec is not None:
            names = shared_exec.arg_dict.keys() & (shared_arg_names or ())
            shared |= {name: shared_exec.arg_dict[name] for name in names} | shared_exec.aux_dict
        if unused := kwargs.keys() - {node.name for nodes in variables(self) for node in nodes}:
            warn_once(f"there is no variable {min(unused)!r}, so its shape is not used")
            kwargs = {name: shape for name, shape in kwargs.items() if name not in unused}
        shapes, dtypes = self._shapes((), kwargs), _dtypes(type_dict or {})
        executor = allocate(self, ctx, grad_req, shapes, dtypes, stype_dict or {}, shared)
        if shared_exec is not None and shared_exec._symbol is self:
            executor._graphs = shared_exec._graphs  # Its traces serve every shape.
        for name, array in executor.arg_dict.items():
            if shared_exec is not None and shared_exec.arg_dict.get(name) is array:
                if shared_exec.grad_dict[name] is not None:
                    executor.grad_dict[name] = shared_exec.grad_dict[name]
            elif shared_buffer is not None:
                shared_buffer[name] = array
        return executor

    _bind, _simple_bind = bind, simple_bind  # MXNet 2.0's names.

    def eval(self, ctx: Device | None = None, **kwargs: Handle) -> list[Any]:
        """The outputs in prediction mode, for an array for each variable by name."""
        return Executor(self, ctx, kwargs, aux_states=kwargs).forward()

    def _by_name(
        self, what: str, args: Sequence[_Given], kwargs: Mapping[str, _Given]
    ) -> dict[str, _Given]:
        arguments, states = ([node.name for node in nodes] for nodes in variables(self))
        if args and kwargs:
            raise ArgumentError(f"give {what} for each argument by position or by name, not both")
        if len(args) > len(arguments):
            raise ArgumentError(f"there are only {len(arguments)} arguments: {arguments}")
        if unknown := kwargs.keys() - {*arguments, *states}:
            raise ArgumentError(f"there is no variable {min(unknown)!r}; there are {arguments}")
        return {**dict(zip(arguments, args, strict=False)), **kwargs}

    def _shapes(
        self, args: Sequence[Lengths], kwargs: Mapping[str, Lengths]
    ) -> dict[str, Partial | None]:
        given = self._by_name("a shape", args, kwargs)
        return {name: as_partial(shape, mode.shape) for name, shape in given.items()}

    def _groups(self) -> list[Sequence[Port]]:
        arguments, states = ([Port(node) for node in nodes] for nodes in variables(self))
        return [arguments, self._ports, states]

    def _answer(self, about: Callable[[Port], object]) -> Answer:
        arguments, outputs, states = ([about(port) for port in ports] for ports in self._groups())
        return arguments, outputs, states


def _dtypes(given: Mapping[str, DTypeLike | None]) -> dict[str, DType]:
    return {name: as_dtype(dtype) for name, dtype in given.items() if dtype is not None}
