"""Images, lists and indexes as people have them. MXNet 1.9.1 gave the orientations."""

import io
import struct
import zlib

import numpy
import pytest
from PIL import Image, ImageOps

import opgraft as mx
from opgraft import image, recordio
from opgraft.gluon.data import RecordFileDataset, vision

NOISE = numpy.random.default_rng(0).integers(0, 256, (24, 40, 3), "uint8")
RAMP = numpy.arange(24).reshape(4, 6)
AFTER_PNG_HEADER = 33


def encoded(pixels, kind, **options):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, kind, **options)
    return file.getvalue()


def chunk(kind, contents, damage=0):
    checksum = zlib.crc32(kind + contents) ^ damage
    return struct.pack(">I", len(contents)) + kind + contents + struct.pack(">I", checksum)


def flat(level):
    return encoded(numpy.full((4, 4, 3), level, "uint8"), "PNG")


def write_records(path, pictures, ids=None):
    """Labelled 0, 1 and so on."""
    with recordio.MXIndexedRecordIO(path.with_suffix(".idx"), path, "w") as file:
        for key, picture in enumerate(pictures):
            file.write_idx(key, recordio.pack((0, key, ids[key] if ids else key, 0), picture))


def levels_and_labels(batches):
    return [(each.data[0].asnumpy().max(), each.label[0].asscalar()) for each in batches]


def from_records(path, **options):
    shapes = {"data_shape": (3, 4, 4), "batch_size": 1}
    return levels_and_labels(mx.io.ImageRecordIter(path_imgrec=path, **shapes, **options))


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_records(tmp_path / "a.rec", [flat(10), flat(20), flat(30)])
    (tmp_path / "a.png").write_bytes(flat(10))
    (tmp_path / "b 2.png").write_bytes(flat(20))
    return tmp_path


@pytest.mark.parametrize("orientation", range(1, 9))
def test_only_the_record_iterators_turn_a_jpeg(tmp_path, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    picture = encoded(NOISE, "JPEG", exif=exif)
    opened = Image.open(io.BytesIO(picture))
    stored, upright = numpy.array(opened), numpy.array(ImageOps.exif_transpose(opened))
    (tmp_path / "a.jpg").write_bytes(picture)
    write_records(tmp_path / "a.rec", [picture])
    for found in (
        image.imdecode(picture),
        image.imread(tmp_path / "a.jpg"),
        vision.ImageRecordDataset(tmp_path / "a.rec")[0][0],
    ):
        numpy.testing.assert_array_equal(found.asnumpy(), stored)
    batches = mx.io.ImageRecordIter(
        path_imgrec=tmp_path / "a.rec", data_shape=(3, *upright.shape[:2]), batch_size=1
    )
    numpy.testing.assert_array_equal(next(batches).data[0][0].asnumpy(), upright.transpose(2, 0, 1))


@pytest.mark.parametrize("flag", [0, 1])
@pytest.mark.parametrize("options", [{}, {"quality": 100}, {"restart_marker_rows": 1}])
def test_a_jpeg_may_lack_its_end_marker_but_no_pixel(options, flag):
    whole = encoded(NOISE, "JPEG", **options)
    expected = image.imdecode(whole, flag).tolist()
    for cut in 1, 2:
        assert image.imdecode(whole[:-cut], flag).tolist() == expected
    for cut in range(3, len(whole), 1 if flag else 50):
        try:
            assert image.imdecode(whole[:-cut], flag).tolist() == expected
        except mx.MXNetError:
            continue
        assert cut < 100  # Grey needs none of the last blocks of colour.


@pytest.mark.parametrize(
    "metadata", [chunk(b"tEXt", b"a\0b", 1), chunk(b"iCCP", b"a\0\1z"), chunk(b"pHYs", b"a")]
)
def test_a_png_may_have_damaged_metadata(metadata):
    png = encoded(NOISE, "PNG")
    found = image.imdecode(png[:AFTER_PNG_HEADER] + metadata + png[AFTER_PNG_HEADER:])
    assert found.tolist() == NOISE.tolist()


def test_a_png_with_damaged_pixels_is_refused():
    png = bytearray(encoded(NOISE, "PNG", compress_level=0))
    png[200] ^= 1
    with pytest.raises(mx.MXNetError, match="IDAT"):
        image.imdecode(png)


@pytest.mark.parametrize(
    ("kind", "dtype"), [("PNG", "<u2"), ("TIFF", "<u2"), ("TIFF", ">u2"), ("PPM", "<i4")]
)
def test_16_bits_are_scaled_or_kept(kind, dtype):
    picture = encoded((RAMP * 2570).astype(dtype), kind)
    assert image.imdecode(picture, 0)[..., 0].tolist() == (RAMP * 10).tolist()
    _, stored = recordio.unpack_img(recordio.pack((0, 0, 0, 0), picture))
    numpy.testing.assert_array_equal(stored, (RAMP * 2570).astype("uint16"), strict=True)


def test_16_bits_of_colour_are_not_passed_off_as_stored():
    header = chunk(b"IHDR", struct.pack(">2I5B", 1, 1, 16, 2, 0, 0, 0))
    png = flat(0)[:8] + header + chunk(b"IDAT", zlib.compress(b"\0\1\2\3\4\5\6"))
    assert image.imdecode(png).tolist() == [[[1, 3, 5]]]
    with pytest.raises(mx.MXNetError, match="16 bits"):
        image.imdecode(png, -1)


@pytest.mark.parametrize("pixels", [RAMP.astype("int32") - 5, RAMP.astype("float32") / 24])
def test_wider_samples_are_kept_or_refused(pixels):
    picture = encoded(pixels, "TIFF")
    numpy.testing.assert_array_equal(image.imdecode(picture, -1)[..., 0].asnumpy(), pixels)
    for flag in 0, 1:
        with pytest.raises(mx.MXNetError, match=f"{pixels.dtype} samples"):
            image.imdecode(picture, flag)


def test_a_folder_of_images_has_no_stray_files(tmp_path):
    (tmp_path / "cat").mkdir()
    for name, contents in ("a.PNG", flat(1)), ("._a.PNG", b"\0\5"), ("Thumbs.db", b""):
        (tmp_path / "cat" / name).write_bytes(contents)
    with pytest.warns(UserWarning, match="Ignoring"):
        assert vision.ImageFolderDataset(tmp_path).items == [(str(tmp_path / "cat" / "a.PNG"), 0)]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff0\t5\ta.png\t\r\n\r\n1\t6.0\tb 2.png",
        "0 5 a.png\n1  6 b 2.png\n",
        "0\t5\ta.png\n\ufeff0\t6\tb 2.png\n",
    ],
)
def test_a_list_gives_all_its_images(folder, text):
    (folder / "a.lst").write_bytes(text.encode())
    expected = [(10, 5), (20, 6)]
    assert levels_and_labels(image.ImageIter(1, (3, 4, 4), path_imglist="a.lst")) == expected
    dataset = vision.ImageListDataset(folder, "a.lst")
    assert [(x.asnumpy().max(), label.item()) for x, label in dataset] == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("id\tlabel\tpath\n0\t5\ta.png\n", "header.*line 1"),
        ("0;5;a.png\n", "semicolons.*line 1"),
        ("0\tcat\ta.png\n", "'cat' is no number.*line 1"),
        ("0\t5\ta.png\n1\t6\t0.2", "cut short.*line 2"),
        ("0\t5\ta.png\n0\t6\tb.png\n", "repeats the key 0"),
        ("0\t5\ta.png\n1\t6\tb.png\n", "a.lst has no key 2"),
    ],
)
def test_a_list_that_cannot_label_records_says_why(folder, text, cause):
    (folder / "a.lst").write_text(text)
    with pytest.raises(mx.MXNetError, match=cause):
        from_records("a.rec", path_imglist="a.lst")
    with pytest.raises(mx.MXNetError, match=cause):
        list(image.ImageIter(1, (3, 4, 4), path_imgrec="a.rec", path_imglist="a.lst"))


