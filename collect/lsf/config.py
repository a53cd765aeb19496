"""Cluster-wide settings: lsid, lsf.conf, `bparams -a` and `bresources -s`."""

import re

from nodetop.collect.lsf.columns import Flaws
from nodetop.collect.lsf.commands import CONF_END, CONF_NAMES
from nodetop.collect.lsf.site import Site
from nodetop.collect.lsf.source import Source
from nodetop.collect.units import count, size

_ASSIGNMENT = re.compile(r"^[ \t]*([A-Z_]+)[ \t]*=[ \t]*([^#\n]*)", re.MULTILINE)
_PARAMETERS = (
    "DEFAULT_QUEUE",
    "DEFAULT_PROJECT",
    "RESOURCE_RESERVE_PER_TASK",
    "RESOURCE_RESERVE_PER_SLOT",
    "SECURE_JOB_INFO_LEVEL",
    "MAX_JOB_ARRAY_SIZE",
    "ABS_RUNLIMIT",
)


def _assignments(text: str, names: tuple[str, ...]) -> dict[str, str]:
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
    return _assignments(text, _PARAMETERS)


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
    values = (conf or {}) | (source.read("parameters", "config", _parse_parameters, needed=False) or {})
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

    unit = size("1" + values.get("LSF_UNIT_FOR_LIMITS", "?"), 1)
    site = Site(
        unit=unit if conf is not None else size("1M", 1),
        is_unit_lost=conf is None and source.has("lsf_conf"),
        takes_units=not re.search(r"(?i)lava| [0-9]\.", edition),
        is_limit_per_job=is_on("LSB_JOB_MEMLIMIT"),
        reserves_per_task=is_on("RESOURCE_RESERVE_PER_TASK", "RESOURCE_RESERVE_PER_SLOT"),
        methods=_read_methods(source),
        default_project=values.get("DEFAULT_PROJECT") or "default",
        max_array=count(values.get("MAX_JOB_ARRAY_SIZE")),
    )
    return site, values
