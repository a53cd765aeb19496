"""The limits of lsb.resources as rows, with the usage that blimits reports."""

import re
from collections.abc import Iterator
from math import ceil
from typing import Any

from nodetop.collect.lsf import coverage, limit_listings, resreq
from nodetop.collect.lsf.columns import number
from nodetop.collect.lsf.groups import Groups, bare
from nodetop.collect.lsf.limit_listings import Section, UsageLine
from nodetop.collect.lsf.nodes import Machine
from nodetop.collect.lsf.site import Site
from nodetop.collect.lsf.source import Source
from nodetop.collect.record import Row
from nodetop.collect.rows import Rows

_RESOURCES = {
    "SLOTS": "cpus",
    "SLOTS_PER_PROCESSOR": "cpus",
    "JOBS": "jobs",
    **{name.upper(): resource for name, resource in resreq.SIZES.items()},
    **dict.fromkeys(resreq.GPU_RESOURCES, "accelerators"),
}
_PER = {"USERS": "per_user", "QUEUES": "per_queue", "HOSTS": "per_host", "PROJECTS": "per_account"}
_INSTANCE = {"USERS": "user_name", "QUEUES": "queue", "HOSTS": "host", "PROJECTS": "account"}
_TRAITS = {"APPS": "app", "LIC_PROJECTS": "licence_project"}


def user_scope(words: list[str], groups: Groups) -> Row:
    """LSF's own groups keep their slash, which tells them from Unix groups of the same name."""
    lists: dict[str, list[str]] = {"users": [], "groups": [], "users_excluded": [], "groups_excluded": []}
    for word in words:
        group = groups.group_named(word)
        column = ("groups" if group or "/" in word else "users") + ("_excluded" if word[0] == "~" else "")
        lists[column].append(f"{group}/" if group else bare(word))
    found = groups.expand(words)
    # A group that cannot be read may hold anyone.
    if found.is_everyone or (found.unknown and groups.listed is None):
        inherited = found.excluded - groups.expand([word for word in words if word[0] == "~"]).excluded
        return {
            "users_excluded": lists["users_excluded"] + sorted(inherited),
            "groups_excluded": lists["groups_excluded"],
        }
    return {column: names or None for column, names in lists.items()}


def _plain_scope(column: str, words: list[str]) -> Row:
    names = [word for word in words if word[0] != "~"]
    excluded = [word[1:] for word in words if word[0] == "~"]
    return {column: None if "all" in names or not names else names, f"{column}_excluded": excluded}


def _host_scope(words: list[str], site: Site) -> Row:
    found = site.groups.expand([word.partition("@")[0] or word for word in words])
    if not site.host_names:
        return _plain_scope("hosts", words)
    # A group that cannot be read may hold any host.
    is_everywhere = found.is_everyone or found.unknown
    return {"hosts": None if is_everywhere else sorted(found.names), "hosts_excluded": sorted(found.excluded)}


def _scopes(section: Section, users: Groups, site: Site) -> Iterator[tuple[str, Row]]:
    """The section's scope, once for each application or licence project that it names."""
    consumers = section.consumers
    scope = {_PER[consumer]: True for consumer in _PER if consumer in section.each}
    scope |= user_scope(consumers.get("USERS", ["all"]), users) | _host_scope(
        consumers.get("HOSTS", ["all"]), site
    )
    scope |= _plain_scope("queues", consumers.get("QUEUES", [])) | _plain_scope(
        "accounts", consumers.get("PROJECTS", [])
    )
    consumer = next((consumer for consumer in _TRAITS if consumer in consumers), None)
    if consumer is None:
        yield "", scope
        return
    trait, named = _TRAITS[consumer], _plain_scope("names", consumers[consumer])
    excluded = [f"{trait}={name}" for name in named["names_excluded"]]
    for name in named["names"] or [""]:
        yield name, scope | {"traits": [f"{trait}={name}" if name else trait], "traits_excluded": excluded}


def per_processor(row: Row, slots: float, machines: dict[str, Machine]) -> list[Row]:
    """A limit of so many slots for each processor, as one row for each size of host."""
    row = row | {"per_host": True, "is_per_host_implied": not row.get("per_host")}
    sizes: dict[int | None, list[str]] = {}
    listed, excluded = row.get("hosts"), set(row.get("hosts_excluded") or ())
    for name in machines if listed is None else listed:
        if name not in excluded and name in machines:
            sizes.setdefault(machines[name].processors, []).append(name)
    if not sizes:
        return [row | {"percent": slots * 100}]
    return [
        row
        | {"limit_id": f"{row['limit_id']}:{processors}", "hosts": names, "hosts_excluded": []}
        | ({"amount": ceil(round(slots * processors, 6))} if processors else {"percent": slots * 100})
        for processors, names in sizes.items()
    ]


def _amount(keyword: str, text: str, site: Site) -> float | None:
    return resreq.amount(keyword.lower() if keyword.isupper() else keyword, text, site.reserve_unit)


def _limit_rows(row: Row, keyword: str, text: str, machines: dict[str, Machine], site: Site) -> list[Row]:
    if keyword == "SLOTS_PER_PROCESSOR" or text == "!":
        slots = 1 if text == "!" else number(text)
        return [row] if slots is None else per_processor(row, slots, machines)
    if text.endswith("%"):
        implied = {"per_host": True, "is_per_host_implied": not row.get("per_host")}
        return [row | implied | {"percent": number(text[:-1])}]
    return [row | {"amount": _amount(keyword, text, site)}]


