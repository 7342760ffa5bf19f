"""The time and the peak memory of loading files of 100 MB and 1 GB, each in a process of its own.

    python benchmarks/loading.py
    python benchmarks/loading.py --megabytes 10 --folder /mnt/slow

The files have just been written, so they come from the system's cache. Memory is the growth of the
process's peak, as a multiple of the file's size. It needs Linux or macOS.
"""

import argparse
import multiprocessing
import resource
import sys
import tempfile
import time
from pathlib import Path

import opgraft as mx

WIDTH = 500  # A square float32 matrix of this width is 1 MB.
RSS_UNIT = 1 if sys.platform == "darwin" else 1024


def network(megabytes):
    net = mx.gluon.nn.HybridSequential()
    for _ in range(megabytes // 10):
        net.add(mx.gluon.nn.Dense(10 * WIDTH, in_units=WIDTH, use_bias=False))
    return net


def write(folder, megabytes):
    net = network(megabytes)
    net.initialize(mx.init.One())
    net.save_parameters(folder / "binary")
    mx.npx.savez(folder / "npz", **mx.nd.load(folder / "binary"))
    mx.npx.save(folder / "one.npy", mx.np.ones((megabytes, WIDTH, WIDTH)))


def measure(name, path, megabytes):
    load = network(megabytes).load_parameters if name == "load_parameters" else mx.nd.load
    before, start = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.perf_counter()
    load(path)
    seconds = time.perf_counter() - start
    growth = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) * RSS_UNIT
    print(
        f"{megabytes:5} MB  {name:16} {path.name:8} {seconds:6.2f} s  {growth / 1e6:6.0f} MB  "
        f"{growth / path.stat().st_size:.2f}x"
    )


def in_fresh_process(function, *args):
    process = multiprocessing.get_context("spawn").Process(target=function, args=args)
    process.start()
    process.join()
    if process.exitcode:
        sys.exit(f"{function.__name__} failed")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--megabytes", type=int, nargs="+", default=[100, 1000])
    parser.add_argument("--folder", help="where to write the files")
    options = parser.parse_args()
    for megabytes in options.megabytes:
        with tempfile.TemporaryDirectory(dir=options.folder) as name:
            folder = Path(name)
            in_fresh_process(write, folder, megabytes)
            for file in "binary", "npz", "one.npy":
                in_fresh_process(measure, "nd.load", folder / file, megabytes)
            in_fresh_process(measure, "load_parameters", folder / "binary", megabytes)


if __name__ == "__main__":
    main()
