"""Reading a file's CUDA code, comparing it with GPUs, and files that are not what they seem."""

import os
import subprocess
import sys
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from accelmon.diagnose.doctor.binary import diagnose
from accelmon.model import codec
from accelmon.model.device import Device
from accelmon.model.errors import UserError
from accelmon.probes.binaries.binary import inspect
from accelmon.probes.binaries.libraries import Libraries
from accelmon.probes.sysroot import LIVE
from accelmon.text.binary import facts
from tests.rigs import binaries
from tests.rigs.binaries import container

pytestmark = pytest.mark.needs("gcc")
LIBRARIES = Libraries(LIVE, {})
MISMATCH, JIT = ("cuda-arch-mismatch", "error"), ("cuda-ptx-jit", "info")
OLD_DRIVER = ("cuda-driver-too-old", "error")


def check(path):
    return inspect(str(path), LIBRARIES)


def gpu(capability, cuda="13.0", index=0):
    known = {"compute_capability": capability, "cuda_version": cuda}
    return Device(id=f"nvml:{index}", kind="gpu", name="Card", state="ok", index=index, **known)


def verdicts(binary, *gpus):
    return [(finding.id, finding.severity) for finding in diagnose(binary, gpus)]


@pytest.fixture
def holding(tmp_path):
    def write(*containers):
        (tmp_path / "k.fatbin").write_bytes(b"".join(containers))
        return check(tmp_path / "k.fatbin")

    return write


@pytest.mark.parametrize(
    ("targets", "native", "jit", "never"),
    [
        ("sm_86", "8.6 8.9", "", "8.0 9.0 7.5"),
        ("compute_86", "", "8.6 9.0 12.0", "8.0 7.5"),
        ("sm_75 compute_75", "7.5", "8.0", "7.0"),
        ("sm_100a", "10.0", "", "10.3 12.0"),
        ("compute_100a", "", "10.0", "10.3 12.0"),
        ("sm_103f", "10.3", "", "10.0 12.0"),
        ("compute_100f", "", "10.0 10.3", "9.0 11.0 12.0"),
    ],
)
def test_which_gpus_run_which_code(holding, targets, native, jit, never):
    binary = holding(container(*targets.split()))
    for capabilities, expected, phrase in (
        (native, [], "natively"),
        (jit, [JIT], "compiled its PTX"),
        (never, [MISMATCH], "does not run"),
    ):
        for card in map(gpu, capabilities.split()):
            assert verdicts(binary, card) == expected
            assert phrase in dict(facts(binary, [card]))["GPU 0"]


