"""`python -m opgraft`, the same as the `opgraft` command."""

import sys

from opgraft.cli import main

if __name__ == "__main__":
    sys.exit(main())
