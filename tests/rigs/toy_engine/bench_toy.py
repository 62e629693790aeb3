"""The toy engine's worker."""

import sys
import time
from pathlib import Path


def benchmark(channel, job):
    channel.send("facts", execution_devices=[job["device"]])
    channel.enter("measure")
    meter = Meter(channel, job, work_by_turn=[1])
    while meter.keep_going():
        start_s = time.perf_counter()
        time.sleep(0.001)
        meter.record(1000 * (time.perf_counter() - start_s))
    meter.report()
    channel.enter("shutdown")


if __name__ == "__main__":
    sys.path.append(str(Path(__file__).parents[3] / "workers"))  # unless the script lies there
    from worker_main import serve
    from worker_meter import Meter

    serve(benchmark)
