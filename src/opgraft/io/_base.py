"""Batches, their descriptions, and the base of all iterators over them."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol, Self

import numpy
from numpy.typing import ArrayLike, DTypeLike

from opgraft._core.errors import KindError
from opgraft._core.types import Shape
from opgraft._interface.base_array import BaseArray


class _NamedShape(NamedTuple):
    name: str
    shape: Shape


class DataDesc(_NamedShape):
    """The pair of an input's name and shape, which also carries its dtype and layout."""

    dtype: DTypeLike
    layout: str | None

    def __new__(
        cls, name: str, shape: Shape, dtype: DTypeLike = numpy.float32, layout: str | None = "NCHW"
    ) -> Self:
        desc = super().__new__(cls, name, shape)
        desc.dtype, desc.layout = dtype, layout
        return desc

    def __repr__(self) -> str:
        return f"DataDesc[{self.name},{self.shape},{self.dtype},{self.layout}]"

    @staticmethod
    def get_batch_axis(layout: str | None) -> int:
        """Where "N" is in a layout; -1 if it has none, so that every device gets the whole."""
        return 0 if layout is None else layout.find("N")

    @staticmethod
    def get_list(
        shapes: Iterable[tuple[str, Shape]], types: Iterable[tuple[str, DTypeLike]] | None
    ) -> list[DataDesc]:
        """Descriptions from pairs of name and shape, and pairs of name and dtype."""
        dtypes = dict(types or ())
        return [DataDesc(name, shape, dtypes.get(name, numpy.float32)) for name, shape in shapes]


Descs = Sequence[tuple[str, Shape]]  # Each a `DataDesc`, or a plain pair.


class DataBatch:
    """Lists of input and label arrays, whose last `pad` examples only fill the batch."""

    def __init__(
        self,
        data: Sequence[BaseArray] | None,
        label: Sequence[BaseArray] | None = None,
        pad: int | None = None,
        index: ArrayLike | None = None,
        bucket_key: Hashable = None,
        provide_data: Descs | None = None,
        provide_label: Descs | None = None,
    ) -> None:
        for what, arrays in ("data", data), ("label", label):
            if not isinstance(arrays, list | tuple | None):
                raise KindError(f"a batch's {what} is a list of arrays, as in {what}=[array]")
        self.data: Any = data
        self.label: Any = label
        self.pad, self.index, self.bucket_key = pad, index, bucket_key
        self.provide_data, self.provide_label = provide_data, provide_label

    def __str__(self) -> str:
        data, label = ([x.shape for x in xs] if xs else None for xs in (self.data, self.label))
        return f"{type(self).__name__}: data shapes: {data} label shapes: {label}"


class Batches(Protocol):
    """What training needs of an iterator, which need not be a `DataIter`."""

    @property
    def batch_size(self) -> int: ...
    @property
    def provide_data(self) -> Descs: ...
    @property
    def provide_label(self) -> Descs | None: ...
    def __iter__(self) -> Iterator[DataBatch]: ...
    def __next__(self) -> DataBatch: ...
    def next(self) -> DataBatch: ...
    def reset(self) -> None: ...


class DataIter:
    """The base of all iterators. A subclass defines `next`, or `iter_next` and the getters."""

    def __init__(self, batch_size: int = 0) -> None:
        self.batch_size = batch_size

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> DataBatch:
        return self.next()

    def reset(self) -> None:
        """Go back to the start."""

    def next(self) -> DataBatch:
        if not self.iter_next():
            raise StopIteration
        return DataBatch(self.getdata(), self.getlabel(), self.getpad(), self.getindex())

    def iter_next(self) -> bool:
        """Move to the next batch, and say whether there is one."""
        return False

    def getdata(self) -> Any:
        """The inputs of the current batch."""

    def getlabel(self) -> Any:
        """The labels of the current batch."""

    def getindex(self) -> ArrayLike | None:
        """The numbers of the current batch's examples, if they have any."""
        return None

    def getpad(self) -> int | None:
        """How many examples at the end of the current batch only fill it."""
        return None


class BatchIter(DataIter):
    """An iterator whose `iter_next` makes a whole batch, as `current_batch`."""

    current_batch: Any = None

    def next(self) -> DataBatch:
        if not self.iter_next():
            raise StopIteration
        return self.current_batch

    def getdata(self) -> Any:
        return self.current_batch.data

    def getlabel(self) -> Any:
        return self.current_batch.label

    def getindex(self) -> ArrayLike | None:
        return self.current_batch.index

    def getpad(self) -> int | None:
        return self.current_batch.pad
