# Written by tests/stubs from the table of operators. Do not edit.
# fmt: off
# ruff: noqa
from collections.abc import Sequence
from typing import Any
from opgraft._core.device import Device
from opgraft._interface.arrays import ndarray
from opgraft._stubs.likes import ArrayLike, DTypeLike, Flag, Int, Ints, Out, Real

from opgraft.numpy_extension import image as image
from opgraft.numpy_extension import random as random
def activation(data: ArrayLike, act_type: str = 'relu', *, out: Out = None, name: str | None = None) -> ndarray:
    """An activation function of each element."""
def add_n(*args: ArrayLike, num_args: Int | None = None, out: Out = None, name: str | None = None, **kwargs: Any) -> ndarray:
    """The sum of arrays of one shape."""
def arange_like(data: ArrayLike, start: Real = 0.0, step: Real = 1.0, repeat: Int = 1, device: Device | None = None, axis: Int | None = None, *, ctx: Device | None = None, out: Out = None, name: str | None = None) -> ndarray:
    """Evenly spaced values in the shape of `data`, or as many as its `axis` is long."""
def batch_dot(lhs: ArrayLike, rhs: ArrayLike, transpose_a: Flag = False, transpose_b: Flag = False, forward_stype: str | None = None, *, out: Out = None, name: str | None = None) -> ndarray:
    """The products of two equally shaped stacks of matrices."""
def batch_flatten(data: ArrayLike, *, out: Out = None, name: str | None = None) -> ndarray:
    """`data` with all axes but the first merged."""
def batch_norm(data: ArrayLike, gamma: ArrayLike, beta: ArrayLike, moving_mean: ArrayLike, moving_var: ArrayLike, eps: Real = 0.001, momentum: Real = 0.9, fix_gamma: Flag = True, use_global_stats: Flag = False, output_mean_var: Flag = False, axis: Int = 1, cudnn_off: Flag = False, min_calib_range: Real | None = None, max_calib_range: Real | None = None, *, out: Out = None, name: str | None = None) -> Any:
    """Each channel standardised, scaled by `gamma` unless `fix_gamma`, and shifted by `beta`."""
def batch_norm_with_relu(data: ArrayLike, gamma: ArrayLike, beta: ArrayLike, moving_mean: ArrayLike, moving_var: ArrayLike, eps: Real = 0.001, momentum: Real = 0.9, fix_gamma: Flag = True, use_global_stats: Flag = False, output_mean_var: Flag = False, axis: Int = 1, cudnn_off: Flag = False, min_calib_range: Real | None = None, max_calib_range: Real | None = None, *, out: Out = None, name: str | None = None) -> Any:
    """`BatchNorm`, and then `relu`."""
def bipartite_matching(data: ArrayLike, is_ascend: Flag = False, *, threshold: Real, topk: Int = -1, out: Out = None, name: str | None = None) -> list[ndarray]:
    """The column of each row and the row of each column, or -1, paired from the best score on."""
def box_decode(data: ArrayLike, anchors: ArrayLike, std0: Real = 1.0, std1: Real = 1.0, std2: Real = 1.0, std3: Real = 1.0, clip: Real = -1.0, format: str = 'center', *, out: Out = None, name: str | None = None) -> ndarray:
    """The corners that offsets lead to from `anchors`. A positive `clip` caps the log scales."""
def box_encode(samples: ArrayLike, matches: ArrayLike, anchors: ArrayLike, refs: ArrayLike, means: ArrayLike, stds: ArrayLike, *, out: Out = None, name: str | None = None) -> list[ndarray]:
    """The offsets from each anchor to the box of `refs` that it matches, and a mask of them."""
def box_iou(lhs: ArrayLike, rhs: ArrayLike, format: str = 'corner', *, out: Out = None, name: str | None = None) -> ndarray:
    """The intersection over union of each box of `lhs` with each box of `rhs`."""
def box_nms(data: ArrayLike, overlap_thresh: Real = 0.5, valid_thresh: Real = 0.0, topk: Int = -1, coord_start: Int = 2, score_index: Int = 1, id_index: Int = -1, background_id: Int = -1, force_suppress: Flag = False, in_format: str = 'corner', out_format: str = 'corner', *, out: Out = None, name: str | None = None) -> ndarray:
    """The rows that overlap no better row of their class, best first, and then rows of -1."""
