"""Findings about whether these GPUs and their driver can run a file's CUDA code."""

import os
from collections.abc import Iterator, Sequence

from accelmon.model.binary import Binary
from accelmon.model.cuda_code import CudaCode, Version, version
from accelmon.model.device import Device
from accelmon.model.finding import Finding
from accelmon.text import binary as binary_text
from accelmon.text import summaries
from accelmon.text.binary import dotted

# The first CUDA release that compiles for a capability, by the lowest capability of each step.
_FIRST_TOOLKIT = {
    (3, 0): (6, 0), (5, 0): (6, 5), (5, 3): (7, 0), (6, 0): (8, 0), (7, 0): (9, 0), (7, 2): (9, 1),
    (7, 5): (10, 0), (8, 0): (11, 0), (8, 6): (11, 1), (8, 7): (11, 4), (8, 8): (13, 0),
    (8, 9): (11, 8), (10, 0): (12, 8), (10, 3): (12, 9), (10, 4): (13, 0), (12, 0): (12, 8),
    (12, 1): (12, 9), (12, 2): (13, 0),
}  # fmt: skip
# Below that capability: the last major release of CUDA, and the last driver branch if known.
_LAST_SUPPORT = (((3, 0), 8, None), ((3, 5), 10, None), ((5, 0), 11, 470), ((7, 5), 12, 580))
_MIN_DRIVER = {
    (10, 0): "410.48", (10, 1): "418.39", (10, 2): "440.33",
    (11, 0): "450", (12, 0): "525", (13, 0): "580",
}  # fmt: skip


def diagnose(binary: Binary, gpus: Sequence[Device]) -> Iterator[Finding]:
    by_capability: dict[Version, list[Device]] = {}
    for gpu in gpus:
        if capability := version(gpu.compute_capability):
            by_capability.setdefault(capability, []).append(gpu)
    for capability, same_gpus in by_capability.items():
        yield from _mismatch(binary, capability, same_gpus)
        yield from _partial_support(binary, capability, same_gpus[0])
    if old_driver := _runtime_too_new(binary, gpus):
        yield old_driver
    else:
        for capability, same_gpus in by_capability.items():
            yield from _ptx_jit(binary, capability, same_gpus)
    if binary.cuda_code and not by_capability:
        yield Finding(
            id="cuda-gpu-unknown",
            severity="info",
            title=f"{binary.name} contains CUDA code, but no GPU's compute capability is known",
            evidence=tuple(map(binary_text.code_summary, binary.cuda_code)),
            fix="Check the file on the machine that will run it, with NVIDIA's driver working.",
            subject=binary.path,
        )


def _mismatch(binary: Binary, capability: Version, gpus: list[Device]) -> Iterator[Finding]:
    routes = {code: code.routes(capability, None) for code in binary.cuda_code}
    lacking = [code for code in routes if routes[code]["none"]]
    unusable = [code for code in lacking if set(routes[code]) == {"none"}]
    if not (affected := unusable or lacking):
        return
    evidence = _describe(gpus)
    for code in lacking:
        evidence.append(binary_text.code_summary(code))
        if code not in unusable:
            evidence += _incompatible_modules(code, capability)
    gpu = f"{gpus[0].name or summaries.device_label(gpus[0])} (sm_{_digits(capability)})"
    yield Finding(
        id="cuda-arch-mismatch",
        # The program may never call the modules that lack code.
        severity="error" if unusable else "warning",
        title=f"{'No' if unusable else 'Not all'} CUDA code in {_names(affected)} runs on {gpu}",
        evidence=tuple(evidence),
        fix=_rebuild(affected, capability),
        subject=gpus[0].id,
    )


def _partial_support(binary: Binary, capability: Version, gpu: Device) -> Iterator[Finding]:
    for code in binary.cuda_code:
        incompatible = _incompatible_modules(code, capability)
        if code.is_tuned_per_gpu and incompatible and not code.routes(capability, None)["none"]:
            yield Finding(
                id="cuda-arch-partial",
                severity="info",
                title=f"Some CUDA code in {_names([code])} is not for sm_{_digits(capability)}",
                evidence=(binary_text.code_summary(code), *incompatible),
                fix="That is normal in libraries such as cuBLAS, and in a file that links them in. "
                f"If a kernel of your own fails to launch: {_rebuild([code], capability)}",
                subject=gpu.id,
            )


def _incompatible_modules(code: CudaCode, capability: Version) -> list[str]:
    incompatible = [each for each in code.modules if each.route(capability, None) == "none"]
    held = binary_text.targets(target for each in incompatible for target in each.targets)
    count, total = (sum(each.count for each in some) for some in (incompatible, code.modules))
    return [f"{count} of {total} modules hold only {held}"] if incompatible else []


