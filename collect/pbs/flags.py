"""qsub's options as a neutral request.

`native` keeps what has no neutral field: `syntax` (plain, where there was no select or nodes), `place`,
`chunk`, `other_chunks`, `modes`, `mem` (a total, as typed), `wide` (job-wide text resources), `project`
(the account came from -P alone), `server`, `options` (to be written again as they were), `unset` (resources
given no value), `reading` and `node_set` (see `spellings`).
"""

import json
import re
import shlex
from collections.abc import Sequence
from dataclasses import replace

from nodetop.collect import units
from nodetop.collect.backend import Settings
from nodetop.collect.pbs import coverage, options, selections, shapes, values
from nodetop.collect.pbs.options import Options
from nodetop.collect.pbs.selections import Selection
from nodetop.collect.pbs.shapes import Shape
from nodetop.collect.pbs.site import ARRAY_FULL, SHRINK_TO_FIT, Site, site_of
from nodetop.collect.request import Demand, Refusal, Request
from nodetop.errors import UsageError

_PLACE = re.compile(r"free|pack|v?scatter|excl|exclhost|shared|group=\S+")
_ROOM = ("select", "nodes", "place", "walltime")
_WHOLE_NODE_POLICIES = ("singlejob", "singletask", "singleuser")


def _place(text: str) -> str:
    if not all(map(_PLACE.fullmatch, text.split(":"))):
        raise UsageError(f"qsub cannot read place={text[:40]}; try place=scatter:excl")
    return text


def _pbs_selection(
    resources: dict[str, str], site: Site, native: dict[str, str], refusals: list[Refusal]
) -> Selection:
    """Takes the resources that it uses out of `resources`."""
    plain = {name: resources.pop(name) for name in list(resources) if site.is_host_level(name)}
    if "place" in resources:
        native["place"] = _place(resources["place"])
    clashing = [*plain, *(["nodes"] if "nodes" in resources else [])]
    if clashing and resources.keys() & {"select", "place"}:
        detail = f"-l {clashing[0]} cannot be used with select or place; put it inside select"
        refusals.append(Refusal("INVALID_REQUEST", detail))
    if "select" in resources:
        selection = selections.read_select(resources["select"], site)
        selection.shape.arrangement = shapes.arrangement_of(native.get("place", ""))
    elif "nodes" in resources:
        selection = selections.read_nodes(resources["nodes"], site)
        native["place"] = "scatter:excl" if "#excl" in resources["nodes"] else "scatter"
        selection.others = [_as_chunk(selections.read_nodes(term, site)) for term in selection.others]
        _spread(selection.shape, plain, site)
    else:
        selection = selections.read_plain(plain, site)
        native["syntax"] = "plain"
    return selection


def _as_chunk(selection: Selection) -> str:
    resources = selection.shape.resources | ({"host": selection.hosts[0]} if selection.hosts else {})
    return ":".join([str(selection.shape.count), *(f"{name}={value}" for name, value in resources.items())])


