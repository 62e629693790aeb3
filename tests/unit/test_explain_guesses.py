"""Guesses explain unknown wordings, and keep quiet about healthy runs and unrelated failures."""

import re

import pytest

from accelmon.diagnose.logs import catalogue, explain, guessing
from accelmon.diagnose.logs.passage import LogLine
from tests.rigs.logs import ids

KNOWN = catalogue.load()
RULES = [(guess, *pair) for guess in KNOWN.guesses for pair in guess.match.items()]
UNKNOWN_WORDING = "Error: the Hailo device is not connected"


@pytest.mark.parametrize(("guess", "rule", "example"), RULES, ids=[each[1] for each in RULES])
def test_every_rule_explains_its_example(guess, rule, example):
    lines = [LogLine(*each) for each in enumerate(example.splitlines(), 1)]
    (sighting,) = guessing.with_guesses([], lines, KNOWN)
    assert sighting.signature is guess
    assert ids(example)[0] == guess.id


def test_a_guess_is_vague_and_says_that_it_is_one():
    for guess in KNOWN.guesses:
        assert guess.rank == "vague"
        assert "seem" in guess.title
        assert guess.fix
        assert guess.id in {signature.id for signature in KNOWN.signatures}


def test_every_concept_is_defined_and_used():
    terms = [term for guess in KNOWN.guesses for term in (*guess.match, *guess.unless)]
    used = {name for term in terms for name in re.findall(r"[a-z-]+", term)}
    in_code = {"unrelated", "all-is-well", "other-field", "carries-on", "consequence"}
    assert used | in_code == KNOWN.concepts.keys()


@pytest.mark.parametrize(
    "log",
    [
        "INFO: the Hailo device is not connected",
        "W0101 10:00:00.1 probe.cc:9] could not detect a GPU",
        "Error: could not detect a GPU\nRunning on the CPU",
        "no suitable Vulkan adapter\nStep 1 done\nStep 2 done\nStep 3 done",
        "Error: /opt/gpu/cuda/settings.ini does not exist",
        "Error: audio device not found",
        "Error: /var/log/app: permission denied",
        "Error: the database is locked by another process",
        "Error: operation not supported",
        "Error: missing settings\nUsing GPU 0",
        'File "run.py", line 3, in main\n    check("GPU not found")\nValueError: bad date',
        "KeyError: 'unsupported layer'",
        "ModuleNotFoundError: No module named 'onnx'",
        "Error: failed to load model\nModuleNotFoundError: No module named 'einops'",
        "Error: cannot open model.onnx\nConnectionError: Max retries exceeded",
        "TypeError: unsupported operand type(s) for +: 'int' and 'str'",
        "Error: the inference request to the server timed out",
        "CUDA error: operation not permitted when stream is capturing",
        "CUDA error: invalid device pointer",
        "03-01 10:00:00.100 71 71 D /vendor/bin/app: the HTP stub failed to load",
        "ValueError: unknown operator: '<>'",
        "Error: the column's data type differs from the table's",
        "ValueError: unsupported wheel format version",
        "Failed to start nvidia-persistenced.service: Unknown error 515",
        "Device name: laptop\nError: insufficient permissions for the folder",
        "amdgpu: RAS: optional ras ta ucode is not available",
        "E meta_optimizer.cc:9] layout failed: size of values 0 does not match size of tensor 4",
        "Error: cannot open the serial port /dev/ttyUSB0: permission denied",
        "Double Bit ECC errors detected : 0",
        "Error Code 4: Skipping tactic 7 due to insufficient memory on requested size",
    ],
)
def test_healthy_runs_and_unrelated_failures_get_no_guess(log):
    assert ids(log) == []


def test_a_message_may_run_over_lines():
    (finding,) = explain([b"starting\nError: the Hailo device\nis not connected\n"])
    assert finding.evidence == ("line 2: Error: the Hailo device", "line 3: is not connected")


def test_the_last_words_need_no_error_marker():
    assert ids("Starting.\nThe Hailo device is not connected") == ["device-not-available"]


def test_tensorflow_warns_of_the_error_that_ends_a_run():
    log = "W op_kernel.cc:9] Invalid argument: size of the filter doesn't match its input"
    assert ids(log) == ["shape-unsupported"]


def test_a_signature_silences_guesses():
    assert ids(f"{UNKNOWN_WORDING}\nCUDA out of memory.") == ["out-of-memory"]


def test_a_guess_says_more_than_a_bare_failure_to_load():
    assert ids(f"failed to load model\n{UNKNOWN_WORDING}")[0] == "device-not-available"


def test_guesses_read_the_end_of_a_long_log():
    filler = "Step done.\n" * 100_000
    (finding,) = explain([(filler + UNKNOWN_WORDING).encode()])
    assert finding.evidence == (f"line 100001: {UNKNOWN_WORDING}",)
    assert ids(f"{UNKNOWN_WORDING}\n{filler}") == []


def test_a_python_error_that_follows_from_the_failure_does_not_overrule_it():
    log = "Engine deserialization failed\nAttributeError: 'NoneType' object has no attribute 'run'"
    assert ids(log) == ["model-unreadable"]
