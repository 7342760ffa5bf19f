"""`opgraft im2rec`, the random crops of `nd.image`, and `gluon.contrib.data.vision`."""

import random
from pathlib import Path

import numpy
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import opgraft as mx
from opgraft import nd
from opgraft.cli import main
from opgraft.gluon.contrib.data import vision
from opgraft.gluon.contrib.data.vision import utils

PIXELS = numpy.arange(6 * 8 * 3, dtype="uint8").reshape(6, 8, 3)
BOXES = numpy.array([[1, 1, 5, 4, 7], [6, 0, 8, 2, 9], [0, 0, 2, 2, 3]], "float32")


@pytest.fixture(autouse=True)
def seeded():
    random.seed(0)
    mx.random.seed(0)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for number in range(5):
        path = Path("pictures", "ab"[number // 3], f"{number}.png")
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(PIXELS + number).save(path)


def im2rec(line):
    return main(["im2rec", *line.split()])


def records(stem):
    with mx.recordio.MXIndexedRecordIO(f"{stem}.idx", f"{stem}.rec", "r") as file:
        return {key: mx.recordio.unpack(file.read_idx(key)) for key in file.keys}


def test_a_folder_is_listed_packed_and_loaded(folder):
    assert im2rec("all pictures --list --recursive --no-shuffle") == 0
    assert Path("all.lst").read_text().splitlines()[2:4] == [
        "2\t0.000000\ta/2.png",
        "3\t1.000000\tb/3.png",
    ]
    assert im2rec("all pictures --center-crop --encoding .png --num-thread 2") == 0
    loader = vision.ImageDataLoader(3, (3, 6, 6), path_imgrec="all.rec")
    images, labels = (nd.concat(*parts, dim=0).asnumpy() for parts in zip(*loader, strict=True))
    assert len(loader) == 2 and labels.tolist() == [0, 0, 0, 1, 1]
    assert_allclose(images[4] * 255, PIXELS[:, 1:7].transpose(2, 0, 1) + 4, atol=1e-4)
    assert im2rec("all pictures --resize 3 --color 0") == 0
    assert mx.image.imdecode(records("all")[0][1], -1).shape == (3, 4, 1)


@pytest.mark.parametrize(
    ("ratios", "sizes"),
    [("0.5 --test-ratio 0.5", {"test": 2, "train": 3}), ("0.6", {"train": 3, "val": 2})],
)
def test_a_split_holds_each_image_once(folder, ratios, sizes):
    assert im2rec(f"x pictures --list --recursive --train-ratio {ratios}") == 0
    assert im2rec("x pictures --pass-through") == 0
    parts = {name: records(f"x_{name}") for name in sizes}
    assert {name: len(part) for name, part in parts.items()} == sizes
    stored = {key: data for part in parts.values() for key, (_, data) in part.items()}
    assert sorted(stored) == [*range(5)] and stored[4] == Path("pictures/b/4.png").read_bytes()


def test_an_unreadable_image_is_named_and_fails_the_command(folder, capsys):
    Path("pictures/a/1.png").write_text("no image")
    Path("x.lst").write_text("0\t1\t2\ta/0.png\n1\t3\t4\ta/1.png\n2\t5\t6\tabsent.png\n")
    assert im2rec("x pictures --pack-label") == 1
    assert capsys.readouterr().err.count("left out") == 2
    assert im2rec("x pictures/b") == 1  # Nothing is found there, so the records stay.
    assert [header.label.tolist() for header, _ in records("x").values()] == [[1, 2]]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("x absent", "not a folder"),
        ("x pictures", "make one with --list"),
        ("x pictures --list", "add --recursive"),
        ("x pictures --list --test-ratio 0.2", "at most 1"),
        ("x pictures --list --chunks 0", "positive"),
    ],
)
def test_a_wrong_command_line(folder, capsys, line, message):
    assert im2rec(line) == 1 and message in capsys.readouterr().err


def test_boxes_are_loaded_in_pixels_and_padded(folder):
    listed = [[[2, 5, 1, 0.1, 0.2, 0.5, 0.6], "a/0.png"], [[2, 5, *[0, 0, 0, 1, 1] * 2], "a/1.png"]]
    ((x, y),) = vision.ImageBboxDataLoader(2, (3, 4, 5), imglist=listed, path_root="pictures")
    assert x.shape == (2, 3, 4, 5)
    expected = [[[0.5, 0.8, 2.5, 2.4, 1], [-1] * 5], [[0, 0, 5, 4, 0]] * 2]
    assert_allclose(y.asnumpy(), expected, rtol=1e-6)
    with pytest.raises(ValueError, match="not a header"):
        vision.BboxLabelTransform()(x[0], nd.array([2, 5, 1]))


