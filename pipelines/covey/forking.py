"""Local worker processes are forked from one that has the libraries loaded, which saves each its second."""

import multiprocessing.forkserver
import os


def start_fork_server() -> None:
    """Returns at once. Called before the driver's own imports, it loads beside them on another core."""
    multiprocessing.set_forkserver_preload(["covey.stages.worker"])
    unset = "PYTHONSAFEPATH" not in os.environ
    os.environ.setdefault("PYTHONSAFEPATH", "1")  # nothing in the working folder is imported
    try:
        multiprocessing.forkserver.ensure_running()
    finally:
        if unset:
            os.environ.pop("PYTHONSAFEPATH", None)
