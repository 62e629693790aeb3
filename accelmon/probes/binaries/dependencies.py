"""Follows a file's needed libraries in the order, and by the rules, of glibc's loader."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

from accelmon.model.binary import LinkedLibrary, MissingLibrary
from accelmon.probes.binaries import file_span, library_places
from accelmon.probes.binaries.architectures import ELF_MAGIC
from accelmon.probes.binaries.elf import Elf, Linking
from accelmon.probes.binaries.file_span import UnreadableError
from accelmon.probes.binaries.libraries import Libraries, Lookup, SearchFolder, setup_script

_MAX_LIBRARIES = 1000
_MAX_MISSING = 100
_C_RUNTIME = re.compile(r"(ld-linux.*|lib(c|m|dl|rt|util|pthread|gcc_s|stdc\+\+))\.so\.[0-9]+")


@dataclass(frozen=True, kw_only=True, slots=True)
class _Loaded:
    place: SearchFolder
    linking: Linking
    # Its own, then those of the files that brought it in. Unlike these, a RUNPATH isn't inherited.
    rpath: tuple[SearchFolder, ...]
    runpath: tuple[SearchFolder, ...]
    nearby: tuple[SearchFolder, ...]  # where to look for a copy of what it lacks


class Dependencies:
    def __init__(self, libraries: Libraries, start: SearchFolder, linking: Linking) -> None:
        self.found: dict[LinkedLibrary, SearchFolder] = {}
        self.missing: dict[str, MissingLibrary] = {}
        self.unchecked: list[str] = []
        self.gaps: list[str] = []
        self._libraries = libraries
        self._program_folder = _folder(start)
        # A sysroot without libc is an excerpt of a machine, which surely had one.
        self._is_excerpt = not libraries.root.live and not libraries.find("libc.so.6")
        self._names = {linking.soname}
        self._files = {start.root.resolve(start.path)}
        self._queue = [self._loaded(start, linking, None)]
        if linking.interpreter:
            self._add_interpreter(linking.interpreter, start)
        self._follow()

    def _follow(self) -> None:
        for requester in self._queue:  # which grows meanwhile: the loader goes breadth first
            for name in requester.linking.needed:
                if len(self.found) >= _MAX_LIBRARIES or len(self.missing) >= _MAX_MISSING:
                    limits = f"{_MAX_LIBRARIES} libraries, or {_MAX_MISSING} missing ones"
                    self.gaps.append(f"the search ends at {limits}")
                    return
                if known := self.missing.get(name):
                    needed_by = (*known.needed_by, requester.place.path)
                    self.missing[name] = replace(known, needed_by=needed_by)
                elif name not in self._names:
                    self._add(name, requester)

    def _add_interpreter(self, path: str, program: SearchFolder) -> None:
        lookup = self._libraries.look_up(path if "/" in path else f"./{path}")
        name = os.path.basename(path)
        self._names.add(name)
        if lookup.found:
            self.found[LinkedLibrary(name=name, path=path)] = lookup.found
        elif self._is_excerpt:
            self.unchecked.append(name)
        else:
            self.missing[path] = MissingLibrary(
                name=path, needed_by=(program.path,), is_interpreter=True, refused=lookup.refused
            )

    def _add(self, name: str, requester: _Loaded) -> None:
        lookup = self._look_up(name, requester)
        if place := lookup.found:
            try:
                self._load(name, place, requester)
                return
            except UnreadableError as error:
                lookup = Lookup(refused=(f"{place.path} {error}",), blocker=place.path)
        if self._is_excerpt and _C_RUNTIME.fullmatch(name):
            self._names.add(name)
            self.unchecked.append(name)
        else:
            missing = describe_missing(self._libraries, name, requester.nearby, lookup)
            stale = missing.cache_is_stale and requester.linking.searches_system
            needed_by = (requester.place.path,)
            self.missing[name] = replace(missing, needed_by=needed_by, cache_is_stale=stale)

    def _look_up(self, name: str, requester: _Loaded) -> Lookup:
        if "/" in name:
            return self._libraries.first_usable(
                self._libraries.places(name, _folder(requester.place))
            )
        return self._libraries.look_up(
            name,
            rpath=requester.rpath if requester.linking.runpath is None else (),
            runpath=requester.runpath,
            program_folder=self._program_folder,
            system=requester.linking.searches_system,
        )

    def _load(self, name: str, place: SearchFolder, requester: _Loaded) -> None:
        if (real := place.root.resolve(place.path)) not in self._files:
            linking = _read_linking(place)
            self._files.add(real)
            self._names.add(linking.soname)
            self._queue.append(self._loaded(place, linking, requester))
            self.found[LinkedLibrary(name=name, path=place.path)] = place
        self._names.add(name)

    def _loaded(self, place: SearchFolder, linking: Linking, parent: _Loaded | None) -> _Loaded:
        rpath = self._libraries.places(linking.rpath or "", _folder(place))
        runpath = self._libraries.places(linking.runpath or "", _folder(place))
        if parent:
            nearby = [*parent.nearby, _folder(place)]
        else:
            nearby = [SearchFolder(place.root, each) for each in library_places.beside(place.path)]
        return _Loaded(
            place=place,
            linking=linking,
            rpath=tuple(dict.fromkeys([*rpath, *(parent.rpath if parent else ())])),
            runpath=tuple(runpath),
            nearby=tuple(dict.fromkeys([*nearby, *rpath, *runpath])),
        )


def describe_missing(
    libraries: Libraries, name: str, nearby: Iterable[SearchFolder], lookup: Lookup
) -> MissingLibrary:
    strays = [each for each in libraries.stray_copies(name, nearby) if each.path != lookup.blocker]
    copies = [each for each in strays if os.path.basename(each.path) == os.path.basename(name)]
    others = [stray.path for stray in strays if stray not in copies]
    return MissingLibrary(
        name=name,
        needed_by=(),
        refused=lookup.refused,
        blocker=lookup.blocker,
        copies=tuple(copy.path for copy in copies),
        other_versions=tuple(dict.fromkeys([*libraries.installed_versions(name), *others])),
        setup_script=setup_script(copies[0]) if copies else None,
        cache_is_stale=bool(copies) and _folder(copies[0]).path in libraries.configured_folders,
    )


def is_placeholder(place: SearchFolder) -> bool:
    return not place.root.live and place.root.read(place.path, len(ELF_MAGIC)) != ELF_MAGIC


def _read_linking(place: SearchFolder) -> Linking:
    if is_placeholder(place):
        return Linking()
    with file_span.opened(place.root.locate(place.path)) as span:
        elf = Elf(span)
        if elf.header.e_type != "ET_DYN":
            raise UnreadableError("is not a shared library")
        elf.check_complete()
        return elf.linking()


def _folder(place: SearchFolder) -> SearchFolder:
    return SearchFolder(place.root, os.path.dirname(place.path))
