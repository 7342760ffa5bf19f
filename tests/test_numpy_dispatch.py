"""Official NumPy and SciPy on opgraft arrays: protocols, dtypes, refusals, graphs and files."""

import inspect
import json
import os
import subprocess
import sys

import numpy
import pytest
from scipy import special
from support import (
    Traced,
    assert_close,
    assert_graph_matches_eager,
    draw,
    value_and_gradients,
    variable,
)

import opgraft as mx
from opgraft import autograd, gluon, np
from opgraft._graft.numpy import operators as official
from opgraft._graft.numpy.families.registry import MEMBERS


def test_out_is_written_and_returned_wherever_it_is_given():
    x, out, row = np.array(draw(2, 3)), np.zeros((2, 3)), np.zeros(3)
    assert numpy.add(x, 1, out=out) is out
    assert np.ldexp(x, 1, out) is out
    assert_close(out, draw(2, 3) * 2)
    assert numpy.median(x, 0, row, True) is row
    assert_close(row, draw(2, 3).mean(0))
    assert_close(x, draw(2, 3))
    fraction, whole = numpy.modf(x * 3, out=(out, None))
    assert fraction is out
    assert_close(fraction + whole, x * 3)


def test_a_numpy_array_can_be_written_to():
    target = alias = numpy.ones(3, "float32")
    target += np.array([1, 2, 3])
    assert target is alias
    numpy.copyto(target, np.zeros(3), where=[True, False, False])
    assert_close(target, [0, 3, 4])


def test_places_that_where_leaves_out_are_zero_without_out():
    result, gradient = value_and_gradients(
        lambda x: np.log(x, where=x > 0), numpy.array([-1, 0, 1], "float32")
    )
    assert_close(result, [0, 0, 0])
    assert_close(gradient != 0, [False, False, True])


def test_results_keep_their_structure():
    found = numpy.unique_counts(np.array([2, 1, 2]))
    assert_close(found.values, [1, 2])
    assert isinstance(found.counts, np.ndarray)
    assert numpy.allclose(found.values, [1, 2]) is True


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_results_are_as_wide_as_the_inputs(dtype):
    x = np.array(draw(6), dtype)
    results = numpy.cov(x), numpy.interp(x, [0, 1], [2, 3]), numpy.vander(x), special.sici(x)[0]
    assert {result.dtype for result in results} == {x.dtype}
    assert numpy.cov(x, dtype="float64").dtype == "float64"


def test_without_float_inputs_results_are_float32():
    assert numpy.median(np.array([1, 2], "int64")).dtype == "float32"
    assert np.linspace(0, 1, 3, ctx=mx.cpu()).dtype == np.hanning(4).dtype == "float32"


def test_python_numbers_keep_their_digits_beside_float64():
    x = np.zeros(1, "float64")
    assert (x + [0.1]).item() == numpy.append(x, 0.1)[1].item() == 0.1  # noqa: RUF005
    assert numpy.concatenate([x, [0.1]])[1].item() == 0.1


def test_the_namespace_is_numpys():
    for own, theirs in (np, numpy), (np.linalg, numpy.linalg), (np.fft, numpy.fft):
        absent = [name for name in theirs.__all__ if not hasattr(own, name)]
        kept = [name for name in absent if name not in official._LEFT_OUT and name[0] != "_"]
        assert all(inspect.ismodule(getattr(theirs, name)) for name in kept)
    assert inspect.signature(np.cov) == inspect.signature(numpy.cov)
    assert np.cov.__doc__ == numpy.cov.__doc__
    assert mx.sym.np.float32 is np.float32 is numpy.float32
    assert_close(np.add.reduce(np.ones((2, 3))), [2, 2, 2])
    assert_close(np.mgrid[0:2, 0:1], [[[0], [1]], [[0], [0]]])
    assert_graph_matches_eager(lambda x: np.r_[x, 1:3, x[0]], [draw(3)])


def test_a_function_that_numpy_adds_later_has_a_value_and_refuses_backward():
    def doubled(a):
        return a * 2

    x = variable([1, 2])
    with autograd.record():
        y = x.__array_function__(doubled, [type(x)], (x,), {})
    assert_close(y, [2, 4])
    with pytest.raises(mx.MXNetError, match=r"(?s)doubled has no gradient.*autograd.Function"):
        y.backward()


@pytest.mark.parametrize("wrap", [lambda function: function, Traced])
@pytest.mark.parametrize("function", [special.struve, special.jv])
def test_backward_without_a_rule_raises(function, wrap):
    x, block = variable([1, 2]), wrap(lambda x: function(x, 1.0))
    for _ in range(2):
        with autograd.record():
            y = block(x)
        with pytest.raises(NotImplementedError, match=f"scipy.special.{function.__name__} has no"):
            y.backward()


@pytest.mark.parametrize(
    "function", [special.jv, special.ive, lambda c, z: special.hyp2f1(1, 2, c, z)]
)
def test_a_special_function_takes_a_complex_argument_beside_real_parameters(function):
    z = numpy.array([0.3 + 0.2j])
    assert_close(function(1.5, np.array(z, z.dtype)), function(1.5, z), 1e-14)


def test_a_rule_that_disagrees_with_numpy_raises(monkeypatch):
    member = MEMBERS["numpy.ediff1d"]._replace(model=lambda _, ary: ary[1:])
    monkeypatch.setitem(MEMBERS, "numpy.ediff1d", member)
    operator = official._fallback.__wrapped__(numpy.ediff1d, "numpy.ediff1d")
    x = variable([1, 5, 2])
    with autograd.record():
        y = np.ndarray._of(operator.function(x._array))
    with pytest.raises(mx.MXNetError, match="does not reproduce"):
        y.backward()


