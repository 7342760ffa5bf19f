"""A tree of layers with their parameters, names and hooks."""

from __future__ import annotations

import re
import textwrap
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any, Self, TypedDict, TypeVar

import numpy
from numpy.typing import ArrayLike, DTypeLike

from opgraft._arrays.dialect import dialect
from opgraft._arrays.files import load_named, save_named, write_named
from opgraft._arrays.handle import Handle, Symbolic
from opgraft._arrays.mode import mode
from opgraft._core.array import Array
from opgraft._core.errors import (
    ArgumentError,
    KindError,
    RequirementError,
    WrongInputError,
    warn_once,
)
from opgraft._core.size import TracedSize, as_plain
from opgraft._core.state import call_traced, changed, followed_member, state
from opgraft._core.types import leaves, map_leaves
from opgraft._formats.checkpoint import replacing_together
from opgraft._formats.files import Path, as_path
from opgraft._formats.text import printable
from opgraft._graph.script import is_same
from opgraft._operators.watcher import watcher
from opgraft._symbol.composition import on_arrays
from opgraft._symbol.naming import NameManager, Prefix, scopes
from opgraft._symbol.watching import Monitor
from opgraft.gluon._parameter import Devices, Init, Parameter
from opgraft.gluon._parameter_dict import ParameterDict
from opgraft.gluon._structure import read_structure, structure_of
from opgraft.gluon._summary import Summary
from opgraft.gluon._weights import load_into, raw_values, without_roles

Result = TypeVar("Result")
OpHook = Callable[[str, str, Any], object]  # Of a result's name, its operator's, and the array.


class BlockOptions(TypedDict, total=False):
    """What every layer hands on to `Block`."""

    prefix: str | None
    params: ParameterDict | None


class _Scope(threading.local):
    block: Block | None = None  # The block whose `name_scope` is open.


_scope = _Scope()


def _is_built_in(cls: type) -> bool:
    """Whether some layer of ours is among its bases, and so may read any of its attributes."""
    ours = (base for base in cls.__mro__ if base.__module__.startswith("opgraft."))
    return any(base.__name__ not in ("Block", "HybridBlock") for base in ours)


