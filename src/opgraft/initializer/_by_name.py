"""Initializers that hand each parameter to another, by its whole name."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from opgraft._arrays import files as array_file
from opgraft._core.errors import ArgumentError, RequirementError
from opgraft._formats.files import Path
from opgraft._interface.base_array import BaseArray
from opgraft.initializer._base import InitDesc, Initializer, InitializerLike, create


class _ByName(Initializer):
    """Chooses what to do by a parameter's whole name."""

    def _delegate(self, chosen: InitializerLike, desc: str, arr: BaseArray) -> None:
        attrs, chosen = getattr(desc, "attrs", {}), create(chosen)
        if attrs.get("__init__") is self:
            attrs = {**attrs, "__init__": chosen}
        chosen(InitDesc(desc, attrs, chosen), arr)

    def _init_weight(self, name: str, arr: BaseArray) -> None:
        self(name, arr)


class Mixed(_ByName):
    """For each parameter, the initializer of the first regular expression to match its name."""

    def __init__(self, patterns: Sequence[str], initializers: Sequence[InitializerLike]) -> None:
        if len(patterns) != len(initializers):
            raise RequirementError("there must be one initializer for each pattern")
        super().__init__()
        self.map = list(zip(map(re.compile, patterns), initializers, strict=True))

    def __call__(self, desc: str, arr: BaseArray) -> None:
        chosen = next((each for pattern, each in self.map if pattern.match(desc)), None)
        if chosen is None:
            raise ArgumentError(f"no pattern matches {desc!r}; end the patterns with '.*'")
        self._delegate(chosen, desc, arr)


class Load(_ByName):
    """Values by name from a dictionary or an array file, and `default_init` for the others."""

    def __init__(
        self,
        param: Path | Mapping[str, BaseArray],
        default_init: InitializerLike | None = None,
        verbose: bool = False,
    ) -> None:
        super().__init__()
        arrays = param if isinstance(param, Mapping) else array_file.load(param)
        if not isinstance(arrays, Mapping):
            raise ArgumentError("the file must hold arrays by name, not a list of them")
        self.param = {re.sub("^(arg|aux):", "", name): each for name, each in arrays.items()}
        self.default_init, self.verbose = default_init, verbose

    def __call__(self, desc: str, arr: BaseArray) -> None:
        if desc in self.param:
            if self.param[desc].shape != arr.shape:
                raise RequirementError(
                    f"{desc} has shape {arr.shape}, and the stored one {self.param[desc].shape}"
                )
            arr[...] = self.param[desc]
        elif self.default_init is None:
            raise RequirementError(f"there is no stored value for {desc}; give a default_init")
        else:
            self._delegate(self.default_init, desc, arr)
        if self.verbose:
            source = "its stored value" if desc in self.param else "the default"
            import logging  # It takes long to load, and is seldom needed.

            logging.getLogger(__package__).info("Initialized %s with %s", desc, source)
