"""The bases of all recurrent cells."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import ModuleType
from typing import Any, Self

from opgraft import ndarray, numpy, symbol
from opgraft._arrays.mode import mode
from opgraft._core.errors import RequirementError
from opgraft._core.types import FLOAT32, Shape, as_dtype
from opgraft._interface.methods import ArrayOrSymbol
from opgraft._symbol.composition import SymbolBase
from opgraft.gluon._block import Block
from opgraft.gluon._hybrid_block import HybridBlock
from opgraft.gluon._parameter_dict import ParameterDict
from opgraft.gluon.rnn import _sequences as sequences
from opgraft.gluon.rnn._sequences import Series

States = list[ArrayOrSymbol]
Activation = str | Callable[[ArrayOrSymbol], ArrayOrSymbol]  # A name, or a block.
StateInfo = list[dict[str, Any]]


def new_states(
    infos: StateInfo,
    names: Iterable[str],
    func: Callable[..., ArrayOrSymbol] | None,
    options: dict[str, Any],
) -> States:
    """`func(shape=..., **options)` for each state. Only opgraft's own functions take a name."""
    func = func or (numpy.zeros if mode.array else ndarray.zeros)
    takes_name = not str(getattr(func, "__module__", "")).startswith("opgraft.numpy")
    states = []
    for info, name in zip(infos, names, strict=False):
        given = {key: value for key, value in (info or {}).items() if not key.startswith("__")}
        named: dict[str, Any] = {"name": name} if takes_name else {}
        states.append(func(**named, **(given | options)))
    return states


def _zeros_for(step: ArrayOrSymbol, shape: Shape, **options: Any) -> ArrayOrSymbol:
    """A symbol of zeros, with the batch size of `step` where `shape` has 0."""
    row = symbol.zeros(shape=tuple(n or 1 for n in shape), **options)
    if 0 not in shape:
        return row
    return symbol.broadcast_like(row, step, lhs_axes=(shape.index(0),), rhs_axes=(0,))


_in_use: ContextVar[object] = ContextVar("the cell that its modifier is using", default=None)


