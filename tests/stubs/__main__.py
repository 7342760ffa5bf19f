import argparse
import sys

from stubs.files import stubs, written

parser = argparse.ArgumentParser("stubs", description="Writes the stubs of the operators.")
parser.add_argument("--check", action="store_true", help="only list those that are out of date")
is_check = parser.parse_args().check

wanted, present = stubs(), written()
stale = [path for path in sorted(wanted | present) if wanted.get(path) != present.get(path)]
if is_check and stale:
    sys.exit("\n".join(["These are out of date; run `make stubs`:", *map(str, stale)]))
for path in stale:
    if path in wanted:
        path.parent.mkdir(exist_ok=True)
        path.write_text(wanted[path], "utf-8", newline="\n")
    else:
        path.unlink()
