"""The short form in which `stream --serve` sends values: only what the other end does not have.

Fields at their default are left out. In a list, a stretch of the items that were last sent under
the same name becomes {"same": [start, stop]}. Finished runs and old samples thus travel once.
"""

import dataclasses
from itertools import chain
from typing import Any, get_args, get_origin, get_type_hints

from accelmon.model import codec
from accelmon.model.snapshot import Snapshot
from accelmon.sources.vetting import vetted

MAX_LINE_BYTES = 32 * 2**20
MAX_SNAPSHOT_BYTES = 8 * 2**20  # they keep coming, and other hosts wait while one is read
_SNAPSHOT_HINTS = get_type_hints(Snapshot)


class Packer:
    def __init__(self) -> None:
        self._positions: dict[str, dict[str, int]] = {}

    def snapshot(self, snapshot: Snapshot) -> dict[str, Any]:
        return {
            name: self.value(f"snapshot.{name}", getattr(snapshot, name), hint)
            for name, hint in _SNAPSHOT_HINTS.items()
        }

    def value(self, name: str, value: Any, hint: Any) -> Any:
        if not _is_series(hint):
            return lean(value)
        known, texts = self._positions.get(name, {}), [codec.to_json(item) for item in value]
        self._positions[name] = {text: position for position, text in enumerate(texts)}
        packed: list[Any] = []
        stretch = [-1, -1]
        for item, text in zip(value, texts, strict=True):
            if (position := known.pop(text, None)) is None:
                packed.append(lean(item))
                stretch = [-1, -1]
            elif position == stretch[1]:
                stretch[1] += 1
            else:
                packed.append({"same": (stretch := [position, position + 1])})
        return packed

    def forget(self, name: str) -> None:
        """What was last packed under this name has not been sent after all."""
        self._positions.pop(name, None)


class Unpacker:
    """Its methods raise ValueError, and vet what they return."""

    def __init__(self) -> None:
        # Each item is wrapped, so that one that vetting has dropped still holds its position.
        self._items: dict[str, list[tuple[Any, ...]]] = {}

    def snapshot(self, packed: dict[str, Any]) -> Snapshot:
        if not {"host", "time"} <= packed.keys():
            raise ValueError("a snapshot lacks its host or its time")
        fields = {
            name: self.value(f"snapshot.{name}", packed[name], hint)
            for name, hint in _SNAPSHOT_HINTS.items()
            if name in packed
        }
        return Snapshot(**fields)

    def value(self, name: str, packed: Any, hint: Any) -> Any:
        if not _is_series(hint):
            return vetted(codec.convert(packed, hint))
        known, items = self._items.get(name, []), []
        reusable = len(known)  # each only once, or a short line could fill the memory
        for entry in codec.convert(packed, list[Any]):
            if isinstance(entry, dict) and entry.keys() == {"same"}:
                start, stop = codec.convert(entry["same"], tuple[int, int])
                if not 0 <= start < stop <= len(known) or (reusable := reusable - stop + start) < 0:
                    raise ValueError("the data refers to items that were never sent")
                items += known[start:stop]
            else:
                items.append(vetted((codec.convert(entry, get_args(hint)[0]),)))
        self._items[name] = items
        return tuple(chain.from_iterable(items))


def unknown_field(sent: Any, read: Any) -> str | None:
    """A field with a value that was dropped when `sent` was converted to `read`."""
    if not isinstance(sent, dict) or not dataclasses.is_dataclass(read):
        return None
    for name, value in sent.items():
        if name not in read.__dataclass_fields__:
            if value is not None:
                return str(name)
        elif inner := unknown_field(value, getattr(read, name)):
            return inner
    return None


def _is_series(hint: Any) -> bool:
    return get_origin(hint) is tuple and get_args(hint)[-1] is Ellipsis


def lean(value: Any) -> Any:
    """Without the fields that are at their default."""
    if isinstance(value, tuple | list):
        return [lean(item) for item in value]
    if not dataclasses.is_dataclass(value):
        return value
    return {
        name: lean(given)
        for name, field in value.__dataclass_fields__.items()
        if (given := getattr(value, name)) != field.default
    }
