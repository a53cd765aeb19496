"""Breaks each rule in queries/ once, and lists the breaks that no test notices.

usage: python -m benchmarks.mutate [RULE]...
"""

import os
import re
import subprocess
import sys
from dataclasses import replace

from nodetop.queries import catalog

# Rules with no condition to invert get a break of their own.
BREAKS = {
    "_free": ("< 0, 0", "< 0, 1"),
    "_words": ("lower(label)", "label"),
    "_is_counted": ("'running', ", ""),
    "_counted_groups": ("then user_groups", "then [null]"),
    "_rank": ("l.attached_rank", "9"),
    "_outcome_rank": (
        "'starts', 'unknown', 'waits', 'stuck', 'rejected'",
        "'rejected', 'stuck', 'waits', 'unknown', 'starts'",
    ),
    "_verdict_rank": ("'RUN NOW', 'NO ANSWER', 'QUEUE', 'LIMIT'", "'LIMIT', 'QUEUE', 'NO ANSWER', 'RUN NOW'"),
    "_identified": ("t.trust asc", "t.trust desc"),
    "node_health": ("    not c.is_schedulable", "    c.is_schedulable"),
    "_binds_work": ("and _within(l.queues", "or _within(l.queues"),
    "limit_holders": ("false", "true"),
    "_user_groups": ("list(group_name) as", "list(user_name) as"),
    "_scoped_limits": ("per_host or hosts", "hosts"),
}
# Otherwise the first of these that applies, outside joins and comments.
_GENERAL = [(r" >= ", " < "), (r" > ", " <= "), (r" <= ", " > "), (r" < ", " >= "), (r"where not ", "where ")]
_GENERAL += [
    (r" is not null", " is null"),
    (r" is null", " is not null"),
    (r"\bsum\(", "max("),
    (r" = ", " != "),
]
_FIT, _CAPACITY = "tests/queries/test_fit.py", "tests/queries/test_capacity.py"
_LIMITS, _HISTORY = "tests/analyze/test_limits.py", "tests/analyze/test_trend.py"
# The tests that should notice, by a rule's file or folder.
_TESTS = {
    "fit": [_FIT],
    "access.sql": [_FIT, _CAPACITY],
    "limits.sql": [_LIMITS, _FIT],
    "funnel.sql": [_CAPACITY, _LIMITS, "tests/analyze/test_dry_runs.py"],
    "history.sql": [_LIMITS, _HISTORY],
    "rules": [_CAPACITY],
}


def broken(statement: catalog.Statement) -> str:
    if statement.name in BREAKS:
        return statement.sql.replace(*BREAKS[statement.name], 1)
    lines = statement.sql.split("\n")
    for pattern, wrong in _GENERAL:
        for number, line in enumerate(lines):
            if not re.search(r"--|\bjoin\b|snapshot_id =", line) and re.search(pattern, line):
                return "\n".join(
                    [*lines[:number], re.sub(pattern, wrong, line, count=1), *lines[number + 1 :]]
                )
    return statement.sql


def pytest_configure() -> None:
    """This module is also the plugin that applies the break."""
    statement = catalog.statements()[os.environ["BROKEN_RULE"]]
    catalog.statements()[statement.name] = replace(statement, sql=broken(statement))


def main() -> None:
    rules = [
        s for s in catalog.statements().values() if s.kind != "table" and s.name in (sys.argv[1:] or [s.name])
    ]
    missed = []
    for rule in rules:
        assert broken(rule) != rule.sql, f"{rule.name} needs an entry in BREAKS"
        tests = next(paths for part, paths in _TESTS.items() if part in rule.path.parts)
        argv = [sys.executable, "-m", "pytest", "-qx", "--tb=no", "-p", "benchmarks.mutate", *tests]
        done = subprocess.run(
            argv, env=os.environ | {"BROKEN_RULE": rule.name}, capture_output=True, text=True, check=False
        )
        noticed = re.search(r"^FAILED (\S+)", done.stdout, re.MULTILINE)
        print(f"{rule.name:24} {noticed[1] if noticed else 'NOT NOTICED'}", flush=True)
        missed += [] if noticed else [rule.name]
    sys.exit(f"{len(missed)} of {len(rules)} breaks were not noticed" if missed else 0)


if __name__ == "__main__":
    main()
