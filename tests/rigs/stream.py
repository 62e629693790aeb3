"""A running `accelmon stream`."""

import json
import subprocess
import time

from tests.rigs.waiting import TIMEOUT_S


class Stream:
    def __init__(self, machine):
        command = (*machine.command, "stream", "--interval", 0.1)
        self.process = machine.spawn(*command, env=machine.environment, stdout=subprocess.PIPE)

    def until(self, condition):
        """The next snapshot that meets it."""
        deadline_s = time.monotonic() + TIMEOUT_S
        while not condition(snapshot := json.loads(self.process.stdout.readline())):
            assert time.monotonic() < deadline_s, snapshot
        return snapshot

    def until_probes(self, **wanted):
        return self.until(lambda snapshot: wanted.items() <= probe_states(snapshot).items())

    def until_temperature(self, gpu, degrees_c):
        def reads(snapshot):
            return [d["temperature_c"] for d in snapshot["devices"][gpu : gpu + 1]] == [degrees_c]

        return self.until(reads)


def probe_states(snapshot):
    return {probe["name"]: probe["state"] for probe in snapshot["probes"]}


def finding(document, finding_id, subject=None):
    found = [f for f in document["findings"] if f["id"] == finding_id]
    found = [f for f in found if subject in (None, f["subject"])]
    assert found, document["findings"]
    return found[0]