def _runtime_too_new(binary: Binary, gpus: Sequence[Device]) -> Finding | None:
    if not (runtime := binary.cuda_runtime):
        return None
    outdated = [gpu for gpu in gpus if runtime.outruns(version(gpu.cuda_version))]
    if not outdated:
        return None
    needed = runtime.min_driver
    release = dotted(needed).removesuffix(".0")
    driver = f"{_MIN_DRIVER[needed]} or newer" if needed in _MIN_DRIVER else f"for CUDA {release}"
    rebuild = f"with CUDA {outdated[0].cuda_version} or older"
    fix = f"Install NVIDIA's driver {driver}, or rebuild {rebuild}."
    for gpu in outdated:
        capability = version(gpu.compute_capability)
        last_major, last_driver = _last_support(capability) if capability else (None, None)
        if last_major and last_major < runtime.major:
            branch = f", and its drivers end at {last_driver}" if last_driver else ""
            name = gpu.name or summaries.device_label(gpu)
            fix = f"Rebuild {rebuild}: CUDA {release} has dropped {name}{branch}."
    return Finding(
        id="cuda-driver-too-old",
        severity="error",
        title=f"{binary.name} needs CUDA {release}; the driver supports {outdated[0].cuda_version}",
        evidence=(f"CUDA runtime {binary_text.cuda_runtime(runtime)}", _driver(outdated[0])),
        fix=fix,
        subject=binary.path,
    )


def _ptx_jit(binary: Binary, capability: Version, gpus: list[Device]) -> Iterator[Finding]:
    driver = version(gpus[0].cuda_version)
    routes = {code: code.routes(capability, driver) for code in binary.cuda_code}
    if too_new := [code for code in routes if routes[code]["ptx-too-new"]]:
        needed = dotted(max(code.toolkit or (0, 0) for code in too_new))
        versions = f"the PTX is from CUDA {needed}; {_driver(gpus[0])}"
        yield Finding(
            id="cuda-driver-too-old",
            severity="error",
            title=f"The driver is too old to compile the PTX in {_names(too_new)}",
            evidence=(*_describe(gpus), *map(binary_text.code_summary, too_new), versions),
            fix=f"{_rebuild(too_new, capability)} Or install a driver that supports CUDA {needed}.",
            subject=gpus[0].id,
        )
    elif jit := [code for code in routes if routes[code]["jit"]]:
        yield Finding(
            id="cuda-ptx-jit",
            severity="info",
            title=f"{_names(jit)} runs on sm_{_digits(capability)} only through PTX JIT",
            evidence=(*_describe(gpus), *map(binary_text.code_summary, jit)),
            fix="The driver compiles the PTX at the first start, which can take minutes, and "
            "caches it in ~/.nv/ComputeCache; delete that folder if the program still fails. "
            + _rebuild(jit, capability),
            subject=gpus[0].id,
        )


def _rebuild(files: list[CudaCode], capability: Version) -> str:
    digits = _digits(capability)
    advice = (
        f"Rebuild {_names(files)} with `-gencode arch=compute_{digits},code=sm_{digits}` "
        f"(in CMake, `-DCMAKE_CUDA_ARCHITECTURES={digits}`)."
    )
    toolkit = max((code.toolkit for code in files if code.toolkit), default=None)
    built = f" (this build used {dotted(toolkit)})" if toolkit else ""
    steps = [step for step in _FIRST_TOOLKIT if step <= capability]
    first = _FIRST_TOOLKIT[max(steps)] if steps else None
    last_major, _ = _last_support(capability)
    if first and (toolkit < first if toolkit else not last_major):
        return f"{advice} That needs CUDA {dotted(first)} or newer{built}."
    if last_major:
        return f"{advice} That needs CUDA {last_major}.x or older{built}."
    return advice


def _last_support(capability: Version) -> tuple[int | None, int | None]:
    ends = ((major, driver) for below, major, driver in _LAST_SUPPORT if capability < below)
    return next(ends, (None, None))


def _describe(gpus: list[Device]) -> list[str]:
    return [f"{summaries.device_label(gpu)}: {binary_text.gpu_kind(gpu)}" for gpu in gpus]


def _driver(gpu: Device) -> str:
    name = f"driver {gpu.driver_version}" if gpu.driver_version else "the driver"
    return f"{name} supports CUDA up to {gpu.cuda_version}"


def _names(files: list[CudaCode]) -> str:
    return " and ".join(os.path.basename(code.path) for code in files)


def _digits(capability: Version) -> str:
    return f"{capability[0]}{capability[1]}"
