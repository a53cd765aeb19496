"""What Slurm would print of the simulated site, made by editing the real recording's own listings."""

import re
from dataclasses import replace
from datetime import datetime, timedelta

from demo_workload import PHYSICS_CPUS, Job, Machine, Site

from nodetop.collect.record import Capture, Output, Row
from nodetop.collect.units import write_clock

_UIDS = {"ada": 61001, "bob": 61002, "cyd": 61003}
_COURSE = ("rs-01", "rs-02", "rs-03")
_UNREACHABLE = "slurm_load_node error: Unable to contact slurm controller (connect failure)\n"


def _stamp(moment: datetime) -> str:
    return moment.strftime("%Y-%m-%dT%H:%M:%S")


def _clock(span: timedelta) -> str:
    return write_clock(int(span.total_seconds()))


def _value(record: str, key: str) -> str:
    return re.findall(rf"\b{key}=(\S*)", record)[0]


def _with(record: str, **values: object) -> str:
    for key, value in values.items():
        record = re.sub(rf"\b{key}=\S*", f"{key}={value}", record)
    return record


def _records(text: str) -> list[str]:
    return text.strip("\n").split("\n\n")


def machines(recording: Capture) -> dict[str, Machine]:
    found = {}
    for record in _records(recording.by_question["nodes"].stdout):
        # Jobs are only given a node's first kind of GPU.
        gpus = re.match(r"gpu:(?:[^:,(]+:)?(\d+)(?=[(,]|$)", _value(record, "Gres"))
        sizes = (
            int(_value(record, "CPUEfctv")),
            int(_value(record, "RealMemory")),
            int(gpus[1]) if gpus else 0,
        )
        found[_value(record, "NodeName")] = Machine(*sizes, tuple(_value(record, "Partitions").split(",")))
    return found


def _tres(cpus: int, memory_mib: int, gpus: int) -> str:
    return f"cpu={cpus},mem={memory_mib}M" + f",gres/gpu={gpus}" * bool(gpus) if cpus else ""


def _node(site: Site, record: str, booted: datetime) -> str:
    name = _value(record, "NodeName")
    (cpus, memory, gpus), fault = site.held(name), site.out.get(name)
    state = "IDLE" if not cpus else "ALLOCATED" if cpus == site.machines[name].cpus else "MIXED"
    if fault:
        state = f"{state}+DRAIN" if fault.state == "DRAIN" else fault.state
    elif name in _COURSE and site.workshop and site.workshop[0] <= site.now:
        state += "+RESERVED"
    counts = iter([gpus])
    used = re.sub(r":\d+(\([^)]*\))?(?=,|$)", lambda _: f":{next(counts, 0)}", _value(record, "GresUsed"))
    times = dict.fromkeys(("BootTime", "SlurmdStartTime", "LastBusyTime"), _stamp(booted))
    record = _with(record, CPUAlloc=cpus, AllocMem=memory, State=state, GresUsed=used, **times)
    record = re.sub(r"\n   Reason=.*", "", _with(record, AllocTRES=_tres(cpus, memory, gpus)), flags=re.S)
    if fault:
        author = "slurm" if "NOT_RESPONDING" in fault.state else "root"
        record += f"\n   Reason={fault.reason} [{author}@{_stamp(fault.since)}]"
    return record


def _job(site: Site, job: Job) -> str:
    owner, gpus = f"{job.user}({_UIDS[job.user]})", f"gpu:{job.gpus}" * bool(job.gpus)
    start, end = (_stamp(job.started), _stamp(job.started + job.limit)) if job.started else ("Unknown",) * 2
    lines = [
        f"JobId={job.number} JobName={job.kind.name}",
        f"UserId={owner} GroupId={owner} MCS_label=N/A",
        f"Priority=1 Nice=0 Account={job.account} QOS=normal",
        f"JobState={'RUNNING' if job.node else 'PENDING'} Reason={job.reason} Dependency=(null)",
        f"TimeLimit={_clock(job.limit)} TimeMin=N/A",
        f"SubmitTime={_stamp(job.submitted)} EligibleTime={_stamp(job.submitted)}",
        f"StartTime={start} EndTime={end} Deadline=N/A",
        f"Partition={job.kind.queue} AllocNode:Sid=localhost:1",
        "ReqNodeList=(null) ExcNodeList=(null)",
        f"NodeList={job.node or ''}",
        f"NumNodes=1 NumCPUs={job.cpus} NumTasks=1 CPUs/Task={job.cpus} ReqB:S:C:T=0:0:*:*",
        f"TRES={_tres(job.cpus, job.memory_mib, job.gpus)},node=1",
        "Socks/Node=* NtasksPerN:B:S:C=0:0:*:* CoreSpec=*",
        f"  Nodes={job.node} CPU_IDs=0-{job.cpus - 1} Mem={job.memory_mib} GRES={gpus}" if job.node else "",
        f"MinCPUsNode={job.cpus} MinMemoryNode={job.memory_mib}M MinTmpDiskNode=0",
        "Features=(null) DelayBoot=00:00:00",
        "OverSubscribe=OK Contiguous=0 Licenses=(null) Network=(null)",
        f"TresPerNode=gres:{gpus}" if gpus else "",
    ]
    return "\n   ".join(filter(None, lines))


