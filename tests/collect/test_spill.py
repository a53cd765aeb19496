"""What DuckDB spills is private, and does not outlive its run."""

import os
import signal
import stat
import subprocess
import sys
import time

import pytest

from nodetop.collect import spill
from tests.support import run

SORT = "select md5(range::text) as text from range(1000000) order by 1"
SQL = [sys.executable, "-m", "nodetop", "--replay", "demo", "sql"]


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setenv("NODETOP_MEMORY", "48MB")
    monkeypatch.setattr(spill, "_folders", {})
    return tmp_path


@pytest.fixture
def spilling(temporary):
    """A run that has spilled, and waits for its output to be read."""
    with subprocess.Popen([*SQL, SORT, "--format", "csv"], stdout=-1) as child:
        while not any(files for _, _, files in os.walk(temporary)):
            assert child.poll() is None
            time.sleep(0.02)
        yield child
        child.kill()


def test_it_is_private_safe_from_other_runs_and_gone_after_success(temporary, spilling):
    [folder] = temporary.iterdir()
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    spill.new_path()
    spill.remove()
    assert spilling.stdout.read().count(b"\n") == 1 + 1_000_000
    assert (spilling.wait(), list(temporary.iterdir())) == (0, [])


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_it_is_gone_after_a_signal_or_else_after_the_next_run(temporary, spilling, number):
    spilling.send_signal(number)
    spilling.communicate()
    assert any(temporary.iterdir()) == (number == signal.SIGKILL)
    spill.new_path()
    spill.remove()
    assert list(temporary.iterdir()) == []


def test_a_full_temporary_folder_is_named(temporary, monkeypatch):
    import duckdb

    connect = duckdb.connect
    monkeypatch.setattr(
        duckdb, "connect", lambda config: connect(config=config | {"max_temp_directory_size": "1MB"})
    )
    ran = run("--replay", "demo", "sql", f"select count(distinct text) from ({SORT})")
    spill.remove()
    assert (ran.status, f"the temporary folder {temporary} is full" in ran.stderr) == (2, True)
