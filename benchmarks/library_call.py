"""The cost of one call of a small operator from a library that was built for MXNet.

    python benchmarks/library_call.py opgraft
    python benchmarks/library_call.py mxnet      # With MXNet 1.9's own interpreter.

The operator doubles 8 floats. Each figure is the least of several runs, and includes waiting for
the results.
"""

import argparse
import importlib
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from mxnet_libraries import built

CHAIN = 100  # How many more calls the longer of two graphs makes.


def microseconds(mx, function, calls, runs=7):
    def run():
        start = time.perf_counter()
        for _ in range(calls):
            function()
        mx.nd.waitall()
        return (time.perf_counter() - start) / calls * 1e6

    run()
    return min(run() for _ in range(runs))


def chain(mx, length):
    class Chain(mx.gluon.HybridBlock):
        def hybrid_forward(self, F, x):
            for _ in range(length):
                x = F.old_double(x)
            return x

    block = Chain()
    block.hybridize(static_alloc=True, static_shape=True)
    return block


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("framework", choices=["opgraft", "mxnet"])
    mx = importlib.import_module(parser.parse_args().framework)
    mx.library.load(built("operators.cc", optimization="-O2"), verbose=False)
    x, short, long = mx.nd.ones(8), chain(mx, 1), chain(mx, 1 + CHAIN)
    assert long(x).asnumpy().tolist() == [2.0 ** (1 + CHAIN)] * 8

    def train():
        with mx.autograd.record():
            y = mx.nd.old_double(x)
        y.backward()

    eager = microseconds(mx, lambda: mx.nd.old_double(x), 5000)
    block = microseconds(mx, lambda: short(x), 5000)
    further = (microseconds(mx, lambda: long(x), 200) - block) / CHAIN
    x.attach_grad()
    figures = {
        "eager": eager,
        "eager, with backward": microseconds(mx, train, 2000),
        "a hybridized block of one call": block,
        "each further call in that block": further,
    }
    print(mx.__name__, mx.__version__)
    for label, figure in figures.items():
        print(f"  {label:<32}{figure:8.1f} us")


if __name__ == "__main__":
    main()
