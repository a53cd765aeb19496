"""What each line at the prompt does."""

import re
import shlex
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace

from nodetop.analyze import job_ids
from nodetop.analyze.analysis import Analysis
from nodetop.analyze.capacity import jobs
from nodetop.analyze.history import trend_period
from nodetop.cli import output
from nodetop.cli.context import Context
from nodetop.cli.shell.session import Session
from nodetop.errors import UsageError, near
from nodetop.reports import work
from nodetop.reports.page import STRONG, Page

SQL_WORDS = (
    "select",
    "from",
    "with",
    "describe",
    "summarize",
    "show",
    "pivot",
    "unpivot",
    "explain",
    "values",
)
UNITS = ("human", "raw", "both")
TOPICS = ("limit", "job", "queue", "node", "summary")
HELP = {
    "info limit|job|queue|node|summary [NAME|all]": "about one thing, yours, or all",
    "status, where, why, diff, trend, ...": "any report, with its usual flags",
    "select ...;": "SQL over this snapshot; it ends at a semicolon or an empty line",
    "history select ...": "SQL over every snapshot",
    "step [N], back [N]": "move by snapshots",
    "goto TIME|AGE|first|last": "move to the last snapshot at or before then",
    "break [CONDITION]": "add a SQL condition, such as nodes_schedulable < 50; or list them",
    "continue, reverse": "run forward or backward to the first snapshot where one holds",
    "delete [N]": "forget one condition, or all",
    "when": "where you are",
    "units [human|raw|both]": "how byte amounts are written",
    "help [COMMAND], quit": "",
}
_NOT_REPORTS = ("collect", "import", "backfill", "compact", "rebuild", "prune", "shell", "mcp", "watch")
_OTHER_SOURCE = ("--replay", "--store", "--cluster", "--backend", "--via", "--captured-at")
_NODE = """
select n.node, n.state, n.reason, c.* exclude (snapshot_id, node), n.labels,
    (select list(queue order by queue) from queue_nodes where node = $node) as queues,
    (select list(job_id order by job_id) from allocations where node = $node) as jobs
from nodes as n inner join node_capacity as c using (node) where node = $node
"""


@dataclass(frozen=True)
class CommandLine:
    run: Callable[[list[str], Context], int]
    flags: dict[str, list[str]]  # By command.
    aliases: dict[str, str]

    @property
    def reports(self) -> dict[str, list[str]]:
        """Each command that only answers, with its flags."""
        own = {name: flags for name, flags in self.flags.items() if name not in _NOT_REPORTS}
        return own | {alias: own[name] for alias, name in self.aliases.items()}


def is_sql(line: str) -> bool:
    return bool(re.match(rf"[\s(]*({'|'.join(SQL_WORDS)})\b", line, re.IGNORECASE))


def _count(text: str, command: str) -> int:
    if text and not (text.isascii() and text.isdecimal() and len(text) < 10):
        raise UsageError(f"`{command}` takes a whole number, not {text!r}")
    return int(text or 1)


