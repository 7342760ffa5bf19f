"""`cdist` and `pdist` take each metric that is listed by itself, under that name, and the weights
have gradients too. Where a distance is 0, so is its gradient. Distances come from the differences,
so points that lie close together keep their digits.
"""

import numpy as np
from scipy.spatial import distance

draw = np.random.default_rng(5).normal
X, Y, WEIGHTS = draw(size=(5, 3)), draw(size=(4, 3)), np.array([0.5, 1.0, 2.5])
SUMS = "euclidean", "sqeuclidean", "cityblock"
WEIGHTED = *SUMS, "chebyshev", "cosine", "correlation", "canberra", "braycurtis"


def of_vectors(name):
    function = getattr(distance, name)
    return lambda x, w: (function(x[0], x[1]), function(x[0], x[2], w=w)), (X, WEIGHTS)


CALLS = {
    "spatial.distance.cdist": (lambda x, y: [distance.cdist(x, y, name) for name in SUMS], (X, Y)),
    "spatial.distance.cdist of itself": (lambda x: distance.cdist(x, x), (X,)),
    "spatial.distance.cdist weighted": (
        lambda x, y, w: [distance.cdist(x, y, name, w=w) for name in WEIGHTED],
        (X, Y, WEIGHTS),
    ),
    "spatial.distance.cdist scaled": (
        lambda x, y: [distance.cdist(x, y, name) for name in ("seuclidean", "mahalanobis")],
        (X, Y),
    ),
    "spatial.distance.pdist": (lambda x: [distance.pdist(x, name) for name in SUMS], (X,)),
    "spatial.distance.pdist others": (
        lambda x: (distance.pdist(x, "minkowski", p=3), distance.pdist(x, metric="cosine")),
        (X,),
    ),
    "spatial.distance.squareform": (lambda x: distance.squareform(distance.pdist(x)), (X,)),
    "spatial.distance.squareform condensed": (
        lambda y: distance.squareform(y @ y[::-1].T, checks=False),
        (Y,),
    ),
    **{f"spatial.distance.{name}": of_vectors(name) for name in WEIGHTED},
    "spatial.distance.minkowski": (lambda x: distance.minkowski(x[0], x[1], 1.5), (X,)),
    "spatial.distance.seuclidean": (lambda x, v: distance.seuclidean(x[0], x[1], v), (X, WEIGHTS)),
    "spatial.distance.mahalanobis": (lambda x: distance.mahalanobis(x[0], x[1], x.T @ x), (X,)),
}