def test_a_program_without_code_for_the_gpu_gets_the_flag(tmp_path):
    message = 'CUDA Error: "unknown" error, 100%'
    app = binaries.failing_cuda_program(tmp_path / "darknet", ["sm_75", "compute_86"], message)
    done = subprocess.run([app], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (1, f"{message}\n")
    cards = [gpu("6.1"), gpu("6.1", index=1), gpu("7.5", index=2), gpu(None, index=3)]
    (finding,) = diagnose(check(app), cards)
    assert "darknet holds cubin sm_75; PTX compute_86" in finding.evidence
    assert "-gencode arch=compute_61,code=sm_61" in finding.fix
    assert "CUDA 12.x or older" in finding.fix


def test_the_fix_names_a_newer_toolkit_only_where_one_is_needed(holding):
    binary = holding(container("sm_75", cubin=binaries.CUBIN_OF_CUDA_12_9))
    (thor,), (ampere,) = (diagnose(binary, [gpu(capability)]) for capability in ("11.0", "8.6"))
    assert "CUDA 13.0 or newer (this build used 12.9)" in thor.fix
    assert "needs CUDA" not in ampere.fix


def test_kernels_count_in_libraries_except_nvidias(tmp_path):
    ours = binaries.library(tmp_path / "libdarknet.so", fatbin=container("sm_52"))
    theirs = binaries.library(tmp_path / "libcublas.so.12", fatbin=container("sm_50"))
    binary = check(binaries.program(tmp_path / "app", ours, theirs, "-Wl,-rpath,$ORIGIN"))
    assert [code.path for code in binary.cuda_code] == [str(ours)]
    (finding,) = diagnose(binary, [gpu("8.6")])
    assert finding.fix.startswith("Rebuild libdarknet.so with")


def test_each_module_needs_code_of_its_own(holding):
    mixed = holding(container("sm_86"), bytes(24), container("sm_75"))
    assert verdicts(mixed, gpu("8.6")) == [("cuda-arch-mismatch", "warning")]
    with_fast_path = holding(container("sm_86"), container("sm_90a"))
    assert verdicts(with_fast_path, gpu("8.6")) == []


def test_a_library_tuned_for_each_gpu_raises_no_alarm(holding):
    binary = holding(*map(container, ["sm_70", "sm_75", "sm_80", "sm_90", "compute_52"]))
    assert verdicts(binary, gpu("8.6")) == [("cuda-arch-partial", "info")]
    assert verdicts(binary, gpu("5.0")) == [MISMATCH]


def test_the_empty_module_from_nvccs_link_step_counts_for_nothing(holding):
    stub = container("sm_52", cubin=binaries.CUBIN_WITHOUT_KERNELS)
    binary = holding(stub, container(), container("sm_86", cubin=binaries.CUBIN_OF_CUDA_12_9))
    assert verdicts(binary, gpu("8.6")) == []
    assert verdicts(binary, gpu("5.2")) == [MISMATCH]


def test_relocatable_code_in_objects_archives_and_programs(tmp_path):
    parts = container("sm_80", "compute_80")
    part = binaries.build(tmp_path / "a-name-too-long-for-ar.o", "-c", relocatable_fatbin=parts)
    subprocess.run(["ar", "rc", tmp_path / "lib.a", part], check=True)
    app = binaries.program(tmp_path / "app", part, fatbin=container("sm_80"))
    for path, kind in ((part, "object file"), (tmp_path / "lib.a", "archive"), (app, "program")):
        binary = check(path)
        assert binary.kind == kind
        assert [verdicts(binary, gpu(c)) for c in ("7.5", "8.6", "9.0")] == [[MISMATCH], [], [JIT]]


@pytest.mark.parametrize(
    ("soname", "too_old", "enough"),
    [("libcudart.so.12", "11.8", "12.0"), ("libcudart.so.10.2", "10.1", "10.2")],
)
def test_the_runtimes_soname_sets_the_least_driver(tmp_path, soname, too_old, enough):
    runtime = binaries.library(tmp_path / soname)
    binary = check(binaries.program(tmp_path / "app", runtime, "-Wl,-rpath,$ORIGIN"))
    assert verdicts(binary, gpu(None, too_old)) == [OLD_DRIVER]
    assert verdicts(binary, gpu("7.5", enough)) == verdicts(binary, gpu("7.5", None)) == []


def test_an_older_minor_driver_runs_cubins_but_not_ptx(holding):
    binary = holding(container("sm_75", "compute_75", ptx_version=(8, 8)))
    assert verdicts(binary, gpu("7.5", "12.4")) == []
    assert verdicts(binary, gpu("8.6", "12.8")) == [OLD_DRIVER]
    assert verdicts(binary, gpu("8.6", "12.9")) == [JIT]
    assert verdicts(binary, gpu("7.5", "11.8")) == [OLD_DRIVER]


def test_no_driver_is_advised_that_has_dropped_the_gpu(holding):
    binary = holding(container("compute_35", ptx_version=(8, 0)))
    (finding,) = diagnose(binary, [gpu("3.5", "11.4")])
    assert finding.fix.startswith("Rebuild with CUDA 11.4 or older")


def test_cuda_code_without_a_known_gpu_is_noted(holding, tmp_path):
    assert verdicts(holding(container("sm_86")), gpu(None)) == [("cuda-gpu-unknown", "info")]
    assert verdicts(check(binaries.program(tmp_path / "plain")), gpu(None)) == []


def test_nothing_in_the_file_is_run(tmp_path):
    mark = tmp_path / "ran"
    source = f'#include <fcntl.h>\n__attribute__((constructor)) void f() {{ creat("{mark}", 0); }}'
    library = binaries.library(tmp_path / "libmark.so", source=source)
    app = binaries.program(tmp_path / "app", library, "-Wl,-rpath,$ORIGIN")
    assert (check(library).kind, check(app).missing) == ("shared library", ())
    assert not mark.exists()
    subprocess.run([app], check=True)
    assert mark.exists()


def test_pyelftools_waits_until_a_file_is_read():
    code = "import sys, accelmon.probes.binaries.binary; sys.exit('elftools' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda path: None, "No such file"),
        (os.mkdir, "is a folder"),
        (os.mkfifo, "not a regular file"),
        (lambda path: path.touch(), "is empty"),
        (lambda path: path.write_text("#!/bin/sh\nexit\n"), r"is a script \(#!/bin/sh\)"),
        (lambda path: path.write_text("words"), "not an ELF"),
        (lambda path: path.write_bytes(b"\x7fELF\2\1"), "cut short"),
    ],
)
def test_other_things_are_refused(tmp_path, make, message):
    make(tmp_path / "thing")
    with pytest.raises(UserError, match=message):
        check(tmp_path / "thing")


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    path = tmp_path_factory.mktemp("sample") / "app"
    fatbin = container("sm_75", "compute_75") + container("sm_90a")
    return binaries.program(path, "-Wl,-rpath,$ORIGIN,-z,noseparate-code", "-s", fatbin=fatbin)