class Commands:
    def __init__(self, cli: Context, command_line: CommandLine, session: Session) -> None:
        self._command_line, self.reports = command_line, command_line.reports
        self.cli, self.session = cli, session
        self.has_failed = False
        self.own: dict[str, Callable[[str], None]] = {
            "back": lambda text: self._step(-_count(text, "back")),
            "break": self._break,
            "continue": lambda _: self._run(1),
            "delete": self._delete,
            "goto": self._goto,
            "help": self._help,
            "history": lambda text: output.answer_sql(self._context(), self.session.need_history(), text),
            "info": self._info,
            "reverse": lambda _: self._run(-1),
            "step": lambda text: self._step(_count(text, "step")),
            "units": self._units,
            "when": lambda _: self.say(self.place()),
        }

    def say(self, text: str) -> None:
        """With --json, stdout holds only answers."""
        page = Page(self.cli.look)
        page.prose(text)
        (sys.stderr if self.cli.json else sys.stdout).write(page.text())

    def run(self, line: str) -> None:
        word, rest = [*line.split(None, 1), ""][:2]
        if is_sql(line):
            output.answer_sql(self._context(), self.session.analysis, line)
        elif word in self.own:
            self.own[word](rest.strip())
        elif word == "sql" and is_sql(rest):
            self.run(rest)
        elif word in self.reports:
            self._report(_words(line))
        elif word in _NOT_REPORTS:
            raise UsageError(f"`{word}` is not run from this prompt, where asking changes nothing")
        else:
            raise UsageError(f"no command {word!r}; {near(word, ['help', *self.own, *self.reports])}")

    def _context(self) -> Context:
        options = self.cli.source_options | {"replay": self.session.source.replay}
        return replace(self.cli, source_options=options, native_flags=[], exit_status=0)

    def _opened(self) -> Analysis:
        self.session.analysis.units = self.cli.units
        return self.session.analysis

    def _report(self, words: list[str]) -> None:
        cli, ours = self._context(), words[: [*words, "--"].index("--")]
        flags = {word.partition("=")[0] for word in ours}
        if flags.isdisjoint((*_OTHER_SOURCE, "--as", "--units")):
            cli.opened = self._opened()
        elif flags.isdisjoint(_OTHER_SOURCE):
            given = [*(part for word in ours for part in word.split("=", 1)), ""]
            value = {flag: given[given.index(flag) + 1] for flag in flags & {"--as", "--units"}}
            here = self._opened()
            cli.opened = replace(
                here, viewer=value.get("--as", here.viewer), units=value.get("--units", here.units)
            )
        status = self._command_line.run([*words, "--static"] if words[0] == "status" else words, cli)
        self.has_failed |= status > 1

    def _info(self, text: str) -> None:
        topic, *names = _words(text) or ["summary"]
        topic = topic.removesuffix("s")
        if topic not in TOPICS or len(names) > 1:
            raise UsageError(f"try `info {'|'.join(TOPICS)} [NAME|all]`")
        report = {"summary": "status"}.get(topic, f"{topic}s")
        if names in ([], ["all"]):
            self._report([report, *["--all"] * len(names)])
        elif topic == "limit":
            self._report([report, "--", names[0]])
        elif topic == "queue":
            self._report([report, f"--queue={names[0]}"])
        elif topic == "job":
            self._job(names[0])
        elif topic == "node":
            if names[0] not in (known := self.names("node")):
                raise UsageError(f"no node {names[0]!r}; {near(names[0], known)}")
            output.answer_sql(self._context(), self._opened(), _NODE, {"node": names[0]})
        else:
            raise UsageError("`info summary` takes no name")

    def _job(self, name: str) -> None:
        job = job_ids.find(self._opened(), name)
        if job is None:
            raise UsageError(f"no job {name!r} is listed in this snapshot")
        self._context().show(jobs.jobs(self._opened(), job_id=job["job_id"]), work.jobs)

    def names(self, topic: str) -> list[str]:
        column = {"limit": "name", "job": "job_id"}.get(topic, topic)
        return [
            row["name"]
            for row in self._opened().rows(f"select distinct {column} as name from {topic}s order by 1")
        ]

    def _units(self, text: str) -> None:
        if text and text not in UNITS:
            raise UsageError(f"no units {text!r}; choose from {', '.join(UNITS)}")
        self.cli.units = text or self.cli.units
        self.say(f"units: {self.cli.units}")

    def moment(self) -> str:
        analysis = self.session.analysis
        return (
            f"{analysis.captured_at.astimezone(trend_period.zone_of(analysis.header)):%Y-%m-%d %H:%M:%S %Z}"
        )

    def place(self) -> str:
        session = self.session
        if not session.entries:
            return f"the live cluster, as it was at {self.moment()}"
        is_simulated = any(gap["detail"] == trend_period.SIMULATED for gap in session.analysis.gaps)
        remarks = ["simulated"] * is_simulated + ["the cluster could not be read"] * session.entries[
            session.position
        ].is_outage
        return ", ".join(
            [
                f"at {self.moment()}",
                f"snapshot {session.position + 1:,} of {len(session.entries):,}",
                *remarks,
            ]
        )

    def _step(self, count: int) -> None:
        has_moved = self.session.step(count)
        self.say(
            self.place() + ("" if has_moved else f"; there is no {'later' if count > 0 else 'earlier'} one")
        )

    def _goto(self, text: str) -> None:
        if not text:
            raise UsageError("`goto` needs a time, an age such as 3h, first or last")
        self.session.goto(text.strip("'\""))
        self.say(self.place())

    def _break(self, text: str) -> None:
        conditions = self.session.conditions
        if text:
            holds = self.session.add_condition(text)
            self.say(f"condition {len(conditions)}: {text}" + " (it holds here)" * holds)
            return
        for line in [f"condition {at}: {known}" for at, known in enumerate(conditions, 1)] or [
            "no conditions"
        ]:
            self.say(line)

    def _delete(self, text: str) -> None:
        conditions = self.session.conditions
        if text in ("", "all"):
            conditions.clear()
        elif 0 < (number := _count(text, "delete")) <= len(conditions):
            del conditions[number - 1]
        else:
            raise UsageError(f"no condition {text}; `break` lists them")
        self._break("")

    def _run(self, direction: int) -> None:
        with self.cli.progress("testing snapshots"):
            held = self.session.run_to_condition(direction)
        outcome = "no condition held; stopped" if held is None else f"condition {held + 1} holds"
        self.say(f"{outcome} {self.place()}")

    def _help(self, text: str) -> None:
        if text in self.reports:
            self._report([text, "--help"])
            return
        page = Page(self.cli.look)
        for usage, meaning in HELP.items():
            page.line((usage, STRONG))
            if meaning:
                page.prose(meaning, "", "    ")
        sys.stdout.write(page.ansi() if page.look.color else page.text())


def _words(line: str) -> list[str]:
    try:
        return shlex.split(line)
    except ValueError as error:
        raise UsageError(f"cannot split that line into words: {str(error).lower()}") from None