def test_the_arithmetic_of_boxes():
    assert utils.bbox_crop(BOXES, (2, 1, 5, 4)).tolist() == [[0, 0, 3, 3, 7], [4, 0, 5, 1, 9]]
    assert utils.bbox_crop(BOXES, (1, 1, 6, 4), False)[:, 4].tolist() == [7, 3]
    assert utils.bbox_flip(BOXES, (8, 6), True, True)[0].tolist() == [3, 2, 7, 5, 7]
    assert utils.bbox_resize(BOXES, (8, 6), (4, 12))[0].tolist() == [0.5, 2, 2.5, 8, 7]
    assert_allclose(utils.bbox_iou(BOXES, BOXES[:1], 1), [[1], [0], [0.16]], rtol=1e-6)
    assert utils.bbox_xywh_to_xyxy([1, 2, 0, 4]) == (1, 2, 1, 5)
    assert utils.bbox_xyxy_to_xywh(BOXES[:1, :4]).tolist() == [[1, 1, 5, 4]]
    assert utils.bbox_clip_xyxy((-1, 2, 30, 4), 8, 6) == (0, 2, 7, 4)


@pytest.mark.parametrize(
    "transform",
    [
        vision.ImageBboxRandomFlipLeftRight(1),
        vision.ImageBboxCrop((5, 4, 35, 20)),
        vision.ImageBboxRandomCropWithConstraints(1),
        vision.ImageBboxRandomExpand(1, keep_ratio=False),
        vision.ImageBboxResize(80, 15, 0),
    ],
    ids=lambda transform: type(transform).__name__,
)
def test_a_box_stays_on_its_object(transform):
    picture = nd.zeros((30, 40, 3), dtype="uint8")
    picture[6:20, 10:24] = 255
    sizes = set()
    for _ in range(8):
        image, boxes = transform(picture, nd.array([[10, 6, 24, 20, 5]]))
        rows, columns = image.asnumpy()[..., 0].nonzero()
        outline = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1, 5]
        assert boxes.asnumpy().tolist() == [outline]
        sizes.add((image.shape, *outline))
    assert sizes != {(picture.shape, 10, 6, 24, 20, 5)}


def test_every_augmenter_at_once():
    picture = nd.array(PIXELS, dtype="uint8")
    both = {"rand_mirror": True, "rand_gray": 1, "hue": 0.1, "pca_noise": 0.1, "dtype": "float64"}
    x = vision.create_image_augment((3, 4, 5), 7, True, True, **both)(picture)
    y, _ = vision.create_bbox_augment((3, 4, 5), 1, 1, **both)(picture, nd.array(BOXES))
    for result in x.asnumpy(), y.asnumpy():
        assert result.shape == (3, 4, 5) and result.dtype == "float64"
        assert_array_equal(result[0], result[2])
    grey = vision.create_image_augment((3, 1, 1), mean=True, std=True)(picture * 0 + 102)
    assert_allclose(grey.asnumpy().ravel(), [-2.1111395, -2.0287116, -1.7974727], rtol=1e-6)


def test_random_crop_starts_at_a_share_of_what_is_spare():
    for share, (row, column) in {0: (0, 0), 0.3: (1, 1), 0.9: (3, 4), 1: (4, 5)}.items():
        part = nd.image.random_crop(nd.array(PIXELS), (share, share), (share, share), 3, 2)
        assert_array_equal(part.asnumpy(), PIXELS[row : row + 2, column : column + 3])
    assert nd.image.random_crop(nd.array([PIXELS] * 2), width=10, height=4).shape == (2, 4, 10, 3)
    with pytest.raises(ValueError, match="xrange"):
        nd.image.random_crop(nd.array(PIXELS), (0, 2), width=1, height=1)


@pytest.mark.parametrize("interp", range(5))
@pytest.mark.parametrize("side", [3, 7])
def test_random_resized_crop_is_a_resized_part(interp, side):
    image = nd.random.uniform(shape=(6, 6, 1))
    corners = [(x, y) for x in range(3) for y in range(3)]
    parts = [
        nd.image.resize(nd.image.crop(image, *corner, 4, 4), side, interp=interp).asnumpy()
        for corner in corners
    ]
    found = nd.image.random_resized_crop(image, side, side, (4 / 9, 4 / 9), (1, 1), interp)
    assert sum(numpy.allclose(found.asnumpy(), part, atol=1e-6) for part in parts) == 1


@pytest.mark.parametrize("name", ["random_crop", "random_resized_crop"])
def test_a_graph_crops_anew_at_each_call(name):
    symbol = getattr(mx.sym.image, name)(mx.sym.var("x"), width=3, height=2)
    symbol = mx.sym.load_json(symbol.tojson())
    assert symbol.infer_shape(x=PIXELS.shape)[1] == [(2, 3, 3)]
    block = mx.gluon.SymbolBlock(symbol, mx.sym.var("x"))
    crops = [block(nd.array(PIXELS, dtype="uint8")).asnumpy() for _ in range(8)]
    assert crops[0].dtype == "uint8" and len({crop.tobytes() for crop in crops}) > 3
