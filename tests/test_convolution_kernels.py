"""Generated convolution and pooling, against the NumPy kernels."""

import os

import numpy
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from support import Traced, assert_close, assert_graph_matches_eager, draw, native_runs

import opgraft as mx
from opgraft import autograd, gluon
from opgraft._cpu import region

SEEDS = range(int(os.environ.get("KERNEL_SEEDS", 12)))


@pytest.fixture(autouse=True)
def compiled_graphs_and_reference_eager_ops(monkeypatch):
    monkeypatch.setenv("OPGRAFT_JIT", "always")
    monkeypatch.setattr("opgraft._runtime.hot._WORTH_A_GRAPH", numpy.inf)


def random_windows(generator):
    """A space, and the attributes of windows that fit it."""
    rank = int(generator.choice([1, 2, 2, 2, 3]))

    def each(*choices):
        return tuple(map(int, generator.choice(choices, rank)))

    how = {"kernel": each(1, 2, 3, 3, 5), "stride": each(1, 1, 2, 3), "pad": each(0, 1, 1, 2)}
    dilate = each(1, 1, 1, 2)
    space = [k * d + generator.integers(0, 60 // rank**2) for k, d in zip(how["kernel"], dilate)]  # noqa: B905
    return tuple(map(int, space)), how, dilate


def batches(generator, sample, space, *rest, dtype):
    """Inputs of one shape, or of so many that the batch and the space become variables."""
    count = int(generator.choice([1, 1, 2, 9]))
    growths = [(0, 0)] if generator.random() < 0.7 else [(0, 0), (1, 1), (2, 3), (3, 2), (1, 5)]
    return [
        [
            draw(count + more, sample, *(n + longer for n in space), dtype=dtype),
            *(draw(*shape, seed=more, dtype=dtype) for shape in rest),
        ]
        for more, longer in growths
    ]


def assert_native(function, inputs):
    tolerance = 2e-4 if inputs[0][0].dtype == "float32" else 1e-10
    block = assert_graph_matches_eager(function, *inputs, tolerance=tolerance, make=mx.nd.array)
    assert "Python: " not in block.explain(*(mx.nd.array(x, dtype=x.dtype) for x in inputs[0]))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", ["Convolution", "Deconvolution"])
def test_random_convolution(name, seed):
    generator = numpy.random.default_rng(seed)
    space, how, dilate = random_windows(generator)
    channels, filters = (int(generator.choice([1, 3, 7, 16, 21, 70])) for _ in range(2))
    groups = int(generator.choice([1, 1, 2]))
    if generator.random() < 0.3:
        groups, channels, filters = channels, 1, 1
    sides = (groups * filters, channels) if name == "Convolution" else (groups * channels, filters)
    if name == "Deconvolution":
        space = tuple(n // 3 + 5 for n in space)
        how["stride"] = tuple(min(n, 2) for n in how["stride"]) if len(space) > 2 else how["stride"]

    def function(x, weight, bias):
        options = {"num_filter": groups * filters, "num_group": groups, "no_bias": False}
        return getattr(mx.nd, name)(x, weight, bias, dilate=dilate, **options, **how) * 0.1

    rest = (*sides, *how["kernel"]), (groups * filters,)
    dtype = generator.choice(["float32", "float64"])
    assert_native(function, batches(generator, groups * channels, space, *rest, dtype=dtype))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", ["max", "avg"])
def test_random_pooling(kind, seed):
    generator = numpy.random.default_rng(seed + 1000)
    space, how, _ = random_windows(generator)
    how["pad"] = tuple(min(n, size // 2) for n, size in zip(how["pad"], how["kernel"], strict=True))
    convention = str(generator.choice(["valid", "full"]))

    def function(x):  # Rounding makes ties, of which only the first gets the gradient.
        tied = x + mx.nd.BlockGrad(mx.nd.floor(x * 3) - x) if kind == "max" else x
        return mx.nd.Pooling(tied, pool_type=kind, pooling_convention=convention, **how)

    channels = int(generator.choice([1, 3, 16, 37]))
    assert_native(function, batches(generator, channels, space, dtype="float32"))


@pytest.mark.parametrize(
    ("shape", "how"),
    [
        ((1, 21, 9, 19), {"kernel": (3, 3), "pad": (1, 1)}),
        ((9, 16, 8, 17), {"kernel": (5, 3), "pad": (2, 0), "stride": (1, 2), "dilate": (1, 2)}),
        ((1, 32, 1, 2), {"kernel": (1, 7), "pad": (0, 3)}),
        ((2, 17, 3, 4, 9), {"kernel": (2, 3, 1), "pad": (1, 1, 0)}),
    ],
)
def test_depthwise_lines_of_any_width(shape, how):
    def function(x, w):
        return mx.nd.Convolution(x, w, num_filter=len(w), num_group=len(w), no_bias=True, **how)

    assert_native(function, [[draw(*shape), draw(shape[1], 1, *how["kernel"])]])


@pytest.mark.parametrize(
    ("shape", "how"),
    [
        ((1, 3, 20, 23), {"kernel": (7, 7), "pad": (3, 3), "stride": (2, 2)}),
        ((9, 1, 6, 11), {"kernel": (2, 4), "stride": (1, 3)}),
        ((2, 4, 15), {"kernel": (3,), "pad": (4,)}),
    ],
)
def test_images_with_few_channels(shape, how):
    def function(x, w):
        return mx.nd.Convolution(x, w, num_filter=len(w), no_bias=True, **how)

    assert_native(function, [[draw(*shape), draw(19, shape[1], *how["kernel"])]])


def test_a_convolution_deeper_than_one_block():
    def function(x, w):
        return mx.nd.Convolution(x, w, kernel=(3, 3), pad=(1, 1), num_filter=260, no_bias=True) / 50

    assert_native(function, [[draw(1, 300, 5, 4), draw(260, 300, 3, 3)]])


def test_channels_stay_last_through_joins_slices_and_normalization():
    def function(x, w):
        y = mx.nd.Convolution(x, w, kernel=(3, 3), pad=(1, 1), num_filter=20, no_bias=True)
        y = mx.nd.concat(y, mx.nd.tanh(y)[:, 2:9], x, dim=1)
        y = (y - y.mean(axis=(0, 2, 3), keepdims=True)) * y.mean(axis=(2, 3), keepdims=True)
        return mx.nd.Pooling(y, kernel=(2, 2), pool_type="avg").transpose((0, 2, 1, 3))

    assert_native(function, [[draw(9, 5, 6, 7), draw(20, 5, 3, 3)]])


def test_a_window_that_no_longer_fits_is_an_error():
    block = Traced(lambda x: mx.nd.Pooling(x, kernel=(4, 4)))
    for side in 5, 6, 7, 8:
        block(mx.nd.ones((1, 2, side, side)))
    for side in 3, 1:
        with pytest.raises(mx.MXNetError, match="does not fit"):
            block(mx.nd.ones((1, 2, side, side)))


def layer(channels, filters, pad=1):
    block = gluon.nn.Conv2D(filters, 3, padding=pad, in_channels=channels, use_bias=False)
    block.initialize()
    block.weight.set_data(mx.nd.array(draw(filters, channels, 3, 3)))
    block.hybridize()
    return block


def exact(block, x):
    weight = block.weight.data().astype("float64")
    options = {"kernel": (3, 3), "pad": block._kwargs["pad"], "num_filter": len(weight)}
    return mx.nd.Convolution(x.astype("float64"), weight, no_bias=True, **options).asnumpy()


@pytest.mark.parametrize(
    ("shape", "filters", "pad"),
    [((1, 130, 29, 31), 70, 1), ((1, 256, 9, 10), 256, 0), ((8, 64, 28, 27), 64, 2)],
)
def test_winograd_error_is_below_a_hundred_thousandth_of_the_largest_result(shape, filters, pad):
    block, x = layer(shape[1], filters, pad), mx.nd.array(draw(*shape))
    assert "Winograd" in block.explain(x)
    wanted = exact(block, x)
    assert abs(block(x).asnumpy() - wanted).max() < 1e-5 * abs(wanted).max()
    with autograd.record():
        in_training = block.explain(x)
    assert "Winograd" not in in_training


@pytest.mark.parametrize("spoiler", [numpy.inf, numpy.nan])
def test_winograd_keeps_an_infinity_to_the_windows_that_have_it(spoiler):
    block, x = layer(64, 64), mx.nd.array(draw(1, 64, 24, 24))
    assert "Winograd" in block.explain(x)
    x[0, 3, 9, 9] = spoiler
    assert_close(block(x), exact(block, x), 1e-4)


@pytest.mark.parametrize("size", [1e3, 1e9, 1e30])
@pytest.mark.parametrize("place", [(0, 0), (3, 5), (9, 9), (12, 11), (21, 21)])
def test_winograd_keeps_a_huge_input_to_the_windows_that_have_it(place, size):
    block, x = layer(64, 64), mx.nd.array(draw(1, 64, 22, 22))
    assert "Winograd" in block.explain(x)
    x[0, 3, *place] = size
    errors = abs(block(x).asnumpy() - exact(block, x))
    errors[..., *(slice(max(i - 1, 0), i + 2) for i in place)] = 0
    assert errors.max() < 1e-3  # The results are about 8.


def test_winograd_gives_way_to_data_that_does_not_suit_it(monkeypatch):
    outcomes, attempt = [], region.WeightedRegion.attempt

    def noted(step, environment):
        outcomes.append(attempt(step, environment))
        return outcomes[-1]

    monkeypatch.setattr(region.WeightedRegion, "attempt", noted)
    block, x = layer(64, 64), mx.nd.array(draw(1, 64, 22, 22))
    for _ in range(5):
        block(x)
    assert outcomes == [True] * 4
    x[:, :, :10] = 0
    for _ in range(6):
        assert not block(x)[:, :, :9].asnumpy().any()
    assert outcomes.count(False) == 3


def test_packed_weights_follow_every_kind_of_write():
    block, x = layer(64, 64), mx.nd.array(draw(1, 64, 24, 24))
    weight = block.weight.data()

    def check():
        for _ in range(2):
            assert_close(block(x), exact(block, x), 1e-3)

    check()
    weight *= 2
    check()
    weight[3][5] = 1
    check()
    mx.nd.sgd_update(weight, weight * 0 + 1, lr=0.5, out=weight)
    check()
    outside = numpy.from_dlpack(weight)
    for _ in range(5):  # By then it has stopped keeping them.
        outside[0] += 1
        check()
    assert block.weight.data().asnumpy()[0].min() > 1


def test_a_deconvolution_with_no_room_left_is_an_error():
    def function(x, w):
        return mx.nd.Deconvolution(x, w, kernel=(2, 2), pad=(3, 3), num_filter=2)

    block, weight = Traced(function), mx.nd.ones((2, 2, 2, 2))
    for side in 7, 8, 9, 10:
        block(mx.nd.ones((1, 2, side, side)), weight)
    for side in 5, 3:
        with pytest.raises(mx.MXNetError):
            block(mx.nd.ones((1, 2, side, side)), weight)


def test_results_of_different_ranks_broadcast_as_they_do_eagerly():
    def function(line, plane):
        return mx.nd.broadcast_add(mx.nd.Pooling(line, (1,)), mx.nd.Pooling(plane, (1, 1)))

    assert_native(function, [[draw(4, 4, 4), draw(4, 4, 4, 4)]])


def test_winograd_can_be_turned_off(monkeypatch):
    monkeypatch.setenv("OPGRAFT_WINOGRAD", "0")
    report = layer(64, 64).explain(mx.nd.ones((1, 64, 24, 24)))
    assert "convolution: conv" in report


@pytest.mark.parametrize("kernel", [tuple, list, numpy.array])
def test_eager_layers_become_graphs_and_keep_their_results(kernel, monkeypatch):
    monkeypatch.setattr("opgraft._runtime.hot._WORTH_A_GRAPH", 0)
    runs = native_runs(monkeypatch)
    x = draw(2, 3, 9, 8 + (kernel is list))
    for side in [2] * 5 + [3] * 5:
        wanted = sliding_window_view(x, (side, side), (2, 3)).max((4, 5))
        assert_close(mx.nd.Pooling(mx.nd.array(x), kernel=kernel([side, side])), wanted)
    assert bool(runs) == (kernel is not numpy.array)


def test_eager_layers_of_one_shape_each_get_their_own_weights(monkeypatch):
    x, weights = draw(8, 64, 20, 20), [draw(64, 64, 3, 3, seed=seed) for seed in range(2)]
    how = {"kernel": (3, 3), "pad": (1, 1), "num_filter": 64, "no_bias": True}
    image, *arrays = (mx.nd.array(each) for each in (x, *weights))
    expected = [mx.nd.Convolution(image, w, **how).asnumpy() for w in arrays]
    monkeypatch.setattr("opgraft._runtime.hot._WORTH_A_GRAPH", 0)
    for turn in range(8):
        for w, wanted in zip(arrays, expected, strict=True):
            result = mx.nd.Convolution(image, w, **how).asnumpy() / 2**turn
            assert abs(result - wanted).max() < 1e-5 * abs(wanted).max()
            w *= 2


@pytest.mark.parametrize("ending", ["clipped", "residual", "leaky", "kept", "by_line"])
@pytest.mark.parametrize(
    ("batch", "channels", "side", "options"),
    [
        (2, 21, 9, {"kernel_size": 1}),
        (1, 264, 5, {"kernel_size": 1}),  # Threads share the filters.
        (1, 648, 3, {"kernel_size": 3, "padding": 1}),  # Its taps take several passes.
        (2, 20, 11, {"kernel_size": 3, "padding": 1, "groups": 20}),
        (2, 20, 20, {"kernel_size": 3, "padding": 1, "groups": 2}),
        (1, 68, 22, {"kernel_size": 3, "padding": 1}),  # By Winograd's method.
    ],
)
def test_what_follows_a_convolution_is_done_before_it_stores(
    batch, channels, side, options, ending
):
    endings = {
        "clipped": lambda y, _: [y.clip(0, 0.3)],
        "residual": lambda y, x: [mx.nd.relu(y + x)],
        "leaky": lambda y, _: [mx.nd.LeakyReLU(y)],
        "kept": lambda y, x: [y, y * x],
        "by_line": lambda y, _: [y * mx.nd.arange(side)],
    }

    class Unit(gluon.HybridBlock):
        def __init__(self):
            super().__init__()
            self.first, self.second = (gluon.nn.Conv2D(channels, **options) for _ in range(2))
            self.norm = gluon.nn.BatchNorm(running_mean_initializer="uniform")

        def forward(self, x):
            inner = self.first(x)
            ends = endings[ending](self.norm(self.second(inner)), inner)
            return [mx.nd.Pooling(y, (2, 2), "avg") for y in ends]

    block, x = Unit(), mx.nd.array(draw(batch, channels, side, side))
    block.initialize("xavier")
    expected = block(x)
    block.hybridize()
    for _ in range(3):
        for pair in zip(block(x), expected, strict=True):
            assert_close(*pair, 2e-4)
    if ending in ("clipped", "residual"):
        last = "minimum" if ending == "clipped" else "maximum"
        (line,) = (line for line in block.explain(x).splitlines() if last in line)
        assert "loop" not in line


@pytest.mark.parametrize("spoiler", [0.5, numpy.inf])
@pytest.mark.parametrize(
    ("images", "side", "channels", "stride"),
    [(9, 2, 7, 1), (19, 4, 67, 1), (8, 7, 16, 1), (13, 9, 32, 2), (50, 3, 70, 1), (3, 17, 64, 3)],
)
def test_taps_in_the_padding_are_left_out_only_if_they_add_nothing(
    images, side, channels, stride, spoiler
):
    x, weight = draw(images, channels, side, side), draw(21, channels, 3, 3) / 4
    weight[5, 2, 0, 0] = spoiler
    how = {"kernel": (3, 3), "pad": (1, 1), "stride": (stride, stride), "num_filter": 21}

    def convolved(x, weight):
        return mx.npx.convolution(x, weight, no_bias=True, **how)

    assert_graph_matches_eager(convolved, [x, weight], tolerance=2e-4)
