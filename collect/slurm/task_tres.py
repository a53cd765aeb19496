"""--tres-per-task=cpu=4,gres/gpu:a100=1,license/ansys=2, which each release reads in its own way."""

import re
from collections.abc import Iterator

from nodetop.collect.copying import replace
from nodetop.collect.request import Demand, Request
from nodetop.collect.slurm import gres, records
from nodetop.collect.slurm.config import Config

_KINDS = re.compile(r"(?i)cpu\b|(?:gres|license)[:/]")


def _written(request: Request) -> list[str]:
    return records.names(request.native.get("tres-per-task"))


def _wanted(request: Request, config: Config) -> Iterator[gres.Gres]:
    """Slurm 23.11 accepts `cpu=4` and ignores it. It obeys `cpu:4`."""
    for item in _written(request):
        if not (item.lower().startswith("cpu=") and config.version[:2] == (23, 11)):
            spelled = item.lower() if item[:3].lower() == "cpu" else re.sub("^license:", "license/", item)
            yield from gres.read(spelled)[:1]


def applied(request: Request, config: Config) -> Request:
    for wanted in _wanted(request, config):
        amount = wanted.amount or 0
        if wanted.name == "cpu":
            request = replace(request, cpus_per_task=amount or None)
        elif wanted.name == "gpu":
            request = replace(request, accelerators_per_task=amount, accelerator_kind=wanted.kind)
        elif wanted.name.startswith("license/"):
            tasks = request.tasks or (request.nodes or 1) * (request.tasks_per_node or 1)
            request = request.demanding([Demand(records.resource_of(wanted.name), per_job=amount * tasks)])
        else:
            request = request.demanding([Demand(gres.resource_of(wanted), per_task=amount)])
    return request


def refusals(request: Request, config: Config) -> Iterator[str]:
    """`request` is as it was written."""
    for item in _written(request):
        if not _KINDS.match(item):
            yield f"--tres-per-task takes cpu, gres/NAME and license/NAME, but not {item}"
        elif item.lower() == "cpu" and config.version[:2] != (23, 11):
            yield "--tres-per-task=cpu needs a count"
        elif config.is_before((23, 11)) and re.search("[/=]", item):
            yield "before Slurm 23.11, --tres-per-task is written with colons, as in cpu:4,gres:gpu:1"
    tracked = config.values.get("AccountingStorageTRES")
    for wanted in _wanted(request, config):
        if wanted.name == "cpu" and (request.cpus_per_task or request.cpus_per_accelerator):
            yield "sbatch takes only one of --cpus-per-task, --cpus-per-gpu and --tres-per-task=cpu"
        elif wanted.name == "cpu" and not wanted.amount:
            yield "--tres-per-task asks for no CPUs"
        elif wanted.name == "gpu" and request.accelerators_per_task:
            yield "sbatch takes only one of --gpus-per-task and --tres-per-task=gres/gpu"
        elif wanted.name.startswith("license/") and tracked and wanted.name not in records.names(tracked):
            yield "--tres-per-task takes only the licences in AccountingStorageTRES; use --licenses"
