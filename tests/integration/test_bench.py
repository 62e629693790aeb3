"""`bench`, `runs`, `show` and `stop`, with the real OpenVINO on the CPU."""

import json
import os
import re
import signal
import subprocess

import psutil
import pytest

from tests.rigs import models
from tests.rigs.waiting import until


def measuring(run):
    return run["inferences"]


def finding_ids(run):
    """Other tests load the CPU, and that is rightly reported."""
    return [finding["id"] for finding in run["findings"] if finding["id"] != "device-busy"]


@pytest.mark.parametrize("hint", ["throughput", "latency"])
def test_the_built_in_model_gives_figures_that_agree_with_each_other(machine, hint):
    run = machine.json("bench", "-t", 1.5, "-hint", hint)

    assert (run["schema"], run["state"], run["exit_code"]) == (1, "finished", 0)
    assert (run["device"], run["execution_devices"]) == ("CPU", ["CPU"])
    assert run["precision"] in ("f32", "bf16", "f16")
    assert run["synthetic"]
    assert "synthetic" in run["name"]
    assert (run["stalls"], finding_ids(run)) == ([], [])
    assert run["measured_s"] >= 1.5
    assert run["throughput_fps"] == pytest.approx(run["inferences"] / run["measured_s"])
    latency = run["latency_ms"]
    assert (
        0 < latency["min"] <= latency["p50"] <= latency["p90"] <= latency["p99"] <= latency["max"]
    )
    # Little's law: requests in flight = rate × time in flight.
    in_flight = run["throughput_fps"] * latency["mean"] / 1000
    assert 0.3 * run["requests"] < in_flight <= 1.01 * run["requests"]


def test_the_summary_is_readable_and_progress_goes_to_stderr(machine, tiny_model):
    result = machine.run("bench", "-m", tiny_model, "-t", 2)

    run = machine.json("show", "1")
    assert re.search(rf"^Throughput: +{run['throughput_fps']:.2f} FPS$", result.stdout, re.M)
    assert re.search(rf"^Count: +{run['inferences']} iterations$", result.stdout, re.M)
    assert re.search(r"measure  [\d.]+/2 s  \d+ FPS  p50", result.stderr)
    assert re.search(r"^1 .* finished +tiny.onnx +CPU +\d+", machine.run("runs").stdout, re.M)


def test_an_ir_model_with_integer_inputs_runs_from_a_relative_path(machine):
    models.write_ir(machine.home / "embed.xml")

    run = machine.json("bench", "-m", "embed.xml", "-t", 0.2)

    assert run["job"]["benchmark"]["model"] == str(machine.home / "embed.xml")
    assert (run["inputs"], run["synthetic"]) == (["tokens[1,8] i64"], False)


def test_a_quantised_model_shows_the_precision_really_used(machine):
    model = models.write_onnx(machine.home / "int8.onnx", quantised=True)

    assert machine.json("bench", "-m", model, "-t", 0.2)["precision"] in ("u8", "i8")


@pytest.mark.slow
def test_a_dynamic_model_demands_a_shape_and_frames_count_the_batch(machine):
    model = models.write_onnx(machine.home / "open.onnx", batch="N")

    refused = machine.json("bench", "-m", model, code=1)
    assert finding_ids(refused) == ["shape-unsupported"]
    assert "-shape 'image[1,3,16,16]'" in refused["findings"][0]["fix"]

    for flags in (["-shape", "image[4,3,16,16]"], ["-b", 4]):
        run = machine.json("bench", "-m", model, "-t", 0.2, *flags)
        assert run["throughput_fps"] == pytest.approx(4 * run["inferences"] / run["measured_s"])


def test_a_silent_fallback_is_named(machine, tiny_model):
    run = machine.json("bench", "-m", tiny_model, "-t", 0.2, "-d", "AUTO:GPU,CPU")

    assert (run["execution_devices"], finding_ids(run)) == (["CPU"], ["device-fallback"])


@pytest.mark.parametrize("device", ["GPU", "myriad"])
def test_an_absent_device_fails_with_its_reason(machine, tiny_model, device):
    run = machine.json("bench", "-m", tiny_model, "-d", device, code=1)

    assert (run["state"], finding_ids(run)[0]) == ("failed", "device-not-available")
    assert run["findings"][0]["title"] == f"OpenVINO can't use {device.upper()} here"
    assert run["throughput_fps"] is None


