"""Single rules on a few rows each, and what every rule must keep to."""

import csv
import re

import pytest

from nodetop.analyze.verdicts import sentences
from nodetop.analyze.verdicts.judgement import Finding
from nodetop.queries import catalog
from tests.queries.rule import columns_of, run_rule
from tests.support import ROOT

RULES = [s for s in catalog.statements().values() if "rules" in s.path.parts and s.kind != "table"]
with (catalog.ROOT / "rules" / "findings.csv").open() as file:
    FINDINGS = list(csv.DictReader(file))


def test_a_rule_fits_on_a_page():
    assert {rule.name: lines for rule in RULES if (lines := len(rule.sql.splitlines())) > 66} == {}


def test_a_rule_that_may_be_skipped_declares_its_own_columns():
    for rule in (rule for rule in RULES if rule.tagged("only_if")):
        declared = ", ".join(
            "null::{1} as {0}".format(*column.split()) for column in rule.tagged("else")[0].split(",")
        )
        assert columns_of(rule, rule.query) == columns_of(rule, f"select {declared}"), rule.name


def test_each_named_finding_is_made_by_a_rule():
    text = "".join(rule.sql for rule in RULES)
    phrases = [row["finding"] for row in FINDINGS if " " in row["finding"]]
    source = "".join(path.read_text() for path in (ROOT / "analyze").rglob("*.py"))
    assert [phrase for phrase in phrases if f"'{phrase}'" not in text and f'"{phrase}"' not in source] == []


def test_each_sentence_can_be_written():
    words = {"queue_term": "partition", "account_term": "account"}
    for row in FINDINGS:
        finding = Finding(
            "X", sentence=row["sentence"] or None, subject="s", note="n", asked=1, used=2, capacity=3
        )
        assert "{" not in sentences.sentence(finding, words, "human")


def test_each_refusal_that_a_backend_makes_has_a_meaning():
    made = set()
    for path in (ROOT / "collect").rglob("*.py"):
        made.update(re.findall(r'(?:Refusal|refused)\(\s*"([A-Z_]+)"', path.read_text()))
    known = {row["finding"] for row in FINDINGS if row["step"] in ("submit", "deferred")}
    assert made - known == set()


LIMIT = {"measure": "running", "capacity": 10, "used": 0, "promised": 0, "unseen": 0, "counts_request": True}
LIMIT |= {"when_too_big": "rejected", "when_full": "waits", "may_not_bind": False}
CHECKS = [
    # The limit, what the job asks and is given, and the outcome.
    ({"used": 6}, 4, 4, None),
    ({"used": 7}, 4, 4, "waits"),
    ({}, 11, 11, "rejected"),
    ({}, 10, 12, "stuck"),
    ({"capacity": None}, 1, 1, "unknown"),
    ({"used": None}, 1, 1, "unknown"),
    ({"used": None, "used_at_most": 9}, 1, 1, None),
    ({"used": 6, "unseen": 1}, 4, 4, "unknown"),
    ({"measure": "job_min"}, 9, 10, "rejected"),
    ({"measure": "job_min"}, 10, 10, None),
    ({"measure": "job_min", "may_not_bind": True}, 9, 9, "unknown"),
    ({"measure": "job_floor"}, 0, 0, "rejected"),
    ({"may_not_bind": True}, 11, 11, "unknown"),
    ({"counts_request": False, "used": 9}, 50, 50, None),
    ({"counts_request": False, "used": 10}, 1, 1, "waits"),
    ({"counts_request": False, "used": None}, 1, 1, "unknown"),
    ({"measure": "budget_minutes", "used": 9, "promised": 5}, 4, 4, "waits"),
    ({"measure": "budget_minutes", "used": 9, "promised": 2}, 4, 4, "stuck"),
]


def test_limit_checks():
    keys = [{"snapshot_id": "s", "instance_id": number} for number in range(len(CHECKS))]
    rows = run_rule(
        "_limit_checks",
        _limit_room=[key | LIMIT | limit for key, (limit, *_) in zip(keys, CHECKS, strict=True)],
        _limit_amounts=[
            key
            | {
                "factor": 1,
                "factor_asked": 1,
                "already_counted": 0,
                "amount": {"asked": asked, "given": given},
            }
            for key, (_, asked, given, _) in zip(keys, CHECKS, strict=True)
        ],
    )
    assert {row["instance_id"]: row["outcome"] for row in rows} == dict(enumerate(case[3] for case in CHECKS))


@pytest.mark.parametrize(
    ("request_", "findings", "outcomes"),
    [
        ({}, [("hardware", "rejected", False)], ["rejected"]),
        ({}, [("hardware", "rejected", False), ("limits", "stuck", True)], ["stuck", "stuck"]),
        ({}, [("hardware", "rejected", True), ("limits", "waits", True)], ["rejected", "waits"]),
        (
            {"is_verified": True},
            [("limits", "stuck", False), ("room", "stuck", False)],
            ["rejected", "stuck"],
        ),
        ({"job_id": "7"}, [("access", "rejected", True), ("limits", "rejected", False)], ["stuck"]),
    ],
)
def test_what_a_finding_comes_to(request_, findings, outcomes):
    rows = run_rule(
        "_blockers",
        _requests=[{"row_id": 1, "via": [], "is_altered": False} | request_],
        _candidates=[{"candidate_id": 1, "row_id": 1}],
        _findings=[
            {"candidate_id": 1, "gate": gate, "code": "X", "outcome": outcome, "is_checked_first": first}
            for gate, outcome, first in findings
        ],
    )
    assert [row["outcome"] for row in sorted(rows, key=lambda row: row["gate"])] == outcomes