def broadcast_greater(lhs: ArrayLike, rhs: ArrayLike, *, out: Out = None, name: str | None = None) -> ndarray:
    """`greater` of each pair of elements, with broadcasting."""
def broadcast_like(lhs: ArrayLike, rhs: ArrayLike, lhs_axes: Ints | None = None, rhs_axes: Ints | None = None, *, out: Out = None, name: str | None = None) -> ndarray:
    """`lhs` repeated to the shape of `rhs`, or some of its axes to the lengths of some of those."""
def cast(data: ArrayLike, dtype: DTypeLike, *, out: Out = None, name: str | None = None) -> ndarray:
    """`data` converted to `dtype`. As in MXNet, a gradient passes through integers too."""
def constraint_check(data: ArrayLike, msg: str = 'Constraint violated.', *, out: Out = None, name: str | None = None) -> ndarray:
    """True if every element of `data` is. Otherwise it raises `msg`, in a graph too."""
def contrib_quantize(data: ArrayLike, min_range: ArrayLike, max_range: ArrayLike, out_type: str = 'uint8', *, out: Out = None, name: str | None = None) -> list[ndarray]:
    """Floats as "int8" or "uint8", and the range of those. In uint8 a negative value becomes 0."""
def contrib_quantize_v2(data: ArrayLike, out_type: str = 'int8', min_calib_range: Real | None = None, max_calib_range: Real | None = None, *, out: Out = None, name: str | None = None) -> list[ndarray]:
    """`quantize` to the calibrated range, or else to that of `data`."""
def convolution(data: ArrayLike, weight: ArrayLike, bias: ArrayLike | None = None, kernel: Ints | None = None, stride: Ints | None = None, dilate: Ints | None = None, pad: Ints | None = None, num_filter: Int = 1, num_group: Int = 1, workspace: Int = 1024, no_bias: Flag = False, cudnn_tune: str | None = None, cudnn_off: Flag = False, layout: str | None = None, *, out: Out = None, name: str | None = None) -> ndarray:
    """Each filter applied to each window. A weight is (filters, channels / groups, *kernel)."""
def ctc_loss(data: ArrayLike, label: ArrayLike, data_lengths: ArrayLike | None = None, label_lengths: ArrayLike | None = None, use_data_lengths: Flag = False, use_label_lengths: Flag = False, blank_label: str = 'first', *, out: Out = None, name: str | None = None) -> ndarray:
    """The negative log-probability of each row of labels, given (time, batch, classes) scores."""
def custom(*inputs: ArrayLike, op_type: str | None = None, out: Out = None, name: str | None = None, **kwargs: Any) -> Any:
    """Call the operator registered as `op_type` on its arguments, then its auxiliary states."""
def deconvolution(data: ArrayLike, weight: ArrayLike, bias: ArrayLike | None = None, kernel: Ints | None = None, stride: Ints | None = None, dilate: Ints | None = None, pad: Ints | None = None, adj: Ints | None = None, target_shape: Ints | None = None, num_filter: Int = 1, num_group: Int = 1, workspace: Int = 512, no_bias: Flag | None = None, cudnn_tune: str | None = None, cudnn_off: Flag = False, layout: str | None = None, *, out: Out = None, name: str | None = None) -> ndarray:
    """The transpose of a convolution. A weight is (channels, filters / groups, *kernel)."""
def deformable_convolution(data: ArrayLike, offset: ArrayLike, weight: ArrayLike, bias: ArrayLike | None = None, kernel: Ints | None = None, stride: Ints | None = None, dilate: Ints | None = None, pad: Ints | None = None, num_filter: Int = 1, num_group: Int = 1, num_deformable_group: Int = 1, workspace: Int = 1024, no_bias: Flag = False, layout: str | None = None, *, out: Out = None, name: str | None = None) -> ndarray:
    """A convolution of images. `offset` has channels for y and x, for each tap of each group."""
def digamma(data: ArrayLike, *, out: Out = None, name: str | None = None) -> ndarray:
    """`digamma` of each element."""
def dropout(data: ArrayLike, p: Real = 0.5, mode: str = 'training', axes: Ints | None = (), cudnn_off: Flag | None = False, *, out: Out = None, name: str | None = None) -> ndarray:
    """In training, zero each element with probability `p` and scale up the rest."""