def read(source: Source) -> tuple[list[Section] | None, list[UsageLine] | None]:
    no_usage: list[UsageLine] = []
    no_sections: list[Section] = []
    output = source.capture.by_question.get("limits")
    is_silent = bool(output and output.ok and not output.stdout.strip())
    sections_exist = bool(output and "Begin" in output.stdout)
    kinds = re.findall(r"(?m)^[ \t]*Begin +(\w+)", output.stdout) if output else []
    if unmodelled := coverage.SECTIONS.unmodelled(kinds):
        detail = f"lsb.resources has a section {unmodelled[0][:40]}, which nodetop does not model"
        source.rows.gap("limits", "absent", detail, prevents_start=True)
    usage = source.read(
        "limit_usage",
        "usage",
        limit_listings.parse_usage,
        nothing=no_usage,
        needed=sections_exist,
        decides=False,
    )
    # What a cluster with no limits prints is not documented, so silence counts only against some usage.
    decides = not is_silent or bool(usage)
    sections = source.read(
        "limits", "limits", limit_listings.parse_sections, nothing=no_sections, decides=decides
    )
    return sections, None if "limit_usage" in source.flawed and sections else usage


def _section_of(line: UsageLine, sections: dict[str, Section]) -> Section | None:
    if line.name in sections:
        return sections[line.name]
    alike = [section for name, section in sections.items() if name.startswith(line.name.rstrip("*"))]
    return alike[0] if len(alike) == 1 else None  # Without -w, a name is cut short.


def add(
    sections: list[Section],
    usage: list[UsageLine] | None,
    fallback: str,
    machines: dict[str, Machine],
    users: Groups,
    site: Site,
    rows: Rows,
) -> None:
    """`fallback` is the usage_source for when blimits gave no answer."""
    by_name: dict[str, Section] = {}
    for given in sections:
        by_name[given.name if given.name not in by_name else f"{given.name}:{len(by_name)}"] = given
    configured = dict(by_name)
    lines: dict[str, list[tuple[UsageLine, dict[str, list[str]] | None]]] = {}
    for line in usage or ():
        section = _section_of(line, configured)
        cells = line.split(section)
        if section is None and cells is None:
            rows.gap(
                "limits",
                "damaged",
                f"blimits: the line for {line.name} could not be read",
                prevents_start=True,
            )
            continue
        if section is None:
            if sections and rows.capture.origin == "live":
                detail = f"bresources does not list the limit {line.name}, which blimits shows"
                rows.gap("limits", "damaged", detail, prevents_start=True)
            # With no section, a line is all that is known of its limit: one pool, as printed.
            consumers = {consumer: words for consumer, words in (cells or {}).items() if words != ["-"]}
            section = Section(
                line.name, consumers, amounts={k: limit for k, (_, limit) in line.amounts.items()}
            )
            key = ":".join([line.name, *line.cells.split()])
            by_name.setdefault(key, section).amounts |= section.amounts
        else:
            key = section.name
        lines.setdefault(key, []).append((line, cells))
    for key, section in by_name.items():
        own = lines.get(key, [])
        # blimits leaves out a limit that no job touches, and the job list can vouch for that.
        is_unlisted = not own and fallback == "jobs" and not section.consumers.keys() & _TRAITS.keys()
        source = fallback if usage is None or is_unlisted else "reported"
        if any(cells is None for _, cells in own):
            rows.gap("usage", "damaged", f"blimits: a line for {section.name} could not be read")
            source = "hidden"
        for variant, scope in _scopes(section, users, site):
            for keyword, text in section.amounts.items():
                row = scope | {
                    "limit_id": ":".join(filter(None, ["limit", key, keyword, variant])),
                    "name": section.name,
                    "resource": _RESOURCES.get(keyword, keyword),
                    "measure": "running",
                    "usage_source": "hidden" if source == "jobs" and "traits" in scope else source,
                }
                for limit in _limit_rows(row, keyword, text, machines, site):
                    rows.add("limits", **limit)
                    if source == "reported":
                        _add_usage(
                            limit, keyword.removesuffix("_PER_PROCESSOR"), variant, section, own, site, rows
                        )


def _add_usage(
    limit: Row,
    column: str,
    variant: str,
    section: Section,
    lines: list[tuple[UsageLine, dict[str, list[str]] | None]],
    site: Site,
    rows: Rows,
) -> None:
    used: dict[tuple[tuple[str, Any], ...], float] = {}
    hosts = None if limit.get("hosts") is None else set(limit["hosts"])
    for line, cells in lines:
        amount = _amount(column, line.amounts.get(column, ("-", ""))[0], site)
        first = {consumer: words[0] for consumer, words in (cells or {}).items()}
        if amount is None or any(
            first.get(c, variant) != variant for c in section.each & _TRAITS.keys() if variant
        ):
            continue
        instance = {_INSTANCE[c]: bare(first.get(c, "-")) for c, flag in _PER.items() if limit.get(flag)}
        if "host" in instance:
            name = instance["host"].partition("@")[0]
            instance["host"] = site.groups.host_named(name) or name
            if hosts is not None and instance["host"] not in hosts:
                continue
        key = tuple(instance.items())
        used[key] = max(used.get(key, 0), amount)
    for key, amount in used.items():
        rows.add("reported_usage", limit_id=limit["limit_id"], used=amount, **dict(key))
