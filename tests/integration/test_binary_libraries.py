"""Which libraries a file gets. Where it can be asked, the real loader is the judge."""

import os
import re
import shutil
import subprocess

import pytest

from accelmon.diagnose.doctor.binary import diagnose
from accelmon.probes.binaries.binary import inspect
from accelmon.probes.binaries.libraries import Libraries
from accelmon.probes.sysroot import LIVE, Sysroot
from tests.rigs import binaries

pytestmark = pytest.mark.needs("gcc")
SPARC = 43
RPATH, RUNPATH = "-Wl,--disable-new-dtags,-rpath,", "-Wl,--enable-new-dtags,-rpath,"
LDCONFIG = shutil.which("ldconfig", path="/sbin:/usr/sbin:/usr/bin")


def check(path, root=LIVE, **environment):
    return inspect(str(path), Libraries(root, environment))


def place(folder, path, text=""):
    file = folder / path.lstrip("/")
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)
    return file


def chain(folder, program_flags=(), outer_flags=()):
    """bin/app needs lib/libouter.so, which needs lib/libinner.so.1."""
    inner = binaries.library(folder / "lib/libinner.so.1")
    outer = binaries.library(folder / "lib/libouter.so", inner, *outer_flags)
    link = f"-Wl,-rpath-link,{folder}/lib"
    return binaries.program(folder / "bin/app", outer, link, *program_flags)


@pytest.mark.parametrize(
    ("program_flags", "outer_flags", "variable", "missing"),
    [
        ([], [], "", ["libouter.so"]),
        ([], [], "/none;{}/lib", []),
        ([], [], "/none:", []),  # an empty entry is the working folder
        ([], [], "$ORIGIN/../lib", []),
        ([RPATH + "$ORIGIN/../lib"], [], "{}/other", []),
        ([RUNPATH + "${ORIGIN}/../lib"], [], "", ["libinner.so.1"]),
        ([RUNPATH + "$ORIGIN/../lib"], [RUNPATH + "$ORIGIN"], "{}/foreign:{}/other", []),
        ([RPATH + "$ORIGIN/../lib"], [RUNPATH + "/none"], "", ["libinner.so.1"]),
        ([RPATH + "$ORIGIN/../lib", "-Wl,-z,nodefaultlib"], [], "", ["libc.so.6"]),
    ],
)
@pytest.mark.slow
def test_libraries_resolve_as_the_loader_resolves_them(
    tmp_path, monkeypatch, program_flags, outer_flags, variable, missing
):
    link = tmp_path / "link"
    link.symlink_to(chain(tmp_path, program_flags, outer_flags))
    for folder in ("other", "foreign"):
        shutil.copytree(tmp_path / "lib", tmp_path / folder)
    binaries.for_machine(tmp_path / "foreign/libouter.so", SPARC)
    monkeypatch.chdir(tmp_path / "lib")
    environment = {"LD_LIBRARY_PATH": variable.replace("{}", str(tmp_path))}

    binary = check(link, **environment)

    assert [library.name for library in binary.missing] == missing
    started = subprocess.run([link], env=environment, capture_output=True, text=True)
    assert re.findall(r"shared libraries: (\S+):", started.stderr) == missing
    if not missing:
        tracing = environment | {"LD_TRACE_LOADED_OBJECTS": "1"}
        trace = subprocess.check_output([link], env=tracing, text=True)
        loaded = [path for path in re.findall(r"(\S+) \(0x", trace) if os.path.exists(path)]
        ours = [library.path for library in binary.libraries]
        assert sorted(map(os.path.realpath, ours)) == sorted(map(os.path.realpath, loaded))


@pytest.mark.parametrize("keep_bytes", [0, 100])
def test_a_damaged_library_hides_a_good_one(tmp_path, keep_bytes):
    app = chain(tmp_path)
    damaged = place(tmp_path, "bad/libinner.so.1")
    damaged.write_bytes((tmp_path / "lib/libinner.so.1").read_bytes()[:keep_bytes])
    environment = {"LD_LIBRARY_PATH": f"{tmp_path}/bad:{tmp_path}/lib"}
    assert subprocess.run([app], env=environment, capture_output=True).returncode == 127
    (finding,) = diagnose(check(app, **environment), [])
    assert finding.title == "libinner.so.1 is damaged"
    assert str(damaged) in finding.fix


def test_the_printed_export_makes_the_program_start(tmp_path):
    app = chain(tmp_path / "it's $HOME")
    (finding,) = diagnose(check(app), [])
    assert (finding.id, finding.subject) == ("library-not-found", "libouter.so")
    assert finding.evidence[0] == f"needed by {app}"
    command = finding.fix.split("`")[1]
    subprocess.run(["/bin/sh", "-c", f'{command}; "$0"', app], env={}, check=True)


