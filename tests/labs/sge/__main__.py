"""The command line: `python3 -m tests.labs.sge VERB ...`."""

import sys

from tests.labs.common.cli import main
from tests.labs.sge.definition import LAB

if __name__ == "__main__":
    sys.exit(main(LAB))
