import math
from datetime import UTC, datetime

import pytest

from nodetop.collect.sge import calendars, qconf, values
from nodetop.collect.sge.listing import moment


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("4G", 4 * 2**30),
        ("4g", 4e9),
        ("1.000T", 2**40),
        ("0.000", 0),
        ("48:00:00", 172800),
        ("::90", 90),
        ("7:01:00:00", 608400),
        ("INFINITY", math.inf),
        ("TRUE", 1),
        ("2(gpu0 gpu1)", 2),
        ("1:30", None),
        ("nan", None),
        ("-NA-", None),
    ],
)
def test_numbers(text, expected):
    assert values.number(text) == expected


@pytest.mark.parametrize(
    ("expression", "fitting"),
    [
        ("a100", ["a100"]),
        ("*100", ["a100", "h100"]),
        ("a*|t4", ["a100", "t4"]),
        ("!(a100|t4)", ["h100"]),
        ("t4|*100&!h*", ["a100", "t4"]),
        ("[!a]100", ["h100"]),
        ("(a100", []),
        ("(" * 500 + "t4" + ")" * 500, []),
    ],
)
def test_wildcard_expressions(expression, fitting):
    assert [name for name in ("a100", "h100", "t4") if values.matches(expression, name)] == fitting


def test_overrides_hold_lists_and_assignments():
    text = "NONE,[@big=gpu=2,owner=TRUE], [n1=gpu=1]"
    assert qconf.overrides(text) == ("NONE", {"@big": "gpu=2,owner=TRUE", "n1": "gpu=1"})


def test_a_wrapped_quota_rule():
    text = (
        "{\n   name a\n   enabled TRUE\n"
        "   limit        name one users @chemists,!carol hosts {@healthy} to \\\n   slots=$num_proc*0.25\n}\n"
    )
    (rule,) = qconf.read_quota_sets(text)["a"]
    assert (rule.name, rule.amounts) == ("a/one", {"slots": "$num_proc*0.25"})
    assert rule.filters == {
        "users": qconf.Filter(["@chemists"], ["carol"]),
        "hosts": qconf.Filter(["@healthy"], [], is_each=True),
    }


@pytest.mark.parametrize("line", ["limt users a to slots=1", "limit users a", "limit users a to slots"])
def test_a_quota_rule_that_cannot_be_read_is_not_skipped(line):
    with pytest.raises(ValueError, match=r"quota set|rule 1"):
        qconf.read_quota_sets(f"{{\n name a\n {line}\n}}\n")


@pytest.mark.parametrize("text", ["1592928409", "1592928409331", "1592928409331000"])
def test_epoch_times_in_any_unit(text):
    assert moment(text) == datetime(2020, 6, 23, 16, 6, 49, tzinfo=UTC)


# 5 January 2026 is a Monday. The meanings are those of calendar_conf(5).
@pytest.mark.parametrize(
    ("year", "week", "is_open", "change"),
    [
        ("NONE", "mon-sun=off", False, None),
        ("NONE", "NONE", True, None),
        ("NONE", "mon-fri=6-20", False, (5, 20)),
        ("NONE", "mon-fri=20-6 sat-sun", True, (5, 20)),
        ("NONE", "12-18 mon=12-17=on", True, (5, 17)),
        ("NONE", "sat-mon=suspended", False, (6, 0)),
        ("5.1.2026=on", "mon-fri=6-20", True, (6, 6)),
        ("7.jan.2026-9.jan.2026=8-24", "NONE", True, (7, 8)),
    ],
)
def test_calendars(year, week, is_open, change):
    expected = datetime(2026, 1, *change, tzinfo=UTC) if change else None
    noon = datetime(2026, 1, 5, 12, tzinfo=UTC)
    assert calendars.next_change({"year": year, "week": week}, noon) == (is_open, expected)
