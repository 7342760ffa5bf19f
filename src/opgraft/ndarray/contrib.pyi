# Written by tests/stubs from the table of operators. Do not edit.
# fmt: off
# ruff: noqa
from collections.abc import Sequence
from typing import Any
from opgraft._core.device import Device
from opgraft._interface.arrays import NDArray, ndarray
from opgraft._stubs.likes import ArrayLike, DTypeLike, Flag, Int, Ints, Out, Real

from opgraft._interface.control import cond as cond, foreach as foreach, while_loop as while_loop
from opgraft._stubs.ndarray import (
    CTCLoss as CTCLoss, ctc_loss as ctc_loss, quantized_reshape as quantized_reshape,
    quantized_transpose as quantized_transpose
)
def AdaptiveAvgPooling2D(data: ArrayLike, output_size: Ints = 1, *, out: Out = None, name: str | None = None) -> NDArray:
    """Each image averaged over a grid of `output_size` cells."""
def BatchNormWithReLU(data: ArrayLike, gamma: ArrayLike, beta: ArrayLike, moving_mean: ArrayLike, moving_var: ArrayLike, eps: Real = 0.001, momentum: Real = 0.9, fix_gamma: Flag = True, use_global_stats: Flag = False, output_mean_var: Flag = False, axis: Int = 1, cudnn_off: Flag = False, min_calib_range: Real | None = None, max_calib_range: Real | None = None, *, out: Out = None, name: str | None = None) -> Any:
    """`BatchNorm`, and then `relu`."""
def BilinearResize2D(data: ArrayLike, like: ArrayLike | None = None, height: Int = 1, width: Int = 1, scale_height: Real | None = None, scale_width: Real | None = None, mode: str = 'size', align_corners: Flag = True, *, out: Out = None, name: str | None = None) -> NDArray:
    """Images interpolated to a size, by a scale, or in the mode "like" to the size of `like`."""
def DeformableConvolution(data: ArrayLike, offset: ArrayLike, weight: ArrayLike, bias: ArrayLike | None = None, kernel: Ints | None = None, stride: Ints | None = None, dilate: Ints | None = None, pad: Ints | None = None, num_filter: Int = 1, num_group: Int = 1, num_deformable_group: Int = 1, workspace: Int = 1024, no_bias: Flag = False, layout: str | None = None, *, out: Out = None, name: str | None = None) -> NDArray:
    """A convolution of images. `offset` has channels for y and x, for each tap of each group."""
def DeformablePSROIPooling(data: ArrayLike, rois: ArrayLike, trans: ArrayLike | None = None, *, spatial_scale: Real, output_dim: Int, group_size: Int, pooled_size: Int, part_size: Int = 0, sample_per_part: Int = 1, trans_std: Real = 0.0, no_trans: Flag = False, out: Out = None, name: str | None = None) -> NDArray:
    """`PSROIPooling` of interpolated points, with each cell moved by `trans * trans_std` regions."""
def ModulatedDeformableConvolution(data: ArrayLike, offset: ArrayLike, mask: ArrayLike | None, weight: ArrayLike, bias: ArrayLike | None = None, kernel: Ints | None = None, stride: Ints | None = None, dilate: Ints | None = None, pad: Ints | None = None, num_filter: Int = 1, num_group: Int = 1, num_deformable_group: Int = 1, workspace: Int = 1024, no_bias: Flag = False, im2col_step: Int = 64, layout: str | None = None, *, out: Out = None, name: str | None = None) -> NDArray:
    """`DeformableConvolution`, with what each tap reads multiplied by its channel of `mask`."""
def MultiBoxDetection(cls_prob: ArrayLike, loc_pred: ArrayLike, anchor: ArrayLike, clip: Flag = True, threshold: Real = 0.01, background_id: Int = 0, nms_threshold: Real = 0.5, force_suppress: Flag = False, variances: Real | Sequence[Real] = (0.1, 0.1, 0.2, 0.2), nms_topk: Int = -1, *, out: Out = None, name: str | None = None) -> NDArray:
    """Rows of a class, a score and four corners, best first. A class of -1 marks no detection."""