def embedding(data: ArrayLike, weight: ArrayLike, input_dim: Int | None = None, output_dim: Int | None = None, dtype: DTypeLike = None, sparse_grad: Flag = False, *, out: Out = None, name: str | None = None) -> ndarray:
    """The row of `weight` for each index in `data`. As in MXNet, one out of range is clipped."""
def erf(data: ArrayLike, *, out: Out = None, name: str | None = None) -> ndarray:
    """`erf` of each element."""
def erfinv(data: ArrayLike, *, out: Out = None, name: str | None = None) -> ndarray:
    """`erfinv` of each element."""
def fully_connected(data: ArrayLike, weight: ArrayLike, bias: ArrayLike | None = None, num_hidden: Int | None = None, no_bias: Flag = False, flatten: Flag = True, *, out: Out = None, name: str | None = None) -> ndarray:
    """`data @ weight.T + bias`, over the last axis or, with `flatten`, over all but the first."""
def gamma(data: ArrayLike, *, out: Out = None, name: str | None = None) -> ndarray:
    """`gamma` of each element."""
def gammaln(data: ArrayLike, *, out: Out = None, name: str | None = None) -> ndarray:
    """`gammaln` of each element."""
def gather_nd(data: ArrayLike, indices: ArrayLike, *, out: Out = None, name: str | None = None) -> ndarray:
    """`data[indices[0], indices[1], ...]`."""
def group_norm(data: ArrayLike, gamma: ArrayLike, beta: ArrayLike, num_groups: Int = 1, eps: Real = 0.001, output_mean_var: Flag = False, *, out: Out = None, name: str | None = None) -> Any:
    """Each group of a sample's channels standardised, then each channel scaled and shifted."""
def index_add(a: ArrayLike, ind: ArrayLike, val: ArrayLike, *, out: Out = None, name: str | None = None) -> ndarray:
    """A copy of `a` with `val` added at `[ind[0], ind[1], ...]`, once for each mention."""
def index_update(a: ArrayLike, ind: ArrayLike, val: ArrayLike, *, out: Out = None, name: str | None = None) -> ndarray:
    """A copy of `a` with `val` at `[ind[0], ind[1], ...]`."""
def instance_norm(data: ArrayLike, gamma: ArrayLike, beta: ArrayLike, eps: Real = 0.001, *, out: Out = None, name: str | None = None) -> ndarray:
    """Each channel of each sample standardised, then scaled and shifted."""
def interleaved_matmul_encdec_qk(queries: ArrayLike, keys_values: ArrayLike, heads: Int, *, out: Out = None, name: str | None = None) -> ndarray:
    """The scaled product of each query with each key, as (batch * heads, queries, keys)."""
def interleaved_matmul_encdec_valatt(keys_values: ArrayLike, attention: ArrayLike, heads: Int, *, out: Out = None, name: str | None = None) -> ndarray:
    """The values weighted by `attention`, as (queries, batch, heads * features)."""
def interleaved_matmul_selfatt_qk(queries_keys_values: ArrayLike, heads: Int, *, out: Out = None, name: str | None = None) -> ndarray:
    """The scaled product of each query with each key, as (batch * heads, time, time)."""
def interleaved_matmul_selfatt_valatt(queries_keys_values: ArrayLike, attention: ArrayLike, heads: Int, *, out: Out = None, name: str | None = None) -> ndarray:
    """The values weighted by `attention`, as (time, batch, heads * features)."""
def intgemm_fully_connected(data: ArrayLike, weight: ArrayLike, scaling: ArrayLike | None = None, bias: ArrayLike | None = None, num_hidden: Int | None = None, no_bias: Flag = False, flatten: Flag = True, out_type: str = 'float32', *, out: Out = None, name: str | None = None) -> ndarray:
    """`data @ weight.T * scaling + bias` with a prepared weight. "int32" takes no `scaling`."""
def intgemm_maxabsolute(data: ArrayLike, *, out: Out = None, name: str | None = None) -> ndarray:
    """The largest absolute value, with shape (1,)."""
def intgemm_prepare_data(data: ArrayLike, maxabs: ArrayLike, *, out: Out = None, name: str | None = None) -> ndarray:
    """Floats as int8 from -127 to 127, which stands for `maxabs`."""
