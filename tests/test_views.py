"""Views beside NumPy's and MXNet's: what `test_view_programs.py` cannot draw at random."""

import ctypes
import itertools
import pickle
import tracemalloc

import numpy
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from support import Traced, assert_close, assert_graph_matches_eager, draw, slope, variable

import opgraft as mx
from opgraft import autograd, gluon, nd, np

CALLS = range(3)


def both(*shape, dtype="float32"):
    values = (draw(*shape) * 50).astype(dtype)
    return np.array(values), values


def peak_bytes(function):
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


# Elements.


def test_an_element_is_a_value():
    p = np.array([1, 2])
    p[0], p[1] = p[1], p[0]
    first = kept = p[0]
    first += 1
    total = earlier = p.sum()
    total *= p
    assert (p.tolist(), first.item(), kept.item()) == ([2, 1], 3, 2)
    assert (total.tolist(), earlier.item()) == ([6, 3], 3)
    assert {2: "two"}[p[0]] == "two"


def test_a_0d_array_and_a_variable_change_in_place():
    p, drawn = np.array([1, 2]), np.random.uniform()
    drawn.attach_grad()
    for array in np.array(1), np.zeros(()), p[0, ...], np.asarray(p[1]), drawn:
        same = array
        same += 1
        assert same is array
    assert p.tolist() == [2, 2]


def test_an_element_indexes_as_an_integer_does(tier):
    def zero_largest_row(m):
        row = m[np.argmax(m.sum(1))]
        row *= 0
        return row

    for function in zero_largest_row, Traced(zero_largest_row, strict=True):
        for largest in range(3):
            m = np.ones((3, 2)) + np.eye(3)[largest, :, None]
            function(m)[1] = 7
            assert m.tolist() == [[0, 7] if row == largest else [1, 1] for row in range(3)]


def test_slice_bounds_that_are_arrays_are_compiled(tier):
    def function(v):
        top = np.argmax(v)
        v = v * 1
        v[top - 1 : top + 1] *= 2
        return np.concatenate([v[:top], v[:-top], v[top::-2], *np.split(v, top[None] + [0, 1])])

    block = assert_graph_matches_eager(function, *([draw(7, seed=seed)] for seed in range(6)))
    assert len(block.runs) == 1
    v = np.array([1, 2, 9, 3])
    assert v[: np.argmax(v)].tolist() == [1, 2]
    with pytest.raises(TypeError, match="integer"):
        v[: v[0]]


# What a view costs.


def test_views_and_products_copy_nothing():
    w, x = np.ones((600, 600)), np.ones((1, 600))

    def work():
        views = w.T, w[::2, 1:], w.reshape(-1), np.flip(w), np.broadcast_to(w, (9, 600, 600))
        return views, sliding_window_view(w, 300, 0), np.unstack(w[:, :9], axis=1), x @ w.T

    assert peak_bytes(work) < w.nbytes / 10
    assert peak_bytes(lambda: w.T[[0, 1]]) < w.nbytes / 10
    w.attach_grad()
    with autograd.record():
        assert peak_bytes(lambda: x @ w.T) < w.nbytes / 10


def test_a_graph_reads_a_transposed_argument_in_place(tier):
    data, x = draw(700, 600), np.ones((1, 600))
    w, block = variable(data), Traced(lambda x, w: np.tanh(x @ w / 99), strict=True)
    with autograd.record():
        expected = autograd.grad(block.function(x, w.T), w)[0]
    for _ in CALLS:
        with autograd.record():
            assert_close(autograd.grad(block(x, w.T), w)[0], expected)
    for _ in range(12):
        assert_close(block(x, w.T), numpy.tanh(data.sum(1)[None] / 99))
    assert peak_bytes(lambda: block(x, w.T)) < w.nbytes / 10


def test_a_copied_row_does_not_make_writes_copy_the_matrix():
    m, spare = np.ones((600, 600)), np.zeros(600)

    def swap():
        kept, spare[:] = m[0].copy(), m[1]
        m[0], m[1] = spare, kept

    assert peak_bytes(swap) < m.nbytes / 10


