"""Loads damaged copies of small files under a memory cap. Only a plain, quick error will do.

python tests/file_fuzzer.py COUNT [SEED]
"""

import gzip
import io
import json
import random
import signal
import struct
import sys
import tempfile
import traceback
import warnings
import zipfile
from collections import Counter
from pathlib import Path

import numpy
from recorded import model_file_cases

import opgraft as mx
from opgraft import gluon, nd, recordio
from opgraft._formats import lists, mnist
from opgraft._operators.table import OPERATORS

FILES = Path(__file__).parent / "files"
SPARE_MEMORY, MOST_SECONDS = 2**29, 3
NUMBERS = [0, 1, 2, 64, 65, 255, 2**16, 2**31 - 1, 2**31, 2**32 - 1, 2**40, 2**62, 2**63, -1, -2]
TEXTS = [
    *map(str, NUMBERS),
    *"None True () [] (0,) (2,3) (-1,) ((1,2),) 1e999 nan 0.5 x '' {} {1:2} 1j ... 9**9**9".split(),  # noqa: SIM905
    *"input(9) input(0) written(1) length(0,0) slice(0) range(10000000000) float32 object".split(),  # noqa: SIM905
    "(1000000000, 1000000000)",
    "array(range(10000000000), 'float64', (-1,))",
    "(" * 500,
    "-" * 5000 + "1",
    "",
    "\0",
]
JUNK = [None, True, 1.5, "", "null", [], {}, [[]], [[0, 0]], [[0, 9, 0]], {"a": "b"}, *NUMBERS]


def damaged_bytes(rng, whole):
    data = bytearray(whole)
    for _ in range(rng.choice([1, 1, 2, 4])):
        start = rng.randrange(len(data) + 1)
        width = rng.choice([2, 4, 8])
        match rng.randrange(6):
            case 0:
                del data[start:]
            case 1:
                del data[start : start + width]
            case 2:
                data[start:start] = data[rng.randrange(len(data) + 1) :][: 8 * width]
            case 3:
                data[start : start + 1] = rng.randbytes(1)
            case _:
                number = rng.choice(NUMBERS) % 256**width
                data[start : start + width] = number.to_bytes(width, rng.choice(["little", "big"]))
    return bytes(data)


