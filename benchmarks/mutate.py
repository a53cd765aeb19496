"""Switches off branches of the rules, and lists those that no test notices.

A branch is an arm of a `case`, or a condition on a line that begins with `and` or `or`. The tests run once, with
every branch off that has not been noticed yet. A test that fails is run again on fewer of those, to find one for
which it fails alone. Two breaks can hide each other, so name a rule to try its branches apart from the rest.
"""

import argparse
import multiprocessing
import re
import signal
import sys
import tempfile
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import pytest

from nodetop.collect.store import schema
from nodetop.queries import catalog

# Each switches a branch off, and leaves valid SQL.
_BREAKS = [
    (r"\bwhen (?!')([^\n]*?) then\b", r"when false and (\1) then"),
    (r"\bwhen '([^']*)' then\b", r"when 'never' then"),
    (r"(?m)^( *)and (?!.*\b(?:and|or|as|case)\b)(.*[^(;,\n])(;?)$", r"\1and true\3"),
    (r"(?m)^( *)or (?!.*\b(?:and|or|as|case)\b)(.*[^(;,\n])(;?)$", r"\1or false\3"),
]
# The quickest come first, as a test that fails is run many times.
_TESTS = ["tests/queries", "tests/collect", "tests/analyze"]
_SECONDS_FOR_A_TEST = 300


class Break(NamedTuple):
    rule: str
    match: re.Match[str]
    wrong: str

    def __str__(self) -> str:
        return f"{self.rule:24} {self.match[0].strip()[:90]:90}"


def breaks(rule: catalog.Statement) -> list[Break]:
    """In the order of the text."""
    sql = re.sub(r"--.*", "", rule.sql)
    found = [
        Break(rule.name, match, match.expand(wrong))
        for pattern, wrong in _BREAKS
        for match in re.finditer(pattern, sql)
        # In `case value when ...`, only a quoted value can be switched off.
        if match[0].count("(") == match[0].count(")") and not re.fullmatch(r"when \d+ then", match[0])
    ]
    return sorted(found, key=lambda one: one.match.start())


def _apply(chosen: Sequence[Break]) -> None:
    texts: dict[str, str] = {}
    for rule, match, wrong in reversed(chosen):
        sql = texts.get(rule, match.string)
        texts[rule] = sql[: match.start()] + wrong + sql[match.end() :]
    rules = catalog.statements()
    rules.update({name: replace(rules[name], sql=sql) for name, sql in texts.items()})
    catalog.row_macros.cache_clear()
    catalog.all_reads.cache_clear()


def _passed(tests: Sequence[pytest.Item], chosen: Sequence[Break]) -> int:
    """How many tests pass before the first fails. A process of their own spares them any earlier results."""
    context = multiprocessing.get_context("fork")
    count = context.Value("i", 0)

    def run() -> None:
        _apply(chosen)
        for test, following in zip(tests, [*tests[1:], None], strict=True):
            signal.alarm(_SECONDS_FOR_A_TEST)
            test.ihook.pytest_runtest_protocol(item=test, nextitem=following)
            if test.session.testsfailed:
                return
            count.value += 1

    process = context.Process(target=run)
    process.start()
    process.join()
    return int(count.value)


def _culprit(test: pytest.Item, suspects: Sequence[Break]) -> Break:
    """The first with which the test fails, alone or beside those before it. It fails with them all."""
    return suspects[
        bisect_left(
            range(len(suspects) - 1), True, key=lambda last: not _passed([test], suspects[: last + 1])
        )
    ]


@dataclass
class Hunt:
    """A pytest plugin that takes over once the tests are collected."""

    unnoticed: list[Break]

    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        left = list(self.unnoticed)
        while left:
            left = self._pass(session.items, left)
        return True

    def _pass(self, tests: Sequence[pytest.Item], suspects: list[Break]) -> list[Break]:
        """Gives those that fail a test only beside others, and so need another pass."""
        later = []
        while suspects and (tests := tests[_passed(tests, suspects) :]):
            one = _culprit(tests[0], suspects)
            if _passed(tests[:1], [one]):
                if _passed(tests[:1], suspects):  # It failed only by chance, or after other tests.
                    tests = tests[1:]
                    continue
                later.append(one)
            elif one is suspects[0] and not _passed(tests[:1], []):
                print(f"{tests[0].nodeid} fails with no break, and is left out", flush=True)
                tests = tests[1:]
                continue
            else:
                self.unnoticed.remove(one)
                print(one, tests[0].nodeid, flush=True)
            suspects.remove(one)
        return sorted(later, key=self.unnoticed.index)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rules", nargs="*", help="only these rules")
    parser.add_argument("--tests", nargs="+", default=_TESTS)
    asked = parser.parse_args()
    rules = [
        s for s in catalog.statements().values() if s.kind != "table" and s.name in (asked.rules or [s.name])
    ]
    found = [one for rule in rules for one in breaks(rule)]
    schema.rules_version()  # It is cached, so a break does not make the fixtures' stores look outdated.
    hunt = Hunt(list(found))
    with tempfile.TemporaryDirectory() as scratch:
        options = ["-p", "no:terminal", f"--basetemp={scratch}/tests"]
        if status := pytest.main([*options, *asked.tests], plugins=[hunt]):
            sys.exit(f"pytest stopped with status {status}; run it alone on these tests to see why")
    for one in hunt.unnoticed:
        print(one, "NOT NOTICED")
    print(f"{len(found) - len(hunt.unnoticed)} of {len(found)} breaks were noticed")
    sys.exit(bool(hunt.unnoticed))


if __name__ == "__main__":
    main()
