"""Resource quota sets as limits, with their usage."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from nodetop.collect.rows import Rows
from nodetop.collect.sge import access, complexes
from nodetop.collect.sge.cell import Cell
from nodetop.collect.sge.listing import JobLine
from nodetop.collect.sge.qconf import Complex, Filter, QuotaRule
from nodetop.collect.sge.site import PARALLEL, Site, pe_trait
from nodetop.collect.sge.stocks import evaluate
from nodetop.collect.sge.values import is_pattern, matches, matches_host, number
from nodetop.collect.sge.work import Job, Share, Work
from nodetop.collect.units import LARGEST_SIZE

_DIMENSIONS = ("users", "projects", "pes", "queues", "hosts")
# One instance of a rule: its member in each dimension that is counted apart, and None in the others.
Key = tuple[str | None, ...]


@dataclass
class _Members:
    """A filter with its lists and wildcards expanded. `included` is None where it matches all."""

    included: set[str] | None = None
    excluded: set[str] = field(default_factory=set)
    is_each: bool = False

    def has(self, *spellings: str | None) -> bool:
        is_included = self.included is None or not self.included.isdisjoint(spellings)
        return is_included and self.excluded.isdisjoint(spellings)


@dataclass
class _Rule:
    written: QuotaRule
    scope: dict[str, _Members]  # Among users, a Unix group is @NAME.
    used: dict[str, dict[Key, float | None]] = field(default_factory=lambda: defaultdict(dict))

    def key(self, members: Iterable[str | None]) -> Key:
        pairs = zip(_DIMENSIONS, members, strict=True)
        return tuple(member if self.scope[name].is_each else None for name, member in pairs)


class _Quotas:
    def __init__(self, rows: Rows, cell: Cell, work: Work, site: Site) -> None:
        self.rows, self.cell, self.work, self.site = rows, cell, work, site
        # Grid Engine 8.1 has two faults with quotas. Univa's, known by m_mem_free, is taken to lack them.
        self.has_faults = "m_mem_free" not in cell.complexes.by_name
        owners = {job.line.owner for job in work.jobs} | {cell.capture.user, *cell.records["user"]}
        self.known: dict[str, Iterable[str]] = {
            "users": list(filter(None, owners)),
            "projects": site.projects,
            "pes": site.pes,
            "queues": cell.queues,
            "hosts": cell.machines,
        }

    def add_set(self, written: list[QuotaRule]) -> None:
        rules = [
            _Rule(rule, {name: self._members(rule, name, rule.filters.get(name)) for name in _DIMENSIONS})
            for rule in written
        ]
        counting = [rule for rule in rules if rule.written.is_enabled]
        for job in self.work.running:
            self._charge(counting, job)
        self._charge(list(filter(_is_impersonal, counting)), Job(JobLine(""), self.work.unlisted))
        for index, rule in enumerate(rules):
            self._take_reported(rule)
            self._note_first_host_fault(rule, rules[:index])
            if rule.scope["hosts"] == _Members() and any(
                _hides_by_host(other, rule) for other in rules[:index]
            ):
                # Which of two rules is the first to match is settled host by host only if both name hosts.
                rule.scope["hosts"] = _Members(set(self.cell.machines))
            for name, amount in rule.written.amounts.items():
                self._add_limits(rule, self.cell.complexes.find(name) or Complex(name, name, "INT"), amount)

    def _note_first_host_fault(self, rule: _Rule, earlier: list[_Rule]) -> None:
        entries = filter(None, map(self.cell.complexes.find, rule.written.amounts))
        scope = rule.scope
        if not (self.has_faults and rule.written.is_enabled and any(map(complexes.is_counted, entries))):
            return
        if scope["hosts"].is_each or not any(map(scope["pes"].has, self.site.pes)):
            return
        is_for_all = not earlier and all(
            scope[name].included is None and not scope[name].excluded
            for name in _DIMENSIONS
            if name != "queues"
        )
        queues = [queue for queue in self.site.queues if scope["queues"].has(queue)]
        for offer in (self.site.queues[queue] for queue in queues):
            offer.has_quota = True
            offer.has_quota_for_all |= is_for_all
            offer.shares_quota |= len(queues) > 1 and not scope["queues"].is_each

    def _members(self, rule: QuotaRule, dimension: str, written: Filter | None) -> _Members:
        if written is None:
            return _Members()
        # For projects and parallel environments, * leaves out the jobs that have none.
        is_all = not written.included or ("*" in written.included and dimension not in ("projects", "pes"))
        included = None if is_all else self._expand(rule, dimension, written.included)
        return _Members(included, self._expand(rule, dimension, written.excluded), written.is_each)

    def _expand(self, rule: QuotaRule, dimension: str, items: list[str]) -> set[str]:
        found: set[str] = set()
        for item in items:
            if item.startswith("@"):
                found |= self._expand_list(rule, dimension, item)
            elif is_pattern(item):
                fits = matches_host if dimension == "hosts" else matches
                found |= {name for name in self.known[dimension] if fits(item, name)}
            else:
                found.add(self.cell.spelling(item) if dimension == "hosts" else item)
        return found

    def _expand_list(self, rule: QuotaRule, dimension: str, item: str) -> set[str]:
        if dimension == "hosts":
            groups = [name for name in self.cell.records["host_group"] if matches(item, name)] or [item]
            members = [self.cell.members(group) for group in groups]
            found, is_read = {host for hosts in members for host in hosts or ()}, None not in members
        else:
            lists = [name for name in self.cell.records["access_list"] if matches(item[1:], name)]
            users, unix_groups, unread = access.people(self.cell, lists or [item[1:]])
            found, is_read = {*users, *(f"@{group}" for group in unix_groups)}, not unread
        if not is_read and not is_pattern(item):
            detail = f"quota rule {rule.name} names {item}, whose members this source does not show"
            self.rows.gap("limits", "absent", detail, prevents_start=rule.is_enabled)
        return found

    def _groups(self, line: JobLine) -> list[str]:
        capture = self.cell.capture
        if line.group or line.owner == capture.user:
            return [f"@{group}" for group in ([line.group] if line.group else capture.groups[:1])]
        return [f"@{group}" for group, users in capture.group_members.items() if line.owner in users]

    def _charge(self, rules: list[_Rule], job: Job) -> None:
        """Each share of a job counts against the first rule that matches it, and no other."""
        line, groups = job.line, self._groups(job.line)
        rules = [
            rule
            for rule in rules
            if rule.scope["users"].has(line.owner, *groups)
            and rule.scope["projects"].has(line.project)
            and rule.scope["pes"].has(line.pe)
        ]

        def first(share: Share) -> _Rule | None:
            queue = share.pair.queue if share.pair else None
            fitting = (r for r in rules if r.scope["queues"].has(queue) and r.scope["hosts"].has(share.host))
            return next(fitting, None)

        for name in {name for rule in rules for name in rule.written.amounts}:
            entry = self.cell.complexes.find(name)
            for share, amount in job.holdings(entry) if entry and complexes.is_counted(entry) else ():
                if entry and amount != 0 and (rule := first(share)):
                    queue = share.pair.queue if share.pair else None
                    key = rule.key((line.owner, line.project, line.pe, queue, share.host))
                    before = rule.used[entry.name].get(key, 0)
                    rule.used[entry.name][key] = None if before is None or amount is None else before + amount

    def _take_reported(self, rule: _Rule) -> None:
        """qquota knows each job's group, which qstat does not show; but it leaves out some rules."""
        for usage in self.cell.sources.usage or ():
            entry = self.cell.complexes.find(usage.resource)
            if usage.rule in (rule.written.name, rule.written.name[:18]) and entry and usage.used is not None:
                members = [usage.members.get(name) for name in _DIMENSIONS]
                key = rule.key([*members[:-1], self.cell.spelling(members[-1] or "")])
                used = rule.used[entry.name]
                used[key] = max(usage.used, used.get(key) or 0)

    def _is_usage_known(self, rule: _Rule, entry: Complex) -> bool:
        hidden_by = [rule.written.filters.get(name, Filter()).excluded for name in ("projects", "pes")]
        if self.cell.sources.usage is not None and not any(hidden_by):
            return True
        if None in rule.used[entry.name].values() or not self.cell.sources.qstat:
            return False
        for job in self.work.running:
            is_vague = {"projects": job.line.project is None, "pes": job.line.requests is None}
            if any(is_vague[name] and name in rule.written.filters for name in is_vague):
                return False
        users = rule.scope["users"]
        # Plain qstat shows the caller's jobs, which is all that a limit for each user needs.
        if users.is_each or users.included == {self.cell.capture.user} or _is_impersonal(rule):
            return True
        return self.work.is_whole and not any(name.startswith("@") for name in users.included or ())

    def _add_limits(self, rule: _Rule, entry: Complex, written: str) -> None:
        pes, hosts = rule.scope["pes"], rule.scope["hosts"]
        amounts: dict[float | None, set[str] | None] = {number(written): hosts.included}
        if "$" in written:
            amounts = {}
            for machine in self.cell.machines.values():
                if hosts.has(machine.name):
                    amount = evaluate(written, machine)
                    amounts[amount] = (amounts.get(amount) or set()) | {machine.name}
            amounts.pop(None, None)
        for pe in [pe for pe in self.site.pes if pes.has(pe)] if pes.is_each else [None]:
            for amount, included in amounts.items():
                scope = rule.scope | {"hosts": replace(hosts, included=included)}
                scope["pes"] = _Members({pe}) if pe else pes
                suffix = "".join(f"/{part}" for part in (pe, amount if "$" in written else None) if part)
                self._add_limit(replace(rule, scope=scope), entry, amount, suffix)

    def _add_limit(self, rule: _Rule, entry: Complex, amount: float | None, suffix: str) -> None:
        written = rule.written
        is_counted = complexes.is_counted(entry)
        if not is_counted and entry.name not in self.site.ceilings:
            self.site.ceilings.append(entry.name)
        limit_id = f"quota/{written.name}/{entry.name}{suffix}"
        row = self.rows.add(
            "limits",
            limit_id=limit_id,
            name=written.name,
            resource=self.cell.complexes.resource(entry) if is_counted else complexes.ceiling(entry),
            measure="running" if is_counted else "job",
            amount=None if amount is None else max(min(amount, LARGEST_SIZE), 0),
            **self._scope_columns(rule.scope),
            precedence_group=f"quota/{written.set_name}",
            rank=written.rank,
            is_enforced=written.is_enabled,
            usage_source="reported" if not is_counted or self._is_usage_known(rule, entry) else "hidden",
        )
        if self.has_faults and not is_counted and any(map(rule.scope["pes"].has, self.site.pes)):
            # For a parallel job the scheduler compares the request with zero, not with the rule's amount.
            fault = {
                "limit_id": f"{limit_id}/parallel",
                "name": f"{written.name} (parallel jobs)",
                "amount": 0,
            }
            self.rows.add("limits", **row | fault | {"traits": [PARALLEL, *row["traits"]]})
        for (user, project, pe, queue, host), used in rule.used[entry.name].items():
            is_here = (pe is None or rule.scope["pes"].has(pe)) and (
                not host or rule.scope["hosts"].has(host)
            )
            if used and is_here:
                members = {"user_name": user, "account": project, "queue": queue, "host": host}
                self.rows.add("reported_usage", limit_id=limit_id, used=used, **members)

    def _scope_columns(self, scope: dict[str, _Members]) -> dict[str, object]:
        columns: dict[str, object] = {}
        for dimension, column in (("projects", "account"), ("queues", "queue"), ("hosts", "host")):
            members = scope[dimension]
            columns[f"{column}s"] = None if members.included is None else sorted(members.included)
            columns[f"{column}s_excluded"] = sorted(members.excluded)
            columns[f"per_{column}"] = members.is_each
        users, pes = scope["users"], scope["pes"]
        for suffix, found in (("", users.included), ("_excluded", users.excluded)):
            if found is not None:
                groups = sorted(name[1:] for name in found if name.startswith("@"))
                people = sorted(name for name in found if not name.startswith("@"))
                columns[f"users{suffix}"] = people if people or not groups else None
                columns[f"groups{suffix}"] = groups or None
        columns["per_user"] = users.is_each
        if pes.included is not None and len(pes.included) == 1 and not pes.excluded:
            columns["traits"] = [pe_trait(pe) for pe in pes.included]
        else:
            columns["traits"] = [] if pes.included is None else [PARALLEL]
            columns["traits_excluded"] = [pe_trait(pe) for pe in self.site.pes if not pes.has(pe)]
        return columns


def _is_impersonal(rule: _Rule) -> bool:
    """Whether any job counts against it, whoever's it is."""
    return all(rule.scope[name] == _Members() for name in ("users", "projects", "pes"))


def _hides_by_host(earlier: _Rule, later: _Rule) -> bool:
    first, second = earlier.scope["queues"].included, later.scope["queues"].included
    return earlier.scope["hosts"] != _Members() and (first is None or second is None or bool(first & second))


def add(rows: Rows, cell: Cell, work: Work, site: Site) -> None:
    quotas = _Quotas(rows, cell, work, site)
    for rules in cell.sources.quota_sets.values():
        quotas.add_set(rules)
