"""The time of a training step on one and on two single-threaded ranks that share a batch.

    python benchmarks/ranks.py

The network is a hybridized 784-512-512-10 perceptron, trained by SGD with momentum. Each figure is
the least of several runs.
"""

import argparse
import os
import shutil
import subprocess
import sys
import sysconfig
import time

BATCHES = 128, 1024


def milliseconds(mx, store, batch, steps, runs=5):
    net = mx.gluon.nn.HybridSequential()
    net.add(*(mx.gluon.nn.Dense(512, "relu") for _ in range(2)), mx.gluon.nn.Dense(10))
    net.initialize(mx.init.Xavier())
    net.hybridize()
    options = {"learning_rate": 0.01, "momentum": 0.9}
    trainer = mx.gluon.Trainer(net.collect_params(), "sgd", options, kvstore=store)
    criterion, own = mx.gluon.loss.SoftmaxCrossEntropyLoss(), batch // store.num_workers
    x, y = mx.nd.random.normal(shape=(own, 784)), mx.nd.arange(own) % 10

    def run():
        start = time.perf_counter()
        for _ in range(steps):
            with mx.autograd.record():
                loss = criterion(net(x), y)
            loss.backward()
            trainer.step(batch)
        return (time.perf_counter() - start) / steps * 1e3

    run()
    return min(run() for _ in range(runs))


def measure(steps):
    import opgraft as mx

    store = mx.kv.create("dist_sync")
    mx.random.seed(store.rank)
    figures = [milliseconds(mx, store, batch, steps) for batch in BATCHES]
    if store.rank == 0:
        print(f"{store.num_workers:<6}", *(f"{figure:9.2f} ms" for figure in figures))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--steps", type=int, default=30, help="in each run")
    parser.add_argument("--as-rank", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.as_rank:
        measure(options.steps)
        return
    mpiexec = shutil.which("mpiexec", path=sysconfig.get_path("scripts")) or "mpiexec"
    environment = {**os.environ, "OPGRAFT_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    print("ranks ", *(f"{f'batch {batch}':>12}" for batch in BATCHES), flush=True)
    for count in "1", "2":
        command = [mpiexec, "-n", count, sys.executable, *sys.argv, "--as-rank"]
        subprocess.run(command, env=environment, check=True)


if __name__ == "__main__":
    main()
