"""Local worker processes are forked from one that has the libraries loaded, which saves each its second."""

import multiprocessing.forkserver


def start_fork_server() -> None:
    """Returns at once. Called before the driver's own imports, it loads beside them on another core."""
    multiprocessing.set_forkserver_preload(["covey.stages.worker"])
    multiprocessing.forkserver.ensure_running()
