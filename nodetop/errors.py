"""The exceptions that nodetop raises. Each message is one line, fit to show to a user."""


class NodetopError(Exception):
    """Base of every error that nodetop raises on purpose."""

    exit_status = 2

    def __str__(self) -> str:
        """A second argument says what to do instead."""
        return "; ".join(map(str, self.args))


class UsageError(NodetopError):
    """A flag, size, name or SQL statement that cannot be used."""


class SourceError(NodetopError):
    """A snapshot, saved output or store that cannot be read or written."""


class SchedulerUnavailableError(NodetopError):
    """The cluster could not be read."""

    exit_status = 3


class NoBackendError(SchedulerUnavailableError):
    """The scheduler that was asked for is not installed here."""


def near(name: str, names: list[str]) -> str:
    """What to try instead of a name that does not exist."""
    import difflib

    close = (
        difflib.get_close_matches(name, names, 4, 0.5)
        or [known for known in names if name.lower() in known.lower()][:4]
    )
    if close:
        return f"did you mean {' or '.join(close)}?"
    if not names:
        return "there are none"
    return f"choose from {', '.join(known[:40] for known in names[:12])}" + (
        " and more" if len(names) > 12 else ""
    )
