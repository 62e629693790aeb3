"""Deleting old runs, which happens only by a rule that the user gave."""

import time

from accelmon.model.errors import UserError
from accelmon.runs.store import RunStore
from accelmon.settings.config import History


def due(store: RunStore, rule: History) -> list[str]:
    """The runs that no part of the rule keeps.

    The newest run stays, as do active ones and those that can't be read.
    """
    if rule == History():
        return []
    oldest_kept = time.time() - (rule.keep_days or 0) * 86400
    candidates = store.read_all(store.ids()[rule.keep_runs or 1 :]).runs
    return [run.id for run in candidates if not run.stoppable and run.update_time < oldest_kept]


def apply(store: RunStore, rule: History) -> list[str]:
    run_ids = due(store, rule)
    for run_id in run_ids:
        try:
            store.delete(run_id)
        except FileNotFoundError:  # another supervisor got there first
            continue
        except OSError as error:
            raise UserError(f"can't delete run {run_id}: {error.strerror}") from None
    return run_ids
