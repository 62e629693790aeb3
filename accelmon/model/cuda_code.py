"""Compiled CUDA code, and the rules for which GPU and driver can run it."""

import re
from collections import Counter
from typing import Literal

from accelmon.model.base import model_class

Version = tuple[int, int]
# How a module gets onto a GPU, best first.
Route = Literal["cubin", "jit", "ptx-too-new", "none"]
_MAX_PLAIN_TARGET_SETS = 4


def version(text: str | None) -> Version | None:
    match = re.fullmatch(r"([0-9]{1,3})\.([0-9]{1,3})", text or "")
    return (int(match[1]), int(match[2])) if match else None


@model_class
class CudaTarget:
    """What one image was compiled for."""

    kind: Literal["cubin", "ptx"]
    capability: Version
    suffix: Literal["", "a", "f"] = ""
    toolkit: Version | None = None  # the CUDA release that made it, where that can be told

    @property
    def name(self) -> str:
        major, minor = self.capability
        return f"{'sm' if self.kind == 'cubin' else 'compute'}_{major}{minor}{self.suffix}"

    def suits(self, capability: Version) -> bool:
        if self.suffix == "a":
            return capability == self.capability
        tied_to_major = self.kind == "cubin" or self.suffix == "f"
        if tied_to_major and capability[0] != self.capability[0]:
            return False
        return capability >= self.capability


@model_class
class Modules:
    """Those compiled alike. From each module, as a rule a source file, a driver takes one image."""

    targets: tuple[CudaTarget, ...]
    count: int = 1

    def route(self, capability: Version, driver: Version | None) -> Route:
        suited = [target for target in self.targets if target.suits(capability)]
        if not suited:
            return "none"
        if any(target.kind == "cubin" for target in suited):
            return "cubin"
        # A driver runs cubins from a later minor release, but can't compile that release's PTX.
        readable = driver is None or any((ptx.toolkit or driver) <= driver for ptx in suited)
        return "jit" if readable else "ptx-too-new"


@model_class
class CudaCode:
    """The kernels in one file."""

    path: str
    modules: tuple[Modules, ...]

    @property
    def targets(self) -> list[CudaTarget]:
        return [target for modules in self.modules for target in modules.targets]

    @property
    def toolkit(self) -> Version | None:
        return max((target.toolkit for target in self.targets if target.toolkit), default=None)

    @property
    def is_tuned_per_gpu(self) -> bool:
        """Like cuBLAS, which has modules for each GPU and never calls the others."""
        sets = {frozenset(target.name for target in modules.targets) for modules in self.modules}
        return len(sets) > _MAX_PLAIN_TARGET_SETS

    def routes(self, capability: Version, driver: Version | None) -> Counter[Route]:
        """How many of the modules that this GPU would call take each route."""
        routes: Counter[Route] = Counter()
        optional = 0
        for modules in self.modules:
            route = modules.route(capability, driver)
            if route == "none" and all(target.suffix for target in modules.targets):
                optional += modules.count
            else:
                routes[route] += modules.count
        if self.is_tuned_per_gpu and routes["cubin"]:
            return Counter({"cubin": routes["cubin"]})
        # Beside other code, a module for one GPU family is a fast path that others never call.
        return routes or Counter({"none": optional})
