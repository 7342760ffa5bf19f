"""The import hook that answers for `mxnet` and its submodules with opgraft's own modules."""

from __future__ import annotations

import importlib
import sys
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

import opgraft
from opgraft._arrays.dialect import VERSIONS, get_dialect
from opgraft._core.device import Device
from opgraft._core.errors import ArgumentError, MXNetError
from opgraft._core.process import numpy_release
from opgraft.compat._layout import add_source_files, imitate_mxnet, name_what_is_missing
from opgraft.compat._lost_idioms import explain_when_fatal


class _Root(ModuleType):
    """`mxnet` itself: opgraft's names, under the dialect's version."""

    def __getattr__(self, name: str) -> Any:
        if name == "__version__":
            return VERSIONS[get_dialect()]
        try:
            found = getattr(opgraft, name)
        except AttributeError:
            raise AttributeError(f"opgraft does not provide mxnet.{name}") from None
        if isinstance(found, ModuleType):
            vars(self)[name] = name_what_is_missing(found)
        return found

    def __dir__(self) -> list[str]:
        return dir(opgraft)


class _Redirect(MetaPathFinder, Loader):
    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name == "mxnet":
            return ModuleSpec(name, self, origin=opgraft.__file__, is_package=True)
        if not name.startswith("mxnet."):
            return None
        module = _counterpart(name)
        if module is None:
            raise ModuleNotFoundError(f"opgraft does not provide {name}", name=name)
        return ModuleSpec(name, self, loader_state=module)

    def create_module(self, spec: ModuleSpec) -> ModuleType | None:
        return _Root(spec.name, opgraft.__doc__) if spec.name == "mxnet" else None

    def exec_module(self, module: ModuleType) -> None:
        # An import gives what `sys.modules` holds afterwards. Putting opgraft's module there,
        # and not making it in `create_module`, leaves its name and spec alone.
        assert module.__spec__ is not None
        if isinstance(module, _Root):
            _do_as_importing_mxnet_does()
        else:
            counterpart = sys.modules[module.__name__] = module.__spec__.loader_state
            vars(counterpart).setdefault("__path__", [])  # MXNet's may have been a package.
            add_source_files(name_what_is_missing(counterpart))


def _do_as_importing_mxnet_does() -> None:
    imitate_mxnet()
    # GluonTS writes this class's name to its files, and reads back only MXNet's.
    Device.__module__, Device.__qualname__ = "mxnet.context", "Context"
    explain_when_fatal()
    if numpy_release.RELEASE >= (2, 4):
        # Imported here, since a redirected process that never imports mxnet needs no arrays.
        from opgraft.compat._columns import let_asnumpy_convert

        let_asnumpy_convert()


def _counterpart(name: str) -> ModuleType | None:
    parent_name, _, child = name.rpartition(".")
    parent = importlib.import_module(parent_name)
    found = getattr(parent, child, None)
    if isinstance(found, ModuleType) and found.__name__.startswith("opgraft."):
        return found
    return _imported(f"{'opgraft' if parent_name == 'mxnet' else parent.__name__}.{child}")


def _imported(name: str) -> ModuleType | None:
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if f"{name}.".startswith(f"{error.name}."):
            return None
        raise


_REDIRECT = _Redirect()


def require_no_mxnet() -> None:
    loaded = sys.modules.get("mxnet")
    if loaded is not None and not isinstance(loaded, _Root):
        raise MXNetError("mxnet is imported already; call opgraft.compat.install() before that")


def redirect() -> None:
    if _REDIRECT not in sys.meta_path:
        sys.meta_path.insert(0, _REDIRECT)


def take_over(package: ModuleType) -> None:
    """It stays the same object, which another thread's `import mxnet` may be holding already."""
    if package.__name__ != "mxnet":
        raise ArgumentError(f"only a package named mxnet can stand in, not {package.__name__}")
    package.__class__ = _Root
    redirect()
    _do_as_importing_mxnet_does()
