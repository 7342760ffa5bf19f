"""The private names in the pickles of release 0.1.0, where no module has them."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

from opgraft._core import device


def _symbol(text: str, is_numpy: bool) -> object:
    from opgraft._interface.symbol import Symbol

    symbol = Symbol()
    symbol.__setstate__((text, is_numpy))
    return symbol


def _network() -> object:
    from opgraft._operators.classic.nn.recurrent import Network

    return Network


def _operator_by_name() -> object:
    from opgraft._graft.python.decorated.decorator import _defined

    return _defined


def _hybrid() -> object:
    from opgraft._transforms.late import LateHybrid

    class Stored(LateHybrid):
        def __setstate__(self, fields: dict[str, Any]) -> None:
            LateHybrid.__init__(self, fields["_cache"].name, fields["_cache"].strict)

    return Stored


def _lock() -> object:
    from opgraft._core.process.locks import Lock

    return Lock


# Each is fetched only when a pickle asks for it, so that `import opgraft` stays quick.
_STORED: dict[str, dict[str, Callable[[], object]]] = {
    "opgraft._frontend.symbol": {"_restored": lambda: _symbol},
    "opgraft._frontend.classic.recurrent": {"Network": _network},
    "opgraft._frontend.python.decorator": {"_defined": _operator_by_name},
    "opgraft._frontend.hybrid": {"Hybrid": _hybrid},
    "opgraft._core.locks": {"Lock": _lock},
}


def _fetch(path: str, name: str) -> object:
    if name not in _STORED[path]:
        raise AttributeError(f"module {path!r} has no attribute {name!r}")
    return _STORED[path][name]()


for _path in _STORED:
    _module = sys.modules.setdefault(_path, ModuleType(_path))
    vars(_module)["__getattr__"] = functools.partial(_fetch, _path)
vars(device)["_restored"] = device.Device
