"""What scikit-learn dispatches, on `mx.np` arrays: results are NumPy's, in double precision."""

import functools

import numpy
import sklearn
from sklearn import (
    calibration,
    decomposition,
    discriminant_analysis,
    kernel_approximation,
    linear_model,
    metrics,
    mixture,
    model_selection,
    naive_bayes,
    pipeline,
    preprocessing,
)
from sklearn.metrics import pairwise
from sklearn.utils import extmath, multiclass
from support import assert_close, draw

import opgraft as mx
from dispatch import run

X, NOISE = 1.1 + draw(30, 4, dtype="float64"), draw(30, dtype="float64")
TARGET = X @ [1, 0.2, 0.5, 2] + NOISE / 4
GUESS = TARGET + NOISE / 3
CLASSES, GUESSED_CLASSES = (numpy.digitize(y, [3.5, 4.5]) for y in (TARGET, GUESS + NOISE))
IS_LARGE, SHARES = (TARGET > 4).astype(int), X[:, :3] / X[:, :3].sum(1, keepdims=True)
WEIGHTS = 2 + NOISE

LDA, Ridge = discriminant_analysis.LinearDiscriminantAnalysis, linear_model.Ridge
ESTIMATORS = [
    (preprocessing.Binarizer(threshold=1), None),
    (preprocessing.MaxAbsScaler(), None),
    (preprocessing.MinMaxScaler(), None),
    (preprocessing.Normalizer(), None),
    (preprocessing.PolynomialFeatures(), None),
    (preprocessing.StandardScaler(), None),
    (decomposition.PCA(2, svd_solver="full"), None),
    (decomposition.PCA(2, svd_solver="covariance_eigh", whiten=True), None),
    (decomposition.PCA("mle", svd_solver="full"), None),
    (decomposition.PCA(2, svd_solver="randomized", power_iteration_normalizer="QR"), None),
    (kernel_approximation.Nystroem(n_components=4), None),
    (mixture.GaussianMixture(2, init_params="random"), None),
    (pipeline.make_union(preprocessing.StandardScaler(), preprocessing.Normalizer()), None),
    (Ridge(solver="svd"), TARGET),
    (linear_model.RidgeCV(), TARGET),
    (linear_model.PoissonRegressor(), TARGET),
    (pipeline.make_pipeline(preprocessing.MinMaxScaler(), Ridge(solver="svd")), TARGET),
    (model_selection.GridSearchCV(Ridge(solver="svd"), {"alpha": [0.1, 9]}, cv=2), TARGET),
    (linear_model.RidgeClassifier(solver="svd"), CLASSES),
    (linear_model.RidgeClassifierCV(), CLASSES),
    (linear_model.LogisticRegression(), CLASSES),
    (linear_model.LogisticRegression(class_weight="balanced"), IS_LARGE),
    (naive_bayes.GaussianNB(), CLASSES),
    (LDA(), CLASSES),
    (model_selection.RandomizedSearchCV(LDA(), {"tol": [1e-4, 1e-3]}, n_iter=2, cv=2), CLASSES),
    (calibration.CalibratedClassifierCV(LDA(), method="temperature", cv=2), CLASSES),
]
METHODS = "transform predict predict_proba decision_function score_samples"


def each(module, names, *arguments, **keywords):
    return [(getattr(module, name), arguments, keywords) for name in names.split()]


