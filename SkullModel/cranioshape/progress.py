"""How long work tells its caller where it is. The caller cancels it by raising."""

from collections.abc import Callable

Progress = Callable[[float, str], None]


def stage(tell: Progress, start: float, end: float) -> Progress:
    """The progress of a step that spans a part of the whole."""
    return lambda fraction, message: tell(start + fraction * (end - start), message)


def silent(fraction: float, message: str) -> None:
    """The progress of a caller who does not ask for it."""
