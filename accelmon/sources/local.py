"""This machine: a poller task for each prober and one for the run folders."""

import asyncio
import contextlib
import socket
import time
from collections.abc import AsyncGenerator
from dataclasses import replace

from accelmon.diagnose.machine import diagnose
from accelmon.model.errors import UserError
from accelmon.model.finding import Finding, worst_first
from accelmon.model.job import Job
from accelmon.model.recovery import Outcome, Plan
from accelmon.model.run import Run, Sample
from accelmon.model.snapshot import Probe, Snapshot, System
from accelmon.probes.host import HostProber
from accelmon.probes.myriad import MyriadProber
from accelmon.probes.nvml import NvmlProber
from accelmon.probes.opencl import OpenClProber
from accelmon.probes.openvino import OpenVinoProber
from accelmon.probes.prober import Prober, Reading, Rescan, next_tick
from accelmon.probes.stick_watch import StickWatch
from accelmon.recovery import recover
from accelmon.runs import checks, control, output
from accelmon.runs.store import Listing, RunStore
from accelmon.sources import paths
from accelmon.sources.threads import in_thread

RECENT_RUNS = 20
_RUNS_EVERY_S = 0.5
_GATHER_S = 0.05  # pollers wake together; this lets all their readings into one frame
_GRAPH_SAMPLES = 600
_NOT_YET = Reading(state="starting", settled=False)


class LocalSource:
    def __init__(self, interval_s: float = 1.0) -> None:
        self.interval_s = interval_s
        self._store = RunStore()
        self._rescan = Rescan()
        self._probers: list[Prober] = [
            HostProber(interval_s),
            NvmlProber(interval_s, self._rescan),
            OpenClProber(self._rescan),
            MyriadProber(self._rescan),
            OpenVinoProber(self._rescan),
        ]
        self._readings = dict.fromkeys([*(p.name for p in self._probers), "runs"], _NOT_YET)
        self._answered_s: dict[str, float] = {}
        self._listing = Listing()
        self._news = asyncio.Event()

    def snapshots(self) -> AsyncGenerator[Snapshot, None]:
        return self._snapshots(self._probers)

    async def _snapshots(self, probers: list[Prober]) -> AsyncGenerator[Snapshot, None]:
        pollers = [asyncio.create_task(self._poll(prober)) for prober in probers]
        pollers.append(asyncio.create_task(self._poll_runs()))
        try:
            while True:
                yield self._snapshot()
                await self._news.wait()
                await asyncio.sleep(_GATHER_S)
                self._news.clear()
        finally:
            for poller in pollers:
                poller.cancel()
            await asyncio.gather(*pollers, return_exceptions=True)

    async def settled_snapshot(self) -> Snapshot:
        """The first snapshot to which every probe has given its answer or used up its time."""
        host, *others = self._probers
        self._record(host.name, await anext(host.readings()))  # before our probes load the CPU
        async with contextlib.aclosing(self._snapshots(others)) as snapshots:
            while True:
                snapshot = await anext(snapshots)
                if all(reading.settled for reading in self._readings.values()):
                    return snapshot

    def rescan(self) -> None:
        self._rescan.request()

    async def check(self, job: Job) -> Job:
        return await in_thread(lambda: checks.checked(job))

    async def start(self, job: Job) -> Run:
        run = await in_thread(lambda: control.start(self._store, job))
        await self._read_runs()
        return run

    async def stop(self, run_id: str, *, force: bool = False) -> None:
        how = control.FORCE if force else control.STOP
        await in_thread(lambda: control.request_stop(self._store, run_id, how))

    async def history(self, most: int | None) -> tuple[Run, ...]:
        return await in_thread(lambda: self._store.read_all(self._store.ids()[:most]).runs)

    async def samples(self, run_id: str) -> tuple[Sample, ...]:
        return await in_thread(lambda: self._store.folder(run_id).read_samples(_GRAPH_SAMPLES))

    async def output(self, run_id: str, most_lines: int) -> tuple[str, ...]:
        folder = self._store.folder(run_id).path
        return await in_thread(lambda: output.last_lines(folder, most_lines))

    async def damage(self, run_id: str) -> tuple[Finding, ...]:
        return await in_thread(lambda: self._store.damage(run_id))

    async def model_paths(self, prefix: str) -> list[str]:
        return await in_thread(lambda: paths.model_paths(prefix))

    async def recovery_plan(self, port: str) -> Plan:
        return await in_thread(lambda: recover.plan(port))

    async def recover(self, port: str, step: int) -> Outcome:
        return await in_thread(lambda: recover.take_step_apart(port, step))

    async def forget(self, port: str) -> None:
        await in_thread(lambda: StickWatch().forget(port))

    async def _poll(self, prober: Prober) -> None:

        try:
            async for reading in prober.readings():
                self._record(prober.name, reading)
        except Exception as error:  # a fault of ours in one probe must not blank the others
            self._record(prober.name, Reading(state="failed", error=f"internal error: {error!r}"))

    async def _poll_runs(self) -> None:
        while True:
            await self._read_runs()
            await next_tick(_RUNS_EVERY_S)

    async def _read_runs(self) -> None:
        try:
            listing = await in_thread(lambda: self._store.recent(RECENT_RUNS))
        except UserError as error:
            self._listing = Listing()
            self._record("runs", Reading(state="failed", error=str(error)))
            return
        if _states(listing) != _states(self._listing):
            self._news.set()
        self._listing = listing
        self._record("runs", Reading())

    def _record(self, name: str, reading: Reading) -> None:
        # The host's reading sets the pace. Between two of them, only a change of state is news.
        if reading.system or _outline(reading) != _outline(self._readings[name]):
            self._news.set()
        self._readings[name] = reading
        if reading.state == "ok":
            self._answered_s[name] = time.monotonic()

    def _snapshot(self) -> Snapshot:
        readings = self._readings.values()
        snapshot = Snapshot(
            host=socket.gethostname(),
            time=time.time(),
            system=self._readings["host"].system or System(),
            probes=tuple(map(self._probe, self._readings)),
            devices=tuple(device for r in readings for device in r.devices),
            opencl=self._readings["opencl"].platforms,
            icds=self._readings["opencl"].icds,
            openvino_devices=self._readings["openvino"].openvino_devices,
            runs=self._listing.runs,
        )
        findings = worst_first([*diagnose(snapshot), *self._listing.findings])
        return replace(snapshot, findings=findings)

    def _probe(self, name: str) -> Probe:
        reading, answered_s = self._readings[name], self._answered_s.get(name)
        return Probe(
            name=name,
            state=reading.state,
            age_s=None if answered_s is None else round(time.monotonic() - answered_s, 3),
            error=reading.error,
            error_code=reading.error_code,
        )


def _outline(reading: Reading) -> object:
    devices = [(device.id, device.state, device.usb, device.story) for device in reading.devices]
    return devices, replace(reading, devices=())


def _states(listing: Listing) -> object:
    return [
        (run.id, run.state, run.phase, run.stop_is_held, run.worker_alive) for run in listing.runs
    ]
