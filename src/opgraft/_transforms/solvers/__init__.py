"""SciPy's solvers, which call the user's code back, as ops.

    the user's function  ->  `callbacks`: graphs of its arguments and of all else that it uses
                                  |                          |
    `official`: SciPy gives the value, calling those         `routines`: their derivatives
                                  |                          |
    `roots`, `quadrature`, `odes`: the value gets its gradient from another problem

So the gradient is that of the exact answer, to any order, and does not follow the solver's steps.
"""

from opgraft._transforms.solvers import odes, quadrature, roots  # noqa: F401