def _usage(site: Site, text: str) -> str:
    """Every counter at zero, but for the two that the simulated jobs run into."""
    text = re.sub(r"(?<=[N\d])\([\d.]+\)", "(0)", text)
    text = text.replace(
        f"GrpTRES=cpu={PHYSICS_CPUS}(0)", f"GrpTRES=cpu={PHYSICS_CPUS}({site.physics_cpus()})"
    )
    for user, uid in _UIDS.items():
        counted = rf"\g<1>{site.gpus_per_user}({site.gpus_of(user)})"
        text = re.sub(rf"( {uid}\n.*\n.*MaxTRESPU=.*gres/gpu=)6\(0\)", counted, text)
    return text


def _reservations(site: Site, text: str) -> str:
    if site.workshop is None:
        return "No reservations in the system\n"
    [record] = [record for record in _records(text) if record.startswith("ReservationName=workshop")]
    opens, closes = site.workshop
    times = {"StartTime": _stamp(opens), "EndTime": _stamp(closes), "Duration": _clock(closes - opens)}
    state = "ACTIVE" if opens <= site.now else "INACTIVE"
    sizes = {"Nodes": "rs-[01-03]", "NodeCnt": 3, "CoreCnt": 48, "TRES": "cpu=48"}
    return _with(record, ReservationName="tutorial", State=state, **times, **sizes) + "\n\n"


def _listing(site: Site, question: str, text: str) -> str:
    match question:
        case "nodes":
            booted = site.end.replace(microsecond=0) - timedelta(days=40)
            return "".join(_node(site, record, booted) + "\n\n" for record in _records(text))
        case "jobs":
            return "".join(_job(site, job) + "\n\n" for job in site.jobs) or "No jobs in the system\n"
        case "partitions":
            return "".join(
                (
                    _with(record, State="DOWN")
                    if _value(record, "PartitionName") in site.closed_queues
                    else record
                )
                + "\n\n"
                for record in _records(text)
            )
        case "qos":
            return text.replace("gres/gpu=6", f"gres/gpu={site.gpus_per_user}")
        case "usage":
            return _usage(site, text)
        case "reservations":
            return _reservations(site, text)
        case "licenses":
            return re.sub(r"Total=(\d+) Used=\d+ Free=\d+", r"Total=\1 Used=0 Free=\1", text)
        case _:
            return text


def outputs(site: Site, recording: Capture) -> tuple[Output, ...]:
    def answered(real: Output) -> Output:
        untimed = replace(real, started_at=None, duration_seconds=None)
        if not site.is_controller_up and real.argv[0] == "scontrol":
            return replace(untimed, exit_code=1, stdout="", stderr=_UNREACHABLE)
        return replace(untimed, stdout=_listing(site, real.question, real.stdout))

    return tuple(map(answered, recording.outputs))


def run(job: Job, ended: datetime, state: str, models: dict[str, str]) -> Row:
    """A row of `job_runs`, as accounting would give it."""
    return {
        "job_id": str(job.number),
        "user_name": job.user,
        "account": job.account,
        "queue": job.kind.queue,
        "node_count": 1,
        "cpus": job.cpus,
        "memory_bytes": job.memory_mib * 2**20,
        "accelerators": job.gpus,
        "accelerator_model": models.get(job.node or "") if job.gpus else None,
        "walltime_seconds": int(job.limit.total_seconds()),
        "submitted_at": job.requeued or job.submitted,
        "started_at": job.started,
        "ended_at": ended,
        "state": state,
        "source": "sacct",
    }
