"""The page about SciPy in the docs. Run this file to write it again."""

import textwrap
from pathlib import Path

from scipy_calls import MODULES

PAGE = Path(__file__).parent.parent / "docs" / "scipy.md"
HEAD = """\
# SciPy

These functions work under [`jit`, `grad`, `vmap` and their kin](transforms.md), called as usual on
NumPy's arrays. They give SciPy's values, classes, dtypes and errors, and derivatives of any order.
So do the [ufuncs of `scipy.special`](numpy-coverage.md).

```python
import numpy as np
from scipy import linalg
from scipy.spatial.distance import cdist

import opgraft

x = np.linspace(0, 3, 20)[:, None]
y = np.sin(x[:, 0])


def misfit(width):
    kernel = np.exp(-cdist(x, x, "sqeuclidean") / width) + 0.01 * np.eye(len(x))
    factor = linalg.cho_factor(kernel)
    return y @ linalg.cho_solve(factor, y) / 2 + np.log(np.diag(factor[0])).sum()


slope = opgraft.jit(opgraft.grad(misfit), strict=True)(1.0)
assert np.isclose(slope, (misfit(1.0001) - misfit(0.9999)) / 0.0002)
```

`python tests/test_scipy_coverage.py` generates this page from the calls that the tests check.

## Other calls

The first two rows are about `linalg`, `fft`, `signal`, `ndimage` and `spatial.distance`. Those also
ignore `overwrite_a` and its kin, and leave the argument as it was.

| A call that is not listed | Under `jit` | Its gradient |
|---|---|---|
| On constants, as in the design of a filter; also of `sparse` | Gives a constant | Is not needed |
| On other arrays | Runs SciPy as a step of the graph | Raises, naming the call and the line |
| Of any other package | Leaves the function to Python | Likewise |

## Values that a graph is tied to

Some values decide the shape of the work: the rank in `lstsq`, the reach of a Gaussian whose `sigma`
is an array, and the pattern of a sparse matrix. A graph checks them in every call. Where one
differs from that of the first call, Python makes the call, with the same result.
"""


def section(module):
    package = module.__name__.rpartition(".")[2]
    names = sorted({name.split()[0].removeprefix(f"{package}.") for name in module.CALLS})
    listed = textwrap.fill(" ".join(f"`{name}`" for name in names), 100)
    parts = [f"## `scipy.{package}`", listed, *filter(None, [(module.__doc__ or "").strip()])]
    return "".join(f"\n{part}\n" for part in parts)


def page():
    return HEAD + "".join(map(section, MODULES))


def test_the_page_is_current():
    assert PAGE.read_text() == page(), "run python tests/test_scipy_coverage.py"


if __name__ == "__main__":
    PAGE.write_text(page())
