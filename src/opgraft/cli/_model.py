"""The two files of a model, found from a prefix or from either of them."""

from __future__ import annotations

import argparse
import os
import re
from typing import NamedTuple

from opgraft import library
from opgraft._arrays.files import load_named
from opgraft._core.array import Array
from opgraft._core.errors import ArgumentError
from opgraft._formats import checkpoint, symbol_json
from opgraft._formats.files import PREVIOUS, MissingFileError, reading
from opgraft._symbol.prediction import LOSS_HEADS
from opgraft.gluon._weights import without_roles

_SYMBOL_END = re.compile(r"(-symbol)?\.json$")


class Model(NamedTuple):
    symbol_file: str
    params_file: str | None
    graph: symbol_json.GraphFile
    arrays: dict[str, Array]

    @property
    def labels(self) -> list[str]:
        """The variables that only tell loss heads what is right, which prediction can lack."""
        nodes = self.graph.nodes
        needed = {position for position, _ in self.graph.heads}
        for position, node in reversed(list(enumerate(nodes))):
            if position in needed:
                used = node.inputs[:1] if node.op in LOSS_HEADS else node.inputs
                needed.update(source for source, _ in used)
        return [node.name for n, node in enumerate(nodes) if node.op is None and n not in needed]

    @property
    def inputs(self) -> list[str]:
        """The variables that prediction needs and that the parameters do not supply."""
        names = dict.fromkeys(node.name for node in self.graph.nodes if node.op is None)
        supplied = {*self.arrays, *self.labels}
        return sorted((name for name in names if name not in supplied), key=_data_first)


def describe_model(parser: argparse.ArgumentParser, also: str = "") -> None:
    parser.add_argument(
        "model", metavar="MODEL", help=f"PREFIX, PREFIX-symbol.json or PREFIX-0000.params{also}"
    )
    parser.add_argument("--epoch", type=int, help="which checkpoint (default: the last)")
    parser.add_argument(
        "--library", action="append", default=[], help="a library of operators to load first"
    )


def load_model(options: argparse.Namespace) -> Model:
    for path in options.library:
        library.load(os.path.abspath(path), verbose=False)
    symbol_file, params_file = _files(options.model, options.epoch)
    with reading(symbol_file) as file:
        graph = symbol_json.loads(file.read())
    arrays = {} if params_file is None else without_roles(load_named(params_file))
    return Model(symbol_file, params_file, graph, arrays)


def _files(given: str, epoch: int | None) -> tuple[str, str | None]:
    is_symbol, is_params = _SYMBOL_END.search(given), checkpoint.PARAMS_END.search(given)
    ending = is_symbol or is_params
    prefix = given[: ending.start()] if ending else given
    candidates = [given] if is_symbol else [checkpoint.symbol_path(prefix), f"{prefix}.json"]
    symbol_file = next(filter(_is_or_was_there, candidates), None)
    if symbol_file is None:
        raise MissingFileError(
            f"there is no {candidates[0]}; a model is given as PREFIX, PREFIX-symbol.json or "
            "PREFIX-0000.params"
        )
    if is_params and epoch is not None:
        raise ArgumentError("give a file of parameters or --epoch, not both")
    if is_params:
        return symbol_file, given
    if epoch is not None:
        return symbol_file, checkpoint.epoch_path(prefix, epoch)
    saved = checkpoint.epochs(prefix)
    return symbol_file, saved[max(saved)] if saved else None


def _is_or_was_there(path: str) -> bool:
    """Reading a file that an interrupted save has put aside says how to get it back."""
    return os.path.exists(path) or os.path.exists(path + PREVIOUS)


def _data_first(name: str) -> tuple[bool, int]:
    """`export` numbers a block's arguments, and the graph may use them in any order."""
    numbered = re.fullmatch(r"data(\d*)", name)
    return (False, int(numbered[1] or -1)) if numbered else (True, 0)
