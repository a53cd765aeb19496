"""The one exception of the labs."""


class LabError(Exception):
    """A lab could not do what was asked; the message is for the person who asked."""
