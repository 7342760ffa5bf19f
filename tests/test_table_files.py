"""CSV, LibSVM and word vectors as people save them: read whole, or refused with the cause."""

import numpy
import pytest

import opgraft as mx
from opgraft.contrib.text.embedding import CustomEmbedding


@pytest.fixture
def saved(tmp_path):
    def save(contents, name="table"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(contents if isinstance(contents, bytes) else contents.encode())
        return path

    return save


def examples(batches):
    pairs = [(batch.data[0].asnumpy(), batch.label[0].asnumpy()) for batch in batches]
    return tuple(numpy.concatenate(column).tolist() for column in zip(*pairs, strict=True))


def from_csv(path, **options):
    return examples(mx.io.CSVIter(data_csv=path, data_shape=(2,), batch_size=1, **options))


def from_libsvm(path, **options):
    return examples(mx.io.LibSVMIter(data_libsvm=path, data_shape=(3,), batch_size=1, **options))


@pytest.mark.parametrize("dtype", ["float32", "int32", "int64"])
@pytest.mark.parametrize(
    "text",
    [
        "10,-2\n3,4",
        "10,-2,\r\n3,4,, \r\n\r\n",
        "10,-2\r3,4\r",
        "\ufeff10,-2\n\ufeff3,4\n",
        " 10 , -2\n \n+3,\t4\n",
        '"10","-2"\n"3.0",4\n',
        "# x,y\n10,-2 # first, of two\n#\n3,4\n",
        "1.000e+01,-2.0\n3.,4E0\n",
    ],
)
def test_csv_as_people_save_it(saved, text, dtype):
    assert from_csv(saved(text), dtype=dtype)[0] == [[10, -2], [3, 4]]


def test_large_integers_in_a_csv_are_exact(saved):
    rows, _ = from_csv(saved(f"{2**53 + 1}.0,{2**63 - 1}\n"), dtype="int64")
    assert rows == [[2**53 + 1, 2**63 - 1]]


@pytest.mark.parametrize(
    ("line", "dtype", "cause"),
    [
        ("#N/A,4", "float32", "column 1 has '#N/A'"),
        ("3,#DIV/0!", "float32", "column 2 has '#DIV/0!'"),
        ("####,4", "float32", "column 1 has '####'"),
        (",4", "float32", "column 1 is empty"),
        ("3,,4", "float32", "column 2 is empty"),
        (",", "float32", "every cell is empty"),
        ("3,", "float32", "cut short"),
        ("3,4,5", "float32", "3 columns"),
        ("3;4", "float32", "semicolons"),
        ("3,5;4", "float32", "semicolons"),
        ("3\t4", "float32", "tabs"),
        ('"3,5"', "float32", "no cell is a number"),
        ('3,"4', "float32", "quotes"),
        ("width,height", "float32", "header"),
        ("3.5,4", "int32", "'3.5', which is no int32"),
        ("3,3000000000", "int32", "column 2"),
        ("3,1e999999999", "int64", "column 2"),
    ],
)
def test_a_csv_row_that_cannot_be_read_is_shown(saved, line, dtype, cause):
    path = saved(f"1,2\n\n{line}\n" + "5,6\n" * 3)
    with pytest.raises(mx.MXNetError, match=rf"table: .*{cause}.*line 3"):
        from_csv(path, dtype=dtype)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize(
    ("read", "text"), [(from_csv, "1,2\n"), (from_libsvm, "1 0:2\n"), (CustomEmbedding, "a 1 2\n")]
)
def test_utf_16_is_named(saved, read, text, encoding):
    with pytest.raises(mx.MXNetError, match="UTF-16"):
        read(saved(text.encode(encoding)))


@pytest.mark.parametrize("count", [1, 3])
def test_labels_must_be_as_many_as_rows(saved, count):
    cause = f"2 examples, but .*labels has {count} labels"
    with pytest.raises(mx.MXNetError, match=cause):
        from_csv(saved("1,2\n3,4\n"), label_csv=saved("1\n" * count, "labels"))
    labels = {"label_libsvm": saved("0 1:1\n" * count, "labels"), "label_shape": (2,)}
    with pytest.raises(mx.MXNetError, match=cause):
        from_libsvm(saved("1 0:1\n1 0:2\n"), num_parts=2, **labels)


def test_a_folder_gives_its_own_files_by_name(saved):
    second, first = saved("3,4", "parts/b"), saved("1,2", "parts/a")
    saved("", "parts/_SUCCESS"), saved(b"\0\1", "parts/.DS_Store"), saved("5,6", "parts/old/c")
    assert from_csv(first.parent)[0] == [[1, 2], [3, 4]]
    assert from_csv(f"{second};{first}")[0] == [[3, 4], [1, 2]]
    assert from_csv(saved("7,8", "a;b"))[0] == [[7, 8]]


@pytest.mark.parametrize(
    "text",
    [
        "1 0:5 2:3\n-1\n",
        "\ufeff+1\t2:3  0:5 \r\n\r\n-1.0",
        "#comment\n1 qid:7 0:5 2:3 # 1:9\n-1 qid:7\n",
        "1:0.5 0:5 2:3\n-1:2\n",
        "1, 0:5, 2:3\n-1,\n",
    ],
)
def test_libsvm_as_people_save_it(saved, text):
    assert from_libsvm(saved(text)) == ([[5, 0, 3], [0, 0, 0]], [1, -1])


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("1 0:5 2:", "cut short"),
        ("1 0:5 2", "cut short"),
        ("1 0:5 0:6", "column 0 twice"),
        ("1 3:1", "from 0 to 2"),
        ("1 0:x", "'x' is no number"),
        ("0:5 2:1", "label is missing"),
        ("#N/A 0:5", "#N/A"),
        ("label features", "header"),
    ],
)
def test_a_libsvm_line_that_cannot_be_read_is_shown(saved, line, cause):
    with pytest.raises(mx.MXNetError, match=f"{cause}.*line 2"):
        from_libsvm(saved(f"1 1:1\n{line}"))


def test_libsvm_labels_may_be_plain_numbers(saved):
    labels = saved("7\n8\n", "labels")
    assert from_libsvm(saved("0 0:1\n0 1:1\n"), label_libsvm=labels)[1] == [7, 8]


@pytest.mark.parametrize("encoding", ["utf8", "UTF-8"])
def test_word_vectors_lose_their_byte_order_mark_and_blank_lines(saved, encoding):
    found = CustomEmbedding(saved("\ufeffa 1 2 \r\n\r\n\xa0 3 4\r\n\r\n"), encoding=encoding)
    assert found.idx_to_token == ["<unk>", "a", "\xa0"]
    assert found.idx_to_vec.tolist() == [[0, 0], [1, 2], [3, 4]]


def test_joined_word_vectors_keep_no_header(saved):
    with pytest.warns(UserWarning, match="line [13] .* header"):
        found = CustomEmbedding(saved("1 2\na 1 2\n1 2\nb 3 4\n"))
    assert found.idx_to_token == ["<unk>", "a", "b"]


@pytest.mark.parametrize("line", ["b 3", "b", "b 3 4 5", "b 3 x"])
def test_a_word_vector_that_is_not_whole_is_shown(saved, line):
    with pytest.raises(AssertionError, match=f"line 2: '{line}'"):
        CustomEmbedding(saved(f"a 1 2\n{line}"))
