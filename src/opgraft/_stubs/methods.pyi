# Written by tests/stubs from the table of operators. Do not edit.
# fmt: off
# ruff: noqa
from collections.abc import Sequence
from typing import Any, Self
from opgraft._interface.methods import ArrayOrSymbol
from opgraft._stubs.likes import ArrayLike, DTypeLike, Flag, Int, Ints, Out, Real

class NumpyOperators(ArrayOrSymbol):
    # Unlike its base it lists every method, so that a misspelling is an error.
    __getattr__: None  # type: ignore[assignment, misc]
    def all(self, axis: Ints | None = None, *args: Any, keepdims: Flag = False, **kwargs: Any) -> Self:
        """Whether every value is true."""
    def any(self, axis: Ints | None = None, *args: Any, keepdims: Flag = False, **kwargs: Any) -> Self:
        """Whether any value is true."""
    def argmax(self, axis: Int | None = None, *args: Any, keepdims: Flag = False, **kwargs: Any) -> Self:
        """The position of the first largest value."""
    def argmin(self, axis: Int | None = None, *args: Any, keepdims: Flag = False, **kwargs: Any) -> Self:
        """The position of the first smallest value."""
    def argpartition(self, *args: Any, **kwargs: Any) -> Self: ...
    def argsort(self, *args: Any, axis: Int | None = -1, kind: Any = None, stable: Any = None, descending: Flag = False, **kwargs: Any) -> Self:
        """The positions that would sort `a`. Equal values keep their order."""
    def broadcast_to(self, shape: Ints, subok: Flag = False, *args: Any, **kwargs: Any) -> Self:
        """A read-only view that repeats `array` to fill `shape`. A length of -2 keeps its own."""
    def choose(self, *args: Any, **kwargs: Any) -> Self: ...
    def clip(self, a_min: ArrayLike | None = None, a_max: ArrayLike | None = None, *args: Any, min: ArrayLike | None = None, max: ArrayLike | None = None, **kwargs: Any) -> Self:
        """`a` limited to an interval, of which either end may be None."""
    def conjugate(self, *args: Any, dtype: DTypeLike = None, **kwargs: Any) -> Self:
        """`numpy.conjugate` of each element, with float32 as the default."""
    def copy(self, order: str | None = 'K', subok: Flag = False, *args: Any, **kwargs: Any) -> Self:
        """A copy of `a`."""
    def cumprod(self, axis: Int | None = None, dtype: DTypeLike = None, *args: Any, **kwargs: Any) -> Self:
        """The running product along an axis, or of the flattened array."""
    def cumsum(self, axis: Int | None = None, dtype: DTypeLike = None, *args: Any, **kwargs: Any) -> Self:
        """The running sum along an axis, or of the flattened array."""
    def diagonal(self, offset: Int = 0, axis1: Int = 0, axis2: Int = 1, *args: Any, **kwargs: Any) -> Self:
        """A diagonal of the matrices that two axes make, as the last axis."""
    def dot(self, b: ArrayLike, *args: Any, **kwargs: Any) -> Self:
        """The sum over the last axis of `a` and the last but one of `b`."""
    def max(self, axis: Ints | None = None, *args: Any, keepdims: Flag = False, initial: ArrayLike | None = None, where: ArrayLike | None = None, **kwargs: Any) -> Self:
        """The largest value. Equal ones share its gradient."""
    def mean(self, axis: Ints | None = None, dtype: DTypeLike = None, *args: Any, keepdims: Flag = False, where: ArrayLike | None = None, **kwargs: Any) -> Self:
        """The mean over some axes, by default all."""
    def min(self, axis: Ints | None = None, *args: Any, keepdims: Flag = False, initial: ArrayLike | None = None, where: ArrayLike | None = None, **kwargs: Any) -> Self:
        """The smallest value. Equal ones share its gradient."""
    def nonzero(self, *args: Any, **kwargs: Any) -> tuple[Self, ...]:
        """For each axis, the positions of the values that are not zero."""
    def prod(self, axis: Ints | None = None, dtype: DTypeLike = None, *args: Any, keepdims: Flag = False, initial: ArrayLike | None = None, where: ArrayLike | None = None, **kwargs: Any) -> Self:
        """The product over some axes, by default all."""
    def put(self, *args: Any, **kwargs: Any) -> None: ...
    def ravel(self, order: str = 'C', *args: Any, **kwargs: Any) -> Self:
        """The elements as a vector: a view if they are contiguous in that order, or else a copy."""
    def repeat(self, repeats: Ints, axis: Int | None = None, *args: Any, **kwargs: Any) -> Self:
        """Each element repeated along an axis, or along the flattened array."""
    def round(self, decimals: Int = 0, *args: Any, **kwargs: Any) -> Self:
        """`a` rounded to `decimals` places, with halves going to the even neighbour."""
    def searchsorted(self, *args: Any, **kwargs: Any) -> Self: ...
    def squeeze(self, axis: Ints | None = None, *args: Any, **kwargs: Any) -> Self:
        """`a` without the given axes of length 1, by default all of them."""
    def std(self, axis: Ints | None = None, dtype: DTypeLike = None, *args: Any, ddof: Real = 0, keepdims: Flag = False, where: ArrayLike | None = None, mean: ArrayLike | None = None, correction: Real | None = None, **kwargs: Any) -> Self:
        """The standard deviation; see `var`. That of equal values has the gradient 0."""
    def sum(self, axis: Ints | None = None, dtype: DTypeLike = None, *args: Any, keepdims: Flag = False, initial: ArrayLike | None = None, where: ArrayLike | None = None, **kwargs: Any) -> Self:
        """The sum over some axes, by default all."""
    def swapaxes(self, axis1: Int, axis2: Int, *args: Any, **kwargs: Any) -> Self:
        """`a` with two axes exchanged."""
    def take(self, *args: Any, indices: ArrayLike = ..., axis: Int | None = None, mode: str = 'raise', **kwargs: Any) -> Self:
        """The elements at `indices` along an axis, or of the flattened array."""
    def tile(self, reps: Ints, *args: Any, **kwargs: Any) -> Self:
        """`A` repeated as a whole along each axis."""
    def trace(self, *args: Any, offset: Int = 0, axis1: Int = 0, axis2: Int = 1, dtype: DTypeLike = None, **kwargs: Any) -> Self:
        """The sum along a diagonal of the matrices that two axes make."""
    def var(self, axis: Ints | None = None, dtype: DTypeLike = None, *args: Any, ddof: Real = 0, keepdims: Flag = False, where: ArrayLike | None = None, mean: ArrayLike | None = None, correction: Real | None = None, **kwargs: Any) -> Self:
        """The variance, with `ddof` taken from the count that it divides by."""
    def __add__(self, other: object) -> Self: ...
    def __radd__(self, other: object) -> Self: ...
    def __sub__(self, other: object) -> Self: ...
    def __rsub__(self, other: object) -> Self: ...
    def __mul__(self, other: object) -> Self: ...
    def __rmul__(self, other: object) -> Self: ...
    def __truediv__(self, other: object) -> Self: ...
    def __rtruediv__(self, other: object) -> Self: ...
    def __mod__(self, other: object) -> Self: ...
    def __rmod__(self, other: object) -> Self: ...
    def __pow__(self, other: object) -> Self: ...
    def __rpow__(self, other: object) -> Self: ...
    def __floordiv__(self, other: object) -> Self: ...
    def __rfloordiv__(self, other: object) -> Self: ...
    def __matmul__(self, other: object) -> Self: ...
    def __rmatmul__(self, other: object) -> Self: ...
    def __and__(self, other: object) -> Self: ...
    def __rand__(self, other: object) -> Self: ...
    def __or__(self, other: object) -> Self: ...
    def __ror__(self, other: object) -> Self: ...
    def __xor__(self, other: object) -> Self: ...
    def __rxor__(self, other: object) -> Self: ...
    def __lshift__(self, other: object) -> Self: ...
    def __rlshift__(self, other: object) -> Self: ...
    def __rshift__(self, other: object) -> Self: ...
    def __rrshift__(self, other: object) -> Self: ...
    def __eq__(self, other: object) -> Self: ...  # type: ignore[override]
    def __ne__(self, other: object) -> Self: ...  # type: ignore[override]
    def __lt__(self, other: object) -> Self: ...
    def __le__(self, other: object) -> Self: ...
    def __gt__(self, other: object) -> Self: ...
    def __ge__(self, other: object) -> Self: ...

