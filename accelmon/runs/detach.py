"""Become a run's supervisor. Usage: python -m accelmon.runs.detach STORE RUN_ID PIPE_DESCRIPTOR"""

import os
import sys

if __name__ == "__main__":
    # Fork before the slow imports: the launcher waits for this process, and so leaves no zombie.
    if os.fork():
        os._exit(0)

    from pathlib import Path

    from accelmon.runs.store import RunStore
    from accelmon.runs.supervisor import Supervisor

    root, run_id, pipe = sys.argv[1:]
    Supervisor(RunStore(Path(root)), run_id, int(pipe)).supervise()
