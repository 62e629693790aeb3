"""CUDA code in programs, libraries and objects that gcc built, whole or damaged."""

import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from accelmon.diagnose.doctor.binary import diagnose
from accelmon.model import codec
from accelmon.model.errors import UserError
from accelmon.text.binary import facts
from tests.rigs import binaries
from tests.rigs.binaries import container
from tests.rigs.binary_checks import JIT, MISMATCH, OLD_DRIVER, check, gpu, verdicts

pytestmark = pytest.mark.needs("gcc")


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


def test_kernels_count_in_libraries_except_nvidias(tmp_path):
    ours = binaries.library(tmp_path / "libdarknet.so", fatbin=container("sm_52"))
    theirs = binaries.library(tmp_path / "libcublas.so.12", fatbin=container("sm_50"))
    binary = check(binaries.program(tmp_path / "app", ours, theirs, "-Wl,-rpath,$ORIGIN"))
    assert [code.path for code in binary.cuda_code] == [str(ours)]
    (finding,) = diagnose(binary, [gpu("8.6")])
    assert finding.fix.startswith("Rebuild libdarknet.so with")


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


def test_a_program_without_cuda_code_needs_no_known_gpu(tmp_path):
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
