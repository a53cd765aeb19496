"""The Grid Engine lab's parts."""

from tests.labs.common.definition import Definition
from tests.labs.sge.boot import add_up_options, boot
from tests.labs.sge.cluster import GridEngine
from tests.labs.sge.install import install
from tests.labs.sge.truth import submit

LAB = Definition(GridEngine, install, boot, submit, add_up_options)
