"""A trainer numbers a dict by name, and its states still find their parameters."""

import pytest

from opgraft import gluon, nd, optimizer


def parameters(names):
    made = {name: gluon.Parameter(name, shape=(1,), init="ones") for name in names}
    for parameter in made.values():
        parameter.initialize()
    return made


def test_a_dict_is_numbered_by_name_and_a_list_as_it_is():
    made = parameters(["z", "a10", "a2", "B"])
    for given, order in (made, ["B", "a10", "a2", "z"]), (list(made.values()), list(made)):
        numbered = gluon.Trainer(given, "sgd").optimizer.param_dict
        assert [numbered[index].name for index in range(4)] == order


def restored(names, path):
    """The state and the count of updates of each parameter, from the file."""
    trainer = gluon.Trainer(parameters(names), "sgd")
    trainer.load_states(path)
    states, counts = trainer._updaters[0].states, trainer.optimizer._index_update_count
    named = trainer.optimizer.param_dict.items()
    return {parameter.name: (states[i].asscalar(), counts[i]) for i, parameter in named}


def train(updater):
    """Give index `i` a velocity of `-(i + 1)`, in as many updates."""
    for index in range(3):
        for _ in range(index + 1):
            updater(index, nd.ones(1), nd.ones(1))


OPTIONS = {"momentum": 1, "learning_rate": 1}


def test_states_without_names_are_in_the_order_that_the_parameters_were_given(tmp_path):
    updater = optimizer.get_updater(optimizer.create("sgd", **OPTIONS))
    train(updater)
    (tmp_path / "saved.states").write_bytes(updater.get_states(dump_optimizer=True))
    assert restored("zab", tmp_path / "saved.states") == {"z": (-1, 1), "a": (-2, 2), "b": (-3, 3)}


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["d9", "d7", "d8"], {"d7": (-1, 1), "d8": (-2, 2), "d9": (-3, 3)}),
        (["d99", "d100", "d101"], {"d99": (-1, 1), "d100": (-2, 2), "d101": (-3, 3)}),
    ],
)
def test_states_follow_names_or_else_the_order_given(names, expected, tmp_path):
    trainer = gluon.Trainer(parameters(["d7", "d8", "d9"]), "sgd", OPTIONS)
    train(trainer._updaters[0])
    trainer.save_states(tmp_path / "saved.states")
    assert restored(names, tmp_path / "saved.states") == expected
