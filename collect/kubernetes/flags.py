"""Requests as arguments to `kubectl run`, which has no flags for resources: they go in `--overrides`."""

import argparse
import json
import shlex
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NoReturn

from nodetop.collect.kubernetes import controllers, matching, resources
from nodetop.collect.kubernetes.manifests import MAX_PODS, RESTART_POLICIES, checked_job, checked_pod
from nodetop.collect.kubernetes.shapes import Object
from nodetop.collect.kubernetes.site import Site
from nodetop.collect.kubernetes.workload import IMAGE, NAME, Workload, plain_pod, to_request
from nodetop.collect.request import Request
from nodetop.collect.units import count
from nodetop.errors import UsageError

# Annotations that stand for what `kubectl run` cannot say: how many pods, their Job, and that one exists.
_JOB = "nodetop/job"
_PODS = "nodetop/pods"
_WAITING = "nodetop/waiting"
_IGNORED_SWITCHES = (
    "--attach",
    "--command",
    "--expose",
    "--leave-stdin-open",
    "--quiet",
    "--rm",
    "--stdin",
    "--tty",
)
_IGNORED_VALUES = ("--env", "--image-pull-policy", "--output", "--pod-running-timeout", "--port", "--timeout")
_SHORT = {"--quiet": "-q", "--stdin": "-i", "--tty": "-t", "--output": "-o"}
_GONE = "kubectl run no longer has {}; use --overrides, or here --cpus, --mem, --gpus and a bare --limits"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"kubectl run: {message[:200]}")


def _parser() -> _Parser:
    parser = _Parser(add_help=False, allow_abbrev=False)
    parser.add_argument("-n", "--namespace")
    parser.add_argument("-l", "--labels", "--label", action="append", default=[])
    parser.add_argument("--override-type", choices=("merge", "strategic"), default="merge")
    parser.add_argument("--restart", choices=RESTART_POLICIES)
    for flag in ("--image", "--overrides", "--spec", "--cpus", "--mem", "--gpus", "--nodes"):
        parser.add_argument(flag)
    for flag in ("--annotations", "--resource", "--selector", "--tolerate"):
        parser.add_argument(flag, action="append", default=[])
    for flag in ("--limits", "--privileged"):
        parser.add_argument(flag, action="store_true")
    for flag in (*_IGNORED_SWITCHES, *_IGNORED_VALUES):
        names = filter(None, (_SHORT.get(flag), flag))
        parser.add_argument(*names, action="store_true" if flag in _IGNORED_SWITCHES else "store")
    return parser


def _parse(flags: Sequence[str]) -> argparse.Namespace:
    words = []
    for word in flags[: flags.index("--")] if "--" in flags else flags:
        flag, equals, value = word.partition("=")
        if flag == "--requests" or (flag == "--limits" and equals):
            raise UsageError(_GONE.format(flag))
        if flag in ("-f", "--filename"):
            raise UsageError("give the manifest to nodetop as the job script, in place of -f")
        is_switch = flag in (*_IGNORED_SWITCHES, "--privileged")
        if flag != "--dry-run" and not (is_switch and value == "false"):
            words.append(flag if is_switch else word)
    for leading in ("kubectl", "run"):
        if words[:1] == [leading] and not (leading == "run" and len(words) > 1 and words[1].startswith("-")):
            words.pop(0)
    options, rest = _parser().parse_known_args(words)
    if unknown := [word for word in rest if word.startswith("-")]:
        raise UsageError(f"kubectl run: {unknown[0].partition('=')[0][:60]} is not a flag that nodetop reads")
    options.name = rest[0] if rest else None
    return options


def _pairs(flag: str, texts: list[str]) -> dict[str, str]:
    items = [item for text in texts for item in (text.split(",") if flag != "--annotations" else [text])]
    if bad := [item for item in items if "=" not in item[1:]]:
        raise UsageError(f"{flag} takes KEY=VALUE, not {bad[0][:60]!r}")
    return {key: value for key, _, value in (item.partition("=") for item in items)}