def MultiBoxPrior(data: ArrayLike, sizes: Real | Sequence[Real] = (1.0,), ratios: Real | Sequence[Real] = (1.0,), clip: Flag = False, steps: Real | Sequence[Real] = (-1.0, -1.0), offsets: Real | Sequence[Real] = (0.5, 0.5), *, out: Out = None, name: str | None = None) -> NDArray:
    """The (1, anchors, 4) corners of boxes around each pixel, as fractions of the image."""
def MultiBoxTarget(anchor: ArrayLike, label: ArrayLike, cls_pred: ArrayLike, overlap_threshold: Real = 0.5, ignore_label: Real = -1.0, negative_mining_ratio: Real = -1.0, negative_mining_thresh: Real = 0.5, minimum_negative_samples: Int = 0, variances: Real | Sequence[Real] = (0.1, 0.1, 0.2, 0.2), *, out: Out = None, name: str | None = None) -> list[NDArray]:
    """For each anchor: the offsets to its object, a mask of those, and its class plus 1 or else 0."""
def MultiProposal(cls_prob: ArrayLike, bbox_pred: ArrayLike, im_info: ArrayLike, rpn_pre_nms_top_n: Int = 6000, rpn_post_nms_top_n: Int = 300, threshold: Real = 0.7, rpn_min_size: Int = 16, scales: Sequence[Real] = (4, 8, 16, 32), ratios: Sequence[Real] = (0.5, 1, 2), feature_stride: Int = 16, output_score: Flag = False, iou_loss: Flag = False, *, out: Out = None, name: str | None = None) -> Any:
    """For each image, `rpn_post_nms_top_n` rows of its number and the corners of a likely box."""
def PSROIPooling(data: ArrayLike, rois: ArrayLike, spatial_scale: Real, output_dim: Int, pooled_size: Int, group_size: Int = 0, *, out: Out = None, name: str | None = None) -> NDArray:
    """The mean of each cell of a grid over each region, from the channels of that cell's group."""
def Proposal(cls_prob: ArrayLike, bbox_pred: ArrayLike, im_info: ArrayLike, rpn_pre_nms_top_n: Int = 6000, rpn_post_nms_top_n: Int = 300, threshold: Real = 0.7, rpn_min_size: Int = 16, scales: Sequence[Real] = (4, 8, 16, 32), ratios: Sequence[Real] = (0.5, 1, 2), feature_stride: Int = 16, output_score: Flag = False, iou_loss: Flag = False, *, out: Out = None, name: str | None = None) -> Any:
    """For each image, `rpn_post_nms_top_n` rows of its number and the corners of a likely box."""
def ROIAlign(data: ArrayLike, rois: ArrayLike, pooled_size: Ints, spatial_scale: Real, sample_ratio: Int = -1, position_sensitive: Flag = False, aligned: Flag = False, *, out: Out = None, name: str | None = None) -> NDArray:
    """The mean of interpolated points in each cell of a grid over each region."""
def RROIAlign(data: ArrayLike, rois: ArrayLike, pooled_size: Ints, spatial_scale: Real, sampling_ratio: Int = -1, *, out: Out = None, name: str | None = None) -> NDArray:
    """`ROIAlign` of regions that are given by centre, width, height and an angle in degrees."""
def SparseEmbedding(data: ArrayLike, weight: ArrayLike, input_dim: Int | None = None, output_dim: Int | None = None, dtype: DTypeLike = None, deterministic: Flag = False, sparse_grad: Flag = True, *, out: Out = None, name: str | None = None) -> NDArray:
    """`Embedding` with `sparse_grad`, by its older name."""
def SyncBatchNorm(data: ArrayLike, gamma: ArrayLike, beta: ArrayLike, moving_mean: ArrayLike, moving_var: ArrayLike, eps: Real = 0.001, momentum: Real = 0.9, fix_gamma: Flag = True, use_global_stats: Flag = False, output_mean_var: Flag = False, ndev: Int = 1, key: str = '', *, out: Out = None, name: str | None = None) -> Any:
    """`BatchNorm`, for models that were written for several devices and now run on one."""