def _spread(shape: Shape, totals: dict[str, str], site: Site) -> None:
    """Beside `nodes`, an amount is for the whole job."""
    for name, value in totals.items():
        found = shapes.amount_of(name, value, site)
        each = -(-int(found[1]) // shape.count) if found else None
        shape.resources[name] = (
            value if each is None else f"{each}b" if site.kind(name, value) == "size" else str(each)
        )


def _torque_selection(
    resources: dict[str, str], site: Site, native: dict[str, str], refusals: list[Refusal]
) -> Selection:
    if "select" in resources:
        raise UsageError("this cluster runs Torque, which has no select; try -l nodes=2:ppn=8")
    if "nodes" in resources:
        selection = selections.read_nodes(resources["nodes"], site)
    elif "procs" in resources:
        selection = selections.read_nodes(resources.pop("procs"), site)
        selection.shape.arrangement = "free"
        if selection.hosts:
            raise UsageError(f"qsub cannot read procs={selection.hosts[0][:40]}; try procs=16")
    else:
        selection = selections.read_plain(
            {"ncpus": resources.pop("ncpus")} if "ncpus" in resources else {}, site
        )
        native["syntax"] = "plain"
    if "gpus" in resources:
        selection.shape.resources[site.gpu_resource] = resources.pop("gpus")
    if "mem" in resources:
        native["mem"] = resources.pop("mem")
        _spread(selection.shape, {"mem": native["mem"]}, site)
    if "|" not in resources.get("feature", "|"):
        selection.shape.resources.update(
            dict.fromkeys(filter(None, resources.pop("feature").split(":")), "True")
        )
    return selection


def _holds(found: Options) -> list[Refusal]:
    holds = []
    if "h" in found.letters:
        holds.append(Refusal("HELD", "it is held, and waits until it is released", "waits"))
    if "a" in found.letters:
        holds.append(Refusal("BEGIN_TIME", f"it may not begin before {found.letters['a']}", "waits"))
    if re.search(r"(?:^|,)(?:after|on:)", after := found.attributes.get("depend", "")):
        holds.append(Refusal("DEPENDENCY", f"it depends on {after}", "waits"))
    elif after == ARRAY_FULL:
        holds.append(Refusal("DEPENDENCY", "its array runs all the subjobs that it may", "waits"))
    return holds


def _invalid(found: Options, site: Site) -> list[Refusal]:
    """What qsub or the server turns away in any queue."""
    letters, is_pbs = found.letters, not site.is_torque
    priority = re.fullmatch(r"[+-]?[0-9]{1,4}", letters.get("p", "0"))
    first, _, last = re.split("[:%]", letters.get("J", ""))[0].partition("-")
    faults = {
        "-p must be from -1024 to 1023": not (priority and -1024 <= int(priority[0]) <= 1023),
        "-J needs a range whose end is above its start": is_pbs and "J" in letters and last in ("", first),
        "an array cannot have -r n": is_pbs and "J" in letters and letters.get("r") == "n",
        "-l place needs a value": is_pbs and found.resources.get("place") == "",
        "only a manager or a hook may set soft_walltime": is_pbs and "soft_walltime" in found.resources,
    }
    return [Refusal("INVALID_REQUEST", detail) for detail, applies in faults.items() if applies]


def _job_count(found: Options, site: Site) -> int:
    letter = "t" if site.is_torque else "J"
    count = values.span_count(found.letters.get(letter, "0").partition("%")[0])
    if not count:
        raise UsageError(f"qsub cannot read -{letter} {found.letters[letter][:40]}; try -{letter} 1-100")
    return count


def _walltime(text: str | None) -> int | None:
    seconds = values.duration(text)
    if text and seconds is None:
        raise UsageError(f"qsub cannot read walltime={text[:40]}; try walltime=01:30:00")
    return seconds


def _with_options(request: Request, found: Options, site: Site) -> Request:
    """Everything but -l."""
    letters, native = found.letters, dict(request.native)
    queue, _, server = letters.get("q", "").partition("@")
    table = coverage.TORQUE_OPTIONS if site.is_torque else coverage.OPTIONS
    unmodelled = [*table.unmodelled(f"-{letter}" for letter in letters)]
    if server and not site.is_own_server(server):
        unmodelled.append(f"-q @{server}")
        native["server"] = server
    harmless = coverage.JOB_ATTRIBUTES.ignored(found.attributes)
    attributes = {name: value for name, value in found.attributes.items() if name not in harmless}
    unmodelled += [f"-W {name}" for name in coverage.JOB_ATTRIBUTES.unmodelled(attributes)]
    kept = "hatIuLPJ" if site.is_torque else "haJIuA"
    words = [word for letter in kept if letter in letters for word in (f"-{letter}", letters[letter]) if word]
    words += [word for name, value in attributes.items() for word in ("-W", f"{name}={value}")]
    if words:
        native["options"] = shlex.join(words)
    account = letters.get("A" if site.is_torque else "P")
    if account and not site.is_torque:
        native["project"] = ""
    traits = ["interactive"] if "I" in letters else []
    traits += ["nonrerunable"] if letters.get("r") == "n" else []
    return replace(
        request,
        queues=(queue,) if queue else (),
        account=account,
        group=re.split("[@,]", attributes.get("group_list", ""))[0] or None,
        job_count=_job_count(found, site),
        most_at_once=units.count(
            attributes.get("max_run_subjobs")
            or (letters.get("J") or letters.get("t") or "").partition("%")[2]
        ),
        sharing="node" if site.is_torque and "n" in letters else request.sharing,
        traits=tuple(traits),
        refusals=(*request.refusals, *_invalid(found, site), *_holds(found)),
        unmodelled=(*request.unmodelled, *unmodelled),
        ignored=(
            *table.ignored(f"-{letter}" for letter in letters if letter not in kept),
            *(f"-W {name}" for name in harmless),
            *found.unread,
        ),
        native=native,
    )


def from_resources(asked: dict[str, str], site: Site) -> Request:
    """The request that these -l values make."""
    resources = {name: value for name, value in asked.items() if value}
    native = {"unset": ",".join(sorted(asked.keys() - resources.keys()))} if resources != asked else {}
    refusals: list[Refusal] = []
    selection = (_torque_selection if site.is_torque else _pbs_selection)(resources, site, native, refusals)
    shape, hosts = selection.shape, selection.hosts
    unmodelled = [f"-l {name}" for name in resources if name in coverage.UNMODELLED_RESOURCES]
    if selection.others:
        native["other_chunks"] = "+".join(selection.others)
    if selection.modes:
        native["modes"] = ":".join(selection.modes)
    if len(hosts) > 1 and shape.arrangement == "free":
        shape.arrangement = "scatter"

    demands, wide = [], {}
    for name, value in resources.items():
        is_read = name not in _ROOM and name not in coverage.UNMODELLED_RESOURCES
        found = shapes.amount_of(name, value, site) if is_read else None
        if found and found[1] and found[0] not in ("cpus", "nodes") and name not in SHRINK_TO_FIT:
            demands.append(Demand(found[0], per_job=found[1]))
        elif name not in _ROOM:
            wide[name] = value
    is_whole = "excl" in native.get("place", "")
    if site.is_torque and wide.get("naccesspolicy", "").lower() in _WHOLE_NODE_POLICIES:
        is_whole = bool(wide.pop("naccesspolicy"))  # It is written again as -n.
    if wide:
        native["wide"] = json.dumps(wide)
    request = Request(
        walltime_seconds=_walltime(resources.get("walltime")),
        demands=tuple(demands),
        required_nodes=tuple(hosts) if len(hosts) > 1 else (),
        only_nodes=tuple(hosts) if len(hosts) == 1 else (),
        sharing="node" if is_whole else "shared",
        refusals=tuple(refusals),
        unmodelled=tuple(unmodelled),
        notes=(f"beside the chunks shown above, it asks for {'+'.join(selection.others)[:200]}",)
        * bool(selection.others),
        native=native,
    )
    return shapes.with_shape(request, shape, site)


def _to_request(found: Options, site: Site) -> Request:
    return _with_options(from_resources(found.resources, site), found, site)


def read_flags(flags: Sequence[str], settings: Settings) -> Request:
    site = site_of(settings)
    return _to_request(options.read(flags, site.is_torque), site)


def read_script(text: str, flags: Sequence[str], settings: Settings) -> Request:
    site = site_of(settings)
    return _to_request(options.read_script(text, flags, site.is_torque), site)
