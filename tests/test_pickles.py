"""A pickle names only public modules, so that moving private code breaks none."""

import pickle

import numpy
import pytest
from pickled_things import KINDS, arrays, devices, named_in, symbols

import opgraft as mx

FORMER_NAMES = [
    ("opgraft._frontend.classic.recurrent", "Network"),
    ("opgraft._frontend.python.decorator", "_defined"),
    ("opgraft.initializer", "_root_mean_square"),
    ("opgraft.gluon.rnn._modifiers", "_Memory"),
    ("opgraft.gluon._export", "Interface"),
    ("opgraft._formats.literal", "Slot"),
    ("opgraft._core.sparse", "Fault"),
]


def private_modules(things):
    ours = {module for module, _ in named_in(pickle.dumps(things)) if module.startswith("opgraft")}
    assert ours
    return [module for module in ours if "._" in module]


def again(thing):
    return pickle.loads(pickle.dumps(thing))


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.__name__)
def test_a_pickle_names_only_public_modules(kind):
    assert private_modules(kind()) == []


def test_so_do_those_of_what_was_read_from_files(tmp_path):
    index, records = tmp_path / "a.idx", tmp_path / "a.rec"
    with mx.recordio.MXIndexedRecordIO(index, records, "w") as file:
        header = 0, [2, 5, 0, 0.1, 0.1, 0.9, 0.9], 0, 0
        file.write_idx(0, mx.recordio.pack(header, b""))
    layer = mx.gluon.nn.Dense(2)
    layer.initialize()
    layer.hybridize()
    layer(mx.nd.ones((1, 2)))
    symbol, parameters = layer.export(tmp_path / "layer")
    things = [
        mx.io.ImageDetRecordIter(path_imgrec=records, data_shape=(3, 4, 4), batch_size=1),
        mx.gluon.data.RecordFileDataset(str(records)),
        mx.gluon.SymbolBlock.imports(symbol, "data", parameters),
    ]
    assert private_modules(things) == []


def test_devices_come_back():
    assert again(devices()) == devices()
    assert again({mx.gpu(1): 1}) == {mx.gpu(1): 1}


def test_symbols_keep_their_front_end():
    for symbol in symbols():
        assert (type(again(symbol)), again(symbol).tojson()) == (type(symbol), symbol.tojson())


def test_arrays_keep_their_storage_and_their_faults():
    for array in arrays():
        assert (type(again(array)), again(array).stype) == (type(array), array.stype)
        numpy.testing.assert_array_equal(again(array).asnumpy(), array.asnumpy())
    with pytest.raises(mx.MXNetError):
        again(arrays()[-1]).check_format()


@pytest.mark.parametrize(("module", "name"), FORMER_NAMES)
def test_the_private_names_in_the_first_releases_pickles_are_found(module, name):
    assert pickle.loads(f"c{module}\n{name}\n.".encode()).__name__ == name
