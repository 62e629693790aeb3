"""Which GPUs run a `.fatbin`'s code, and files that are not what they seem."""

import os
import tracemalloc

import pytest

from accelmon.diagnose.doctor.binary import diagnose
from accelmon.model.errors import UserError
from accelmon.text.binary import facts
from tests.rigs import binaries
from tests.rigs.binaries import container
from tests.rigs.binary_checks import JIT, MISMATCH, OLD_DRIVER, check, gpu, verdicts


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


def test_the_fix_names_a_newer_toolkit_only_where_one_is_needed(holding):
    binary = holding(container("sm_75", cubin=binaries.CUBIN_OF_CUDA_12_9))
    (thor,), (ampere,) = (diagnose(binary, [gpu(capability)]) for capability in ("11.0", "8.6"))
    assert "CUDA 13.0 or newer (this build used 12.9)" in thor.fix
    assert "needs CUDA" not in ampere.fix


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


def test_code_before_a_garbled_container_is_kept(holding):
    binary = holding(container("sm_86"), b"\xff" * 64)
    assert verdicts(binary, gpu("8.6")) == [("binary-incomplete", "warning")]
    assert [target.name for target in binary.cuda_code[0].targets] == ["sm_86"]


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


def test_cuda_code_without_a_known_gpu_is_noted(holding):
    assert verdicts(holding(container("sm_86")), gpu(None)) == [("cuda-gpu-unknown", "info")]
