"""What a scheduler's folder provides. Every method but `detect` and `queries` is pure."""

import shlex
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, tzinfo
from typing import Any, ClassVar, TypeVar

from nodetop.collect.command_line import CommandLine
from nodetop.collect.record import Capture, Output, Query, Row
from nodetop.collect.request import Request
from nodetop.collect.rows import Rows

T = TypeVar("T")


class Settings(dict[str, str]):
    """One snapshot's `settings`, by name. A request whose meaning depends on the cluster reads `table`."""

    def __init__(self, read: Callable[[str], Sequence[Row]]) -> None:
        super().__init__((row["name"], row["value"]) for row in read("settings"))
        self._read = read
        self.tables_read: dict[str, Sequence[Row]] = {}
        self._built: dict[object, Any] = {}

    def table(self, name: str) -> Sequence[Row]:
        """The snapshot's rows of a neutral table, with every column."""
        if name not in self.tables_read:
            self.tables_read[name] = self._read(name)
        return self.tables_read[name]

    def once(self, build: Callable[["Settings"], T]) -> T:
        """What `build` makes of this snapshot, shared by all the requests that are prepared for it."""
        if build not in self._built:
            self._built[build] = build(self)
        built: T = self._built[build]
        return built


# What a dry run can say. Only refusals about access hold for other shapes and later minutes.
ACCESS_REFUSALS = frozenset(
    {"NOT_ENTITLED", "ACCOUNT_MISMATCH", "NO_ACCOUNT", "ACCESS_DENIED", "GROUP_DENIED", "INVALID_QOS"}
)
REQUEST_REFUSALS = frozenset(
    {"UNKNOWN_QUEUE", "QUEUE_CLOSED", "QUOTA_EXCEEDED", "TIME_LIMIT", "SHAPE_UNAVAILABLE", "POLICY_DENIED"}
)
NO_ANSWER = frozenset({"CONTROL_PLANE_DOWN", "NOT_SUPPORTED", "UNKNOWN"})


@dataclass(frozen=True)
class DryRun:
    """A dry run's answer. `category` is OK or from one of the three sets above."""

    category: str
    reason: str = ""
    outcome: str = "rejected"  # What a real submission does after this refusal: rejected, stuck or waits.
    filter_verdict: str | None = None  # passed or rejected, where a site filter spoke.
    effective_qos: str | None = None
    predicted_start: datetime | None = None
    predicted_nodes: str | None = None
    queue: str | None = None  # The queue that it would run in, where the answer names one.
    has_room: bool | None = None  # Whether the scheduler's own placement finds room now, waiting jobs aside.
    is_conclusive: bool = False  # Whether a real submission would be accepted or refused just as this was.
    admitted: Request | None = None  # The request as admission rewrote it; this is what gets fitted.
    left_out: tuple[str, ...] = ()  # The request's flags that the dry run was not given.
    preempts: bool = False  # Whether it names jobs that would have to make way.


@dataclass(frozen=True)
class Host:
    """The machine where the commands run: this one, or the one given to --via."""

    has: Callable[[str], bool]  # Whether a program is on its PATH.
    run: Callable[[Query], Output]
    is_here: bool = False


