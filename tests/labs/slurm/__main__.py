"""The command line: `python3 -m tests.labs.slurm VERB ...`."""

import sys

from tests.labs.common.cli import main
from tests.labs.slurm.definition import LAB

if __name__ == "__main__":
    sys.exit(main(LAB))
