import re
from html.parser import HTMLParser

from tests.shell.stores import capture, saved, tiny
from tests.support import run


class Outline(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.attributes, self.texts = [], [], []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.texts.append(data.strip())


def test_the_page_stands_alone_and_shows_values_and_gaps(tmp_path):
    assert run(*tiny(), "trend", "--step", "1h", "--html", tmp_path / "a.html").status == 0
    text = (tmp_path / "a.html").read_text()
    page = Outline(text)
    assert not [name for name, _ in page.attributes if name in ("src", "href")]
    assert set(re.findall(r"url\((.)", text)) == {"#"}
    assert "Mon 05 Jan 2026, 14:00\nusable: 12\nstranded: 0\nallocated: 20" in page.texts
    assert "Mon 05 Jan 2026, 12:00\nnot seen" in page.texts
    assert {"Time (UTC)", "CPUs", "Findings"} <= set(page.texts)
    assert "simulated" not in text


def test_a_name_stays_text(tmp_path):
    name = "<img/src/onerror>&amp;\"'"
    path = saved(tmp_path, capture("10:00", "BD..", queue=name))
    for flags, text in (([], name), (["-q", name], f"Capacity of tiny, partition {name}")):
        page = Outline(run("--replay", path, "trend", *flags, "--html", "-").stdout)
        assert "img" not in page.tags
        assert page.tags.count("script") == 1
        assert text in page.texts


def test_the_demo_is_labelled():
    texts = Outline(run("--replay", "demo", "trend", "--since", "1d", "--html", "-").stdout).texts
    assert "Capacity of lab (simulated)" in texts
    assert any(text.startswith("This history is simulated") for text in texts)
