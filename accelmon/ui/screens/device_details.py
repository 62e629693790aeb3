"""One GPU or NPU in full, under graphs of its load, memory, temperature and power."""

from accelmon.model.device import Device
from accelmon.text import facts, gpu_facts, summaries
from accelmon.ui.draw.line import Line
from accelmon.ui.panes import device_graphs
from accelmon.ui.screens.details import Details
from accelmon.ui.state import State


class DeviceDetails(Details):
    def __init__(self, state: State, gpu: Device) -> None:
        self._state = state
        self._id_shown = gpu.id
        title = f"{summaries.device_label(gpu)}: {summaries.device_name(gpu)}"
        super().__init__(
            state, title, lambda: facts.of_listed(state.snapshot, gpu.id, gpu_facts.of_gpu)
        )
        self._view.picture = self._graphs

    def _graphs(self, width: int) -> list[Line]:
        gpu = self._state.snapshot.device(self._id_shown)
        if gpu is None or gpu.state in ("no-driver", "unknown"):
            return []
        rows_each = 9 if self.size.height >= 44 else 5 if self.size.height >= 30 else 4
        return [*device_graphs.all_four(self._state.history, gpu, width, rows_each), Line()]
