"""The OpenCL kernels, each with the result that the host expects.

Every launch gets a new seed that enters its result, so an earlier launch's can't pass for it.
"""

from __future__ import annotations

import random
from time import perf_counter
from typing import Any

import numpy as np
import pyopencl as cl

from worker_channel import JobError

WIDTHS = (1, 2, 4, 8, 16)
_CHAINS = 8  # independent ones, which keep two multiply-add pipes of four stages full
_STEPS = 1024
_STEPS_UNROLLED = 8
_FACTOR, _ADDEND = np.float32(0.999), np.float32(1e-4)
_FLOAT_TOLERANCE = 4e-4  # above the worst rounding of a chain, and below one step of it
_READS = 8  # vectors for each work item
_MAX_RESULTS = 2**23
_BLOCK_WORDS = 2**20
_MIN_DATA_BYTES = 512 * 2**20  # GPUs understate their caches, some of which hold 256 MiB
_MAX_DATA_BYTES = 2 * 2**30

_MARK = "kernel void mark(global uint *out, uint seed) { out[0] = ~seed; }"
# The factor and addend are arguments, and every lane reaches `out`: nothing can be folded away.
_OF_ONE_WIDTH = """
kernel void compute{width}(global float *out, uint first, uint seed, float factor, float addend) {{
    uint item = first + get_global_id(0);
    {floats} start = ({floats})({lanes}) + (float)((item + seed) % 1024);
    {floats} {chains};
    for (int i = 0; i < {loops}; i++) {{ {steps} }}
    {floats} sum = {chain_sum};
    out[item] = {lane_sum};
}}
kernel void bandwidth{width}(global uint *out, uint first, uint seed, global const {uints} *data) {{
    uint item = first + get_global_id(0), lane = get_local_id(0), stride = get_local_size(0);
    data += (item - lane) * {reads} + lane;
    {uints} sum = {read_sum};
    out[item] = seed + {lane_sum};
}}
"""


def _source(width: int) -> str:
    suffix, chains = str(width) if width > 1 else "", range(_CHAINS)
    return _OF_ONE_WIDTH.format(
        width=width,
        floats=f"float{suffix}",
        uints=f"uint{suffix}",
        lanes=", ".join(f"{lane}.0f" for lane in range(width)),
        chains=", ".join(f"x{n} = start + {n + 1}.0f" for n in chains),
        loops=_STEPS // _STEPS_UNROLLED,
        steps="".join(f"x{n} = x{n} * factor + addend; " for n in chains) * _STEPS_UNROLLED,
        chain_sum=" + ".join(f"x{n}" for n in chains),
        lane_sum=" + ".join(f"sum.s{lane:x}" for lane in range(width)) if width > 1 else "sum",
        reads=_READS,
        read_sum=" + ".join(f"data[{n} * stride]" for n in range(_READS)),
    )


