"""`sacctmgr`: associations, QOS and users."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

from nodetop.collect.rows import Rows
from nodetop.collect.slurm import coverage, records
from nodetop.collect.slurm.config import Config
from nodetop.collect.slurm.records import Fields, names
from nodetop.collect.slurm.usage import Usage, group_limits, read_usage

NO_RESERVATION = "no reservation"
THRESHOLD_FLAG = "EnforceUsageThreshold"

_LEGACY_QOS = "Name|MaxWall|MaxTRESPU|MaxTRES|MaxJobsPU|MaxSubmitPU|Priority|Flags\n"


@dataclass
class Accounting:
    associations: list[Fields] = field(default_factory=list)
    qos: list[Fields] = field(default_factory=list)
    default_accounts: dict[str, str] = field(default_factory=dict)
    usage: Usage | None = None
    limit_factors: dict[str, float | None] = field(default_factory=dict)  # Empty if they were not listed.

    def qos_with(self, flag: str) -> list[str]:
        return [qos["Name"] for qos in self.qos if flag in names(qos.get("Flags"))]

    @cached_property
    def _children(self) -> dict[str, list[str]]:
        parents = dict(self.usage.parents) if self.usage else {}
        parents |= {
            a["Account"]: a["ParentName"] for a in self.associations if a.get("ParentName") and not a["User"]
        }
        children: dict[str, list[str]] = {}
        for account, parent in parents.items():
            children.setdefault(parent, []).append(account)
        return children

    @property
    def knows_tree(self) -> bool:
        return bool(self._children)

    def family(self, account: str) -> list[str]:
        """An account and all below it."""
        found, seen = [account], {account}
        for name in found:
            children = [child for child in self._children.get(name, ()) if child not in seen]
            seen.update(children)
            found += children
        return found


def _read_qos(text: str, is_legacy: bool) -> list[Fields]:
    return list(records.table(_LEGACY_QOS + text if is_legacy else text, "Name"))


def _read_own(text: str, user: str) -> list[Fields]:
    """One user's associations, printed without a header."""
    columns = ["Account", "Partition", "QOS", "Def QOS"]
    lines = [line.split("|") for line in text.splitlines() if "|" in line]
    return [
        {"User": user} | dict(zip(["Account", "QOS"] if len(cells) == 2 else columns, cells, strict=False))
        for cells in lines
    ]


def _limit_factors(rows: Rows, qos: list[Fields]) -> dict[str, float | None]:
    """sacctmgr refuses this column before 21.08, where no QOS has a factor."""
    output = rows.capture.by_question.get("limit_factors")
    if output and "Unknown field" in output.stderr:
        return {record["Name"]: None for record in qos}
    if output and not output.ok:
        rows.gap("other", "absent", f"{output.failure}; so a QOS's LimitFactor is not known")
    elif output:
        with suppress(ValueError):
            qos = list(records.table(output.stdout, "Name"))
    return {
        record["Name"]: records.decimal(record["LimitFactor"]) or None
        for record in qos
        if "LimitFactor" in record
    }


def _hidden_accounts(associations: list[Fields], usage: Usage | None) -> list[Fields]:
    """Under PrivateData=users in slurmdbd.conf, sacctmgr lists one user's rows and no account's.

    The controller still has the accounts' limits, unless slurm.conf hides usage too.
    """
    if not usage or not associations or len({association["User"] for association in associations}) > 1:
        return []
    listed = {association["Account"] for association in associations if not association["User"]}
    return [
        {"Account": account, "User": "", **group_limits(record)}
        for (account, user, _), record in usage.associations.items()
        if not user and account not in listed and associations[0]["User"]
    ]


def read_accounting(rows: Rows, config: Config) -> Accounting:
    if not config.has_accounting:
        return Accounting()
    capture, limits, access = rows.capture, config.enforces("limits"), config.enforces("associations")
    is_legacy = capture.origin == "legacy"
    usage = rows.read("usage", "usage", read_usage, absent="scontrol show assoc_mgr", decides=False)
    qos = rows.read(
        "qos", "limits", lambda t: _read_qos(t, is_legacy), absent="sacctmgr -P show qos", decides=limits
    )
    associations = rows.read(
        "associations",
        "access",
        lambda text: list(records.table(text, "Account")),
        absent="sacctmgr -P show assoc",
        decides=access,
    )
    own = rows.read("own_associations", "access", lambda t: _read_own(t, capture.user or ""), absent=None)
    users = rows.read("users", "access", lambda text: list(records.table(text, "User")), absent=None)
    cluster = config.values.get("ClusterName")
    accounting = Accounting(
        [a for a in associations or own or () if not cluster or a.get("Cluster", cluster) == cluster],
        qos or [],
        {user["User"]: user.get("Def Acct", "") for user in users or ()}
        | (usage.default_accounts if usage else {}),
        usage,
        _limit_factors(rows, qos or []),
    )
    _check_whole(rows, accounting, config)
    accounting.associations += _hidden_accounts(accounting.associations, usage)
    return accounting


