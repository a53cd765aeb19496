"""Breaks one branch of a rule at a time, and lists the breaks that no test notices.

A branch is an arm of a `case`, or a condition on a line that begins with `and` or `or`.
"""

import argparse
import os
import random
import re
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import replace

from nodetop.queries import catalog

# Each switches a branch off, and leaves valid SQL.
_BREAKS = [
    (r"\bwhen (?!')([^\n]*?) then\b", r"when false and (\1) then"),
    (r"\bwhen '([^']*)' then\b", r"when 'never' then"),
    (r"(?m)^( *)and (?!.*\b(?:and|or|as|case)\b)(.*[^(;,\n])(;?)$", r"\1and true\3"),
    (r"(?m)^( *)or (?!.*\b(?:and|or|as|case)\b)(.*[^(;,\n])(;?)$", r"\1or false\3"),
]
_TESTS = ["tests/queries", "tests/analyze"]


def breaks(rule: catalog.Statement) -> Iterator[tuple[str, str]]:
    """Each branch's text, with the rule's SQL when it is switched off."""
    sql = re.sub(r"--.*", "", rule.sql)
    for pattern, wrong in _BREAKS:
        for match in re.finditer(pattern, sql):
            is_whole = match[0].count("(") == match[0].count(")")
            # In `case value when ...`, only a quoted value can be switched off.
            if is_whole and not re.fullmatch(r"when \d+ then", match[0]):
                yield match[0].strip(), sql[: match.start()] + match.expand(wrong) + sql[match.end() :]


def pytest_configure() -> None:
    """This module is also the plugin that applies the break."""
    name = os.environ["BROKEN_RULE"]
    catalog.statements()[name] = replace(catalog.statements()[name], sql=os.environ["BROKEN_SQL"])


def noticed_by(name: str, sql: str, tests: list[str]) -> str | None:
    argv = [sys.executable, "-m", "pytest", "-qx", "--tb=no", "-p", "benchmarks.mutate", *tests]
    environment = os.environ | {"BROKEN_RULE": name, "BROKEN_SQL": sql}
    done = subprocess.run(argv, env=environment, capture_output=True, text=True, check=False)
    failed = re.search(r"^FAILED (\S+)", done.stdout, re.MULTILINE)
    return failed[1] if failed else None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rules", nargs="*", help="only these rules")
    parser.add_argument("--sample", type=int, help="only this many breaks, drawn at random")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--tests", nargs="+", default=_TESTS)
    asked = parser.parse_args()
    rules = [
        s for s in catalog.statements().values() if s.kind != "table" and s.name in (asked.rules or [s.name])
    ]
    found = [(rule.name, *broken) for rule in rules for broken in breaks(rule)]
    chosen = random.Random(asked.seed).sample(found, min(asked.sample or len(found), len(found)))
    missed = 0
    for name, branch, sql in chosen:
        test = noticed_by(name, sql, asked.tests)
        missed += test is None
        print(f"{name:24} {branch[:70]:70} {test or 'NOT NOTICED'}", flush=True)
    print(
        f"{len(chosen) - missed} of {len(chosen)} breaks were noticed; the rules have {len(found)} branches"
    )
    sys.exit(bool(missed))


if __name__ == "__main__":
    main()
