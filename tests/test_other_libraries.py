"""SciPy, scikit-learn, einops and Matplotlib, given `mx.np` arrays."""

import os
import subprocess
import sys

import einops.array_api as einops
import numpy
import pydantic
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from support import (
    assert_close,
    assert_graph_matches_eager,
    draw,
    slope,
    value_and_gradients,
    variable,
)

import opgraft
from opgraft import autograd, np


@pytest.mark.usefixtures("interpreted_by_default")
@pytest.mark.parametrize("library", ["scipy", "sklearn"])
def test_dispatch_by_the_array_api(library):
    environment = {**os.environ, "SCIPY_ARRAY_API": "1", "PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-m", f"dispatch.{library}_calls"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr


def repacked(x):
    packed, shapes = einops.pack([x, x[:, 0] ** 2], "b * w")
    return einops.unpack(2 * packed, shapes, "b * w")[1] + packed[:, 1]


PATTERNS = {
    "rearrange": lambda x: einops.rearrange(x, "b (h p) w -> (b p) w h", p=2),
    "stack": lambda x: einops.rearrange([x, x * x], "n b h w -> b (n w) h"),
    "max": lambda x: einops.reduce(x, "b (h 2) w -> b h", "max"),
    "mean": lambda x: einops.reduce(x, "b ... -> b ()", "mean"),
    "repeat": lambda x: einops.repeat(x, "b h w -> b (h 2) w c", c=3),
    "pack": repacked,
}


@pytest.mark.parametrize("name", PATTERNS)
def test_einops(name):
    function, x = PATTERNS[name], draw(2, 4, 3, dtype="float64")
    value, gradient = value_and_gradients(function, x)
    weights = draw(*value.shape, seed=99)
    assert_close(value, function(x), 1e-12)
    assert_close(gradient, slope(lambda x: (function(x) * weights).sum(), x), 1e-7)
    assert_graph_matches_eager(function, [x], [draw(3, 6, 3, dtype="float64")])


X, Y, Z = numpy.arange(1.0, 6), 0.6 + draw(5, dtype="float64") / 2, draw(5, 5, dtype="float64")
PLOTS = {
    "plot": lambda axes, x, y, z: (axes.plot(x, z), axes.axhline(y.mean())),
    "bar": lambda axes, x, y, z: (axes.bar(x, y), axes.barh(x, y, xerr=y / 4)),
    "hist": lambda axes, x, y, z: axes.hist(z[:, :2], bins=x / 3 - 1),
    "scatter": lambda axes, x, y, z: axes.scatter(x, y, s=9 * x, c=y),
    "imshow": lambda axes, x, y, z: axes.imshow(z, vmax=z.mean()),
    "contour": lambda axes, x, y, z: axes.contour(x, x, z),
    "errorbar": lambda axes, x, y, z: axes.errorbar(x, y, yerr=abs(z[:2])),
    "fill_between": lambda axes, x, y, z: axes.fill_between(x, y, 2 * y, where=x > 2),
    "pie": lambda axes, x, y, z: axes.pie(y, explode=y / 9),
    "boxplot": lambda axes, x, y, z: axes.boxplot(z),
    "streamplot": lambda axes, x, y, z: axes.streamplot(x, x, 2 + z, z.T, density=0.1),
}


@pytest.mark.parametrize("name", PLOTS)
def test_matplotlib_draws_the_same_picture(name):
    def picture(*arrays):
        canvas = FigureCanvasAgg(Figure((2, 2), dpi=40))
        PLOTS[name](canvas.figure.add_axes((0, 0, 1, 1), xticks=[], yticks=[]), *arrays)
        canvas.draw()
        return numpy.array(canvas.buffer_rgba())

    expected = picture(X, Y, Z)
    assert (picture(*(np.array(x, x.dtype) for x in (X, Y, Z))) == expected).all()


def test_numpy_computes_a_call_that_also_has_text_or_objects():
    x = variable([1, 2])
    assert numpy.where(x > 1, "high", "low").tolist() == ["low", "high"]
    assert numpy.take(["a", "b"], np.array([1], "int64")).tolist() == ["b"]
    with autograd.record():
        joined = numpy.concatenate([x, [None]])
        y = x * joined[0]
    assert joined.tolist() == [1, 2, None]
    with pytest.raises(NotImplementedError, match="would be incomplete"):
        y.backward()
    with pytest.raises(ValueError, match="read-only"):
        numpy.concatenate([["3"], ["4"]], out=x, casting="unsafe")


def test_to_numpy_cannot_cut_a_gradient_unnoticed():
    x = variable([1, 2])
    with autograd.record():
        y = x * x.to_numpy()
    with pytest.raises(NotImplementedError, match="would be incomplete"):
        y.backward()


def test_a_function_compiles_though_pydantic_validates_what_it_makes():
    class Normal:
        def __init__(self, scale):
            self.scale = scale

        def __getitem__(self, index):
            return Normal(self.scale[index])

    class Arguments(pydantic.BaseModel, arbitrary_types_allowed=True):
        base: Normal

    def function(x):
        checked = Arguments(base=Normal(x * 2)).__dict__
        return sorted(checked.items())[0][1].scale + 1

    compiled = opgraft.jit(function, strict=True)
    for n in range(3):
        assert compiled(opgraft.np.array([n])).item() == 2 * n + 1
