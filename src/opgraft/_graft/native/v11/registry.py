"""Reading what a library has registered."""

from __future__ import annotations

from collections.abc import Mapping
from ctypes import POINTER, c_char_p, c_int, c_void_p
from typing import Any, NamedTuple

from opgraft._core.errors import ArgumentError, UnsupportedError
from opgraft._graft.native.v11.abi import Library, text

_ABI_VERSION = 11
_MXNET_VERSION = 10901  # The host that a library is told it has.


class Definition(NamedTuple):
    """An operator's functions. Each takes C++ types, so only the library's wrappers may call it."""

    library: Library
    name: str
    is_subgraph: bool
    forward: Mapping[str, int]  # By device type, as are the next two.
    backward: Mapping[str, int]
    create_state: Mapping[str, int]
    parse: int | None
    infer_type: int | None
    infer_stype: int | None
    infer_shape: int | None
    mutate: int | None


def initialize(library: Library) -> None:
    if (version := library.call("_opVersion")) != _ABI_VERSION:
        raise UnsupportedError(
            f"{library.path} was built for version {version} of MXNet's library ABI; rebuild it "
            f"against the header of MXNet 1.9 or 2.0, which is version {_ABI_VERSION}"
        )
    library.require(f"initializing {library.path}", UnsupportedError, "initialize", _MXNET_VERSION)


def definitions(library: Library) -> list[Definition]:
    return [_definition(library, index) for index in range(library.call("_opRegSize"))]


def _definition(library: Library, index: int) -> Definition:
    name, is_subgraph, rules = c_char_p(), c_int(), [c_void_p() for _ in range(5)]
    tables = [(POINTER(c_char_p)(), POINTER(c_void_p)(), c_int()) for _ in range(3)]
    library.call("_opRegGet", index, name, is_subgraph, *(x for t in tables for x in t), *rules)
    fields: list[Any] = [
        *({text(keys[i]): values[i] for i in range(count.value)} for keys, values, count in tables),
        *(rule.value for rule in rules),
    ]
    definition = Definition(library, text(name.value), bool(is_subgraph), *fields)
    _require_complete(definition)
    return definition


def _require_complete(definition: Definition) -> None:
    needed: dict[str, object] = {
        "setForward or setCreateOpState": definition.forward or definition.create_state
    }
    if not definition.is_subgraph:
        needed["setParseAttrs"] = definition.parse
        needed["setInferType"] = definition.infer_type
        needed["setInferShape"] = definition.infer_shape
    if missing := [setter for setter, function in needed.items() if not function]:
        raise ArgumentError(
            f"{definition.library.path} was not loaded, because it registers {definition.name} "
            f"without {', '.join(missing)}"
        )
