"""The requests that a source takes, read from the protocol, so that a new one needs no code."""

import functools
import inspect
from collections.abc import Callable, Coroutine
from typing import Any, NamedTuple, get_type_hints

from accelmon.model.checkup import Checkup
from accelmon.sources.source import Source


class Method(NamedTuple):
    signature: inspect.Signature
    hints: dict[str, Any]  # of each parameter, and of "return"


@functools.cache
def of_source() -> dict[str, Method]:
    requests = inspect.getmembers(Source, inspect.iscoroutinefunction)
    return {
        name: Method(inspect.signature(f), get_type_hints(f, localns={"Checkup": Checkup}))
        for name, f in requests
    }


class Forwarding:
    """A base for sources: each request that a subclass does not define goes to `forward`."""

    async def forward(self, method: str, arguments: dict[str, Any]) -> Any:
        raise NotImplementedError

    def __getattr__(self, name: str) -> Callable[..., Coroutine[Any, Any, Any]]:
        if name not in of_source():
            raise AttributeError(name)

        def request(*values: object, **named: object) -> Coroutine[Any, Any, Any]:
            arguments = of_source()[name].signature.bind(self, *values, **named).arguments
            del arguments["self"]
            return self.forward(name, arguments)

        return request
