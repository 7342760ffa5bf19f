# Written by tests/stubs from the table of operators. Do not edit.
# fmt: off
# ruff: noqa
from collections.abc import Callable
from typing import TypeAlias
from opgraft._interface.symbol import NumpySymbol

from opgraft._interface.control import cond as cond, foreach as foreach, while_loop as while_loop
from opgraft.symbol.numpy_extension import image as image
from opgraft.symbol.numpy_extension import random as random
_Operator: TypeAlias = Callable[..., NumpySymbol]
activation: _Operator
add_n: _Operator
arange_like: _Operator
batch_dot: _Operator
batch_flatten: _Operator
batch_norm: _Operator
batch_norm_with_relu: _Operator
bipartite_matching: _Operator
box_decode: _Operator
box_encode: _Operator
box_iou: _Operator
box_nms: _Operator
broadcast_greater: _Operator
broadcast_like: _Operator
cast: _Operator
constraint_check: _Operator
contrib_quantize: _Operator
contrib_quantize_v2: _Operator
convolution: _Operator
ctc_loss: _Operator
custom: _Operator
deconvolution: _Operator
deformable_convolution: _Operator
digamma: _Operator
dropout: _Operator
embedding: _Operator
erf: _Operator
erfinv: _Operator
fully_connected: _Operator
gamma: _Operator
gammaln: _Operator
gather_nd: _Operator
group_norm: _Operator
index_add: _Operator
index_update: _Operator
instance_norm: _Operator
interleaved_matmul_encdec_qk: _Operator
interleaved_matmul_encdec_valatt: _Operator
interleaved_matmul_selfatt_qk: _Operator
interleaved_matmul_selfatt_valatt: _Operator
intgemm_fully_connected: _Operator
intgemm_maxabsolute: _Operator
intgemm_prepare_data: _Operator
intgemm_prepare_weight: _Operator
intgemm_take_weight: _Operator
layer_norm: _Operator
leaky_relu: _Operator
log_softmax: _Operator
masked_log_softmax: _Operator
masked_softmax: _Operator
modulated_deformable_convolution: _Operator
multibox_detection: _Operator
multibox_prior: _Operator
multibox_target: _Operator
nonzero: _Operator
norm: _Operator
one_hot: _Operator
pad: _Operator
pick: _Operator
pooling: _Operator
quantized_act: _Operator
quantized_concat: _Operator
quantized_conv: _Operator
quantized_elemwise_add: _Operator
quantized_elemwise_mul: _Operator
quantized_embedding: _Operator
quantized_flatten: _Operator
quantized_fully_connected: _Operator
quantized_pooling: _Operator
quantized_reshape: _Operator
quantized_transpose: _Operator
relu: _Operator
requantize: _Operator
reshape: _Operator
reshape_like: _Operator
rnn: _Operator
roi_pooling: _Operator
round_ste: _Operator
scalar_poisson: _Operator
sequence_last: _Operator
sequence_mask: _Operator
sequence_reverse: _Operator
shape_array: _Operator
sigmoid: _Operator
sign_ste: _Operator
sldwin_atten_context: _Operator
sldwin_atten_mask_like: _Operator
sldwin_atten_score: _Operator
slice: _Operator
slice_channel: _Operator
slice_like: _Operator
smooth_l1: _Operator
softmax: _Operator
softmin: _Operator
softsign: _Operator
stop_gradient: _Operator
sync_batch_norm: _Operator
tensor_poisson: _Operator
topk: _Operator
