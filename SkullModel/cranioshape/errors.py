"""The one error that users are meant to read."""


class InputError(ValueError):
    """An input cannot be used. The message is one line: what is wrong, and what to do."""