class Backend(ABC):
    name: ClassVar[str]
    title: ClassVar[str]
    queue_term: ClassVar[str] = "queue"
    account_term: ClassVar[str] = "project"
    submit_command: ClassVar[str]
    submit_programs: ClassVar[tuple[str, ...]] = ()  # Those whose whole command line `read_command` takes.
    redirects_script: ClassVar[bool] = False  # Whether directives count only on stdin, as in `bsub < job.sh`.
    dry_run_command: ClassVar[str | None] = None  # For people; its first word is the program needed.
    checks_script_bytes: ClassVar[bool] = (
        False  # Whether `read_script` gets line endings and a byte order mark as saved.
    )
    dry_run_rewrites: ClassVar[bool] = False  # Whether admission can change what a job needs.
    dry_run_limit: ClassVar[int] = 0  # The most for an ordinary question, where they burden the scheduler.
    # What a help desk asks a user to run. It writes one file, which holds all that a full answer needs.
    full_listing: ClassVar[str] = "nodetop snapshot -o cluster.json.gz"
    cleared_variables: ClassVar[tuple[str, ...]] = ()  # Glob patterns.
    fixed_variables: ClassVar[Mapping[str, str]] = {}
    parallel_queries: ClassVar[int] = 4
    names_reservations: ClassVar[bool] = False  # Whether `write_flags` can put a job in a reservation.
    excludes_hosts: ClassVar[bool] = True  # Whether `write_flags` can keep a job off named machines.
    has_walltime: ClassVar[bool] = True  # Whether jobs usually name a time limit.

    @abstractmethod
    def detect(self, host: Host) -> bool:
        """Whether this scheduler's own clients are installed, whether or not it is up."""

    def is_configured(self, host: Host) -> bool:
        """False for clients that were installed and never set up."""
        return True

    @abstractmethod
    def queries(self, done: Mapping[str, Output]) -> Sequence[Query]:
        """The commands to run, given those done. Asked again until it names no new question."""

    @abstractmethod
    def recognise(self, text: str) -> str | None:
        """The question that this saved output answers, or None if it is not ours."""

    def joined(self, question: str, first: str, second: str) -> str | None:
        """Two pasted answers to one question as one, if each can be a part of it."""
        return None

    def legacy_question(self, command: str, stdout: str) -> str | None:
        """The question that a command in a nodetop 0.x snapshot answers."""
        return self.recognise(stdout)

    def redact(self, question: str, stdout: str) -> str:
        """The output without secrets. Raises ValueError if it is too damaged to be sure. Idempotent."""
        return stdout

    def unix_groups(self, capture: Capture) -> set[str]:
        """The Unix groups that access lists and limits name; a live capture records their members."""
        return set()

    @abstractmethod
    def parse(self, capture: Capture, rows: Rows) -> None:
        """Fill the neutral tables."""

    @abstractmethod
    def read_flags(self, flags: Sequence[str], settings: Settings) -> Request:
        """A request in the submit command's own syntax; later flags win. Raises UsageError."""

    @abstractmethod
    def read_script(self, text: str, flags: Sequence[str], settings: Settings) -> Request:
        """A job script or manifest, with flags that win over it. Raises UsageError."""

    def read_command(self, words: Sequence[str]) -> CommandLine:
        """A whole command line, whose first word names one of `submit_programs`. Raises UsageError."""
        return CommandLine(words[0], tuple(words[1:]))

    def flags_from(self, environment: Mapping[str, str], settings: Settings) -> list[str]:
        """What the submit command would take from these variables, as flags that its own override."""
        return []

    def spellings(self, request: Request, settings: Settings) -> Sequence[Request]:
        """The ways to write a neutral request, where it must choose among names; the best one wins."""
        return [request]

    def prepare(self, request: Request, queue: str, settings: Settings) -> Request:
        """The request as this queue would hold it, after defaults that no column expresses."""
        return request

    @abstractmethod
    def write_flags(self, request: Request, settings: Settings) -> list[str]:
        """The complete request, before `prepare`, as arguments to `submit_command`."""

    def submit_line(self, flags: Sequence[str]) -> str:
        return shlex.join([*self.submit_command.split(), *flags])

    def write_command(self, command: CommandLine, flags: Sequence[str]) -> list[str]:
        """The user's command again, with these flags from `write_flags` in the place of its own."""
        program = [command.program] if command.program else self.submit_command.split()
        return [*program, *flags, *command.kept, *command.operands]

    def undoing_flags(self, request: Request, settings: Settings) -> list[str]:
        """Flags that switch off what a script may ask for and this request does not."""
        return []

    def piped(self, command: CommandLine) -> CommandLine | None:
        """The command for the same script on stdin, which is how a directive that no flag undoes is left out.

        None where that would be another job; the user is then told to edit the file.
        """
        return replace(command, operands=()) if len(command.operands) <= 1 else None

    def unheld(self, job: Row) -> tuple[str, list[str]] | None:
        """For a job whose hold its owner can lift: that change in words, and the job's flags after it."""
        return None

    def alter(self, job: Row, was: Request, wanted: Request, settings: Settings) -> list[list[str]]:
        """The commands with which its owner turns a waiting job, a row of `jobs`, into `wanted`.

        Empty unless they make the whole change: the job must then be submitted again.
        """
        return []

    def has_submit_filter(self, settings: Settings) -> bool:
        """Whether the site may refuse or change a job by rules that no listing shows."""
        return True

    def lists_settle_access(self, queue: str, settings: Settings) -> bool:
        """Without such a filter: whether a dry run could add nothing to what the listings say of access."""
        return False

    def dry_run_hazard(self, request: Request, settings: Settings) -> str | None:
        """Why testing this request could harm the scheduler. It is then not tested."""
        return None

    def dry_run(self, request: Request, settings: Settings) -> Sequence[Query]:
        """Commands that test the request and create nothing."""
        return ()

    def on_predicted_nodes(
        self, request: Request, queue: str, said: DryRun, settings: Settings
    ) -> Request | None:
        """The prepared job, kept off nodes that would count for more under a limit than those the dry run chose."""
        return None

    def read_dry_run(
        self, request: Request, outputs: Sequence[Output], settings: Settings, zone: tzinfo
    ) -> DryRun:
        return DryRun("NOT_SUPPORTED")
