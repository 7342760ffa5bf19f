import colorsys
import gzip
import io
import struct
import sys
import tarfile

import numpy
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from support import assert_close

import opgraft as mx
from opgraft import image, nd, recordio
from opgraft.gluon.data import DataLoader, vision
from opgraft.gluon.data.vision import transforms
from opgraft.io._augmentation import shifted_in_hls

PIXELS = numpy.random.default_rng(0).integers(0, 256, (12, 16, 3), "uint8")


@pytest.fixture(autouse=True)
def nothing_is_downloaded(monkeypatch):
    monkeypatch.setattr("urllib.request.urlopen", lambda url, **_: pytest.fail(f"fetched {url}"))


@pytest.fixture
def picture():
    return nd.array(PIXELS, dtype="uint8")


@pytest.fixture
def five_records(tmp_path):
    """Image n is filled with 10 n, and labelled n."""
    with recordio.MXIndexedRecordIO(tmp_path / "a.idx", tmp_path / "a.rec", "w") as file:
        for n in range(5):
            filled = numpy.full((6, 8, 3), 10 * n, "uint8")
            file.write_idx(n, recordio.pack_img((0, n, n, 0), filled, img_fmt=".png"))
    return tmp_path / "a.rec"


def test_files_are_read_as_rgb_and_records_hold_bgr(tmp_path):
    Image.fromarray(PIXELS).save(tmp_path / "é a.png")
    assert_array_equal(image.imread(tmp_path / "é a.png"), PIXELS)
    assert image.imread(tmp_path / "é a.png", flag=0).shape == (12, 16, 1)
    record = recordio.pack_img((0, 1, 0, 0), PIXELS, img_fmt=".png")
    assert_array_equal(recordio.unpack_img(record)[1], PIXELS)
    assert_array_equal(image.imdecode(recordio.unpack(record)[1], to_rgb=False), PIXELS)


def test_what_cannot_be_read_is_explained(tmp_path, monkeypatch):
    (tmp_path / "a.jpg").write_bytes(b"not a picture")
    with pytest.raises(mx.MXNetError, match=r"a\.jpg.*not an image"):
        image.imread(tmp_path / "a.jpg")
    with pytest.raises(mx.MXNetError, match="no such file"):
        image.imread(tmp_path / "b.jpg")
    monkeypatch.setitem(sys.modules, "PIL", None)
    with pytest.raises(ImportError, match=r"pip install 'opgraft\[image\]'"):
        image.imdecode(b"")


@pytest.mark.parametrize(
    ("interp", "recorded"),  # From MXNet 1.9.1, for a row of five made three and then seven long.
    [
        (0, [0.0, 90.0, 250.0, 0.0, 0.0, 90.0, 20.0, 20.0, 250.0, 40.0]),
        (1, [30.0, 20.0, 110.0, 0.0, 51.429, 70.0, 20.0, 184.286, 160.0, 40.0]),
        (2, [32.222, 20.0, 118.889, -7.085, 59.563, 71.312, 20.0, 209.213, 185.977, 23.469]),
        (3, [36.0, 80.0, 124.0, 0.0, 54.0, 76.0, 20.0, 204.0, 166.0, 40.0]),
        (4, [43.431, 20.0, 127.605, -11.481, 75.506, 59.225, 20.0, 208.007, 196.077, 16.591]),
    ],
)
def test_resizing_follows_opencv(interp, recorded):
    row = nd.array([0, 90, 20, 250, 40]).reshape(1, 5, 1)
    results = [image.imresize(row, width, 1, interp).reshape(-1) for width in (3, 7)]
    assert_allclose(nd.concat(*results, dim=0), recorded, atol=1e-3)


def test_crops_say_where_they_were_taken(picture):
    part, (x, y, width, height) = image.random_crop(picture, (5, 4))
    assert_array_equal(part, PIXELS[y : y + height, x : x + width])
    part, box = image.center_crop(picture, (24, 24))
    assert (part.shape, part.dtype, box) == ((24, 24, 3), numpy.uint8, (2, 0, 12, 12))
    assert image.resize_short(picture, 6).shape == (6, 8, 3)
    with pytest.raises(mx.MXNetError, match="not within"):
        nd.image.crop(picture, 10, 0, 7, 2)


