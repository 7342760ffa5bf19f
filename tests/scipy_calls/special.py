"""
`logsumexp` takes `b`, `axis`, `keepdims` and `return_sign`, and has no gradient for complex
numbers. The error functions, the normal and logistic functions and the entropies are fused with
the code around them. `gammainc`, `betainc` and `stdtr` have two derivatives in their shapes.
"""

import numpy as np
from scipy import special

X = np.array([[0.3, -1.2, 2.0], [1.1, 0.4, -0.6]])
POSITIVE = np.array([[0.3, 1.2, 2.0], [1.1, 0.4, 0.6]])
SHARES = np.array([0.15, 0.45, 0.8])

CALLS = {
    "special.logsumexp": (lambda x: special.logsumexp(x), (X,)),
    "special.logsumexp of a list": (lambda x: special.logsumexp([x[0, 0], x[1, 1], 0.5]), (X,)),
    "special.logsumexp along axes": (
        lambda x: (special.logsumexp(x, 1), special.logsumexp(x, (0, 1), keepdims=True)),
        (X,),
    ),
    "special.logsumexp with weights": (
        lambda x, b: (special.logsumexp(x, axis=-1, b=b), special.logsumexp(x, b=0.5)),
        (X, SHARES),
    ),
    "special.logsumexp with signs": (
        lambda x, b: special.logsumexp(x, axis=0, b=b, return_sign=True),
        (X, X[::-1] * [1, -1, 1]),
    ),
    "special.softmax": (lambda x: (special.softmax(x), special.softmax(x, axis=1)), (X,)),
    "special.log_softmax": (lambda x: (special.log_softmax(x), special.log_softmax(x, 0)), (X,)),
    "special.softplus": (lambda x: special.softplus(x), (X,)),
    "special.polygamma": (
        lambda x: (special.polygamma(1, x[0, 0]), special.polygamma([0, 1, 2], x)),
        (POSITIVE + 1,),
    ),
    "special.multigammaln": (lambda x: special.multigammaln(x, 3), (POSITIVE + 2,)),
    "special.comb": (
        lambda n: (special.comb(n, np.arange(-1, 2)), n * special.comb(5, 2, exact=True)),
        (SHARES + 4,),
    ),
    "special.perm": (lambda n: special.perm(n, 2), (SHARES + 4,)),
    "special.factorial": (
        lambda x: (special.factorial(x.astype(float)), x / special.factorial(np.arange(3))),
        (SHARES,),
    ),
    "special.expit": (lambda x: (special.expit(x), special.log_expit(x)), (X,)),
    "special.logit": (lambda p: special.logit(p), (SHARES,)),
    "special.erf": (lambda x: (special.erf(x), special.erfc(x), special.erfcx(x)), (X,)),
    "special.ndtr": (lambda x: (special.ndtr(x), special.log_ndtr(x)), (X,)),
    "special.xlogy": (lambda x, y: (special.xlogy(x, y), special.xlog1py(x, y)), (X, SHARES)),
    "special.rel_entr": (
        lambda x, y: (special.entr(x), special.rel_entr(x, y), special.kl_div(x, y)),
        (POSITIVE, SHARES),
    ),
    "special.gammaln": (lambda x: (special.gammaln(x), special.digamma(x)), (POSITIVE,)),
    "special.gammainc": (lambda a, x: special.gammainc(a, x), (POSITIVE, SHARES)),
    "special.betainc": (lambda a, x: special.betainc(a[0], a[1], x), (POSITIVE, SHARES)),
    "special.jv": (lambda x: (special.jv(1.5, x), special.i0e(x)), (POSITIVE,)),
}
