"""Counting finished inferences, cheaply and in bounded memory."""

from __future__ import annotations

import math
from time import perf_counter

import numpy as np

from worker_channel import Channel

REPORT_EVERY_S = 0.5


class LatencyHistogram:
    """Percentiles to within 0.1%, from buckets that each are 0.2% wider than the last."""

    LOWEST_MS = 1e-4
    HIGHEST_MS = 1e7
    LOG_GROWTH = math.log(1.002)

    def __init__(self) -> None:
        buckets = int(math.log(self.HIGHEST_MS / self.LOWEST_MS) / self.LOG_GROWTH) + 1
        self._counts = np.zeros(buckets, np.int64)
        self.count = 0
        self._sum_ms = 0.0
        self._min_ms = math.inf
        self._max_ms = 0.0

    def add(self, latencies_ms: list[float], possible_ms: float = math.inf) -> None:
        # OpenVINO times requests by the wall clock, so setting that gives impossible values.
        values_ms = np.array(latencies_ms)
        values_ms = values_ms[(values_ms >= 0) & (values_ms <= possible_ms)]
        if not len(values_ms):
            return
        ratios = values_ms.clip(self.LOWEST_MS, self.HIGHEST_MS) / self.LOWEST_MS
        buckets = (np.log(ratios) / self.LOG_GROWTH).astype(np.int64)
        self._counts += np.bincount(buckets, minlength=len(self._counts))
        self.count += len(values_ms)
        self._sum_ms += float(values_ms.sum())
        self._min_ms = min(self._min_ms, float(values_ms.min()))
        self._max_ms = max(self._max_ms, float(values_ms.max()))

    def summary_ms(self) -> dict[str, float]:
        if not self.count:
            return {}
        summary = {"min": self._min_ms, "mean": self._sum_ms / self.count, "max": self._max_ms}
        running_total = self._counts.cumsum()
        for percent in (50, 90, 99):
            bucket = int(running_total.searchsorted(math.ceil(self.count * percent / 100)))
            middle_ms = self.LOWEST_MS * math.exp((bucket + 0.5) * self.LOG_GROWTH)
            summary[f"p{percent}"] = min(max(middle_ms, self._min_ms), self._max_ms)
        return summary


class Meter:
    """Times the measuring phase. It reports only finished work, so silence means none."""

    def __init__(self, channel: Channel, duration_s: float) -> None:
        self._channel = channel
        self._histogram = LatencyHistogram()
        self._inferences = 0
        self._unreported_ms: list[float] = []
        self.record = self._unreported_ms.append  # the hot path: no Python frame
        self._start = perf_counter()
        self._end = self._start + duration_s
        self._next_report = self._start + REPORT_EVERY_S

    def keep_going(self) -> bool:
        now = perf_counter()
        if now >= self._end or self._channel.stop_requested:
            return False
        if now >= self._next_report:
            self.report()
        return True

    def report(self) -> None:
        if not self._unreported_ms:
            return
        now = perf_counter()
        self._histogram.add(self._unreported_ms, possible_ms=1000 * (now - self._start))
        self._inferences += len(self._unreported_ms)
        self._unreported_ms.clear()
        self._next_report = now + REPORT_EVERY_S
        self._channel.send(
            "progress",
            inferences=self._inferences,
            measured_s=now - self._start,
            latency_ms=self._histogram.summary_ms(),
        )
