"""`keep_runs`: deleting old runs."""

from covey.errors import StorageError
from covey.notes import log
from covey.runs.history import Entry, history
from covey.stores.filesystem import children, remove


def prune(output: str, keep: int) -> None:
    """A store that refuses costs a warning, and not the night's run."""
    for entry in expired(history(output), keep):
        try:
            # The manifest goes last, so that a deletion that is cut short is taken up by the next.
            for name in sorted(children(entry.folder), key="manifest.json".__eq__):
                remove(f"{entry.folder}/{name}")
            remove(entry.folder)
        except StorageError as error:
            log.warning("keep_runs is %s, but run %s is still there. %s", keep, entry.run_id, error)
            return
        log.info("Deleted run %s, as keep_runs is %s.", entry.run_id, keep)


def expired(runs: list[Entry], keep: int) -> list[Entry]:
    """Only runs that were current count. Any other lasts as long as they do, from the day it was made."""
    kept = [run for run in runs if run.status in ("current", "replaced")][:keep]
    if not kept:
        return []
    oldest = min(run.started for run in kept) if len(kept) == keep else ""

    def is_expired(run: Entry) -> bool:
        if run.status == "rolled back":  # one that has only just finished may be about to become current
            return run.run_id < kept[0].run_id and run.finished < kept[0].started
        return run not in kept and (run.status == "replaced" or run.finished < oldest)

    return [run for run in reversed(runs) if is_expired(run)]
