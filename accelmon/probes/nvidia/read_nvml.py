"""Read NVIDIA GPUs on request. Usage: read_nvml FD PARENT_PID SYSROOT [--bare-pids]"""

from accelmon.model.snapshot import PYNVML_UNUSABLE
from accelmon.probes.isolation.channel import Channel, serve


def probe(channel: Channel) -> None:
    try:
        import pynvml
    except (ImportError, SyntaxError) as error:  # removed with another package, or for Python 2
        channel.send(error=f"can't import pynvml: {error}", error_code=PYNVML_UNUSABLE)
        return
    try:
        from accelmon.probes.nvidia import nvml_session

        nvml_session.probe(channel)
    except AttributeError as error:
        if error.obj is not pynvml:
            raise
        channel.send(error=f"can't use pynvml: {error}", error_code=PYNVML_UNUSABLE)


if __name__ == "__main__":
    serve(probe)
