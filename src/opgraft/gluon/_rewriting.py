"""Running a block as the symbol that libraries' partitioners and graph passes make of it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Protocol

from opgraft._arrays.handle import Handle, device_among
from opgraft._core.array import Array
from opgraft._core.buffer import Buffer
from opgraft._core.errors import UnsupportedError
from opgraft._core.state import changed, state, unobserved
from opgraft._core.types import leaves
from opgraft._symbol.composition import ordered, symbol_of
from opgraft._symbol.making import var
from opgraft._transforms.specimens import specimens_of
from opgraft.gluon._block import Block
from opgraft.gluon._export import Call, Interface, Model, recorded
from opgraft.gluon._parameter import Parameter
from opgraft.gluon._symbol_runner import SymbolRunner

Step = tuple[str, Mapping[str, object]]  # A backend, and its options.
_Seen = tuple[Parameter, Buffer, int]  # With the version of its buffer.


class _Original(Protocol):
    """What is needed of the block that is rewritten."""

    def collect_params(self) -> Mapping[str, Parameter]: ...
    def _walk(self) -> Iterator[tuple[str, Block]]: ...
    def _as_written(self, *args: object, **kwargs: object) -> object: ...


class Rewriting:
    """The backends that a block was given, and its stand-in with the first so many applied."""

    # The parameters, as they were, from which a pass may have computed those that it added.
    _sources: Sequence[_Seen] = ()

    def __init__(self, block: _Original) -> None:
        self.steps: list[Step] = []
        self._block = block
        self._stand_in: SymbolRunner | None = None
        self._applied = 0
        self._revisions: list[int] = []  # Of the blocks in the tree, when they were recorded.
        self._serves_training = False

    def __call__(self, args: tuple[object, ...], kwargs: dict[str, object]) -> object:
        stand_in = self.prepared((args, kwargs))
        if state.tracer is not None:
            state.tracer.require(self, lambda: self._stand_in is stand_in and not self._is_stale())
        if state.training and not self._serves_training:
            self._require_same_in_training((args, kwargs))
        with device_among((*args, *kwargs.values())):
            return stand_in(*args, **kwargs)

    def prepared(self, call: Call) -> SymbolRunner:
        """The stand-in, with every step applied. `call` gives shapes to those that are not yet."""
        with unobserved():
            if self._stand_in is None or self._is_stale():
                self._stand_in, self._applied = self._original(call), 0
                self._revisions, self._serves_training = self._present_revisions(), False
                self._sources = ()
            for step in self.steps[self._applied :]:
                before = self._stand_in._reg_params.keys()
                self._stand_in = _rewritten(self._stand_in, step, call)
                if self._sources or self._stand_in._reg_params.keys() - before:
                    self._sources = list(map(_seen, self._block.collect_params().values()))
                self._applied += 1
        return self._stand_in

    def model(self) -> Model | None:
        """What `export` writes, if it is prepared."""
        stand_in = self._stand_in
        if stand_in is None or self._applied < len(self.steps) or self._is_stale():
            return None
        assert stand_in._interface is not None
        ports, arrays = list(stand_in._symbol._ports), _arrays(stand_in)
        variables = (node for node in ordered(ports) if node.operator is None)
        values = {node: arrays[node.name].data for node in variables if node.name in arrays}
        return Model(ports, values, stand_in._interface, stand_in._symbol._is_numpy)

    def _present_revisions(self) -> list[int]:
        return [block._revision + block._assignments for _, block in self._block._walk()]

    def _is_stale(self) -> bool:
        return self._revisions != self._present_revisions() or not _are_unchanged(self._sources)

    def _original(self, call: Call) -> SymbolRunner:
        parameters = dict(self._block.collect_params().items())
        if any(each._pending for each in parameters.values()):
            with changed(training=False):
                self._block._as_written(*call[0], **call[1])
        model = self._recorded(call, training=False)
        constants = {
            node.name: _fixed(node.name, Array(Buffer(data)))
            for node, data in model.values.items()
            if node.name not in parameters
        }
        symbol = symbol_of(model.ports, model.is_numpy)
        return _stand_in(symbol, model.interface, parameters | constants)

    def _recorded(self, call: Call, *, training: bool) -> Model:
        def function(*args: object, **kwargs: object) -> object:
            with changed(training=training):
                return self._block._as_written(*args, **kwargs)

        name, parameters = type(self._block).__name__, dict(self._block.collect_params().items())
        try:
            return recorded(function, name, specimens_of(call, True), parameters)
        except UnsupportedError as error:
            error.add_note("A backend can rewrite only a block that can be exported.")
            raise

    def _require_same_in_training(self, call: Call) -> None:
        with unobserved():
            models = [self._recorded(call, training=mode) for mode in (False, True)]
        if len({symbol_of(model.ports, False).tojson() for model in models}) > 1:
            raise UnsupportedError(
                f"{type(self._block).__name__} calls other operators in training, and its backend "
                "has only seen those for prediction; hybridize() it without one to train it"
            )
        self._serves_training = True


def _seen(parameter: Parameter) -> _Seen:
    buffer = parameter._array(parameter.list_ctx()[0]).buffer
    return parameter, buffer, buffer.version


def _are_unchanged(sources: Sequence[_Seen]) -> bool:
    return all(_seen(each[0]) == each for each in sources)


def _rewritten(block: SymbolRunner, step: Step, call: Call) -> SymbolRunner:
    from opgraft._graft.native.v11.optimization import Hints, optimize  # Few programs need it.

    assert block._interface is not None
    (backend, options), arrays = step, _arrays(block)
    inputs = (leaf._array for leaf in leaves(call) if isinstance(leaf, Handle))
    copies = (Array(Buffer(array.data)) for array in inputs)  # A pass may write to its arrays.
    arrays.update(zip(block._input_names, copies, strict=True))
    result = optimize(block._symbol, backend, arrays, Hints(), options)
    added = {name: _fixed(name, array) for name, array in (result.args | result.aux).items()}
    return _stand_in(result.symbol, block._interface, block._reg_params | added)


def _stand_in(
    symbol: Any, interface: Interface, parameters: Mapping[str, Parameter]
) -> SymbolRunner:
    block = SymbolRunner(symbol, [var(name) for name in interface.names], parameters)
    block._interface, block._is_np_shape = interface, interface.is_np_shape
    return block


def _arrays(block: SymbolRunner) -> dict[str, Array]:
    return {name: each._array(each.list_ctx()[0]) for name, each in block._reg_params.items()}


def _fixed(name: str, values: Array) -> Parameter:
    """A parameter that only the stand-in has, and so nothing trains."""
    parameter = Parameter(name, "null", differentiable=False, stype=values.stype)
    parameter._load(values, None, keeps_dtype=False)
    return parameter