def test_a_long_chain_of_views():
    x = variable(numpy.ones(3000))
    with autograd.record():
        whole = rest = x * 1
        for _ in range(2999):
            rest = rest.T[1:]
        rest *= 3
    whole.backward()
    assert rest.base is whole
    assert x.grad.tolist() == [1] * 2999 + [3]


# The tape.


def test_a_view_of_a_variable_has_its_gradient_in_every_step(tier):
    w = variable(draw(2, 3))
    turned, classic = w.T, w.as_nd_ndarray()[0]
    for function in (lambda: (turned * turned).sum()), Traced(lambda: (turned * turned).sum()):
        for _ in CALLS:
            with autograd.record():
                with autograd.pause():
                    constant = w[0]
                loss = function() + (constant * classic).sum()
            loss.backward()
            assert_close(w.grad, 2 * w)
            w -= 0.1 * w.grad


def test_a_kept_view_serves_every_walk_and_every_new_variable():
    x = np.arange(2).reshape(1, 2)
    turned = x.T
    for _ in range(2):
        x.attach_grad()
        with autograd.record():
            first, second = (turned**2).sum() + x.sum(), turned.sum()
            assert autograd.grad(first, x)[0].tolist() == [[1, 3]]
            assert autograd.grad(second, x)[0].tolist() == [[1, 1]]


def test_a_block_that_records_follows_a_view_to_its_variable():
    def learn(turned, w):
        with autograd.record():
            loss = (turned * turned).sum() + w.sum()
        loss.backward()

    w, block = variable([[1, 2]]), Traced(learn)
    with pytest.warns(UserWarning, match="runs eagerly"):
        block(w.T, w)
    assert w.grad.tolist() == [[3, 5]]


def test_a_recorded_write_through_a_view_is_history_in_the_next_step():
    w, data = variable([1, 2]), np.ones((2, 2))
    for row in range(2):
        with autograd.record():
            x = data[row]
            x *= w
            loss = x.sum()
        loss /= 1
        loss.backward()
        assert w.grad.tolist() == [1, 1]


def test_recorded_columns_keep_no_old_matrix():
    x = variable(numpy.ones(200, "float32"))

    def fill():
        with autograd.record():
            out = np.zeros((200, 300))
            for column in range(300):
                out[:, column] += x

    assert peak_bytes(fill) < 10 * 200 * 300 * 4


def test_scalars_are_clipped_and_accumulate_as_states():
    grads = [np.array(6) / 2, np.array([4])]
    gluon.utils.clip_global_norm(grads, 1)
    assert_close(grads[0], 0.6)

    class Summing(mx.optimizer.Optimizer):
        def create_state(self, index, weight):
            return weight * 0

        def update(self, index, weight, grad, state):
            state += grad
            weight -= state

    weight, updater = np.array(0), mx.optimizer.Updater(Summing())
    for _ in range(2):
        updater(0, np.array(1), weight)
    assert weight.item() == -3


def test_a_view_that_is_a_variable():
    flat = np.array([1, 2, 3, 4])
    part = flat[::2]
    part.attach_grad()
    with autograd.record():
        first = part[:1]
        first *= 5
        loss = (part * part).sum()
    loss.backward()
    assert (part.grad.tolist(), flat.tolist()) == ([50, 6], [5, 2, 3, 4])

    other = variable([1])
    with autograd.record():
        flat[:1] = other
        loss = part.sum()
    with pytest.raises(mx.MXNetError, match="variable that is a view"):
        loss.backward()


def test_writing_through_a_paused_view_keeps_the_other_gradients(tier):
    def function(x):
        x = x * 1
        with autograd.pause():
            row = x[0]
        row[1:][...] = 0
        return x

    for each in function, *[Traced(function, strict=True)] * 2:
        x = variable(numpy.ones((2, 2)))
        with autograd.record():
            y = each(x)
        y.backward()
        assert x.grad.tolist() == [[1, 0], [1, 1]]


def test_real_and_imaginary_parts_and_pairs(tier):
    def function(z):
        z = z * z
        z.real[1:] *= z.imag[:-1]
        pairs = z.view("float64")
        pairs[::3] = pairs[::3] ** 2
        z.imag = z.imag * 2
        return (abs(pairs[1:-1].view("complex128")) ** 2).sum()

    data = draw(4, dtype="float64") + 1j * draw(4, seed=1, dtype="float64")
    for each in function, *[Traced(function, strict=True)] * 2:
        z = variable(data)
        with autograd.record():
            loss = each(z)
        loss.backward()
        assert_close(loss, function(data))
        assert_close(z.grad, slope(function, data))