def adamw_update(weight: ArrayLike, grad: ArrayLike, mean: ArrayLike, var: ArrayLike, rescale_grad: ArrayLike, lr: Real, eta: Real, beta1: Real = 0.9, beta2: Real = 0.999, epsilon: Real = 1e-08, wd: Real = 0.0, clip_gradient: Real = -1.0, out: Any = None, *, name: str | None = None) -> NDArray:
    """The weight after a step of AdamW, without bias correction. It changes `mean` and `var`."""
def allclose(a: ArrayLike, b: ArrayLike, rtol: Real = 1e-05, atol: Real = 1e-08, equal_nan: Flag = True, *, out: Out = None, name: str | None = None) -> NDArray:
    """A uint8 scalar: 1 if `abs(a - b) <= atol + rtol * abs(b)` everywhere, and otherwise 0."""
def arange_like(data: ArrayLike, start: Real = 0.0, step: Real = 1.0, repeat: Int = 1, device: Device | None = None, axis: Int | None = None, *, ctx: Device | None = None, out: Out = None, name: str | None = None) -> NDArray:
    """Evenly spaced values in the shape of `data`, or as many as its `axis` is long."""
def bipartite_matching(data: ArrayLike, is_ascend: Flag = False, *, threshold: Real, topk: Int = -1, out: Out = None, name: str | None = None) -> list[NDArray]:
    """The column of each row and the row of each column, or -1, paired from the best score on."""
def boolean_mask(data: ArrayLike, index: ArrayLike, axis: Int = 0, *, out: Out = None, name: str | None = None) -> NDArray:
    """The slices along `axis` for which the vector `index` is not zero."""
def box_decode(data: ArrayLike, anchors: ArrayLike, std0: Real = 1.0, std1: Real = 1.0, std2: Real = 1.0, std3: Real = 1.0, clip: Real = -1.0, format: str = 'center', *, out: Out = None, name: str | None = None) -> NDArray:
    """The corners that offsets lead to from `anchors`. A positive `clip` caps the log scales."""
def box_encode(samples: ArrayLike, matches: ArrayLike, anchors: ArrayLike, refs: ArrayLike, means: ArrayLike, stds: ArrayLike, *, out: Out = None, name: str | None = None) -> list[NDArray]:
    """The offsets from each anchor to the box of `refs` that it matches, and a mask of them."""
def box_iou(lhs: ArrayLike, rhs: ArrayLike, format: str = 'corner', *, out: Out = None, name: str | None = None) -> NDArray:
    """The intersection over union of each box of `lhs` with each box of `rhs`."""
def box_nms(data: ArrayLike, overlap_thresh: Real = 0.5, valid_thresh: Real = 0.0, topk: Int = -1, coord_start: Int = 2, score_index: Int = 1, id_index: Int = -1, background_id: Int = -1, force_suppress: Flag = False, in_format: str = 'corner', out_format: str = 'corner', *, out: Out = None, name: str | None = None) -> NDArray:
    """The rows that overlap no better row of their class, best first, and then rows of -1."""
box_non_maximum_suppression = box_nms
def count_sketch(data: ArrayLike, h: ArrayLike, s: ArrayLike, out_dim: Int, processing_batch_size: Int = 32, *, out: Out = None, name: str | None = None) -> NDArray:
    """`out[..., h[i]] += data[..., i] * s[i]`, for a last axis of length `out_dim`."""
def dequantize(data: ArrayLike, min_range: ArrayLike, max_range: ArrayLike, out_type: str = 'float32', *, out: Out = None, name: str | None = None) -> NDArray:
    """The floats that integers with a range stand for."""
