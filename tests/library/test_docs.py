"""The manual's examples run, and it names the whole public surface."""

import dataclasses
import doctest
import re

import nodetop
from tests.standins import StandIns
from tests.support import ROOT

PAGE = (ROOT / "docs" / "library.md").read_text()


def test_the_live_example_runs(tmp_path, monkeypatch, capsys):
    slurm = StandIns(tmp_path, monkeypatch)
    [example] = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
    exec(example, {})
    assert "gpu RUN NOW True sbatch --partition=gpu " in capsys.readouterr().out
    assert slurm.take_dry_runs()


def test_the_demo_examples_give_what_they_show():
    examples = doctest.DocTestParser().get_doctest(PAGE, {}, "library.md", None, 0)
    failed, attempted = doctest.DocTestRunner().run(examples)
    assert failed == 0 and attempted == PAGE.count(">>> ")


def test_every_public_name_and_field_is_documented():
    words = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`\n]+)`", PAGE))))
    for name in set(nodetop.__all__) - {"__version__"}:
        exported = getattr(nodetop, name)
        members = {member for member in vars(exported) if not member.startswith("_")}
        fields = (
            {f.name for f in dataclasses.fields(exported)} if dataclasses.is_dataclass(exported) else set()
        )
        assert {name, *members, *fields} - words == set()
