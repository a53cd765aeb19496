import pytest

from nodetop.collect.coverage import Coverage
from nodetop.collect.directives import scan
from nodetop.collect.lsf import bsub
from nodetop.collect.pbs import options as pbs
from nodetop.collect.sge import submission
from nodetop.collect.slurm import script as slurm
from nodetop.errors import UsageError

SYNTAXES = [slurm.SYNTAX, pbs.syntax(), submission.syntax(), bsub.SYNTAX]
every_syntax = pytest.mark.parametrize("syntax", SYNTAXES, ids=lambda syntax: syntax.scheduler)


@every_syntax
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_directive_has_its_words_and_its_line(syntax, newline):
    lines = ["#!/bin/sh", "", f"{syntax.prefix} -q 'a # b' # it's a comment", f"#{syntax.prefix} -q off"]
    script = scan(newline.join(lines), syntax)
    assert [(one.line, one.words) for one in script.directives] == [(3, ("-q", "a # b"))]
    assert not script.skipped


@every_syntax
def test_a_script_for_another_scheduler_is_refused(syntax):
    for other in {other.prefix for other in SYNTAXES} - {syntax.prefix}:
        with pytest.raises(UsageError, match=f"this cluster runs {syntax.scheduler}"):
            scan(f"#!/bin/sh\n{other} -q a\n", syntax)
        assert scan(f"{syntax.prefix} -q b\n{other} -q a\n", syntax).other_prefixes == {other}


@every_syntax
def test_an_unclosed_quote_is_refused_with_its_line(syntax):
    with pytest.raises(UsageError, match="line 2 "):
        scan(f"#!/bin/sh\n{syntax.prefix} -q 'a\n", syntax)


def test_the_lines_that_sbatch_skips_are_reported():
    script = scan("#!/bin/sh\n #SBATCH -N 2\n# SBATCH -n 3\n#SBATCH -t 5\ndate\n#SBATCH -c 4\n", slurm.SYNTAX)
    assert script.words == ["-t", "5"]
    assert [str(line) for line in script.skipped] == [
        "line 2, which is indented",
        "line 3, which does not begin with #SBATCH",
        "line 6, which is below the first command",
    ]


def test_grid_engine_reads_below_the_first_command():
    assert scan("date\n#$ -q a\n", submission.syntax()).words == ["-q", "a"]


def test_a_name_that_is_not_declared_is_not_modelled():
    table = Coverage(modelled="Mem", no_bearing="Mail*", not_modelled="MailHold", ignore_case=True)
    names = ["mem", "MailUser", "MailHold", "Novel"]
    assert (table.unmodelled(names), table.ignored(names)) == (("MailHold", "Novel"), ("MailUser",))
    assert [name in table for name in names] == [True, True, True, False]
    with pytest.raises(ValueError, match="both"):
        Coverage(modelled="a", no_bearing="a")
