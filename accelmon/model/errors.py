"""The one error that reaches users as a message."""


class UserError(Exception):
    """A request can't be met. The message says why, and what to do where that is known."""
