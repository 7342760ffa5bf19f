"""The time of a step once it is warm, beside the peers, which must compute the same thing."""

from benchmarks.agreement import difference
from benchmarks.table import Table, figure, ratio


def _medians(session, name, entry):
    """Each contestant's best round. They take turns, to share any noise."""
    medians, reference = {}, None
    for turn in range(session.rounds):
        for contestant in list(medians) if turn else session.contestants:
            result = session.run(contestant, "speed", entry, seconds=session.seconds)
            if result is None:
                continue
            medians[contestant] = min(result["median"], medians.get(contestant, float("inf")))
            reference = reference or (contestant, result["fingerprint"])
            if fault := difference(result["fingerprint"], reference[1]):
                session.fail(f"{name} on {contestant} and on {reference[0]}: {fault}")
    return medians


def compare(session, title, entries):
    """Prints a table. Returns, by case, the fastest peer and its time over opgraft's."""
    entries, speedups = session.chosen(entries), {}
    able = {contestant for entry in entries.values() for contestant in entry.contestants}
    columns = [contestant for contestant in session.contestants if contestant in able]
    table = Table(f"{title}, ms a step", "Case", *columns, "Fastest peer / opgraft")
    for name, entry in entries.items():
        faults = len(session.faults)
        medians = _medians(session, name, entry)
        times = [figure(medians.get(contestant), 1e3) for contestant in columns]
        peer = min(medians.keys() - {"opgraft"}, key=medians.get, default=None)
        speedup = ratio(medians.get(peer), medians.get("opgraft"))
        is_void = len(session.faults) > faults
        table.add(f"`{name}`", *times, "void" if is_void else figure(speedup, unit="x"))
        if speedup and not is_void:
            speedups[name] = (peer, speedup)
    return speedups
