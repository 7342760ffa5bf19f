"""Probability distributions over `np` arrays, which differentiate and hybridize."""

from opgraft._core.homes import adopt as _adopt
from opgraft.gluon.probability import constraint
from opgraft.gluon.probability._blocks import StochasticBlock, StochasticSequential
from opgraft.gluon.probability._classes import (
    Categorical,
    Multinomial,
    OneHotCategorical,
    RelaxedOneHotCategorical,
)
from opgraft.gluon.probability._continuous import (
    Cauchy,
    Exponential,
    Gumbel,
    HalfCauchy,
    HalfNormal,
    Laplace,
    Logistic,
    Normal,
    Pareto,
    Uniform,
    Weibull,
)
from opgraft.gluon.probability._counts import (
    Bernoulli,
    Binomial,
    Geometric,
    NegativeBinomial,
    Poisson,
    RelaxedBernoulli,
)
from opgraft.gluon.probability._distribution import Distribution, ExponentialFamily
from opgraft.gluon.probability._divergence import empirical_kl, kl_divergence, register_kl
from opgraft.gluon.probability._functions import logit2prob, prob2logit
from opgraft.gluon.probability._gamma import Beta, Chi2, Dirichlet, FisherSnedecor, Gamma, StudentT
from opgraft.gluon.probability._joint import (
    Independent,
    MultivariateNormal,
    TransformedDistribution,
)
from opgraft.gluon.probability._transformations import (
    AbsTransform,
    AffineTransform,
    ComposeTransform,
    ExpTransform,
    PowerTransform,
    SigmoidTransform,
    SoftmaxTransform,
    Transformation,
    TransformBlock,
    biject_to,
    domain_map,
    transform_to,
)

__all__ = [
    "AbsTransform",
    "AffineTransform",
    "Bernoulli",
    "Beta",
    "Binomial",
    "Categorical",
    "Cauchy",
    "Chi2",
    "ComposeTransform",
    "Dirichlet",
    "Distribution",
    "ExpTransform",
    "Exponential",
    "ExponentialFamily",
    "FisherSnedecor",
    "Gamma",
    "Geometric",
    "Gumbel",
    "HalfCauchy",
    "HalfNormal",
    "Independent",
    "Laplace",
    "Logistic",
    "Multinomial",
    "MultivariateNormal",
    "NegativeBinomial",
    "Normal",
    "OneHotCategorical",
    "Pareto",
    "Poisson",
    "PowerTransform",
    "RelaxedBernoulli",
    "RelaxedOneHotCategorical",
    "SigmoidTransform",
    "SoftmaxTransform",
    "StochasticBlock",
    "StochasticSequential",
    "StudentT",
    "TransformBlock",
    "Transformation",
    "TransformedDistribution",
    "Uniform",
    "Weibull",
    "biject_to",
    "constraint",
    "domain_map",
    "empirical_kl",
    "kl_divergence",
    "logit2prob",
    "prob2logit",
    "register_kl",
    "transform_to",
]
_adopt(__name__)
