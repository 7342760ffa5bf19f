"""One run of the benchmarks: what was asked for, and what went wrong."""

import sys
from dataclasses import dataclass, field

from benchmarks import contestants


@dataclass
class Session:
    names: list  # A case is measured if its name contains one of these, or there are none.
    contestants: list
    rounds: int
    seconds: float  # Of warming up, and again of timing.
    tiny: bool
    faults: list = field(default_factory=list)

    def wants(self, name):
        return not self.names or any(part in name for part in self.names)

    def chosen(self, entries):
        return {
            name: entry.shrunk() if self.tiny else entry
            for name, entry in entries.items()
            if self.wants(name)
        }

    def fail(self, message):
        self.faults.append(message)
        print(message, file=sys.stderr)

    def run(self, contestant, probe, entry, variables=None, **arguments):
        """A probe's result; None if the contestant is left out or fails."""
        if contestant not in self.contestants or contestant not in entry.contestants:
            return None
        try:
            return contestants.run(contestant, probe, entry, variables, **arguments)
        except contestants.ProbeError as error:
            self.fail(f"{entry.function} of {entry.options} failed on {contestant}: {error}")
            return None

    def output(self, contestant, arguments, cache, may_fail=False):
        """As `run`, for any program, with its compiled code in the folder `cache`."""
        if contestant not in self.contestants:
            return None
        try:
            return contestants.output(contestant, arguments, {"OPGRAFT_CACHE_DIR": str(cache)})
        except contestants.ProbeError as error:
            if not may_fail:
                self.fail(f"{' '.join(map(str, arguments))} failed on {contestant}: {error}")
            return None

    def least(self, key, *probe, **arguments):
        """The least of one figure of a probe over all rounds, or None."""
        figures = []
        while len(figures) < self.rounds and (result := self.run(*probe, **arguments)):
            figures.append(result[key])
        return min(figures, default=None)