@pytest.mark.parametrize("line", ["0\t\t2\ta.png", "\t1\t2\ta.png"])
def test_an_empty_field_moves_no_label(folder, line):
    (folder / "a.lst").write_text(line)
    with pytest.raises(mx.MXNetError, match="line 1"):
        vision.ImageListDataset(folder, "a.lst")


def test_a_list_for_a_record_iterator_needs_no_names(folder):
    (folder / "a.lst").write_text("2 7\n1\t6\n0 5")
    assert from_records("a.rec", path_imglist="a.lst") == [(10, 5), (20, 6), (30, 7)]


def test_image_iter_finds_labels_by_the_keys_of_its_index(folder):
    write_records(folder / "a.rec", [flat(10), flat(20)], ids=[0, 0])
    (folder / "a.lst").write_text("1\t6\tb\n0\t5\ta\n")
    files = {"path_imgrec": "a.rec", "path_imgidx": "a.idx", "path_imglist": "a.lst"}
    assert levels_and_labels(image.ImageIter(1, (3, 4, 4), **files)) == [(10, 5), (20, 6)]


@pytest.mark.parametrize(
    ("index", "labels"),
    [
        ("\ufeff0 {0}\r\n\r\n1  {1}\r\n2 {2}", [0, 1, 2]),
        ("2\t{2}\n0\t{0}\n1\t{1}\n", [0, 1, 2]),
        ("0\t{0}\n0\t{1}\n1\t{2}\n", [0, 1, 2]),
        ("0\t{0}\n", [0, 1, 2]),
        ("1\t{1}\n", [1]),
        ("0\t{0}\n2\t{2}\n", [0, 2]),
    ],
)
def test_a_record_iterator_follows_its_index(folder, index, labels):
    positions = (folder / "a.idx").read_text().split()[1::2]
    (folder / "a.idx").write_bytes(index.format(*positions).encode())
    assert [label for _, label in from_records("a.rec", path_imgidx="a.idx")] == labels


def test_a_record_iterator_takes_several_files(folder):
    write_records(folder / "b.rec", [flat(40)])
    assert [level for level, _ in from_records("b.rec;a.rec")] == [40, 10, 20, 30]
    with pytest.raises(mx.MXNetError, match="one file"):
        from_records("b.rec;a.rec", path_imgidx="a.idx")


@pytest.mark.parametrize(
    ("index", "cause"),
    [
        ("0\t0\n0\t12\n", "repeats the key 0"),
        ("0\t0\n1\t12\n10\t12", "cut short.*line 3"),
        ("0\t0\n1\t", "cut short.*line 2"),
        ("0,0\n", "commas"),
        ("key\tposition\n0\t0\n", "header"),
    ],
)
def test_an_index_that_would_give_a_wrong_record_is_refused(folder, index, cause):
    (folder / "a.idx").write_text(index)
    with pytest.raises(mx.MXNetError, match=cause):
        RecordFileDataset("a.rec")


def test_keys_that_are_text_keep_their_spaces(tmp_path):
    paths = tmp_path / "a.idx", tmp_path / "a.rec"
    with recordio.MXIndexedRecordIO(*paths, "w", str) as file:
        file.write_idx(" a 1", b"x")
    with recordio.MXIndexedRecordIO(*paths, "r", str) as file:
        assert file.read_idx(" a 1") == b"x"
        with pytest.raises(KeyError, match="has no key 'a'"):
            file.read_idx("a")
