"""Reads bsub's flags and #BSUB lines."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from math import ceil

from nodetop.collect.backend import Settings
from nodetop.collect.command_line import CommandLine
from nodetop.collect.directives import Syntax, scan
from nodetop.collect.lsf import coverage, openlava, resreq, site, times, usage_limits
from nodetop.collect.lsf.resreq import ResReq
from nodetop.collect.lsf.site import Site
from nodetop.collect.request import Demand, Refusal, Request
from nodetop.collect.units import LARGEST_COUNT, MIB, count, size
from nodetop.errors import UsageError

Options = list[tuple[str, str | None]]
SYNTAX = Syntax("LSF", "#BSUB", r"#\s*BSUB\s+(?=-)", stops_at_first_command=False, allows_hash_in_word=True)


# Variables that give a flag its default. `read` takes them before the flags, as a shell would.
VARIABLES = {
    "LSB_DEFAULTQUEUE": "-q",
    "LSB_DEFAULTPROJECT": "-P",
    "LSB_DEFAULT_JOBGROUP": "-g",
    "LSB_DEFAULT_USERGROUP": "-G",
}
_INTERACTIVE = {"-I", "-Ip", "-Is", "-IS", "-ISp", "-ISs", "-IX"}
_SWITCHES = {*_INTERACTIVE, *"-ar -B -datachk -H -hl -K -N -Ne -r -rn -ti -tty -ul -x -XF -Zs".split()}
_DELAYS = {
    "-b": ("BEGIN_TIME", "-b keeps the job waiting until {}"),
    "-w": ("DEPENDENCY", "-w keeps the job waiting for {}, unless that holds already"),
}
_SHAPING = frozenset("-q -n -nnodes -W -M -R -P -m -gpu -U -x".split())
_WITH_VALUE = coverage.OPTIONS.names - _SWITCHES
_PLAIN_GPU_OPTIONS = ("num", "mode", "mps", "j_exclusive", "gmodel", "gmem")
_ARRAY = re.compile(r"\[([0-9:, -]+)\](?:%[0-9]+)?$")
_RANGE = re.compile(r"([0-9]{1,9})(?:-([0-9]{1,9})(?::([0-9]{1,9}))?)?")


def directives(script: str) -> list[str]:
    return scan(script, SYNTAX).words


def split(words: Sequence[str]) -> tuple[Options, list[str]]:
    """The options, and the command that follows them."""
    found: Options = []
    rest = list(reversed(words))
    while rest and rest[-1].startswith("-"):
        word = rest.pop()
        if word in _SWITCHES:
            found.append((word, None))
        elif word in _WITH_VALUE:
            if not rest:
                raise UsageError(f"bsub's {word} needs a value")
            found.append((word, rest.pop()))
        elif word[:2] in _WITH_VALUE and (word[:2] in ("-q", "-P", "-R", "-J") or word[2:3].isdigit()):
            found.append((word[:2], word[2:]))
        elif re.fullmatch(r"-[A-Za-z]\w{0,30}", word):  # Perhaps from a newer version.
            found.append((word, rest.pop() if rest and not rest[-1].startswith("-") else None))
        else:
            raise UsageError(f"bsub has no flag {word[:40]!r}")
    return found, rest[::-1]


def read_command(words: Sequence[str]) -> CommandLine:
    """Only a script on stdin has its directives read."""
    options, operands = split(words[1:])
    flags = tuple(words[1 : len(words) - len(operands)])
    is_interactive = not _INTERACTIVE.isdisjoint(dict(options))
    if redirected := re.fullmatch(r"< ?(.+)", " ".join(operands)):
        return CommandLine(words[0], flags, script=redirected[1], is_interactive=is_interactive)
    return CommandLine(words[0], flags, operands=tuple(operands), is_interactive=is_interactive)


def _requirement(options: Options) -> ResReq:
    found = []
    for text in (value or "" for flag, value in options if flag == "-R"):
        try:
            found.append(resreq.parse(text))
        except ValueError as error:
            raise UsageError(f"-R {text[:80]!r} is not a resource requirement: {error}") from None
    return reduce(ResReq.merged, found, ResReq())


def spanned(request: Request, span: str) -> Request:
    """A request for `tasks` slots, laid over hosts as a span section says."""
    slots = request.tasks or 1
    each = resreq.slots_per_host(span, slots)
    if each is None:
        is_free = span in ("", "hosts=-1")
        return request if is_free else request.doubting(f"span[{span}]")
    # LSF fills each host but the last, which is counted here as full too.
    return replace(
        request, nodes=-(-slots // each), tasks_per_node=each, tasks=slots if slots % each else None
    )


def reserving(request: Request, name: str, printed: str, method: str, where: Site) -> Request:
    """The request with one item of a rusage section. Raises ValueError for an amount that is none."""
    amount = resreq.amount(name, printed, where.reserve_unit)
    if amount is None or (name not in resreq.SIZES and amount > LARGEST_COUNT):
        raise ValueError(f"{name}={printed} is not an amount")
    method = method or where.method(name)
    if name == "mem":
        whole = int(amount) or None
        if method == "task":
            return replace(request, memory_per_cpu_bytes=whole)
        return replace(request, memory_per_node_bytes=whole)
    if name in resreq.GPU_RESOURCES:
        if method == "task":
            return replace(request, accelerators_per_task=ceil(amount))
        return replace(request, accelerators_per_node=ceil(amount))
    resource = resreq.SIZES.get(name, name)
    if method == "task":
        demand = Demand(resource, per_task=amount * (request.cpus_per_task or 1))
    else:
        demand = Demand(resource, per_job=amount) if method == "job" else Demand(resource, per_node=amount)
    return replace(request, demands=(*request.demands, demand))


def _with_gpus(request: Request, text: str) -> Request:
    options = dict(item.partition("=")[::2] for item in text.split(":") if item != "-")
    printed, _, method = options.get("num", "1").partition("/")
    number, memory = count(printed), size(options.get("gmem"), MIB)
    if number is None or method not in ("", "host", "task") or ("gmem" in options and memory is None):
        raise UsageError(f"-gpu {text[:60]!r} is not a GPU request; try num=2:mode=exclusive_process")
    kept = ":".join(item for item in text.split(":") if item.partition("=")[0] not in ("num", "gmodel", "-"))
    return replace(
        request,
        accelerators_per_node=0 if method == "task" else number,
        accelerators_per_task=number if method == "task" else 0,
        accelerator_kind=options.get("gmodel"),
        accelerator_memory_bytes=memory,
        unmodelled=request.unmodelled
        + tuple(f"-gpu {name}" for name in options if name not in _PLAIN_GPU_OPTIONS),
        native=request.native | {"gpu": kept},
    )


def _array_size(name: str) -> int:
    if not (match := _ARRAY.search(name)):
        return 1
    total = 0
    for part in match[1].replace(" ", "").split(","):
        bounds = _RANGE.fullmatch(part)
        first, last, step = (
            (int(bounds[1]), int(bounds[2] or bounds[1]), int(bounds[3] or 1)) if bounds else (0, 0, 0)
        )
        if not 0 < first <= last or not step:
            raise UsageError(f"-J {name[:60]!r} is not an array; try name[1-100]")
        total += (last - first) // step + 1
    return min(total, LARGEST_COUNT)


def _with_other_flags(request: Request, options: Options, where: Site) -> Request:
    kept = list(dict.fromkeys((flag, value) for flag, value in options if flag not in _SHAPING))
    given = dict(kept)
    for flag in given.keys() & usage_limits.BY_FLAG.keys():
        if usage_limits.amount(flag, given[flag], where) is None:
            raise UsageError(f"{flag} {str(given[flag])[:40]!r} is not a limit; try 60")
    refusals = list(openlava.syntax_refusals(options)) if where.is_openlava else []
    most = where.max_priority
    if "-sp" in given and most is not None and not 0 < (count(given["-sp"]) or 0) <= most:
        detail = f"-sp may be 1 to {most}" if most else "-sp needs MAX_USER_PRIORITY, which is not set"
        refusals.append(Refusal("INVALID_REQUEST", detail))
    if "-H" in given:
        refusals.append(Refusal("HELD", "-H holds the job until someone runs bresume", "stuck"))
    for flag, (code, detail) in _DELAYS.items():
        refusals += [Refusal(code, detail.format(given[flag]), "waits")] if flag in given else []
    traits = ["interactive"] if given.keys() & _INTERACTIVE else []
    for flag, trait in (("-app", "app"), ("-Lp", "licence_project")):
        traits += [trait, f"{trait}={given[flag]}"] if flag in given else []
    return replace(
        request,
        job_count=_array_size(given.get("-J") or ""),
        most_at_once=count((given.get("-J") or "").partition("]%")[2]),
        traits=tuple(traits),
        refusals=tuple(refusals),
        unmodelled=request.unmodelled + coverage.OPTIONS.unmodelled(given),
        ignored=coverage.OPTIONS.ignored(given),
        native=request.native | {"kept": json.dumps(kept)},
    )


def _with_requirement(request: Request, wanted: ResReq, where: Site) -> Request:
    select, excluded = [], []
    for condition in wanted.select:
        name, sign, value = resreq.comparison(condition) or ("", "", "")
        if (name, sign) == ("hname", "!="):
            excluded.append(where.groups.host_named(value) or value)
        else:
            select.append(condition)
    for name, (printed, method) in wanted.rusage.items():
        try:
            request = reserving(request, name, printed, method, where)
        except ValueError as error:
            raise UsageError(f"-R rusage[...]: {error}") from None
    notes = {"select": select, "sections": list(wanted.others), "opaque": list(wanted.opaque)}
    native = request.native | {name: json.dumps(note) for name, note in notes.items() if note}
    native |= {"span": wanted.span} if wanted.span else {}
    if gpus := wanted.gpu_resource:
        native["gpu_resource"] = gpus
    return spanned(replace(request, excluded_nodes=tuple(excluded), native=native), wanted.span)


def _with_memory_limit(request: Request, printed: str | None, where: Site) -> Request:
    if printed is None:
        return replace(request, native=request.native | {"memory_limit": ""})
    limit = size(printed.rstrip("!"), where.limit_unit)
    if limit is None:
        raise UsageError(f"-M {printed[:40]!r} is not a size; try 4096 or 4GB")
    reserved = request.memory_per_node_bytes or request.memory_per_cpu_bytes
    if reserved is None and not where.is_openlava:
        # A job that only caps its memory is taken to need that much. OpenLava reserves none for it.
        return reserving(request, "mem", f"{limit}B", "", where)
    return (
        request
        if limit == reserved
        else replace(request, native=request.native | {"memory_limit": str(limit)})
    )


def _in_force(embedded: Sequence[str], flags: Sequence[str]) -> Options:
    """Flags on the command line replace those of the same name in the script, and those the variables."""
    words, variables = list(flags), []
    while words and (name := words[0].partition("=")[0]) in VARIABLES:
        variables.append((VARIABLES[name], words.pop(0).partition("=")[2]))
    options = split(words[1:] if words[:1] == ["bsub"] else words)[0]
    in_script, stray = split(embedded)
    if stray:
        raise UsageError(f"a #BSUB line has {stray[0][:40]!r} where a flag belongs")
    for weaker in (in_script, variables):
        options = [*(pair for pair in weaker if pair[0] not in dict(options)), *options]
    return options


def _on_whole_nodes(request: Request, given: dict[str, str]) -> Request:
    """-nnodes asks IBM's Cluster Systems Manager for whole compute nodes."""
    if not (nodes := count(given["-nnodes"])):
        raise UsageError(f"-nnodes {given['-nnodes'][:40]!r} is not a number of nodes; try 4")
    clashing = tuple(f"-nnodes with {flag}" for flag in ("-n", "-R") if flag in given)
    return replace(
        request,
        nodes=nodes,
        tasks=None,
        tasks_per_node=1,
        unmodelled=request.unmodelled + clashing,
        native={name: note for name, note in request.native.items() if name != "no_tasks"} | {"nnodes": ""},
    )


