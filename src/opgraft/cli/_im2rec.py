"""List a folder of images, or pack listed images into records, as MXNet's im2rec.py does."""

from __future__ import annotations

import argparse
import glob
import itertools
import os
import random
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from opgraft import recordio
from opgraft._core.array import from_host
from opgraft._core.errors import ArgumentError
from opgraft._formats import pictures
from opgraft._formats.files import replacing
from opgraft._formats.lists import Listed, by_key, read_image_list
from opgraft._formats.text import printable
from opgraft._operators.classic.vision.resampling import LINEAR, resized

_SEED = 100  # MXNet's, so that the same folder is split in the same way.
_AT_ONCE = 256  # Images held in memory.


def describe(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("prefix", help="the start of the names of the .lst, .rec and .idx files")
    parser.add_argument("root", help="the folder of images")
    add = parser.add_argument_group("making lists").add_argument
    add("--list", action="store_true", help="write PREFIX.lst, and no records")
    add("--exts", nargs="+", default=[".jpeg", ".jpg", ".png"], help="the suffixes of images")
    add("--recursive", action="store_true", help="take each subfolder as a class")
    add("--no-shuffle", action="store_true", help="keep the order of the names")
    add("--chunks", type=int, default=1, help="the number of lists to split it into")
    add("--train-ratio", type=float, default=1.0, help="the share for PREFIX_train.lst")
    add("--test-ratio", type=float, default=0.0, help="the share for PREFIX_test.lst")
    add = parser.add_argument_group("making records, for each PREFIX*.lst").add_argument
    add("--pass-through", action="store_true", help="store the files as they are")
    add("--center-crop", action="store_true", help="keep the middle square")
    add("--resize", type=int, default=0, help="the length of the shorter side")
    add("--color", type=int, default=1, choices=[-1, 0, 1], help="as stored, grey, or colour")
    add("--encoding", default=".jpg", choices=[".jpg", ".png"])
    add("--quality", type=int, default=95, help="up to 100 for JPEG, or 9 for PNG's compression")
    add("--pack-label", action="store_true", help="store all of a line's labels, not the first")
    add("--num-thread", type=int, default=1, help="threads to encode with; the order is kept")


def carry_out(options: argparse.Namespace) -> int:
    if not os.path.isdir(options.root):
        raise ArgumentError(f"{options.root} is not a folder")
    if min(options.chunks, options.num_thread) < 1 or min(options.resize, options.quality) < 0:
        raise ArgumentError("--chunks, --num-thread, --resize and --quality must be positive")
    if options.list:
        _write_lists(options)
        return 0
    start = os.path.join(options.prefix, "") if os.path.isdir(options.prefix) else options.prefix
    # A folder of images often has the name of its list.
    patterns = (f"{glob.escape(each)}*.lst" for each in (options.prefix, start))
    lists = {path for pattern in patterns for path in glob.glob(pattern)}
    if not lists:
        raise ArgumentError(f"there is no {options.prefix}*.lst; make one with --list")
    return int(sum(_write_records(path, options) for path in sorted(lists)) > 0)


def _classes(root: str, suffixes: Sequence[str], is_recursive: bool) -> Iterator[list[str]]:
    """The images of each folder that has any, by their paths from `root`."""
    for folder, subfolders, files in os.walk(root, followlinks=True):
        subfolders[:] = sorted(subfolders) if is_recursive else []
        # macOS leaves `._a.jpg`, which is no image, beside `a.jpg` in archives.
        names = [n for n in sorted(files) if n.lower().endswith(tuple(suffixes)) and n[:2] != "._"]
        if names:
            yield [os.path.relpath(os.path.join(folder, name), root) for name in names]


def _write_lists(options: argparse.Namespace) -> None:
    train, test = options.train_ratio, options.test_ratio
    if min(train, test) < 0 or train + test > 1 + 1e-9:
        raise ArgumentError("--train-ratio, by default 1, and --test-ratio must sum to at most 1")
    lines: list[str] = []
    suffixes = [suffix.lower() for suffix in options.exts]
    for label, names in enumerate(_classes(options.root, suffixes, options.recursive)):
        if odd := [name for name in names if not name.isprintable()]:
            raise ArgumentError(f"a list cannot hold the name {odd[0]!r}; rename the file")
        if options.recursive:
            print(os.path.dirname(names[0]) or os.curdir, label)
        lines += [f"{key}\t{label:f}\t{name}\n" for key, name in enumerate(names, len(lines))]
    if not lines:
        raise ArgumentError(f"{options.root} has no images; for its subfolders, add --recursive")
    if not options.no_shuffle:
        random.Random(_SEED).shuffle(lines)
    size = -(len(lines) // -options.chunks)
    for number in range(options.chunks):
        stem = f"{options.prefix}_{number}" if options.chunks > 1 else options.prefix
        chunk = lines[number * size : (number + 1) * size]
        for suffix, part in _split(size, train, test).items():
            with replacing(f"{stem}{suffix}.lst") as file:
                file.write("".join(chunk[part]).encode())


def _split(count: int, train: float, test: float) -> dict[str, slice]:
    if train == 1:
        return {"": slice(None)}
    start = int(count * test)
    parts = {"_test": slice(start)} if test else {}
    if train + test >= 1:  # What rounding leaves over is trained on.
        return parts | {"_train": slice(start, None)}
    stop = start + int(count * train)
    return parts | {"_train": slice(start, stop), "_val": slice(stop, None)}


def _write_records(path: str, options: argparse.Namespace) -> int:
    """Pack the images of one list, and return how many had to be left out."""

    def attempt(entry: Listed) -> bytes | Exception:
        try:
            return _record(entry, options)
        except (ArgumentError, OSError) as error:
            return error

    entries, stem, written = read_image_list(path), path.removesuffix(".lst"), 0
    by_key(path, ((entry.key, entry) for entry in entries))  # It refuses contradicting lines.
    if not options.pack_label and any(len(entry.labels) > 1 for entry in entries):
        print(f"{path}: only first labels are stored; for all, add --pack-label", file=sys.stderr)
    with (
        recordio.MXIndexedRecordIO(f"{stem}.idx", f"{stem}.rec", "w") as records,
        ThreadPoolExecutor(options.num_thread) as threads,
    ):
        batches = (entries[start : start + _AT_ONCE] for start in range(0, len(entries), _AT_ONCE))
        results = itertools.chain.from_iterable(threads.map(attempt, each) for each in batches)
        for entry, result in zip(entries, results, strict=True):
            if isinstance(result, Exception):
                print(printable(f"left out {entry.name}: {result}"), file=sys.stderr)
            else:
                records.write_idx(entry.key, result)
                written += 1
        if entries and not written:  # Raising in here keeps any earlier records.
            raise ArgumentError(f"no image of {path} could be read from {options.root}")
    print(f"{stem}.rec: {written} of {len(entries)} images")
    return len(entries) - written


def _record(entry: Listed, options: argparse.Namespace) -> bytes:
    with open(os.path.join(options.root, entry.name), "rb") as file:
        contents = file.read()
    label = entry.labels if options.pack_label and len(entry.labels) > 1 else entry.labels[0]
    stored = contents if options.pass_through else _converted(contents, options)
    return recordio.pack((0, label, entry.key, 0), stored)


def _converted(contents: bytes, options: argparse.Namespace) -> bytes:
    pixels = pictures.decode(contents, pictures.channels_for(options.color), options.color >= 0)
    side = min(pixels.shape[:2])
    if options.center_crop:
        top, left = ((length - side) // 2 for length in pixels.shape[:2])
        pixels = pixels[top : top + side, left : left + side]
    if options.resize:
        height, width = (length * options.resize // side for length in pixels.shape[:2])
        pixels = resized(from_host(pixels), height, width, LINEAR).data
    if options.encoding == ".jpg":
        pixels = pixels[..., :3]  # A JPEG has no transparency.
    return pictures.encode(pixels, options.encoding, options.quality)
