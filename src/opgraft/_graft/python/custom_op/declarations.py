"""Asking a `CustomOpProp` what its operator takes and gives, and checking the answers."""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable, Iterable, Sequence
from operator import eq
from typing import Any, NamedTuple

from opgraft._core.device import Device
from opgraft._core.dim import is_static
from opgraft._core.errors import ArgumentError, KindError
from opgraft._core.process.locks import cached_property
from opgraft._core.types import (
    STYPE_CODES,
    DType,
    Shape,
    Tensor,
    TensorType,
    as_dtype,
)
from opgraft._graft.python.sizes import as_lengths, follow_sizes, has_lengths
from opgraft._graft.python.user_code import call_user, note


class Dependencies(NamedTuple):
    """The positions of the arrays that backward needs."""

    heads: list[int]
    inputs: list[int]
    outputs: list[int]


class Declarations:
    def __init__(self, name: str, prop: Any) -> None:
        self.name, self.prop = name, prop
        self.arguments = list(self._ask("list_arguments"))
        self.outputs = list(self._ask("list_outputs"))
        self.states = list(self._ask("list_auxiliary_states"))
        self._inputs = [*self.arguments, *self.states]
        self.gradients = [f"the gradient of {each}" for each in self.arguments]
        # A prop may keep what inference tells it, so only its latest answer can be used again.
        self._latest: tuple[Any, list[TensorType]] = None, []
        self._state_stypes: list[str] = []
        self._storage: dict[Any, tuple[list[str], list[str]]] = {}

    def result_types(self, given: Sequence[TensorType]) -> list[TensorType] | None:
        """The outputs' types, from those of the arguments and states.

        None if there is a run-time size among them whose number `infer_shape` needs.
        """
        asked, types = self._latest
        if asked == (given := list(given)):
            return types
        if not all(is_static(*each.shape) for each in given):
            return self._infer_for_any_size(given)
        known, shapes = self.shapes([each.shape for each in given[: len(self.arguments)]])
        self._require_kept(
            "infer_shape", [x.shape for x in given], known, self._inputs, has_lengths
        )
        self._latest = given, (types := self._with_shapes(given, shapes))
        return types

    def shapes(self, arguments: Sequence[Shape | None]) -> tuple[list[Shape], list[Shape]]:
        """The shapes of the arguments and states, and those of the outputs."""
        inputs, outputs = self._inferred("infer_shape", [list(shape or ()) for shape in arguments])
        return list(map(as_lengths, inputs)), list(map(as_lengths, outputs))

    def input_dtypes(self, arguments: Sequence[DType | None]) -> list[DType | None]:
        """The dtypes of the arguments and states, from those that are known."""
        given = [None if dtype is None else dtype.type for dtype in arguments]
        known = self._inferred("infer_type", given)[0]
        return [None if dtype is None else as_dtype(dtype) for dtype in known]

    def create_operator(self, device: Device, shapes: list[list[int]], codes: list[Any]) -> Any:
        try:
            operator = self.prop.create_operator(device, [x[:] for x in shapes], codes[:])
        except Exception as error:
            note(error, self.name, self.prop.create_operator)
            raise
        if not hasattr(operator, "forward"):
            raise KindError(
                f"create_operator of {self.name} must return a CustomOp, not {operator!r}"
            )
        operator._op_type = self.name
        return operator

    @cached_property
    def dependencies(self) -> Dependencies:
        inputs, outputs = len(self.arguments), len(self.outputs)
        ids = list(range(inputs + 2 * outputs))
        groups = ids[:outputs], ids[outputs : outputs + inputs], ids[outputs + inputs :]
        needed = set(self._ask("declare_backward_dependency", *map(list, groups)))
        if not needed <= set(ids):
            raise ArgumentError(f"declare_backward_dependency of {self.name} made up an id")
        return Dependencies(*([i for i, each in enumerate(g) if each in needed] for g in groups))

    def backward_storage(self, *groups: Sequence[Tensor]) -> tuple[list[str], list[str]]:
        """The storage types of the output and input gradients, given heads, inputs, outputs."""
        stypes = tuple([tuple([getattr(x, "stype", "default") for x in group]) for group in groups])
        if stypes not in self._storage:
            self._storage[stypes] = self._infer_backward_storage(stypes)
        return self._storage[stypes]

    def _infer_backward_storage(
        self, stypes: Sequence[Sequence[str]]
    ) -> tuple[list[str], list[str]]:
        method = "infer_storage_type_backward"
        asked = [
            [group[i] for i in used] for group, used in zip(stypes, self.dependencies, strict=True)
        ]
        asked += [["undefined"] * len(self.arguments), list(self._state_stypes)]
        answer = _as_lists(self._ask(method, *map(list, asked)))
        if list(map(len, answer)) != list(map(len, asked)):
            raise ArgumentError(
                f"{method} of {self.name} must return five lists like those it gets"
            )
        answer[3] = ["default" if stype == "undefined" else stype for stype in answer[3]]
        self._require_stypes(method, [stype for part in answer for stype in part])
        names = [self.arguments[i] for i in self.dependencies.inputs]
        names += [self.outputs[i] for i in self.dependencies.outputs]
        self._require_kept(method, asked[1] + asked[2], answer[1] + answer[2], names)
        heads = dict(zip(self.dependencies.heads, answer[0], strict=True))
        return [heads.get(i, stype) for i, stype in enumerate(stypes[0])], answer[3]

    def _infer_for_any_size(self, given: Sequence[TensorType]) -> list[TensorType] | None:
        bystander = copy.copy(self)
        bystander.prop = copy.copy(self.prop)  # The real one must not keep a stand-in for a size.
        ask = functools.partial(bystander._inferred, "infer_shape")
        answer = follow_sizes(ask, [list(each.shape) for each in given[: len(self.arguments)]])
        if answer is NotImplemented:
            return None
        return self._with_shapes(given, list(map(as_lengths, answer[1])))

    def _with_shapes(self, given: Sequence[TensorType], shapes: list[Shape]) -> list[TensorType]:
        arguments, names = given[: len(self.arguments)], self._inputs
        self._state_stypes = [each.stype for each in given[len(arguments) :]]
        known, dtypes = self._inferred("infer_type", [each.dtype.type for each in arguments])
        self._require_kept(
            "infer_type", [x.dtype for x in given], list(map(as_dtype, known)), names
        )
        known, stypes = self._inferred("infer_storage_type", [each.stype for each in arguments])
        self._require_stypes("infer_storage_type", stypes)
        self._require_kept("infer_storage_type", [each.stype for each in given], known, names)
        return list(map(TensorType, shapes, map(as_dtype, dtypes), stypes))

    def _inferred(self, method: str, given: list[Any]) -> tuple[list[Any], list[Any]]:
        """What a method says of the arguments and any states, and what of the outputs."""
        answer = _as_lists(self._ask(method, given))
        counts = [len(self.arguments), len(self.outputs), len(self.states)]
        if list(map(len, answer)) not in (counts, counts[:2], [*counts[:2], 0]):
            raise ArgumentError(
                f"{method} of {self.name} must return lists for its {counts[0]} arguments, "
                f"{counts[1]} outputs and {counts[2]} auxiliary states, not {answer}"
            )
        return answer[0] + (answer[2] if len(answer) > 2 else []), answer[1]

    def _require_kept(
        self,
        method: str,
        given: Sequence[Any],
        answer: Sequence[Any],
        names: Sequence[str],
        agree: Callable[[Any, Any], bool] = eq,
    ) -> None:
        for name, actual, claimed in zip(names, given, answer, strict=False):
            if not agree(actual, claimed):
                raise ArgumentError(
                    f"{method} of {self.name} requires {claimed} for {name}, which is {actual}; "
                    "inference cannot change what is already set"
                )

    def _require_stypes(self, method: str, stypes: Sequence[str]) -> None:
        if unknown := [stype for stype in stypes if stype not in STYPE_CODES]:
            raise ArgumentError(
                f"{method} of {self.name} gave {unknown[0]!r}; use one of {list(STYPE_CODES)}"
            )

    def _ask(self, method: str, *args: Any) -> Any:
        return call_user(self.name, getattr(self.prop, method), *args)


def _as_lists(answer: Any) -> list[list[Any]]:
    """No lists at all, if the answer is not a sequence of sequences."""
    is_lists = isinstance(answer, tuple | list) and all(isinstance(x, Iterable) for x in answer)
    return [list(part) for part in answer] if is_lists else []
