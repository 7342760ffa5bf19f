"""Layer operators where no recording of MXNet can speak: other sizes, dtypes and bad input."""

import math
import pickle

import numpy
import pytest
from scipy import signal, special
from support import Traced, assert_close, assert_graph_matches_eager, draw, value_and_gradients

import opgraft as mx
from opgraft import autograd, nd, np, npx
from opgraft.gluon import contrib, loss, nn


def test_convolution_of_a_batch_that_takes_several_chunks():
    x, weight = draw(5, 4, 70, 70), draw(3, 4, 3, 3)
    result, dx, dweight = value_and_gradients(
        lambda x, w: npx.convolution(x, w, kernel=(3, 3), num_filter=3, no_bias=True), x, weight
    )
    expected = [[signal.correlate(image, each, "valid")[0] for each in weight] for image in x]
    assert_close(result, numpy.array(expected), 1e-4)
    paired = numpy.vdot(result.astype("float64"), draw(*result.shape, seed=99))
    for operand, grad in (x, dx), (weight, dweight):  # Each gradient is an adjoint.
        assert numpy.vdot(operand.astype("float64"), grad) == pytest.approx(paired, rel=1e-4)


@pytest.mark.parametrize("layer", [nn.Conv2D, nn.Conv2DTranspose])
def test_channels_last_is_channels_first_transposed(layer):
    first, last = (layer(4, (2, 3), groups=2, layout=each) for each in ("NCHW", "NHWC"))
    x = np.array(draw(2, 6, 4, 5))
    for block, data in (first, x), (last, x.transpose(0, 2, 3, 1)):
        block.initialize()
        block(data)
    last.weight.set_data(first.weight.data().transpose((0, 2, 3, 1)))
    assert_close(last(x.transpose(0, 2, 3, 1)), first(x).transpose(0, 2, 3, 1))


def test_deconvolution_to_a_target_shape():
    x, weight = nd.array(draw(1, 1, 3, 3)), nd.array(draw(1, 2, 3, 3))
    common = {"kernel": (3, 3), "stride": (2, 2), "num_filter": 2}
    whole = nd.Deconvolution(x, weight, **common)
    assert_close(nd.Deconvolution(x, weight, target_shape=(6, 5), **common), whole[..., 1:, 1:-1])


def test_pooling_to_the_same_length():
    x = nd.array([[[1, 5, 2, 0, 3]]])
    assert nd.Pooling(x, 3, stride=2, pooling_convention="same").tolist() == [[[5, 3, 3]]]


def test_max_pooling_keeps_an_infinite_gradient_in_its_place():
    x = nd.array([[[1, 2, 4, 3]]])
    x.attach_grad()
    with autograd.record():
        y = nd.Pooling(x, 2, stride=2)
    y.backward(nd.array([[[math.inf, 1]]]))
    assert x.grad.tolist() == [[[0, math.inf, 1, 0]]]


def small_network():
    net = nn.HybridSequential()
    branches = contrib.nn.HybridConcurrent(axis=1)
    branches.add(nn.Conv2D(2, 3, padding=1), nn.Identity())
    net.add(branches, nn.BatchNorm(), nn.PReLU(), nn.MaxPool2D(ceil_mode=True))
    net.add(nn.AvgPool2D(2, 1, 1, count_include_pad=False), nn.Conv2DTranspose(2, 2, 2))
    net.add(nn.InstanceNorm(), nn.GELU("tanh"), nn.GlobalMaxPool2D(), nn.Flatten(), nn.Dense(3))
    net.initialize(mx.init.Xavier())
    net(nd.zeros((1, 1, 4, 4)))
    return net


def test_a_hybridized_network_trains_as_an_eager_one_while_its_images_change_size():
    eager = small_network()
    hybrid = pickle.loads(pickle.dumps(eager))
    hybrid.hybridize(strict=True)
    for batch, side in (2, 4), (3, 5), (4, 8), (5, 7), (1, 6):
        x = draw(batch, 1, side, side + 1)
        for got, wanted in zip(
            *(value_and_gradients(net, x) for net in (hybrid, eager)), strict=True
        ):
            assert_close(got, wanted, 1e-4)
    assert_close(hybrid[1].running_var.data(), eager[1].running_var.data())


def test_a_network_cast_to_halves_stays_in_halves():
    net, x = small_network(), nd.array(draw(2, 1, 4, 4))
    expected = net(x)
    net.cast("float16")
    assert net[1].running_mean.dtype == "float32"
    assert net(x.astype("float16")).dtype == numpy.float16
    assert_close(net(x.astype("float16")), expected, 2e-2)


