"""sbatch's options as a neutral request, and back."""

import re
from functools import lru_cache
from typing import Any

from nodetop.collect import hostlist, units
from nodetop.collect.request import Demand, Refusal, Request
from nodetop.collect.slurm import constraint, gres, records
from nodetop.collect.slurm.coverage import ONLY_ACROSS_NODES, ONLY_UNDER, OPTIONS, VARIABLES
from nodetop.collect.slurm.options import SWITCHES, Inherited, Options
from nodetop.errors import UsageError

FOREVER = 365 * 86400
MAGNET = "_magnet"  # In `native`: the reservation that draws the job in, unasked.
_COUNTS = {
    "ntasks": "tasks",
    "ntasks-per-node": "tasks_per_node",
    "cpus-per-task": "cpus_per_task",
    "cpus-per-gpu": "cpus_per_accelerator",
}
_SIZES = {
    "mem": "memory_per_node_bytes",
    "mem-per-cpu": "memory_per_cpu_bytes",
    "mem-per-gpu": "memory_per_accelerator_bytes",
}
_GPUS = {
    "gpus": "accelerators_per_job",
    "gpus-per-node": "accelerators_per_node",
    "gpus-per-task": "accelerators_per_task",
}
# A neutral field says all that these do. Any other is kept as it was given, in `native`, for `prepare` to read.
_NEUTRAL = {*_COUNTS, *_SIZES, *_GPUS, *"account exclude gres nodelist partition time".split()}
_VALUED = OPTIONS.names - SWITCHES
_OTHER_COUNTS = "cores-per-socket mincpus ntasks-per-core ntasks-per-gpu ntasks-per-socket sockets-per-node threads-per-core"
_MAILS = "all|array_tasks|begin|end|fail|invalid_depend|none|requeue|stage_out|time_limit(?:_[589]0)?"
_SIGNALS = "abrt|alrm|chld|cont|hup|int|kill|pipe|quit|stop|term|tstp|ttin|ttou|urg|usr[12]|xcpu"
# The values that sbatch takes, and an example.
_WORDS = {
    "account": (".+", "NAME"),
    "begin": (".+", "now+1hour"),
    "clusters": (".+", "NAME"),
    "deadline": (".+", "now+8hours"),
    "distribution": (r"(?:\*|block|cyclic|arbitrary|hostfile|plane|(?:no)?pack)(?:[:,=].*)?", "cyclic"),
    "exclusive": (r"|exclusive|allocation|user|mcs|topo|oversubscribe", "user"),
    "extra-node-info": (r"|(?:[0-9]{1,4}|\*)(?::(?:[0-9]{1,4}|\*)){0,2}", "2:8:1"),
    "gres-flags": (
        r"(?:(?:(?:disable|enforce)-binding|(?:multiple-tasks|one-task)-per-sharing),?)+",
        "enforce-binding",
    ),
    "hint": (r"(?:(?:compute_bound|memory_bound|(?:no)?multithread),?)+", "nomultithread"),
    "kill-on-invalid-dep": ("yes|no", "yes"),
    "mail-type": (f"(?:.*,)?(?:{_MAILS})(?:,.*)?", "END,FAIL"),  # One word that it knows is enough.
    "nice": (r"(?:[+-]?[0-9]{1,10})?", "100"),
    "nodelist": (".+", "cn-[001-004]"),
    "open-mode": ("[at].*", "append"),
    "qos": (".+", "NAME"),
    "signal": (rf"r?b?r?:?(?:[0-9]+|(?:sig)?(?:{_SIGNALS}))(?:@[0-9]*)?", "B:USR1@120"),
    "switches": (".+", "1"),
    "wait-all-nodes": ("0*1?", "1"),
}
# The controller accepts a held job before it asks whether any node could run it.
_HELD = Refusal("HELD_UNCHECKED", "it is held, and waits until it is released", "waits")
_SIZE = re.compile(r"[0-9]+(?:[kmgt]b?)?", re.IGNORECASE)


def _bad(name: str, text: str, example: str) -> UsageError:
    if isinstance(text, Inherited):
        variables = " or ".join(variable for variable, option in VARIABLES.items() if option == name)
        return UsageError(f"sbatch cannot read {variables}={text}; unset it, or try {example}")
    return UsageError(f"sbatch cannot read --{name}={text}; try --{name}={example}")


