# Written by tests/stubs from the table of operators. Do not edit.
# fmt: off
# ruff: noqa
from collections.abc import Sequence
from typing import Any, TypeVar
from opgraft._interface.methods import ArrayOrSymbol
from opgraft._stubs.likes import ArrayLike, DTypeLike, Flag, Int, Ints, Out, Real

_Own = TypeVar("_Own")  # jedi takes `Self` for the class that declares the method.

class NumpyOperators(ArrayOrSymbol):
    # Unlike its base it lists every method, so that a misspelling is an error.
    __getattr__: None  # type: ignore[assignment, misc]
    def all(self: _Own, axis: Ints | None = None, *args: Any, keepdims: Flag = False, **kwargs: Any) -> _Own:
        """Whether every value is true."""
    def any(self: _Own, axis: Ints | None = None, *args: Any, keepdims: Flag = False, **kwargs: Any) -> _Own:
        """Whether any value is true."""
    def argmax(self: _Own, axis: Int | None = None, *args: Any, keepdims: Flag = False, **kwargs: Any) -> _Own:
        """The position of the first largest value."""
    def argmin(self: _Own, axis: Int | None = None, *args: Any, keepdims: Flag = False, **kwargs: Any) -> _Own:
        """The position of the first smallest value."""
    def argpartition(self: _Own, *args: Any, **kwargs: Any) -> _Own: ...
    def argsort(self: _Own, *args: Any, axis: Int | None = -1, kind: Any = None, stable: Any = None, descending: Flag = False, **kwargs: Any) -> _Own:
        """The positions that would sort `a`. Equal values keep their order."""
    def broadcast_to(self: _Own, shape: Ints, subok: Flag = False, *args: Any, **kwargs: Any) -> _Own:
        """A read-only view that repeats `array` to fill `shape`. A length of -2 keeps its own."""
    def choose(self: _Own, *args: Any, **kwargs: Any) -> _Own: ...
    def clip(self: _Own, a_min: ArrayLike | None = None, a_max: ArrayLike | None = None, *args: Any, min: ArrayLike | None = None, max: ArrayLike | None = None, **kwargs: Any) -> _Own:
        """`a` limited to an interval, of which either end may be None."""
    def conjugate(self: _Own, *args: Any, dtype: DTypeLike = None, **kwargs: Any) -> _Own:
        """`numpy.conjugate` of each element, with float32 as the default."""
    def copy(self: _Own, order: str | None = 'K', subok: Flag = False, *args: Any, **kwargs: Any) -> _Own:
        """A copy of `a`."""
    def cumprod(self: _Own, axis: Int | None = None, dtype: DTypeLike = None, *args: Any, **kwargs: Any) -> _Own:
        """The running product along an axis, or of the flattened array."""
    def cumsum(self: _Own, axis: Int | None = None, dtype: DTypeLike = None, *args: Any, **kwargs: Any) -> _Own:
        """The running sum along an axis, or of the flattened array."""
    def diagonal(self: _Own, offset: Int = 0, axis1: Int = 0, axis2: Int = 1, *args: Any, **kwargs: Any) -> _Own:
        """A diagonal of the matrices that two axes make, as the last axis."""
    def dot(self: _Own, b: ArrayLike, *args: Any, **kwargs: Any) -> _Own:
        """The sum over the last axis of `a` and the last but one of `b`."""
    def max(self: _Own, axis: Ints | None = None, *args: Any, keepdims: Flag = False, initial: ArrayLike | None = None, where: ArrayLike | None = None, **kwargs: Any) -> _Own:
        """The largest value. Equal ones share its gradient."""
    def mean(self: _Own, axis: Ints | None = None, dtype: DTypeLike = None, *args: Any, keepdims: Flag = False, where: ArrayLike | None = None, **kwargs: Any) -> _Own:
        """The mean over some axes, by default all."""
    def min(self: _Own, axis: Ints | None = None, *args: Any, keepdims: Flag = False, initial: ArrayLike | None = None, where: ArrayLike | None = None, **kwargs: Any) -> _Own:
        """The smallest value. Equal ones share its gradient."""
    def nonzero(self: _Own, *args: Any, **kwargs: Any) -> tuple[_Own, ...]:
        """For each axis, the positions of the values that are not zero."""
    def prod(self: _Own, axis: Ints | None = None, dtype: DTypeLike = None, *args: Any, keepdims: Flag = False, initial: ArrayLike | None = None, where: ArrayLike | None = None, **kwargs: Any) -> _Own:
        """The product over some axes, by default all."""
    def put(self: _Own, *args: Any, **kwargs: Any) -> None: ...
    def ravel(self: _Own, order: str = 'C', *args: Any, **kwargs: Any) -> _Own:
        """The elements as a vector: a view if they are contiguous in that order, or else a copy."""
    def repeat(self: _Own, repeats: Ints, axis: Int | None = None, *args: Any, **kwargs: Any) -> _Own:
        """Each element repeated along an axis, or along the flattened array."""
    def round(self: _Own, decimals: Int = 0, *args: Any, **kwargs: Any) -> _Own:
        """`a` rounded to `decimals` places, with halves going to the even neighbour."""
    def searchsorted(self: _Own, *args: Any, **kwargs: Any) -> _Own: ...
    def squeeze(self: _Own, axis: Ints | None = None, *args: Any, **kwargs: Any) -> _Own:
        """`a` without the given axes of length 1, by default all of them."""
    def std(self: _Own, axis: Ints | None = None, dtype: DTypeLike = None, *args: Any, ddof: Real = 0, keepdims: Flag = False, where: ArrayLike | None = None, mean: ArrayLike | None = None, correction: Real | None = None, **kwargs: Any) -> _Own:
        """The standard deviation; see `var`. That of equal values has the gradient 0."""
    def sum(self: _Own, axis: Ints | None = None, dtype: DTypeLike = None, *args: Any, keepdims: Flag = False, initial: ArrayLike | None = None, where: ArrayLike | None = None, **kwargs: Any) -> _Own:
        """The sum over some axes, by default all."""
    def swapaxes(self: _Own, axis1: Int, axis2: Int, *args: Any, **kwargs: Any) -> _Own:
        """`a` with two axes exchanged."""
    def take(self: _Own, *args: Any, indices: ArrayLike = ..., axis: Int | None = None, mode: str = 'raise', **kwargs: Any) -> _Own:
        """The elements at `indices` along an axis, or of the flattened array."""
    def tile(self: _Own, reps: Ints, *args: Any, **kwargs: Any) -> _Own:
        """`A` repeated as a whole along each axis."""
    def trace(self: _Own, *args: Any, offset: Int = 0, axis1: Int = 0, axis2: Int = 1, dtype: DTypeLike = None, **kwargs: Any) -> _Own:
        """The sum along a diagonal of the matrices that two axes make."""
    def var(self: _Own, axis: Ints | None = None, dtype: DTypeLike = None, *args: Any, ddof: Real = 0, keepdims: Flag = False, where: ArrayLike | None = None, mean: ArrayLike | None = None, correction: Real | None = None, **kwargs: Any) -> _Own:
        """The variance, with `ddof` taken from the count that it divides by."""
    def __add__(self: _Own, other: object) -> _Own: ...
    def __radd__(self: _Own, other: object) -> _Own: ...
    def __sub__(self: _Own, other: object) -> _Own: ...
    def __rsub__(self: _Own, other: object) -> _Own: ...
    def __mul__(self: _Own, other: object) -> _Own: ...
    def __rmul__(self: _Own, other: object) -> _Own: ...
    def __truediv__(self: _Own, other: object) -> _Own: ...
    def __rtruediv__(self: _Own, other: object) -> _Own: ...
    def __mod__(self: _Own, other: object) -> _Own: ...
    def __rmod__(self: _Own, other: object) -> _Own: ...
    def __pow__(self: _Own, other: object) -> _Own: ...
    def __rpow__(self: _Own, other: object) -> _Own: ...
    def __floordiv__(self: _Own, other: object) -> _Own: ...
    def __rfloordiv__(self: _Own, other: object) -> _Own: ...
    def __matmul__(self: _Own, other: object) -> _Own: ...
    def __rmatmul__(self: _Own, other: object) -> _Own: ...
    def __and__(self: _Own, other: object) -> _Own: ...
    def __rand__(self: _Own, other: object) -> _Own: ...
    def __or__(self: _Own, other: object) -> _Own: ...
    def __ror__(self: _Own, other: object) -> _Own: ...
    def __xor__(self: _Own, other: object) -> _Own: ...
    def __rxor__(self: _Own, other: object) -> _Own: ...
    def __lshift__(self: _Own, other: object) -> _Own: ...
    def __rlshift__(self: _Own, other: object) -> _Own: ...
    def __rshift__(self: _Own, other: object) -> _Own: ...
    def __rrshift__(self: _Own, other: object) -> _Own: ...
    def __eq__(self: _Own, other: object) -> _Own: ...  # type: ignore[override]
    def __ne__(self: _Own, other: object) -> _Own: ...  # type: ignore[override]
    def __lt__(self: _Own, other: object) -> _Own: ...
    def __le__(self: _Own, other: object) -> _Own: ...
    def __gt__(self: _Own, other: object) -> _Own: ...
    def __ge__(self: _Own, other: object) -> _Own: ...

