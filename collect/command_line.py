"""How the user starts a job: all that stands around the flags which say what it needs."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class CommandLine:
    program: str = ""  # As typed, such as srun; empty where only flags or a script were given.
    flags: tuple[str, ...] = ()  # As `read_flags` and `read_script` take them.
    kept: tuple[str, ...] = ()  # Flags that `write_flags` leaves out and a new line must repeat, as --pty.
    operands: tuple[str, ...] = ()  # What follows the flags: a script or a command, with its arguments.
    script: str | None = None  # The file whose directives count.
    is_interactive: bool = False
    text: str | None = field(default=None, repr=False)  # The script's.
    variables: tuple[tuple[str, str], ...] = ()  # Those of the user's environment that the program obeys.
