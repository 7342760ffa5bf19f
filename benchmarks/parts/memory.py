"""Resident memory: its peak in a large training step, and its growth in a long loop."""

from benchmarks.catalogue import WORKLOADS
from benchmarks.table import Table, figure

MIB = 2**-20


def _peak(session, entry):
    entry = entry.changed(batch=10 * entry.options["batch"])
    title = f"Peak memory of `conv_train` at batch {entry.options['batch']}, MiB"
    table = Table(title, "Contestant", "Whole process", "Above that before the first step")
    for contestant in "opgraft", "torch":
        if result := session.run(contestant, "peak", entry):
            figures = result["peak"], result["peak"] - result["before"]
            table.add(contestant, *(figure(each, MIB) for each in figures))


def measure(session):
    entries = session.chosen(WORKLOADS)
    if "conv_train" in entries:
        _peak(session, entries["conv_train"])
    table = Table("Growth of opgraft's memory in a steady loop", "Case", "Steps", "Growth, MiB")
    for name, entry in entries.items():
        if result := session.run("opgraft", "growth", entry, seconds=3 * session.seconds):
            table.add(f"`{name}`", f"{result['steps']:,}", f"{result['growth'] * MIB:.2f}")
