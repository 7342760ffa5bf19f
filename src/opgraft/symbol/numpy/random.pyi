# Written by tests/stubs from the table of operators. Do not edit.
# fmt: off
# ruff: noqa
from collections.abc import Callable
from typing import TypeAlias
from opgraft._interface.symbol import NumpySymbol

_Operator: TypeAlias = Callable[..., NumpySymbol]
beta: _Operator
binomial: _Operator
chisquare: _Operator
choice: _Operator
dirichlet: _Operator
exponential: _Operator
f: _Operator
gamma: _Operator
geometric: _Operator
gumbel: _Operator
hypergeometric: _Operator
laplace: _Operator
logistic: _Operator
lognormal: _Operator
logseries: _Operator
multinomial: _Operator
multivariate_normal: _Operator
negative_binomial: _Operator
noncentral_chisquare: _Operator
noncentral_f: _Operator
normal: _Operator
pareto: _Operator
permutation: _Operator
poisson: _Operator
power: _Operator
rand: _Operator
randint: _Operator
randn: _Operator
random: _Operator
random_integers: _Operator
random_sample: _Operator
ranf: _Operator
rayleigh: _Operator
sample: _Operator
shuffle: _Operator
standard_cauchy: _Operator
standard_exponential: _Operator
standard_gamma: _Operator
standard_normal: _Operator
standard_t: _Operator
triangular: _Operator
uniform: _Operator
vonmises: _Operator
wald: _Operator
weibull: _Operator
zipf: _Operator
