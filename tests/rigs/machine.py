"""A machine of one's own: a home, an environment, and whatever hardware a test plugs in."""

import contextlib
import functools
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import pytest

from accelmon.probes.linux import inventory
from accelmon.probes.sysroot import LIVE
from accelmon.settings.servers import DISCOVER_VARIABLE
from tests.rigs.drivers import Icds, Nvidia, build
from tests.rigs.sysfs import Tree
from tests.rigs.terminal import Terminal
from tests.rigs.usb import UsbBus
from tests.rigs.waiting import TIMEOUT_S, until

ACCELMON = str(Path(sys.executable).with_name("accelmon"))


class Machine:
    def __init__(self, folder, has_real_gpus=False):
        self.folder = folder
        self.home = folder / "home"
        self.home.mkdir()
        (folder / "tmp").mkdir()
        self.command = [ACCELMON]
        self.environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.home),
            "TMPDIR": str(folder / "tmp"),
            "LANG": "C.UTF-8",
            "TERM": "xterm-256color",
            "OPENVINO_TELEMETRY_OPTOUT": "1",
            DISCOVER_VARIABLE: "0",  # other tests and other people run servers too
            # Never the real ones, which the machine's real sticks depend on.
            "ACCELMON_LOCK_DIR": str(folder),
            "ACCELMON_MVNC_MUTEX": str(folder / "mvnc.mutex"),
        }
        self.icds = Icds(folder / "vendors", self.environment)
        self.state = self.home / ".local/state/accelmon"
        self._terminals = []
        self._trees = []
        self._strangers = []
        if has_real_gpus:  # a container may find the driver's libraries only by this
            self.environment["LD_LIBRARY_PATH"] = os.environ.get("LD_LIBRARY_PATH", "")
        elif inventory.accelerators(LIVE):  # keep the host's own out of sight
            self.sysfs.write({})

    @functools.cached_property
    def nvidia(self):
        return Nvidia(self.folder / "nvml", self.environment)

    @functools.cached_property
    def usb(self):
        return UsbBus(self.folder / "umockdev", self.environment)

    @functools.cached_property
    def sysfs(self):
        """This machine's /sys, with its real /proc and its driver libraries."""
        self._trees.append(Tree(self.usb.root))
        return self._trees[-1]

    @functools.cached_property
    def sysroot(self):
        """Another machine's files, which every later command is pointed at."""
        self._trees.append(Tree(self.folder / "sysroot"))
        self.command += ["--sysroot", str(self._trees[-1].root)]
        return self._trees[-1]

    def intercept_files(self):
        """See files.c. Returns the path of its log."""
        log = self.folder / "opens.log"
        log.touch()
        preloaded = f"{build('files.c', 'libfiles.so')} {self.environment.get('LD_PRELOAD', '')}"
        self.environment.update(LD_PRELOAD=preloaded, FAKE_OPENS=str(log))
        return log

    def answer_ioctls(self):
        """Lets a real plugin open a stick: umockdev's own test bed then refuses each request."""
        link, temporary = self.usb.root / "ioctl", self.folder / "tmp"
        bed = "import ctypes as c, signal; c.CDLL('libumockdev.so.0').umockdev_testbed_new()"
        self.spawn(sys.executable, "-c", f"{bed}; signal.pause()", env=self.environment)
        link.symlink_to(until(lambda: list(temporary.glob("umockdev.*/ioctl/_default")))[0].parent)

    def spawn(self, *command, **options):
        """A process that has nothing to do with accelmon."""
        self._strangers.append(subprocess.Popen(list(map(str, command)), **options))
        return self._strangers[-1]

    def run(self, *arguments, **options):
        return self._finish([*self.command, *map(str, arguments)], self.environment, **options)

    def shell(self, script, prefix=()):
        """Run a bash script, in which $A is accelmon."""
        return self._finish([*prefix, "bash", "-c", script], self._shell_environment)

    def in_namespaces(self, *flags):
        """Like `shell`, as root of new user and mount namespaces."""
        isolate = ["unshare", "--user", "--map-root-user", "--mount", *flags]
        if subprocess.run([*isolate, "true"]).returncode:
            give_up = pytest.fail if os.environ.get("CI") else pytest.skip
            give_up("user namespaces are switched off")
        return functools.partial(self.shell, prefix=isolate)

    def shell_terminal(self, script=None):
        """Like `shell` in a terminal. Without a script, it is interactive."""
        command = ["bash", "--norc", *(["-c", script] if script else ["-i"])]
        self._terminals.append(Terminal(command, self._shell_environment, (120, 40), self.home))
        return self._terminals[-1]

    @property
    def _shell_environment(self):
        return self.environment | {"A": self.command[0]}

    def _finish(self, command, environment, **options):
        result = subprocess.run(
            command,
            env=environment,
            cwd=self.home,
            capture_output=True,
            errors="replace",
            timeout=2 * TIMEOUT_S,
            **{"input": ""} | options,
        )
        assert "Traceback" not in result.stderr, result.stderr
        return result

    def json(self, command, *arguments, code=0):
        result = self.run(command, "--json", *arguments)
        assert result.returncode == code, result.stderr + result.stdout
        return json.loads(result.stdout)

    def parsed(self, result):
        assert result.stdout, result.stderr
        return json.loads(result.stdout)

    def terminal(self, *arguments, **options):
        command = [*self.command, *map(str, arguments)]
        self._terminals.append(Terminal(command, self.environment, cwd=self.home, **options))
        return self._terminals[-1]

    def detach(self, *command, flags=()):
        """Start a program under `accelmon run`, and return the run's id."""
        return self.json("run", "--detach", *flags, "--", *command)["id"]

    def add_openvino_plugins(self, **variables):
        """See plugin/sitecustomize.py. Returns the path of the plugins' log."""
        log = self.folder / "plugin.log"
        log.touch()
        folder = Path(__file__).with_name("plugin")
        self.environment.update(variables, PYTHONPATH=str(folder), FAKE_PLUGIN_LOG=str(log))
        return log

    def configure(self, text):
        path = self.home / ".config/accelmon/config.toml"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())

    def supervisor(self, run_id):
        return self.processes(f'"run_id":"{run_id}"')[0]

    def status(self, run_id):
        """A run's status straight from its folder: far quicker to poll than `show`."""
        with contextlib.suppress(FileNotFoundError):
            return json.loads((self.state / "runs" / str(run_id) / "status.json").read_text())
        return {}

    def wait_for_state(self, run_id, state):
        return self.wait_for_run(run_id, lambda run: run["state"] == state)

    def wait_for_run(self, run_id, condition):
        def met():
            status = self.status(run_id)
            return status if status and condition(status) else None

        return until(met, lambda: json.dumps(self.status(run_id), indent=1))

    def processes(self, marker=""):
        """Those that this machine started, found by their home, with `marker` in their command."""
        found = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                ours = process.environ().get("HOME") == str(self.home)
                if ours and marker in " ".join(process.cmdline()):
                    found.append(process)
        return [process for process in found if process.pid != os.getpid()]

    def take_debug_log(self):
        """What has been logged so far. A test that expects a fault must take it."""
        log = self.state / "debug.log"
        if not os.path.isfile(log):
            return ""
        faults = log.read_text()
        log.unlink()
        return faults

    def close(self):
        for terminal in self._terminals:
            terminal.close()
        for tree in self._trees:
            tree.close()
        for stranger in self._strangers:
            stranger.kill()
            stranger.wait()
        for process in self.processes():
            with contextlib.suppress(psutil.Error):
                process.kill()


@contextlib.contextmanager
def new_machine(**options):
    """For scripts, which have no fixtures."""
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.closing(Machine(Path(folder), **options)) as made,
    ):
        yield made
