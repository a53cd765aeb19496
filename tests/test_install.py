"""The package, installed as users install it and run away from the checkout."""

import json
import subprocess
import sys

import pytest

from tests.support import ROOT

pytestmark = pytest.mark.install


def call(*argv, cwd):
    done = subprocess.run([str(word) for word in argv], cwd=cwd, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_a_wheel_and_a_git_url_both_run_the_demo(tmp_path):
    call("git", "clone", "--quiet", ROOT, "clone", cwd=tmp_path)
    call(sys.executable, "-m", "build", "--outdir", "dist", "clone", cwd=tmp_path)
    call(sys.executable, "-m", "venv", "env", cwd=tmp_path)
    pip = [tmp_path / "env/bin/pip", "--quiet", "--disable-pip-version-check"]
    nodetop = [tmp_path / "env/bin/nodetop", "--replay", "demo", "--json"]
    folders = ("collect", "queries", "analyze", "reports", "data")
    shipped = call("git", "ls-files", *folders, ":!*/.sqlfluff", cwd=tmp_path / "clone").split()

    for source in (next((tmp_path / "dist").glob("*.whl")), f"git+file://{tmp_path / 'clone'}"):
        call(*pip, "install", "-c", ROOT / "constraints.txt", source, cwd=tmp_path)
        [package] = (tmp_path / "env/lib").glob("python*/site-packages/nodetop")
        assert [name for name in shipped if not (package / name).is_file()] == []
        assert json.loads(call(*nodetop, cwd=tmp_path))["nodes"] == 60
        assert json.loads(call(*nodetop, "why", "-q", "open", cwd=tmp_path))["outcome"] == "starts"
        call(*nodetop, "trend", "--html", "trend.html", cwd=tmp_path)
        call(*pip, "uninstall", "-y", "nodetop-sql", cwd=tmp_path)