def test_bits_have_no_gradient():
    x = variable([1, -2])
    with autograd.record():
        masked = x * (x.view("int32") < 0)
        changed = x * 1
        changed.view("int32")[0] = 0
    masked.backward()
    assert x.grad.tolist() == [0, 1]
    with pytest.raises(mx.MXNetError, match="no gradient"):
        changed.backward()


def test_a_view_whose_elements_overlap():
    x = np.zeros(4)
    windows = sliding_window_view(x, 2, writeable=True)
    windows[1] = 1
    assert x.tolist() == [0, 1, 1, 0]
    with autograd.record(), pytest.raises(ValueError, match="share memory"):
        windows[0] = 2


# Hybridized blocks.


def test_a_returned_view_is_a_view_at_every_length(tier):
    state = np.zeros((2, 2))
    block = Traced(lambda x: (x[x.shape[0] // 2 :, 1], x.detach().T, state[1]), strict=True)
    for length in 2, 3, 4, 5, 6, 7:
        x = np.zeros((length, 2))
        column, turned, row = block(x)
        column += 1
        turned[0, 0] = 5
        row += 1
        assert column.base is x
        assert x.sum(0).tolist() == [5, length - length // 2]
    assert (len(block.runs), state.tolist()) == (3, [[0, 0], [6, 6]])


def test_writes_through_views_need_no_trace_for_each_length(tier):
    def function(x):
        y = x * 2
        y[1:] += y[:-1]
        y.T[0] *= y.reshape(-1)[-1]
        merged = y[None].transpose(1, 2, 0).reshape(-1)
        return merged * 1

    block = assert_graph_matches_eager(function, *([draw(n, 3)] for n in range(2, 9)))
    assert len(block.runs) == 3


def test_strides_that_change_need_no_trace_each(tier):
    block = Traced(lambda x: x * 2, strict=True)
    for width in range(2, 9):
        assert block(np.ones((4, width))[:, -1]).tolist() == [2] * 4
    assert len(block.runs) == 1


def test_whether_reshape_copies_is_decided_for_each_length(tier):
    def function(x):
        x[:, :2].reshape(-1)[0] = 7

    block = Traced(function, strict=True)
    for width in 5, 4, 3, 2, 6:
        block(x := np.zeros((2, width)))
        assert x[0, 0].item() == (7 if width == 2 else 0)


def test_writes_through_views_are_exported(tmp_path):
    class Net(gluon.HybridBlock):
        def forward(self, x):
            y = x * 2
            flat, column = y.reshape(-1), np.rot90(y)[0]
            y[1:] += y[:-1]
            column *= y.T.copy()[0]
            return flat[: np.argmax(flat) + 1], y

    mx.npx.set_np()
    net = Net()
    net.hybridize()
    net(np.array(draw(3, 4)))
    symbol, parameters = net.export(tmp_path / "net")
    loaded = gluon.SymbolBlock.imports(symbol, "data", parameters)
    for x in np.array(draw(3, 4, seed=1)), np.array(draw(5, 4)):
        for actual, expected in zip(loaded(x), net.forward(x), strict=True):
            assert_close(actual, expected)


# `mx.nd`.


@pytest.mark.parametrize("shape", [(4,), (1, 4), (3, 1), (3, 4), (2, 1, 4)])
def test_a_classic_selection_shares_memory_if_it_is_contiguous(shape):
    """As in MXNet 1.9.1 and 2.0.0b1."""
    items = [0, -1, None, *numpy.s_[:, 1:, :1, -1:, ::2, ::-1, 1:2:2, ::5]]
    for key in itertools.product(items, repeat=len(shape)):
        expected, array = numpy.zeros(shape), nd.zeros(shape)
        part = expected[*key, ...]
        part += part.flags.c_contiguous
        array[key][:] = 1
        assert_close(array, expected)


def test_a_classic_array_on_strided_memory_loses_no_write():
    turned = np.zeros((2, 3)).T.as_nd_ndarray()
    with pytest.raises(ValueError, match="read-only"):
        turned.reshape(-1)[:] = 1
    turned[0][:] = 2
    assert turned.sum().item() == 4
    (computed := turned + 1).reshape(-1)[:] = 5
    assert computed.sum().item() == 30


# The rest of NumPy's class.


def test_every_attribute_of_numpys_class():
    names = {name for name in dir(numpy.ndarray) if not name.startswith("_")}
    assert names - set(dir(np.ndarray)) <= {"itemset", "newbyteorder", "ptp", "tostring"}


@pytest.mark.parametrize(
    "read",
    [
        lambda a: [x.strides for x in (a, a.T, a[::-2, None], a.copy("F"), a.T * 2, a[0, 1:])],
        lambda a: [a.base is None, a[1:].T[0].base is a, a.T.flatten().base is None],
        lambda a: [x.flags[flag] for x in (a, a.T, a[:, 1], a.diagonal()) for flag in "CFOWA"],
        lambda a: [a.view("int32"), a.view("uint8")[:, 1::4], a.T.view("int32"), a.view("float64")],
        lambda a: [a.getfield("int16", 2), a.byteswap().view("int32")],
        lambda a: [list(a.tobytes()), list(a.T.tobytes("A")), list(a[::2].tobytes("F"))],
        lambda a: [a.T.flat[5], a.T.flat[-2], a.T.flat[::-3], a.flat[[[1, 2]]], list(a.T.flat)],
        lambda a: [a.flat[a.ravel() > 0], len(a.flat), a.flat > 0, numpy.sum(a.T.flat)],
        lambda a: [pickle.loads(a.T.dumps()).strides, a.T.astype("int64").strides],
        lambda a: [numpy.isfortran(x) for x in (a, a.T, a.astype("int8", "F"), a.T[:1])],
        lambda a: [numpy.shares_memory(a[::2], a[1::2]), numpy.may_share_memory(a[::2], a[1::2])],
        lambda a: [numpy.trim_zeros(a[0] * [0, 1, 1, 0]), numpy.trim_zeros(a[0] * 0, "f")],
    ],
)
@pytest.mark.filterwarnings("ignore:numpy.isfortran:DeprecationWarning")
def test_reading(read):
    ours, theirs = both(3, 4)
    for actual, expected in zip(read(ours), read(theirs), strict=True):
        numpy.testing.assert_array_equal(numpy.asarray(actual), expected)


@pytest.mark.parametrize(
    "change",
    [
        "a.T.flat[1:9:2] = [1, 2, 3]",
        "a.flat[[0, -1]] += 2",
        "a.flat = [1, 2]",
        "a.view('int32')[1] &= 0x7FFFFFFF",
        "a.setfield(0, 'uint8', 1)",
        "a[::2].byteswap(True); a[::2].byteswap(inplace=True)",
        "a.T.sort()",
        "a[0].partition(0); a[0, 1:].sort()",
        "a[:, 1].put([0], [5])",
        "a.real = 3",
        "a.shape = (2, 6)",
        "a.resize(2, 6)",
        "a.resize((5, 3), refcheck=False)",
        "a.resize(5, refcheck=False)",
        "for row in a.T: row *= 2",
        "for half in numpy.hsplit(a, 2): half -= half[0]",
        "numpy.fill_diagonal(a[1:].T, 0)",
        "xp.require(a.T, requirements='F')[0] = 1",
        "numpy.nan_to_num(a[0], copy=False, posinf=0)[1] = 2",
        "numpy.reshape(a, -1, copy=True)[:] = 0; numpy.reshape(a, -1, copy=False)[0] = 0",
        "a.data[1, 1] = 4",
        "a[1:].ctypes.data_as(ctypes.POINTER(ctypes.c_float))[0] = 6",
    ],
)
@pytest.mark.filterwarnings("ignore:Setting the shape on a NumPy array:DeprecationWarning")
def test_writing(change):
    ours, theirs = both(3, 4)
    for a, xp in (ours, np), (theirs, numpy):
        exec(change, {"a": a, "xp": xp, "numpy": numpy, "ctypes": ctypes})
    numpy.testing.assert_array_equal(ours.asnumpy(), theirs, strict=True)


@pytest.mark.parametrize(
    "mistake",
    [
        "numpy.broadcast_to(a, (2, 3, 4))[0] = 1",
        "d = a.diagonal(); d += 1",
        "a.imag[0] = 1",
        "a.setflags(write=False); a[0][0] = 1",
        "a.flags.writeable = False; numpy.add(a, 1, out=a)",
        "a.flags.writeable = False; a[0].flags.writeable = True",
        "a.T.shape = (12,)",
        "a.T.reshape(-1, copy=False)",
        "a[1:].resize(9)",
        "v = a[0]; a.resize(20)",
        "a.T.view('uint8')",
        "a.ravel('X')",
    ],
)
@pytest.mark.filterwarnings("ignore:Setting the shape on a NumPy array:DeprecationWarning")
def test_mistakes(mistake):
    ours, theirs = both(3, 4)
    for a in theirs, ours:
        with pytest.raises((ValueError, AttributeError)):
            exec(mistake, {"a": a, "numpy": numpy})
    assert_close(ours, theirs)


def test_a_shape_that_a_block_sets_reaches_the_caller():
    with pytest.warns(UserWarning, match="sets an array's shape"):
        Traced(lambda x: setattr(x, "shape", (4,)))(x := np.zeros((2, 2)))
    assert x.shape == (4,)


def test_files(tmp_path):
    ours, theirs = both(3, 4)
    ours.T.tofile(tmp_path / "raw")
    ours.dump(tmp_path / "pickle")
    assert (tmp_path / "raw").read_bytes() == theirs.T.tobytes()
    assert_close(pickle.loads((tmp_path / "pickle").read_bytes()), theirs)


def test_strided_memory_is_shared_both_ways():
    theirs = numpy.zeros((4, 6), "float32")
    ours, copy = (np.from_dlpack(theirs[::-2, 1:].T, copy=copy) for copy in (None, True))
    ours[0] = 1, 2
    exported = numpy.from_dlpack(ours[1])
    can_write = numpy.from_dlpack(numpy.zeros(1)).flags.writeable  # Not in early NumPy 2.
    (exported if can_write else ours[1])[:] = 3
    assert exported.tolist() == [3, 3]
    np.asarray(theirs, copy=False)[0, 0] = 4
    assert theirs[:, :3].tolist() == [[4, 0, 0], [0, 2, 3], [0, 0, 0], [0, 1, 3]]
    assert np.shares_memory(ours, theirs) and not copy.any()
    assert not numpy.from_dlpack(np.broadcast_to(copy, (2, 5, 2))).flags.writeable
    theirs.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        np.from_dlpack(theirs)[0] = 1


# Dtypes on the way in.


@pytest.mark.parametrize(
    ("source", "dtype"),
    [
        ("np.array([True, False])", "bool"),
        ("np.array([[1, 2]])", "float32"),
        ("np.array([0.5, double])", "float64"),
        ("np.array([numpy.float32(1), 0.1])", "float32"),
        ("np.array([numpy.int16(1)])", "int16"),
        ("np.full(2, double)", "float64"),
        ("np.arange(0, 1, double)", "float64"),
        ("np.linspace(double, 1)", "float64"),
        ("np.median([double])", "float64"),
        ("np.ones(2) * double", "float32"),
        ("np.array(pandas.DataFrame({'a': [0.1], 'b': [True]}))", "float64"),
        ("np.array([pandas.Series([0.1])])", "float64"),
        ("np.asarray(pandas.Series([1], dtype='Int64'))", "int64"),
        ("np.median(pandas.DataFrame({'a': [0.1]}))", "float64"),
    ],
)
def test_what_has_a_dtype_keeps_it(source, dtype):
    import pandas

    scope = {"np": np, "numpy": numpy, "pandas": pandas, "double": numpy.float64(0.1)}
    assert eval(source, scope).dtype == dtype


def test_a_frame_of_text_is_refused():
    import pandas

    with pytest.raises(TypeError, match="not DataFrame"):
        np.array(pandas.DataFrame({"a": ["x"]}))


def test_the_clip_method_of_numpys_array_has_a_gradient():
    top = variable([0.5, 2])
    with autograd.record():
        total = numpy.ones(2, "float32").clip(0, top).sum()
    total.backward()
    assert top.grad.tolist() == [1, 0]