def test_colours_are_adjusted(picture):
    turned = [
        colorsys.hsv_to_rgb((h + 0.3) % 1, s, v)
        for h, s, v in (colorsys.rgb_to_hsv(*pixel) for pixel in PIXELS.reshape(-1, 3).tolist())
    ]
    floats = picture.astype("float32")
    assert_allclose(nd.image.random_hue(floats, 0.3, 0.3).reshape(-1, 3), turned, atol=1e-3)
    grey = (PIXELS @ [0.299, 0.587, 0.114])[..., None] + [0, 0, 0]
    assert_allclose(nd.image.random_saturation(floats, 0, 0), grey, atol=1e-3)
    assert_allclose(nd.image.random_contrast(floats, 0, 0), grey.mean(), atol=1e-3)
    assert_array_equal(nd.image.random_brightness(picture, 2, 2), (PIXELS * 2.0).clip(0, 255))


@pytest.mark.parametrize("is_numpy", [False, True])
def test_a_pipeline_gives_the_same_hybridized(picture, is_numpy):
    def results(hybridize):
        pipeline = transforms.Compose(
            [
                transforms.CropResize(1, 1, 12, 10, 8),
                transforms.RandomFlipLeftRight(),
                transforms.Cast(),
                transforms.RandomColorJitter(0.3, 0.3, 0.3, 0.1),
                transforms.RandomLighting(0.1),
                transforms.CenterCrop(6),
                transforms.ToTensor(),
                transforms.Normalize((0.5, 0.4, 0.3), 0.2),
            ]
        )
        if hybridize:
            for step in pipeline:
                step.hybridize()
        mx.random.seed(0)
        return [pipeline(picture.as_np_ndarray() if is_numpy else picture) for _ in range(3)]

    eager = results(False)
    assert (eager[0].shape, isinstance(eager[0], mx.np.ndarray)) == ((3, 6, 6), is_numpy)
    assert not numpy.array_equal(eager[0].asnumpy(), eager[1].asnumpy())
    assert_allclose(results(True), eager, atol=1e-4)


def test_normalizing_has_a_gradient():
    x = nd.ones((3, 1, 1))
    x.attach_grad()
    with mx.autograd.record():
        y = nd.image.normalize(x, mean=(0, 1, 2), std=(1, 2, 4))
    y.backward()
    assert (y.reshape(-1).tolist(), x.grad.reshape(-1).tolist()) == ([1, 0, -0.25], [1, 0.5, 0.25])


@pytest.mark.parametrize(
    ("last", "first_pass", "then"),
    [
        ("pad", [[0, 1], [2, 3], [4, 0]], [0, 1]),
        ("discard", [[0, 1], [2, 3]], [0, 1]),
        ("roll_over", [[0, 1], [2, 3]], [4, 0]),
    ],
)
def test_an_image_iterator_ends_its_pass(five_records, last, first_pass, then):
    batches = image.ImageIter(2, (3, 4, 4), path_imgrec=five_records, last_batch_handle=last)
    assert [batch.label[0].tolist() for batch in batches] == first_pass
    batches.reset()
    assert batches.next().data[0][:, 0, 0, 0].tolist() == [10 * n for n in then]