class KernelSet:
    """A device with the kernels built and their buffers filled."""

    def __init__(self, device: Any) -> None:
        self.device = device
        context = cl.Context([device])
        profiling = cl.command_queue_properties.PROFILING_ENABLE
        self.queue = cl.CommandQueue(context, properties=profiling)
        source = _MARK + "".join(map(_source, WIDTHS))
        self.program = cl.Program(context, source).build(options=["-w"])

        room_bytes = min(device.max_mem_alloc_size, device.global_mem_size // 4, _MAX_DATA_BYTES)
        data_bytes = min(max(_MIN_DATA_BYTES, 8 * device.global_mem_cache_size), room_bytes)
        # Random, because some GPUs compress their memory.
        self.block = np.random.RandomState(0).randint(0, 2**32, _BLOCK_WORDS, np.uint32)
        blocks = max(1, data_bytes // self.block.nbytes)
        self.data = cl.Buffer(context, cl.mem_flags.READ_ONLY, blocks * self.block.nbytes)
        for number in range(blocks):
            words = self.block + np.uint32(number)
            cl.enqueue_copy(self.queue, self.data, words, dst_offset=number * words.nbytes)
        out_bytes = max(self.data.size // _READS, min(4 * _MAX_RESULTS, room_bytes))
        self.out = cl.Buffer(context, cl.mem_flags.WRITE_ONLY, out_bytes)

    def check(self, what: str, first_item: int, expected: Any, tolerance: float = 0) -> None:
        got = np.empty_like(expected)
        cl.enqueue_copy(self.queue, got, self.out, src_offset=first_item * got.itemsize)
        right = np.isclose(got, expected, rtol=tolerance, atol=0)
        if not right.all():
            at = int(right.argmin())
            raise JobError(
                "result-wrong",
                f"the {what} kernel gave {got[at]} for work item {first_item + at}, "
                f"but the host expects {expected[at]}",
                "Suspect the driver, then overclocking, heat and faulty memory.",
            )


class Workload:
    """A kernel whose work comes in groups of equal size, so that any amount can be asked for."""

    NAME: str
    TOLERANCE = 0.0
    MAX_GROUP_ITEMS = 256
    giga_per_group: float  # operations or bytes
    _max_groups: int
    _own_arguments: tuple[Any, ...]

    def __init__(self, kernels: KernelSet, width: int) -> None:
        self._kernels = kernels
        self.width = width
        self._kernel = cl.Kernel(kernels.program, f"{self.NAME}{width}")
        allowed = self._kernel.get_work_group_info(
            cl.kernel_work_group_info.WORK_GROUP_SIZE, kernels.device
        )
        allowed = min(allowed, kernels.device.max_work_item_sizes[0], self.MAX_GROUP_ITEMS)
        self._group_items: int = 1 << (allowed.bit_length() - 1)  # so that groups tile a block
        self._next_group = 0
        self.groups: int = kernels.device.max_compute_units  # in one run

    def run(self) -> float:
        """Returns the seconds it took. Each run goes on where the last ended, in cold memory."""
        kernels, items, seed = self._kernels, self._group_items, random.getrandbits(31)
        start_group, left = self._next_group, self.groups
        start_s = perf_counter()
        while left:
            groups = min(left, self._max_groups - self._next_group)
            first_item = np.uint32(self._next_group * items)
            self._kernel.set_args(kernels.out, first_item, np.uint32(seed), *self._own_arguments)
            cl.enqueue_nd_range_kernel(kernels.queue, self._kernel, (groups * items,), (items,))
            self._next_group = (self._next_group + groups) % self._max_groups
            left -= groups
        kernels.queue.finish()
        elapsed_s = perf_counter() - start_s
        for offset in (random.randrange(self.groups), self.groups - 1):
            first = (start_group + offset) % self._max_groups * items
            kernels.check(self.NAME, first, self._expected(first, seed), self.TOLERANCE)
        return elapsed_s

    def _expected(self, first_item: int, seed: int) -> Any:
        raise NotImplementedError


class Compute(Workload):
    NAME = "compute"
    TOLERANCE = _FLOAT_TOLERANCE

    def __init__(self, kernels: KernelSet, width: int) -> None:
        super().__init__(kernels, width)
        self.giga_per_group = 2 * _STEPS * _CHAINS * width * self._group_items / 1e9
        self._max_groups = kernels.out.size // 4 // self._group_items
        self._own_arguments = (_FACTOR, _ADDEND)

    def _expected(self, first_item: int, seed: int) -> Any:
        bases = (first_item + seed + np.arange(self._group_items, dtype=np.int64)) % 1024
        starts = np.add.outer(bases, np.add.outer(np.arange(self.width), np.arange(_CHAINS) + 1))
        limit = float(_ADDEND) / (1 - float(_FACTOR))  # a chain nears it geometrically
        ends = limit + (starts - limit) * float(_FACTOR) ** _STEPS
        return ends.sum(axis=(1, 2)).astype(np.float32)


class Bandwidth(Workload):
    NAME = "bandwidth"
    MAX_GROUP_ITEMS = 1024  # long runs of addresses suit a CPU's prefetcher

    def __init__(self, kernels: KernelSet, width: int) -> None:
        super().__init__(kernels, width)
        self._group_words = _READS * width * self._group_items
        self.giga_per_group = 4 * self._group_words / 1e9
        self._max_groups = kernels.data.size // 4 // self._group_words
        self._own_arguments = (kernels.data,)

    def _expected(self, first_item: int, seed: int) -> Any:
        number, start = divmod(first_item * _READS * self.width, _BLOCK_WORDS)
        words = self._kernels.block[start : start + self._group_words] + np.uint32(number)
        sums = words.reshape(_READS, -1, self.width).sum(axis=(0, 2), dtype=np.uint32)
        return sums + np.uint32(seed)


class Launches:
    """Times a kernel of one work item from being queued to starting, by the driver's clock."""

    def __init__(self, kernels: KernelSet) -> None:
        self._kernels = kernels
        self._kernel = cl.Kernel(kernels.program, "mark")

    def run(self, duration_s: float) -> list[float]:
        """Returns each launch's latency in milliseconds."""
        kernels, seed, end_s = self._kernels, random.getrandbits(32), perf_counter() + duration_s
        self._kernel.set_args(kernels.out, np.uint32(seed))
        events: list[Any] = []
        while not events or perf_counter() < end_s:
            events.append(cl.enqueue_nd_range_kernel(kernels.queue, self._kernel, (1,), (1,)))
            kernels.queue.finish()
        kernels.check("launch", 0, ~np.array([seed], np.uint32))
        return [max(0, event.profile.start - event.profile.queued) / 1e6 for event in events]
