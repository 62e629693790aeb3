"""Comparing stored runs."""

from accelmon.diagnose import comparison
from accelmon.model.comparison import Comparison
from accelmon.model.errors import UserError
from accelmon.runs.store import RunStore

_MAX_RUNS = 100
_MAX_SAMPLES = 200_000  # a day or more


def compare(store: RunStore, a: str, b: str) -> Comparison:
    """Each side is a run's id, or several with commas between."""
    sides = [list(dict.fromkeys(side.split(","))) for side in (a, b)]
    if max(map(len, sides)) > _MAX_RUNS:
        raise UserError(f"a side may have up to {_MAX_RUNS} runs")
    first, second = (
        [(store.read(run_id), store.folder(run_id).read_samples(_MAX_SAMPLES)) for run_id in ids]
        for ids in sides
    )
    return comparison.compare(first, second)