def test_images_come_from_folders_lists_and_records(tmp_path, five_records):
    for name in "cat", "ant":
        (tmp_path / "all" / name).mkdir(parents=True)
        Image.fromarray(PIXELS).save(tmp_path / "all" / name / "1.PNG")
    folders = vision.ImageFolderDataset(tmp_path / "all")
    assert (folders.synsets, folders[1][1]) == (["ant", "cat"], 1)
    (tmp_path / "a.lst").write_text("7\t1\t2\tall/cat/1.PNG\n")
    assert vision.ImageListDataset(tmp_path, "a.lst")[0][1].tolist() == [1, 2]
    every = dict.fromkeys(["rand_crop", "rand_resize", "rand_mirror", "mean", "std"], True)
    every |= dict.fromkeys(["brightness", "contrast", "saturation", "hue", "pca_noise"], 0.1)
    listed = image.ImageIter(3, (3, 4, 4), 2, None, tmp_path / "a.lst", tmp_path, **every).next()
    assert (listed.label[0].tolist(), listed.pad) == ([[1, 2]] * 3, 2)
    tensors = vision.ImageRecordDataset(five_records).transform_first(transforms.ToTensor())
    x, y = next(iter(DataLoader(tensors, 5, num_workers=1)))
    assert_allclose(x[:, 0, 0, 0] * 25.5, y, rtol=1e-6)


def test_mnist_is_read_from_its_gzipped_files(tmp_path):
    pixels = numpy.arange(2 * 28 * 28).astype("uint8")
    images = gzip.compress(struct.pack(">4I", 0x803, 2, 28, 28) + pixels.tobytes())
    (tmp_path / "t10k-images-idx3-ubyte.gz").write_bytes(images)
    (tmp_path / "t10k-labels-idx1-ubyte").write_bytes(struct.pack(">2I2B", 0x801, 2, 7, 3))
    x, label = vision.FashionMNIST(tmp_path, train=False)[1]
    assert_array_equal(x, pixels.reshape(2, 28, 28, 1)[1])
    assert (label, label.dtype) == (3, numpy.int32)
    (tmp_path / "t10k-images-idx3-ubyte.gz").write_bytes(images[:50])
    with pytest.raises(mx.MXNetError, match="cut short"):
        vision.MNIST(tmp_path, train=False)


def test_cifar_is_read_from_its_files_or_its_archive(tmp_path):
    planes = bytes([1] * 1024 + [2] * 1024 + [3] * 1024)
    (tmp_path / "test_batch.bin").write_bytes(b"\4" + planes)
    x, label = vision.CIFAR10(tmp_path, train=False)[0]
    assert (x.shape, x[5, 5].tolist(), label) == ((32, 32, 3), [1, 2, 3], 4)
    member = tarfile.TarInfo("cifar-100-binary/train.bin")
    member.size = 3074
    with tarfile.open(tmp_path / "cifar-100-binary.tar.gz", "w:gz") as archive:
        archive.addfile(member, io.BytesIO(b"\5\x50" + planes))
    assert [vision.CIFAR100(tmp_path, fine)[0][1] for fine in (False, True)] == [5, 80]


def test_a_record_iterator_normalizes_and_rounds_its_last_batch(five_records):
    options = {"path_imgrec": five_records, "data_shape": (3, 8, 4), "batch_size": 2}
    batches = mx.io.ImageRecordIter(**options, mean_g=10, std_b=2, preprocess_threads=4)
    assert [(b.label[0].tolist(), b.pad) for b in batches] == [
        ([0, 1], 0),
        ([2, 3], 0),
        ([4, 0], 1),
    ]
    batches.reset()
    assert batches.next().data[0][:, :, 0, 0].tolist() == [[10, 0, 5], [20, 10, 10]]
    varied = {"random_resized_crop": True, "min_random_area": 0.3, "brightness": 0.2, "pad": 1}
    shuffled = mx.io.ImageRecordIter(**options, **varied, shuffle=True, seed_aug=1, resize=9)
    assert {n for batch in shuffled for n in batch.label[0].tolist()} == set(range(5))
    with pytest.raises(NotImplementedError, match="max_random_contrast"):
        mx.io.ImageRecordIter(**options, max_random_contrast=0.5)


@pytest.fixture
def photographs(tmp_path):
    draw, path = numpy.random.default_rng(0), str(tmp_path / "photographs.rec")
    pictures = draw.integers(0, 256, (6, 23, 31, 3), "uint8")
    with mx.recordio.MXRecordIO(path, "w") as writer:
        for number, pixels in enumerate(pictures):
            header = mx.recordio.IRHeader(0, number, number, 0)
            writer.write(mx.recordio.pack_img(header, pixels[..., ::-1], 1, ".png"))
    return {"path_imgrec": path, "batch_size": 6}, pictures


