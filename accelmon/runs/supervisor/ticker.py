"""The supervisor's pace: slow while nothing is due, and cut short by what can't wait."""

import asyncio
import time

TICK_S = 0.1


class Ticker:
    def __init__(self) -> None:
        self._woken = asyncio.Event()
        self._is_slow = False
        self._hurried_s = 0.0

    def wake(self) -> None:
        self._woken.set()

    def hurry(self) -> None:
        """A program has written. That may be progress, whose pace only quick ticks can measure."""
        self._hurried_s = time.monotonic()
        if self._is_slow:
            self._is_slow = False
            self.wake()

    async def wait(self, wanted_s: float) -> None:
        wait_s = TICK_S if time.monotonic() - self._hurried_s < TICK_S else wanted_s
        self._is_slow = wait_s > TICK_S
        timer = asyncio.get_running_loop().call_later(wait_s, self.wake)
        await self._woken.wait()
        self._woken.clear()
        timer.cancel()
