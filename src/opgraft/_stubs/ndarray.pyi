# Written by tests/stubs from the table of operators. Do not edit.
# fmt: off
# ruff: noqa
from collections.abc import Sequence
from typing import Any
from opgraft._core.device import Device
from opgraft._interface.arrays import NDArray, ndarray
from opgraft._stubs.likes import ArrayLike, DTypeLike, Flag, Int, Ints, Out, Real

from opgraft.ndarray import contrib as contrib
from opgraft.ndarray import image as image
from opgraft.ndarray import linalg as linalg
from opgraft.ndarray import op as op
from opgraft.ndarray import random as random
def Activation(data: ArrayLike, act_type: str = 'relu', *, out: Out = None, name: str | None = None) -> NDArray:
    """An activation function of each element."""
def BatchNorm(data: ArrayLike, gamma: ArrayLike, beta: ArrayLike, moving_mean: ArrayLike, moving_var: ArrayLike, eps: Real = 0.001, momentum: Real = 0.9, fix_gamma: Flag = True, use_global_stats: Flag = False, output_mean_var: Flag = False, axis: Int = 1, cudnn_off: Flag = False, min_calib_range: Real | None = None, max_calib_range: Real | None = None, *, out: Out = None, name: str | None = None) -> Any:
    """Each channel standardised, scaled by `gamma` unless `fix_gamma`, and shifted by `beta`."""
BatchNorm_v1 = BatchNorm
def BilinearSampler(data: ArrayLike, grid: ArrayLike, cudnn_off: Flag | None = None, *, out: Out = None, name: str | None = None) -> NDArray:
    """Images interpolated at the x and y of `grid`, from -1 to 1. Beyond them lie zeros."""
