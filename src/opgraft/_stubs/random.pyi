# Written by tests/stubs from the table of operators. Do not edit.
# fmt: off
# ruff: noqa
from opgraft._interface.arrays import ndarray

from opgraft.ndarray.random import (
    binomial as binomial, binomial_like as binomial_like, categorical as categorical,
    exponential as exponential, exponential_like as exponential_like, gamma as gamma,
    gamma_like as gamma_like, generalized_negative_binomial as generalized_negative_binomial,
    generalized_negative_binomial_like as generalized_negative_binomial_like,
    multinomial as multinomial, negative_binomial as negative_binomial,
    negative_binomial_like as negative_binomial_like, normal_like as normal_like,
    pdf_dirichlet as pdf_dirichlet, pdf_exponential as pdf_exponential, pdf_gamma as pdf_gamma,
    pdf_generalized_negative_binomial as pdf_generalized_negative_binomial,
    pdf_negative_binomial as pdf_negative_binomial, pdf_normal as pdf_normal,
    pdf_poisson as pdf_poisson, pdf_uniform as pdf_uniform, poisson as poisson,
    poisson_like as poisson_like, randint as randint, randn as randn, uniform_like as uniform_like
)
from opgraft._stubs.ndarray import normal as normal, shuffle as shuffle, uniform as uniform