def damaged_archive(rng, whole):
    """Half of the time with right checksums, so that the damage reaches the members' parsers."""
    if rng.randrange(2):
        return damaged_bytes(rng, whole)
    file, method = io.BytesIO(), rng.choice([zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
    with zipfile.ZipFile(io.BytesIO(whole)) as old, zipfile.ZipFile(file, "w", method) as new:
        chosen = rng.choice(old.namelist())
        for name in old.namelist():
            if name != chosen:
                new.writestr(name, old.read(name))
            elif rng.randrange(8):
                new.writestr(name, damaged_member(rng, old.read(name)))
    return file.getvalue()


def damaged_member(rng, whole):
    if rng.randrange(2):
        return damaged_bytes(rng, whole)
    if b'"states"' in whole:
        outline = json.loads(numpy.load(io.BytesIO(whole)).tobytes())
        return npy(numpy.frombuffer(damaged_json(rng, outline), "uint8"))
    shape, dtype = rng.choice([(), (0,), (2,), (4,), (3, 2)]), rng.choice("?bqQfD")
    return npy(numpy.full(shape, rng.choice(NUMBERS[:-3] + NUMBERS[-2:])).astype(dtype))


def npy(array):
    file = io.BytesIO()
    numpy.save(file, array)
    return file.getvalue()


def places(tree):
    for key, item in tree.items() if isinstance(tree, dict) else enumerate(tree):
        yield tree, key
        if isinstance(item, dict | list):
            yield from places(item)


def damaged_json(rng, tree):
    holder, key = rng.choice(list(places(tree)))
    if rng.randrange(5):
        holder[key] = rng.choice(TEXTS if isinstance(holder[key], str) else JUNK)
    else:
        del holder[key]
    return json.dumps(tree).encode()


def damaged_symbol(rng, whole):
    graph = json.loads(whole)
    match rng.randrange(4):
        case 0:
            return damaged_bytes(rng, whole)
        case 1:
            return damaged_json(rng, graph)
    node = rng.choice([node for node in graph["nodes"] if node["op"] != "null"])
    attrs = node.setdefault("attrs", {})
    if rng.randrange(2):  # Any operator at all, with nonsense for its own attributes.
        node["op"] = rng.choice(sorted(OPERATORS))
        node["inputs"] = [[0, 0, 0]] * rng.randrange(4)
        operator = OPERATORS[node["op"]]
        names = [name for name in operator.signature.parameters if name not in operator.converters]
        node["attrs"] = attrs = {name: "2" for name in names if rng.randrange(3)}
        graph["attrs"]["mxnet_version"][1] = rng.choice([800, 10901])
    attrs.update({name: rng.choice(TEXTS) for name in attrs if rng.randrange(2)})
    return json.dumps(graph).encode()


def samples(folder):
    """For each format: whole files, how to damage one, and how to load it."""

    def written(save):
        save(folder / "sample")
        return (folder / "sample").read_bytes()

    def write_records(path):
        with recordio.MXIndexedRecordIO(folder / "index", path, "w") as writer:
            for key, payload in enumerate([b"abc", struct.pack("<I", 0xCED7230A) * 2, b""]):
                writer.write_idx(key, recordio.pack((0, [1, 2], key, 0), payload))

    def read_records(path):
        with recordio.MXRecordIO(path, "r") as reader:
            for record in iter(reader.read, None):
                if len(record) >= 24 + 4 * int.from_bytes(record[:4], "little"):
                    recordio.unpack(record)

    def read_by_index(path):
        with recordio.MXIndexedRecordIO(path, folder / "records", "r") as reader:
            for key in reader.keys:
                reader.read_idx(key)

    def load_weights(path):
        before = [each.data().asnumpy().tobytes() for each in net.collect_params().values()]
        try:
            net.load_parameters(path, cast_dtype=True)
        except mx.MXNetError:
            after = [each.data().asnumpy().tobytes() for each in net.collect_params().values()]
            assert after == before, "a failed load changed the weights"
            raise

    net = gluon.nn.Dense(2, in_units=2)
    net.initialize()
    schedule = mx.lr_scheduler.FactorScheduler(2, 0.5)
    trainer = gluon.Trainer(net.collect_params(), "adam", {"lr_scheduler": schedule})
    with mx.autograd.record():
        net(nd.ones((1, 2))).backward()
    trainer.step(1)
    write_records(folder / "records")
    symbols = [path.read_bytes() for path in sorted(FILES.glob("*-symbol.json"))] * 20 + [
        json.dumps(case["symbol"]).encode()
        for release in model_file_cases.load().values()
        for case in release.values()
    ]
    digits = b"\0\0\x08\x03" + struct.pack(">3I", 2, 2, 3) + bytes(range(12))
    return {
        "binary": ([(FILES / "arrays.nd").read_bytes()], damaged_bytes, nd.load),
        "npy": ([npy(numpy.eye(3))], damaged_member, nd.load),
        "npz": ([(FILES / "arrays.npz").read_bytes()], damaged_archive, nd.load),
        "parameters": ([written(net.save_parameters)], damaged_bytes, load_weights),
        "states": ([written(trainer.save_states)], damaged_archive, trainer.load_states),
        "symbol": (symbols, damaged_symbol, mx.sym.load),
        "model": (symbols, damaged_symbol, lambda path: gluon.SymbolBlock.imports(path, [])),
        "records": ([(folder / "records").read_bytes()], damaged_bytes, read_records),
        "index": ([(folder / "index").read_bytes()], damaged_bytes, read_by_index),
        "image list": ([b"0\t1.5\t2\ta.jpg\n1\t3\tb\n"], damaged_bytes, lists.read_image_list),
        "MNIST": (
            [digits, gzip.compress(digits, mtime=0)],
            damaged_bytes,
            lambda path: mnist.read_idx(path, 3),
        ),
    }


class TooSlow(BaseException):
    """No loader can catch this and call it damage."""


def set_limits():
    import resource

    def give_up(*_):
        raise TooSlow

    in_use = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (in_use + SPARE_MEMORY, in_use + SPARE_MEMORY))
    signal.signal(signal.SIGVTALRM, give_up)


def is_starved(error):
    """Whether it was the cap that stopped an allocation, and not a check."""
    return error is not None and (
        "Unable to allocate" in str(error) or is_starved(error.__context__)
    )


def outcome(load, path):
    signal.setitimer(signal.ITIMER_VIRTUAL, MOST_SECONDS)
    try:
        load(path)
    except (Exception, TooSlow) as error:
        is_plain = isinstance(error, mx.MXNetError) and str(path.parent) in str(error)
        if is_plain and not is_starved(error):
            return "refused"
        line = traceback.extract_tb(error.__traceback__)[-1]
        return f"fault: {type(error).__name__} at {Path(line.filename).name}:{line.lineno}"
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    return "loaded"


def main(count, seed=0):
    warnings.simplefilter("ignore")
    outcomes = Counter()
    with tempfile.TemporaryDirectory() as folder:
        formats, path = samples(Path(folder)), Path(folder) / "damaged"
        set_limits()
        for case in range(seed, seed + count):
            rng = random.Random(case)
            name = rng.choice([*formats, "symbol", "symbol", "model"])
            wholes, damage, load = formats[name]
            path.write_bytes(damage(rng, rng.choice(wholes)))
            result = outcome(load, path)
            if result.startswith("fault") and not outcomes[name, result]:
                print(f"seed {case}, {name}: {result}", flush=True)
            outcomes[name, result] += 1
    for name in formats:
        print(f"{name}: {outcomes[name, 'loaded']} loaded, {outcomes[name, 'refused']} refused")
    faults = sum(n for (_, result), n in outcomes.items() if result.startswith("fault"))
    print(f"{count} files, {faults} faults")
    return int(faults > 0)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
