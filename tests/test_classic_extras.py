"""Classic operators whose results MXNet cannot record: random, in place, or only on a GPU."""

import numpy
import pytest
from support import Traced, assert_close, draw

import opgraft as mx
from opgraft import autograd, nd, sym


def test_count_sketch_adds_signed_elements_that_share_a_slot():
    sketch = nd.contrib.count_sketch(nd.array([[1, 2, 4]]), [[0, 3, 0]], [[1, -1, -1]], out_dim=4)
    assert_close(sketch, [[-3, 0, 0, -2]])


def test_fft_interleaves_its_parts_and_ifft_is_not_scaled():
    signals = draw(2, 5)
    spectrum = nd.contrib.fft(nd.array(signals))
    assert_close(spectrum, numpy.fft.fft(signals).view("float32"))
    assert_close(nd.contrib.ifft(spectrum), signals * 5)


def test_roi_pooling_gives_a_tie_to_the_first_pixel_and_passes_on_a_nan():
    images = nd.array([[[[0, 1], [1, 1]], [[0, 1], [numpy.nan, 2]]]])
    images.attach_grad()
    with autograd.record():
        peaks = nd.ROIPooling(images, [[0, 0, 0, 1, 1]], (1, 1), 1)
    peaks.backward()
    numpy.testing.assert_array_equal(peaks.asnumpy().ravel(), [1, numpy.nan])
    assert_close(images.grad, [[[[0, 1], [0, 0]], [[0, 0], [1, 0]]]])


def test_zipfian_classes_come_as_often_as_expected():
    mx.random.seed(0)
    classes, of_true, of_drawn = nd.contrib.rand_zipfian(nd.arange(5), 20000, 5)
    expected = numpy.diff(numpy.log(numpy.arange(1, 7))) / numpy.log(6) * 20000
    assert_close(of_true, expected)
    assert_close(of_drawn, expected[classes.asnumpy()])
    numpy.testing.assert_allclose(numpy.bincount(classes.asnumpy()), expected, rtol=0.08)


def test_unique_zipfian_classes_can_exhaust_their_range():
    classes, trials = nd._internal._sample_unique_zipfian(30, shape=(3, 30))
    assert (numpy.sort(classes.asnumpy()) == numpy.arange(30)).all()
    assert (trials.asnumpy() > 30).all()


def test_a_histogram_without_a_range_is_numpys():
    values = draw(50)
    for found, expected in zip(
        nd.histogram(nd.array(values)), numpy.histogram(values), strict=True
    ):
        assert_close(found, expected)


def test_the_sparseness_penalty_joins_the_gradient():
    x, average = nd.array([[0.2], [0.6]]), nd.array([0.6])
    x.attach_grad()
    with autograd.record():
        y = nd.IdentityAttachKLSparseReg(x, average, 0.1, penalty=2, momentum=0.5) * 3
    y.backward()
    assert_close(average, [0.5])
    assert_close(x.grad, [[3 + 2 * (0.9 - 0.1) / 0.5]] * 2)


@pytest.mark.parametrize("stype", ["default", "row_sparse"])
@pytest.mark.parametrize("shape", [(2,), (2, 1)])
def test_group_adagrad_keeps_one_number_for_each_row(stype, shape):
    weight, history = nd.ones((2, 2)), nd.ones(shape) * 11
    grad = nd.array([[0, 0], [1, 3]]).tostype(stype)
    nd.contrib.group_adagrad_update(weight, grad, history, lr=2, epsilon=0, out=weight)
    assert_close(history.reshape(-1), [11, 16])
    assert_close(weight, [[1, 1], [0.5, -0.5]])


def test_multi_lamb_update_takes_the_optimizers_step():
    weight, grad = nd.array(draw(4)), nd.array(draw(4, seed=1))
    expected, optimizer = weight.copy(), mx.optimizer.LAMB(learning_rate=0.1, wd=0.2)
    optimizer.update(0, expected, grad, optimizer.create_state(0, expected))
    states = [nd.zeros(4)], [nd.zeros(4)]
    nd.contrib.multi_lamb_update([weight], [grad], *states, [1], [0.1], [0.2], out=[weight])
    assert_close(weight, expected)


def test_flat_updates_take_each_weights_arrays_in_turn():
    def arrays():
        return [nd.array(draw(3, seed=seed)) ** 2 for seed in range(8)]

    flat, listed, one, rates, decays = arrays(), arrays(), nd.ones(1), (0.1, 0.2), (0.3, 0)
    lists, shared = [listed[start::4] for start in range(4)], {"wds": decays, "out": flat[::4]}
    nd._internal._multi_adamw_update(*flat, one, lrs=rates, etas=rates, num_weights=2, **shared)
    nd.contrib.multi_adamw_update(*lists, one, rates, decays, rates, out=lists[0])
    steps = {"learning_rates": rates, "step_count": (1, 2), "num_tensors": 2}
    nd._internal._multi_lamb_update(*flat, **steps, **shared)
    nd.contrib.multi_lamb_update(*lists, (1, 2), rates, decays, out=lists[0])
    assert_close(nd.stack(*flat), nd.stack(*listed))
    assert flat[4].tolist() != arrays()[4].tolist()


def test_all_finite_can_keep_an_earlier_verdict():
    verdict = nd.ones(1)
    for values in [1, numpy.inf], [1, 2]:
        nd.all_finite(nd.array(values), init_output=False, out=verdict)
    assert verdict.asscalar() == 0


def test_reset_arrays():
    arrays = nd.array([numpy.nan]), nd.ones((2, 2), dtype="float16")
    nd.reset_arrays(*arrays, num_arrays=2)
    assert not any(x.asnumpy().any() for x in arrays)