class ClassicOperators(ArrayOrSymbol):
    # Unlike its base it lists every method, so that a misspelling is an error.
    __getattr__: None  # type: ignore[assignment, misc]
    def abs(self, *, out: Out = None, name: str | None = None) -> Self:
        """`abs` of each element."""
    def arccos(self, *, out: Out = None, name: str | None = None) -> Self:
        """`arccos` of each element."""
    def arccosh(self, *, out: Out = None, name: str | None = None) -> Self:
        """`arccosh` of each element."""
    def arcsin(self, *, out: Out = None, name: str | None = None) -> Self:
        """`arcsin` of each element."""
    def arcsinh(self, *, out: Out = None, name: str | None = None) -> Self:
        """`arcsinh` of each element."""
    def arctan(self, *, out: Out = None, name: str | None = None) -> Self:
        """`arctan` of each element."""
    def arctanh(self, *, out: Out = None, name: str | None = None) -> Self:
        """`arctanh` of each element."""
    def argmax(self, axis: Int | None = None, keepdims: Flag = False, *, out: Out = None, name: str | None = None) -> Self:
        """The position of the first largest value, in the dtype of `data`."""
    def argmax_channel(self, *, out: Out = None, name: str | None = None) -> Self:
        """`argmax` along axis 1."""
    def argmin(self, axis: Int | None = None, keepdims: Flag = False, *, out: Out = None, name: str | None = None) -> Self:
        """The position of the first smallest value, in the dtype of `data`."""
    def argsort(self, axis: Int | None = -1, is_ascend: Flag = True, dtype: DTypeLike = None, *, out: Out = None, name: str | None = None) -> Self:
        """The positions that would sort `data`, by default as float32 if that holds them all."""
    def broadcast_axes(self, axis: Ints | None = (), size: Ints = (), *, out: Out = None, name: str | None = None) -> Self:
        """`data` with some axes of length 1 grown to the given sizes."""
    def broadcast_like(self, rhs: ArrayLike, lhs_axes: Ints | None = None, rhs_axes: Ints | None = None, *, out: Out = None, name: str | None = None) -> Self:
        """`lhs` repeated to the shape of `rhs`, or some of its axes to the lengths of some of those."""
    def broadcast_to(self, shape: Ints, *, out: Out = None, name: str | None = None) -> Self:
        """`data` repeated to fill `shape`, in which 0 keeps a length. In NumPy mode it empties a 1."""
    def cbrt(self, *, out: Out = None, name: str | None = None) -> Self:
        """`cbrt` of each element."""
    def ceil(self, *, out: Out = None, name: str | None = None) -> Self:
        """`ceil` of each element."""
    def clip(self, a_min: Real, a_max: Real, *, out: Out = None, name: str | None = None) -> Self:
        """`data` limited to an interval."""
    def cos(self, *, out: Out = None, name: str | None = None) -> Self:
        """`cos` of each element."""
    def cosh(self, *, out: Out = None, name: str | None = None) -> Self:
        """`cosh` of each element."""
    def degrees(self, *, out: Out = None, name: str | None = None) -> Self:
        """`degrees` of each element."""
    def depth_to_space(self, block_size: Int, *, out: Out = None, name: str | None = None) -> Self:
        """Channels moved into square blocks of pixels."""
    def diag(self, k: Int = 0, axis1: Int = 0, axis2: Int = 1, *, out: Out = None, name: str | None = None) -> Self:
        """The `k`th diagonal of two axes, as the last axis; or a matrix with a vector on it."""
    def exp(self, *, out: Out = None, name: str | None = None) -> Self:
        """`exp` of each element."""
    def expm1(self, *, out: Out = None, name: str | None = None) -> Self:
        """`expm1` of each element."""
    def fix(self, *, out: Out = None, name: str | None = None) -> Self:
        """`fix` of each element."""
    def flip(self, axis: Ints | None, *, out: Out = None, name: str | None = None) -> Self:
        """`data` reversed along one axis or several."""
    def floor(self, *, out: Out = None, name: str | None = None) -> Self:
        """`floor` of each element."""
    def log(self, *, out: Out = None, name: str | None = None) -> Self:
        """`log` of each element."""
    def log10(self, *, out: Out = None, name: str | None = None) -> Self:
        """`log10` of each element."""
    def log1p(self, *, out: Out = None, name: str | None = None) -> Self:
        """`log1p` of each element."""
    def log2(self, *, out: Out = None, name: str | None = None) -> Self:
        """`log2` of each element."""
    def log_sigmoid(self, *, out: Out = None, name: str | None = None) -> Self:
        """The logarithm of the sigmoid of each element."""
    def log_softmax(self, axis: Int = -1, temperature: Real | None = None, dtype: DTypeLike = None, use_length: Flag = False, length: ArrayLike | None = None, *, out: Out = None, name: str | None = None) -> Self:
        """The log_softmax along `axis`; with `length`, of only so many leading elements."""
    def max(self, axis: Ints | None = None, keepdims: Flag = False, exclude: Flag = False, *, out: Out = None, name: str | None = None) -> Self:
        """The max over `axis`, or with `exclude` over all other axes."""
    def mean(self, axis: Ints | None = None, keepdims: Flag = False, exclude: Flag = False, *, out: Out = None, name: str | None = None) -> Self:
        """The mean over `axis`, or with `exclude` over all other axes."""
    def min(self, axis: Ints | None = None, keepdims: Flag = False, exclude: Flag = False, *, out: Out = None, name: str | None = None) -> Self:
        """The min over `axis`, or with `exclude` over all other axes."""
    def mish(self, *, out: Out = None, name: str | None = None) -> Self:
        """`data * tanh(softplus(data))`."""
    def nanprod(self, axis: Ints | None = None, keepdims: Flag = False, exclude: Flag = False, *, out: Out = None, name: str | None = None) -> Self:
        """The nanprod over `axis`, or with `exclude` over all other axes."""
    def nansum(self, axis: Ints | None = None, keepdims: Flag = False, exclude: Flag = False, *, out: Out = None, name: str | None = None) -> Self:
        """The nansum over `axis`, or with `exclude` over all other axes."""
    def norm(self, ord: Int = 2, axis: Ints | None = None, out_dtype: DTypeLike = None, keepdims: Flag = False, *, out: Out = None, name: str | None = None) -> Self:
        """The L1 or L2 norm of the elements along `axis`, by default of all."""
    def one_hot(self, depth: Int, on_value: Real = 1.0, off_value: Real = 0.0, dtype: DTypeLike = None, *, out: Out = None, name: str | None = None) -> Self:
        """A new last axis of length `depth`, with `on_value` at each index that lies inside it."""
    def ones_like(self, *, dtype: DTypeLike = None, out: Out = None, name: str | None = None) -> Self:
        """Ones with the shape of `data`, and by default its dtype."""
    def pad(self, mode: str, pad_width: Sequence[Int], constant_value: Real = 0.0, *, out: Out = None, name: str | None = None) -> Self:
        """`data` with "constant", "edge" or "reflect" margins, before and after each axis in turn."""
    def pick(self, index: ArrayLike, axis: Int | None = -1, keepdims: Flag = False, mode: str = 'clip', *, out: Out = None, name: str | None = None) -> Self:
        """One element from each line along `axis`. An index outside it is clipped or wrapped."""
    def prod(self, axis: Ints | None = None, keepdims: Flag = False, exclude: Flag = False, *, out: Out = None, name: str | None = None) -> Self:
        """The prod over `axis`, or with `exclude` over all other axes."""
    def radians(self, *, out: Out = None, name: str | None = None) -> Self:
        """`radians` of each element."""
    def rcbrt(self, *, out: Out = None, name: str | None = None) -> Self:
        """`rcbrt` of each element."""
    def reciprocal(self, *, out: Out = None, name: str | None = None) -> Self:
        """`reciprocal` of each element."""
    def relu(self, *, out: Out = None, name: str | None = None) -> Self:
        """`relu` of each element."""
    def repeat(self, repeats: Int, axis: Int | None = None, *, out: Out = None, name: str | None = None) -> Self:
        """Each element repeated along an axis, or along the flattened array."""
    def reshape_like(self, rhs: ArrayLike, lhs_begin: Int | None = None, lhs_end: Int | None = None, rhs_begin: Int | None = None, rhs_end: Int | None = None, *, out: Out = None, name: str | None = None) -> Self:
        """`lhs` in the shape of `rhs`, or with one range of its axes replaced by a range of those."""
    def rint(self, *, out: Out = None, name: str | None = None) -> Self:
        """`rint` of each element."""
    def round(self, *, out: Out = None, name: str | None = None) -> Self:
        """`round` of each element."""
    def rsqrt(self, *, out: Out = None, name: str | None = None) -> Self:
        """`rsqrt` of each element."""
    def shape_array(self, *, out: Out = None, name: str | None = None) -> Self:
        """The shape of `data`, as an int64 vector."""
    def sigmoid(self, *, out: Out = None, name: str | None = None) -> Self:
        """`sigmoid` of each element."""
    def sign(self, *, out: Out = None, name: str | None = None) -> Self:
        """`sign` of each element."""
    def sin(self, *, out: Out = None, name: str | None = None) -> Self:
        """`sin` of each element."""
    def sinh(self, *, out: Out = None, name: str | None = None) -> Self:
        """`sinh` of each element."""
    def size_array(self, *, out: Out = None, name: str | None = None) -> Self:
        """The number of elements, as an int64 vector of one."""
    def slice(self, begin: Int | Sequence[Int | None] | None, end: Int | Sequence[Int | None] | None, step: Int | Sequence[Int | None] | None = None, *, out: Out = None, name: str | None = None) -> Self:
        """`data[begin[0]:end[0]:step[0], ...]` over the leading axes."""
    def slice_axis(self, axis: Int, begin: Int, end: Int | None = None, *, out: Out = None, name: str | None = None) -> Self:
        """The range from `begin` to `end` of one axis, which it must lie inside."""
    def slice_like(self, shape_like: ArrayLike, axes: Ints | None = (), *, out: Out = None, name: str | None = None) -> Self:
        """The start of `data`, as long as `shape_like` on the given axes, by default all."""
    def softmax(self, length: ArrayLike | None = None, axis: Int = -1, temperature: Real | None = None, dtype: DTypeLike = None, use_length: Flag = False, *, out: Out = None, name: str | None = None) -> Self:
        """The softmax along `axis`; with `length`, of only so many leading elements."""
    def softmin(self, axis: Int = -1, temperature: Real | None = None, dtype: DTypeLike = None, use_length: Flag = False, length: ArrayLike | None = None, *, out: Out = None, name: str | None = None) -> Self:
        """The softmin along `axis`; with `length`, of only so many leading elements."""
    def sort(self, axis: Int | None = -1, is_ascend: Flag = True, *, out: Out = None, name: str | None = None) -> Self:
        """The values in order along an axis, or of the flattened array."""
    def space_to_depth(self, block_size: Int, *, out: Out = None, name: str | None = None) -> Self:
        """Square blocks of pixels moved into channels; the inverse of `depth_to_space`."""
    def split(self, num_outputs: Int, axis: Int = 1, squeeze_axis: Flag = False, *, out: Out = None, name: str | None = None) -> Any:
        """`data` cut into equal pieces along `axis`, which `squeeze_axis` then removes."""
    def split_v2(self, indices_or_sections: Ints, axis: Int = 0, squeeze_axis: Flag = False, *, out: Out = None, name: str | None = None) -> Any:
        """`ary` cut at the given positions, or into that many equal pieces."""
    def sqrt(self, *, out: Out = None, name: str | None = None) -> Self:
        """`sqrt` of each element."""
    def square(self, *, out: Out = None, name: str | None = None) -> Self:
        """`square` of each element."""
    def sum(self, axis: Ints | None = None, keepdims: Flag = False, exclude: Flag = False, *, out: Out = None, name: str | None = None) -> Self:
        """The sum over `axis`, or with `exclude` over all other axes."""
    def swapaxes(self, dim1: Int = 0, dim2: Int = 0, *, out: Out = None, name: str | None = None) -> Self:
        """`data` with two axes exchanged."""
    def take(self, indices: ArrayLike, axis: Int = 0, mode: str = 'clip', *, out: Out = None, name: str | None = None) -> Self:
        """The slices at `indices` along an axis. One outside it is clipped, wrapped or an error."""
    def tan(self, *, out: Out = None, name: str | None = None) -> Self:
        """`tan` of each element."""
    def tanh(self, *, out: Out = None, name: str | None = None) -> Self:
        """`tanh` of each element."""
    def tile(self, reps: Ints, *, out: Out = None, name: str | None = None) -> Self:
        """`data` repeated as a whole along each axis."""
    def topk(self, axis: Int | None = -1, k: Int = 1, ret_typ: str = 'indices', is_ascend: Flag = False, dtype: DTypeLike = None, *, out: Out = None, name: str | None = None) -> Any:
        """The `k` largest along an axis: their "indices", their "value", "both", or a "mask" of them."""
    def transpose(self, axes: Ints | None = None, *, out: Out = None, name: str | None = None) -> Self:
        """`data` with its axes in the given order, by default reversed."""
    def trunc(self, *, out: Out = None, name: str | None = None) -> Self:
        """`trunc` of each element."""
    def zeros_like(self, *, dtype: DTypeLike = None, out: Out = None, name: str | None = None) -> Self:
        """Zeros with the shape and storage type of `data`, and by default its dtype."""
    def __add__(self, other: object) -> Self: ...
    def __radd__(self, other: object) -> Self: ...
    def __sub__(self, other: object) -> Self: ...
    def __rsub__(self, other: object) -> Self: ...
    def __mul__(self, other: object) -> Self: ...
    def __rmul__(self, other: object) -> Self: ...
    def __truediv__(self, other: object) -> Self: ...
    def __rtruediv__(self, other: object) -> Self: ...
    def __mod__(self, other: object) -> Self: ...
    def __rmod__(self, other: object) -> Self: ...
    def __pow__(self, other: object) -> Self: ...
    def __rpow__(self, other: object) -> Self: ...
    def __eq__(self, other: object) -> Self: ...  # type: ignore[override]
    def __ne__(self, other: object) -> Self: ...  # type: ignore[override]
    def __lt__(self, other: object) -> Self: ...
    def __le__(self, other: object) -> Self: ...
    def __gt__(self, other: object) -> Self: ...
    def __ge__(self, other: object) -> Self: ...
