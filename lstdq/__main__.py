"""`python -m lstdq`."""

import sys

from lstdq.cli import main

if __name__ == "__main__":
    sys.exit(main())
