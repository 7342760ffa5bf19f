"""What operators accept. Numbers are protocols, since scalars and 0-d arrays serve too."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol, SupportsFloat, SupportsIndex, TypeAlias, TypedDict

import numpy
import numpy.typing

from opgraft._arrays.handle import Flat
from opgraft._interface.methods import ArrayOrSymbol

class _HasArray(Protocol):
    def __array__(self) -> Any: ...

Int: TypeAlias = SupportsIndex
Real: TypeAlias = SupportsFloat
Flag: TypeAlias = SupportsIndex | numpy.bool
Ints: TypeAlias = Int | Sequence[Int]
ArrayLike: TypeAlias = ArrayOrSymbol | Flat | _HasArray | complex | Sequence[Any]
DTypeLike: TypeAlias = numpy.typing.DTypeLike | None
Out: TypeAlias = ArrayLike | None

class Naming(TypedDict, total=False):
    """The keywords that every operator of `sym` takes."""

    name: str | None
    attr: Mapping[str, str] | None
    lr_mult: float | str
    wd_mult: float | str
    ctx_group: str
    force_mirroring: bool | str
    mirror_stage: bool | str
    profiler_scope: str