def test_an_unsourced_openvino_is_named_with_its_script(tmp_path):
    install = tmp_path / "home/intel/openvino_2019.1.144"
    folder = install / "deployment_tools/inference_engine/lib/intel64"
    cldnn = binaries.library(folder / "libclDNN64.so")
    script = place(install, "bin/setupvars.sh")
    plugin = binaries.library(tmp_path / "app/libclDNNPlugin.so", cldnn)
    (finding,) = diagnose(check(plugin, HOME=f"{tmp_path}/home"), [])
    assert finding.subject == "libclDNN64.so"
    assert f"a copy is at {cldnn}" in finding.evidence
    assert f"`source {script}`" in finding.fix
    assert "sudo" in finding.fix


def test_another_version_is_shown_but_not_offered(tmp_path):
    wanted = binaries.library(tmp_path / "gone/libthing.so.1")
    app = binaries.program(tmp_path / "app/app", wanted)
    newer = wanted.rename(tmp_path / "app/libthing.so.2")
    (finding,) = diagnose(check(app), [])
    assert f"another version is at {newer}" in finding.evidence
    assert "LD_LIBRARY_PATH" not in finding.fix


def test_a_missing_interpreter_and_a_foreign_machine(tmp_path):
    app = binaries.program(tmp_path / "app", "-Wl,--dynamic-linker,/lib/ld-elsewhere.so.1")
    with pytest.raises(FileNotFoundError):
        subprocess.run([app])
    assert [finding.subject for finding in diagnose(check(app), [])] == ["/lib/ld-elsewhere.so.1"]
    binaries.for_machine(app, SPARC)
    assert [finding.id for finding in diagnose(check(app), [])] == ["binary-wrong-machine"]


def test_a_local_program_is_checked_against_a_sysroot(tmp_path):
    app = chain(tmp_path, [RUNPATH + "$ORIGIN/../lib"])
    root = Sysroot(str(tmp_path / "root"))
    place(tmp_path, "root/etc/hostname")
    binary = check(app, root)
    assert [library.name for library in binary.missing] == ["libinner.so.1"]
    assert "libc.so.6" in binary.unchecked
    place(tmp_path, "root/usr/lib/libinner.so.1")
    assert list(diagnose(check(app, root), [])) == []


@pytest.mark.parametrize("cache_format", ["new", "compat"])
def test_the_cache_decides_where_there_is_one(tmp_path, cache_format):
    root = tmp_path / "root"
    binaries.library(root / "srv/lib/libcached.so.1")
    place(root, "/etc/ld.so.conf", "/srv/lib\n")
    subprocess.run([LDCONFIG, "-r", root, "-c", cache_format], check=True)
    late = binaries.library(root / "usr/local/lib/liblate.so.1")
    place(root, "/etc/ld.so.conf", "/usr/local/lib\n")
    sysroot = Sysroot(str(root))
    assert Libraries(sysroot, {}).find("libcached.so.1") == "/srv/lib/libcached.so.1"
    (finding,) = diagnose(check(binaries.program(tmp_path / "bin/app", late), sysroot), [])
    assert finding.fix.startswith("Run `sudo ldconfig`")


def test_a_sysroot_without_a_cache_follows_its_configuration(tmp_path):
    place(tmp_path, "/etc/ld.so.conf", "include ld.so.conf.d/*.conf\n")
    place(tmp_path, "/etc/ld.so.conf.d/a.conf", "/srv/a # a\n#/srv/b\ninclude /etc/ld.so.conf\n")
    for path in ("/srv/a/liba.so", "/srv/b/libb.so", "/usr/lib/aarch64-linux-gnu/libarm.so"):
        place(tmp_path, path)
    libraries = Libraries(Sysroot(str(tmp_path)), {})
    assert libraries.find("liba.so") == "/srv/a/liba.so"
    assert libraries.find("libb.so") is None
    assert libraries.find("/srv/b/libb.so") == "/srv/b/libb.so"
    assert libraries.find("libarm.so") == "/usr/lib/aarch64-linux-gnu/libarm.so"
    assert libraries.find("libc.so.6") is None


def test_copies_put_the_wanted_version_first_and_leave_out_the_loaded_one(tmp_path):
    wheel = "/home/ada/miniconda3/envs/a/lib/python3.12/site-packages/nvidia/x/lib/libcudart.so.12"
    older = "/usr/local/cuda-11.8/lib64/libcudart.so.11.0"
    for path in (wheel, older, "/usr/local/cuda-11.8/lib64/libcudartx.so"):
        place(tmp_path, path)
    (tmp_path / "usr/local/cuda").symlink_to("/usr/local/cuda-11.8")
    root = Sysroot(str(tmp_path))
    assert [c.path for c in Libraries(root, {}).stray_copies("libcudart.so.12")] == [wheel, older]
    on_path = Libraries(root, {"LD_LIBRARY_PATH": os.path.dirname(wheel)})
    assert [c.path for c in on_path.stray_copies("libcudart.so.12")] == [older]
