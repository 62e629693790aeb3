"""A bound on the requests that a source is left with.

A read from a dead network share can't be cancelled, and keeps its thread here or on the host.
"""

import asyncio
import functools
import inspect
from collections import defaultdict
from typing import Any, cast

from accelmon.sources.source import Source

MAX_UNANSWERED = 8  # for each method, so that stuck reads never hold up a stop


def limited(source: Source) -> Source:
    """A request joins an equal one that is unanswered, and waits its turn above the limit."""
    return cast(Source, _LimitedSource(source))


class _LimitedSource:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._unanswered: defaultdict[str, dict[asyncio.Task[Any], object]] = defaultdict(dict)

    def __getattr__(self, name: str) -> Any:
        if inspect.iscoroutinefunction(getattr(Source, name, None)):
            return functools.partial(self._request, name)
        return getattr(self._source, name)

    async def _request(self, method: str, *values: object, **named: object) -> Any:
        unanswered, arguments = self._unanswered[method], (values, named)

        def forget(task: asyncio.Task[Any]) -> None:
            del unanswered[task]
            if not task.cancelled():
                task.exception()  # or asyncio would report one that nobody waits for any more

        while True:
            for task, asked in unanswered.items():
                if asked == arguments and not task.done():
                    return await asyncio.shield(task)
            if len(unanswered) < MAX_UNANSWERED:
                break
            await asyncio.wait(unanswered, return_when=asyncio.FIRST_COMPLETED)
        task = asyncio.create_task(getattr(self._source, method)(*values, **named))
        unanswered[task] = arguments
        task.add_done_callback(forget)
        return await asyncio.shield(task)
