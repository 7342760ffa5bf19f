"""Choices and scans over `Tensor`s, as the control flow of a symbol."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from opgraft._core.errors import UnsupportedError
from opgraft._export.mxnet import control_symbols
from opgraft._import.onnx.table import Subgraph
from opgraft._import.onnx.tensors import Kind, Known, Tensor, draft, np
from opgraft._symbol.composition import SymbolBase, symbol_of

_DEEPEST = 3  # Each level writes and reads the text of those inside it several times.


@contextmanager
def _nested() -> Iterator[None]:
    if (present := draft.get()).depth >= _DEEPEST:
        raise UnsupportedError(f"choices and scans on values are nested more than {_DEEPEST} deep")
    present.depth += 1
    try:
        yield
    finally:
        present.depth -= 1


@_nested()
def choice(condition: Tensor, then: Subgraph, otherwise: Subgraph) -> list[Tensor]:
    name, results = draft.get().stem, list[list[Tensor]]()

    def branch(function: Subgraph) -> control_symbols.SymbolFunction:
        def symbols() -> list[SymbolBase]:
            results.append(function())
            return _symbols(results[-1])

        return symbols

    chosen = control_symbols.choice(_symbols([condition])[0], branch(then), branch(otherwise), name)
    return [
        Tensor(symbol._ports[0], _common(first, second), first.dtype)
        for symbol, first, second in zip(chosen, *results, strict=True)
    ]


@_nested()
def scan(step: Subgraph, sequences: Sequence[Tensor], states: Sequence[Tensor]) -> list[Tensor]:
    """The stacked outputs of `step(*rows, *states)`, and the last states."""
    name, results = draft.get().stem, list[Tensor]()
    # Outside NumPy mode the rows of a vector would be vectors, so all rows get a further axis.
    columns = [np.expand_dims(x, 1) for x in sequences]
    kinds = [Kind(x.known[1:], x.dtype) for x in columns] + [x.kind for x in states]

    def symbols(*variables: SymbolBase) -> list[SymbolBase]:
        given = [Tensor(v._ports[0], *kind) for v, kind in zip(variables, kinds, strict=True)]
        rows = [np.squeeze(row, 0) for row in given[: len(columns)]]
        results.extend(step(*rows, *given[len(columns) :]))
        return _symbols(results)

    scanned = control_symbols.scan(symbols, _symbols(columns), _symbols(states), name)
    count = len(results) - len(states)
    known = [(sequences[0].known[0], *x.known) for x in results[:count]]
    known += [_common(first, last) for first, last in zip(states, results[count:], strict=True)]
    return [
        Tensor(symbol._ports[0], lengths, x.dtype)
        for symbol, lengths, x in zip(scanned, known, results, strict=True)
    ]


def _symbols(tensors: Sequence[Tensor]) -> list[SymbolBase]:
    return [symbol_of([x.port], False) for x in tensors]


def _common(first: Tensor, second: Tensor) -> Known:
    if (first.ndim, first.dtype) != (second.ndim, second.dtype):
        raise UnsupportedError("a result whose rank or dtype is settled in a run is not supported")
    return tuple(a if a == b else None for a, b in zip(first.known, second.known, strict=True))
