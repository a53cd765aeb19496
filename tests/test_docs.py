"""The manual's links lead somewhere, and the README shows what the program prints."""

import re
import shlex

import pytest

from tests.support import ROOT, run

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_shows_real_output():
    shown = re.findall(r"```console\n\$ nodetop (.*?)\n(.*?)```", PAGES[0].read_text(), re.DOTALL)
    assert shown
    for command, output in shown:
        assert " ".join(output.split()) in " ".join(run(*shlex.split(command)).stdout.split())


TASKS = [
    command
    for page in sorted((ROOT / "docs" / "tasks").glob("*.md"))
    for command in re.findall(r"\| `nodetop (.*)` \|", page.read_text())
]


@pytest.mark.parametrize("command", TASKS)
def test_each_task_runs_on_the_demo(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ran = run("--replay", "demo", *shlex.split(command))
    assert ran.status in (0, 1), ran.stderr
    assert ran.stdout.strip() or any(tmp_path.iterdir())