def first_batch(**options):
    return mx.io.ImageRecordIter(**options).next().data[0].asnumpy()


@pytest.mark.parametrize("method", range(5))
def test_a_record_iterator_resizes_as_the_operator_does(photographs, method):
    options, pictures = photographs
    for side, width in (11, 14), (46, 62):
        got = first_batch(**options, data_shape=(3, side, width), resize=side, inter_method=method)
        expected = mx.nd.image.resize(
            mx.nd.array(pictures, dtype="uint8"), (width, side), interp=method
        )
        assert (got == expected.asnumpy().transpose(0, 3, 1, 2)).all()


def test_threads_change_no_pixel(photographs, monkeypatch):
    monkeypatch.setenv("OPGRAFT_NUM_THREADS", "3")
    options = photographs[0] | {"data_shape": (3, 9, 9), "rand_mirror": True, "inter_method": 10}
    options |= {"random_resized_crop": True, "min_random_area": 0.2, "max_aspect_ratio": 0.2}
    options |= {"brightness": 0.4, "contrast": 0.4, "saturation": 0.4, "pca_noise": 0.1}
    alone = first_batch(**options, preprocess_threads=1)
    assert (alone == first_batch(**options, preprocess_threads=3)).all()
    assert (alone != first_batch(**options, seed=1)).any()


def test_a_mean_image_is_made_once_and_taken_off_before_mirroring(photographs, tmp_path):
    options, path = photographs[0] | {"data_shape": (3, 8, 10)}, tmp_path / "mean.bin"
    plain = first_batch(**options)
    centred = plain - plain.mean(0)
    assert_close(first_batch(**options, mean_img=path, mean_r=5, scale=2), centred * 2, 1e-4)
    assert_close(mx.nd.load(path)["mean_img"], plain.mean(0), 1e-4)
    assert_close(first_batch(**options, mean_img=path, mirror=True), centred[..., ::-1], 1e-4)
    with pytest.raises(ValueError, match="one mean image"):
        first_batch(**options | {"data_shape": (3, 8, 8)}, mean_img=path)


@pytest.mark.parametrize(
    "augment",
    [image.DetRandomCropAug(), image.DetRandomPadAug(pad_val=0), image.DetHorizontalFlipAug(1)],
)
def test_a_box_follows_its_object(augment):
    canvas = nd.zeros((20, 40, 3))
    canvas[5:15, 4:20] = 1
    for _ in range(20):
        moved, label = augment(canvas, numpy.array([[3, 0.1, 0.25, 0.5, 0.75]]))
        rows, columns = moved.asnumpy()[..., 0].nonzero()
        box = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
        assert_allclose(label[0, 1:] * (moved.shape[1::-1] * 2), box, atol=1e-6)


def test_labels_with_fewer_boxes_are_filled(tmp_path):
    Image.fromarray(PIXELS).save(tmp_path / "a.png")
    box = [1, 0, 0.25, 0.5, 1]
    listed = [[[2, 5, *box], "a.png"], [[2, 5, *box, *box], "a.png"]]
    batch = image.ImageDetIter(2, (3, 5, 7), imglist=listed, path_root=tmp_path).next()
    assert batch.data[0].shape == (2, 3, 5, 7)
    assert batch.label[0].tolist() == [[box, [-1] * 5], [box, box]]


def test_a_quarter_turn_is_anticlockwise(picture):
    square = nd.image.to_tensor(picture[:, :12])
    assert_allclose(
        transforms.Rotate(90)(square), numpy.rot90(square.asnumpy(), 1, (1, 2)), atol=1e-5
    )


