"""The bookkeeping that all optimizers share, and running a built-in one as compiled code."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, TypeVar, cast

from opgraft._arrays.dialect import dialect
from opgraft._arrays.handle import wrap
from opgraft._arrays.promotion import filled
from opgraft._core.array import Array
from opgraft._core.errors import ArgumentError, KindError, Method
from opgraft._core.state import changed, is_traced, refuse_unless_rewritten
from opgraft._core.types import FLOAT16, FLOAT32, leaves
from opgraft._interface.base_array import BaseArray
from opgraft._interface.registry import Class, Registry
from opgraft._interface.symbol import Symbol
from opgraft._operators.classic.optimizers.rules import Rule, gradient_numbers, step
from opgraft.lr_scheduler import LRScheduler
from opgraft.optimizer._fused import FusedSteps

Index = int | str  # What an updater knows a weight by.
Default = TypeVar("Default")

_STEPPING = "update", "step", "fused_step"


class Optimizer:
    """The base of all optimizers. A subclass defines `create_state`, and `update` or `step`."""

    __module__ = "opgraft.optimizer"
    _default_rates: ClassVar = 0.01, 0.01  # In MXNet 1.9, and in 2.0.
    _keeps_master_last: ClassVar = False  # Where MXNet 1.9 has it, in a multi-precision state.
    opt_registry: ClassVar[dict[str, type[Optimizer]]]

    def __init__(
        self,
        rescale_grad: float = 1.0,
        param_idx2name: Mapping[Any, str] | None = None,
        wd: float = 0.0,
        clip_gradient: float | None = None,
        learning_rate: float | None = None,
        lr_scheduler: LRScheduler | None = None,
        sym: Symbol | None = None,
        begin_num_update: int = 0,
        multi_precision: bool = False,
        param_dict: Mapping[Any, object] | None = None,
        aggregate_num: int | None = None,
        use_fused_step: bool | None = None,
    ) -> None:
        self.rescale_grad, self.wd, self.clip_gradient = rescale_grad, wd, clip_gradient
        self.lr = self._default_rates[dialect.is_2] if learning_rate is None else learning_rate
        self.lr_scheduler, self.multi_precision = lr_scheduler, multi_precision
        if lr_scheduler is not None and learning_rate is not None:
            lr_scheduler.base_lr = learning_rate
        self.aggregate_num, self.use_fused_step = aggregate_num or 1, bool(use_fused_step)
        self.begin_num_update = self.num_update = begin_num_update
        self.idx2name, self.param_dict = dict(param_idx2name or {}), dict(param_dict or {})
        self._index_update_count: dict[Index, int] = {}
        self.sym_info: tuple[dict[str, dict[str, str]], list[str]] | tuple[()] = (
            () if sym is None else (sym._variable_attrs(), sym.list_arguments())
        )
        self.set_lr_mult({})
        self.set_wd_mult({})

    @staticmethod
    def register(klass: Class) -> Class:
        """Decorate a subclass, so that its name in any case stands for it."""
        return _registry.register(klass)

    @staticmethod
    def create_optimizer(name: str | Optimizer, **kwargs: Any) -> Optimizer:
        """An instance of the registered class `name`."""
        return _registry.create(name, **kwargs)

    @property
    def learning_rate(self) -> float:
        return self.lr if self.lr_scheduler is None else self.lr_scheduler(self.num_update)

    def set_learning_rate(self, lr: float) -> None:
        if self.lr_scheduler is not None:
            raise ArgumentError("the learning rate is set by lr_scheduler; change that instead")
        self.lr = lr

    def set_lr_mult(self, args_lr_mult: Mapping[Any, float]) -> None:
        """Scale the learning rate of some weights, given by name or index."""
        self.lr_mult = {**self._declared("__lr_mult__"), **args_lr_mult}

    def set_wd_mult(self, args_wd_mult: Mapping[Any, float]) -> None:
        """Scale the decay of some weights. Of named ones, only weights and gammas have any."""
        exempt = (
            name for name in self.idx2name.values() if not name.endswith(("_weight", "_gamma"))
        )
        self.wd_mult = {
            **dict.fromkeys(exempt, 0.0),
            **self._declared("__wd_mult__"),
            **args_wd_mult,
        }

    def _declared(self, key: str) -> dict[str, float]:
        """The multipliers that the variables of `sym` have as an attribute."""
        attributes, names = self.sym_info or ({}, ())
        return {n: float(attributes[n][key]) for n in names if key in attributes.get(n, ())}

    def create_state(self, index: Index, weight: BaseArray) -> Any:
        """Whatever `update` keeps for one weight between steps."""

    def update(self, index: Any, weight: Any, grad: Any, state: Any) -> None:
        """Change `weight` and `state` in place. In MXNet 2.0 each argument is a list."""
        lists = _as_lists(index, weight, grad, state)
        (self.fused_step if self.use_fused_step else self.step)(*lists)

    def step(
        self,
        indices: Sequence[Index],
        weights: Sequence[BaseArray],
        grads: Sequence[BaseArray],
        states: Sequence[Any],
    ) -> None:
        """`update`, of lists."""
        raise NotImplementedError(f"{type(self).__name__} must define update or step")

    def fused_step(
        self,
        indices: Sequence[Index],
        weights: Sequence[BaseArray],
        grads: Sequence[BaseArray],
        states: Sequence[Any],
    ) -> None:
        """What takes the place of `step` with `use_fused_step`."""
        self.step(indices, weights, grads, states)

    def create_state_multi_precision(self, index: Index, weight: BaseArray) -> Any:
        """`create_state`; with `multi_precision`, after a float32 copy of a float16 weight."""
        if not self._has_master(weight):
            return self.create_state(index, weight)
        master = weight.astype(FLOAT32)
        return self._in_order((master, self.create_state(index, master)))

    def _in_order(self, pair: Any) -> Any:
        return pair[::-1] if self._keeps_master_last and not dialect.is_2 else pair

    def update_multi_precision(self, index: Any, weight: Any, grad: Any, state: Any) -> None:
        """`update`, for a state from `create_state_multi_precision`."""
        for call in zip(*_as_lists(index, weight, grad, state), strict=True):
            self._update_one(*call)

    def _update_one(self, index: Index, weight: BaseArray, grad: BaseArray, state: object) -> None:
        if not self._has_master(weight):
            self.update(*_as_in_dialect(index, weight, grad, state))
            return
        master, own_state = self._in_order(state)
        self.update(*_as_in_dialect(index, master, grad.astype(FLOAT32), own_state))
        if self._is_lazy_for(grad):
            weight[grad.indices] = master[grad.indices]
        else:
            weight[...] = master

    def _is_lazy_for(self, grad: BaseArray) -> bool:
        """Whether `update` is known to change only the rows that `grad` stores."""
        return False

    def _prepare(
        self,
        indices: Sequence[Index],
        weights: Sequence[BaseArray],
        grads: Sequence[BaseArray],
        states: Sequence[object],
    ) -> Callable[[], None]:
        """A function that updates all these weights, each time that it is called unrecorded."""
        calls = list(zip(indices, weights, grads, states, strict=True))

        def update_each() -> None:
            for call in calls:
                self.update_multi_precision(*_as_in_dialect(*call))

        return update_each

    def _has_master(self, weight: BaseArray) -> bool:
        return self.multi_precision and weight.dtype == FLOAT16

    def _update_count(self, index: Index | Sequence[Index]) -> None:
        refuse_unless_rewritten("it steps an optimizer")
        counts = self._index_update_count
        for each in index if isinstance(index, (list, tuple)) else (index,):
            counts[each] = counts.get(each, self.begin_num_update) + 1
            self.num_update = max(counts[each], self.num_update)

    def _get_lr(self, index: Index) -> float:
        return self.learning_rate * self._multiplier(index, "lr_mult")

    def _get_wd(self, index: Index) -> float:
        return self.wd * self._multiplier(index, "wd_mult")

    def _get_lrs(self, indices: Sequence[Index]) -> list[float]:
        return [self._get_lr(index) for index in indices]

    def _get_wds(self, indices: Sequence[Index]) -> list[float]:
        return [self._get_wd(index) for index in indices]

    def _multiplier(self, index: Index, kind: str) -> float:
        if index in self.param_dict:
            return getattr(self.param_dict[index], kind)
        table = getattr(self, kind)
        return table.get(index, table.get(self.idx2name.get(index), 1.0))

    def __getstate__(self) -> dict[str, object]:
        return {**vars(self), "param_dict": {}}


_NUMBERING = [(name, vars(Optimizer)[name]) for name in ("_update_count", "_get_lr", "_get_wd")]
_registry = Registry(Optimizer)
Optimizer.opt_registry = _registry.classes
register, create = Optimizer.register, Optimizer.create_optimizer


class RuleOptimizer(Optimizer):
    """An optimizer that is a pure function, `_rule`, of a weight, its gradient and its states.

    Its updates are then compiled.
    """

    lazy_update = False  # Whether a row-sparse gradient changes only the rows that it stores.
    _rule: Rule  # See `_operators.classic.optimizers.rules`.
    _state_count: int
    # Where the decay enters, in each dialect. See `gradient_numbers`.
    _decay_in_1_9: ClassVar = "decay"
    _decay_in_2: ClassVar = "decay"
    # Whether `_numbers` changes nothing, and knows a weight only by its count and multipliers.
    _is_impartial: ClassVar = True

    def _numbers(self, index: Index) -> dict[str, float]:
        """The keyword arguments of `_rule` for this step of this weight."""
        return {"lr": self._get_lr(index)}

    def create_state(self, index: Index, weight: BaseArray) -> Any:
        like = weight._array
        zeros = (
            filled(like.shape, 0, like.dtype, like.buffer.device) for _ in range(self._state_count)
        )
        states = tuple(wrap(array, weight._is_numpy) for array in zeros)
        return states if len(states) > 1 else next(iter(states), None)

    def step(
        self,
        indices: Sequence[Index],
        weights: Sequence[BaseArray],
        grads: Sequence[BaseArray],
        states: Sequence[object],
    ) -> None:
        with changed(recording=False):
            for index, weight, grad, state in zip(indices, weights, grads, states, strict=True):
                numbers = self._all_numbers(index)
                step(self._rule, _arrays(weight, grad, state), numbers, lazy=self.lazy_update)

    def _overrides(self, *methods: str) -> bool:
        return any(getattr(type(self), m) is not getattr(RuleOptimizer, m) for m in methods)

    def _treats_weights_alike(self) -> bool:
        """Programs replace these methods in a subclass, on a class, or on the object itself."""
        for name, stock in _NUMBERING:
            if getattr(getattr(self, name), "__func__", None) is not stock:
                return False
        return self._is_impartial

    def _is_lazy_for(self, grad: BaseArray) -> bool:
        return self.lazy_update and grad.stype == "row_sparse" and not self._overrides(*_STEPPING)

    def _all_numbers(self, index: Index) -> dict[str, float]:
        """`_numbers`, and those for preparing the gradient, less any that would do nothing."""
        self._update_count(index)
        decay = self._get_wd(index), self._decay_in_2 if dialect.is_2 else self._decay_in_1_9
        common = gradient_numbers(self.rescale_grad, self.clip_gradient, *decay)
        return {**self._numbers(index), **common}

    def _prepare(
        self,
        indices: Sequence[Index],
        weights: Sequence[BaseArray],
        grads: Sequence[BaseArray],
        states: Sequence[object],
    ) -> Callable[[], None]:
        is_customised = self._overrides("update_multi_precision", *_STEPPING)
        singly, fused, groups = [], [], []
        for index, weight, grad, state in zip(indices, weights, grads, states, strict=True):
            if is_customised or self._has_master(weight) or grad.stype != "default":
                singly.append((index, weight, grad, state))
            else:
                fused.append(index)
                groups.append(_arrays(weight, grad, state))

        steps = None if is_traced() else FusedSteps(self, fused, groups)

        def update_all() -> None:
            for call in singly:
                self.update_multi_precision(*_as_in_dialect(*call))
            if steps is not None:
                steps.run()
                return
            for arrays, numbers in zip(groups, list(map(self._all_numbers, fused)), strict=True):
                step(self._rule, arrays, numbers, lazy=False)  # The outer graph takes it in.

        return update_all


def _arrays(weight: BaseArray, grad: BaseArray, state: object) -> list[Array]:
    return [
        weight._array,
        grad._array,
        *(each._array for each in leaves(state) if each is not None),
    ]


def _as_lists(*call: Any) -> Sequence[Any]:
    """The index, weight, gradient and state of one update or of several, as four lists."""
    return call if isinstance(call[0], list | tuple) else [[each] for each in call]


def _as_in_dialect(*call: Any) -> Sequence[Any]:
    return _as_lists(*call) if dialect.is_2 else call


def by_dialect(given: Default | None, in_1_9: Default, in_2: Default) -> Default:
    """An argument, or its default where the releases of MXNet disagree on that."""
    return given if given is not None else in_2 if dialect.is_2 else in_1_9


def rate_first_in_2(init: Method) -> Method:
    """Decorate a constructor whose first parameter MXNet 2.0 changed to `learning_rate`."""

    @functools.wraps(init)
    def construct(self: Optimizer, *args: object, **kwargs: object) -> None:
        if not (dialect.is_2 and args):
            init(self, *args, **kwargs)
        elif len(args) <= 2:
            init(self, *args[1:], learning_rate=args[0], **kwargs)
        else:
            raise KindError(f"give {type(self).__name__} its arguments by keyword")

    return cast("Method", construct)