def read(embedded: Sequence[str], flags: Sequence[str], settings: Settings) -> Request:
    where = site.load(settings)
    options = _in_force(embedded, flags)
    given = {flag: value or "" for flag, value in options}
    least, _, most = given.get("-n", "1").partition(",")
    slots = count(least.strip())
    if not slots or (most and (count(most.strip()) or 0) < slots):
        raise UsageError(f"-n {given['-n'][:40]!r} is not a number of tasks; try 8 or 4,16")
    walltime = times.run_limit(given.get("-W"))
    if "-W" in given and not walltime:
        raise UsageError(f"-W {given['-W'][:40]!r} is not a run limit; try 90 (minutes) or 1:30")
    queues = tuple(given.get("-q", "").split())
    notes = {
        "most_tasks": most.strip(),
        "hosts": given.get("-m", ""),
        "no_tasks": "" if "-n" in given else "yes",
    }
    notes["later_queues"] = " ".join(queues[1:])
    request = Request(
        queues=queues,
        account=given.get("-P"),
        reservation=given.get("-U"),
        tasks=slots,
        walltime_seconds=walltime,
        sharing="node" if "-x" in given else "shared",
        native={name: note for name, note in notes.items() if note},
    )
    wanted = _requirement(options)
    request = _with_memory_limit(_with_requirement(request, wanted, where), given.get("-M"), where)
    sizes = [
        given.get("-M", "B"),
        *(printed for name, (printed, _) in wanted.rusage.items() if name in resreq.SIZES),
    ]
    if where.is_unit_lost and any(printed[-1:].isdigit() for printed in sizes):
        request = request.doubting("a size with no unit, as lsf.conf is unread")
    if "-gpu" in given:
        request = _with_gpus(request, given["-gpu"])
    if "-nnodes" in given:
        request = _on_whole_nodes(request, given)
    request = _with_other_flags(request, options, where)
    return openlava.with_array_as_one_job(request, where) if where.is_openlava else request
