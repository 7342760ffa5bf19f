"""Building libraries, and refusing those that cannot be loaded."""

import ctypes
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from native_support import EXAMPLES, ROOT, SOURCES, built

import opgraft as mx


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("OPGRAFT_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache" / "libraries"


def written(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    return path


def answering(directory, number, name="answer.cc"):
    """A source that compiles in no time."""
    written(directory / "number.h", f"#define NUMBER {number}\n")
    export = 'extern "C" __attribute__((visibility("default")))'
    return written(
        directory / name, f'#include "number.h"\n{export} int answer() {{ return NUMBER; }}'
    )


def answer(library):
    return ctypes.CDLL(library).answer()


def python(code, **environment):
    environment = {**os.environ, "PYTHONPATH": str(ROOT / "src"), **environment}
    return subprocess.run(
        [sys.executable, "-c", code], env=environment, capture_output=True, text=True, check=False
    )


def test_the_header_is_in_the_include_directory():
    assert Path(mx.library.include_dir(), "opgraft", "op.h").is_file()


def test_a_build_is_cached_by_content_wherever_the_source_is(tmp_path, cache):
    first = mx.library.build(answering(tmp_path / "one", 1))
    stamp = os.stat(first).st_mtime_ns
    assert mx.library.build([str(answering(tmp_path / "two words#", 1))]) == first
    assert os.stat(first).st_mtime_ns == stamp
    assert answer(first) == 1


def test_a_changed_header_or_flag_is_built_again(tmp_path, cache):
    assert answer(mx.library.build(answering(tmp_path, 1))) == 1
    source = answering(tmp_path, "FROM_FLAG")
    assert [answer(mx.library.build(source, flags=[f"-DFROM_FLAG={n}"])) for n in (2, 3)] == [2, 3]
    assert answer(mx.library.build(answering(tmp_path, 4))) == 4


def test_builds_at_the_same_time_agree(tmp_path, cache):
    source = answering(tmp_path, 5)
    with ThreadPoolExecutor(3) as pool:
        (library,) = set(pool.map(mx.library.build, [source] * 3))
    assert answer(library) == 5
    assert sorted(path.suffix for path in cache.iterdir()) == [".lock", ".so"]


def test_the_cache_drops_what_was_used_longest_ago(tmp_path, cache, monkeypatch):
    monkeypatch.setattr("opgraft._graft.native.ffi.build._KEPT", 2)
    libraries = [mx.library.build(answering(tmp_path, number)) for number in (1, 2, 1, 3)]
    assert [os.path.exists(library) for library in libraries] == [True, False, True, True]


def test_without_nvcc_a_cuda_source_is_built_as_cxx(monkeypatch):
    monkeypatch.setenv("NVCC", "")
    library = built(EXAMPLES / "relu.cu", flags=("-O0",))
    assert b".nv_fatbin" not in library.read_bytes()
    code = f"import opgraft as mx; mx.library.load({str(library)!r}, verbose=False)\n"
    assert (
        python(code + "print(mx.nd.my_relu(mx.nd.array([-1, 2])).asnumpy())").stdout == "[0. 2.]\n"
    )


def test_compiler_errors_are_shown_whole(tmp_path, cache):
    source = written(tmp_path / "bad.cc", "".join(f"int f{i} = absent{i};\n" for i in range(60)))
    with pytest.raises(mx.MXNetError, match=r"(?s)bad.cc:1:.*absent0.*bad.cc:19:.*absent18"):
        mx.library.build(source)
    assert not list(cache.glob("*.so"))


@pytest.mark.parametrize(
    ("sources", "error", "message"),
    [
        ([], ValueError, "no sources"),
        (["absent.cc"], ValueError, "no source file .*absent.cc"),
        ([__file__], ValueError, "must end in one of .cc"),
        ([3], TypeError, "sources must be paths"),
    ],
)
def test_bad_sources_are_named(sources, error, message):
    with pytest.raises(error, match=message):
        mx.library.build(sources)


def test_flags_in_one_string_are_refused(tmp_path):
    with pytest.raises(TypeError, match="list of strings"):
        mx.library.build(answering(tmp_path, 1), flags="-O1 -g")


def test_a_missing_compiler_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("CXX", str(tmp_path / "absent++"))
    with pytest.raises(NotImplementedError, match=r"cannot run the compiler .*absent\+\+"):
        mx.library.build(answering(tmp_path, 1))


def test_an_unusable_cache_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("OPGRAFT_CACHE_DIR", str(written(tmp_path / "file", "")))
    with pytest.raises(mx.MXNetError, match="set OPGRAFT_CACHE_DIR"):
        mx.library.build(answering(tmp_path, 1))


@pytest.mark.parametrize(
    ("version", "message"),
    [(2, "version 2 of opgraft's ABI"), (1, "does not export the functions")],
)
def test_a_library_of_another_abi_is_refused(version, message, tmp_path, cache):
    library = mx.library.build(answering(tmp_path, version), flags=["-Danswer=opgraft_abi_version"])
    with pytest.raises(ValueError, match=message):
        mx.library.load(library)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ("taken", "names are taken: dot"),
        ("twice", "names are taken: t_innocent"),
        ("no forward", r"t_guilty has no forward\(\)"),
        ("two kernels", "two kernels for one device"),
        ("stray", "mutates total, which is no input"),
        ("clash", "declares data twice"),
        ("reserved", "cannot have an input or attribute named 'out'"),
    ],
)
def test_a_mistaken_declaration_leaves_nothing_registered(mistake, message, tmp_path, monkeypatch):
    monkeypatch.setenv("MISTAKE", mistake)
    library = shutil.copy(built(SOURCES / "mistakes.cc", flags=("-O0",)), tmp_path)
    with pytest.raises(ValueError, match=message):
        mx.library.load(library)
    assert not hasattr(mx.nd, "t_innocent")


def test_without_tvm_ffi_the_error_says_what_to_install():
    library = built(SOURCES / "mistakes.cc", flags=("-O0",))
    code = "import sys; sys.modules['tvm_ffi'] = None; import opgraft as mx\n"
    assert "opgraft[native]" in python(code + f"mx.library.load({str(library)!r})").stderr
