"""What the ranks of `test_distributed.py` run: `python ranks.py FUNCTION [ARGUMENT ...]`.

A training gives its final weights. It runs on the ranks, each with its part of every batch, and in
the test's own process with the whole of it.
"""

import copy
import functools
import os
import signal
import sys
import time
import traceback
import warnings
from unittest import mock

import numpy

import opgraft as mx
from opgraft import gluon
from opgraft.gluon import nn
from opgraft.kvstore import _workers

BATCH = 12
_draws = numpy.random.default_rng(0)
FEATURES = _draws.normal(size=(3 * BATCH, 5)).astype("float32")
WORDS = _draws.integers(0, 40, (3 * BATCH, 2)).astype("float32")
CLASSES = _draws.integers(0, 3, 3 * BATCH).astype("float32")
MOMENTUM = {"learning_rate": 0.1, "momentum": 0.9, "wd": 0.01}
TRAININGS, CHECKS = {}, {}


def training(function):
    TRAININGS[function.__name__] = function
    return function


def check(function):
    CHECKS[function.__name__] = function
    return function


def run_training(name, store):
    mx.random.seed(store.rank)  # So each rank draws other initial weights.
    with mx.name.NameManager():
        return {key: value.asnumpy() for key, value in TRAININGS[name](store).items()}


