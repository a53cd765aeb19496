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
    shown = re.search(r"```console\n\$ nodetop (.*?)\n(.*?)```", PAGES[0].read_text(), re.DOTALL)
    assert " ".join(shown[2].split()) in " ".join(run(*shlex.split(shown[1])).stdout.split())
