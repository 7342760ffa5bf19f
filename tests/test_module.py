"""Deploying, resuming and misusing modules."""

import pytest
from recorded.training_cases import MOMENTUM, classes, draw, fixed, network
from support import assert_close

import opgraft as mx

pytestmark = pytest.mark.usefixtures("interpreted_by_default")
IMAGES = draw(16, 2, 6, 6)


def trained(module=None, epochs=1, **options):
    module = module or mx.mod.Module(network(mx))
    data = mx.io.NDArrayIter(IMAGES, classes(16, 4), batch_size=8)
    options = {"optimizer_params": MOMENTUM, "initializer": fixed(mx), **options}
    module.fit(data, data, num_epoch=epochs, **options)
    return module


def assert_same_parameters(one, other):
    for ours, theirs in zip(one.get_params(), other.get_params(), strict=True):
        assert ours.keys() == theirs.keys()
        for name in ours:
            assert_close(ours[name], theirs[name])


def test_compiled_training_ends_with_the_same_weights(monkeypatch):
    expected = trained()
    monkeypatch.setenv("OPGRAFT_JIT", "always")
    assert_same_parameters(trained(), expected)


@pytest.mark.parametrize("label_names", [None, ["softmax_label"]])
def test_a_checkpoint_predicts_without_labels_at_any_batch_size(tmp_path, label_names):
    module = trained(epoch_end_callback=mx.callback.do_checkpoint(tmp_path / "net"))
    deployed = mx.mod.Module.load(tmp_path / "net", 1, label_names=label_names)
    deployed.bind([("data", (1, 2, 6, 6))], for_training=False)
    expected = module.predict(IMAGES)
    assert_close(deployed.predict(IMAGES[:3]), expected[:3])
    assert_close(deployed.predict(mx.io.NDArrayIter(IMAGES, batch_size=5)), expected)


@pytest.mark.parametrize("make_store", [lambda: "local", mx.kv.create])
def test_training_resumes_with_its_momentum(tmp_path, make_store):
    trained().save_checkpoint(tmp_path / "net", 1, save_optimizer_states=True)
    resumed = mx.mod.Module.load(tmp_path / "net", 1, load_optimizer_states=True)
    trained(resumed, epochs=2, begin_epoch=1, kvstore=make_store())
    assert_same_parameters(resumed, trained(epochs=2))


def test_labels_are_fed_again_after_a_batch_without_them():
    module = trained()
    module.predict(IMAGES[:3])
    assert_same_parameters(trained(module), trained(epochs=2))


def test_a_store_follows_set_params():
    store = mx.kv.create()
    module, pulled = trained(kvstore=store), mx.nd.zeros(4)
    module.set_params({"fc_bias": mx.nd.ones(4)}, {}, allow_missing=True)
    store.pull("fc_bias", pulled)
    assert_close(pulled, [1, 1, 1, 1])


def test_a_shared_module_and_a_rebound_one_keep_the_trained_weights():
    module, twin = trained(), mx.mod.Module(network(mx))
    twin.bind([("data", (2, 2, 6, 6))], for_training=False, shared_module=module)
    expected = trained(module).predict(IMAGES)
    assert_close(twin.predict(IMAGES), expected)
    module.bind([("data", (3, 2, 6, 6))], for_training=False, force_rebind=True)
    assert_close(module.predict(IMAGES), expected)


def test_a_sparse_linear_model_learns():
    data, weight = (
        mx.sym.var("data", stype="csr"),
        mx.sym.var("weight", shape=(3, 1), stype="row_sparse"),
    )
    loss = mx.sym.LinearRegressionOutput(mx.sym.sparse.dot(data, weight), mx.sym.var("label"))
    inputs, truth = draw(20, 3).clip(0), draw(3, 1)
    batches = mx.io.NDArrayIter(mx.nd.array(inputs).tostype("csr"), {"label": inputs @ truth}, 10)
    module, options = mx.mod.Module(loss, label_names=["label"]), {"learning_rate": 2}
    module.fit(batches, None, "mse", kvstore=mx.kv.create(), optimizer_params=options, num_epoch=30)
    assert_close(module.get_params()[0]["weight"], truth, 1e-3)