class ClassicOperators(ArrayOrSymbol):
    # Unlike its base it lists every method, so that a misspelling is an error.
    __getattr__: None  # type: ignore[assignment, misc]
    def abs(self: _Own, *, out: Out = None, name: str | None = None) -> _Own:
        """`abs` of each element."""
    def arccos(self: _Own, *, out: Out = None, name: str | None = None) -> _Own:
        """`arccos` of each element."""
    def arccosh(self: _Own, *, out: Out = None, name: str | None = None) -> _Own:
        """`arccosh` of each element."""
    def arcsin(self: _Own, *, out: Out = None, name: str | None = None) -> _Own:
        """`arcsin` of each element."""
    def arcsinh(self: _Own, *, out: Out = None, name: str | None = None) -> _Own:
        """`arcsinh` of each element."""
    def arctan(self: _Own, *, out: Out = None, name: str | None = None) -> _Own:
        """`arctan` of each element."""
    def arctanh(self: _Own, *, out: Out = None, name: str | None = None) -> _Own:
        """`arctanh` of each element."""
    def argmax(self: _Own, axis: Int | None = None, keepdims: Flag = False, *, out: Out = None, name: str | None = None) -> _Own:
        """The position of the first largest value, in the dtype of `data`."""
    def argmax_channel(self: _Own, *, out: Out = None, name: str | None = None) -> _Own:
        """`argmax` along axis 1."""
    def argmin(self: _Own, axis: Int | None = None, keepdims: Flag = False, *, out: Out = None, name: str | None = None) -> _Own:
        """The position of the first smallest value, in the dtype of `data`."""
    def argsort(self: _Own, axis: Int | None = -1, is_ascend: Flag = True, dtype: DTypeLike = None, *, out: Out = None, name: str | None = None) -> _Own:
        """The positions that would sort `data`, by default as float32 if that holds them all."""
    def broadcast_axes(self: _Own, axis: Ints | None = (), size: Ints = (), *, out: Out = None, name: str | None = None) -> _Own:
        """`data` with some axes of length 1 grown to the given sizes."""
    def broadcast_like(self: _Own, rhs: ArrayLike, lhs_axes: Ints | None = None, rhs_axes: Ints | None = None, *, out: Out = None, name: str | None = None) -> _Own:
        """`lhs` repeated to the shape of `rhs`, or some of its axes to the lengths of some of those."""
    def broadcast_to(self: _Own, shape: Ints, *, out: Out = None, name: str | None = None) -> _Own:
        """`data` repeated to fill `shape`, in which 0 keeps a length. In NumPy mode it empties a 1."""
    def cbrt(self: _Own, *, out: Out = None, name: str | None = None) -> _Own:
        """`cbrt` of each element."""
    def ceil(self: _Own, *, out: Out = None, name: str | None = None) -> _Own:
        """`ceil` of each element."""
    def clip(self: _Own, a_min: Real, a_max: Real, *, out: Out = None, name: str | None = None) -> _Own:
        """`data` limited to an interval."""
    def cos(self: _Own, *, out: Out = None, name: str | None = None) -> _Own:
        """`cos` of each element."""
    def cosh(self: _Own, *, out: Out = None, name: str | None = None) -> _Own:
        """`cosh` of each element."""
    def degrees(self: _Own, *, out: Out = None, name: str | None = None) -> _Own:
        """`degrees` of each element."""
    def depth_to_space(self: _Own, block_size: Int, *, out: Out = None, name: str | None = None) -> _Own:
        """Channels moved into square blocks of pixels."""
    def diag(self: _Own, k: Int = 0, axis1: Int = 0, axis2: Int = 1, *, out: Out = None, name: str | None = None) -> _Own:
        """The `k`th diagonal of two axes, as the last axis; or a matrix with a vector on it."""
    def exp(self: _Own, *, out: Out = None, name: str | None = None) -> _Own:
        """`exp` of each element."""
    def expm1(self: _Own, *, out: Out = None, name: str | None = None) -> _Own:
        """`expm1` of each element."""
    def fix(self: _Own, *, out: Out = None, name: str | None = None) -> _Own:
        """`fix` of each element."""
    def flip(self: _Own, axis: Ints | None, *, out: Out = None, name: str | None = None) -> _Own:
        """`data` reversed along one axis or several."""
    def floor(self: _Own, *, out: Out = None, name: str | None = None) -> _Own:
        """`floor` of each element."""
    def log(self: _Own, *, out: Out = None, name: str | None = None) -> _Own:
        """`log` of each element."""
    def log10(self: _Own, *, out: Out = None, name: str | None = None) -> _Own:
        """`log10` of each element."""
    def log1p(self: _Own, *, out: Out = None, name: str | None = None) -> _Own:
        """`log1p` of each element."""
    def log2(self: _Own, *, out: Out = None, name: str | None = None) -> _Own:
        """`log2` of each element."""
    def log_sigmoid(self: _Own, *, out: Out = None, name: str | None = None) -> _Own:
        """The logarithm of the sigmoid of each element."""
    def log_softmax(self: _Own, axis: Int = -1, temperature: Real | None = None, dtype: DTypeLike = None, use_length: Flag = False, length: ArrayLike | None = None, *, out: Out = None, name: str | None = None) -> _Own:
        """The log_softmax along `axis`; with `length`, of only so many leading elements."""
    def max(self: _Own, axis: Ints | None = None, keepdims: Flag = False, exclude: Flag = False, *, out: Out = None, name: str | None = None) -> _Own:
        """The max over `axis`, or with `exclude` over all other axes."""
    def mean(self: _Own, axis: Ints | None = None, keepdims: Flag = False, exclude: Flag = False, *, out: Out = None, name: str | None = None) -> _Own:
        """The mean over `axis`, or with `exclude` over all other axes."""
    def min(self: _Own, axis: Ints | None = None, keepdims: Flag = False, exclude: Flag = False, *, out: Out = None, name: str | None = None) -> _Own:
        """The min over `axis`, or with `exclude` over all other axes."""
    def mish(self: _Own, *, out: Out = None, name: str | None = None) -> _Own:
        """`data * tanh(softplus(data))`."""
    def nanprod(self: _Own, axis: Ints | None = None, keepdims: Flag = False, exclude: Flag = False, *, out: Out = None, name: str | None = None) -> _Own:
        """The nanprod over `axis`, or with `exclude` over all other axes."""
    def nansum(self: _Own, axis: Ints | None = None, keepdims: Flag = False, exclude: Flag = False, *, out: Out = None, name: str | None = None) -> _Own:
        """The nansum over `axis`, or with `exclude` over all other axes."""
    def norm(self: _Own, ord: Int = 2, axis: Ints | None = None, out_dtype: DTypeLike = None, keepdims: Flag = False, *, out: Out = None, name: str | None = None) -> _Own:
        """The L1 or L2 norm of the elements along `axis`, by default of all."""
    def one_hot(self: _Own, depth: Int, on_value: Real = 1.0, off_value: Real = 0.0, dtype: DTypeLike = None, *, out: Out = None, name: str | None = None) -> _Own:
        """A new last axis of length `depth`, with `on_value` at each index that lies inside it."""
    def ones_like(self: _Own, *, dtype: DTypeLike = None, out: Out = None, name: str | None = None) -> _Own:
        """Ones with the shape of `data`, and by default its dtype."""
    def pad(self: _Own, mode: str, pad_width: Sequence[Int], constant_value: Real = 0.0, *, out: Out = None, name: str | None = None) -> _Own:
        """`data` with "constant", "edge" or "reflect" margins, before and after each axis in turn."""
    def pick(self: _Own, index: ArrayLike, axis: Int | None = -1, keepdims: Flag = False, mode: str = 'clip', *, out: Out = None, name: str | None = None) -> _Own:
        """One element from each line along `axis`. An index outside it is clipped or wrapped."""
    def prod(self: _Own, axis: Ints | None = None, keepdims: Flag = False, exclude: Flag = False, *, out: Out = None, name: str | None = None) -> _Own:
        """The prod over `axis`, or with `exclude` over all other axes."""
    def radians(self: _Own, *, out: Out = None, name: str | None = None) -> _Own:
        """`radians` of each element."""
    def rcbrt(self: _Own, *, out: Out = None, name: str | None = None) -> _Own:
        """`rcbrt` of each element."""
    def reciprocal(self: _Own, *, out: Out = None, name: str | None = None) -> _Own:
        """`reciprocal` of each element."""
    def relu(self: _Own, *, out: Out = None, name: str | None = None) -> _Own:
        """`relu` of each element."""
    def repeat(self: _Own, repeats: Int, axis: Int | None = None, *, out: Out = None, name: str | None = None) -> _Own:
        """Each element repeated along an axis, or along the flattened array."""
    def reshape_like(self: _Own, rhs: ArrayLike, lhs_begin: Int | None = None, lhs_end: Int | None = None, rhs_begin: Int | None = None, rhs_end: Int | None = None, *, out: Out = None, name: str | None = None) -> _Own:
        """`lhs` in the shape of `rhs`, or with one range of its axes replaced by a range of those."""
    def rint(self: _Own, *, out: Out = None, name: str | None = None) -> _Own:
        """`rint` of each element."""
    def round(self: _Own, *, out: Out = None, name: str | None = None) -> _Own:
        """`round` of each element."""
    def rsqrt(self: _Own, *, out: Out = None, name: str | None = None) -> _Own:
        """`rsqrt` of each element."""
    def shape_array(self: _Own, *, out: Out = None, name: str | None = None) -> _Own:
        """The shape of `data`, as an int64 vector."""
    def sigmoid(self: _Own, *, out: Out = None, name: str | None = None) -> _Own:
        """`sigmoid` of each element."""
    def sign(self: _Own, *, out: Out = None, name: str | None = None) -> _Own:
        """`sign` of each element."""
    def sin(self: _Own, *, out: Out = None, name: str | None = None) -> _Own:
        """`sin` of each element."""
    def sinh(self: _Own, *, out: Out = None, name: str | None = None) -> _Own:
        """`sinh` of each element."""
    def size_array(self: _Own, *, out: Out = None, name: str | None = None) -> _Own:
        """The number of elements, as an int64 vector of one."""
    def slice(self: _Own, begin: Int | Sequence[Int | None] | None, end: Int | Sequence[Int | None] | None, step: Int | Sequence[Int | None] | None = None, *, out: Out = None, name: str | None = None) -> _Own:
        """`data[begin[0]:end[0]:step[0], ...]` over the leading axes."""
    def slice_axis(self: _Own, axis: Int, begin: Int, end: Int | None = None, *, out: Out = None, name: str | None = None) -> _Own:
        """The range from `begin` to `end` of one axis, which it must lie inside."""
    def slice_like(self: _Own, shape_like: ArrayLike, axes: Ints | None = (), *, out: Out = None, name: str | None = None) -> _Own:
        """The start of `data`, as long as `shape_like` on the given axes, by default all."""
    def softmax(self: _Own, length: ArrayLike | None = None, axis: Int = -1, temperature: Real | None = None, dtype: DTypeLike = None, use_length: Flag = False, *, out: Out = None, name: str | None = None) -> _Own:
        """The softmax along `axis`; with `length`, of only so many leading elements."""
    def softmin(self: _Own, axis: Int = -1, temperature: Real | None = None, dtype: DTypeLike = None, use_length: Flag = False, length: ArrayLike | None = None, *, out: Out = None, name: str | None = None) -> _Own:
        """The softmin along `axis`; with `length`, of only so many leading elements."""
    def sort(self: _Own, axis: Int | None = -1, is_ascend: Flag = True, *, out: Out = None, name: str | None = None) -> _Own:
        """The values in order along an axis, or of the flattened array."""
    def space_to_depth(self: _Own, block_size: Int, *, out: Out = None, name: str | None = None) -> _Own:
        """Square blocks of pixels moved into channels; the inverse of `depth_to_space`."""
    def split(self: _Own, num_outputs: Int, axis: Int = 1, squeeze_axis: Flag = False, *, out: Out = None, name: str | None = None) -> Any:
        """`data` cut into equal pieces along `axis`, which `squeeze_axis` then removes."""
    def split_v2(self: _Own, indices_or_sections: Ints, axis: Int = 0, squeeze_axis: Flag = False, *, out: Out = None, name: str | None = None) -> Any:
        """`ary` cut at the given positions, or into that many equal pieces."""
    def sqrt(self: _Own, *, out: Out = None, name: str | None = None) -> _Own:
        """`sqrt` of each element."""
    def square(self: _Own, *, out: Out = None, name: str | None = None) -> _Own:
        """`square` of each element."""
    def sum(self: _Own, axis: Ints | None = None, keepdims: Flag = False, exclude: Flag = False, *, out: Out = None, name: str | None = None) -> _Own:
        """The sum over `axis`, or with `exclude` over all other axes."""
    def swapaxes(self: _Own, dim1: Int = 0, dim2: Int = 0, *, out: Out = None, name: str | None = None) -> _Own:
        """`data` with two axes exchanged."""
    def take(self: _Own, indices: ArrayLike, axis: Int = 0, mode: str = 'clip', *, out: Out = None, name: str | None = None) -> _Own:
        """The slices at `indices` along an axis. One outside it is clipped, wrapped or an error."""
    def tan(self: _Own, *, out: Out = None, name: str | None = None) -> _Own:
        """`tan` of each element."""
    def tanh(self: _Own, *, out: Out = None, name: str | None = None) -> _Own:
        """`tanh` of each element."""
    def tile(self: _Own, reps: Ints, *, out: Out = None, name: str | None = None) -> _Own:
        """`data` repeated as a whole along each axis."""
    def topk(self: _Own, axis: Int | None = -1, k: Int = 1, ret_typ: str = 'indices', is_ascend: Flag = False, dtype: DTypeLike = None, *, out: Out = None, name: str | None = None) -> Any:
        """The `k` largest along an axis: their "indices", their "value", "both", or a "mask" of them."""
    def transpose(self: _Own, axes: Ints | None = None, *, out: Out = None, name: str | None = None) -> _Own:
        """`data` with its axes in the given order, by default reversed."""
    def trunc(self: _Own, *, out: Out = None, name: str | None = None) -> _Own:
        """`trunc` of each element."""
    def zeros_like(self: _Own, *, dtype: DTypeLike = None, out: Out = None, name: str | None = None) -> _Own:
        """Zeros with the shape and storage type of `data`, and by default its dtype."""
    def __add__(self: _Own, other: object) -> _Own: ...
    def __radd__(self: _Own, other: object) -> _Own: ...
    def __sub__(self: _Own, other: object) -> _Own: ...
    def __rsub__(self: _Own, other: object) -> _Own: ...
    def __mul__(self: _Own, other: object) -> _Own: ...
    def __rmul__(self: _Own, other: object) -> _Own: ...
    def __truediv__(self: _Own, other: object) -> _Own: ...
    def __rtruediv__(self: _Own, other: object) -> _Own: ...
    def __mod__(self: _Own, other: object) -> _Own: ...
    def __rmod__(self: _Own, other: object) -> _Own: ...
    def __pow__(self: _Own, other: object) -> _Own: ...
    def __rpow__(self: _Own, other: object) -> _Own: ...
    def __eq__(self: _Own, other: object) -> _Own: ...  # type: ignore[override]
    def __ne__(self: _Own, other: object) -> _Own: ...  # type: ignore[override]
    def __lt__(self: _Own, other: object) -> _Own: ...
    def __le__(self: _Own, other: object) -> _Own: ...
    def __gt__(self: _Own, other: object) -> _Own: ...
    def __ge__(self: _Own, other: object) -> _Own: ...