def BlockGrad(data: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`data`, through which no gradient flows."""
def CTCLoss(data: ArrayLike, label: ArrayLike, data_lengths: ArrayLike | None = None, label_lengths: ArrayLike | None = None, use_data_lengths: Flag = False, use_label_lengths: Flag = False, blank_label: str = 'first', *, out: Out = None, name: str | None = None) -> NDArray:
    """The negative log-probability of each row of labels, given (time, batch, classes) scores."""
def Cast(data: ArrayLike, dtype: DTypeLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`data` converted to `dtype`. As in MXNet, a gradient passes through integers too."""
def Concat(*data: ArrayLike, dim: Int = 1, num_args: Int | None = None, out: Out = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The arrays joined along axis `dim`."""
def Convolution(data: ArrayLike, weight: ArrayLike, bias: ArrayLike | None = None, kernel: Ints | None = None, stride: Ints | None = None, dilate: Ints | None = None, pad: Ints | None = None, num_filter: Int = 1, num_group: Int = 1, workspace: Int = 1024, no_bias: Flag = False, cudnn_tune: str | None = None, cudnn_off: Flag = False, layout: str | None = None, *, out: Out = None, name: str | None = None) -> NDArray:
    """Each filter applied to each window. A weight is (filters, channels / groups, *kernel)."""
Convolution_v1 = Convolution
def Correlation(data1: ArrayLike, data2: ArrayLike, kernel_size: Int = 1, max_displacement: Int = 1, stride1: Int = 1, stride2: Int = 1, pad_size: Int = 0, is_multiply: Flag = True, *, out: Out = None, name: str | None = None) -> NDArray:
    """FlowNet's comparison of patches of two images, with a channel for each displacement."""
def Crop(*data: ArrayLike, offset: Sequence[Int] = (0, 0), h_w: Sequence[Int] = (0, 0), center_crop: Flag = False, num_args: Int | None = None, out: Out = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """A window of a batch of images, of size `h_w` or as large as a second input's."""
CuDNNBatchNorm = BatchNorm
def Custom(*inputs: ArrayLike, op_type: str | None = None, out: Out = None, name: str | None = None, **kwargs: Any) -> Any:
    """Call the operator registered as `op_type` on its arguments, then its auxiliary states."""
def Deconvolution(data: ArrayLike, weight: ArrayLike, bias: ArrayLike | None = None, kernel: Ints | None = None, stride: Ints | None = None, dilate: Ints | None = None, pad: Ints | None = None, adj: Ints | None = None, target_shape: Ints | None = None, num_filter: Int = 1, num_group: Int = 1, workspace: Int = 512, no_bias: Flag | None = None, cudnn_tune: str | None = None, cudnn_off: Flag = False, layout: str | None = None, *, out: Out = None, name: str | None = None) -> NDArray:
    """The transpose of a convolution. A weight is (channels, filters / groups, *kernel)."""
def Dropout(data: ArrayLike, p: Real = 0.5, mode: str = 'training', axes: Ints | None = (), cudnn_off: Flag | None = False, *, out: Out = None, name: str | None = None) -> NDArray:
    """In training, zero each element with probability `p` and scale up the rest."""
def ElementWiseSum(*args: ArrayLike, num_args: Int | None = None, out: Out = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The sum of arrays of one shape."""
def Embedding(data: ArrayLike, weight: ArrayLike, input_dim: Int | None = None, output_dim: Int | None = None, dtype: DTypeLike = None, sparse_grad: Flag = False, *, out: Out = None, name: str | None = None) -> NDArray:
    """The row of `weight` for each index in `data`. As in MXNet, one out of range is clipped."""
def Flatten(data: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`data` with all axes but the first merged."""
def FullyConnected(data: ArrayLike, weight: ArrayLike, bias: ArrayLike | None = None, num_hidden: Int | None = None, no_bias: Flag = False, flatten: Flag = True, *, out: Out = None, name: str | None = None) -> NDArray:
    """`data @ weight.T + bias`, over the last axis or, with `flatten`, over all but the first."""
def GridGenerator(data: ArrayLike, transform_type: str, target_shape: Ints = (0, 0), *, out: Out = None, name: str | None = None) -> NDArray:
    """The (batch, 2, height, width) grid of x and y, from -1 to 1, that `BilinearSampler` takes."""
def GroupNorm(data: ArrayLike, gamma: ArrayLike, beta: ArrayLike, num_groups: Int = 1, eps: Real = 1e-05, output_mean_var: Flag = False, *, out: Out = None, name: str | None = None) -> Any:
    """Each group of a sample's channels standardised, then scaled and shifted."""
def IdentityAttachKLSparseReg(data: ArrayLike, moving_avg: ArrayLike, sparseness_target: Real = 0.1, penalty: Real = 0.001, momentum: Real = 0.9, *, out: Out = None, name: str | None = None) -> NDArray:
    """`data`, whose gradient gains that of the divergence of each unit's mean from a target."""
def InstanceNorm(data: ArrayLike, gamma: ArrayLike, beta: ArrayLike, eps: Real = 0.001, *, out: Out = None, name: str | None = None) -> NDArray:
    """Each channel of each sample standardised, then scaled and shifted."""
def L2Normalization(data: ArrayLike, eps: Real = 1e-10, mode: str = 'instance', *, out: Out = None, name: str | None = None) -> NDArray:
    """`data` over the norm of each "instance", of each "channel" vector, or "spatial" plane."""
def LRN(data: ArrayLike, alpha: Real = 0.0001, beta: Real = 0.75, knorm: Real = 2, nsize: Int = 5, *, out: Out = None, name: str | None = None) -> NDArray:
    """Each element over `(knorm + alpha * mean square of nsize neighbouring channels) ** beta`."""
def LayerNorm(data: ArrayLike, gamma: ArrayLike, beta: ArrayLike, axis: Int = -1, eps: Real = 1e-05, output_mean_var: Flag = False, *, out: Out = None, name: str | None = None) -> Any:
    """Each line along `axis` standardised, then scaled and shifted element by element."""
def LeakyReLU(data: ArrayLike, gamma: ArrayLike | None = None, act_type: str = 'leaky', slope: Real = 0.25, lower_bound: Real = 0.125, upper_bound: Real = 0.334, *, out: Out = None, name: str | None = None) -> NDArray:
    """A relative of relu: "leaky", "prelu", "rrelu", "elu", "selu", "gelu" or "gelu_tanh"."""
def LinearRegressionOutput(data: ArrayLike, label: ArrayLike | None = None, grad_scale: Real = 1.0, *, out: Out = None, name: str | None = None) -> NDArray:
    """`data`, with the gradient of half the squared error, averaged over each sample."""
def LogisticRegressionOutput(data: ArrayLike, label: ArrayLike | None = None, grad_scale: Real = 1.0, *, out: Out = None, name: str | None = None) -> NDArray:
    """A sigmoid, with the gradient of its cross-entropy, averaged over each sample."""
def MAERegressionOutput(data: ArrayLike, label: ArrayLike | None = None, grad_scale: Real = 1.0, *, out: Out = None, name: str | None = None) -> NDArray:
    """`data`, with the gradient of the absolute error, averaged over each sample."""
def MakeLoss(data: ArrayLike, grad_scale: Real = 1.0, valid_thresh: Real = 0.0, normalization: str = 'null', *, out: Out = None, name: str | None = None) -> NDArray:
    """`data` as a loss, over the "batch" size or the count of elements that are "valid"."""
def Pad(data: ArrayLike, mode: str, pad_width: Sequence[Int], constant_value: Real = 0.0, *, out: Out = None, name: str | None = None) -> NDArray:
    """`data` with "constant", "edge" or "reflect" margins, before and after each axis in turn."""
def Pooling(data: ArrayLike, kernel: Ints | None = None, pool_type: str = 'max', global_pool: Flag = False, cudnn_off: Flag = False, pooling_convention: str = 'valid', stride: Ints | None = None, pad: Ints | None = None, p_value: Int | None = None, count_include_pad: Flag | None = None, layout: str | None = None, *, out: Out = None, name: str | None = None) -> NDArray:
    """The "max", "avg", "sum" or "lp" norm of each window, or with `global_pool` of each channel."""
Pooling_v1 = Pooling
def RNN(data: ArrayLike, parameters: ArrayLike, state: ArrayLike, state_cell: ArrayLike | None = None, sequence_length: ArrayLike | None = None, state_size: Int = 0, num_layers: Int = 1, bidirectional: Flag = False, mode: str = '', p: Real = 0.0, state_outputs: Flag = False, projection_size: Int | None = None, lstm_state_clip_min: Real | None = None, lstm_state_clip_max: Real | None = None, lstm_state_clip_nan: Flag | None = False, use_sequence_length: Flag = False, *, out: Out = None, name: str | None = None) -> Any:
    """Layers of "rnn_relu", "rnn_tanh", "lstm" or "gru" cells over (time, batch, features)."""
def ROIPooling(data: ArrayLike, rois: ArrayLike, pooled_size: Ints, spatial_scale: Real, *, out: Out = None, name: str | None = None) -> NDArray:
    """The maximum of each cell of a grid over each region, which is rounded to whole pixels."""
def Reshape(data: ArrayLike, shape: Ints | None = None, reverse: Flag = False, target_shape: Sequence[Int] | None = None, keep_highest: Flag = False, *, out: Out = None, name: str | None = None) -> NDArray:
    """The same elements in another shape, in which some lengths are codes."""
def SVMOutput(data: ArrayLike, label: ArrayLike | None = None, margin: Real = 1.0, regularization_coefficient: Real = 1.0, use_linear: Flag = False, *, out: Out = None, name: str | None = None) -> NDArray:
    """`data`, with the gradient of the squared hinge loss, or with `use_linear` the plain one."""
def SequenceLast(data: ArrayLike, sequence_length: ArrayLike | None = None, use_sequence_length: Flag = False, axis: Int = 0, *, out: Out = None, name: str | None = None) -> NDArray:
    """The last step of each sequence, or zeros for an empty one."""
def SequenceMask(data: ArrayLike, sequence_length: ArrayLike | None = None, use_sequence_length: Flag = False, value: Real = 0.0, axis: Int = 0, *, out: Out = None, name: str | None = None) -> NDArray:
    """`data` with `value` beyond the end of each sequence."""
def SequenceReverse(data: ArrayLike, sequence_length: ArrayLike | None = None, use_sequence_length: Flag = False, axis: Int = 0, *, out: Out = None, name: str | None = None) -> NDArray:
    """Each sequence backwards. What lies beyond its end stays where it is."""
def SliceChannel(data: ArrayLike, num_outputs: Int, axis: Int = 1, squeeze_axis: Flag = False, *, out: Out = None, name: str | None = None) -> Any:
    """`data` cut into equal pieces along `axis`, which `squeeze_axis` then removes."""
def Softmax(data: ArrayLike, label: ArrayLike | None = None, grad_scale: Real = 1.0, ignore_label: Real = -1.0, multi_output: Flag = False, use_ignore: Flag = False, preserve_shape: Flag = False, normalization: str = 'null', out_grad: Flag = False, smooth_alpha: Real = 0.0, *, out: Out = None, name: str | None = None) -> NDArray:
    """A softmax, with the gradient of its cross-entropy against classes or distributions."""
def SoftmaxActivation(data: ArrayLike, mode: str = 'instance', *, out: Out = None, name: str | None = None) -> NDArray:
    """The softmax over the last axis of each "instance", or over the "channel" axis."""
SoftmaxOutput = Softmax
def SpatialTransformer(data: ArrayLike, loc: ArrayLike, target_shape: Ints = (0, 0), transform_type: str = 'affine', sampler_type: str = 'bilinear', cudnn_off: Flag | None = None, *, out: Out = None, name: str | None = None) -> NDArray:
    """Images of `target_shape`, sampled through the (batch, 6) affine matrices `loc`."""
def SwapAxis(data: ArrayLike, dim1: Int = 0, dim2: Int = 0, *, out: Out = None, name: str | None = None) -> NDArray:
    """`data` with two axes exchanged."""
def UpSampling(*inputs: ArrayLike, scale: Int, sample_type: str, num_filter: Int = 0, multi_input_mode: str = 'concat', num_args: Int | None = None, workspace: Int = 512, out: Out = None, name: str | None = None) -> NDArray:
    """Images made `scale` times as large."""
def abs(data: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`abs` of each element."""
def adagrad_update(weight: ArrayLike, grad: ArrayLike, history: ArrayLike, lr: Real, epsilon: Real = 1e-07, wd: Real = 0.0, rescale_grad: Real = 1.0, clip_gradient: Real = -1.0, out: Any = None, *, name: str | None = None) -> NDArray:
    """The weight after a step of AdaGrad, which is always lazy. It changes `history`."""
def adam_update(weight: ArrayLike, grad: ArrayLike, mean: ArrayLike, var: ArrayLike, lr: Real, beta1: Real = 0.9, beta2: Real = 0.999, epsilon: Real = 1e-08, wd: Real = 0.0, rescale_grad: Real = 1.0, clip_gradient: Real = -1.0, lazy_update: Flag = True, out: Any = None, *, name: str | None = None) -> NDArray:
    """The weight after a step of Adam, without bias correction. It changes `mean` and `var`."""
def add(lhs: ArrayLike, rhs: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`add` of each pair of elements, with broadcasting."""
add_n = ElementWiseSum
def all_finite(data: ArrayLike, init_output: Flag = True, out: ArrayLike | None = None, *, name: str | None = None) -> NDArray:
    """`multi_all_finite` of one array."""
def amp_cast(data: ArrayLike, dtype: DTypeLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`data` converted to `dtype`, if it holds floats."""
def amp_multicast(*data: ArrayLike, num_outputs: Int, cast_narrow: Flag = False, out: Out = None, name: str | None = None, **kwargs: Any) -> list[NDArray]:
    """The arrays, with all floats in the widest of their dtypes, or in the narrowest."""
def arange(start: Any, stop: Any = None, step: Any = 1, repeat: Int = 1, infer_range: Flag | None = None, device: Device | None = None, dtype: DTypeLike = None, *, ctx: Device | None = None, out: Out = None, name: str | None = None) -> NDArray:
    """Evenly spaced values from `start` up to, and without, `stop`, each `repeat` times."""
def arccos(data: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`arccos` of each element."""
def arccosh(data: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`arccosh` of each element."""
def arcsin(data: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`arcsin` of each element."""
def arcsinh(data: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`arcsinh` of each element."""
def arctan(data: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`arctan` of each element."""
def arctanh(data: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`arctanh` of each element."""
def argmax(data: ArrayLike, axis: Int | None = None, keepdims: Flag = False, *, out: Out = None, name: str | None = None) -> NDArray:
    """The position of the first largest value, in the dtype of `data`."""
def argmax_channel(data: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`argmax` along axis 1."""
def argmin(data: ArrayLike, axis: Int | None = None, keepdims: Flag = False, *, out: Out = None, name: str | None = None) -> NDArray:
    """The position of the first smallest value, in the dtype of `data`."""
def argsort(data: ArrayLike, axis: Int | None = -1, is_ascend: Flag = True, dtype: DTypeLike = None, *, out: Out = None, name: str | None = None) -> NDArray:
    """The positions that would sort `data`, by default as float32 if that holds them all."""
def batch_dot(lhs: ArrayLike, rhs: ArrayLike, transpose_a: Flag = False, transpose_b: Flag = False, forward_stype: str | None = None, *, out: Out = None, name: str | None = None) -> NDArray:
    """The products of two equally shaped stacks of matrices."""
def batch_take(a: ArrayLike, indices: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """One element from each row of a matrix."""
def broadcast_add(lhs: ArrayLike, rhs: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`add` of each pair of elements, with broadcasting."""
def broadcast_axes(data: ArrayLike, axis: Ints | None = (), size: Ints = (), *, out: Out = None, name: str | None = None) -> NDArray:
    """`data` with some axes of length 1 grown to the given sizes."""
broadcast_axis = broadcast_axes
def broadcast_div(lhs: ArrayLike, rhs: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`div` of each pair of elements, with broadcasting."""
def broadcast_equal(lhs: ArrayLike, rhs: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`equal` of each pair of elements, with broadcasting."""
def broadcast_greater(lhs: ArrayLike, rhs: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`greater` of each pair of elements, with broadcasting."""
def broadcast_greater_equal(lhs: ArrayLike, rhs: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`greater_equal` of each pair of elements, with broadcasting."""
def broadcast_hypot(lhs: ArrayLike, rhs: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`hypot` of each pair of elements, with broadcasting."""
def broadcast_lesser(lhs: ArrayLike, rhs: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`lesser` of each pair of elements, with broadcasting."""
def broadcast_lesser_equal(lhs: ArrayLike, rhs: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`lesser_equal` of each pair of elements, with broadcasting."""
def broadcast_like(lhs: ArrayLike, rhs: ArrayLike, lhs_axes: Ints | None = None, rhs_axes: Ints | None = None, *, out: Out = None, name: str | None = None) -> NDArray:
    """`lhs` repeated to the shape of `rhs`, or some of its axes to the lengths of some of those."""
def broadcast_logical_and(lhs: ArrayLike, rhs: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`logical_and` of each pair of elements, with broadcasting."""
def broadcast_logical_or(lhs: ArrayLike, rhs: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`logical_or` of each pair of elements, with broadcasting."""
def broadcast_logical_xor(lhs: ArrayLike, rhs: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`logical_xor` of each pair of elements, with broadcasting."""
def broadcast_maximum(lhs: ArrayLike, rhs: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`maximum` of each pair of elements, with broadcasting."""
def broadcast_minimum(lhs: ArrayLike, rhs: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`minimum` of each pair of elements, with broadcasting."""
def broadcast_minus(lhs: ArrayLike, rhs: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`sub` of each pair of elements, with broadcasting."""
def broadcast_mod(lhs: ArrayLike, rhs: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`mod` of each pair of elements, with broadcasting."""
def broadcast_mul(lhs: ArrayLike, rhs: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`mul` of each pair of elements, with broadcasting."""
def broadcast_not_equal(lhs: ArrayLike, rhs: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`not_equal` of each pair of elements, with broadcasting."""
broadcast_plus = broadcast_add
def broadcast_power(lhs: ArrayLike, rhs: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`power` of each pair of elements, with broadcasting."""
broadcast_sub = broadcast_minus
def broadcast_to(data: ArrayLike, shape: Ints, *, out: Out = None, name: str | None = None) -> NDArray:
    """`data` repeated to fill `shape`, in which 0 keeps a length. In NumPy mode it empties a 1."""
cast = Cast
def cast_storage(data: ArrayLike, stype: str, *, out: Out = None, name: str | None = None) -> NDArray:
    """`data` stored as "default", "csr" or "row_sparse". Zeros of a dense array are left out."""
def cbrt(data: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`cbrt` of each element."""
def ceil(data: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`ceil` of each element."""
def choose_element_0index(data: ArrayLike, index: ArrayLike, axis: Int | None = -1, keepdims: Flag = False, mode: str = 'clip', *, out: Out = None, name: str | None = None) -> NDArray:
    """One element from each line along `axis`. An index outside it is clipped or wrapped."""
def clip(data: ArrayLike, a_min: Real, a_max: Real, *, out: Out = None, name: str | None = None) -> NDArray:
    """`data` limited to an interval."""
def col2im(data: ArrayLike, output_size: Ints, kernel: Ints, stride: Ints | None = None, dilate: Ints | None = None, pad: Ints | None = None, *, out: Out = None, name: str | None = None) -> NDArray:
    """The transpose of `im2col`: the columns put back as windows, and added where they overlap."""
concat = Concat
def concatenate(arrays: Sequence[ArrayLike], axis: Int = 0, always_copy: Flag = True, *, out: Out = None, name: str | None = None) -> NDArray:
    """A list of arrays joined along an axis."""
def cos(data: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`cos` of each element."""
def cosh(data: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`cosh` of each element."""
def crop(data: ArrayLike, begin: Int | Sequence[Int | None] | None, end: Int | Sequence[Int | None] | None, step: Int | Sequence[Int | None] | None = None, *, out: Out = None, name: str | None = None) -> NDArray:
    """`data[begin[0]:end[0]:step[0], ...]` over the leading axes."""
ctc_loss = CTCLoss
def cumsum(a: ArrayLike, axis: Int | None = None, dtype: DTypeLike = None, *, out: Out = None, name: str | None = None) -> NDArray:
    """The running sum along an axis, or of the flattened array."""
def degrees(data: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`degrees` of each element."""
def depth_to_space(data: ArrayLike, block_size: Int, *, out: Out = None, name: str | None = None) -> NDArray:
    """Channels moved into square blocks of pixels."""
def diag(data: ArrayLike, k: Int = 0, axis1: Int = 0, axis2: Int = 1, *, out: Out = None, name: str | None = None) -> NDArray:
    """The `k`th diagonal of two axes, as the last axis; or a matrix with a vector on it."""
def digamma(data: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`digamma` of each element."""
def divide(lhs: ArrayLike, rhs: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`div` of each pair of elements, with broadcasting."""
def dot(lhs: ArrayLike, rhs: ArrayLike, transpose_a: Flag = False, transpose_b: Flag = False, forward_stype: str | None = None, *, out: Out = None, name: str | None = None) -> NDArray:
    """The sum over the last axis of `lhs` and the first of `rhs`; if transposed, the other end."""
elemwise_add = add
elemwise_div = divide
def elemwise_mul(lhs: ArrayLike, rhs: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`mul` of each pair of elements, with broadcasting."""
def elemwise_sub(lhs: ArrayLike, rhs: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`sub` of each pair of elements, with broadcasting."""
def empty(shape: Ints, device: Device | None = None, dtype: DTypeLike = None, stype: str | None = None, *, ctx: Device | None = None, out: Out = None, name: str | None = None) -> NDArray:
    """An array of zeros."""
def equal(lhs: ArrayLike, rhs: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`equal` of each pair of elements, with broadcasting."""
def erf(data: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`erf` of each element."""
def erfinv(data: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`erfinv` of each element."""
def exp(data: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`exp` of each element."""
def expand_dims(data: ArrayLike, axis: Int, *, out: Out = None, name: str | None = None) -> NDArray:
    """`data` with a new axis of length 1."""
def expm1(data: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`expm1` of each element."""
def eye(N: Int, M: Int = 0, k: Int = 0, device: Device | None = None, dtype: DTypeLike = None, *, ctx: Device | None = None, out: Out = None, name: str | None = None) -> NDArray:
    """A matrix with ones on its `k`th diagonal. It is square if `M` is 0."""
def fill_element_0index(lhs: ArrayLike, mhs: ArrayLike, rhs: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """A copy of the matrix `lhs` with `mhs[i]` at `[i, rhs[i]]`."""
def fix(data: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`fix` of each element."""
flatten = Flatten
def flip(data: ArrayLike, axis: Ints | None, *, out: Out = None, name: str | None = None) -> NDArray:
    """`data` reversed along one axis or several."""
def floor(data: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`floor` of each element."""
def ftml_update(weight: ArrayLike, grad: ArrayLike, d: ArrayLike, v: ArrayLike, z: ArrayLike, lr: Real, beta1: Real = 0.6, beta2: Real = 0.999, epsilon: Real = 1e-08, t: Int = 1, wd: Real = 0.0, rescale_grad: Real = 1.0, clip_grad: Real = -1.0, out: Any = None, *, name: str | None = None) -> NDArray:
    """The weight after step number `t` of FTML. It changes `d`, `v` and `z`."""
def ftrl_update(weight: ArrayLike, grad: ArrayLike, z: ArrayLike, n: ArrayLike, lr: Real, lamda1: Real = 0.01, beta: Real = 1.0, wd: Real = 0.0, rescale_grad: Real = 1.0, clip_gradient: Real = -1.0, out: Any = None, *, name: str | None = None) -> NDArray:
    """The weight after a step of FTRL, which is always lazy. It changes `z` and `n`."""
def full(shape: Ints, val: ArrayLike | None = None, device: Device | None = None, dtype: DTypeLike = None, *, value: Real | None = None, ctx: Device | None = None, out: Out = None, name: str | None = None) -> NDArray:
    """An array filled with `val`, which model files call `value`."""
def gamma(data: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`gamma` of each element."""
def gammaln(data: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`gammaln` of each element."""
def gather_nd(data: ArrayLike, indices: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`data[indices[0], indices[1], ...]`."""
def greater(lhs: ArrayLike, rhs: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`greater` of each pair of elements, with broadcasting."""
def greater_equal(lhs: ArrayLike, rhs: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`greater_equal` of each pair of elements, with broadcasting."""
def hard_sigmoid(data: ArrayLike, alpha: Real = 0.2, beta: Real = 0.5, *, out: Out = None, name: str | None = None) -> NDArray:
    """`alpha * data + beta`, limited to the range from 0 to 1."""
def histogram(data: ArrayLike, bins: ArrayLike | None = None, bin_cnt: Int | None = None, range: Sequence[Real] | None = None, *, out: Out = None, name: str | None = None) -> list[NDArray]:
    """The int64 count of each bin, and the edges. The last bin includes its upper edge."""
def hypot(lhs: ArrayLike, rhs: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`hypot` of each pair of elements, with broadcasting."""
def identity(data: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`_copy` of each element."""
def im2col(data: ArrayLike, kernel: Ints, stride: Ints | None = None, dilate: Ints | None = None, pad: Ints | None = None, *, out: Out = None, name: str | None = None) -> NDArray:
    """Each window as a column: (batch, channels * kernel elements, windows)."""
def khatri_rao(*args: ArrayLike, num_args: Int | None = None, out: Out = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The Kronecker product of each column of the matrices."""
def lamb_update_phase1(weight: ArrayLike, grad: ArrayLike, mean: ArrayLike, var: ArrayLike, beta1: Real = 0.9, beta2: Real = 0.999, epsilon: Real = 1e-06, t: Int = 1, bias_correction: Flag = True, wd: Real = 0.0, rescale_grad: Real = 1.0, clip_gradient: Real = -1.0, out: Any = None, *, name: str | None = None) -> NDArray:
    """The direction of step number `t` of LAMB. It changes `mean` and `var`."""
def lamb_update_phase2(weight: ArrayLike, g: ArrayLike, r1: ArrayLike, r2: ArrayLike, lr: Real, lower_bound: Real = -1.0, upper_bound: Real = -1.0, out: Any = None, *, name: str | None = None) -> NDArray:
    """`weight - lr * r1 / r2 * g`, where `r1` is the norm of `weight`, and `r2` that of `g`."""
def lesser(lhs: ArrayLike, rhs: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`lesser` of each pair of elements, with broadcasting."""
def lesser_equal(lhs: ArrayLike, rhs: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`lesser_equal` of each pair of elements, with broadcasting."""
def linalg_det(A: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """The determinant of each matrix."""
def linalg_extractdiag(A: ArrayLike, offset: Int = 0, *, out: Out = None, name: str | None = None) -> NDArray:
    """A diagonal of each matrix."""
def linalg_extracttrian(A: ArrayLike, offset: Int = 0, lower: Flag = True, *, out: Out = None, name: str | None = None) -> NDArray:
    """The triangle of each matrix that ends at a diagonal, as a vector."""
def linalg_gelqf(A: ArrayLike, *, out: Out = None, name: str | None = None) -> list[NDArray]:
    """Orthonormal rows `Q` and a lower triangle `L` such that `A = L @ Q`."""
def linalg_gemm(A: ArrayLike, B: ArrayLike, C: ArrayLike, transpose_a: Flag = False, transpose_b: Flag = False, alpha: Real = 1.0, beta: Real = 1.0, axis: Int = -2, *, out: Out = None, name: str | None = None) -> NDArray:
    """`alpha * A @ B + beta * C`; see `gemm2`."""
def linalg_gemm2(A: ArrayLike, B: ArrayLike, transpose_a: Flag = False, transpose_b: Flag = False, alpha: Real = 1.0, axis: Int = -2, *, out: Out = None, name: str | None = None) -> NDArray:
    """`alpha * A @ B`, where the rows of each matrix are on `axis`."""
def linalg_inverse(A: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """The inverse of each matrix."""
def linalg_makediag(A: ArrayLike, offset: Int = 0, *, out: Out = None, name: str | None = None) -> NDArray:
    """For each vector along the last axis, a matrix with it on a diagonal."""
def linalg_maketrian(A: ArrayLike, offset: Int = 0, lower: Flag = True, *, out: Out = None, name: str | None = None) -> NDArray:
    """The inverse of `extracttrian`, with zeros outside the triangle."""
def linalg_potrf(A: ArrayLike, lower: Flag = True, *, out: Out = None, name: str | None = None) -> NDArray:
    """The Cholesky factor of a symmetric, positive definite matrix."""
def linalg_potri(A: ArrayLike, lower: Flag = True, *, out: Out = None, name: str | None = None) -> NDArray:
    """The inverse of the matrix whose Cholesky factor is `A`."""
def linalg_slogdet(A: ArrayLike, *, out: Out = None, name: str | None = None) -> list[NDArray]:
    """The sign of each determinant, and the logarithm of its absolute value."""
def linalg_sumlogdiag(A: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """The sum of the logarithms on the diagonal of each matrix."""
def linalg_syevd(A: ArrayLike, *, out: Out = None, name: str | None = None) -> list[NDArray]:
    """The eigenvectors of a symmetric matrix as rows, and its ascending eigenvalues."""
def linalg_syrk(A: ArrayLike, transpose: Flag = False, alpha: Real = 1.0, *, out: Out = None, name: str | None = None) -> NDArray:
    """`alpha * A @ A.T`, or with `transpose`, `alpha * A.T @ A`."""
def linalg_trmm(A: ArrayLike, B: ArrayLike, transpose: Flag = False, rightside: Flag = False, lower: Flag = True, alpha: Real = 1.0, *, out: Out = None, name: str | None = None) -> NDArray:
    """`alpha * A @ B` for a triangular `A`, or with `rightside`, `alpha * B @ A`."""
def linalg_trsm(A: ArrayLike, B: ArrayLike, transpose: Flag = False, rightside: Flag = False, lower: Flag = True, alpha: Real = 1.0, *, out: Out = None, name: str | None = None) -> NDArray:
    """The `X` of `A @ X = alpha * B` for a triangular `A`, or with `rightside`, of `X @ A`."""
def linspace(start: Real, stop: Real, num: Int, endpoint: Flag = True, device: Device | None = None, dtype: DTypeLike = None, *, ctx: Device | None = None, out: Out = None, name: str | None = None) -> NDArray:
    """`num` evenly spaced values from `start` to `stop`."""
def log(data: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`log` of each element."""
def log10(data: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`log10` of each element."""
def log1p(data: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`log1p` of each element."""
def log2(data: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`log2` of each element."""
def log_sigmoid(data: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """The logarithm of the sigmoid of each element."""
def log_softmax(data: ArrayLike, axis: Int = -1, temperature: Real | None = None, dtype: DTypeLike = None, use_length: Flag = False, length: ArrayLike | None = None, *, out: Out = None, name: str | None = None) -> NDArray:
    """The log_softmax along `axis`; with `length`, of only so many leading elements."""
def logical_and(lhs: ArrayLike, rhs: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`logical_and` of each pair of elements, with broadcasting."""
def logical_not(data: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`logical_not` of each element."""
def logical_or(lhs: ArrayLike, rhs: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`logical_or` of each pair of elements, with broadcasting."""
def logical_xor(lhs: ArrayLike, rhs: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`logical_xor` of each pair of elements, with broadcasting."""
def make_loss(data: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`data` as a loss: its gradient is one."""
def masked_log_softmax(data: ArrayLike, mask: ArrayLike, axis: Int = -1, temperature: Real | None = 1.0, normalize: Flag = True, *, out: Out = None, name: str | None = None) -> NDArray:
    """The log_softmax of the elements where `mask` is true, and -inf elsewhere."""
def masked_softmax(data: ArrayLike, mask: ArrayLike, axis: Int = -1, temperature: Real | None = 1.0, normalize: Flag = True, *, out: Out = None, name: str | None = None) -> NDArray:
    """The softmax of the elements where `mask` is true, and 0 elsewhere."""
def max(data: ArrayLike, axis: Ints | None = None, keepdims: Flag = False, exclude: Flag = False, *, out: Out = None, name: str | None = None) -> NDArray:
    """The max over `axis`, or with `exclude` over all other axes."""
max_axis = max
def maximum(lhs: ArrayLike, rhs: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`maximum` of each pair of elements, with broadcasting."""
def mean(data: ArrayLike, axis: Ints | None = None, keepdims: Flag = False, exclude: Flag = False, *, out: Out = None, name: str | None = None) -> NDArray:
    """The mean over `axis`, or with `exclude` over all other axes."""
def min(data: ArrayLike, axis: Ints | None = None, keepdims: Flag = False, exclude: Flag = False, *, out: Out = None, name: str | None = None) -> NDArray:
    """The min over `axis`, or with `exclude` over all other axes."""
min_axis = min
def minimum(lhs: ArrayLike, rhs: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`minimum` of each pair of elements, with broadcasting."""
def mish(data: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`data * tanh(softplus(data))`."""
def modulo(lhs: ArrayLike, rhs: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`mod` of each pair of elements, with broadcasting."""
def moments(data: ArrayLike, axes: Ints | None = None, keepdims: Flag = False, *, out: Out = None, name: str | None = None) -> list[NDArray]:
    """The mean and the variance over `axes`, by default all."""
def moveaxis(tensor: ArrayLike, source: Ints | None, destination: Ints | None, *, out: Out = None, name: str | None = None) -> NDArray:
    """`tensor` with some axes moved, and the others kept in order."""
def mp_lamb_update_phase1(weight: ArrayLike, grad: ArrayLike, mean: ArrayLike, var: ArrayLike, weight32: ArrayLike, beta1: Real = 0.9, beta2: Real = 0.999, epsilon: Real = 1e-06, t: Int = 1, bias_correction: Flag = True, wd: Real = 0.0, rescale_grad: Real = 1.0, clip_gradient: Real = -1.0, out: Any = None, *, name: str | None = None) -> NDArray:
    """`lamb_update_phase1` of `weight32`, a copy of `weight` that it keeps current."""
def mp_lamb_update_phase2(weight: ArrayLike, g: ArrayLike, r1: ArrayLike, r2: ArrayLike, weight32: ArrayLike, lr: Real, lower_bound: Real = -1.0, upper_bound: Real = -1.0, out: Any = None, *, name: str | None = None) -> NDArray:
    """`lamb_update_phase2` of `weight32`, a copy of `weight` that it keeps current."""
def mp_nag_mom_update(weight: ArrayLike, grad: ArrayLike, mom: ArrayLike, weight32: ArrayLike, lr: Real, momentum: Real = 0.0, wd: Real = 0.0, rescale_grad: Real = 1.0, clip_gradient: Real = -1.0, out: Any = None, *, name: str | None = None) -> NDArray:
    """`nag_mom_update` of `weight32`, a copy of `weight` that it keeps current."""
def mp_sgd_mom_update(weight: ArrayLike, grad: ArrayLike, mom: ArrayLike, weight32: ArrayLike, lr: Real, momentum: Real = 0.0, wd: Real = 0.0, rescale_grad: Real = 1.0, clip_gradient: Real = -1.0, lazy_update: Flag = True, out: Any = None, *, name: str | None = None) -> NDArray:
    """`sgd_mom_update` of `weight32`, a copy of `weight` that it keeps current."""
def mp_sgd_update(weight: ArrayLike, grad: ArrayLike, weight32: ArrayLike, lr: Real, wd: Real = 0.0, rescale_grad: Real = 1.0, clip_gradient: Real = -1.0, lazy_update: Flag = True, out: Any = None, *, name: str | None = None) -> NDArray:
    """`sgd_update` of `weight32`, a copy of `weight` that it keeps current."""
def multi_all_finite(*data: ArrayLike, num_arrays: Int | None = None, init_output: Flag = True, out: ArrayLike | None = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """`[1]` if no element is infinite or NaN, and otherwise `[0]`."""
def multi_lars(lrs: ArrayLike, weights_sum_sq: ArrayLike, grads_sum_sq: ArrayLike, wds: ArrayLike, eta: Real, eps: Real, rescale_grad: Real = 1.0, *, out: Out = None, name: str | None = None) -> NDArray:
    """Learning rates, each scaled as LARS does for a weight and a gradient of the given sizes."""
def multi_mp_sgd_mom_update(*data: ArrayLike, lrs: Sequence[Real], wds: Sequence[Real], num_weights: Int = 1, out: Any = None, name: str | None = None, **kwargs: Any) -> Any:
    """`mp_sgd_mom_update` of several weights, one after another."""
def multi_mp_sgd_update(*data: ArrayLike, lrs: Sequence[Real], wds: Sequence[Real], num_weights: Int = 1, out: Any = None, name: str | None = None, **kwargs: Any) -> Any:
    """`mp_sgd_update` of several weights, one after another."""
def multi_sgd_mom_update(*data: ArrayLike, lrs: Sequence[Real], wds: Sequence[Real], num_weights: Int = 1, out: Any = None, name: str | None = None, **kwargs: Any) -> Any:
    """`sgd_mom_update` of several weights, one after another."""
def multi_sgd_update(*data: ArrayLike, lrs: Sequence[Real], wds: Sequence[Real], num_weights: Int = 1, out: Any = None, name: str | None = None, **kwargs: Any) -> Any:
    """`sgd_update` of several weights, one after another."""
def multi_sum_sq(*data: ArrayLike, num_arrays: Int | None = None, out: Out = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The sum of the squares of each array, as a vector of float32."""
multiply = elemwise_mul
def nag_mom_update(weight: ArrayLike, grad: ArrayLike, mom: ArrayLike, lr: Real, momentum: Real = 0.0, wd: Real = 0.0, rescale_grad: Real = 1.0, clip_gradient: Real = -1.0, out: Any = None, *, name: str | None = None) -> NDArray:
    """`sgd_mom_update`, with Nesterov's look ahead."""
def nanprod(data: ArrayLike, axis: Ints | None = None, keepdims: Flag = False, exclude: Flag = False, *, out: Out = None, name: str | None = None) -> NDArray:
    """The nanprod over `axis`, or with `exclude` over all other axes."""
def nansum(data: ArrayLike, axis: Ints | None = None, keepdims: Flag = False, exclude: Flag = False, *, out: Out = None, name: str | None = None) -> NDArray:
    """The nansum over `axis`, or with `exclude` over all other axes."""
def negative(data: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`negative` of each element."""
def norm(data: ArrayLike, ord: Int = 2, axis: Ints | None = None, out_dtype: DTypeLike = None, keepdims: Flag = False, *, out: Out = None, name: str | None = None) -> NDArray:
    """The L1 or L2 norm of the elements along `axis`, by default of all."""
def normal(loc: ArrayLike = 0, scale: ArrayLike = 1, shape: Any = None, dtype: Any = None, device: Device | None = None, out: ArrayLike | None = None, *, ctx: Device | None = None, name: str | None = None) -> NDArray:
    """Draws from the normal distribution."""
def not_equal(lhs: ArrayLike, rhs: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`not_equal` of each pair of elements, with broadcasting."""
def one_hot(indices: ArrayLike, depth: Int, on_value: Real = 1.0, off_value: Real = 0.0, dtype: DTypeLike = None, *, out: Out = None, name: str | None = None) -> NDArray:
    """A new last axis of length `depth`, with `on_value` at each index that lies inside it."""
def ones(shape: Ints, device: Device | None = None, dtype: DTypeLike = None, *, ctx: Device | None = None, out: Out = None, name: str | None = None) -> NDArray:
    """An array of ones."""
def ones_like(data: ArrayLike, *, dtype: DTypeLike = None, out: Out = None, name: str | None = None) -> NDArray:
    """Ones with the shape of `data`, and by default its dtype."""
pad = Pad
pick = choose_element_0index
def pow(lhs: ArrayLike, rhs: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`power` of each pair of elements, with broadcasting."""
power = pow
def preloaded_multi_mp_sgd_mom_update(*data: ArrayLike, num_weights: Int = 1, out: Any = None, name: str | None = None, **kwargs: Any) -> Any:
    """`multi_mp_sgd_mom_update`, with the rates and the decays as two last arrays."""
def preloaded_multi_mp_sgd_update(*data: ArrayLike, num_weights: Int = 1, out: Any = None, name: str | None = None, **kwargs: Any) -> Any:
    """`multi_mp_sgd_update`, with the rates and the decays as two last arrays."""
def preloaded_multi_sgd_mom_update(*data: ArrayLike, num_weights: Int = 1, out: Any = None, name: str | None = None, **kwargs: Any) -> Any:
    """`multi_sgd_mom_update`, with the rates and the decays as two last arrays."""
def preloaded_multi_sgd_update(*data: ArrayLike, num_weights: Int = 1, out: Any = None, name: str | None = None, **kwargs: Any) -> Any:
    """`multi_sgd_update`, with the rates and the decays as two last arrays."""
def prod(data: ArrayLike, axis: Ints | None = None, keepdims: Flag = False, exclude: Flag = False, *, out: Out = None, name: str | None = None) -> NDArray:
    """The prod over `axis`, or with `exclude` over all other axes."""
def quantized_reshape(data: ArrayLike, min_data: ArrayLike, max_data: ArrayLike, *, out: Out = None, name: str | None = None, **kwargs: Any) -> list[NDArray]:
    """`Reshape` of integers, and their range."""
def quantized_transpose(data: ArrayLike, min_data: ArrayLike, max_data: ArrayLike, *, out: Out = None, name: str | None = None, **kwargs: Any) -> list[NDArray]:
    """`transpose` of integers, and their range."""
def radians(data: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`radians` of each element."""
def random_binomial(n: ArrayLike = 1, p: ArrayLike = 0.5, shape: Any = None, dtype: Any = None, device: Device | None = None, out: ArrayLike | None = None, *, ctx: Device | None = None, name: str | None = None) -> NDArray:
    """Draws from the binomial distribution."""
def random_exponential(lam: ArrayLike = 1, shape: Any = None, dtype: Any = None, device: Device | None = None, out: ArrayLike | None = None, *, ctx: Device | None = None, name: str | None = None) -> NDArray:
    """Draws from the exponential distribution."""
def random_gamma(alpha: ArrayLike = 1, beta: ArrayLike = 1, shape: Any = None, dtype: Any = None, device: Device | None = None, out: ArrayLike | None = None, *, ctx: Device | None = None, name: str | None = None) -> NDArray:
    """Draws from the gamma distribution."""
def random_generalized_negative_binomial(mu: ArrayLike = 1, alpha: ArrayLike = 1, shape: Any = None, dtype: Any = None, device: Device | None = None, out: ArrayLike | None = None, *, ctx: Device | None = None, name: str | None = None) -> NDArray:
    """Draws from the generalized negative binomial distribution."""
def random_negative_binomial(k: ArrayLike = 1, p: ArrayLike = 1, shape: Any = None, dtype: Any = None, device: Device | None = None, out: ArrayLike | None = None, *, ctx: Device | None = None, name: str | None = None) -> NDArray:
    """Draws from the negative binomial distribution."""
random_normal = normal
def random_pdf_dirichlet(sample: ArrayLike, alpha: ArrayLike, is_log: Flag = False, *, out: Out = None, name: str | None = None) -> NDArray:
    """The dirichlet density at `sample`, or with `is_log` its logarithm."""
def random_pdf_exponential(sample: ArrayLike, lam: ArrayLike, is_log: Flag = False, *, out: Out = None, name: str | None = None) -> NDArray:
    """The exponential density at `sample`, or with `is_log` its logarithm."""
def random_pdf_gamma(sample: ArrayLike, alpha: ArrayLike, beta: ArrayLike, is_log: Flag = False, *, out: Out = None, name: str | None = None) -> NDArray:
    """The gamma density at `sample`, or with `is_log` its logarithm."""
def random_pdf_generalized_negative_binomial(sample: ArrayLike, mu: ArrayLike, alpha: ArrayLike, is_log: Flag = False, *, out: Out = None, name: str | None = None) -> NDArray:
    """The generalized negative binomial density at `sample`, or with `is_log` its logarithm."""
def random_pdf_negative_binomial(sample: ArrayLike, k: ArrayLike, p: ArrayLike, is_log: Flag = False, *, out: Out = None, name: str | None = None) -> NDArray:
    """The negative binomial density at `sample`, or with `is_log` its logarithm."""
def random_pdf_normal(sample: ArrayLike, mu: ArrayLike, sigma: ArrayLike, is_log: Flag = False, *, out: Out = None, name: str | None = None) -> NDArray:
    """The normal density at `sample`, or with `is_log` its logarithm."""
def random_pdf_poisson(sample: ArrayLike, lam: ArrayLike, is_log: Flag = False, *, out: Out = None, name: str | None = None) -> NDArray:
    """The poisson density at `sample`, or with `is_log` its logarithm."""
def random_pdf_uniform(sample: ArrayLike, low: ArrayLike, high: ArrayLike, is_log: Flag = False, *, out: Out = None, name: str | None = None) -> NDArray:
    """The uniform density at `sample`, or with `is_log` its logarithm."""
def random_poisson(lam: ArrayLike = 1, shape: Any = None, dtype: Any = None, device: Device | None = None, out: ArrayLike | None = None, *, ctx: Device | None = None, name: str | None = None) -> NDArray:
    """Draws from the poisson distribution."""
def random_randint(low: Int, high: Int, shape: Ints | None = None, dtype: DTypeLike = None, device: Device | None = None, out: ArrayLike | None = None, *, ctx: Device | None = None, name: str | None = None) -> NDArray:
    """Integers from `low` up to, and without, `high`. They are int32 by default."""
def random_uniform(low: ArrayLike = 0, high: ArrayLike = 1, shape: Any = None, dtype: Any = None, device: Device | None = None, out: ArrayLike | None = None, *, ctx: Device | None = None, name: str | None = None) -> NDArray:
    """Draws from the uniform distribution."""
def ravel_multi_index(data: ArrayLike, shape: Ints, *, out: Out = None, name: str | None = None) -> NDArray:
    """The flat position in `shape` of each column of coordinates. The first length may be -1."""
def rcbrt(data: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`rcbrt` of each element."""
def reciprocal(data: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`reciprocal` of each element."""
def relu(data: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`relu` of each element."""
def repeat(data: ArrayLike, repeats: Int, axis: Int | None = None, *, out: Out = None, name: str | None = None) -> NDArray:
    """Each element repeated along an axis, or along the flattened array."""
def reset_arrays(*data: ArrayLike, num_arrays: Int | None = None, out: Out = None, name: str | None = None, **kwargs: Any) -> list[NDArray]:
    """Set every element of the arrays to zero."""
reshape = Reshape
def reshape_like(lhs: ArrayLike, rhs: ArrayLike, lhs_begin: Int | None = None, lhs_end: Int | None = None, rhs_begin: Int | None = None, rhs_end: Int | None = None, *, out: Out = None, name: str | None = None) -> NDArray:
    """`lhs` in the shape of `rhs`, or with one range of its axes replaced by a range of those."""
reverse = flip
def rint(data: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`rint` of each element."""
def rmsprop_update(weight: ArrayLike, grad: ArrayLike, n: ArrayLike, lr: Real, gamma1: Real = 0.95, epsilon: Real = 1e-08, wd: Real = 0.0, rescale_grad: Real = 1.0, clip_gradient: Real = -1.0, clip_weights: Real = -1.0, out: Any = None, *, name: str | None = None) -> NDArray:
    """The weight after a step of RMSProp. It changes `n`."""
def rmspropalex_update(weight: ArrayLike, grad: ArrayLike, n: ArrayLike, g: ArrayLike, delta: ArrayLike, lr: Real, gamma1: Real = 0.95, gamma2: Real = 0.9, epsilon: Real = 1e-08, wd: Real = 0.0, rescale_grad: Real = 1.0, clip_gradient: Real = -1.0, clip_weights: Real = -1.0, out: Any = None, *, name: str | None = None) -> NDArray:
    """The weight after a step of centred RMSProp. It changes `n`, `g` and `delta`."""
def round(data: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`round` of each element."""
def rsqrt(data: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`rsqrt` of each element."""
def sample_binomial(n: ArrayLike, p: ArrayLike, shape: Any = None, dtype: Any = None, *, out: Out = None, name: str | None = None) -> NDArray:
    """Draws from the binomial distribution, for each element of the parameters."""
def sample_categorical(data: ArrayLike, shape: Ints | None = None, get_prob: Flag = False, dtype: DTypeLike = None, *, out: Out = None, name: str | None = None) -> Any:
    """Classes drawn by the weights on the last axis; with `get_prob`, also their logarithms."""
def sample_exponential(lam: ArrayLike, shape: Any = None, dtype: Any = None, *, out: Out = None, name: str | None = None) -> NDArray:
    """Draws from the exponential distribution, for each element of the parameters."""
def sample_gamma(alpha: ArrayLike, beta: ArrayLike, shape: Any = None, dtype: Any = None, *, out: Out = None, name: str | None = None) -> NDArray:
    """Draws from the gamma distribution, for each element of the parameters."""
def sample_generalized_negative_binomial(mu: ArrayLike, alpha: ArrayLike, shape: Any = None, dtype: Any = None, *, out: Out = None, name: str | None = None) -> NDArray:
    """Draws from the generalized negative binomial distribution, for each element of the parameters."""
def sample_multinomial(data: ArrayLike, *args: Any, shape: Ints | None = None, get_prob: Flag = False, dtype: DTypeLike = None, **kwargs: Any) -> Any:
    """Classes drawn by the weights on the last axis; with `get_prob`, also their logarithms."""
def sample_negative_binomial(k: ArrayLike, p: ArrayLike, shape: Any = None, dtype: Any = None, *, out: Out = None, name: str | None = None) -> NDArray:
    """Draws from the negative binomial distribution, for each element of the parameters."""
def sample_normal(mu: ArrayLike, sigma: ArrayLike, shape: Any = None, dtype: Any = None, *, out: Out = None, name: str | None = None) -> NDArray:
    """Draws from the normal distribution, for each element of the parameters."""
def sample_poisson(lam: ArrayLike, shape: Any = None, dtype: Any = None, *, out: Out = None, name: str | None = None) -> NDArray:
    """Draws from the poisson distribution, for each element of the parameters."""
def sample_uniform(low: ArrayLike, high: ArrayLike, shape: Any = None, dtype: Any = None, *, out: Out = None, name: str | None = None) -> NDArray:
    """Draws from the uniform distribution, for each element of the parameters."""
def scatter_nd(data: ArrayLike, indices: ArrayLike, shape: Ints, *, out: Out = None, name: str | None = None) -> NDArray:
    """Zeros of `shape`, with `data` at `[indices[0], indices[1], ...]`."""
def sgd_mom_update(weight: ArrayLike, grad: ArrayLike, mom: ArrayLike, lr: Real, momentum: Real = 0.0, wd: Real = 0.0, rescale_grad: Real = 1.0, clip_gradient: Real = -1.0, lazy_update: Flag = True, out: Any = None, *, name: str | None = None) -> NDArray:
    """`sgd_update` with a velocity, `mom`, which it changes in place."""
def sgd_update(weight: ArrayLike, grad: ArrayLike, lr: Real, wd: Real = 0.0, rescale_grad: Real = 1.0, clip_gradient: Real = -1.0, lazy_update: Flag = True, out: Any = None, *, name: str | None = None) -> NDArray:
    """`weight - lr * (grad + wd * weight)`. Pass `out=weight` to update in place."""
def shape_array(data: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """The shape of `data`, as an int64 vector."""
def shuffle(data: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """The rows of `data` in a random order."""
def sigmoid(data: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`sigmoid` of each element."""
def sign(data: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`sign` of each element."""
def signsgd_update(weight: ArrayLike, grad: ArrayLike, lr: Real, wd: Real = 0.0, rescale_grad: Real = 1.0, clip_gradient: Real = -1.0, out: Any = None, *, name: str | None = None) -> NDArray:
    """`weight - lr * (sign(grad) + wd * weight)`."""
def signum_update(weight: ArrayLike, grad: ArrayLike, mom: ArrayLike, lr: Real, momentum: Real = 0.0, wd: Real = 0.0, rescale_grad: Real = 1.0, clip_gradient: Real = -1.0, wd_lh: Real = 0.0, out: Any = None, *, name: str | None = None) -> NDArray:
    """The weight after a step along the sign of the velocity, `mom`, which it changes."""
def sin(data: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`sin` of each element."""
def sinh(data: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`sinh` of each element."""
def size_array(data: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """The number of elements, as an int64 vector of one."""
slice = crop
def slice_axis(data: ArrayLike, axis: Int, begin: Int, end: Int | None = None, *, out: Out = None, name: str | None = None) -> NDArray:
    """The range from `begin` to `end` of one axis, which it must lie inside."""
def slice_like(data: ArrayLike, shape_like: ArrayLike, axes: Ints | None = (), *, out: Out = None, name: str | None = None) -> NDArray:
    """The start of `data`, as long as `shape_like` on the given axes, by default all."""
def smooth_l1(data: ArrayLike, scalar: Real = 1.0, *, out: Out = None, name: str | None = None) -> NDArray:
    """`(scalar * x) ** 2 / 2` within `1 / scalar ** 2` of zero, and straight lines beyond."""
def softmax(data: ArrayLike, length: ArrayLike | None = None, axis: Int = -1, temperature: Real | None = None, dtype: DTypeLike = None, use_length: Flag = False, *, out: Out = None, name: str | None = None) -> NDArray:
    """The softmax along `axis`; with `length`, of only so many leading elements."""
def softmax_cross_entropy(data: ArrayLike, label: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """The sum over a batch of the negative log-probabilities of the labels."""
def softmin(data: ArrayLike, axis: Int = -1, temperature: Real | None = None, dtype: DTypeLike = None, use_length: Flag = False, length: ArrayLike | None = None, *, out: Out = None, name: str | None = None) -> NDArray:
    """The softmin along `axis`; with `length`, of only so many leading elements."""
def softsign(data: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`softsign` of each element."""
def sort(data: ArrayLike, axis: Int | None = -1, is_ascend: Flag = True, *, out: Out = None, name: str | None = None) -> NDArray:
    """The values in order along an axis, or of the flattened array."""
def space_to_depth(data: ArrayLike, block_size: Int, *, out: Out = None, name: str | None = None) -> NDArray:
    """Square blocks of pixels moved into channels; the inverse of `depth_to_space`."""
split = SliceChannel
def split_v2(ary: ArrayLike, indices_or_sections: Ints, axis: Int = 0, squeeze_axis: Flag = False, *, out: Out = None, name: str | None = None) -> Any:
    """`ary` cut at the given positions, or into that many equal pieces."""
def sqrt(data: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`sqrt` of each element."""
def square(data: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`square` of each element."""
def squeeze(data: ArrayLike, axis: Ints | None = None, *, out: Out = None, name: str | None = None) -> NDArray:
    """`data` without the given axes of length 1, by default all of them."""
def stack(*data: ArrayLike, axis: Int = 0, num_args: Int | None = None, out: Out = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The arrays, which have one shape, joined along a new axis."""
stop_gradient = BlockGrad
subtract = elemwise_sub
def sum(data: ArrayLike, axis: Ints | None = None, keepdims: Flag = False, exclude: Flag = False, *, out: Out = None, name: str | None = None) -> NDArray:
    """The sum over `axis`, or with `exclude` over all other axes."""
sum_axis = sum
swapaxes = SwapAxis
def take(a: ArrayLike, indices: ArrayLike, axis: Int = 0, mode: str = 'clip', *, out: Out = None, name: str | None = None) -> NDArray:
    """The slices at `indices` along an axis. One outside it is clipped, wrapped or an error."""
def tan(data: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`tan` of each element."""
def tanh(data: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`tanh` of each element."""
def tile(data: ArrayLike, reps: Ints, *, out: Out = None, name: str | None = None) -> NDArray:
    """`data` repeated as a whole along each axis."""
def topk(data: ArrayLike, axis: Int | None = -1, k: Int = 1, ret_typ: str = 'indices', is_ascend: Flag = False, dtype: DTypeLike = None, *, out: Out = None, name: str | None = None) -> Any:
    """The `k` largest along an axis: their "indices", their "value", "both", or a "mask" of them."""
def transpose(data: ArrayLike, axes: Ints | None = None, *, out: Out = None, name: str | None = None) -> NDArray:
    """`data` with its axes in the given order, by default reversed."""
true_divide = divide
def trunc(data: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`trunc` of each element."""
uniform = random_uniform
def unravel_index(data: ArrayLike, shape: Ints, *, out: Out = None, name: str | None = None) -> NDArray:
    """The coordinates in `shape` of flat positions, on a new first axis."""
def where(condition: ArrayLike, x: ArrayLike, y: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`x` where the condition is not zero and `y` elsewhere. A vector chooses whole rows."""
zeros = empty
def zeros_like(data: ArrayLike, *, dtype: DTypeLike = None, out: Out = None, name: str | None = None) -> NDArray:
    """Zeros with the shape and storage type of `data`, and by default its dtype."""
