"""A stand-in for a program that boots a Myriad, as OpenVINO's plugin does.

Usage: uploader.py STICK_NAME SECONDS_BEFORE_THE_BOOT. Any signal ends it, as in a C++ program.
"""

import fcntl
import os
import signal
import socket
import sys
import time

FIRMWARE_BYTES = 2_298_644
_CHUNK_BYTES = 2**16


def boot(stick_name):
    """Returns the link, which keeps the stick booted for as long as it is open."""
    mutex = os.open(os.environ["ACCELMON_MVNC_MUTEX"], os.O_CREAT, 0o660)
    fcntl.flock(mutex, fcntl.LOCK_EX)
    link = socket.socket(socket.AF_UNIX)
    link.connect("\0" + stick_name)
    for sent in range(0, FIRMWARE_BYTES, _CHUNK_BYTES):
        link.sendall(bytes(min(_CHUNK_BYTES, FIRMWARE_BYTES - sent)))
        time.sleep(0.005)
    node = link.recv(4096)  # comes once the stick is back, booted
    os.open(node, os.O_RDONLY)
    os.close(mutex)
    return link


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    print("started", flush=True)
    time.sleep(float(sys.argv[2]))
    held = boot(sys.argv[1])
    while True:
        print("30.0 FPS", flush=True)
        time.sleep(0.1)
