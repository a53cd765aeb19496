"""Access lists: each counts only when enabled, its first match wins, and an empty one admits nobody."""

from dataclasses import dataclass
from typing import Any

from nodetop.collect.pbs import values
from nodetop.collect.pbs.records import Attributes
from nodetop.collect.pbs.site import Site, group_trait
from nodetop.collect.rows import Rows

_DETAIL_LENGTH = 160


@dataclass
class _List:
    allowed: list[str] | None  # None where a lone + admits whoever no entry names.
    denied: list[str]
    detail: str


def _is_on(attributes: Attributes, name: str) -> bool:
    return bool(values.boolean(attributes.get(name)))


def _entries(text: str | None) -> list[tuple[bool, str, str]]:
    """Whether each entry admits, its name and its host."""
    return [(entry[0] != "-", *entry.lstrip("+-").partition("@")[::2]) for entry in values.items(text)]


def _read(attributes: Attributes, name: str) -> _List:
    verdicts: dict[str, bool] = {}
    admits_others = False
    for admits, member, host in _entries(attributes.get(name)):
        if not member:
            admits_others = admits
        elif admits or host in ("", "*"):  # A refusal from one host leaves the others open.
            verdicts.setdefault(member, admits)
    last_admitted = max((place for place, admits in enumerate(verdicts.values()) if admits), default=0)
    ahead = list(verdicts.items())[: None if admits_others else last_admitted]
    text = attributes.get(name) or "(empty)"
    return _List(
        allowed=None if admits_others else [member for member, admits in verdicts.items() if admits],
        denied=[member for member, admits in ahead if not admits],
        detail=f"{name} = {text if len(text) <= _DETAIL_LENGTH else text[:_DETAIL_LENGTH] + '...'}",
    )


def _matches(pattern: str, host: str | None) -> bool:
    if pattern in ("", "*"):
        return True
    pattern, host = pattern.lower(), (host or "").lower()
    return host.endswith(pattern[1:]) if pattern[0] == "*" else host == pattern


def _host_doubt(attributes: Attributes, user: str | None, host: str | None, is_queue: bool) -> str | None:
    """The list that may turn this submit host away. A host has many names, so a mismatch proves nothing."""
    if is_queue and _is_on(attributes, "acl_host_enable"):
        entries = _entries(attributes.get("acl_hosts"))
        first = next((admits for admits, pattern, _ in entries if pattern and _matches(pattern, host)), None)
        if not (first or (first is None and host and (True, "", "") in entries)):
            return "acl_hosts"
    if _is_on(attributes, "acl_user_enable"):
        own = [
            (admits, pattern)
            for admits, member, pattern in _entries(attributes.get("acl_users"))
            if member == user
        ]
        if any(admits for admits, _ in own) and not next(
            (admits for admits, pattern in own if _matches(pattern, host)), False
        ):
            return "acl_users"
    return None


def _add_rule(rows: Rows, queue: str | None, effect: str, detail: str, **members: Any) -> None:
    rows.add("access_rules", queue=queue, effect=effect, outcome="rejected", detail=detail, **members)


def _require_own_group(rows: Rows, queue: str | None, groups: _List) -> None:
    """Torque looks at the job's group alone, so a secondary member must name it."""
    own = rows.capture.groups
    if (
        groups.allowed
        and own
        and own[0] not in groups.allowed
        and (usable := [g for g in own if g in groups.allowed])
    ):
        members = [
            row["user_name"]
            for row in rows.tables["user_groups"]
            if row["counts_for_limits"] and row["group_name"] in groups.allowed
        ]
        detail = f"{groups.detail} must hold the job's own group; add -W group_list={usable[0]}"
        _add_rule(
            rows,
            queue,
            "allow",
            detail,
            users=members,
            traits=[group_trait(group) for group in groups.allowed],
        )


def add_rules(
    rows: Rows, queue: str | None, attributes: Attributes, server: Attributes, site: Site, host: str | None
) -> None:
    """The lists of one queue or, with no queue, of the server."""
    lists = {
        column: _read(attributes, f"acl_{column}")
        for column in ("users", "groups")
        if _is_on(attributes, f"acl_{column[:-1]}_enable")
    }
    if len(lists) == 2 and _is_on(server | attributes, "acl_logic_or"):
        allowed = {column: found.allowed for column, found in lists.items()}
        if None not in allowed.values():
            _add_rule(rows, queue, "allow", " or ".join(found.detail for found in lists.values()), **allowed)
    else:
        for column, found in lists.items():
            if found.allowed is not None:
                _add_rule(rows, queue, "allow", found.detail, **{column: found.allowed})
            if found.denied:
                _add_rule(rows, queue, "deny", found.detail, **{column: found.denied})
        if site.is_torque and "groups" in lists and not _is_on(server | attributes, "acl_group_sloppy"):
            _require_own_group(rows, queue, lists["groups"])
    if kinds := values.items(attributes.get("disallowed_types")):
        _add_rule(rows, queue, "deny", f"disallowed_types = {','.join(kinds)}", traits=kinds)
    if name := _host_doubt(attributes, rows.capture.user, host, queue is not None):
        whence = (
            f"{host} is not seen to be one of them" if host else "this source does not say where it was taken"
        )
        detail = f"{name} of {queue or 'the server'} admits only some submit hosts, and {whence}"
        rows.gap("access", "hidden", detail, prevents_start=True, queue=queue)
