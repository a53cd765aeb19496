"""The recorded cluster, small clusters written in PBS's text format, and stand-ins for its clients."""

import shlex
from dataclasses import replace
from datetime import datetime
from functools import partial

from nodetop.collect import parse, text
from nodetop.collect.backend import Settings
from nodetop.collect.capture import redacted
from nodetop.collect.pbs import BACKEND
from nodetop.collect.record import Output
from tests.support import FIXTURES, capture_of, table

LAB = FIXTURES / "openpbs-23.06.06"
TORQUE = FIXTURES / "torque-6.1.3"
GIB = 2**30
LAB_COMMANDS = {
    "pbsnodes -av": LAB / "saved/pbsnodes_av.txt",
    "qstat -ftw": LAB / "saved/qstat_ftw.txt",
    "qstat -Qfw": LAB / "saved/qstat_Qfw.txt",
    "qstat -Bfw": LAB / "saved/qstat_Bfw.txt",
    "pbs_rstat -f": LAB / "saved/pbs_rstat_f.txt",
    "qmgr -c list resource": LAB / "saved/qmgr_c_list-resource.txt",
    "qmgr -c list sched": LAB / "saved/qmgr_c_list-sched.txt",
}


def saved(*sources, user="ada", groups=("astro", "physics")):
    """A capture of files or texts, recognised and redacted as saved output is."""
    texts = [source if isinstance(source, str) else text.read_text(source) for source in sources]
    outputs = [Output(BACKEND.recognise(each), (), 0, text.without_prompts(each)) for each in texts]
    kept = {output.question: redacted(BACKEND, output) for output in outputs if output.question}
    return replace(capture_of("pbs", user), outputs=tuple(kept.values()), groups=groups if user else ())


def scene(folder=LAB, *replacements, **who):
    """A fixture's cluster, with some listings replaced."""
    capture = saved(*sorted((folder / "saved").iterdir()), *replacements, **who)
    return replace(capture, captured_at=datetime.fromisoformat((folder / "captured_at").read_text().strip()))


def by(capture, table, key):
    return {row[key]: row for row in parse.parse(capture)[table]}


def settings_of(capture):
    return Settings(partial(table, capture))


def _record(header, indent, defaults, lines):
    attributes = defaults | dict(line.split(" = ", 1) for line in lines)
    return f"{header}\n" + "".join(f"{indent}{name} = {value}\n" for name, value in attributes.items()) + "\n"


def node(name, *lines, cpus=8):
    defaults = {
        "state": "free",
        "resources_available.host": name.partition("[")[0],
        "resources_available.mem": "32gb",
        "resources_available.ncpus": cpus,
        "resources_assigned.mem": "0kb",
        "resources_assigned.ncpus": 0,
        "sharing": "default_shared",
    }
    return _record(name, "     ", defaults, lines)


def queue(name, *lines):
    defaults = {"queue_type": "Execution", "enabled": "True", "started": "True"}
    return _record(f"Queue: {name}", "    ", defaults, lines)


def server(*lines):
    defaults = {
        "server_state": "Active",
        "scheduling": "True",
        "query_other_jobs": "True",
        "pbs_version": "23.06.06",
    }
    return _record("Server: head", "    ", defaults, lines)


def job(job_id, *lines):
    defaults = {"Job_Name": "work", "Job_Owner": "bo@head", "job_state": "Q", "queue": "main"}
    return _record(f"Job Id: {job_id}", "    ", defaults, lines)


def install(folder, answers):
    """Programs that print a file or run a shell line for known arguments, and log every call."""
    for program in {command.split()[0] for command in answers}:
        cases = "".join(
            f"{shlex.quote(command.partition(' ')[2])}) "
            f"{answer if isinstance(answer, str) else '/bin/cat ' + shlex.quote(str(answer))};;\n"
            for command, answer in answers.items()
            if command.split()[0] == program
        )
        log = f'echo "{program} $*" >> {shlex.quote(str(folder / "calls"))}'
        (folder / program).write_text(
            f'#!/bin/sh\n{log}\ncase "$*" in\n{cases}*) echo usage >&2; exit 2;;\nesac\n'
        )
        (folder / program).chmod(0o755)