def intgemm_prepare_weight(weight: ArrayLike, maxabs: ArrayLike | None = None, already_quantized: Flag = False, *, out: Out = None, name: str | None = None) -> ndarray:
    """`intgemm_prepare_data` of a weight, unless it is int8 already, in the order for a product."""
def intgemm_take_weight(weight: ArrayLike, indices: ArrayLike, *, out: Out = None, name: str | None = None) -> ndarray:
    """Some rows of a prepared weight, a multiple of 8, as another prepared weight."""
def layer_norm(data: ArrayLike, gamma: ArrayLike, beta: ArrayLike, axis: Int = -1, eps: Real = 1e-05, output_mean_var: Flag = False, *, out: Out = None, name: str | None = None) -> Any:
    """Each line along `axis` standardised, then scaled and shifted element by element."""
def leaky_relu(data: ArrayLike, gamma: ArrayLike | None = None, act_type: str = 'leaky', slope: Real = 0.25, lower_bound: Real = 0.125, upper_bound: Real = 0.334, *, out: Out = None, name: str | None = None) -> ndarray:
    """A relative of relu: "leaky", "prelu", "rrelu", "elu", "selu", "gelu" or "gelu_tanh"."""
def log_softmax(data: ArrayLike, *args: Any, axis: Int = -1, temperature: Real | None = None, dtype: DTypeLike = None, use_length: Flag = False, length: ArrayLike | None = None, **kwargs: Any) -> ndarray:
    """The log_softmax along `axis`; with `length`, of only so many leading elements."""
def masked_log_softmax(data: ArrayLike, mask: ArrayLike, axis: Int = -1, temperature: Real | None = 1.0, normalize: Flag = True, *, out: Out = None, name: str | None = None) -> ndarray:
    """The log_softmax of the elements where `mask` is true, and -inf elsewhere."""
def masked_softmax(data: ArrayLike, mask: ArrayLike, axis: Int = -1, temperature: Real | None = 1.0, normalize: Flag = True, *, out: Out = None, name: str | None = None) -> ndarray:
    """The softmax of the elements where `mask` is true, and 0 elsewhere."""
def modulated_deformable_convolution(data: ArrayLike, offset: ArrayLike, mask: ArrayLike | None, weight: ArrayLike, bias: ArrayLike | None = None, kernel: Ints | None = None, stride: Ints | None = None, dilate: Ints | None = None, pad: Ints | None = None, num_filter: Int = 1, num_group: Int = 1, num_deformable_group: Int = 1, workspace: Int = 1024, no_bias: Flag = False, im2col_step: Int = 64, layout: str | None = None, *, out: Out = None, name: str | None = None) -> ndarray:
    """`DeformableConvolution`, with what each tap reads multiplied by its channel of `mask`."""
def multibox_detection(cls_prob: ArrayLike, loc_pred: ArrayLike, anchor: ArrayLike, clip: Flag = True, threshold: Real = 0.01, background_id: Int = 0, nms_threshold: Real = 0.5, force_suppress: Flag = False, variances: Real | Sequence[Real] = (0.1, 0.1, 0.2, 0.2), nms_topk: Int = -1, *, out: Out = None, name: str | None = None) -> ndarray:
    """Rows of a class, a score and four corners, best first. A class of -1 marks no detection."""
def multibox_prior(data: ArrayLike, sizes: Real | Sequence[Real] = (1.0,), ratios: Real | Sequence[Real] = (1.0,), clip: Flag = False, steps: Real | Sequence[Real] = (-1.0, -1.0), offsets: Real | Sequence[Real] = (0.5, 0.5), *, out: Out = None, name: str | None = None) -> ndarray:
    """The (1, anchors, 4) corners of boxes around each pixel, as fractions of the image."""
def multibox_target(anchor: ArrayLike, label: ArrayLike, cls_pred: ArrayLike, overlap_threshold: Real = 0.5, ignore_label: Real = -1.0, negative_mining_ratio: Real = -1.0, negative_mining_thresh: Real = 0.5, minimum_negative_samples: Int = 0, variances: Real | Sequence[Real] = (0.1, 0.1, 0.2, 0.2), *, out: Out = None, name: str | None = None) -> list[ndarray]:
    """For each anchor: the offsets to its object, a mask of those, and its class plus 1 or else 0."""
def nonzero(a: ArrayLike, *, out: Out = None, name: str | None = None) -> ndarray:
    """The positions of the values that are not zero, one to a row."""
