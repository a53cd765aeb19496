"""The exceptions that nodetop raises. Each message is one line, fit to show to a user."""


class NodetopError(Exception):
    """Base of every error that nodetop raises on purpose."""

    exit_status = 2


class UsageError(NodetopError):
    """A flag, size, name or SQL statement that cannot be used."""


class SourceError(NodetopError):
    """A snapshot, saved output or store that cannot be read or written."""


class SchedulerUnavailableError(NodetopError):
    """The cluster could not be read."""

    exit_status = 3


class NoBackendError(SchedulerUnavailableError):
    """The scheduler that was asked for is not installed here."""