def test_a_cut_off_file_gives_what_is_left(sample, tmp_path):
    (tmp_path / "cut").write_bytes(sample.read_bytes()[:-200])
    binary = check(tmp_path / "cut")
    assert "libc.so.6" in [library.name for library in binary.libraries]
    assert verdicts(binary, gpu("7.5")) == [("binary-incomplete", "error")]


def test_code_before_a_garbled_container_is_kept(holding):
    binary = holding(container("sm_86"), b"\xff" * 64)
    assert verdicts(binary, gpu("8.6")) == [("binary-incomplete", "warning")]
    assert [target.name for target in binary.cuda_code[0].targets] == ["sm_86"]


@given(st.randoms(use_true_random=True))
def test_a_mutated_file_gives_a_result_or_a_message(sample, random):
    content = bytearray(sample.read_bytes())
    code = content.index(container()[:4])
    for _ in range(random.randint(1, 12)):
        start, length = random.choice([(4, 60), (0, len(content)), (code, 300), (-1900, 1890)])
        at = start + random.randrange(length)
        content[at] = random.choice([0, 0xFF, random.randrange(256)])
    mutant = sample.with_name("mutant")
    mutant.write_bytes(content[: random.choice([None, None, random.randrange(len(content))])])
    try:
        binary = check(mutant)
    except UserError as error:
        assert str(mutant) in str(error)  # noqa: PT017
    else:
        assert facts(binary, [gpu("8.6")])[0] == ("File", str(mutant))
        assert codec.parse(codec.to_json([binary, *diagnose(binary, [gpu("8.6", "12.0")])]))


def test_a_gigabyte_is_read_by_seeking(tmp_path):
    gap_bytes, count = 2**19, 2048
    with (tmp_path / "big").open("wb") as file:
        for _ in range(count):
            file.write(container("sm_80", "sm_90", gap_bytes=gap_bytes))
            file.seek(gap_bytes, os.SEEK_CUR)
        file.truncate()
    tracemalloc.start()
    binary = check(tmp_path / "big")
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert [modules.count for modules in binary.cuda_code[0].modules] == [count]
    assert peak_bytes < 2**20