def norm(data: ArrayLike, ord: Int = 2, axis: Ints | None = None, out_dtype: DTypeLike = None, keepdims: Flag = False, *, out: Out = None, name: str | None = None) -> ndarray:
    """The L1 or L2 norm of the elements along `axis`, by default of all."""
def one_hot(indices: ArrayLike, depth: Int, on_value: Real = 1.0, off_value: Real = 0.0, dtype: DTypeLike = None, *, out: Out = None, name: str | None = None) -> ndarray:
    """A new last axis of length `depth`, with `on_value` at each index that lies inside it."""
def pad(data: ArrayLike, mode: str, pad_width: Sequence[Int], constant_value: Real = 0.0, *, out: Out = None, name: str | None = None) -> ndarray:
    """`data` with "constant", "edge" or "reflect" margins, before and after each axis in turn."""
def pick(data: ArrayLike, *args: Any, index: ArrayLike = ..., axis: Int | None = -1, keepdims: Flag = False, mode: str = 'clip', **kwargs: Any) -> ndarray:
    """One element from each line along `axis`. An index outside it is clipped or wrapped."""
def pooling(data: ArrayLike, *args: Any, kernel: Ints | None = None, pool_type: str = 'max', global_pool: Flag = False, cudnn_off: Flag = False, pooling_convention: str = 'valid', stride: Ints | None = None, pad: Ints | None = None, p_value: Int | None = None, count_include_pad: Flag | None = None, layout: str | None = None, **kwargs: Any) -> ndarray:
    """The "max", "avg", "sum" or "lp" norm of each window, or with `global_pool` of each channel."""
def quantized_act(data: ArrayLike, min_data: ArrayLike, max_data: ArrayLike, *, out: Out = None, name: str | None = None, **kwargs: Any) -> list[ndarray]:
    """`Activation` of integers, and their range."""
def quantized_concat(*data: ArrayLike, dim: Int = 1, num_args: Int | None = None, out: Out = None, name: str | None = None, **kwargs: Any) -> list[ndarray]:
    """`Concat` of integers in a range that holds all of theirs, and that range."""
def quantized_conv(data: ArrayLike, weight: ArrayLike, bias: ArrayLike | None = None, min_data: ArrayLike | None = None, max_data: ArrayLike | None = None, min_weight: ArrayLike | None = None, max_weight: ArrayLike | None = None, min_bias: ArrayLike | None = None, max_bias: ArrayLike | None = None, no_bias: Flag = False, *, out: Out = None, name: str | None = None, **kwargs: Any) -> list[ndarray]:
    """`Convolution` of integers as int32, and its range."""
def quantized_elemwise_add(lhs: ArrayLike, rhs: ArrayLike, lhs_min: ArrayLike, lhs_max: ArrayLike, rhs_min: ArrayLike, rhs_max: ArrayLike, min_calib_range: Real | None = None, max_calib_range: Real | None = None, *, out: Out = None, name: str | None = None) -> list[ndarray]:
    """The sum and its range, as small integers if that is calibrated and else as int32."""
def quantized_elemwise_mul(lhs: ArrayLike, rhs: ArrayLike, lhs_min: ArrayLike, lhs_max: ArrayLike, rhs_min: ArrayLike, rhs_max: ArrayLike, min_calib_range: Real | None = None, max_calib_range: Real | None = None, enable_float_output: Flag = False, *, out: Out = None, name: str | None = None) -> Any:
    """The product and its range, as int8 if that is calibrated and else as int32; or as floats."""
def quantized_embedding(data: ArrayLike, weight: ArrayLike, min_weight: ArrayLike, max_weight: ArrayLike, *, out: Out = None, name: str | None = None, **kwargs: Any) -> list[ndarray]:
    """`Embedding` in a table of integers, and its range."""
def quantized_flatten(data: ArrayLike, min_data: ArrayLike, max_data: ArrayLike, *, out: Out = None, name: str | None = None, **kwargs: Any) -> list[ndarray]:
    """`Flatten` of integers, and their range."""
