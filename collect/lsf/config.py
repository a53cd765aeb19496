"""Cluster-wide settings: lsid, lsinfo, lsf.conf, bparams and `bresources -s`."""

import re
from collections.abc import Collection

from nodetop.collect.lsf import columns, coverage
from nodetop.collect.lsf.columns import Flaws
from nodetop.collect.lsf.commands import CONF_END, CONF_NAMES
from nodetop.collect.lsf.site import Site
from nodetop.collect.lsf.source import Source
from nodetop.collect.units import count, size

_ASSIGNMENT = re.compile(r"^[ \t]*([A-Z_]+)[ \t]*=[ \t]*([^#\n]*)", re.MULTILINE)


def _assignments(text: str, names: Collection[str]) -> dict[str, str]:
    return {name: value.strip(" \t\"'") for name, value in _ASSIGNMENT.findall(text) if name in names}


def redact(conf: str) -> str:
    """lsf.conf can name credentials, so only the settings that are read are kept."""
    if not _ASSIGNMENT.search(conf):
        return conf
    is_whole = conf.endswith("\n")
    lines = [f"{name}={value}" for name, value in _assignments(conf, CONF_NAMES).items()]
    return "\n".join([*lines, CONF_END, ""] if is_whole else lines)


def _parse_conf(text: str, flaws: Flaws) -> dict[str, str]:
    values = _assignments(text, CONF_NAMES)
    if CONF_END not in text:
        raise ValueError("lsf.conf was not read to its end")
    return values


def _parse_parameters(text: str, flaws: Flaws) -> dict[str, str]:
    if not _ASSIGNMENT.search(text):
        raise ValueError("it lists no parameter")
    return _assignments(text, coverage.PARAMETERS.names)


def _parse_resource_names(text: str, flaws: Flaws) -> list[str]:
    lines = columns.under_header(text.partition("\nTYPE_NAME")[0], "RESOURCE_NAME")[1]
    return [line.split()[0] for line in lines]


def _parse_methods(text: str, flaws: Flaws) -> dict[str, str]:
    if "Begin" in text and not re.search(r"End +ReservationUsage", text):
        flaws.append("its output was cut short")
    found = re.findall(r"^[ \t]*(\w+)[ \t]+PER_(JOB|HOST|TASK|SLOT)\b", text, re.MULTILINE)
    return {name: method.lower().replace("slot", "task") for name, method in found}


def _parse_lsid(text: str, flaws: Flaws) -> tuple[str, str]:
    name = re.search(r"^My cluster name is (\S+)", text, re.MULTILINE)
    if not name:
        raise ValueError("it names no cluster")
    edition = re.search(r"^.*(?:LSF|(?i:lava))[^,\n]*[0-9]\.[^,\n]*", text, re.MULTILINE)
    return name[1], edition[0] if edition else ""


def _read_methods(source: Source) -> dict[str, str]:
    # What a cluster with no ReservationUsage section prints is not documented, so silence is not damage.
    output = source.capture.by_question.get("methods")
    is_silent = bool(output and output.ok and not output.stdout.strip())
    none: dict[str, str] = {}
    found = source.read(
        "methods", "config", _parse_methods, nothing=none, needed=False, decides=not is_silent
    )
    return found or {}


def read(source: Source) -> tuple[Site, dict[str, str]]:
    """The site so far, and the settings by LSF's own names."""
    rows = source.rows
    name, edition = source.read("cluster", "config", _parse_lsid, needed=False, decides=False) or (None, "")
    conf = source.read("lsf_conf", "config", _parse_conf, needed=False, decides=False)
    parameters = source.read("parameters", "config", _parse_parameters, needed=False)
    values = (conf or {}) | (parameters or {})
    if unmodelled := coverage.in_force(coverage.PARAMETERS, parameters or {}):
        detail = f"lsb.params sets {', '.join(unmodelled)}, which nodetop does not model"
        rows.gap("config", "absent", detail, prevents_start=True)
    if not source.has("lsf_conf") or not source.has("parameters"):
        detail = (
            "without lsf.conf and `bparams -a`, a bare size is read as MB, and memory as reserved per host"
        )
        rows.gap("config", "absent", detail)
    rows.cluster = name
    for setting, value in (values | {"version": edition}).items():
        if value:
            rows.add("settings", name=setting, value=value)

    def is_on(*names: str) -> bool:
        return any(values.get(name, "").upper().startswith("Y") for name in names)

    unit = size("1" + values.get("LSF_UNIT_FOR_LIMITS", "M" if "volclava" in edition else "?"), 1)
    names = source.read("resource_names", "config", _parse_resource_names, needed=False, decides=False)
    site = Site(
        is_openlava=source.is_openlava,
        are_methods_lost=source.is_lacking("parameters"),
        resource_names=None if "resource_names" in source.flawed else names,
        max_priority=None if parameters is None else count(parameters.get("MAX_USER_PRIORITY")) or 0,
        unit=unit if conf is not None else size("1M", 1),
        is_unit_lost=conf is None and source.has("lsf_conf"),
        takes_units=not re.search(r"(?i)lava| [0-9]\.", edition),
        is_limit_per_job=is_on("LSB_JOB_MEMLIMIT"),
        reserves_per_task=is_on(
            "RESOURCE_RESERVE_PER_TASK", "RESOURCE_RESERVE_PER_SLOT", "SLOT_RESOURCE_RESERVE"
        ),
        methods=_read_methods(source),
        default_project=values.get("DEFAULT_PROJECT") or "default",
        max_array=count(values.get("MAX_JOB_ARRAY_SIZE")),
    )
    site.table = rows.tables.__getitem__
    return site, values
