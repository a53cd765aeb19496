"""What qsub refuses, or the scheduler never starts, whatever the queue and whoever asks."""

from nodetop.collect.request import Refusal
from nodetop.collect.sge import complexes
from nodetop.collect.sge.parallel import pes_named
from nodetop.collect.sge.site import Site
from nodetop.collect.sge.submission import Submission
from nodetop.collect.sge.translation import is_readable
from nodetop.collect.sge.values import is_pattern, matches_host, names, ranges

_INVALID = "INVALID_REQUEST"


def _of_queues(items: list[str], site: Site) -> list[Refusal]:
    """One unknown queue rejects a job that names good ones too."""
    unknown = [item for item in items if not site.queues_named(item)] if site.queues else []
    return [Refusal("UNKNOWN_QUEUE", f"there is no queue or queue instance {item}") for item in unknown]


def of(asked: Submission, site: Site) -> list[Refusal]:
    found = _of_queues(asked.queues, site)
    found += (refusal for item in asked.soft_queues for refusal in _of_queues([item], site))
    for entry in filter(None, map(site.complexes.find, asked.soft_resources)):
        if entry.consumable != "NO":
            found.append(Refusal(_INVALID, f"{entry.name} is a consumable, and cannot be a soft request"))
    for name, text in (asked.soft_resources | asked.resources).items():
        if fault := _resource_fault(name, text, site):
            found.append(Refusal(_INVALID if site.complexes.find(name) else "UNKNOWN_RESOURCE", fault))
    found += (Refusal(_INVALID, fault) for fault in _option_faults(asked, site))
    if asked.project and asked.project not in site.projects and "project" in site.listed:
        found.append(Refusal("ACCOUNT_NOT_ALLOWED", f"there is no project {asked.project}"))
    for entry in site.complexes.by_name.values():
        is_everywhere = entry.name in (*complexes.QUEUE_LIMITS, *site.shared)
        if entry.requestable == "FORCED" and is_everywhere and entry.name not in asked.resources:
            detail = f"every job must ask for {entry.name} (-l {entry.name}=)"
            found.append(Refusal(_INVALID, detail, asked.when_hopeless))
    if "-h" in asked.kept:
        found.append(Refusal("HELD", "it is held, and starts only once it is released", "waits"))
    if awaited := [job for job in names(asked.kept.get("-hold_jid")) if site.has_job(job)]:
        found.append(Refusal("HELD", f"it waits for job {', '.join(awaited[:5])}", "waits"))
    return found


def doubts(asked: Submission, site: Site) -> list[str]:
    """Options whose effect this snapshot cannot settle."""
    found = [f"-ar {asked.reservation}"] if asked.reservation else []
    if asked.project and asked.project not in site.projects_read:
        found.append(f"-P {asked.project}")
    if any(not job.isdigit() or "job" not in site.listed for job in names(asked.kept.get("-hold_jid"))):
        found.append("-hold_jid")
    if "-binding" in asked.kept and "m_mem_free" in site.complexes.by_name:
        found.append("-binding (Univa holds a job until those cores are free)")
    if asked.kept.get("-p", "0").lstrip("+0")[:1] not in ("", "-"):
        found.append("-p (only operators may raise a priority)")
    return found


def _resource_fault(name: str, text: str, site: Site) -> str | None:
    entry = site.complexes.find(name)
    if entry is None:
        return f"this cell has no resource named {name}" if site.complexes.is_listed else None
    if entry.requestable == "NO":
        return f"the resource {name} cannot be requested"
    if entry.name == "slots":
        return "slots are requested with -pe, not with -l"
    if not is_readable(entry, text):
        return f"{text!r} is not a value of {name}, whose type is {entry.type}"
    if entry.name == "hostname" and not is_pattern(text):
        hosts = (host for rows in site.instances.values() for host in rows)
        if "host" in site.listed and not any(matches_host(text, host) for host in hosts):
            return f"no queue has a host named {text}"
    return None


def _option_faults(asked: Submission, site: Site) -> list[str]:
    faults = []
    if asked.pe and "pe" in site.listed and not pes_named(site, asked.pe, []):
        faults.append(f"there is no parallel environment {asked.pe}")
    if asked.pe and any(part.start == 0 for part in ranges(asked.slots) or ()):
        faults.append("a parallel job needs at least one slot")
    if name := asked.kept.get("-N"):
        faults.append(
            f"the job name {name[:60]} may not be none, all or template, start with a digit, or hold any of / : @ \\ * ?"
        )
    if "-tc" in asked.kept and "-t" not in asked.kept:
        faults.append("-tc is only for arrays")
    if "-masterq" in asked.kept and not asked.pe:
        faults.append("-masterq is only for parallel jobs")
    tasks = ranges(asked.kept.get("-t", "1")) or []
    if any(part.start == 0 for part in tasks):
        faults.append("array tasks are numbered from 1")
    if site.max_array_tasks and sum(map(len, tasks)) > site.max_array_tasks:
        faults.append(f"an array may have {site.max_array_tasks} tasks at most (max_aj_tasks)")
    if asked.reservation and "reservation" in site.listed and not site.has_reservation(asked.reservation):
        faults.append(f"there is no advance reservation {asked.reservation}")
    return faults
