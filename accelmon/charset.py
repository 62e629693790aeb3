"""Which encoding a user's file is in. The standard library then decodes or streams it."""

import json


def encoding_of(head: bytes) -> str:
    r"""From its first four bytes: UTF-16 or UTF-32, with a BOM or without, or else UTF-8.

    Statistical guessers take short or slightly damaged UTF-8 for something else.

    >>> encoding_of("edge-01\n".encode("utf-16-be")), encoding_of(b"caf\xe9\n")
    ('utf-16-be', 'utf-8')
    """
    return json.detect_encoding(head)
