"""Who is asking, their Unix groups, and the machine's time zone."""

import grp
import os
import pwd
import re
import time
from collections.abc import Iterable
from pathlib import Path
from zoneinfo import ZoneInfo

from nodetop.collect.record import Query
from nodetop.collect.runner import Runner

_ID = re.compile(
    r"uid=\d+\((.+?)\) gid=\d+(?:\((.+?)\))?(?: e[ug]id=\S+)*(?: groups=(.*?))?(?: context=\S+)?"
)


def read_id(text: str) -> tuple[str, tuple[str, ...]] | None:
    """The user and groups, primary first, from the output of `id`."""
    match = _ID.fullmatch(text.strip()) if len(text) < 100_000 else None
    if not match:
        return None
    groups = [match[2], *re.findall(r"\d+\((.+?)\)", match[3] or "")]
    return match[1], tuple(dict.fromkeys(filter(None, groups)))


def local_user() -> str | None:
    """The login name. USER wins, as it does for the wrappers that some sites put around their clients."""
    try:
        return os.environ.get("USER") or pwd.getpwuid(os.getuid()).pw_name
    except KeyError:
        return None


def _group_name(gid: int) -> str:
    try:
        return grp.getgrgid(gid).gr_name
    except KeyError:
        return str(gid)


def caller(runner: Runner) -> tuple[str | None, tuple[str, ...]]:
    if runner.via:
        return read_id(runner.run(Query("id", ("id",))).stdout) or (None, ())
    user = local_user()
    try:
        gid = pwd.getpwnam(user or "").pw_gid
    except KeyError:
        return user, ()
    return user, tuple(dict.fromkeys(map(_group_name, [gid, *os.getgrouplist(str(user), gid)])))


def group_members(runner: Runner, groups: Iterable[str]) -> dict[str, list[str]]:
    """The listed members of each group that can be looked up."""
    names = sorted(name for name in groups if name[:1] != "-" and name.isprintable())
    if runner.via and names:
        lines = runner.run(Query("groups", ("getent", "group", *names))).stdout.splitlines()
        entries = [line.split(":") for line in lines if line.count(":") == 3]
        return {entry[0]: entry[3].replace(",", " ").split() for entry in entries}
    members = {}
    for name in names:
        try:
            members[name] = grp.getgrnam(name).gr_mem
        except KeyError:
            continue
    return members


def offset_name(text: str) -> str:
    return "UTC" if text[1:] == "0000" else f"{text[:3]}:{text[3:]}"


def local_zone() -> str:
    """The IANA name if there is one, so that times beyond a clock change are right; else the offset."""
    name = os.environ.get("TZ", "").lstrip(":") or str(Path("/etc/localtime").resolve())
    name = name.rpartition("zoneinfo/")[2]
    try:
        return "UTC" if name.endswith("UTC") else ZoneInfo(name).key
    except (ValueError, KeyError, OSError):
        return offset_name(time.strftime("%z"))


def zone_of(runner: Runner) -> str:
    if not runner.via:
        return local_zone()
    printed = runner.run(Query("zone", ("date", "+%z"))).stdout.strip()
    return offset_name(printed) if re.fullmatch(r"[+-]\d{4}", printed) else local_zone()
