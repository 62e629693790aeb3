"""The exit codes that scripts rely on."""

DONE = 0
FAILED = 1
BAD_INPUT = 2
KILLED_AS_HUNG = 124
INTERRUPTED = 130


def of_signal(number: int) -> int:
    return 128 + number