class RecurrentCell(Block):
    """One step of a recurrent network: `output, states = cell(input, states)`."""

    _counter: int  # The number of the present step.

    def __init__(self, prefix: str | None = None, params: ParameterDict | None = None) -> None:
        super().__init__(prefix=prefix, params=params)
        self._modified = False
        self.reset()

    def reset(self) -> None:
        """Get ready for another sequence."""
        # These only name symbols, so a change must not make a traced graph stale.
        vars(self).update(_init_counter=-1, _counter=-1)
        for child in self._children.values():
            if isinstance(child, RecurrentCell):
                child.reset()

    def state_info(self, batch_size: int = 0) -> StateInfo:
        """The shape and layout of each state."""
        raise NotImplementedError(f"{type(self).__name__} must define state_info")

    def begin_state(
        self, batch_size: int = 0, func: Callable[..., ArrayOrSymbol] | None = None, **kwargs: Any
    ) -> States:
        """The first states: zeros, or `func(shape=..., **kwargs)`.

        With a function of `mx.sym`, a batch size of 0 is settled by the cell's input.
        """
        self._require_unmodified()
        infos = self.state_info(batch_size)
        names = [f"{self.prefix}begin_state_{self._count('_init_counter')}" for _ in infos]
        return new_states(infos, names, func, kwargs)

    def unroll(
        self,
        length: int,
        inputs: Series,
        begin_state: States | None = None,
        layout: str = "NTC",
        merge_outputs: bool | None = None,
        valid_length: ArrayOrSymbol | None = None,
    ) -> tuple[Series, States]:
        """The outputs for a whole sequence, and the last states.

        `inputs` is an array in `layout` or a list of steps, and so by `merge_outputs` are the
        outputs. `valid_length` has each sequence's length; outputs beyond it are zero.
        """
        self.reset()
        axis = sequences.time_axis(layout)
        steps = sequences.steps_of(inputs, length, axis)
        states = self._first_states(begin_state, steps[0])
        outputs, history = [], []
        for step in steps:
            output, states = self(step, states)
            outputs.append(output)
            history.append(states)
        if valid_length is not None:
            last = sequences.operators_for(steps).SequenceLast
            states = [
                last(sequences.merged(each, 0), valid_length, use_sequence_length=True)
                for each in zip(*history, strict=True)
            ]
        whole = outputs if valid_length is None else sequences.masked(outputs, valid_length, axis)
        return sequences.arranged(whole, length, axis, merge_outputs), states

    def infer_shape(self, *args: Any) -> None:
        """Settle deferred shapes from `(inputs, states)`, or as in MXNet 2.0 `(i, x, is_bidirect)`.

        The first cell of a stack, whose `i` is 0, takes `x`. Any other takes outputs like its own.
        """
        if not isinstance(args[0], int):
            if isinstance(self, HybridBlock):
                HybridBlock.infer_shape(self, *args)
            else:
                self._settle_input(math.prod(args[0].shape[1:]))
            return
        index, x, is_bidirect = args
        self._settle_input(self._settle_input(0) * (1 + is_bidirect) if index else x.shape[-1])

    def _settle_input(self, width: int) -> int:
        """Learn the width of the input, unless it is 0, and give that of the output."""
        cells = (each for each in self._children.values() if isinstance(each, RecurrentCell))
        return sum(cell._settle_input(width) for cell in cells) or width

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        self._count("_counter")
        return super().__call__(*args, **kwargs)

    def _count(self, counter: str) -> int:
        count: int = vars(self)[counter] + 1
        vars(self)[counter] = count
        return count

    def _first_states(self, given: States | None, step: ArrayOrSymbol) -> States:
        if given is not None:
            return given
        if not isinstance(step, SymbolBase):
            zeros: Callable[..., ArrayOrSymbol] = ndarray.zeros
            options = {"batch_size": step.shape[0], "ctx": step.context}
            dtype = step.dtype
        else:
            zeros, options = functools.partial(_zeros_for, step), {"batch_size": 0}
            dtype = next((each.dtype for each in self.collect_params().values()), FLOAT32)
        if as_dtype(dtype) != FLOAT32 and as_dtype(dtype).kind == "f":
            options["dtype"] = dtype
        return self.begin_state(func=zeros, **options)

    @contextmanager
    def _unwrapped(self) -> Iterator[Self]:
        """A scope in which this cell's modifier may use it. Other threads still may not."""
        token = _in_use.set(self)
        try:
            yield self
        finally:
            _in_use.reset(token)

    def _require_unmodified(self) -> None:
        if self._modified and _in_use.get() is not self:
            raise RequirementError(
                f"{self.name} is wrapped in a modifier such as ZoneoutCell; use that cell instead"
            )

    def _get_activation(
        self, F: ModuleType, inputs: ArrayOrSymbol, activation: Activation, **kwargs: Any
    ) -> ArrayOrSymbol:
        """Apply an activation, which is a name or a block."""
        if isinstance(activation, str):
            return F.Activation(inputs, act_type=activation, **kwargs)
        return activation(inputs)


class HybridRecurrentCell(RecurrentCell, HybridBlock):
    """A cell that can be hybridized. Define `hybrid_forward(self, F, inputs, states, ...)`."""

    _remembers = False  # It keeps arrays between steps, so one step is no graph of its own.

    def hybridize(self, active: bool = True, **kwargs: Any) -> None:
        """Compile one step. A hybridized block that unrolls the cell compiles all of them."""
        if any(getattr(block, "_remembers", False) for _, block in self._walk()):
            Block.hybridize(self, active, **kwargs)
        else:
            super().hybridize(active, **kwargs)

    @property
    def _has_own_inference(self) -> bool:
        return type(self).infer_shape is not RecurrentCell.infer_shape
