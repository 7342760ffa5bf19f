"""The public classes of sparse array."""

from __future__ import annotations

from typing import Any, Self

import numpy

from opgraft._arrays.handle import ARRAY_CLASSES, wrap
from opgraft._arrays.likes import ArrayLike, ShapeLike
from opgraft._arrays.mode import mode
from opgraft._arrays.promotion import as_array, is_scalar
from opgraft._core.device_data import unwrapped
from opgraft._core.errors import OutOfRangeError
from opgraft._core.sparse import FORMATS, Fault, widened
from opgraft._core.write import write
from opgraft._interface.arrays import NDArray
from opgraft._interface.base_array import BaseArray
from opgraft._operators.classic.sparse import stored_zeros
from opgraft._operators.lookup import function_at

INDEX_PARTS = {"csr": ("indptr", "indices"), "row_sparse": ("indices",)}  # In MXNet's order.


class BaseSparseNDArray(NDArray):
    """An array that stores only some of its elements. The others are zero."""

    __slots__ = ()
    __module__ = "opgraft.ndarray.sparse"

    @property
    def _is_numpy(self) -> bool:  # type: ignore[override]
        """One class serves both front ends, so NumPy mode picks that of dense results."""
        return mode.array

    @property
    def data(self) -> BaseArray:
        """A copy of the stored values."""
        return self._part("data")

    @property
    def indices(self) -> BaseArray:
        """A copy of the stored values' columns (CSR) or rows (row-sparse), as int64."""
        return self._part("indices")

    def _part(self, name: str) -> BaseArray:
        data = unwrapped(self._array.data)
        if getattr(data, "fault", None) is None or data.fault.is_repaired:
            return _part(self, name)
        # No op accepts a malformed array, but its owner must be able to see what is wrong.
        return wrap(as_array(getattr(data, "values" if name == "data" else name)))

    def _data(self) -> BaseArray:
        return self.data

    def _aux_data(self, position: int) -> BaseArray:
        return self._part(INDEX_PARTS[self.stype][position])

    def _aux_type(self, position: int) -> type[numpy.int64]:
        return self._aux_types[position]

    @property
    def _aux_types(self) -> list[type[numpy.int64]]:
        return [numpy.int64] * self._num_aux

    @property
    def _num_aux(self) -> int:
        return len(INDEX_PARTS[self.stype])

    def check_format(self, full_check: bool = True) -> None:
        """Raise an error if the parts that this array was built from were malformed."""
        self._array.read("check_format()").check()

    def reshape(
        self, *lengths: ShapeLike, shape: ShapeLike | None = None, reverse: bool = False
    ) -> NDArray:
        """A dense copy in another shape."""
        return NDArray._of(self.tostype("default")._array).reshape(
            *lengths, shape=shape, reverse=reverse
        )

    def __getitem__(self, key: object) -> Any:
        is_whole = isinstance(key, slice) and key == slice(None)
        return self if is_whole else super().__getitem__(key)

    def __setitem__(self, key: object, value: ArrayLike) -> None:
        is_whole = key is Ellipsis or (isinstance(key, slice) and key == slice(None))
        if is_whole and is_scalar(value) and value == 0:
            array = self._array
            write(array, stored_zeros(array.stype, array.shape, array.dtype))
        else:
            super().__setitem__(key, value)

    def __getstate__(self) -> dict[str, Any]:
        """With its parts as plain data, since their classes are private."""
        stored = super().__getstate__()
        data = stored.pop("data")
        fault = data.fault and tuple(data.fault)
        return {**stored, "sparse": (data.stype, data.shape, data.parts, fault)}

    def __setstate__(self, stored: dict[str, Any]) -> None:
        if "sparse" in stored:  # Release 0.1.0 stored the data as it is.
            stype, shape, parts, fault = stored["sparse"]
            data = FORMATS[stype](shape, *parts)._with_fault(fault and Fault(*fault))
            stored = {**stored, "data": data}
        super().__setstate__(stored)

    def __repr__(self) -> str:
        shape = "x".join(map(str, self._array.actual_shape))
        return f"\n<{type(self).__name__} {shape} @{self.device}>"


class CSRNDArray(BaseSparseNDArray):
    """A matrix in compressed sparse row format."""

    __slots__ = ()
    __module__ = "opgraft.ndarray.sparse"

    @property
    def indptr(self) -> BaseArray:
        """A copy of where each row starts in `data` and `indices`, and where the last one ends."""
        return self._part("indptr")

    def asscipy(self) -> Any:
        """A copy as a `scipy.sparse.csr_matrix`. SciPy has no float16, so that becomes float32."""
        from scipy.sparse import csr_matrix

        data = self._array.read("asscipy()").usable()
        parts = widened(data.values), data.indices, data.indptr
        return csr_matrix(parts, shape=data.shape, copy=True)

    def __getitem__(self, key: object) -> Any:
        """A copy of the selection. As in MXNet, a single row is a matrix of one row."""
        if isinstance(key, int | numpy.integer) and not isinstance(key, bool):
            height = len(self)
            if not -height <= key < height:
                raise OutOfRangeError(f"index {key} is out of bounds for {height} rows")
            key = slice(key % height, key % height + 1)
        return super().__getitem__(key)


class RowSparseNDArray(BaseSparseNDArray):
    """An array that stores only some of its rows, each of them whole."""

    __slots__ = ()
    __module__ = "opgraft.ndarray.sparse"

    def retain(self, indices: ArrayLike, **options: object) -> Self:
        """An array with only those rows whose numbers are among `indices`."""
        return function_at("nd.sparse.retain")(self, indices, **options)


_part = function_at("nd._internal._stored_part")
for _is_numpy in True, False:
    ARRAY_CLASSES[_is_numpy, "csr"] = CSRNDArray
    ARRAY_CLASSES[_is_numpy, "row_sparse"] = RowSparseNDArray
