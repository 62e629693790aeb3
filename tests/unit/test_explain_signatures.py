"""Each signature finds what it is for, healthy logs raise no alarm, and causes rank first."""

import re

import pytest

from accelmon.diagnose.logs import catalogue, phrases, verdict
from accelmon.diagnose.logs.passage import Passage
from tests.rigs import CHECKOUT
from tests.rigs.logs import findings_in, ids

KNOWN = catalogue.load()


def findings(log):
    return findings_in([log.encode()])


def holds(line, phrase):
    return any(any(wording.spans(Passage(line))) for wording in phrases.parse(phrase))


@pytest.mark.parametrize("signature", KNOWN.signatures, ids=lambda each: each.title)
def test_every_phrase_finds_its_example(signature):
    for phrase, example in signature.match.items():
        assert holds(example, phrase), phrase
        first = findings(example)[0]
        assert first.id == signature.id, example
        assert signature.detail or first.title == signature.title, example
        assert first.fix
        assert "{library}" not in first.title + first.fix
        assert first.evidence[0].startswith("line 1: ")


@pytest.mark.parametrize("rule", KNOWN.rules, ids=lambda each: each.title)
def test_every_pattern_explains_its_example(rule):
    for pattern, example in rule.match.items():
        assert (caught := verdict.compiled(pattern).search(example)), pattern
        found = findings(example)
        assert found[0].title == rule.title.format_map(caught.groupdict()), example
        assert found[0].confidence == ("low" if rule.rank == "vague" else "high")
        assert [each.id for each in found[: 1 + len(rule.also)]] == [rule.id, *rule.also]


@pytest.mark.parametrize(("phrase", "example"), KNOWN.harmless.items())
def test_a_harmless_line_raises_no_alarm_and_hides_no_other(phrase, example):
    assert holds(example, phrase)
    assert ids(example) == []
    assert ids(f"{example}\nCUDA error: the launch timed out and was terminated") == ["gpu-hang"]


def test_the_index_offers_every_wording_at_every_alignment():
    anchors = sorted({phrase.anchor for phrase in KNOWN.written_as})
    for shift in range(4):
        for some in (anchors[start : start + 50] for start in range(0, len(anchors), 50)):
            text = "".join(("0" * shift + each.decode()).ljust(96, "0") for each in some)
            offered = {phrase.anchor for phrase in KNOWN.index.candidates(Passage(text))}
            assert offered >= set(some)


def test_few_wordings_are_too_short_for_the_index():
    assert len(KNOWN.index.unindexed) <= 10  # each costs a pass over every log


def test_the_documented_ids_are_those_of_the_signatures():
    page = (CHECKOUT / "docs/explain.md").read_text()
    table = page.partition("## Causes")[2].partition("\n## ")[0]
    documented = re.findall(r"^\| `([a-z-]+)`", table, re.MULTILINE)
    assert set(documented) == {each.id for each in (*KNOWN.signatures, *KNOWN.rules)}


@pytest.mark.parametrize(
    "log",
    [
        "",
        "W dso_loader.cc:64] Could not load dynamic library 'libcudart.so.11.0'; dlerror: "
        "libcudart.so.11.0: cannot open shared object file: No such file or directory",
        "ECC Errors\n  Volatile\n    SRAM Uncorrectable : 0\n    DRAM Uncorrectable : 0\n"
        "Retired Pages\n  Double Bit ECC : 0\n  Pending Page Blacklist : No\n"
        "Remapped Rows\n  Uncorrectable Error : 0\n  Remapping Failure Occurred : No",
        "Number of platforms    2\nNumber of devices    0\nNumber of devices    1\n"
        "  clCreateContextFromType(NULL, CL_DEVICE_TYPE_CPU)  No devices found in platform",
        "  --retries N   how often to try again when out of memory\n  --on-error  what to do",
        "UserWarning: FP16 is not supported on CPU; using FP32 instead",
        "E cuda_platform.cc:52] failed call to cuInit: INTERNAL: CUDA error: Failed call to "
        "cuInit: CUDA_ERROR_NO_DEVICE: no CUDA-capable device is detected\n"
        "I x.cc:1] CUDA_VISIBLE_DEVICES is set to -1 - this hides all GPUs from CUDA",
        "Error: no GPU found, falling back to the CPU",
        "0 errors\nWarning: unsupported layer Dropout was removed",
        "usb 1-2: USB disconnect, device number 4\nusb 2-2: new SuperSpeed USB device number 5",
        "ncDeviceOpen() XLinkBootRemote returned success X_LINK_SUCCESS for 1.2-ma2480",
        "CUDA error: 0\ncuInit returned 0\nclCreateBuffer returned 0",
        "CUDA error count 2\nCUDA error:\n2.5% of 100 runs",
        "SNPE error_code=8110; error_message=none",
        "libm.so.6 => /lib/libm.so.6 (0x7f00)\nconfig.ini not found, using defaults",
        "Error Correction support  No\nHalf-precision Floating-point support  (n/a)\n"
        "Single-precision Floating-point support  (core)",
        "test_overcurrent_limit PASSED\ntest_shape_mismatch PASSED",
    ],
)
def test_healthy_logs_raise_no_alarm(log):
    assert findings(log) == ()


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (
            ["CUDA error: unknown error", "NVRM: Xid (PCI:0000:41:00): 79, pid=1"],
            ["gpu-lost", "cuda-unknown-error"],
        ),
        (
            ["rc: X_LINK_DEVICE_NOT_FOUND", "libusb_open: LIBUSB_ERROR_ACCESS"],
            ["device-permission", "myriad-not-found"],
        ),
        (
            ["Failed to queue inference: NC_ERROR", "usb usb1-port2: over-current condition"],
            ["usb-power", "myriad-link-lost"],
        ),
        (
            ["No CUDA GPUs are available", "CUDA initialization: CUDA unknown error"],
            ["cuda-unknown-error", "device-not-available"],
        ),
        (
            ["found 1 ROCm devices", "CUDA error: invalid device function"],
            ["rocm-arch-unsupported"],
        ),
        (["error loading model", "cudaMalloc failed: out of memory"], ["out-of-memory"]),
        (
            ["No CUDA GPUs are available", "Failed to initialize NVML: Unknown Error"],
            ["container-lost-gpu", "device-not-available"],
        ),
        (
            [
                "libclDNNPlugin.so: cannot open shared object file: No such file or directory, "
                "skipping",
                "clGetPlatformIDs error -1001",
            ],
            ["opencl-no-platform", "library-not-found"],
        ),
    ],
)
def test_the_cause_ranks_first_in_either_order(lines, expected):
    assert ids("\n".join(lines)) == expected
    assert ids("\n".join(reversed(lines))) == expected


