"""Whether the user that `--as` names exists."""

from nodetop.analyze.analysis import Analysis
from nodetop.errors import UsageError, near

_USERS = """
select user_name from memberships
union select user_name from user_groups
union select user_name from jobs
union select unnest(users) from access_rules
union select captured_by from snapshots
"""
# Others' accounts are listed, and nobody can submit without one.
_IS_COMPLETE = """
select count(distinct user_name) > 1 and bool_and(is_required) and 'access' not in (select fact from gaps) as is_complete
from memberships
"""


def known_users(analysis: Analysis) -> list[str]:
    return sorted(row["user_name"] for row in analysis.rows(_USERS) if row["user_name"])


def check(analysis: Analysis, user: str) -> None:
    """Refuse a name that is certainly nobody's. Where the scheduler keeps no list of users, note it."""
    known = known_users(analysis)
    if user in known:
        return
    if analysis.rows(_IS_COMPLETE)[0]["is_complete"]:
        raise UsageError(f"{analysis.header['cluster']} has no user {user!r}; {near(user, known)}")
    analysis.notes.append(
        f"no listing names the user {user!r}, who is taken to have no jobs and no special access"
    )