def test_a_step_function_resets_the_gradient():
    x = variable([1.5, 2.5])
    x.grad[:] = 7
    with autograd.record():
        y = numpy.spacing(x) + numpy.digitize(x, [2])
    y.backward()
    assert_close(x.grad, [0, 0])


def test_a_numpy_operand_may_change_before_backward():
    x, knots = variable([0.5]), numpy.array([0, 2], "float32")
    with autograd.record():
        y = numpy.interp(x, [0, 1], knots)
    knots[1] = 9
    y.backward()
    assert_close(x.grad, [2])


def test_another_librarys_array_gets_its_turn():
    class Other:
        def __array_function__(self, *_call):
            return "theirs"

        def __array_ufunc__(self, *_call):
            return "theirs"

    assert numpy.add(np.ones(1), Other()) == numpy.append(np.ones(1), Other()) == "theirs"


def test_files_and_settings_are_plain_calls(tmp_path):
    numpy.save(tmp_path / "x.npy", np.array(draw(3), "float64"))
    loaded = np.load(tmp_path / "x.npy")
    assert (type(loaded), loaded.dtype) == (np.ndarray, "float64")
    with np.printoptions(precision=1):
        assert numpy.array2string(np.array([1 / 3])) == "[0.3]"


def test_a_python_result_is_not_frozen_into_a_graph():
    block = Traced(lambda x: x * 2 if numpy.allclose(x, 0) else x)
    with pytest.warns(UserWarning, match="numpy.allclose"):
        block(np.zeros(2))
    assert_close(block(np.ones(2)), [1, 1])


def test_questions_about_types_do_not_stop_a_graph():
    def function(x):
        return x.astype(numpy.result_type(x, 1.0)) * numpy.ndim(x) / numpy.size(x)

    assert_graph_matches_eager(function, [draw(2, 3)])


def test_a_length_that_depends_on_values_can_be_an_argument():
    def function(x):
        return numpy.linspace(x[0], x[1], x[x > 0].shape[0])

    block = assert_graph_matches_eager(function, [draw(9)], [draw(9, seed=3)], [-draw(9)])
    assert len(block.runs) == 1


def test_a_batch_that_keeps_changing():
    def function(x):
        return numpy.roll(numpy.tril(x), 1, 0) - numpy.median(x, 0) + numpy.resize(x[0], x.shape)

    block = Traced(function, strict=True)
    for rows in 3, 4, 5, 6, 1:
        assert_close(block(np.array(draw(rows, 3))), function(draw(rows, 3)))


class Robust(gluon.HybridBlock):
    def forward(self, x):
        y = x - numpy.quantile(x, [0.25], axis=0, method="hazen")
        numpy.put(y, [0], x[1, 1])
        numpy.add.at(y, [1, 1], 2)
        y = numpy.piecewise(y, [y < 0], [numpy.sin, lambda v: v * v])
        kept = numpy.union1d(x[x > 0], numpy.array([0.5], "float32"))
        return special.erfc(numpy.logaddexp.accumulate(y, 1)) + special.sici(kept)[0].sum().detach()


def test_fallbacks_survive_export_to_a_new_process(tmp_path):
    block = Robust()
    block.hybridize()
    block(np.array(draw(4, 3)))
    block.export(str(tmp_path / "robust"))
    program = f"""
import json, opgraft as mx
net = mx.gluon.SymbolBlock.imports("robust-symbol.json", ["data"])
x = mx.np.array({draw(4, 3, seed=1).tolist()})
x.attach_grad()
with mx.autograd.record():
    y = net(x)
y.backward(mx.np.array({draw(4, 3, seed=99).tolist()}))
print(json.dumps([y.tolist(), x.grad.tolist()]))
"""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    printed = subprocess.check_output(
        [sys.executable, "-c", program], cwd=tmp_path, env=environment
    )
    expected = value_and_gradients(Robust(), draw(4, 3, seed=1))
    for got, wanted in zip(json.loads(printed), expected, strict=True):
        assert_close(got, wanted)


@pytest.mark.parametrize(
    "name",
    [
        "numpy.save",
        "numpy.load",
        "numpy.fromfile",
        "numpy.seterr",
        "numpy.vectorize",
        "numpy.apply_along_axis",
        "numpy.testing.assert_equal",
        "numpy.cov.at",
        "numpy.ufunc.at",
        "scipy.special.seterr",
        "os.getcwd",
    ],
)
def test_a_model_file_names_nothing_but_numeric_functions(name):
    graph = mx.sym.np.cov(mx.sym.var("x").as_np_ndarray()).tojson()
    assert mx.sym.load_json(graph).list_arguments() == ["x"]
    with pytest.raises(mx.MXNetError, match="no operator"):
        mx.sym.load_json(graph.replace('"numpy.cov"', f'"{name}"'))


def test_symbols_infer_shapes_through_a_fallback():
    x = mx.sym.var("x").as_np_ndarray()
    assert mx.sym.np.median(x, axis=0).infer_shape(x=(5, 3))[1] == [(3,)]
    assert len(mx.sym.np.histogram(x)) == 2


def test_explain_tells_fallbacks_from_fused_code():
    block, x = Traced(lambda x: numpy.median(numpy.roll(x, 1) * 2)), np.ones(4)
    block(x)
    text = str(block.explain(x))
    assert "Python: numpy.median" in text
    assert text.count("official NumPy") == 1


def test_symbols_nested_in_lists_are_found():
    class Doubled(gluon.HybridBlock):
        def hybrid_forward(self, F, x):
            return numpy.block([[x, x], [x, -x]])

    block = Doubled()
    block.hybridize()
    assert_close(block(np.ones((1, 1))), [[1, 1], [1, -1]])