def test_a_shape_that_comes_back_sees_new_parameters():
    module = mx.mod.Module(
        mx.sym.broadcast_mul(mx.sym.var("data"), mx.sym.var("w", shape=(1,))), label_names=None
    )
    module.bind([("data", (1,))], for_training=False)
    for factor in 2, 3:
        module.set_params({"w": mx.nd.array([factor])}, {})
        for length in 1, 2, 3:
            assert_close(module.predict(mx.nd.ones(length)), [factor] * length)


def test_mistakes_are_named():
    module = mx.mod.Module(network(mx))
    with pytest.raises(mx.MXNetError, match="call bind"):
        module.init_params()
    with pytest.raises(ValueError, match="data_names has 'image'"):
        mx.mod.Module(network(mx), ["image"])
    trained(module)
    with pytest.raises(mx.MXNetError, match="no value for conv_bias"):
        module.set_params({}, {})
    with pytest.raises(ValueError, match="has no fc_bais"):
        module.set_params({"fc_bais": mx.nd.ones(4)}, {}, allow_missing=True)
    with pytest.raises(ValueError, match="need fc_weight to have shape"):
        module.predict(draw(1, 2, 10, 10))


def test_training_without_its_labels_is_refused():
    module = mx.mod.Module(network(mx), label_names=None)
    with pytest.raises(mx.MXNetError, match="needs a value for softmax_label"):
        module.fit(mx.io.NDArrayIter(IMAGES, batch_size=8), eval_metric="loss", num_epoch=1)


def test_a_batch_without_labels_does_not_train_on_the_last_ones():
    module, images = mx.mod.Module(network(mx)), mx.nd.array(IMAGES[:8])
    module.bind([("data", images.shape)], [("softmax_label", (8,))])
    module.init_params()
    module.forward_backward(mx.io.DataBatch([images], [mx.nd.ones(8)]))
    with pytest.raises(mx.MXNetError, match="needs a value for softmax_label"):
        module.forward_backward(mx.io.DataBatch([images]))


def test_a_loss_in_python_trains_as_the_operator_does():
    def slope(scores, labels):
        return scores.softmax() - labels.one_hot(4)

    chain = mx.mod.SequentialModule()
    chain.add(mx.mod.Module(network(mx).get_children()[0], label_names=None))
    chain.add(mx.mod.PythonLossModule(grad_func=slope), take_labels=True, auto_wiring=True)
    assert_same_parameters(trained(chain), trained())


def test_a_monitor_sees_inner_values_and_changes_nothing():
    seen = []
    monitor = mx.mon.Monitor(2, lambda x: seen.append(x.shape) or x.sum(), "conv_(output|bias)")
    assert_same_parameters(trained(epochs=2, monitor=monitor), trained(epochs=2))
    assert seen == [(8, 3, 4, 4), (3,)] * 2


def test_monitor_all_names_inputs_as_mxnet_does():
    x, seen = mx.sym.var("x"), []
    hidden = mx.sym.FullyConnected(x, num_hidden=2, no_bias=True, name="fc")
    total = mx.sym.elemwise_add(mx.sym.Activation(hidden, "relu", name="act"), x, name="sum")
    executor = total.simple_bind(x=(2, 2))
    executor.set_monitor_callback(lambda name, _array: seen.append(name), monitor_all=True)
    executor.forward()
    assert " ".join(seen) == (
        "x fc_data fc_weight fc_weight fc_output act_input0 act_output sum_lhs x sum_rhs sum_output"
    )


def test_a_monitor_reports_the_root_mean_square():
    executor = mx.sym.relu(mx.sym.var("x"), name="y").simple_bind(x=(4,))
    monitor = mx.mon.Monitor(1, sort=True)
    monitor.install(executor)
    monitor.tic()
    executor.forward(x=mx.nd.array([-2, -2, -2, 2]))
    assert monitor.toc() == [(1, "x", "2.0\t"), (1, "y_output", "1.0\t")]
