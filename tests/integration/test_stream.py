"""`stream`, plain and served."""

import json
import shlex
import subprocess


def test_stream_into_head_ends_quietly_and_is_a_recording(machine):
    machine.sysroot.pci("0000:03:00.0", "8086:56a0", "i915")
    pipeline = f"{shlex.join(machine.command)} stream --interval 0.1 | head -3 > taken"
    options = {"env": machine.environment, "cwd": machine.home, "capture_output": True}
    assert subprocess.run(pipeline, shell=True, check=True, **options).stderr == b""
    lines = [json.loads(line) for line in (machine.home / "taken").read_text().splitlines()]
    assert [(line["schema"], line["devices"][0]["id"]) for line in lines] == [
        (1, "0000:03:00.0")
    ] * 3
    machine.command = machine.command[:1]
    assert "0000:03:00.0" in machine.run("--replay", "taken").stdout


def test_only_the_protocols_requests_are_served_and_readonly_refuses_actions(machine):
    machine.sysroot.write({})
    job = {"program": {"arguments": ["true"]}}
    requests = [
        ("check", {"job": job}),
        ("start", {"job": job}),
        ("settled_snapshot", {}),
        ("_act", {"work": 1}),
        ("history", {"most": "all"}),
        ("history", {}),
    ]
    lines = [
        json.dumps({"id": n, "method": m, "arguments": a}) for n, (m, a) in enumerate(requests)
    ]
    said = machine.run("stream", "--serve", "--readonly", input="\n".join(["{junk", *lines])).stdout
    replies = {m["reply"]: m for m in map(json.loads, said.split("\n")[1:-1]) if "reply" in m}
    assert replies[0]["result"]["program"]["cwd"] == str(machine.home)
    assert "--readonly forbids" in replies[1]["error"]
    assert all("does not take this" in replies[n]["error"] for n in range(2, 6))
    assert not machine.status(1)
