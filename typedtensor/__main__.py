"""`python -m typedtensor`."""

import sys

from typedtensor._cli import main

if __name__ == "__main__":
    sys.exit(main())