def test_a_shift_of_hue_lightness_and_saturation_is_that_of_colorsys():
    pixels = numpy.random.default_rng(0).integers(256, size=(1, 40, 3), dtype="uint8")
    pixels[0, :3] = [[0], [90], [255]]
    for pixel, shifted in zip(pixels[0], shifted_in_hls(pixels, (0.3, -0.1, 0.2))[0], strict=True):
        hue, light, saturation = colorsys.rgb_to_hls(*pixel / 255)
        expected = colorsys.hls_to_rgb(hue + 0.3, max(light - 0.1, 0), min(saturation + 0.2, 1))
        assert_allclose(shifted, numpy.multiply(expected, 255), atol=0.51)


def records_of(path, examples):
    writer = mx.recordio.MXRecordIO(str(path), "w")
    for number, (pixels, label) in enumerate(examples):
        header = mx.recordio.IRHeader(0, label, number, 0)
        writer.write(mx.recordio.pack_img(header, pixels, img_fmt=".png"))
    writer.close()
    return path


def test_a_shear_slants_columns_about_the_centre_and_keeps_rows(tmp_path):
    cross = numpy.zeros((21, 21, 3), "uint8")
    cross[10, :, 0] = cross[:, 10, 1] = 255
    path = records_of(tmp_path / "a.rec", [(cross[..., ::-1], 0)] * 20)
    options = {"data_shape": (3, 21, 21), "batch_size": 20, "max_shear_ratio": 0.5}
    images = mx.io.ImageRecordIter(path_imgrec=path, fill_value=0, **options).next().data[0]
    red, green = images.asnumpy()[:, 0], images.asnumpy()[:, 1]
    assert (red[:, :, [6, 14]].argmax(1) == 10).all()
    top, bottom = green[:, [2, 18]].argmax(2).T - 10
    assert abs(top + bottom).max() <= 1
    assert -4 <= top.min() <= -2 and 2 <= top.max() <= 4


def test_detection_labels_are_framed_and_padded_as_in_mxnet(tmp_path):
    box = [0, 0.1, 0.2, 0.5, 0.9]
    examples = [(numpy.full((4, 8, 3), 9, "uint8"), [2, 5, *box * n]) for n in (1, 2)]
    options = {"path_imgrec": records_of(tmp_path / "a.rec", examples), "data_shape": (3, 4, 4)}
    chosen = {"batch_size": 2, "rand_mirror_prob": 1, "resize_mode": "fit", "std_r": 0}
    batch = mx.io.ImageDetRecordIter(**options, **chosen).next()
    assert_close(batch.label[0][0], [3, 2, 4, 7, 2, 5, 0, 0.5, 0.2, 0.9, 0.9, *[-1] * 5])
    assert batch.data[0][0, 0, :, 0].tolist() == [9, 9, 0, 0]
    with pytest.raises(ValueError, match="a label has 12"):
        mx.io.ImageDetRecordIter(**options, batch_size=2, label_pad_width=8)
    with pytest.raises(ValueError, match="would not move boxes"):
        mx.io.ImageDetRecordIter(**options, batch_size=2, rand_mirror=True)


def test_a_box_follows_its_object_through_padding_and_cropping(tmp_path):
    pixels = numpy.zeros((40, 60, 3), "uint8")
    pixels[8:28, 6:30] = 255
    path = records_of(tmp_path / "a.rec", [(pixels, [2, 5, 0, 0.1, 0.2, 0.5, 0.7])] * 30)
    batch = mx.io.ImageDetRecordIter(
        path_imgrec=path, data_shape=(3, 50, 50), batch_size=30, fill_value=0,
        rand_mirror_prob=0.5, rand_pad_prob=0.5, max_pad_scale=2, rand_crop_prob=1,
        num_crop_sampler=2, min_crop_scales=[0.4, 0.6], min_crop_object_coverages=0.5,
        random_contrast_prob=1, max_random_contrast=0.05,
    ).next()  # fmt: skip
    boxes = batch.label[0].asnumpy()[:, 7:] * 50
    assert len(numpy.unique(boxes, axis=0)) > 20
    for picture, box in zip(batch.data[0].asnumpy(), boxes, strict=True):
        rows, columns = (picture[0] > 120).nonzero()
        seen = columns.min(), rows.min(), columns.max() + 1, rows.max() + 1
        assert abs(box - seen).max() <= 1