def div_sqrt_dim(data: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`data` over the square root of the length of its last axis."""
def dynamic_reshape(data: ArrayLike, shape: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`reshape` to the lengths and codes that an array holds."""
def edge_id(data: ArrayLike, u: ArrayLike, v: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`data[u[i], v[i]]` where a CSR matrix stores that element, and -1 where it does not."""
def fft(data: ArrayLike, compute_size: Int = 128, *, out: Out = None, name: str | None = None) -> NDArray:
    """The Fourier transform along the last axis, with real and imaginary parts in turn."""
def getnnz(data: ArrayLike, axis: Int | None = None, *, out: Out = None, name: str | None = None) -> NDArray:
    """How many elements a CSR matrix stores, in all or along an axis, as int64."""
def gradientmultiplier(data: ArrayLike, scalar: Real = 1.0, is_int: Flag = False, *, out: Out = None, name: str | None = None) -> NDArray:
    """`data`, whose gradient is multiplied by `scalar` on its way back."""
def group_adagrad_update(weight: ArrayLike, grad: ArrayLike, history: ArrayLike, lr: Real, rescale_grad: Real = 1.0, clip_gradient: Real = -1.0, epsilon: Real = 1e-05, out: Any = None, *, name: str | None = None) -> NDArray:
    """`adagrad_update` with one number of `history` for each row of a matrix."""
def hawkesll(lda: ArrayLike, alpha: ArrayLike, beta: ArrayLike, state: ArrayLike, lags: ArrayLike, marks: ArrayLike, valid_length: ArrayLike, max_time: ArrayLike, *, out: Out = None, name: str | None = None) -> list[NDArray]:
    """The log likelihood of each sequence of events until `max_time`, and the state by then."""
def ifft(data: ArrayLike, compute_size: Int = 128, *, out: Out = None, name: str | None = None) -> NDArray:
    """The real part of the inverse of `fft`. It is not divided by its length."""
def index_array(data: ArrayLike, axes: Ints | None = None, *, out: Out = None, name: str | None = None) -> NDArray:
    """The position of each element on the given axes, by default all, along a new last axis."""
def index_copy(old_tensor: ArrayLike, index_vector: ArrayLike, new_tensor: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """A copy of `old_tensor` with the rows of `new_tensor` in the given places."""
def interleaved_matmul_encdec_qk(queries: ArrayLike, keys_values: ArrayLike, heads: Int, *, out: Out = None, name: str | None = None) -> NDArray:
    """The scaled product of each query with each key, as (batch * heads, queries, keys)."""
def interleaved_matmul_encdec_valatt(keys_values: ArrayLike, attention: ArrayLike, heads: Int, *, out: Out = None, name: str | None = None) -> NDArray:
    """The values weighted by `attention`, as (queries, batch, heads * features)."""
def interleaved_matmul_selfatt_qk(queries_keys_values: ArrayLike, heads: Int, *, out: Out = None, name: str | None = None) -> NDArray:
    """The scaled product of each query with each key, as (batch * heads, time, time)."""
def interleaved_matmul_selfatt_valatt(queries_keys_values: ArrayLike, attention: ArrayLike, heads: Int, *, out: Out = None, name: str | None = None) -> NDArray:
    """The values weighted by `attention`, as (time, batch, heads * features)."""
def intgemm_fully_connected(data: ArrayLike, weight: ArrayLike, scaling: ArrayLike | None = None, bias: ArrayLike | None = None, num_hidden: Int | None = None, no_bias: Flag = False, flatten: Flag = True, out_type: str = 'float32', *, out: Out = None, name: str | None = None) -> NDArray:
    """`data @ weight.T * scaling + bias` with a prepared weight. "int32" takes no `scaling`."""
def intgemm_maxabsolute(data: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """The largest absolute value, with shape (1,)."""
def intgemm_prepare_data(data: ArrayLike, maxabs: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """Floats as int8 from -127 to 127, which stands for `maxabs`."""
def intgemm_prepare_weight(weight: ArrayLike, maxabs: ArrayLike | None = None, already_quantized: Flag = False, *, out: Out = None, name: str | None = None) -> NDArray:
    """`intgemm_prepare_data` of a weight, unless it is int8 already, in the order for a product."""
def intgemm_take_weight(weight: ArrayLike, indices: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """Some rows of a prepared weight, a multiple of 8, as another prepared weight."""
def isfinite(data: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`_contrib_isfinite` of each element."""
def isinf(data: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`_contrib_isinf` of each element."""
def isnan(data: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`_contrib_isnan` of each element."""
def mp_adamw_update(weight: ArrayLike, grad: ArrayLike, mean: ArrayLike, var: ArrayLike, weight32: ArrayLike, rescale_grad: ArrayLike, lr: Real, eta: Real, beta1: Real = 0.9, beta2: Real = 0.999, epsilon: Real = 1e-08, wd: Real = 0.0, clip_gradient: Real = -1.0, out: Any = None, *, name: str | None = None) -> NDArray:
    """`adamw_update` of `weight32`, a copy of `weight` that it keeps current."""
def multi_adamw_update(weights: Any, grads: Any, mean: Any, var: Any, rescale_grad: ArrayLike, lrs: Sequence[Real], wds: Sequence[Real], etas: Sequence[Real], out: Any = None, size: Int = 0, *, name: str | None = None, **kwargs: Any) -> list[NDArray]:
    """`adamw_update` of lists of weights, gradients and states."""
def multi_lamb_update(weights: Any, grads: Any, mean: Any, var: Any, step_count: Sequence[Int], lrs: Sequence[Real], wds: Sequence[Real], out: Any = None, num_tensors: Int = 0, *, name: str | None = None, **kwargs: Any) -> list[NDArray]:
    """Both phases of LAMB, for lists of weights, gradients and states."""
def multi_mp_adamw_update(weights: Any, grads: Any, mean: Any, var: Any, weights32: Any, rescale_grad: ArrayLike, lrs: Sequence[Real], wds: Sequence[Real], etas: Sequence[Real], out: Any = None, size: Int = 0, *, name: str | None = None, **kwargs: Any) -> list[NDArray]:
    """`mp_adamw_update` of lists of weights, gradients, states and master copies."""
def multi_mp_lamb_update(weights: Any, grads: Any, mean: Any, var: Any, weights32: Any, step_count: Sequence[Int], lrs: Sequence[Real], wds: Sequence[Real], out: Any = None, num_tensors: Int = 0, *, name: str | None = None, **kwargs: Any) -> list[NDArray]:
    """`multi_lamb_update` of master copies, which it keeps current."""
def quadratic(data: ArrayLike, a: Real = 0.0, b: Real = 0.0, c: Real = 0.0, *, out: Out = None, name: str | None = None) -> NDArray:
    """`a * data ** 2 + b * data + c`."""
def quantize(data: ArrayLike, min_range: ArrayLike, max_range: ArrayLike, out_type: str = 'uint8', *, out: Out = None, name: str | None = None) -> list[NDArray]:
    """Floats as "int8" or "uint8", and the range of those. In uint8 a negative value becomes 0."""
def quantize_asym(data: ArrayLike, min_calib_range: Real | None = None, max_calib_range: Real | None = None, *, out: Out = None, name: str | None = None) -> list[NDArray]:
    """`data * scale + shift` as uint8, with the `scale` and `shift` that fit the range into it."""
def quantize_v2(data: ArrayLike, out_type: str = 'int8', min_calib_range: Real | None = None, max_calib_range: Real | None = None, *, out: Out = None, name: str | None = None) -> list[NDArray]:
    """`quantize` to the calibrated range, or else to that of `data`."""
def quantized_act(data: ArrayLike, min_data: ArrayLike, max_data: ArrayLike, *, out: Out = None, name: str | None = None, **kwargs: Any) -> list[NDArray]:
    """`Activation` of integers, and their range."""
def quantized_batch_norm(data: ArrayLike, gamma: ArrayLike, beta: ArrayLike, moving_mean: ArrayLike, moving_var: ArrayLike, min_data: ArrayLike, max_data: ArrayLike, min_calib_range: Real | None = None, max_calib_range: Real | None = None, *, out: Out = None, name: str | None = None, **kwargs: Any) -> list[NDArray]:
    """`BatchNorm` of integers by the moving statistics, as int8 in the calibrated range."""
def quantized_concat(*data: ArrayLike, dim: Int = 1, num_args: Int | None = None, out: Out = None, name: str | None = None, **kwargs: Any) -> list[NDArray]:
    """`Concat` of integers in a range that holds all of theirs, and that range."""
def quantized_conv(data: ArrayLike, weight: ArrayLike, bias: ArrayLike | None = None, min_data: ArrayLike | None = None, max_data: ArrayLike | None = None, min_weight: ArrayLike | None = None, max_weight: ArrayLike | None = None, min_bias: ArrayLike | None = None, max_bias: ArrayLike | None = None, no_bias: Flag = False, *, out: Out = None, name: str | None = None, **kwargs: Any) -> list[NDArray]:
    """`Convolution` of integers as int32, and its range."""
def quantized_elemwise_add(lhs: ArrayLike, rhs: ArrayLike, lhs_min: ArrayLike, lhs_max: ArrayLike, rhs_min: ArrayLike, rhs_max: ArrayLike, min_calib_range: Real | None = None, max_calib_range: Real | None = None, *, out: Out = None, name: str | None = None) -> list[NDArray]:
    """The sum and its range, as small integers if that is calibrated and else as int32."""
def quantized_elemwise_mul(lhs: ArrayLike, rhs: ArrayLike, lhs_min: ArrayLike, lhs_max: ArrayLike, rhs_min: ArrayLike, rhs_max: ArrayLike, min_calib_range: Real | None = None, max_calib_range: Real | None = None, enable_float_output: Flag = False, *, out: Out = None, name: str | None = None) -> Any:
    """The product and its range, as int8 if that is calibrated and else as int32; or as floats."""
def quantized_embedding(data: ArrayLike, weight: ArrayLike, min_weight: ArrayLike, max_weight: ArrayLike, *, out: Out = None, name: str | None = None, **kwargs: Any) -> list[NDArray]:
    """`Embedding` in a table of integers, and its range."""
def quantized_flatten(data: ArrayLike, min_data: ArrayLike, max_data: ArrayLike, *, out: Out = None, name: str | None = None, **kwargs: Any) -> list[NDArray]:
    """`Flatten` of integers, and their range."""
def quantized_fully_connected(data: ArrayLike, weight: ArrayLike, bias: ArrayLike | None = None, min_data: ArrayLike | None = None, max_data: ArrayLike | None = None, min_weight: ArrayLike | None = None, max_weight: ArrayLike | None = None, min_bias: ArrayLike | None = None, max_bias: ArrayLike | None = None, no_bias: Flag = False, *, out: Out = None, name: str | None = None, **kwargs: Any) -> list[NDArray]:
    """`FullyConnected` of integers as int32, and its range."""
def quantized_pooling(data: ArrayLike, min_data: ArrayLike, max_data: ArrayLike, *, out: Out = None, name: str | None = None, **kwargs: Any) -> list[NDArray]:
    """`Pooling` of integers, and their range."""
def quantized_rnn(data: ArrayLike, parameters: ArrayLike, state: ArrayLike, state_cell: ArrayLike, data_scale: ArrayLike, data_shift: ArrayLike, quantized: Flag = True, *, out: Out = None, name: str | None = None, **kwargs: Any) -> Any:
    """`RNN` of the "lstm" kind on what `quantize_asym` gives. The results are floats."""
def rand_zipfian(true_classes: ArrayLike, num_sampled: Int, range_max: Int, device: Device | None = None, *, ctx: Device | None = None, out: Out = None, name: str | None = None) -> list[NDArray]:
    """Log-uniform classes below `range_max`, and how often the true ones and they are expected."""
def requantize(data: ArrayLike, min_range: ArrayLike, max_range: ArrayLike, out_type: str = 'int8', min_calib_range: Real | None = None, max_calib_range: Real | None = None, *, out: Out = None, name: str | None = None) -> list[NDArray]:
    """The int32 result of a layer as small integers, in the calibrated range or else its own."""
def round_ste(data: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`_contrib_round_ste` of each element."""
def sign_ste(data: ArrayLike, *, out: Out = None, name: str | None = None) -> NDArray:
    """`_contrib_sign_ste` of each element."""
def sldwin_atten_context(score: ArrayLike, value: ArrayLike, dilation: ArrayLike, w: Int, symmetric: Flag = True, *, out: Out = None, name: str | None = None) -> NDArray:
    """The values in each window, weighted by scores in the layout of `sldwin_atten_score`."""
def sldwin_atten_mask_like(score: ArrayLike, dilation: ArrayLike, valid_length: ArrayLike, w: Int, symmetric: Flag = True, *, out: Out = None, name: str | None = None) -> NDArray:
    """1 for each score whose query and key both lie within `valid_length`, and otherwise 0."""
def sldwin_atten_score(query: ArrayLike, key: ArrayLike, dilation: ArrayLike, w: Int, symmetric: Flag = True, *, out: Out = None, name: str | None = None) -> NDArray:
    """The product of each query with `w` keys before it, its own and, if `symmetric`, `w` after."""