def test_operators_on_only_the_stored_elements():
    matrix = nd.array([[0, 0], [4, 0]])
    csr, rows = matrix.tostype("csr"), matrix.tostype("row_sparse")
    assert_close(nd.contrib.edge_id(csr, [1, 1], [0, 1]), [4, -1])
    assert_close(nd._internal._scatter_minus_scalar(csr, 1).asnumpy(), [[0, 0], [3, 0]])
    quotient = nd._internal._scatter_elemwise_div(rows, [[0, 0], [2, 2]])
    assert_close(quotient.asnumpy(), [[0, 0], [2, 0]])


def test_inputs_of_any_number_may_be_named():
    a, b = sym.var("a"), sym.var("b")
    assert sym.Concat(arg1=b, arg0=a, num_args=2).list_arguments() == ["a", "b"]
    assert sym.Crop(crop_like=b, data=a, num_args=2).list_arguments() == ["a", "b"]
    enlarged = sym.UpSampling(weight=b, data=a, scale=2, sample_type="bilinear", num_filter=1)
    assert enlarged.infer_shape(a=(1, 1, 2, 2))[0][1] == (1, 1, 4, 4)


@pytest.mark.parametrize("F", [nd, sym])
def test_two_numbers_give_a_number(F):
    found = [F.divide(1, 2), F.power(2, -1), F.maximum(2, 3), F.hypot(3, 4), F.lesser(1, 2)]
    assert found == [0.5, 0.5, 3, 5, 1]
    assert all(type(number) in (int, float) for number in found)


@pytest.mark.filterwarnings("ignore:.*works on a dense copy")
@pytest.mark.parametrize("stype", ["csr", "row_sparse"])
def test_markers_of_gradients_keep_the_storage(stype):
    x = nd.array([[0, 1.6], [0, 0]]).tostype(stype)
    like = nd._internal._identity_with_attr_like_rhs(nd.ones((2, 2)), x)
    assert {y.stype for y in (nd.make_loss(x), nd.contrib.round_ste(x), like)} == {stype}
    assert_close(nd.contrib.round_ste(x).asnumpy(), [[0, 2], [0, 0]])


def test_tests_for_special_values_are_saved_as_operators_that_mxnet_has():
    tests = sym.contrib.isnan, sym.contrib.isinf, sym.contrib.isfinite
    assert "_contrib_" not in sym.Group([test(sym.var("x")) for test in tests]).tojson()


IMAGE, MATRIX, REGION = nd.ones((1, 4, 2, 2)), nd.ones((2, 3)), [[0, 0, 0, 1, 1]]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: nd.contrib.Proposal(IMAGE, IMAGE, [[9, 9, 1]]), "12 anchors"),
        (lambda: nd.contrib.PSROIPooling(IMAGE, REGION, 1, 2, 2), "8 channels"),
        (lambda: nd.contrib.PSROIPooling(IMAGE, [[1, 0, 0, 1, 1]], 1, 1, 2), "out of bounds"),
        (lambda: nd.contrib.RROIAlign(IMAGE, REGION, (1, 1), 1), "5 more"),
        (lambda: nd.Correlation(IMAGE, IMAGE), "increase pad_size"),
        (lambda: nd.linalg.gelqf(MATRIX.T), "more rows"),
        (lambda: nd.linalg.maketrian(nd.ones(4)), "do not make a triangle"),
        (lambda: nd.random_pdf_normal(MATRIX, nd.ones(3), nd.ones(3)), "one more axis"),
        (lambda: nd.depth_to_space(IMAGE, 0), "positive"),
        (lambda: nd.diag(MATRIX, k=5), "no diagonal"),
        (lambda: nd.tile(MATRIX, (2, 0)), "tile"),
        (lambda: nd.softmax(MATRIX, use_length=True), "needs the lengths"),
        (lambda: nd.smooth_l1(MATRIX, scalar=0), "division by zero"),
        (lambda: nd.sum(MATRIX, axis="(1,"), "not a value"),
        (lambda: nd.Pooling(IMAGE, (1, 1), pad=(1, 1), pooling_convention="same"), "must be 0"),
        (lambda: nd.BatchNorm(MATRIX, *nd.ones((4, 3), dtype="int32")), "must be floats"),
    ],
)
def test_bad_input_is_explained(call, message):
    with pytest.raises(mx.MXNetError, match=message):
        call()


@pytest.mark.parametrize(
    ("unit", "dtype"), [(1e20, "f4"), (1e-30, "f4"), (1e200, "f8"), (1e-200, "f8"), (1, "f8")]
)
def test_a_norm_survives_squares_that_are_out_of_range(unit, dtype, tier):
    values = numpy.array([[3 * unit, 4 * unit], [6, 8]], dtype)
    for norm in lambda x: nd.norm(x, axis=1), lambda x: mx.np.linalg.norm(x, axis=1):
        for function in norm, Traced(norm):
            x = nd.array(values, dtype=dtype)
            x.attach_grad()
            with mx.autograd.record():
                y = function(x)
            y.backward()
            assert_close(y.asnumpy() / [unit, 1], [5, 10])
            assert_close(x.grad, [[0.6, 0.8]] * 2)


def test_sync_batch_norm_warns_under_several_ranks(monkeypatch):
    monkeypatch.setenv("PMI_SIZE", "2")
    with pytest.warns(UserWarning, match="does not share statistics"):
        mx.gluon.nn.SyncBatchNorm()
    with pytest.warns(UserWarning, match="does not share statistics"), mx.autograd.train_mode():
        nd.contrib.SyncBatchNorm(nd.ones((2, 1)), *(nd.ones(1) for _ in range(4)), key="k")