def _count(name: str, text: str) -> int:
    number = units.count(text)
    if not number or number > 10**7:
        raise _bad(name, text, "4")
    return number


def _seconds(name: str, text: str) -> int:
    """In whole minutes."""
    seconds = 0 if text.upper() in ("UNLIMITED", "INFINITE", "-1") else units.clock(text)
    if seconds is None:
        raise _bad(name, text, "1-12:00:00")
    return -(-seconds // 60) * 60 or FOREVER


def _hosts(name: str, text: str) -> tuple[str, ...]:
    try:
        return tuple(dict.fromkeys(hostlist.expand(text)))
    except ValueError:
        raise _bad(name, text, "cn-[001-004]") from None


def _node_counts(text: str) -> dict[str, int]:
    """From 4, 2-4, or a list of sizes such as 1,2,4 or 1-9:2."""
    if re.search("[,:]", text) and not records.indexes(text):
        raise _bad("nodes", text, "4")
    counts = [_count("nodes", number) for number in re.split("[-,]", re.sub(":[0-9]+", "", text))]
    if "," not in text and counts != sorted(counts):
        raise _bad("nodes", text, f"{min(counts)}-{max(counts)}")
    return {"nodes": min(counts), "max_nodes": max(counts)}


def _shape(options: Options) -> dict[str, Any]:
    shape: dict[str, Any] = {
        field: _count(name, options[name]) for name, field in _COUNTS.items() if name in options
    }
    for name in _SIZES.keys() & options.keys():
        shape[_SIZES[name]] = records.mebibytes(options[name])
        if shape[_SIZES[name]] is None or "." in options[name]:
            raise _bad(name, options[name], "8G")
    if "nodes" in options:
        shape |= _node_counts(options["nodes"])
    if "time" in options:
        shape["walltime_seconds"] = _seconds("time", options["time"])
    if "time-min" in options:
        shape["min_walltime_seconds"] = _seconds("time-min", options["time-min"])
    if "nice" in options:
        shape["nice"] = units.count(options["nice"].lstrip("+") or "100") or 0
    if options.get("array"):
        tasks, _, throttle = options["array"].partition("%")
        shape |= {"job_count": records.indexes(tasks.strip("[]")), "most_at_once": units.count(throttle)}
        if not shape["job_count"]:
            raise _bad("array", options["array"], "0-9%4")
    return shape


def _wanted(options: Options) -> list[tuple[str, str, gres.Gres]]:
    """Each generic resource that is asked for, after the request's field and the option that it is in."""
    last = {(item.name, item.kind): item for item in gres.read(options.get("gres"))}
    wanted = [("accelerators_per_node", "gres", item) for item in last.values()]
    for name in filter(options.get, _GPUS):
        wanted += [(_GPUS[name], name, gres.read(f"gpu:{part}")[0]) for part in options[name].split(",")]
    return wanted


def _half_typed(options: Options) -> list[Refusal]:
    counted = [(name, item) for _, name, item in _wanted(options) if item.amount]
    if text := options.get("gpus-per-socket"):
        counted += [("gpus-per-socket", item) for item in gres.read(f"gpu:{text}")[:1] if item.amount]
    untyped = {item.name: name for name, item in reversed(counted) if not item.kind}
    for name, item in counted:
        if item.kind and item.name in untyped:
            detail = (
                f"--{name} names a type of {item.name} and --{untyped[item.name]} does not; name it in both"
            )
            return [Refusal("INVALID_REQUEST", detail)]
    return []


def _resources(options: Options) -> dict[str, Any]:
    found: dict[str, Any] = {}
    demands, seen = [], set()
    for field, name, item in _wanted(options):
        if item.amount is None or (item.name == "gpu" and item.amount > 10**6):
            raise _bad(name, options[name], "gpu:2" if name == "gres" else "2")
        if (field, item.name, item.kind) in seen:
            continue  # --gres wins over --gpus-per-node.
        seen.add((field, item.name, item.kind))
        if item.name == "gpu" and field not in found:
            found |= {field: item.amount, "accelerator_kind": item.kind or found.get("accelerator_kind")}
        elif item.name.lower() != "none":
            demands.append(Demand(gres.resource_of(item), per_node=item.amount))
    return found | {"demands": tuple(demands)}


def _misspelt(options: Options) -> tuple[Refusal, ...]:
    """Values whose meaning is plain, and that sbatch refuses all the same."""
    errors = [
        _bad(name, options[name], size(records.mebibytes(options[name]) or 8 * units.GIB))
        for name in (*_SIZES, "tmp")
        if name in options and not _SIZE.fullmatch(options[name])
    ]
    errors += [
        _bad(name, options[name], example)
        for name, (pattern, example) in _WORDS.items()
        if name in options and not re.fullmatch(pattern, options[name], re.IGNORECASE)
    ]
    errors += [
        _bad(name, options[name], "'a&(b|c)'")
        for name in constraint.FLAGS
        if not constraint.is_valid(options.get(name, ""))
    ]
    errors += [
        _bad(name, options[name], "2")
        for name in _OTHER_COUNTS.split()
        if name in options and not re.fullmatch(r"[0-9]{1,5}|\*", options[name])
    ]
    return tuple(Refusal("INVALID_REQUEST", str(error)) for error in errors)


def _unmodelled(options: Options) -> list[str]:
    """Those that could change placement on any cluster. `prepare` adds those that depend on its settings."""
    names = [name for name in OPTIONS.unmodelled(options) if name not in (*ONLY_UNDER, *ONLY_ACROSS_NODES)]
    partly = {
        **{name: not constraint.is_modelled(options.get(name, "")) for name in constraint.FLAGS},
        "distribution": options.get("distribution", "").lower().startswith("arbitrary"),
        "gres-flags": "one-task" in options.get("gres-flags", "").lower(),
    }
    return names + [name for name, is_beyond in partly.items() if is_beyond]


def _sharing(options: Options) -> str:
    """Of --exclusive and --oversubscribe the later counts, where sbatch takes both."""
    given = [name for name in options if name in ("exclusive", "oversubscribe")]
    word = options["exclusive"].lower() if given[-1:] == ["exclusive"] else "oversubscribe"
    return "shared" if word in ("oversubscribe", "mcs", "topo") else "user" if word == "user" else "node"


def _native(options: Options) -> Options:
    is_neutral = {
        "exclusive": options.get("exclusive", "").lower() not in ("mcs", "topo")
        and "oversubscribe" not in options,
        "gpus-per-node": "gpu" not in options.get("gres", ""),
        "gres": "gres" in options and _respelt(options["gres"]) == options["gres"] != "",
        "nodes": not re.search("[,:]", options.get("nodes", "")),
        "partition": options.get("partition") != "",
        # Slurm ignores the letter case of these two, but a site's filter may not.
        "account": not re.search("[A-Z]", options.get("account", "")),
        "qos": not re.search("[,A-Z]", options.get("qos", "")),
        "reservation": "," not in options.get("reservation", ""),
    }
    return {name: text for name, text in options.items() if not is_neutral.get(name, name in _NEUTRAL)}


def _unreadable_variables(options: Options) -> dict[str, Refusal]:
    found = {}
    for name in (name for name, text in options.items() if isinstance(text, Inherited)):
        try:
            _shape({name: options[name]})
            _resources({name: options[name]})
        except UsageError as error:
            found[name] = Refusal("INVALID_REQUEST", str(error))
    return found


def to_request(options: Options) -> Request:
    """Raises UsageError for a flag that cannot be read at all. Such a variable is a refusal."""
    unreadable = _unreadable_variables(options)
    options = {name: text for name, text in options.items() if name not in unreadable}
    return Request(
        queues=tuple(dict.fromkeys(records.names(options.get("partition")))),
        account=options.get("account", "").lower() or None,
        qos=options.get("qos", "").lower() or None,
        reservation=options.get("reservation") or None,
        selector=constraint.read(options.get("constraint", "")) or (),
        required_nodes=_hosts("nodelist", options.get("nodelist", "")),
        excluded_nodes=_hosts("exclude", options.get("exclude", "")),
        sharing=_sharing(options),
        refusals=(
            *unreadable.values(),
            *_misspelt(options),
            *_half_typed(options),
            *[_HELD] * ("hold" in options),
        ),
        unmodelled=tuple(f"--{name}" for name in _unmodelled(options)),
        ignored=tuple(f"--{name}" for name in OPTIONS.ignored(options)),
        native=_native(options),
        **_shape(options),
        **_resources(options),
    )


def size(amount: int) -> str:
    return (
        "0"
        if not amount
        else f"{amount // units.GIB}G"
        if amount % units.GIB == 0
        else f"{-(-amount // units.MIB)}M"
    )


def _gres(request: Request) -> str:
    items = [(d.resource.replace("accelerators", "gpu"), d.per_node) for d in request.demands if d.per_node]
    if request.accelerators_per_node:
        items.insert(
            0, (":".join(filter(None, ["gpu", request.accelerator_kind])), request.accelerators_per_node)
        )
    return ",".join(f"{name}:{amount:.0f}" for name, amount in items)


@lru_cache(maxsize=256)
def _respelt(text: str) -> str:
    return _gres(Request(**_resources({"gres": text})))


def _neutral(request: Request) -> Options:
    kind = f"{request.accelerator_kind}:" if request.accelerator_kind else ""
    seconds = request.walltime_seconds
    options = {
        "partition": ",".join(request.queues),
        "account": request.account,
        "qos": request.qos,
        "reservation": request.reservation,
        "nodes": f"{request.nodes}-{request.max_nodes}" if request.has_node_range else request.nodes,
        **{
            name: (amount := getattr(request, field)) and f"{-(-amount // 1):.0f}"
            for name, field in _COUNTS.items()
        },
        **{
            name: size(amount)
            for name, field in _SIZES.items()
            if (amount := getattr(request, field)) is not None
        },
        "gres": _gres(request),
        "gpus": request.accelerators_per_job and f"{kind}{request.accelerators_per_job}",
        "gpus-per-task": request.accelerators_per_task and f"{kind}{request.accelerators_per_task}",
        "time": seconds and ("UNLIMITED" if seconds == FOREVER else units.write_clock(seconds)),
        "nodelist": hostlist.collapse(request.required_nodes),
        "exclude": hostlist.collapse(request.excluded_nodes),
    }
    sharing = {"node": {"exclusive": ""}, "user": {"exclusive": "user"}}.get(request.sharing, {})
    return {name: str(text) for name, text in options.items() if text} | sharing


def to_options(request: Request) -> Options:
    """Every option of the job. What was given as a list stays one, unless the request has moved away from it."""
    options, given = _neutral(request), request.native
    is_stale = {
        "account": given.get("account", "").lower() != request.account,
        "array": "array" in given
        and _shape({"array": given["array"]}).get("job_count", 1) != request.job_count,
        "exclusive": _sharing(given) != request.sharing,
        "gpus-per-node": not request.accelerators_per_node,
        "gres": "gres" in given and _respelt(given["gres"]) != _gres(request),
        "nodes": "nodes" in given
        and _node_counts(given["nodes"]) != {"nodes": request.nodes, "max_nodes": request.max_nodes},
        "partition": bool(request.queues),
        "qos": f",{request.qos}," not in f",{given.get('qos', '').lower()},",
        "reservation": f",{request.reservation}," not in f",{given.get('reservation')},",
    }
    if "exclusive" in given and not is_stale["exclusive"]:
        options.pop("exclusive", None)  # So that it keeps its place beside --oversubscribe.
    return options | {name: text for name, text in given.items() if not is_stale.get(name) and name[0] != "_"}


def as_flags(options: Options) -> list[str]:
    """One word each. An option that needs a value keeps its `=`, or it would take the next word."""
    return [f"--{name}={text}" if text or name in _VALUED else f"--{name}" for name, text in options.items()]


def to_ask_for(request: Request) -> Options:
    """The options that bear on placement. A magnetic reservation need not be named."""
    options = to_options(request)
    if MAGNET in request.native and request.reservation == request.native[MAGNET]:
        del options["reservation"]
    return {name: text for name, text in options.items() if not OPTIONS.ignored([name])}


def write(request: Request) -> list[str]:
    return as_flags(to_ask_for(request))