def _json_object(flag: str, text: str | None) -> Object:
    try:
        value = json.loads(text or "{}")
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{flag} is not JSON: {error}") from None
    if not isinstance(value, dict):
        raise UsageError(f"{flag} must be a JSON object")
    return value


def _patched(target: Any, patch: Any, *, by_name: bool) -> Any:
    """A JSON merge patch. A strategic one also merges lists of named things, such as containers."""
    if isinstance(patch, dict):
        merged = dict(target) if isinstance(target, dict) else {}
        return merged | {
            key: _patched(merged.get(key), value, by_name=by_name) for key, value in patch.items()
        }
    if not (by_name and isinstance(patch, list) and isinstance(target, list)):
        return patch
    if not all(isinstance(item, dict) and isinstance(item.get("name"), str) for item in (*patch, *target)):
        return patch
    old = {item["name"]: item for item in target}
    return [*[_patched(old.pop(item["name"], None), item, by_name=True) for item in patch], *old.values()]


def _apply(options: argparse.Namespace, pod: Object) -> Object:
    metadata, spec = pod["metadata"], pod["spec"]
    main = spec["containers"][0]
    main["image"] = options.image or main["image"]
    if options.privileged:
        main.setdefault("securityContext", {})["privileged"] = True
    if options.restart:
        spec["restartPolicy"] = options.restart
    for holder, key, flag, texts in (
        (metadata, "labels", "--labels", options.labels),
        (metadata, "annotations", "--annotations", options.annotations),
        (spec, "nodeSelector", "--selector", options.selector),
    ):
        if texts:
            holder[key] = holder.get(key, {}) | _pairs(flag, texts)
    for text in options.tolerate:
        spec.setdefault("tolerations", []).extend(matching.typed_tolerations(text, []))
    named = {"cpu": options.cpus, "memory": options.mem, resources.NVIDIA_GPU: options.gpus}
    for name, quantity in (named | _pairs("--resource", options.resource)).items():
        if quantity is not None:
            for side in ("requests", "limits") if options.limits or "/" in name else ("requests",):
                main.setdefault("resources", {}).setdefault(side, {})[name] = quantity
    spec |= _json_object("--spec", options.spec)
    overrides = _json_object("--overrides", options.overrides)
    return checked_pod(_patched(pod, overrides, by_name=options.override_type == "strategic"))


def _generated(options: argparse.Namespace) -> Object:
    pod = plain_pod()
    if options.name:
        pod["metadata"] = {"name": options.name, "labels": {"run": options.name}}
        pod["spec"] = {"containers": [{"name": options.name.partition(".")[0], "image": IMAGE}]}
    if options.labels:
        pod["metadata"]["labels"] = {}
    return pod


def _pod_count(flag: str, text: str) -> int:
    number = count(text)
    if not number or number > MAX_PODS:
        raise UsageError(f"{flag} must be a number from 1 to {MAX_PODS:,}, not {text[:40]!r}")
    return number


def _workload(options: argparse.Namespace, manifest: Workload | None) -> Workload:
    workload = manifest or Workload(_generated(options))
    try:
        workload.pod = _apply(options, workload.pod)
        annotations = workload.pod["metadata"].get("annotations", {})
        pod_count, job, waiting = (annotations.pop(key, None) for key in (_PODS, _JOB, _WAITING))
        # On a manifest they are only a trace of the line that once made the pod.
        if not manifest:
            workload.count = _pod_count(_PODS, pod_count or "1")
            workload.job = checked_job(_json_object(_JOB, job)) if job else None
            workload.is_existing, workload.waiting_as = waiting is not None and not job, waiting
            if job and controllers.QUEUE_LABEL in workload.top_labels:
                workload.labels.pop(controllers.QUEUE_LABEL, None)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"cannot read the pod that these flags describe: {str(error)[:200]}") from None
    return workload