def quantized_fully_connected(data: ArrayLike, weight: ArrayLike, bias: ArrayLike | None = None, min_data: ArrayLike | None = None, max_data: ArrayLike | None = None, min_weight: ArrayLike | None = None, max_weight: ArrayLike | None = None, min_bias: ArrayLike | None = None, max_bias: ArrayLike | None = None, no_bias: Flag = False, *, out: Out = None, name: str | None = None, **kwargs: Any) -> list[ndarray]:
    """`FullyConnected` of integers as int32, and its range."""
def quantized_pooling(data: ArrayLike, min_data: ArrayLike, max_data: ArrayLike, *, out: Out = None, name: str | None = None, **kwargs: Any) -> list[ndarray]:
    """`Pooling` of integers, and their range."""
def quantized_reshape(data: ArrayLike, min_data: ArrayLike, max_data: ArrayLike, *, out: Out = None, name: str | None = None, **kwargs: Any) -> list[ndarray]:
    """`_npx_reshape` of integers, and their range."""
def quantized_transpose(data: ArrayLike, min_data: ArrayLike, max_data: ArrayLike, *, out: Out = None, name: str | None = None, **kwargs: Any) -> list[ndarray]:
    """`_npi_transpose` of integers, and their range."""
def relu(data: ArrayLike, *, out: Out = None, name: str | None = None) -> ndarray:
    """`relu` of each element."""
def requantize(data: ArrayLike, min_range: ArrayLike, max_range: ArrayLike, out_type: str = 'int8', min_calib_range: Real | None = None, max_calib_range: Real | None = None, *, out: Out = None, name: str | None = None) -> list[ndarray]:
    """The int32 result of a layer as small integers, in the calibrated range or else its own."""
def reshape(a: ArrayLike, newshape: Ints, reverse: Flag = False, order: str = 'C', *, out: Out = None, name: str | None = None) -> ndarray:
    """The same elements in another shape, in which some lengths are codes."""
def reshape_like(lhs: ArrayLike, rhs: ArrayLike, lhs_begin: Int | None = None, lhs_end: Int | None = None, rhs_begin: Int | None = None, rhs_end: Int | None = None, *, out: Out = None, name: str | None = None) -> ndarray:
    """`lhs` in the shape of `rhs`, or with one range of its axes replaced by a range of those."""
def rnn(data: ArrayLike, *args: Any, parameters: ArrayLike = ..., state: ArrayLike = ..., state_cell: ArrayLike | None = None, sequence_length: ArrayLike | None = None, state_size: Int = 0, num_layers: Int = 1, bidirectional: Flag = False, mode: str = '', p: Real = 0.0, state_outputs: Flag = False, projection_size: Int | None = None, lstm_state_clip_min: Real | None = None, lstm_state_clip_max: Real | None = None, lstm_state_clip_nan: Flag | None = False, use_sequence_length: Flag = False, **kwargs: Any) -> Any:
    """Layers of "rnn_relu", "rnn_tanh", "lstm" or "gru" cells over (time, batch, features)."""
def roi_pooling(data: ArrayLike, rois: ArrayLike, pooled_size: Ints, spatial_scale: Real, *, out: Out = None, name: str | None = None) -> ndarray:
    """The maximum of each cell of a grid over each region, which is rounded to whole pixels."""
def round_ste(data: ArrayLike, *, out: Out = None, name: str | None = None) -> ndarray:
    """`_contrib_round_ste` of each element."""
def scalar_poisson(lam: ArrayLike = 1, shape: Any = None, dtype: Any = None, device: Device | None = None, out: ArrayLike | None = None, *, ctx: Device | None = None, name: str | None = None) -> ndarray:
    """Draws from the poisson distribution."""
def sequence_last(data: ArrayLike, sequence_length: ArrayLike | None = None, use_sequence_length: Flag = False, axis: Int = 0, *, out: Out = None, name: str | None = None) -> ndarray:
    """The last step of each sequence, or zeros for an empty one."""
def sequence_mask(data: ArrayLike, sequence_length: ArrayLike | None = None, use_sequence_length: Flag = False, value: Real = 0.0, axis: Int = 0, *, out: Out = None, name: str | None = None) -> ndarray:
    """`data` with `value` beyond the end of each sequence."""
def sequence_reverse(data: ArrayLike, sequence_length: ArrayLike | None = None, use_sequence_length: Flag = False, axis: Int = 0, *, out: Out = None, name: str | None = None) -> ndarray:
    """Each sequence backwards. What lies beyond its end stays where it is."""
