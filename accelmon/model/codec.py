"""The JSON form of the model, used for output, run folders and messages from children."""

import json
import math
import re
from typing import Any, TypeVar

import msgspec

SCHEMA = 1
# JSON allows these raw, but terminals act on them: DEL, C1, line separators and bidi controls.
TERMINAL_CONTROLS = "\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069"
_TERMINAL_CONTROL = re.compile(f"[{TERMINAL_CONTROLS}]")

T = TypeVar("T")


def to_json(value: object) -> str:
    try:
        text = msgspec.json.encode(value).decode()
    except UnicodeEncodeError:  # a file name that is not UTF-8
        return json.dumps(value, default=_fields, separators=(",", ":"))
    if text.isascii() and "\x7f" not in text:
        return text
    return _TERMINAL_CONTROL.sub(lambda control: f"\\u{ord(control[0]):04x}", text)


def indented(text: str) -> str:
    try:
        return msgspec.json.format(text, indent=2)
    except msgspec.DecodeError:  # a file name that is not UTF-8
        return text


def document(value: object = None, **extra: object) -> dict[str, Any]:
    """A top-level object as scripts see it."""
    return {"schema": SCHEMA, **({} if value is None else _fields(value)), **extra}


def read(text: bytes, kind: type[T]) -> T:
    """Both `parse` and `convert`, several times faster where nothing is unusual."""
    try:
        return msgspec.json.decode(text, type=kind)
    except (ValueError, RecursionError):
        return convert(parse(text), kind)


def parse(text: str | bytes) -> Any:
    """Parse JSON, or raise ValueError. A number that is not finite reads as unknown."""
    try:
        return _DECODER.decode(text if isinstance(text, str) else text.decode("utf-8-sig"))
    except RecursionError:
        raise ValueError("nested too deeply") from None


def convert(data: object, kind: type[T]) -> T:
    """Build `kind` from parsed JSON, or raise ValueError. Unknown fields are ignored."""
    try:
        return msgspec.convert(data, kind)
    except msgspec.ValidationError as error:
        raise ValueError(str(error)) from None


def _fields(value: Any) -> dict[str, Any]:
    return {name: getattr(value, name) for name in value.__dataclass_fields__}


def _finite(text: str) -> float | None:
    number = float(text)
    return number if math.isfinite(number) else None


_DECODER = json.JSONDecoder(parse_float=_finite, parse_constant=_finite)