# fmt: off
FUNCTIONS = [
    *each(metrics, """d2_absolute_error_score d2_pinball_score d2_tweedie_score r2_score
        explained_variance_score mean_absolute_error mean_absolute_percentage_error
        mean_gamma_deviance mean_pinball_loss mean_poisson_deviance mean_squared_error
        mean_squared_log_error mean_tweedie_deviance median_absolute_error
        root_mean_squared_error root_mean_squared_log_error""",
        TARGET, GUESS, sample_weight=WEIGHTS),
    *each(metrics, "max_error median_absolute_error r2_score", TARGET, GUESS),
    *each(metrics, """accuracy_score cohen_kappa_score confusion_matrix hamming_loss zero_one_loss
        multilabel_confusion_matrix""", CLASSES, GUESSED_CLASSES),
    *each(metrics, "f1_score jaccard_score precision_score recall_score",
        CLASSES, GUESSED_CLASSES, average="macro"),
    *each(metrics, "fbeta_score precision_recall_fscore_support", CLASSES, GUESSED_CLASSES,
        beta=2, average=None),
    *each(metrics, "balanced_accuracy_score", CLASSES, GUESSED_CLASSES, sample_weight=WEIGHTS),
    # It divides two arrays of integers, which gives the default dtype of `mx.np`.
    (mx.use_np_default_dtype(metrics.balanced_accuracy_score), (CLASSES, GUESSED_CLASSES), {}),
    *each(metrics, "brier_score_loss d2_brier_score d2_log_loss_score log_loss", CLASSES, SHARES),
    *each(metrics, """average_precision_score confusion_matrix_at_thresholds det_curve
        precision_recall_curve roc_curve""", IS_LARGE, X[:, 0]),
    *each(metrics, "calinski_harabasz_score davies_bouldin_score", X, CLASSES),
    *each(pairwise, """additive_chi2_kernel chi2_kernel cosine_distances cosine_similarity
        euclidean_distances laplacian_kernel linear_kernel manhattan_distances
        paired_cosine_distances paired_euclidean_distances paired_manhattan_distances
        pairwise_distances pairwise_distances_argmin pairwise_kernels polynomial_kernel rbf_kernel
        sigmoid_kernel""", X[:15], X[15:]),
    *each(model_selection, "train_test_split", X, CLASSES, random_state=0),
    *each(model_selection, "cross_val_predict cross_val_score", LDA(), X, CLASSES, cv=2),
    *each(preprocessing, "binarize normalize", X),
    *each(preprocessing, "label_binarize", CLASSES, classes=numpy.arange(3)),
    *each(preprocessing.KernelCenterer(), "fit_transform", X @ X.T),
    *each(preprocessing.LabelBinarizer(), "fit_transform", CLASSES),
    *each(preprocessing.LabelEncoder(), "fit_transform", 3 * CLASSES),
    *each(multiclass, "unique_labels", CLASSES),
    *each(extmath, "randomized_svd", X, 2, random_state=0, power_iteration_normalizer="QR"),
]
# fmt: on


def converted(value):
    return mx.np.array(value, value.dtype) if isinstance(value, numpy.ndarray) else value


def assert_same(actual, expected, tolerance):
    if isinstance(expected, tuple | list):
        for pair in zip(actual, expected, strict=True):
            assert_same(*pair, tolerance)
    else:
        assert_close(actual, expected, tolerance)


def check_estimator(estimator, y):
    def results(x, y):
        seeds = {name: 0 for name in estimator.get_params() if name == "random_state"}
        fitted = sklearn.clone(estimator).set_params(**seeds).fit(x, y)
        return [getattr(fitted, name)(x) for name in METHODS.split() if hasattr(fitted, name)]

    with sklearn.config_context(array_api_dispatch=True):
        actual = results(converted(X), converted(y))
    assert actual and all(type(result) is mx.np.ndarray for result in actual)
    # A search for a minimum, without slopes, finds only half of the digits in NumPy too.
    is_searched = isinstance(estimator, calibration.CalibratedClassifierCV)
    assert_same(actual, results(X, y), 1e-7 if is_searched else 1e-10)


def check_function(function, arguments, keywords):
    with sklearn.config_context(array_api_dispatch=True):
        named = {name: converted(value) for name, value in keywords.items()}
        actual = function(*map(converted, arguments), **named)
    assert_same(actual, function(*arguments, **keywords), 1e-12)


def checks():
    for estimator, y in ESTIMATORS:
        yield repr(estimator), functools.partial(check_estimator, estimator, y)
    for call in FUNCTIONS:
        yield call[0].__qualname__, functools.partial(check_function, *call)


if __name__ == "__main__":
    run(checks())
