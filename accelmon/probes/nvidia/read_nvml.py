"""Read NVIDIA GPUs on request. Usage: read_nvml FD PARENT_PID [--bare-pids]"""

from accelmon.model.snapshot import PYNVML_UNUSABLE
from accelmon.probes.isolation.channel import Channel, serve


def probe(channel: Channel) -> None:
    try:
        import pynvml  # noqa: F401
    except (ImportError, SyntaxError) as error:  # removed along with its twin, or for Python 2
        channel.send(error=f"can't import pynvml: {error}", error_code=PYNVML_UNUSABLE)
        return
    from accelmon.probes.nvidia import nvml_session

    nvml_session.probe(channel)


if __name__ == "__main__":
    serve(probe)
