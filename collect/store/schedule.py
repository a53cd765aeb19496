"""The crontab line, or the systemd units, that repeat this `collect`."""

import os
import shlex
import shutil
import sys
from datetime import timedelta
from pathlib import Path

from nodetop.collect import capture
from nodetop.collect.runner import Runner
from nodetop.collect.source import Source
from nodetop.collect.store.layout import Store
from nodetop.errors import UsageError

# What points a scheduler's clients at one cluster or another.
CLUSTER_VARIABLES = (
    *("SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_CLUSTERS", "PBS_CONF_FILE", "PBS_SERVER", "PBS_DEFAULT"),
    *("LSF_ENVDIR", "SGE_ROOT", "SGE_CELL", "SGE_QMASTER_PORT", "KUBECONFIG", "NODETOP_HOSTS"),
)
_OTHER_VARIABLES = (
    *("LSF_BINDIR", "LSF_LIBDIR", "LSF_SERVERDIR", "LD_LIBRARY_PATH", "TZ", "XDG_CONFIG_HOME"),
    *("NODETOP_ACCELERATORS", "NODETOP_MEMORY", "NODETOP_THREADS", "NODETOP_TIMEOUT"),
)
_LONGEST_CRON_COMMAND = 990


def _command(source: Source, flags: list[str]) -> list[str]:
    """Cron has none of this shell's settings, and without them would find another scheduler, or none."""
    backend = capture.choose_backend(Runner(source.via), source.backend)
    script = Path(sys.executable).with_name("nodetop")
    program = [str(script)] if script.is_file() else [sys.executable, "-P", "-m", "nodetop"]
    given = {
        "store": Store(source.store).root,
        "backend": backend.name,
        "cluster": source.cluster,
        "via": source.via,
    }
    options = [word for name, value in given.items() if value for word in (f"--{name}", str(value))]
    settings = [
        f"{name}={os.environ[name]}" for name in (*CLUSTER_VARIABLES, *_OTHER_VARIABLES) if name in os.environ
    ]
    rest = [*settings, *program, "collect", *options, *flags]
    folders = [folder for folder in os.get_exec_path() if os.path.isabs(folder)]
    if len(shlex.join([*folders, *rest])) > _LONGEST_CRON_COMMAND - 30:
        found = (shutil.which(name) for name in ["ssh", *(query.argv[0] for query in backend.queries({}))])
        folders = [*(os.path.dirname(path) for path in found if path), "/usr/bin", "/bin"]
    words = ["/usr/bin/env", f"PATH={':'.join(dict.fromkeys(folders))}", *rest]
    if not "".join(words).isprintable():
        raise UsageError("a path or setting holds a control character, which cannot be scheduled")
    return words


def _fields(interval: timedelta) -> tuple[int, int]:
    """The steps of the minute and the hour; 0 where the field stays at zero."""
    minutes, seconds = divmod(int(interval.total_seconds()), 60)
    if not seconds and minutes < 60 and 60 % minutes == 0:
        return minutes, 1
    if not seconds and minutes % 60 == 0 and 1440 % minutes == 0:
        return 0, minutes // 60 % 24
    raise UsageError("a schedule needs an interval that divides an hour or a day, such as 5m, 15m or 6h")


def crontab(source: Source, interval: timedelta, flags: list[str]) -> str:
    minute, hour = ("*" if step == 1 else f"*/{step}" if step else "0" for step in _fields(interval))
    # Cron takes a bare % for the end of the line.
    command = shlex.join(_command(source, flags)).replace("%", "\\%")
    return f"{minute} {hour} * * * {command}\n"


def _unit_word(word: str) -> str:
    escaped = word.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%").replace("$", "$$")
    return escaped if shlex.quote(word) == word else f'"{escaped}"'


def systemd(source: Source, interval: timedelta, flags: list[str]) -> str:
    minute, hour = ("*" if step == 1 else f"00/{step}" if step else "00" for step in _fields(interval))
    return f"""\
# ~/.config/systemd/user/nodetop-collect.service
[Unit]
Description=Add a snapshot of the cluster to nodetop's store

[Service]
Type=oneshot
ExecStart={" ".join(map(_unit_word, _command(source, flags)))}

# ~/.config/systemd/user/nodetop-collect.timer
[Unit]
Description=Run nodetop collect regularly

[Timer]
OnCalendar=*-*-* {hour}:{minute}:00
AccuracySec=1s

[Install]
WantedBy=timers.target

# Then: systemctl --user enable --now nodetop-collect.timer && loginctl enable-linger
"""