def test_among_equals_the_earlier_ranks_first():
    lines = ["CUDA out of memory.", "Got invalid dimensions for input: x"]
    assert ids("\n".join(lines)) == ["out-of-memory", "shape-unsupported"]
    assert ids("\n".join(reversed(lines))) == ["shape-unsupported", "out-of-memory"]


@pytest.mark.parametrize(
    ("log", "library", "advice"),
    [
        (
            "lib/libclDNNPlugin.so: cannot open shared object file\n"
            "Cannot load 'libclDNNPlugin.so': libclDNN64.so: cannot open shared object file",
            "libclDNN64.so",
            "setupvars.sh.*sudo drops",
        ),
        ("load library\nlibcuda.so.1: cannot open shared object file", "libcuda.so.1", "--gpus"),
        ("E: libcubl\nas.so.11: cannot open shared object file", "libcublas.so.11", "release"),
        ("\tlibfoo++.so.2 => not found\n\tlibc.so.6 => /lib/libc.so.6", "libfoo++.so.2", "package"),
        ("Could not locate cudnn_ops64_9.dll. Please make sure", "cudnn_ops64_9.dll", "cuDNN"),
        (
            "Could not load dynamic library 'libcudart.so.11.0'; dlerror: libcudart.so.11.0: "
            "cannot open shared object file\nError: libGL.so.1: cannot open shared object file",
            "libGL.so.1",
            "package",
        ),
    ],
)
def test_the_missing_library_is_named(log, library, advice):
    (finding,) = findings(log)
    assert (finding.id, finding.subject) == ("library-not-found", library)
    assert library in finding.title
    assert re.search(advice, finding.fix)


def test_a_common_phrase_does_not_hide_a_rare_use_of_it():
    noise = "open /etc/shadow: Permission denied\n" * 200
    assert ids(noise) == []
    assert ids(noise + "open /dev/kfd: Permission denied") == ["device-permission"]


def test_a_bare_error_number_is_looked_up():
    assert ids("cuCtxCreate failed: res = 999") == ["cuda-unknown-error"]
    assert ids("OpenCL error (-1001)") == ["opencl-no-platform"]
    for code, signature in KNOWN.by_code.items():
        library, number = code.split()
        assert ids(f"{library} error code {number}.") == [signature.id, *signature.also]


def test_a_flood_of_one_xid_does_not_hide_another():
    flood = "NVRM: Xid (PCI:0000:41:00): 13, pid=7, Graphics Exception\n" * 5000
    worst, other = findings(flood + "NVRM: Xid (PCI:0000:41:00): 48, pid=7\n" + flood)
    assert (worst.id, worst.evidence[0][:10]) == ("gpu-ecc-error", "line 5001:")
    assert (other.id, other.severity, len(other.evidence)) == ("gpu-xid", "warning", 3)


@pytest.mark.parametrize(
    ("log", "advice"),
    [
        ("clGetPlatformIDs error -1001", "not installed.*VM.*renderD.*accelmon doctor"),
        ("error_code=811; error_message=GPU tensor dimensions are invalid", "811.*batch 1.*CPU"),
        ("CUDA Error: unknown error", r"accelmon doctor --binary PATH.*~/\.nv.*suspend"),
        ("XLinkBootRemote returned error X_LINK_COMMUNICATION_FAIL", "Ctrl-C.*recover.*power"),
    ],
)
def test_the_fix_fits_the_failure(log, advice):
    assert re.search(advice, findings(log)[0].fix)
