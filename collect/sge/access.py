"""Who may use a queue, host, project or parallel environment."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from nodetop.collect.rows import Rows
from nodetop.collect.sge import qconf
from nodetop.collect.sge.cell import Cell, Pair
from nodetop.collect.sge.site import BATCH, INTERACTIVE, PARALLEL, pe_trait
from nodetop.collect.sge.values import names

_USER_KEYS = {"user_lists": "allow", "xuser_lists": "deny", "acl": "allow", "xacl": "deny"}
_PROJECT_KEYS = {"projects": "allow", "xprojects": "deny"}


class People(NamedTuple):
    users: list[str]
    groups: list[str]
    unread: list[str]  # Access lists that the source lacks.


def unix_groups(lists: Iterable[qconf.Record]) -> set[str]:
    return {entry[1:] for record in lists for entry in names(record["entries"]) if entry.startswith("@")}


def people(cell: Cell, lists: Iterable[str]) -> People:
    """The members of these access lists."""
    capture = cell.capture
    found = People([], [], [])
    for name in lists:
        if name not in cell.records["access_list"]:
            found.unread.append(name)
            continue
        for entry in names(cell.records["access_list"][name]["entries"]):
            if not entry.startswith("@"):
                found.users.append(entry)
            elif entry[1:] in capture.groups[1:] and not _counts_all_groups(cell):
                # Only the primary group counts, so the caller must not match by this one.
                found.users.extend(set(capture.group_members.get(entry[1:], ())) - {capture.user or ""})
            else:
                found.groups.append(entry[1:])
    return People(sorted(set(found.users)), sorted(set(found.groups)), found.unread)


def _counts_all_groups(cell: Cell) -> bool:
    return "ENABLE_SUP_GRP_EVAL=TRUE" in cell.cluster.get("qmaster_params", "").upper().replace("=1", "=TRUE")


def add(rows: Rows, cell: Cell) -> None:
    for queue, by_host in cell.queues.items():
        pairs = list(by_host.values())
        record = cell.records["queue"].get(queue, {})
        for key in (*_USER_KEYS, *_PROJECT_KEYS):
            texts = {pair.host: pair.config.get(key, "") for pair in pairs}
            for text, hosts in _by_value(texts or {"": qconf.overrides(record.get(key, ""))[0]}):
                _add_list(rows, cell, queue, key, text, queue=queue, hosts=hosts)
        _add_job_kinds(rows, queue, pairs)
    for key in (*_USER_KEYS, *_PROJECT_KEYS):
        texts = {name: machine.config.get(key, "") for name, machine in cell.machines.items()}
        for text, hosts in _by_value(texts):
            _add_list(rows, cell, "the host", key, text, hosts=hosts)
        _add_list(rows, cell, "the global host", key, cell.everywhere.config.get(key, ""))
        _add_list(rows, cell, "the cluster", key, cell.cluster.get(key, ""), outcome="rejected")
        for name, record in cell.records["project"].items():
            _add_list(rows, cell, f"project {name}", key, record.get(key, ""), "rejected", for_account=name)
        for name, record in cell.records["pe"].items():
            owner = f"parallel environment {name}"
            _add_list(rows, cell, owner, key, record.get(key, ""), for_trait=pe_trait(name))
    _add_enforcement(rows, cell)
    _add_memberships(rows, cell)


def _by_value(texts: dict[str, str]) -> list[tuple[str, list[str] | None]]:
    """Each different value with its hosts, or with None if all hosts agree."""
    hosts: dict[str, list[str]] = {}
    for host, text in texts.items():
        hosts.setdefault(text, []).append(host)
    return [(text, found if len(hosts) > 1 else None) for text, found in hosts.items()]


def _add_list(
    rows: Rows, cell: Cell, owner: str, key: str, text: str, outcome: str = "stuck", **scope: Any
) -> None:
    listed = names(text)
    if not listed:
        return
    rule = {"outcome": outcome, "detail": f"{key} of {owner}: {', '.join(listed)}", **scope}
    if key in _PROJECT_KEYS:
        rows.add("access_rules", effect=_PROJECT_KEYS[key], accounts=listed, **rule)
        return
    users, groups, unread = people(cell, listed)
    if unread:
        detail = f"{key} of {owner} names {unread[0]}, and this source has no `qconf -su {unread[0]}`"
        rows.gap("access", "absent", detail, queue=scope.get("queue"), prevents_start=True)
    if not unread or _USER_KEYS[key] == "deny":
        is_about_users = users or not groups
        rule |= {"users": users if is_about_users else None, "groups": groups or None}
        rows.add("access_rules", effect=_USER_KEYS[key], **rule)


def _job_kinds(pair: Pair) -> str | None:
    """The traits of the jobs that an instance runs, with spaces between; None if nothing shows them."""
    if "qtype" in pair.config:
        kinds = [kind for kind in (BATCH, INTERACTIVE) if kind.upper() in pair.config["qtype"].upper()]
        return " ".join(kinds + [pe_trait(pe) for pe in names(pair.config.get("pe_list"))])
    letters = {"B": BATCH, "I": INTERACTIVE, "P": PARALLEL}
    shown = pair.listed.kinds
    return " ".join(kind for letter, kind in letters.items() if letter in shown) if shown else None


def _add_job_kinds(rows: Rows, queue: str, pairs: list[Pair]) -> None:
    kinds = {pair.host: found for pair in pairs if (found := _job_kinds(pair)) is not None}
    for text, hosts in _by_value(kinds):
        traits = text.split()
        words = [f"-pe {trait[3:]}" if "=" in trait else trait for trait in traits]
        detail = f"{queue} takes only these jobs: {', '.join(words) or 'none'}"
        rule = {"queue": queue, "hosts": hosts, "outcome": "stuck", "detail": detail}
        rows.add("access_rules", effect="allow", traits=traits, **rule)


def _add_enforcement(rows: Rows, cell: Cell) -> None:
    if cell.cluster.get("enforce_project", "").lower() == "true":
        detail = "enforce_project: every job needs a project (-P)"
        rows.add("access_rules", effect="deny", accounts=[""], outcome="rejected", detail=detail)
    # Other users' ids are not recorded, so for them only a dry run can tell.
    for key in ("min_uid", "min_gid"):
        if cell.cluster.get(key, "0") != "0":
            detail = f"{key} is {cell.cluster[key]}"
            rows.add("access_rules", effect="deny", users=["root"], outcome="rejected", detail=detail)
    if cell.cluster.get("enforce_user", "").lower() == "true" and "user" in cell.sources.names:
        detail = "enforce_user: only users in `qconf -suserl` may submit"
        users = cell.sources.names["user"]
        rows.add("access_rules", effect="allow", users=users, outcome="rejected", detail=detail)


def _add_memberships(rows: Rows, cell: Cell) -> None:
    """Default projects, and the projects that are worth trying for the caller."""
    defaults = {user: names(record["default_project"]) for user, record in cell.records["user"].items()}
    caller = cell.capture.user

    def is_on(lists: str) -> bool:
        users, groups, _ = people(cell, names(lists))
        return caller in users or not set(groups).isdisjoint(cell.capture.groups)

    for user, projects in defaults.items():
        for project in projects:
            rows.add("memberships", user_name=user, account=project, is_default=True, is_required=False)
    for project, record in cell.records["project"].items():
        is_allowed = (not names(record["acl"]) or is_on(record["acl"])) and not is_on(record["xacl"])
        if caller and is_allowed and project not in defaults.get(caller, ()):
            rows.add("memberships", user_name=caller, account=project, is_required=False)