def _check_whole(rows: Rows, accounting: Accounting, config: Config) -> None:
    """A listing that is missing, or ends early at a line break, may have held the limit that decides."""
    limits, usage = config.enforces("limits"), accounting.usage
    if rows.capture.origin == "legacy":
        detail = "nodetop 0.x recorded no account limits, usage, reservations or waiting jobs, which can hold a job"
        rows.gap("limits", "absent", detail)
        return
    listed = {(a["Account"], a["User"], a.get("Partition", "")) for a in accounting.associations}
    users = {user for _, user, _ in listed}
    if len(users) == 1 and "" not in users:
        if not usage or all(user for _, user, _ in usage.associations):
            rows.gap("limits", "hidden", "PrivateData hides the limits of accounts, which can hold a job")
    elif usage and not config.hides("users") and listed and usage.associations.keys() - listed:
        rows.gap(
            "limits",
            "damaged",
            "sacctmgr lists fewer associations than the controller",
            prevents_start=limits,
        )
    if usage and accounting.qos and usage.qos.keys() - {qos["Name"] for qos in accounting.qos}:
        rows.gap("limits", "damaged", "sacctmgr lists fewer QOS than the controller", prevents_start=limits)
    if limits and not (accounting.qos and any("GrpTRES" in a for a in accounting.associations)):
        rows.gap("limits", "absent", "the limits of accounts and QOS are not known", prevents_start=True)
    elif not accounting.knows_tree and any(
        not a["User"] and a.get("GrpTRES") for a in accounting.associations
    ):
        rows.gap(
            "limits",
            "absent",
            "the account tree is not known, so neither is whom its limits bind",
            prevents_start=limits,
        )


def _is_plain(qos: Fields) -> bool:
    """Whether nothing that is listed sets a QOS apart, so that it is there for something that is not."""
    unset = ("", "0", "00:00:00", "cluster", "1.000000")
    return all(text in unset for column, text in qos.items() if column != "Name")


def _unmodelled_flags(qos: Fields, accounting: Accounting) -> list[str]:
    flags = coverage.flags_of(qos.get("Flags"))
    lacks_shares = THRESHOLD_FLAG in flags and not accounting.usage
    return [*coverage.QOS_FLAGS.unmodelled(flags), *[THRESHOLD_FLAG] * lacks_shares]


def add_qos_rules(rows: Rows, accounting: Accounting, partitions: list[Fields]) -> None:
    deny = {"effect": "deny", "outcome": "rejected"}
    if reserved := accounting.qos_with("RequiresReservation"):
        detail = "Flags=RequiresReservation"
        rows.add("access_rules", for_trait=NO_RESERVATION, qos=reserved, detail=detail, **deny)
    attached = {partition.get("QoS") for partition in partitions}
    if relative := [name for name in accounting.qos_with("Relative") if name in attached]:
        rows.add("access_rules", qos=relative, detail="Flags=Relative on a partition's QOS", **deny)


def _default_qos(listed: str | None, allowed: Sequence[str] | None) -> str:
    """The controller drops a default that the association may not use, as when it was inherited."""
    if listed and (not allowed or listed in allowed):
        return listed
    return allowed[0] if allowed and len(allowed) == 1 else "normal"


def add_memberships(rows: Rows, accounting: Accounting, config: Config) -> None:
    for association in accounting.associations:
        if user := association["User"]:
            allowed = names(association["QOS"]) if "QOS" in association else None
            rows.add(
                "memberships",
                user_name=user,
                account=association["Account"],
                queue=association.get("Partition") or None,
                is_default=accounting.default_accounts.get(user) == association["Account"],
                qos=allowed if config.enforces("qos") else None,
                default_qos=_default_qos(association.get("Def QOS"), allowed),
                is_required=config.enforces("associations"),
            )
    for qos in accounting.qos:
        factor = records.decimal(qos.get("UsageFactor"))
        rows.add(
            "qos",
            qos=qos["Name"],
            rejects_over_limit="DenyOnLimit" in names(qos.get("Flags")),
            usage_factor=factor if "UsageFactorSafe" in names(qos.get("Flags")) else 1,
            is_free=factor == 0,
            limit_factor=accounting.limit_factors.get(qos["Name"]),
            has_unseen_factor=not accounting.limit_factors and qos["Name"] != "normal" and _is_plain(qos),
            overrides_queue="OverPartQOS" in names(qos.get("Flags")),
            unmodelled=[
                *_unmodelled_flags(qos, accounting),
                *coverage.in_force(coverage.ACCOUNTING_FIELDS, qos),
            ],
            preempts=names(qos.get("Preempt")) if config.preempts_by("qos") else [],
        )