class HookHandle:
    """A registered hook. `detach`, or leaving it as a `with` block, removes the hook."""

    __module__ = "opgraft.gluon.utils"

    def __init__(
        self,
        block: Block,
        hooks: dict[HookHandle, Callable[..., object]],
        hook: Callable[..., object],
    ) -> None:
        self._hooks = hooks
        hooks[self] = hook
        block._revise()

    def detach(self) -> None:
        self._hooks.pop(self, None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.detach()


class Block:
    """A layer or a model. Define `forward`; blocks and parameters assigned to it are its own."""

    __module__ = "opgraft.gluon.block"
    _names: NameManager
    _op_hook: tuple[OpHook, bool] | None = None
    _is_layer = True  # It has a row in a summary, as a mere sequence of blocks does not.
    _revision = 0  # Counts the changes that our own code, which is not rewritten, may depend on.
    _assignments = 0  # Counts all changes of attributes.

    def __init__(self, prefix: str | None = None, params: ParameterDict | None = None) -> None:
        parent = _scope.block
        self._is_unprefixed = prefix == ""
        if prefix is None:
            prefix = (parent._names if parent else scopes.names[-1]).get(None, self._alias()) + "_"
        if params is not None:
            self._params = ParameterDict(params.prefix, params)
        elif parent is not None:
            self._params = ParameterDict(parent.params.prefix + prefix, parent.params._shared)
        else:
            self._params = ParameterDict(prefix)
        self._prefix = (parent.prefix if parent else "") + prefix
        self._names = NameManager()
        self._children: dict[str, Block] = {}
        self._reg_params: dict[str, Parameter] = {}
        self._forward_pre_hooks: dict[HookHandle, Callable[..., object]] = {}
        self._forward_hooks: dict[HookHandle, Callable[..., object]] = {}

    def _alias(self) -> str:
        return type(self).__name__.lower()

    @property
    def prefix(self) -> str:
        return self._prefix

    @property
    def name(self) -> str:
        return self.prefix.removesuffix("_")

    @property
    def params(self) -> ParameterDict:
        """Its own parameters, without its children's."""
        return self._params

    @contextmanager
    def name_scope(self) -> Iterator[None]:
        """A scope in which new blocks and symbols have this block's prefix before their names."""
        outer = _scope.block, scopes.names
        try:
            self._open_name_scope()
            yield
        finally:
            _scope.block, scopes.names = outer

    def _call_in_name_scope(self, function: Callable[[], Result]) -> Result:
        """Unlike a `with` statement, this leaves no gap in which Ctrl-C keeps the scope open."""
        outer = _scope.block, scopes.names
        try:
            self._open_name_scope()
            return function()
        finally:
            _scope.block, scopes.names = outer

    def _open_name_scope(self) -> None:
        if not self._is_unprefixed:
            _scope.block, scopes.names = self, [*scopes.names, Prefix(self.prefix)]

    def __setattr__(self, name: str, value: object) -> None:
        if isinstance(value, Block | Parameter) and "_children" not in vars(self):
            raise KindError(
                f"call super().__init__() in {type(self).__name__} before assigning {name}"
            )
        old = vars(self).get(name, self)
        if old is not self and old is not value and isinstance(old, Block | Parameter):
            if not isinstance(value, Block | Parameter | None):
                raise KindError(
                    f"{name} is a {type(old).__name__}, which a {type(value).__name__} cannot "
                    "replace; delete it first, or give a parameter new values with set_data"
                )
            self._disown(name, old, value)
        if isinstance(value, Block):
            self.register_child(value, name)
        elif isinstance(value, Parameter):
            self._reg_params[name] = value
        if old is value and isinstance(value, Handle):  # The second half of `self.total += x`.
            return
        if state.tracer is not None and state.session is None:
            if any(isinstance(leaf, Handle | Symbolic) for leaf in leaves(value)):
                state.tracer.storing(f"self.{name}")
            value = map_leaves(as_plain, value) if TracedSize in map(type, leaves(value)) else value
        is_member = isinstance(value, Block | Parameter) or (
            isinstance(old, Block | Parameter) and old is not self
        )
        if not is_same(old, value) or isinstance(value, list | numpy.ndarray):  # As after `+=`.
            vars(self)["_assignments"] = self._assignments + 1
            if is_member or _is_built_in(type(self)):
                self._revise()
        super().__setattr__(name, value)

    def __delattr__(self, name: str) -> None:
        if isinstance(old := vars(self).get(name), Block | Parameter):
            self._disown(name, old, None)
        super().__delattr__(name)
        self._revise()

    def _disown(self, name: str, old: Block | Parameter, new: object) -> None:
        if isinstance(old, Parameter):
            self.params._params.pop(old._full_name, None)
        # A replacement of the same kind keeps its place in the order.
        members = self._children if isinstance(old, Block) else self._reg_params
        if not isinstance(new, Block if isinstance(old, Block) else Parameter):
            del members[name]

    def _revise(self) -> None:
        vars(self)["_revision"] = self._revision + 1

    def register_child(self, block: Block, name: str | None = None) -> None:
        """Make `block` a child. Assigning it to an attribute does so too."""
        if not isinstance(block, Block):
            raise KindError(f"a child must be a Block, not {type(block).__name__}")
        self._children[str(len(self._children)) if name is None else name] = block
        self._revise()

    def register_forward_pre_hook(self, hook: Callable[[Block, Any], None]) -> HookHandle:
        """Call `hook(block, inputs)` before each call."""
        return HookHandle(self, self._forward_pre_hooks, hook)

    def register_forward_hook(self, hook: Callable[[Block, Any, Any], None]) -> HookHandle:
        """Call `hook(block, inputs, output)` after each call."""
        return HookHandle(self, self._forward_hooks, hook)

    def register_op_hook(self, callback: OpHook | None, monitor_all: bool = False) -> None:
        """Call `callback(name, operator, array)` for each operator's results. None removes it.

        With `monitor_all` it gets their inputs too. Meanwhile the block runs uncompiled.
        """
        self._op_hook = None if callback is None else (callback, monitor_all)
        self._revise()

    def summary(self, *inputs: object) -> None:
        """Call the block, and print each layer's output shapes and number of parameters.

        It must be initialized, and not hybridized.
        """
        table = Summary(inputs)

        def note(block: Block, _inputs: object, output: object) -> None:
            table.add(type(block).__name__, (each for _, each in block._own_params()), output)

        with ExitStack() as hooks, changed(recording=False):
            for block in dict.fromkeys(block for _, block in self._walk()):
                if getattr(block, "_hybrid", None) is not None:
                    raise RequirementError(
                        f"{printable(block.name)} is hybridized; call summary before that"
                    )
                if block._is_layer:
                    hooks.enter_context(block.register_forward_hook(note))
            self(*inputs)
        print(table)

    def apply(self, fn: Callable[[Block], object]) -> Self:
        """Call `fn` on every block in the tree, children first."""
        for child in self._children.values():
            child.apply(fn)
        fn(self)
        return self

    def collect_params(self, select: str | None = None) -> Any:
        """The parameters of the whole tree, or those whose keys match the pattern `select`.

        In dialect 1.9 it is a `ParameterDict` with keys like "dense0_weight", and in 2.0 a dict
        with keys like "0.weight".
        """
        if not dialect.is_2:
            return self._collect_by_name(select)
        by_name = self._collect_by_name()
        placed = set(by_name._by_path.values())
        named = by_name._by_path | {key: p for key, p in by_name.items() if p not in placed}
        return {key: each for key, each in named.items() if re.match(select or "", key)}

    def _collect_by_name(self, select: str | None = None) -> ParameterDict:
        named: dict[str, Parameter] = {}
        seen: set[Parameter] = set()
        for path, block in self._walk():
            block._warn_of_strays()
            for name, parameter in block._own_params():
                if parameter not in seen:
                    seen.add(parameter)
                    named[path + name if name in named else name] = parameter
        found = ParameterDict(self.params.prefix)
        found.update({name: each for name, each in named.items() if re.match(select or "", name)})
        chosen = set(found.values())
        found._by_path = {
            p: each for p, each in self._collect_params_with_prefix().items() if each in chosen
        }
        return found

    def _own_params(self) -> Iterator[tuple[str, Parameter]]:
        """Those from `params.get`, then those that were only assigned, under like names."""
        yield from self.params.items()
        for name, parameter in self._reg_params.items():
            yield self.params.prefix + name, parameter

    def _collect_params_with_prefix(self, prefix: str = "") -> dict[str, Parameter]:
        """The parameters by their attribute paths, such as "features.0.weight"."""
        return {
            f"{path}{name}": parameter
            for path, block in self._walk(prefix and f"{prefix}.")
            for name, parameter in block._by_saved_name().items()
        }

    def _by_saved_name(self) -> dict[str, Parameter]:
        """Its own parameters, by the last part of their paths."""
        return self._reg_params

    def _adapt(self, arrays: dict[str, Array], path: str) -> None:
        """Respell the `arrays` for the block at `path` that another release lays out otherwise."""

    def _walk(self, path: str = "") -> Iterator[tuple[str, Block]]:
        yield path, self
        for name, child in self._children.items():
            yield from child._walk(f"{path}{name}.")

    def _warn_of_strays(self) -> None:
        for name, value in vars(self).copy().items():  # Another thread's call may add one.
            if isinstance(value, list | tuple | dict) and name != "_children":
                blocks = (leaf for leaf in leaves(value) if isinstance(leaf, Block))
                if any(block not in self._children.values() for block in blocks):
                    warn_once(
                        f"{type(self).__name__}.{name} holds blocks that are not children, so "
                        "their parameters are left out; use register_child or a Sequential"
                    )

    def share_parameters(self, shared: ParameterDict | Mapping[str, Parameter] | None) -> Self:
        """Use another block's parameters, given by `collect_params()` or by attribute path."""
        if not isinstance(shared, ParameterDict | Mapping | None):
            raise WrongInputError(f"give the result of collect_params(), not {shared!r}")
        by_path = getattr(shared, "_by_path", None) or dict((shared or {}).items())
        owners = {
            path + saved: (block, name)
            for path, block in self._walk()
            for saved, name in zip(block._by_saved_name(), block._reg_params, strict=True)
        }
        if unknown := by_path.keys() - owners.keys():
            raise ArgumentError(
                f"{type(self).__name__} has no parameter at {', '.join(sorted(unknown))}"
            )
        for path, parameter in by_path.items():
            setattr(*owners[path], parameter)
        return self

    def initialize(
        self,
        init: Init = None,
        ctx: Devices = None,
        verbose: bool = False,
        force_reinit: bool = False,
        *,
        device: Devices = None,
    ) -> None:
        """Initialize the tree's parameters, with `init` unless they have their own initializer."""
        self._collect_by_name().initialize(init, ctx or device, verbose, force_reinit)

    def save_parameters(self, filename: Path, deduplicate: bool = False) -> None:
        """Write the parameters' values under their attribute paths, such as "body.0.weight".

        With `deduplicate`, a shared parameter is written under its first path only.
        """
        named = self._collect_params_with_prefix()
        if deduplicate:
            firsts = {each: path for path, each in reversed(named.items())}
            named = {path: each for path, each in named.items() if firsts[each] == path}
        save_named(filename, raw_values(named), mode.shape)

    def load_parameters(
        self,
        filename: Path,
        ctx: Devices = None,
        allow_missing: bool = False,
        ignore_extra: bool = False,
        cast_dtype: bool = False,
        dtype_source: str = "current",
        *,
        device: Devices = None,
    ) -> None:
        """`load_dict`, from a file of `save_parameters`, `ParameterDict.save` or `export`."""
        arrays, origin = self._adapted(load_named(filename)), as_path(filename)
        flags = allow_missing, ignore_extra, cast_dtype, dtype_source
        load_into(self._named_like(arrays), arrays, origin, ctx or device, *flags)

    def save(self, prefix: Path) -> None:
        """Write the parameters to `PREFIX-model.params`, and the tree to `PREFIX-model.json`."""
        values = raw_values(self._collect_params_with_prefix())
        structure = {f"{as_path(prefix)}-model.json": structure_of(self)}
        with replacing_together(f"{as_path(prefix)}-model.params", structure) as file:
            write_named(file, values, mode.shape)

    def load(self, prefix: Path) -> None:
        """Read what `save` wrote for a model built in the same order, and hybridize as it was.

        The children may have other names than they had then.
        """
        blocks = read_structure(self, f"{as_path(prefix)}-model.json")
        saved = without_roles(load_named(origin := f"{as_path(prefix)}-model.params"))
        named: dict[str, Parameter] = {}
        for block, path, _ in blocks:
            block._adapt(saved, path)
            named |= {path + name: each for name, each in block._by_saved_name().items()}
        load_into(named, saved, origin, None, False, False, True, "saved")
        for block, _, was_hybridized in blocks:
            if was_hybridized:
                block.hybridize()

    def save_params(self, filename: Path) -> None:
        """The older way to save: under the parameters' names, less this block's prefix."""
        self._collect_by_name().save(filename, strip_prefix=self.prefix)

    load_params = load_parameters

    def load_dict(
        self,
        param_dict: Mapping[str, ArrayLike],
        ctx: Devices = None,
        allow_missing: bool = False,
        ignore_extra: bool = False,
        cast_dtype: bool = False,
        dtype_source: str = "current",
        *,
        device: Devices = None,
    ) -> None:
        """Take arrays by attribute path or by parameter name. An error changes nothing.

        `cast_dtype` allows other dtypes; `dtype_source="saved"` makes the parameters adopt them.
        """
        arrays = self._adapted(param_dict)
        flags = allow_missing, ignore_extra, cast_dtype, dtype_source
        load_into(self._named_like(arrays), arrays, "the dict", ctx or device, *flags)

    def _adapted(self, given: Mapping[str, ArrayLike | Array]) -> dict[str, Array]:
        arrays = without_roles(given)
        for path, block in self._walk():
            block._adapt(arrays, path)
        return arrays

    def _named_like(self, arrays: Mapping[str, object]) -> dict[str, Parameter]:
        """The parameters, under whichever kind of name most of `arrays` have."""
        by_name = dict(self._collect_by_name().items())
        unprefixed = {name.removeprefix(self.prefix): each for name, each in by_name.items()}
        namings = self._collect_params_with_prefix(), by_name, unprefixed
        return max(namings, key=lambda named: len(named.keys() & arrays.keys()))

    def hybridize(self, active: bool = True, **kwargs: Any) -> None:
        """Hybridize every `HybridBlock` in the tree."""
        for child in self._children.values():
            child.hybridize(active, **kwargs)

    def cast(self, dtype: DTypeLike) -> None:
        """Convert the tree's parameters to `dtype`."""
        for child in self._children.values():
            child.cast(dtype)
        for _, parameter in self._own_params():
            parameter.cast(dtype)

    def zero_grad(self) -> None:
        self._collect_by_name().zero_grad()

    def reset_ctx(self, ctx: Devices = None, *, device: Devices = None) -> None:
        self._collect_by_name().reset_ctx(ctx or device)

    reset_device = reset_ctx

    def setattr(self, name: str, value: object) -> None:
        """Set an attribute, such as `grad_req`, of every parameter in the tree."""
        self._collect_by_name().setattr(name, value)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if state.tracer is not None:
            self._guard()
            if self._forward_pre_hooks or self._forward_hooks:
                state.tracer.abandon(f"{self.name} has a hook")
        for hook in self._forward_pre_hooks.values():
            on_arrays(hook, (self, args), {})
        if self._op_hook is None or watcher():
            output = self._call(args, kwargs)
        else:
            is_numpy = any(x._is_numpy for x in leaves(args) if isinstance(x, Handle))
            output = call_traced(Monitor(*self._op_hook, is_numpy), self._call, args, kwargs)
        for hook in self._forward_hooks.values():
            on_arrays(hook, (self, args, output), {})
        return output

    def _guard(self) -> None:
        """Tie the running trace to this block's attributes as they are now."""
        if state.tracer is not None:
            revision = self._revision
            state.tracer.require(self, lambda: self._revision == revision)

    def _call(self, args: tuple[object, ...], kwargs: dict[str, object]) -> object:
        if scopes.evaluating:  # The caller is a `hybrid_forward`, whose symbols carry arrays.
            return on_arrays(followed_member(self, "forward"), args, kwargs)
        return followed_member(self, "forward")(*args, **kwargs)

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """Compute the output. Call the block itself rather than this, so that hooks run."""
        raise NotImplementedError(f"{type(self).__name__} must define forward")

    def __repr__(self) -> str:
        lines = "".join(f"({name}): {child!r}\n" for name, child in self._children.items())
        return f"{type(self).__name__}(\n{textwrap.indent(lines, '  ')})"
