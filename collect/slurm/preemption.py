"""Which running jobs give way to a job that may preempt them, and how."""

from datetime import datetime, timedelta

from nodetop.collect.record import Row
from nodetop.collect.slurm import sharing
from nodetop.collect.slurm.config import Config
from nodetop.collect.slurm.records import Fields, names, unsigned
from nodetop.collect.units import clock, count

_WORD = 0xFFFF


class Preemption:
    """PreemptMode and GraceTime come from a job's QOS under preempt/qos, and from its partition otherwise."""

    def __init__(self, config: Config, partitions: list[Fields], qos: list[Fields]) -> None:
        cluster = config.values.get("PreemptMode", "OFF")
        self._key = "qos" if config.preempts_by("qos") else "queue"
        self._forced = sharing.forced(partitions)
        self._exempt_above = unsigned(config.parameter("PreemptParameters", "min_exempt_priority"))
        waits = (
            count(config.values.get(name, "").partition(" ")[0]) for name in ("KillWait", "MessageTimeout")
        )
        self._retry = timedelta(seconds=min(sum(filter(None, waits)), 3600))
        self._is_youngest_first = (
            config.parameter("PreemptParameters", "youngest_first") is not None
            or config.parameter("SchedulerParameters", "preempt_youngest_first") is not None
        )
        settings: dict[str, tuple[str, int | None]] = {}
        self._priorities: dict[str, int | None] = {}
        if config.preempts_by("qos"):
            victims = {name for q in qos for name in names(q.get("Preempt"))}
            settings = {
                q["Name"]: (q.get("PreemptMode", "cluster"), clock(q.get("GraceTime")))
                for q in qos
                if q["Name"] in victims
            }
            self._priorities = {q["Name"]: count(q.get("Priority")) for q in qos}
        elif config.preempts_by("partition_prio"):
            settings = {
                p["PartitionName"]: (p.get("PreemptMode", cluster), count(p.get("GraceTime")))
                for p in partitions
            }
            self._priorities = {p["PartitionName"]: count(p.get("PriorityTier")) for p in partitions}
        self._has_grace = any(grace for _, grace in settings.values())
        self._columns: dict[str, Row] = {}
        for name, (mode, grace) in settings.items():
            words = set(names(mode.upper().replace("CLUSTER", cluster)))
            if words & {"REQUEUE", "CANCEL"}:
                self._columns[name] = {"is_preemptible": True, "grace_seconds": grace}
            elif "SUSPEND" in words:
                self._columns[name] = {"is_preemptible": True, "yields_only_cpus": True}

    def of(self, job: Row, exempt_until: datetime | None, now: datetime) -> Row:
        """The columns of `jobs` that say so."""
        is_exempt = self._exempt_above is not None and (job["priority"] or 0) > self._exempt_above
        if is_exempt or (exempt_until and exempt_until > now):
            return {}
        columns = self._columns.get(job[self._key], {})
        # By QOS, the job that suspends it goes in a spare row of CPUs, which only OverSubscribe=FORCE keeps.
        lacks_row = self._key == "qos" and "yields_only_cpus" in columns and job["queue"] not in self._forced
        if lacks_row or not columns:
            return {}
        return columns | {"victim_rank": self._rank(job) if self._has_grace else None}

    def _rank(self, job: Row) -> float:
        """Slurm sorts its victims by 16 bits of tier or QOS priority, and then 16 of their count of nodes."""
        if self._is_youngest_first:
            return -job["started_at"].timestamp() if job["started_at"] else 0
        priority, nodes = self._priorities[job[self._key]] or 0, job["node_count"] or 1
        return min(priority, _WORD) * (_WORD + 1) + min(nodes, _WORD)

    def contested_until(self, job: Row, now: datetime) -> datetime | None:
        """A job that has just started may have slipped into room that a waiting job had cleared for itself.

        That job preempts no more until then, so its waiting does not show that it cannot use the room.
        """
        until = job.get("is_preemptible") and job["started_at"] and job["started_at"] + self._retry
        return until if until and until > now - self._retry else None
