"""Checks that need `SCIPY_ARRAY_API=1` before SciPy is imported, and so a process of their own."""

import sys
import traceback
import warnings


def run(checks):
    """Call each named check, and exit with a report of those that fail."""
    warnings.simplefilter("error")
    reports = []
    for name, check in checks:
        try:
            check()
        except Exception:
            reports.append(f"{name}\n{traceback.format_exc(-4)}")
    sys.exit("\n".join(reports) or None)
