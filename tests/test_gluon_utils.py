import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy
import pytest

import opgraft as mx
from opgraft import gluon
from opgraft.gluon import utils

CONTENT = b"weights" * 100
DIGEST = hashlib.sha1(CONTENT).hexdigest()


@pytest.mark.parametrize("module", [mx.nd, mx.np])
def test_a_batch_is_split_over_devices(module):
    data, devices = module.arange(20).reshape(2, 10), [mx.cpu(i) for i in range(4)]
    parts = utils.split_and_load(data, devices, batch_axis=1, even_split=False)
    assert [part.shape[1] for part in parts] == [3, 3, 2, 2]
    assert [part.context for part in parts] == devices
    assert {type(part) for part in parts} == {type(data)}
    assert numpy.array_equal(numpy.hstack([part.asnumpy() for part in parts]), data.asnumpy())
    with pytest.raises(ValueError, match="even_split=False"):
        utils.split_data(data, 4, batch_axis=1)


def test_a_last_batch_may_be_smaller_than_the_number_of_devices():
    parts = utils.split_and_load(numpy.ones((1, 2)), [mx.cpu(0), mx.cpu(1)], even_split=False)
    assert [part.shape for part in parts] == [(1, 2), (0, 2)]


def test_gradients_are_clipped_together_in_place():
    sparse = mx.nd.array([[0, 0], [0, 400]]).tostype("row_sparse")
    arrays = [mx.np.array([300], dtype="float16"), sparse]
    assert utils.clip_global_norm(arrays, 1000) == 500
    assert utils.clip_global_norm(arrays, 5, check_isfinite=False).item() == 500
    assert arrays[0].item() == pytest.approx(3, rel=1e-3)
    assert (sparse.stype, sparse.asnumpy()[1, 1]) == ("row_sparse", pytest.approx(4))
    with pytest.warns(UserWarning, match="nan or inf"):
        utils.clip_global_norm([mx.nd.array([numpy.nan])], 1)


def test_an_unknown_length_depends_on_the_mode():
    shapes = None, (), (0, 2), (-1, 2), (1, 2)
    assert [utils.shape_is_known(s) for s in shapes] == [False, False, False, False, True]
    mx.npx.set_np()
    try:
        assert [utils.shape_is_known(s) for s in shapes] == [False, True, True, False, True]
    finally:
        mx.npx.reset_np()


@pytest.fixture
def server(monkeypatch):
    """A local address, and the paths asked of it. `/flaky` is cut short the first time."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_response(404 if self.path == "/absent" else 200)
            self.send_header("Content-Length", str(len(CONTENT)))
            self.end_headers()
            self.wfile.write(CONTENT[:10] if asked == ["/flaky"] else CONTENT)

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as running:
        threading.Thread(target=running.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{running.server_port}", asked
        running.shutdown()


def test_a_download_is_retried_and_then_kept(server, tmp_path):
    address, asked = server
    for _ in range(2):
        assert utils.download(f"{address}/flaky", tmp_path) == str(tmp_path / "flaky")
    assert utils.check_sha1(tmp_path / "flaky", DIGEST)
    assert len(asked) == 2


def test_a_failed_download_leaves_nothing(server, tmp_path):
    address, _ = server
    with pytest.raises(OSError, match="404"):
        utils.download(f"{address}/absent", tmp_path, retries=0)
    with pytest.raises(OSError, match=f"digest is {DIGEST}"):
        utils.download(f"{address}/model", tmp_path, sha1_hash="0" * 40, retries=0)
    assert not list(tmp_path.iterdir())


class Named(gluon.Block):
    """Its children's keys differ from one instance to the next."""

    def __init__(self, *widths):
        super().__init__()
        for width in widths:
            layer = gluon.nn.Dense(width)
            self.register_child(layer, layer.name)

    def forward(self, x):
        return sum(layer(x).sum() for layer in self._children.values())


def test_save_and_load_match_children_by_order(tmp_path):
    saved, loaded, x = Named(2, 3), Named(2, 3), mx.nd.ones((1, 2))
    saved.initialize()
    saved.hybridize()
    expected = saved(x).asscalar()
    saved.save(tmp_path / "net")
    loaded.load(tmp_path / "net")
    assert loaded(x).asscalar() == expected
    assert all(layer._active for layer in loaded._children.values())
    with pytest.raises(ValueError, match="has no dense3"):
        Named(2, 3, 4).load(tmp_path / "net")


def test_load_reads_the_tree_of_mxnet_2(tmp_path):
    tree = {"sequential0": {"params": {}, "dense1": {"params": {"weight": "62fb"}}}}
    (tmp_path / "net-model.json").write_text(json.dumps(tree))
    mx.nd.save(tmp_path / "net-model.params", {"0.weight": mx.nd.ones((1, 3))})
    net = gluon.nn.Sequential()
    net.add(gluon.nn.Dense(1, use_bias=False))
    net.load(tmp_path / "net")
    assert net(mx.nd.ones((1, 3))).asscalar() == 3


def test_shapes_and_dtypes_are_inferred_before_initializing():
    net = gluon.nn.HybridSequential()
    net.add(gluon.nn.Conv2D(2, 1), gluon.nn.Dense(1, dtype=None))
    net[0].cast("float64")
    x = mx.nd.ones((1, 3, 2, 2), dtype="float64")
    net.infer_type(x)
    net.infer_shape(x)
    assert [layer.weight.shape for layer in net] == [(2, 3, 1, 1), (1, 8)]
    assert net[1].weight.dtype == x.dtype


def test_pooling_takes_its_layout_and_rounding_in_either_order():
    assert gluon.nn.MaxPool3D(2, None, 0, True)(mx.nd.ones((1, 1, 3, 3, 3))).shape[2:] == (2, 2, 2)
    assert gluon.nn.AvgPool1D(2, None, 0, "NWC", True)(mx.nd.ones((1, 3, 5))).shape == (1, 2, 5)
