from accelmon.probes.isolation.gpu_reports import GpuProber


class ToyProber(GpuProber):
    CHILD = "toy.read_toy"
    ERROR_PREFIX = "libtoy"
