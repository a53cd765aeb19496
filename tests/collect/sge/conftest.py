from dataclasses import replace

import pytest

from nodetop.collect import snapshot_file
from nodetop.collect.parse import parse
from tests import support
from tests.support import FIXTURES

LAB = FIXTURES / "sge-8.1.9"


@pytest.fixture(scope="session")
def lab():
    return LAB


@pytest.fixture(scope="session")
def live():
    return snapshot_file.read(LAB / "snapshot.json.gz").capture


@pytest.fixture(scope="session")
def annex():
    return snapshot_file.read(LAB / "annex" / "ada.json.gz").capture


@pytest.fixture(scope="session")
def settings_of():
    return support.settings_of


@pytest.fixture(scope="session")
def cell(live, settings_of):
    """The settings that requests are read with."""
    return settings_of(live)


@pytest.fixture(scope="session")
def rows_of():
    """The tables that one saved file gives."""
    return lambda path: parse(snapshot_file.read(path, backend="sge").capture)


@pytest.fixture(scope="session")
def edited():
    """A capture with one output changed: a text replaced in it, or any of its fields."""

    def edit(capture, question, old=None, new=None, **fields):
        output = capture.by_question[question]
        if old is not None:
            assert old in output.stdout
            fields["stdout"] = output.stdout.replace(old, new)
        outputs = (replace(other, **fields) if other is output else other for other in capture.outputs)
        return replace(capture, outputs=tuple(outputs))

    return edit