def shape_array(data: ArrayLike, *, out: Out = None, name: str | None = None) -> ndarray:
    """The shape of `data`, as an int64 vector."""
def sigmoid(data: ArrayLike, *, out: Out = None, name: str | None = None) -> ndarray:
    """`sigmoid` of each element."""
def sign_ste(data: ArrayLike, *, out: Out = None, name: str | None = None) -> ndarray:
    """`_contrib_sign_ste` of each element."""
def sldwin_atten_context(score: ArrayLike, value: ArrayLike, dilation: ArrayLike, w: Int, symmetric: Flag = True, *, out: Out = None, name: str | None = None) -> ndarray:
    """The values in each window, weighted by scores in the layout of `sldwin_atten_score`."""
def sldwin_atten_mask_like(score: ArrayLike, dilation: ArrayLike, valid_length: ArrayLike, w: Int, symmetric: Flag = True, *, out: Out = None, name: str | None = None) -> ndarray:
    """1 for each score whose query and key both lie within `valid_length`, and otherwise 0."""
def sldwin_atten_score(query: ArrayLike, key: ArrayLike, dilation: ArrayLike, w: Int, symmetric: Flag = True, *, out: Out = None, name: str | None = None) -> ndarray:
    """The product of each query with `w` keys before it, its own and, if `symmetric`, `w` after."""
def slice(data: ArrayLike, begin: Int | Sequence[Int | None] | None, end: Int | Sequence[Int | None] | None, step: Int | Sequence[Int | None] | None = None, *, out: Out = None, name: str | None = None) -> ndarray:
    """`data[begin[0]:end[0]:step[0], ...]` over the leading axes."""
def slice_channel(data: ArrayLike, num_outputs: Int, axis: Int = 1, squeeze_axis: Flag = False, *, out: Out = None, name: str | None = None) -> Any:
    """`data` cut into equal pieces along `axis`, which `squeeze_axis` then removes."""
def slice_like(data: ArrayLike, shape_like: ArrayLike, axes: Ints | None = (), *, out: Out = None, name: str | None = None) -> ndarray:
    """The start of `data`, as long as `shape_like` on the given axes, by default all."""
def smooth_l1(data: ArrayLike, scalar: Real = 1.0, *, out: Out = None, name: str | None = None) -> ndarray:
    """`(scalar * x) ** 2 / 2` within `1 / scalar ** 2` of zero, and straight lines beyond."""
def softmax(data: ArrayLike, *args: Any, length: ArrayLike | None = None, axis: Int = -1, temperature: Real | None = None, dtype: DTypeLike = None, use_length: Flag = False, **kwargs: Any) -> ndarray:
    """The softmax along `axis`; with `length`, of only so many leading elements."""
def softmin(data: ArrayLike, axis: Int = -1, temperature: Real | None = None, dtype: DTypeLike = None, use_length: Flag = False, length: ArrayLike | None = None, *, out: Out = None, name: str | None = None) -> ndarray:
    """The softmin along `axis`; with `length`, of only so many leading elements."""
def softsign(data: ArrayLike, *, out: Out = None, name: str | None = None) -> ndarray:
    """`softsign` of each element."""
def stop_gradient(data: ArrayLike, *, out: Out = None, name: str | None = None) -> ndarray:
    """`data`, through which no gradient flows."""
def sync_batch_norm(data: ArrayLike, gamma: ArrayLike, beta: ArrayLike, moving_mean: ArrayLike, moving_var: ArrayLike, eps: Real = 0.001, momentum: Real = 0.9, fix_gamma: Flag = True, use_global_stats: Flag = False, output_mean_var: Flag = False, ndev: Int = 1, key: str = '', *, out: Out = None, name: str | None = None) -> Any:
    """`BatchNorm`, for models that were written for several devices and now run on one."""
def tensor_poisson(lam: ArrayLike, shape: Any = None, dtype: Any = None, *, out: Out = None, name: str | None = None) -> ndarray:
    """Draws from the poisson distribution, for each element of the parameters."""
def topk(data: ArrayLike, axis: Int | None = -1, k: Int = 1, ret_typ: str = 'indices', is_ascend: Flag = False, dtype: DTypeLike = None, *, out: Out = None, name: str | None = None) -> Any:
    """The `k` largest along an axis: their "indices", their "value", "both", or a "mask" of them."""
