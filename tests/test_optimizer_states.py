import pickle

import numpy
import pytest

import opgraft as mx
from opgraft import gluon


def model(optimizer, dtype="float32", **settings):
    weight = gluon.Parameter("weight", shape=(3,), dtype=dtype, init="ones")
    weight.initialize()
    return weight, gluon.Trainer([weight], optimizer, settings)


def train(weight, trainer, steps=3):
    for _ in range(steps):
        with mx.autograd.record():
            loss = (weight.data() - 3) ** 2
        loss.backward()
        trainer.step(1)
    return weight.data().asnumpy()


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_training_resumes_where_it_stopped(tmp_path, dtype):
    schedule = mx.lr_scheduler.FactorScheduler(2, 0.5)
    settings = {"learning_rate": 0.1, "lr_scheduler": schedule, "multi_precision": True}
    weight, trainer = model("adam", dtype, **settings)
    train(weight, trainer)
    trainer.save_states(tmp_path / "states")
    twin, resumed = model("adam", dtype)
    twin.set_data(weight.data())
    resumed.load_states(tmp_path / "states")
    assert numpy.array_equal(train(twin, resumed), train(weight, trainer))
    assert resumed.learning_rate == trainer.learning_rate == 0.025


def test_states_that_do_not_fit_are_refused(tmp_path):
    path = tmp_path / "states"
    model("adam")[1].save_states(path)
    trainer = model("sgd")[1]
    with pytest.raises(ValueError, match="those of Adam"):
        trainer.load_states(path)
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(ValueError, match="cut short"):
        trainer.load_states(path)
    path.write_bytes(pickle.dumps({}, 4))
    with pytest.raises(ValueError, match="pickle"):
        trainer.load_states(path)


class Counting(mx.optimizer.Optimizer):
    def create_state(self, index, weight):
        return {"calls": [numpy.int64(0)], "seen": numpy.zeros(2), "last": weight.copy()}

    def update(self, index, weight, grad, state):
        state["calls"][0] += 1
        weight -= grad * state["calls"][0]


def test_a_users_optimizer_keeps_any_nest_of_data():
    first, second = (mx.optimizer.get_updater(Counting()) for _ in range(2))
    weight = mx.np.zeros(2)
    first("w", mx.np.ones(2), weight)
    second.set_states(first.get_states())
    second("w", mx.np.ones(2), weight)
    assert weight.tolist() == [-3, -3]
    assert type(second.states["w"]["last"]) is mx.np.ndarray


def test_a_failed_save_keeps_the_old_file(tmp_path):
    trainer, path = model("sgd")[1], tmp_path / "states"
    trainer.save_states(path)
    before = path.read_bytes()
    trainer._updaters[0].states[0] = object()
    with pytest.raises(TypeError, match="cannot be saved"):
        trainer.save_states(path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [before]


def test_a_symbols_variables_scale_their_own_rate_and_decay():
    net = mx.sym.var("a_weight", lr_mult=2) + mx.sym.var("b_bias", wd_mult=3) + mx.sym.var("c_bias")
    names = dict(enumerate(net.list_arguments()))
    optimizer = mx.optimizer.create("sgd", learning_rate=1, wd=1, sym=net, param_idx2name=names)
    assert optimizer._get_lrs(names) == [2, 1, 1]
    assert optimizer._get_wds(names) == [1, 3, 0]
