"""Blocks that can be compiled."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from contextlib import suppress
from types import ModuleType
from typing import Any, overload

from opgraft import ndarray, symbol
from opgraft._arrays.handle import Handle, device_among, wrap
from opgraft._arrays.mode import mode
from opgraft._core.array import Array
from opgraft._core.device import current_device
from opgraft._core.errors import ArgumentError, KindError
from opgraft._core.state import changed, followed_member, state, unobserved, without_lifting
from opgraft._core.types import leaves, map_leaves
from opgraft._export.mxnet.recorder import ExportError
from opgraft._formats.files import Path, as_path
from opgraft._graft.native.registration import backend_named
from opgraft._interface.base_array import BaseArray
from opgraft._interface.symbol import Symbol
from opgraft._symbol.composition import Port, SymbolBase, on_arrays, on_symbols, ordered, variable
from opgraft._symbol.drafts import finished_handle
from opgraft._symbol.inference.dtypes import infer_dtypes
from opgraft._symbol.inference.partial import is_complete
from opgraft._symbol.inference.shapes import Inference
from opgraft._symbol.naming import scopes
from opgraft._transforms.late import LateHybrid
from opgraft._transforms.specimens import specimens_of
from opgraft.gluon._block import Block
from opgraft.gluon._export import composed, recorded
from opgraft.gluon._nesting import Nesting, nesting_of
from opgraft.gluon._rewriting import Rewriting
from opgraft.gluon._weights import without_roles


class HybridBlock(Block):
    """A block that `hybridize` turns into a compiled graph.

    Define either `forward(self, x, ...)`, which is traced on arrays, or
    `hybrid_forward(self, F, x, ..., **parameters)`, which is traced on symbols with `F = mx.sym`.
    """

    __module__ = "opgraft.gluon.block"
    _hybrid: LateHybrid | None = None
    _rewriting: Rewriting | None = None
    _is_strict = False
    _given_in_format = _given_out_format = None

    def hybridize(
        self,
        active: bool = True,
        *,
        partition_if_dynamic: bool = True,
        static_alloc: bool = False,
        static_shape: bool = False,
        strict: bool = False,
        inline_limit: int = 2,
        forward_bulk_size: int | None = None,
        backward_bulk_size: int | None = None,
        backend: str | None = None,
        clear: bool = True,
        **options: object,
    ) -> None:
        """Compile this block and those inside it, from their next call on.

        A block whose Python code reads the values of arrays runs eagerly with a warning, or with
        `strict` raises. MXNet's other flags are accepted and change nothing: graphs are always
        partitioned around value-dependent shapes, and always plan their memory.

        `backend` names a library's partitioner or graph pass, which gets the `options`. It works
        on what earlier ones made, unless `clear`.
        """
        if backend is None and options:
            raise KindError(f"hybridize has no flag {min(options)!r}, and no backend to pass it to")
        is_library = backend is not None and backend_named(backend) is not None
        if clear or not active or self._rewriting is None:
            if clear or not active or self._hybrid is None or strict != self._is_strict:
                self._hybrid = LateHybrid(type(self).__name__, strict) if active else None
            self._is_strict, self._rewriting = strict, None
            super().hybridize(active, strict=strict)
        if active and backend is not None and is_library:
            # As plain attributes these would count as changes, and undo the earlier backends.
            rewriting, hybrid = (
                self._rewriting or Rewriting(self),
                LateHybrid(type(self).__name__, strict),
            )
            vars(self).update(_rewriting=rewriting, _hybrid=hybrid, _is_strict=strict)
            rewriting.steps.append((backend, options))

    def optimize_for(
        self,
        x: object,
        *args: object,
        backend: str | None = None,
        clear: bool = False,
        **flags: Any,
    ) -> None:
        """Hybridize, and compile for these inputs now, by one unrecorded call in prediction mode.

        A library's `backend` is applied now too, and what it makes is not run yet.
        """
        earlier = [] if clear or self._rewriting is None else list(self._rewriting.steps)
        self.hybridize(backend=backend, clear=clear, **flags)
        if self._rewriting is None:
            with changed(recording=False, training=False):
                self(x, *args)
                if self._hybrid is not None:
                    self._hybrid.made.compile((x, *args))
            return
        try:
            self._rewriting.prepared(((x, *args), {}))
        except Exception:
            self._rewriting.steps = earlier
            raise

    def explain(self, *inputs: object, **kwargs: object) -> str:
        """How a call on these inputs is compiled: its regions, what is fused and what is not.

        Inside `autograd.record()` it covers backward too. Unless the block has been traced for
        such inputs, this calls it.
        """
        hybrid = self._hybrid or LateHybrid(type(self).__name__)
        return hybrid.made.explain(self._traced, inputs, kwargs)

    @overload
    def export(
        self, path: Path, epoch: int = 0, remove_amp_cast: bool = True, *, inputs: object = None
    ) -> tuple[str, str]: ...
    @overload
    def export(
        self, path: None, epoch: int = 0, remove_amp_cast: bool = True, *, inputs: object = None
    ) -> tuple[Symbol, dict[str, BaseArray]]: ...
    def export(
        self,
        path: Path | None,
        epoch: int = 0,
        remove_amp_cast: bool = True,
        *,
        inputs: object = None,
    ) -> tuple[str, str] | tuple[Symbol, dict[str, BaseArray]]:
        """Write the model to `PATH-symbol.json` and `PATH-0000.params`, and return those names.

        The block must have been called since it was hybridized, or else `inputs` is a tuple of
        arguments to call it with. With no path it returns the symbol and the arrays by name.
        """
        if self._rewriting is not None:
            if inputs is not None:
                self._rewriting.prepared((inputs if type(inputs) is tuple else (inputs,), {}))
            if (rewritten := self._rewriting.model()) is None:
                raise ArgumentError(
                    f"the backend has not seen {type(self).__name__} as it is now; call it once, "
                    "or pass example inputs=(...)"
                )
            return rewritten.contents() if path is None else rewritten.save(as_path(path), epoch)
        if inputs is not None:
            call = specimens_of((inputs if type(inputs) is tuple else (inputs,), {}), True)
            self.infer_shape(*(inputs if type(inputs) is tuple else (inputs,)))
        elif self._hybrid is None or (call := self._hybrid.last_call) is None:
            raise ArgumentError(
                f"{type(self).__name__} has no graph to export yet; hybridize() it and call it "
                "once, or pass example inputs=(...)"
            )
        job = type(self).__name__, call, dict(self.collect_params().items())
        try:
            model = recorded(self._traced, *job)
        except Exception as error:
            blocks = [block for _, block in self._walk() if isinstance(block, HybridBlock)]
            if isinstance(error, ExportError) or inputs is not None:
                raise
            if not all(block._is_symbolic for block in blocks):
                error.add_note("export calls the block on made-up values; pass real inputs=(...)")
                raise
            # An operator objects to made-up values.
            model = composed(self._on_symbols, *job[:2], dict(self._collect_by_name().items()))
        return model.contents() if path is None else model.save(as_path(path), epoch)

    def infer_shape(self, *args: Any) -> None:
        """Settle the shapes of deferred parameters from inputs.

        Override it to set `parameter.shape` where the operators that use a parameter cannot.
        """
        parameters = self._collect_by_name().values()
        unsized = [each for each in parameters if not each._is_sized]
        if all(each._arrays or each._pending for each in parameters):
            if any(each._pending for each in parameters):
                with changed(recording=False, training=False, tracer=None):
                    self(*args)
        elif unsized:  # It cannot be called yet.
            shapes = self._inferred_shapes(*args)
            if unknown := [each._full_name for each in unsized if each._full_name not in shapes]:
                raise ArgumentError(f"the shape of {unknown[0]} does not follow; initialize first")
            for each in unsized:
                each.shape = shapes[each._full_name]

    def infer_type(self, *args: object) -> None:
        """Give each parameter whose dtype is None the one that these inputs imply."""
        ports, inputs = self._on_blanks(args, {})
        dtype_of = infer_dtypes(ports, {name: x.dtype for name, x in inputs.items()})
        found = {n.name: dtype_of(Port(n, 0)) for n in ordered(ports) if n.operator is None}
        for parameter in self._collect_by_name().values():
            if parameter.dtype is None and (dtype := found.get(parameter._full_name)) is not None:
                parameter.cast(dtype.type)

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """Call `hybrid_forward`, compiled if the block is hybridized."""
        given = (
            args if args and isinstance(args[0], Handle | SymbolBase) else leaves((args, kwargs))
        )
        first = next((x for x in given if isinstance(x, Handle | SymbolBase)), None)
        if isinstance(first, SymbolBase):
            if self._hybrid is not None and first._values and state.tracer is None:
                # The block around this one runs eagerly, which is no reason for this one to.
                compiled = functools.partial(self._hybrid.made, self._traced)
                return on_arrays(lambda *args, **kwargs: compiled(args, kwargs), args, kwargs)
            return self._on_symbols(*args, **kwargs)
        if self._hybrid is not None:
            return self._hybrid.made(self._traced, args, kwargs)
        device = None if first is None else first._array.buffer.device
        if self._has_deferred(args):
            with device or current_device():
                return on_symbols(self._on_symbols, args, kwargs)
        is_numpy = mode.array or (first is not None and first._is_numpy)
        parameters = {
            n: wrap(each._as_input(device), is_numpy) for n, each in self._reg_params.items()
        }
        with device or current_device():
            return followed_member(self, "hybrid_forward")(ndarray, *args, **kwargs, **parameters)

    def hybrid_forward(self, F: ModuleType, *args: Any, **kwargs: Any) -> Any:
        """Compute the output with the operators of `F`. Parameters arrive by keyword."""
        raise NotImplementedError(f"{type(self).__name__} must define forward or hybrid_forward")

    def _clear_cached_op(self) -> None:
        self._revise()

    @property
    def _active(self) -> bool:
        return self._hybrid is not None

    @property
    def _cached_graph(self) -> tuple[()] | tuple[list[Symbol], Symbol]:
        """The input variables and the symbol of the last call, which programs save and draw."""
        if self._hybrid is None or self._hybrid.last_call is None:
            return ()
        graph, arrays = self.export(None)
        stored = without_roles(arrays)
        return [graph.get_internals()[n] for n in graph.list_inputs() if n not in stored], graph

    @property
    def _in_format(self) -> Nesting | None:
        """How the last traced call's arguments nest. GluonTS saves and restores this."""
        call = self._hybrid and self._hybrid.last_call
        return nesting_of(call[0]) if call else self._given_in_format

    @_in_format.setter
    def _in_format(self, nesting: Nesting | None) -> None:
        self._given_in_format = nesting

    @property
    def _out_format(self) -> Nesting | None:
        if self._hybrid is None or self._hybrid.made.last is None:
            return self._given_out_format
        return nesting_of(self._hybrid.made.last.shape_of_result())

    @_out_format.setter
    def _out_format(self, nesting: Nesting | None) -> None:
        self._given_out_format = nesting

    def __getstate__(self) -> dict[str, object]:
        return {**vars(self), "_hybrid": self._hybrid and True}

    def __setstate__(self, stored: dict[str, Any]) -> None:
        hybrid = (
            LateHybrid(type(self).__name__, stored["_is_strict"]) if stored["_hybrid"] else None
        )
        vars(self).update(stored, _hybrid=hybrid)

    @property
    def _is_symbolic(self) -> bool:
        return type(self).hybrid_forward is not HybridBlock.hybrid_forward

    @property
    def _has_own_inference(self) -> bool:
        return type(self).infer_shape is not HybridBlock.infer_shape

    def _call(self, args: tuple[object, ...], kwargs: dict[str, object]) -> object:
        if self._is_symbolic:  # Only `hybrid_forward` is traced; a `forward` around it is Python.
            return followed_member(self, "forward")(*args, **kwargs)
        return (
            on_arrays(self._on_arrays, args, kwargs)
            if scopes.evaluating
            else self._on_arrays(*args, **kwargs)
        )

    def _on_arrays(self, *args: object, **kwargs: object) -> object:
        if self._hybrid is None or (args and isinstance(args[0], SymbolBase)):
            return self._traced(*args, **kwargs)
        return self._hybrid.made(self._traced, args, kwargs)

    def _traced(self, *args: object, **kwargs: object) -> object:
        """What a graph stands for."""
        if state.tracer is not None:  # The code may use a block inside without calling it.
            for _, block in self._walk():
                block._guard()
        if self._rewriting is not None:
            return self._rewriting(args, kwargs)
        return self._as_written(*args, **kwargs)

    def _as_written(self, *args: object, **kwargs: object) -> object:
        with device_among((*args, *kwargs.values())):
            if self._is_symbolic:
                return map_leaves(finished_handle, on_symbols(self._on_symbols, args, kwargs))
            self._has_deferred(args)
            return followed_member(self, "forward")(*args, **kwargs)

    def _on_symbols(self, *args: object, **kwargs: object) -> object:
        symbols = [leaf for leaf in leaves((args, kwargs)) if isinstance(leaf, SymbolBase)]
        is_numpy = mode.array or any(each._is_numpy for each in symbols)
        if scopes.evaluating:
            on_arrays(lambda *arrays: self._has_deferred(arrays), args, {})
            devices = (getattr(v, "buffer", None) for each in symbols for v in each._values or ())
            device = next((buffer.device for buffer in devices if buffer), None)
            infer = functools.partial(on_arrays, self._inferred_shapes, args, kwargs)
            parameters = {
                name: each._carried(is_numpy, device, infer)
                for name, each in self._reg_params.items()
            }
        else:
            convert = "as_np_ndarray" if is_numpy else "as_nd_ndarray"
            parameters = {n: getattr(each.var(), convert)() for n, each in self._reg_params.items()}
        own = followed_member(self, "hybrid_forward")
        with without_lifting():  # To a symbol, NumPy's arrays are attributes.
            return self._call_in_name_scope(lambda: own(symbol, *args, **kwargs, **parameters))

    def _inferred_shapes(self, *args: object, **kwargs: object) -> Mapping[str, Any]:
        """The shapes of parameters by name, as far as all of `hybrid_forward` determines them."""
        with suppress(Exception), unobserved():  # Not all code can run on symbols without values.
            ports, inputs = self._on_blanks(args, kwargs)
            shapes = {name: x.actual_shape for name, x in inputs.items()}
            found = Inference(ports, shapes, {name: x.dtype for name, x in inputs.items()}).shapes
            return {name: shape for name, shape in found.items() if is_complete(shape)}
        return {}

    def _on_blanks(
        self, args: tuple[object, ...], kwargs: dict[str, object]
    ) -> tuple[list[Port], dict[str, Array]]:
        """The outputs for variables in place of the arrays, and the arrays by their names."""
        inputs: dict[str, Array] = {}

        def blank(x: object) -> object:
            if not isinstance(x, Handle):
                return x
            inputs[name := f"data{len(inputs)}"] = x._array
            return variable(name, x._is_numpy)

        args, kwargs = map_leaves(blank, (args, kwargs))
        results = leaves(self._on_symbols(*args, **kwargs))
        return [port for x in results if isinstance(x, SymbolBase) for port in x._ports], inputs

    def _has_deferred(self, args: tuple[object, ...]) -> bool:
        """Whether a parameter lacks a shape even after the block's own `infer_shape`."""
        if not any(each._pending for each in self._reg_params.values()):
            return False
        if self._has_own_inference:
            with unobserved():
                self.infer_shape(*args)
        return not all(each._is_sized for each in self._reg_params.values())
