"""Stopping a thread at each place in opgraft in turn, which makes a race or a Ctrl-C repeatable.

A place is the entry of a function or the return from a built-in. Loops aside, that is where CPython
switches threads and runs signal handlers.
"""

import inspect
import os
import subprocess
import sys
import textwrap
import threading
from collections import Counter
from concurrent.futures import Future
from contextlib import contextmanager

import opgraft

DEADLINE = 120  # Seconds, against hangs.
_PACKAGE = os.path.dirname(opgraft.__file__) + os.sep


@contextmanager
def visiting(visit):
    """Call `visit` with each place that this thread comes to: a file, function, line and count."""
    visits = Counter()

    def hook(frame, event, _argument):
        code = frame.f_code
        # A generator is also entered to be closed, and Python drops what is raised then.
        is_entry = event == "call" and not code.co_flags & inspect.CO_GENERATOR
        if (is_entry or event == "c_return") and code.co_filename.startswith(_PACKAGE):
            line = code.co_filename.removeprefix(_PACKAGE), code.co_qualname, frame.f_lineno
            visits[line] += 1
            visit((*line, visits[line]))

    sys.setprofile(hook)
    try:
        yield
    finally:
        sys.setprofile(None)


def places(action, *files):
    """The first and the last visit of `action` to each place in files whose names start so."""
    visited = []
    with visiting(visited.append):
        action()
    lasts = {place[:3]: place[3] for place in visited}
    return [p for p in visited if p[0].startswith(files) and p[3] in (1, lasts[p[:3]])]


def at(place, event):
    """A scope in which `event()` happens when this thread comes to `place`."""
    return visiting(lambda here: here == place and event())


def started(function, *args):
    """The future result of a new thread, which cannot keep the process alive if it hangs."""
    future = Future()

    def run():
        try:
            future.set_result(function(*args))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


@contextmanager
def paused(place, action):
    """A scope during which another thread stands at `place` in `action`. It gives its future."""
    arrived, released = threading.Event(), threading.Event()

    def wait():
        arrived.set()
        released.wait()

    def run():
        with at(place, wait):
            return action()

    future = started(run)
    future.add_done_callback(lambda _: arrived.set())
    assert arrived.wait(DEADLINE)
    try:
        yield future
    finally:
        released.set()
    future.result(DEADLINE)


def in_child(program, *arguments, **settings):
    """A new Python process that runs `program` and can import the tests' modules."""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)} | settings
    command = [sys.executable, "-c", textwrap.dedent(program), *map(str, arguments)]
    return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)


def output_of(child):
    """What a child prints, which must succeed."""
    with child:
        try:
            printed = child.communicate(timeout=DEADLINE)[0]
        finally:
            child.kill()
    assert child.returncode == 0, printed
    return printed
