"""Writes docs/schedulers/slurm-coverage.md from collect/slurm/coverage.py: `python -m tools.make_slurm_coverage`."""

from collections.abc import Iterable
from pathlib import Path

from nodetop.collect.coverage import Coverage
from nodetop.collect.slurm import coverage

PAGE = Path(__file__).parent.parent / "docs" / "schedulers" / "slurm-coverage.md"

_OPENING = """\
# Slurm's options, settings and fields

What nodetop makes of each name in Slurm 20.02 to 26.05. [slurm.md](slurm.md) says how the modelled ones are judged.

| treatment | effect on an answer |
|---|---|
| modelled | The rules take it into account. |
| no bearing | It cannot change where or whether a job starts. |
| not modelled | Where it is in force and touches the job, the answer names it, and a job that would start is `unknown`. |

A dry run that finds room now lifts that doubt, unless it is about a QOS or an MCS label, or about one of these:
{unseen}.

A name that is not listed is not modelled. `*` stands for any text.
`python -m tools.make_slurm_coverage` writes this page from `collect/slurm/coverage.py`, which the parsers read.
"""


def _code(names: Iterable[str], prefix: str = "") -> str:
    return ", ".join(f"`{prefix}{name}`" for name in sorted(names, key=str.lower))


def _table(heading: str, columns: tuple[str, str], rows: Iterable[tuple[str, str]]) -> str:
    lines = [f"| {left} | {right} |" for left, right in (columns, ("---", "---"), *rows) if right]
    return "\n".join([heading, "", *lines, ""])


def _treatments(title: str, table: Coverage, prefix: str = "") -> str:
    rows = [(treatment, _code(words.split(), prefix)) for treatment, words in table.declared.items()]
    return _table(f"## {title}", ("treatment", "names"), rows)


def _conditions() -> str:
    rows = [
        (f"`--{name}`", f"`{setting}` matches `{pattern}`".replace("|", "\\|"))
        for name, (setting, pattern) in coverage.ONLY_UNDER.items()
    ]
    rows.append((_code(coverage.ONLY_ACROSS_NODES, "--"), "the job can have several nodes"))
    return _table(
        "Some that are not modelled raise a doubt only where they act:", ("option", "only if"), rows
    )


def _releases() -> str:
    rows = [
        ("{}.{:02}".format(*version), _code((n for n, v in coverage.SINCE.items() if v == version), "--"))
        for version in sorted(set(coverage.SINCE.values()))
    ]
    return _table("An sbatch that is older than an option refuses it:", ("from", "options"), rows)


def _variables() -> str:
    treated = {variable: coverage.OPTIONS.treatment(name) for variable, name in coverage.VARIABLES.items()}
    rows = [
        (treatment, _code(variable for variable in treated if treated[variable] == treatment))
        for treatment in coverage.OPTIONS.declared
    ]
    return _table(
        "## Variables\n\nEach is treated as the option that it stands for.", ("treatment", "names"), rows
    )


def page() -> str:
    tables = {
        "slurm.conf": coverage.SETTINGS,
        **coverage.PARAMETERS,
        "Fields of a node": coverage.NODE_FIELDS,
        "States of a node": coverage.NODE_STATES,
        "Fields of a partition": coverage.PARTITION_FIELDS,
        "Fields of a QOS or an association": coverage.ACCOUNTING_FIELDS,
        "Flags of a QOS": coverage.QOS_FLAGS,
        "Fields of a reservation": coverage.RESERVATION_FIELDS,
        "Flags of a reservation": coverage.RESERVATION_FLAGS,
        "Fields of a licence": coverage.LICENSE_FIELDS,
    }
    options = [
        _treatments("sbatch's options", coverage.OPTIONS, "--"),
        _conditions(),
        _releases(),
        _variables(),
    ]
    return "\n".join(
        [
            _OPENING.format(unseen=_code(coverage.UNSEEN_BY_TEST, "--")),
            *options,
            *(_treatments(title, table) for title, table in tables.items()),
        ]
    )


if __name__ == "__main__":
    PAGE.write_text(page())
