"""Runs of optimizers and update operators, which MXNet and opgraft share.

Running this file with MXNet 1.9.1, and again with 2.0, records the results that
`test_optimizers.py` compares with:

    python tests/recorded/optimizer_cases.py
"""

import gzip
import json
from pathlib import Path

import numpy

RESULTS = Path(__file__).with_name("optimizer_results.json.gz")
COMMON = {"learning_rate": 0.1, "wd": 0.3, "rescale_grad": 0.5, "clip_gradient": 0.4}
EXACT = {"beta2": 31 / 32}  # MXNet takes `1 - beta2` in float32, which loses digits of 0.999.
BOTH = [
    ("sgd", {}),
    ("sgd", {"momentum": 0.8}),
    ("nag", {}),
    ("nag", {"momentum": 0.8, "wd": 0}),  # MXNet 1.9 decays the velocity by the new weight.
    ("signum", {"wd_lh": 0.2}),
    ("signum", {"momentum": 0}),
    ("dcasgd", {"lamda": 5}),
    ("lars", {"momentum": 0.8, "eta": 0.5}),
    ("adagrad", {}),
    ("adadelta", {}),
    ("rmsprop", {"epsilon": 0.01}),
    ("rmsprop", {"centered": True, "clip_weights": 0.7, "epsilon": 0.01}),
    ("ftrl", {"lamda1": 0.2}),
    ("ftml", {"epsilon": 0.01}),
    ("adam", EXACT),
    ("adamax", {}),
    ("nadam", {}),
    ("lamb", {}),
    ("lamb", {"bias_correction": False, "upper_bound": 0.5}),
    ("lamb", {"lower_bound": 4}),
]
ONLY_IN_2 = [
    ("nag", {"momentum": 0.8}),
    ("dcasgd", {"lamda": 5, "momentum": 0.8}),
    ("adamw", EXACT),
    ("adamw", {"correct_bias": False, **EXACT}),
    ("adabelief", EXACT),
    ("lans", {}),
]
RUNS = {
    dialect: [(name, {**common, **own}) for name, own in runs for common in ({}, COMMON)]
    for dialect, runs in {"1.9": BOTH, "2.0": BOTH + ONLY_IN_2}.items()
}

_SETTINGS = "wd=.3, rescale_grad=.5, clip_gradient=.4"
_SEVERAL = "lrs=(.1, .2), wds=(.3, 0), num_weights=2"
CALLS = [
    f"nag_mom_update(w, g, a, lr=.1, momentum=.8, {_SETTINGS})",
    f"signsgd_update(w, g, lr=.1, {_SETTINGS}, out=w)",
    f"signum_update(w, g, a, lr=.1, momentum=.8, wd_lh=.2, {_SETTINGS})",
    f"rmsprop_update(w, g, a, lr=.1, clip_weights=.6, {_SETTINGS})",
    f"rmspropalex_update(w, g, a, b, c, lr=.1, epsilon=1, {_SETTINGS})",
    f"ftrl_update(w, g, a, b, lr=.1, {_SETTINGS})",
    "ftml_update(w, g, a, b, c, lr=.1, t=3, wd=.3, clip_grad=.4)",
    f"lamb_update_phase1(w, g, a, b, t=2, {_SETTINGS})",
    "lamb_update_phase2(w, g, w.norm(), g.norm(), lr=.1, upper_bound=.5)",
    "contrib.adamw_update(w, g + 0, a, b, .5, lr=.1, eta=.7, wd=.3, out=w)",
    "contrib.adamw_update(w, g, a, b, float('nan'), lr=.1, eta=.7, out=w)",
    "contrib.mp_adamw_update(h, k, a, b, w, .5, lr=.1, eta=.7, wd=.3, out=h)",
    f"mp_sgd_update(h, k, w, lr=.1, {_SETTINGS})",
    "mp_sgd_mom_update(h, k, a, w, lr=.1, momentum=.8, out=h)",
    "mp_nag_mom_update(h, k, a, w, lr=.1, momentum=.8, out=h)",
    "mp_lamb_update_phase1(h, k, a, b, w, t=2, wd=.3)",
    f"multi_sgd_update(w, g, a, b, {_SEVERAL}, out=[w, a])",
    f"multi_sgd_mom_update(w, g, c, a, g, b, momentum=.8, {_SEVERAL}, out=[w, a])",
    "multi_mp_sgd_update(h, k, w, lrs=(.1,), wds=(.3,), out=h)",
    "preloaded_multi_sgd_update(w, g, a, b, c[0, :2], c[1, :2], num_weights=2, out=[w, a])",
    "multi_sum_sq(w, g, num_arrays=2)",
    "multi_lars(a[0], b[0] * (w[0] > 0), c[0], c[1], eta=.5, eps=.1, rescale_grad=.5)",
]


def drawn(seed, low=-1):
    return numpy.random.RandomState(seed).uniform(low, 1, (2, 3)).astype("float32")


def trained(mx, name, settings):
    """Two weights after four steps. The second starts at 0."""
    updater = mx.optimizer.get_updater(mx.optimizer.create(name, **settings))
    weights = [mx.nd.array(drawn(0)), mx.nd.zeros((2, 3))]
    for step in range(4):
        for index, weight in enumerate(weights):
            updater(index, mx.nd.array(2 * drawn(1 + 2 * step + index)), weight)
    return [weight.asnumpy() for weight in weights]


def called(mx, call):
    """An operator's results, and then all the arrays that it might have changed."""
    arrays = {n: mx.nd.array(drawn(i, -1 if n in "wg" else 0.1)) for i, n in enumerate("wgabc")}
    arrays.update(h=arrays["w"].astype("float16"), k=arrays["g"].astype("float16"))
    results = eval(f"nd.{call}", {"nd": mx.nd, **arrays})
    results = results if isinstance(results, list) else [results]
    return [each.asnumpy() for each in (*results, *arrays.values())]


def recorded():
    return json.loads(gzip.decompress(RESULTS.read_bytes()))


def record():
    import mxnet

    dialect, stored = mxnet.__version__[:3], recorded() if RESULTS.exists() else {}
    found = {str(run): trained(mxnet, *run) for run in RUNS[dialect]}
    if dialect == "1.9":
        found.update({call: called(mxnet, call) for call in CALLS})
    stored[dialect] = {
        key: [[float(f"{value:.7g}") for value in array.flat] for array in arrays]
        for key, arrays in found.items()
    }
    RESULTS.write_bytes(gzip.compress(json.dumps(stored).encode(), mtime=0))


if __name__ == "__main__":
    record()