def batches(store, inputs, **options):
    sampler = gluon.data.ShardSampler(len(inputs), store.num_workers, store.rank, shuffle=True)
    dataset = gluon.data.ArrayDataset(inputs, CLASSES)
    return gluon.data.DataLoader(dataset, BATCH // store.num_workers, sampler=sampler, **options)


def layers(*children):
    net = nn.HybridSequential()
    net.add(*children)
    return net


def perceptron(in_units=0):
    return layers(nn.Dense(4, "tanh", in_units=in_units), nn.Dense(3, in_units=in_units and 4))


def backward(net, x, y):
    with mx.autograd.record():
        loss = gluon.loss.SoftmaxCrossEntropyLoss()(net(x), y)
    loss.backward()


def weights_of(net):
    return {str(i): p.list_data()[-1] for i, p in enumerate(net.collect_params().values())}


def fitted(net, store, loader, optimizer="sgd", options=MOMENTUM):
    net.initialize(mx.init.Xavier())
    trainer = gluon.Trainer(net.collect_params(), optimizer, options, store)
    for _ in range(2):
        for x, y in loader:
            backward(net, x, y)
            trainer.step(BATCH)
    return weights_of(net)


@training
def dense(store):
    return fitted(perceptron(5), store, batches(store, FEATURES), "adam", {"learning_rate": 0.1})


@training
def deferred_and_hybridized(store):
    net = perceptron()
    net.hybridize()
    return fitted(net, store, batches(store, FEATURES))


@training
def row_sparse(store):
    net = layers(nn.Embedding(50, 4, sparse_grad=True), nn.Dense(3))
    # A lazy update leaves the other rows undecayed, so it tells rows from a dense gradient.
    return fitted(net, store, batches(store, WORDS), options={**MOMENTUM, "lazy_update": True})


@training
def clipped_on_two_devices_with_uneven_batches(store):
    net, devices = perceptron(5), [mx.cpu(0), mx.cpu(1)]
    trainer = gluon.Trainer(net.collect_params(), "sgd", MOMENTUM, store, update_on_kvstore=False)
    net.initialize(mx.init.Xavier(), devices)
    part = slice(store.rank, 11, store.num_workers)
    for _ in range(3):
        halves = (
            gluon.utils.split_and_load(z[part], devices, 0, False) for z in (FEATURES, CLASSES)
        )
        for x, y in zip(*halves, strict=True):
            backward(net, x, y)
        trainer.allreduce_grads()
        gluon.utils.clip_global_norm([p.grad(devices[0]) for p in net.collect_params().values()], 1)
        trainer.update(len(CLASSES[part]) * store.num_workers)
    return weights_of(net)


@training
def branches_that_some_ranks_take(store):
    experts = layers(*(nn.Embedding(50, 3, sparse_grad=i == 0) for i in range(3)))
    experts.initialize()
    trainer = gluon.Trainer(experts.collect_params(), "sgd", MOMENTUM, store)
    for choices in (0, 1), (1, 0), (1, 1), (2, 0):
        for sample in range(store.rank, 2, store.num_workers):
            if sample == 0 or choices[0] != choices[1]:
                x, y = (mx.nd.array(z[sample : sample + 1]) for z in (WORDS[:, 0], CLASSES))
                backward(experts[choices[sample]], x, y)
        trainer.step(2, ignore_stale_grad=True)
    return weights_of(experts)


@training
def resumed(store):
    net, loader = perceptron(5), batches(store, FEATURES)
    net.initialize(mx.init.Xavier())
    for epoch in range(2):
        trainer = gluon.Trainer(net.collect_params(), "adam", kvstore=store)
        if epoch:
            trainer.load_states("states")
        for x, y in loader:
            backward(net, x, y)
            trainer.step(BATCH)
        if not epoch:
            trainer.save_states("states")  # Every rank writes the same file.
    return weights_of(net)


def module_fit(store, hidden, inputs, options=MOMENTUM):
    module = mx.mod.Module(
        mx.sym.SoftmaxOutput(mx.sym.FullyConnected(hidden, num_hidden=3), name="softmax")
    )
    part = slice(store.rank, None, store.num_workers)
    data = mx.io.NDArrayIter(inputs[part], CLASSES[part], BATCH // store.num_workers)
    module.fit(
        data,
        kvstore=store.type,
        optimizer_params=options,
        num_epoch=2,
        initializer=mx.init.Xavier(),
    )
    return module.get_params()[0]


@training
def module_dense(store):
    return module_fit(
        store, mx.sym.tanh(mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=4)), FEATURES
    )


@training
def module_row_sparse(store):
    table = mx.sym.var("table_weight", stype="row_sparse")
    rows = mx.sym.Embedding(mx.sym.var("data"), table, 50, 4, sparse_grad=True)
    return module_fit(store, rows, WORDS, {**MOMENTUM, "lazy_update": True})


@training
def module_with_ranks_in_different_buckets(store):
    def generate(key):
        data, first, second = map(mx.sym.var, ["data", "a_weight", "b_weight"])
        terms = [
            mx.sym.FullyConnected(data, w, num_hidden=3, no_bias=True) for w in (first, second)
        ]
        scores = terms[key] + terms[1 - key]  # The buckets list the parameters in different orders.
        return mx.sym.SoftmaxOutput(scores, name="softmax"), ["data"], ["softmax_label"]

    part = slice(store.rank, None, store.num_workers)
    data = mx.io.NDArrayIter(FEATURES[part], CLASSES[part], BATCH // store.num_workers)
    module = mx.mod.BucketingModule(generate, 0)
    module.bind(data.provide_data, data.provide_label)
    module.init_params(mx.init.Xavier())
    module.init_optimizer(store.type, optimizer_params=MOMENTUM)
    for batch in data:
        batch.bucket_key = store.rank % 2
        batch.provide_data, batch.provide_label = data.provide_data, data.provide_label
        module.forward_backward(batch)
        module.update()
    return module.get_params()[0]


class raises:
    """`pytest.raises`, without the time that importing pytest takes on each rank."""

    def __init__(self, *phrases):
        self.phrases = phrases

    def __enter__(self):
        pass

    def __exit__(self, kind, error, trace):
        assert isinstance(error, mx.MXNetError), f"{error!r} is not the error expected"
        assert all(phrase in str(error) for phrase in self.phrases), error
        return True


def values(array):
    return array.asnumpy().tolist()


def small_trainer(store, *shapes, names="ab", optimizer="sgd"):
    """A trainer, its parameters, and a function that gives them all gradients of 1."""
    parameters = [
        gluon.Parameter(n, shape=s, init="ones") for n, s in zip(names, shapes, strict=False)
    ]
    for parameter in parameters:
        parameter.initialize()

    def reach():
        with mx.autograd.record():
            total = sum(parameter.data().sum() for parameter in parameters)
        total.backward()

    return gluon.Trainer(parameters, optimizer, {"learning_rate": 1}, store), parameters, reach


@check
def the_store_takes_rank_0s_values_and_sums_pushes(store):
    assert (store.num_workers, store.local_rank) == (2, store.rank)
    own, outs = mx.nd.full(2, store.rank + 1), [mx.nd.zeros(2), mx.nd.zeros(2)]
    store.broadcast(["a", "b"], [own, own * 10], outs)
    assert list(map(values, outs)) == [[1, 1], [10, 10]]
    order = slice(None, None, -1 if store.rank else 1)
    store.push(["a", "b"][order], [[own, own], own][order])
    store.pull(["a", "b"], outs)
    assert list(map(values, outs)) == [[6, 6], [3, 3]]
    store.set_optimizer(mx.optimizer.SGD(learning_rate=0.5))
    store.pushpull("a", own, outs[0])
    assert values(outs[0]) == [4.5, 4.5]
    assert values(own) == [store.rank + 1] * 2


@check
def arrays_of_every_size_and_dtype_are_summed(store):
    shapes = [(), (0, 3), (3, 2), (300_000,), (100_000,), (100_000,), (100_000,), (1,)]
    for dtypes in ["float32"] * 8, ["float16", "int8", "float64", "int64"] * 2:
        bases = [numpy.arange(i, i + numpy.prod(s)).reshape(s) % 31 for i, s in enumerate(shapes)]
        arrays = [mx.np.array(x * (store.rank + 1), t) for x, t in zip(bases, dtypes, strict=True)]
        store.pushpull(list(range(8)), arrays)
        for array, base, dtype in zip(arrays, bases, dtypes, strict=True):
            assert array.dtype == dtype
            numpy.testing.assert_array_equal(array.asnumpy(), 3 * base)


@check
def rows_travel_as_rows(store):
    def rows(*indices):  # No machine could hold it dense.
        data = numpy.full((len(indices), 2), store.rank + 1, "float32")
        return mx.nd.sparse.row_sparse_array((data, numpy.array(indices, "int64")), (10**12, 2))

    def pulled(*indices):
        store.row_sparse_pull(0, out := rows(), row_ids=mx.nd.array(indices, dtype="int64"))
        return values(out.data[:, 0])

    store.init(0, rows(store.rank))
    assert pulled(0) == [1]
    store.push(0, rows(7, 10**11 + store.rank))
    assert pulled(7, 10**11, 10**11 + 1) == [3, 1, 2]
    store.push(0, rows(5) if store.rank else rows())
    assert pulled(5) == [2]


@check
def large_arrays_travel_in_pieces(store):
    def short(method):
        def send(data, other):
            assert data.nbytes <= 24
            return method(data, other)

        return send

    real, ranks = store._workers._ranks, mock.Mock(wraps=store._workers._ranks)
    ranks.Allreduce, ranks.Bcast = short(real.Allreduce), short(real.Bcast)
    ranks.Allgatherv = short(real.Allgatherv)
    with (
        mock.patch.object(store._workers, "_ranks", ranks),
        mock.patch.object(_workers, "LARGEST_MESSAGE", 24),
    ):
        base = numpy.arange(35.0).reshape(7, 5)
        own, out = mx.nd.array(base * (store.rank + 1)), mx.nd.zeros((7, 5))
        store.broadcast("dense", own, out)
        assert values(out) == base.tolist()
        store.pushpull("dense", own, out)
        assert values(out) == (3 * base).tolist()
        own[: 1 + 2 * store.rank] = base[0] = 0
        store.init("rows", rows := own.tostype("row_sparse"))
        store.pull("rows", out, ignore_sparse=False)
        assert values(out) == base.tolist()
        store.push("rows", rows)
        store.pull("rows", out, ignore_sparse=False)
        assert values(out) == (base * [[0], [1], [1], [3], [3], [3], [3]]).tolist()


@check
def halves_train(store):
    weight = gluon.Parameter("weight", shape=(2,), init="ones", dtype="float16")
    weight.initialize()
    trainer = gluon.Trainer([weight], "sgd", {"learning_rate": 1, "multi_precision": True}, store)
    with mx.autograd.record():
        loss = weight.data() * (store.rank + 1)
    loss.backward()
    trainer.step(4)
    assert (weight.data().dtype, values(weight.data())) == (numpy.float16, [0.25, 0.25])


@check
def running_statistics_start_as_rank_0s_and_are_then_each_ranks_own(store):
    start = mx.init.Constant(10 + store.rank)
    net = nn.BatchNorm(momentum=0.5, running_mean_initializer=start, prefix="norm_")
    net.initialize()
    trainer = gluon.Trainer(net.collect_params(), "sgd", kvstore=store)
    for _ in range(2):
        backward(net, mx.nd.full((2, 1), 4 * store.rank), mx.nd.zeros(2))
        trainer.step(4)
    assert values(net.running_mean.data()) == [2.5 + 3 * store.rank]


@check
def a_module_reports_rank_0s_values_before_its_first_step(store):
    module = mx.mod.Module(mx.sym.BatchNorm(mx.sym.var("data"), name="norm"), label_names=None)
    module.bind([("data", (2 + store.rank, 1))])
    module.init_params(
        None,
        *(
            {f"norm_{name}": mx.nd.full(1, 5 + store.rank) for name in names}
            for names in (("gamma", "beta"), ("moving_mean", "moving_var"))
        ),
    )
    module.init_optimizer(store)
    assert [values(x) for group in module.get_params() for x in group.values()] == [[5]] * 4
    assert module._optimizer.rescale_grad == 1 / 5


@check
def different_parameters_are_refused(store):
    with raises("float32[2, 3], but rank 1 has", "float32[3, 2]"):
        small_trainer(store, (3, 2) if store.rank else (2, 3))
    with raises("rank 0 has a (#0), but rank 1 has b (#0)"):
        small_trainer(store, 2, 2, names="ba" if store.rank else "ab")
    store.init([0, 1], [mx.nd.ones(2)] * 2)
    with raises("a push: rank 0 has 0 as", "rank 1 has 1 as"):
        store.push(store.rank, mx.nd.ones(2))


@check
def different_optimizers_are_refused(store):
    trainer, _, reach = small_trainer(store, 2)
    trainer.set_learning_rate(0.25 if store.rank else 0.5)
    reach()
    with raises("lr=0.5, but rank 1 has lr=0.25"):
        trainer.step(1)


@check
def a_deferred_parameter_that_one_rank_reaches_is_refused(store):
    net = nn.Dense(2, prefix="late_")
    net.initialize()
    trainer = gluon.Trainer(net.collect_params(), "sgd", kvstore=store)
    with raises("rank 1 is at the first use of a deferred parameter"):
        net(mx.nd.ones((1, 2))) if store.rank else trainer.step(1, ignore_stale_grad=True)


@check
def gradients_are_summed_exactly_once(store):
    trainer, (weight,), reach = small_trainer(store, 1)
    reach()
    with raises("call allreduce_grads first"):
        trainer.update(1)
    trainer.allreduce_grads()
    with raises("sum the gradients again"):
        trainer.step(1)
    trainer.update(1)
    assert values(weight.data()) == [-1]
    copy.deepcopy(trainer).step(1, ignore_stale_grad=True)


@check
def weights_that_come_apart_are_reported_and_replaced(store):
    trainer, (weight,), reach = small_trainer(store, 1)
    with warnings.catch_warnings(record=True, action="always") as caught:
        for step in range(4):
            if step == 3:
                weight.set_data(mx.nd.full(1, 10 + store.rank))
            reach()
            trainer.step(1)
        assert (values(weight.data()), len(caught)) == ([8], store.rank)
        trainer, _, reach = small_trainer(store, 1, names="b", optimizer="sgld")
        mx.random.seed(store.rank)
        for _ in range(2):
            reach()
            trainer.step(1)
    assert ["other values of" in str(each.message) for each in caught] == [True] * 2 * store.rank


@check
def a_module_with_fewer_batches_is_refused(store):
    module = mx.mod.Module(
        mx.sym.SoftmaxOutput(
            mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=3, name="fc"), name="softmax"
        )
    )
    data = mx.io.NDArrayIter(FEATURES[: 4 + 4 * store.rank], CLASSES[: 4 + 4 * store.rank], 4)
    with raises("rank 0 is at the end of an epoch, but rank 1 is at a push"):
        module.fit(data, kvstore=store, num_epoch=2)


@check
def weights_do_not_travel_at_every_step(store):
    broadcast, sent = store._workers.broadcast, []
    store._workers.broadcast = lambda data: sent.append(data) or broadcast(data)
    try:
        trainer, _, reach = small_trainer(store, 2)
        module = mx.mod.Module(
            mx.sym.MakeLoss(mx.sym.var("data") * mx.sym.var("w_weight")), label_names=None
        )
        module.bind([("data", (1,))])
        module.init_params()
        module.init_optimizer(store)
        for _ in range(8):
            reach()
            trainer.step(1)
            module.forward_backward(mx.io.DataBatch([mx.nd.ones(1)]))
            module.update()
    finally:
        del store._workers.broadcast
    assert len(sent) == 2 * 4  # At the start, and after 1, 2 and 4 updates.


@check
def a_loaders_processes_work_and_cannot_use_the_ranks(store):
    apart, here = (batches(store, FEATURES, num_workers=count) for count in (1, 0))
    assert [values(x) for x, _ in apart] == [values(x) for x, _ in here]
    meddling = gluon.data.SimpleDataset([0]).transform(lambda _: store._barrier())
    with raises("a forked process"):
        list(gluon.data.DataLoader(meddling, 1, num_workers=1))


@check
def the_ranks_divide_the_cores(store):
    import threadpoolctl

    from opgraft._core.process.settings import thread_count

    assert thread_count() == max(len(os.sched_getaffinity(0)) // 2, 1)
    assert {each["num_threads"] for each in threadpoolctl.threadpool_info()} == {thread_count()}


def everything():
    """Write each training's weights, and for each check what went wrong, to the current folder."""
    warnings.simplefilter("error")
    fresh_store = functools.partial(mx.kv.create, "dist_sync")
    rank = fresh_store().rank
    for name in TRAININGS:
        numpy.savez(f"{name}-{rank}.npz", **run_training(name, fresh_store()))
    for name, function in CHECKS.items():
        with open(f"{name}-{rank}.txt", "w") as report:
            try:
                function(fresh_store())
            except Exception:
                traceback.print_exc(file=report)


def fail(how):
    """Rank 1 fails, and rank 0 would go on for longer than any test waits."""
    if how == "raise before joining" and os.environ["PMI_RANK"] == "1":
        raise ValueError("no data on rank 1")
    store = mx.kv.create("dist_sync")
    trainer, _, reach = small_trainer(store, 2)
    for _ in batches(store, FEATURES, num_workers=2):
        reach()
        trainer.step(1)
        if store.rank == 0 and how == "raise":
            time.sleep(600)
        elif store.rank == 1 and how == "raise":
            raise ValueError("no data on rank 1")
        elif store.rank == 1 and how == "kill":
            os.kill(os.getpid(), signal.SIGKILL)
        elif store.rank == 1:
            return


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