def test_an_empty_batch_goes_through_a_network():
    assert small_network()(np.zeros((0, 1, 4, 4))).shape == (0, 3)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: npx.sequence_mask(x, (x > 0).sum(0), True) + npx.arange_like(x, start=1),
        lambda x: npx.layer_norm(x, x[0], x[1]),
        lambda x: (
            npx.topk(x, axis=0, k=2, ret_typ="value") + npx.sequence_last(x, (x > 0).sum(0), True)
        ),
        lambda x: npx.one_hot(x[:, 0] > 0, x.shape[0]) @ x * npx.shape_array(x)[0],
        lambda x: npx.masked_softmax(x, x > 0, axis=0) + npx.broadcast_like(x[:1], x),
        lambda x: npx.gather_nd(x, npx.nonzero(x > 0).T),
        lambda x: npx.pad(npx.slice_like(x, x[1:]), "edge", (1, 2, 0, 0)),
        lambda x: np.stack(npx.slice_channel(npx.reshape(x, (-2, -6, 2, -1)), 2, axis=-1)),
        lambda x: nd.SoftmaxOutput(x, x[:, 0] > 0, normalization="batch"),
    ],
)
def test_a_graph_follows_a_changing_batch(function):
    block = assert_graph_matches_eager(function, *([draw(n, 4)] for n in (3, 5, 6, 2, 7)))
    assert len(block.runs) == 3  # The third length makes the axis variable.


def test_batch_norm_moves_its_statistics_in_forward_and_only_in_training():
    layer = nn.BatchNorm(momentum=0.5, scale=False)
    layer.initialize()
    x = nd.array([[1], [5]])
    layer(x)
    assert layer.running_mean.data().tolist() == [0]
    with autograd.train_mode():
        assert_close(layer(x), [[-1], [1]])
    assert (layer.running_mean.data().item(), layer.running_var.data().item()) == (1.5, 2.5)


def test_group_norm_with_parameters_for_each_channel():
    x, gamma, beta = draw(2, 4, 3), draw(4), draw(4, seed=1)
    groups = x.reshape(2, 2, 6)
    plain = (groups - groups.mean(2, keepdims=True)) / (groups.var(2, keepdims=True) + 1e-3) ** 0.5
    result = npx.group_norm(*map(np.array, (x, gamma, beta)), num_groups=2)
    assert_close(result, plain.reshape(x.shape) * gamma[:, None] + beta[:, None])


def test_masked_softmax_ignores_what_is_masked_even_a_whole_line():
    x, mask = numpy.array([[1, math.nan, 2], [3, 4, math.inf]], "float32"), [[1, 0, 1], [0, 0, 0]]
    result, grad = value_and_gradients(lambda x: npx.masked_softmax(x, np.array(mask)), x)
    low, high = special.softmax([1, 2])
    assert_close(result, [[low, 0, high], [0, 0, 0]])
    assert numpy.isfinite(grad).all()
    assert npx.masked_log_softmax(np.array(x), np.array(mask))[0, 1] == -math.inf


def test_selu_has_the_gradient_of_its_value():
    x = numpy.array([-2, 200], "float32")
    _, grad = value_and_gradients(lambda x: npx.leaky_relu(x, act_type="selu"), x)
    assert_close(grad, numpy.array([1.758099 * math.exp(-2), 1.050701]) * draw(2, seed=99))


def test_a_randomised_relu_uses_the_middle_slope_in_prediction():
    x, options = -nd.ones(500), {"act_type": "rrelu", "lower_bound": 0.1, "upper_bound": 0.3}
    assert_close(nd.LeakyReLU(x, **options), x * 0.2)
    with autograd.train_mode():
        slopes = -nd.LeakyReLU(x, **options).asnumpy()
    assert 0.1 <= slopes.min() < 0.11 and 0.29 < slopes.max() <= 0.3


def test_softmax_output_heeds_the_gradient_from_above_only_if_asked():
    x, label = draw(2, 3), nd.array([0, 2])
    plain, scaled = (
        value_and_gradients(lambda x, asked=asked: nd.SoftmaxOutput(x, label, out_grad=asked), x)[1]
        for asked in (False, True)
    )
    assert_close(plain, special.softmax(x, 1) - numpy.eye(3)[[0, 2]])
    assert_close(scaled, plain * draw(2, 3, seed=99))


def test_sequences_of_different_lengths_run_as_each_would_alone():
    x, weights = nd.array(draw(4, 2, 2)), nd.array(draw(96))
    options = {"state_size": 2, "mode": "lstm", "bidirectional": True, "state_outputs": True}
    zeros = nd.zeros((2, 2, 2))
    together = nd.RNN(
        x, weights, zeros, zeros, nd.array([2, 4]), use_sequence_length=True, **options
    )
    alone = nd.RNN(x[:2, :1], weights, zeros[:, :1], zeros[:, :1], **options)
    assert_close(together[0][:, :1], nd.concat(alone[0], nd.zeros((2, 1, 4)), dim=0))
    for state, expected in zip(together[1:], alone[1:], strict=True):
        assert_close(state[:, :1], expected)


def test_poisson_loss_with_stirlings_term_is_finite_at_a_count_of_zero():
    result = loss.PoissonNLLLoss(compute_full=True)(nd.zeros((2, 1)), nd.array([0, 20]))
    assert_close(result, [1 + math.lgamma(21) / 2], 1e-3)