def test_a_file_that_is_no_model_fails_and_its_name_stays_text(machine):
    model = machine.home / "\x1b[2J$(touch pwned).onnx"
    model.write_text("not a model")

    result = machine.run("bench", "-m", model)

    assert result.returncode == 1
    assert "[model-unreadable]" in result.stdout
    shown = (
        result.stdout + result.stderr + machine.run("runs").stdout + machine.run("show", 1).stdout
    )
    assert "\x1b" not in shown
    assert r"\x1b[2J$(touch pwned).onnx" in shown


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["bench", "-m", "nowhere.xml"], "can't read the model nowhere.xml: No such file"),
        (["bench", "-m", "."], ". is not a file"),
        (["bench", "-t", "nan"], "give seconds from 0.1"),
        (["bench", "-t", "0"], "give seconds from 0.1"),
        (["bench", "-shape", "banana"], "is not a shape"),
        (["bench", "-b", "0"], "give a whole number"),
        (["bench", "-d", "C PU"], "is not a device name"),
        (["show", "7"], "there is no run '7'"),
        (["stop", "../../etc"], "there is no run '../../etc'"),
        (["--interval", "0"], "give seconds from 0.1"),
    ],
)
def test_bad_input_is_refused_before_a_run_is_made(machine, arguments, message):
    result = machine.run(*arguments)

    assert result.returncode == 2
    assert message in result.stderr
    assert not machine.state.exists()


def test_a_refusal_is_json_too(machine):
    assert "no run '7'" in machine.json("show", 7, code=2)["error"]


def test_a_detached_run_goes_on_alone_and_stop_keeps_its_result(machine, tiny_model):
    started = machine.json("bench", "-m", tiny_model, "-t", 600, "--detach")
    worker = psutil.Process(machine.wait_for_run(started["id"], measuring)["pid"])
    assert os.getsid(worker.ppid()) != os.getsid(0)
    assert [run["state"] for run in machine.json("runs")["runs"]] == ["running"]

    stopped = machine.json("stop", started["id"])

    assert (stopped["state"], stopped["exit_code"]) == ("stopped", 0)
    assert stopped["throughput_fps"] > 0
    until(lambda: not machine.processes())
    assert machine.json("stop", started["id"]) == stopped


def test_a_stop_in_the_first_instant_is_not_lost(machine):
    run = machine.json("bench", "-t", 600, "--detach")

    assert machine.json("stop", run["id"])["state"] == "stopped"


def test_ctrl_c_stops_the_run_and_prints_its_result(machine, tiny_model):
    terminal = machine.terminal("bench", "-m", tiny_model, "-t", 600, size=(80, 40))
    terminal.wait_for(r"measure .* \d+ FPS")

    terminal.press("ctrl+c")

    assert terminal.wait_for_exit() == 130
    assert re.search(r"(?s)State: +stopped.*Throughput: +\d", terminal.text())


def test_a_crashed_worker_keeps_its_partial_result(machine, tiny_model):
    machine.json("bench", "-m", tiny_model, "-t", 600, "--detach")
    os.kill(machine.wait_for_run(1, measuring)["pid"], signal.SIGSEGV)

    run = machine.wait_for_run(1, lambda run: run["state"] == "failed")

    assert (run["signal"], run["exit_code"]) == ("SIGSEGV", 139)
    assert run["findings"][0]["title"] == "The worker was killed by SIGSEGV in the measure phase"
    assert run["throughput_fps"] > 0


def test_runs_started_at_once_get_their_own_ids_and_list_newest_first(machine):
    (machine.home / "bad.onnx").write_text("x")
    command = [*machine.command, "bench", "-m", machine.home / "bad.onnx", "--detach", "--json"]
    starters = [
        subprocess.Popen(command, env=machine.environment, stdout=subprocess.PIPE) for _ in range(4)
    ]

    ids = [json.loads(starter.communicate()[0])["id"] for starter in starters]

    assert sorted(ids) == ["1", "2", "3", "4"]
    assert [run["id"] for run in machine.json("runs")["runs"]] == ["4", "3", "2", "1"]


def test_files_in_the_current_folder_do_not_stand_in_for_libraries(machine, tiny_model):
    for name in ("openvino", "pynvml", "json", "accelmon"):
        (machine.home / f"{name}.py").write_text("raise SystemExit('imported by mistake')")

    assert machine.json("bench", "-m", tiny_model, "-t", 0.2)["state"] == "finished"
    assert machine.json("snapshot")["findings"] == []


def test_output_that_cannot_be_written_is_an_error_and_no_traceback(machine):
    machine.command = ["sh", "-c", f"{machine.command[0]} runs > /dev/full"]

    result = machine.run()

    assert (result.returncode, "No space left" in result.stderr) == (2, True)
