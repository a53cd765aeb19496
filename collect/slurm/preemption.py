"""Which running jobs give way to a job that may preempt them, and how."""

from datetime import datetime, timedelta

from nodetop.collect.record import Row
from nodetop.collect.slurm import sharing
from nodetop.collect.slurm.config import Config
from nodetop.collect.slurm.records import Fields, names, unsigned
from nodetop.collect.units import clock, count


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
        settings: dict[str, tuple[str, int | None]] = {}
        if config.preempts_by("qos"):
            victims = {name for q in qos for name in names(q.get("Preempt"))}
            settings = {
                q["Name"]: (q.get("PreemptMode", "cluster"), clock(q.get("GraceTime")))
                for q in qos
                if q["Name"] in victims
            }
        elif config.preempts_by("partition_prio"):
            settings = {
                p["PartitionName"]: (p.get("PreemptMode", cluster), count(p.get("GraceTime")))
                for p in partitions
            }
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
        return {} if lacks_row else columns

    def contested_until(self, job: Row, now: datetime) -> datetime | None:
        """A job that has just started may have slipped into room that a waiting job had cleared for itself.

        That job preempts no more until then, so its waiting does not show that it cannot use the room.
        """
        until = job.get("is_preemptible") and job["started_at"] and job["started_at"] + self._retry
        return until if until and until > now - self._retry else None