def test_narrow_or_large_integers_are_not_rounded():
    assert nd.argmax(nd.one_hot(nd.array([300]), 400, dtype="uint8"), axis=1).item() == 300
    assert nd.mean(nd.array([2**24 + 1] * 2, dtype="int32")).item() == 2**24 + 1


def test_updates_by_index_leave_their_input_alone():
    a, where = np.zeros((2, 2)), np.array([[0, 0], [1, 1]], "int32")
    assert npx.index_add(a, where, np.array(2.0)).tolist() == [[0, 4], [0, 0]]
    assert npx.index_update(a, where[:1, :1], np.array([5, 6])).tolist() == [[5, 6], [0, 0]]
    assert not a.any()


@pytest.mark.parametrize(
    ("codes", "reverse", "shape"),
    [
        ((-5, -2, -3), False, (24, 4)),
        ((-6, 2, -1, -4), False, (2, 4, 3, 4, 1)),
        ((-1, -2, -3), True, (24, 4)),
    ],
)
def test_the_codes_of_npx_reshape(codes, reverse, shape):
    assert npx.reshape(np.zeros((8, 3, 4, 1)), codes, reverse).shape == shape


def test_a_symbol_makes_and_sizes_the_parameters_of_its_layers():
    net = mx.sym.Convolution(mx.sym.var("data"), kernel=(3, 3), num_filter=4, name="c")
    net = mx.sym.LeakyReLU(mx.sym.BatchNorm(net, name="b"), act_type="prelu", name="p")
    net = mx.sym.UpSampling(net, scale=2, sample_type="bilinear", name="u")
    net = mx.sym.SoftmaxOutput(mx.sym.FullyConnected(net, num_hidden=5, name="f"), name="softmax")
    arguments, _, states = net.infer_shape(data=(2, 3, 4, 4))
    shapes = dict(zip(net.list_arguments(), arguments, strict=True))
    assert [shapes[name] for name in ("c_weight", "p_gamma", "u_weight", "f_weight")] == [
        (4, 3, 3, 3),
        (4,),
        (4, 1, 4, 4),
        (5, 64),
    ]
    assert (shapes["softmax_label"], states) == ((2,), [(4,), (4,)])
    slopes = nd.zeros(4)
    mx.init.Xavier()(mx.init.InitDesc("p_gamma", net.attr_dict()["p_gamma"]), slopes)
    assert slopes.tolist() == [0.25] * 4


IMAGES, MATRIX, VECTOR = nd.ones((1, 2, 3, 3)), nd.ones((2, 3)), nd.ones(3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: nd.Convolution(IMAGES, IMAGES, kernel=(2, 2)), r"weight must be \(1, 2, 2, 2\)"),
        (lambda: nd.Convolution(IMAGES, IMAGES, kernel=(3, 3), stride=(0, 1)), "stride must be"),
        (lambda: nd.Convolution(IMAGES, IMAGES, kernel=(3, 3), num_group=2), "equal groups"),
        (lambda: nd.Pooling(IMAGES, (4, 4)), "does not fit"),
        (lambda: nd.Pooling(IMAGES, (2,)), "kernel must be 2 numbers"),
        (lambda: nd.BatchNorm(IMAGES, *[VECTOR] * 4), r"gamma must have shape \(2,\)"),
        (lambda: nd.LeakyReLU(IMAGES, VECTOR, "prelu"), "one for each channel"),
        (lambda: nd.SequenceMask(MATRIX, VECTOR), "use_sequence_length"),
        (lambda: nd.SoftmaxOutput(MATRIX, VECTOR), "one class for each"),
        (lambda: nd.softmax(MATRIX, VECTOR), "lengths must have shape"),
        (lambda: nd.batch_dot(MATRIX, MATRIX), "batch axes"),
        (lambda: nd.add_n(MATRIX, VECTOR), "same shape"),
        (lambda: nd.where(VECTOR, MATRIX, MATRIX), "each row"),
        (lambda: nd.split(MATRIX, 2), "2 equal pieces"),
        (lambda: nd.slice_axis(MATRIX, 0, 0, 3), "outside"),
        (lambda: nd.gather_nd(MATRIX, nd.array([[2]])), "out of bounds"),
        (lambda: nd.topk(VECTOR, k=4), "not 4 elements"),
        (lambda: nd.RNN(IMAGES[0], VECTOR, IMAGES[0], state_size=1, mode="gru"), "18 parameters"),
    ],
)
def test_bad_input_is_explained(call, message):
    with pytest.raises(mx.MXNetError, match=message + ".*received float32"):
        call()


def test_a_replayed_split_refuses_a_length_that_does_not_divide():
    block = Traced(lambda x: nd.split(x, 2, axis=0)[1])
    for length in 2, 4, 6:
        block(nd.ones(length))
    with pytest.raises(mx.MXNetError):
        block(nd.ones(7))