def read(flags: Sequence[str], site: Site, manifest: Workload | None = None) -> Request:
    options = _parse(flags)
    workload = _workload(options, manifest)
    written_in = workload.pod["metadata"].pop("namespace", None)
    if workload.job:
        written_in = workload.job["metadata"].pop("namespace", None)
    queue = options.namespace or written_in
    local_queue = workload.top_labels.get(controllers.QUEUE_LABEL)
    # A local queue that is not listed is judged in its namespace, whose answer then names it.
    if local_queue and site.find("localqueues", local_queue, queue or site.own_namespace):
        queue = f"{queue or site.own_namespace}/{local_queue}"
    request = to_request(workload, queue)
    if options.nodes is not None:
        request = replace(request, nodes=_pod_count("--nodes", options.nodes), tasks=None)
    return request


def _compact(value: Object) -> str:
    return json.dumps(value, separators=(",", ":"))


def write(workload: Workload, namespace: str, *marks: str) -> list[str]:
    metadata, spec = workload.pod.get("metadata", {}), dict(workload.spec)
    first = dict(spec["containers"][0])
    name, image = first.get("name", NAME), first.pop("image", IMAGE)
    spec["containers"] = [first, *spec["containers"][1:]]
    restart = spec.pop("restartPolicy", "Always")
    # The server picks each name, so the line can be run again.
    stem = metadata.get("generateName") or f"{metadata.get('name', name)}-"
    overrides: Object = {"metadata": {"name": None, "generateName": stem}, "spec": spec}
    if annotations := metadata.get("annotations"):
        overrides["metadata"]["annotations"] = annotations
    flags = [name, f"--namespace={namespace}", f"--image={image}", f"--restart={restart}"]
    # Run as they are, these flags make a job's bare pods, which must not go round its queue.
    labels = workload.labels | {
        key: value for key, value in workload.top_labels.items() if key == controllers.QUEUE_LABEL
    }
    if labels and labels != {"run": name}:
        flags.append("--labels=" + ",".join(f"{key}={value}" for key, value in labels.items()))
    if workload.count > 1:
        marks += (f"{_PODS}={workload.count}",)
    if workload.job:
        marks += (f"{_JOB}={_compact(workload.job)}",)
    flags += [f"--annotations={mark}" for mark in marks]
    return [
        *flags,
        "--override-type=strategic",
        f"--overrides={_compact(overrides)}",
    ]


def of_waiting_pod(pod: Object) -> list[str]:
    """Its request as admission left it, with the claims that were made for it from templates."""
    spec, metadata = dict(pod["spec"]), pod["metadata"]
    made = {item.get("name"): item for item in pod.get("status", {}).get("resourceClaimStatuses", [])}
    if made:
        spec["resourceClaims"] = [made.get(item.get("name"), item) for item in spec.get("resourceClaims", [])]
    if volumes := [volume for volume in spec.pop("volumes", []) if volume.keys() - {"name"}]:
        spec["volumes"] = volumes
    # Admission works the priority out, and refuses a new pod whose own differs.
    spec.pop("priority", None)
    namespace = metadata.get("namespace", "default")
    return of_waiting(Workload({"metadata": metadata, "spec": spec}), f"{namespace}/{metadata['name']}")


def of_waiting(workload: Workload, job_id: str) -> list[str]:
    return write(workload, job_id.partition("/")[0], f"{_WAITING}={job_id}")


def shell_line(flags: Sequence[str]) -> str:
    """`kubectl run` makes one pod, so several need a loop, and a Job needs `kubectl create`."""
    options = _parse(flags)
    marks = _pairs("--annotations", options.annotations)
    if _JOB in marks:
        workload = _workload(options, None)
        create = shlex.join(["kubectl", "create", f"--namespace={options.namespace}", "-f", "-"])
        return f"printf %s {shlex.quote(_compact(workload.job_manifest()))} | {create}"
    line = shlex.join(["kubectl", "run", *flags])
    return f"for i in $(seq {count(marks[_PODS])}); do {line}; done" if _PODS in marks else line
