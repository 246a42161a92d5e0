"""Telling a folder that is in use from one whose run was killed, here or on another machine.

Its owner keeps a lease in it, and renews that from a thread.
"""

import json
import os
import re
import socket
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from covey.errors import InputError, StorageError
from covey.stores.filesystem import children, explained, filesystem, read_bytes, write_whole

_RENEWAL_SECONDS = 60
_LAPSE_SECONDS = 3_600  # well beyond an outage that a run survives, and any clock's error
_UNLEASED_SECONDS = 86_400  # for a folder that has no lease, since its last write
_NAME = re.compile(r"covey-(.+)-(\d+)-[0-9a-f]{8}")


def new_name() -> str:
    return f"covey-{socket.gethostname()}-{os.getpid()}-{uuid.uuid4().hex[:8]}"


@contextmanager
def leased(folder: str) -> Iterator[None]:
    owner, done = {"machine": _machine(), "born": psutil.Process().create_time()}, threading.Event()

    def renew() -> None:
        with explained(folder, "write to", StorageError):
            write_whole(f"{folder}/lease", json.dumps(owner | {"renewed": time.time()}).encode())

    def keep_renewing() -> None:
        while not done.wait(_RENEWAL_SECONDS):
            with suppress(StorageError):
                renew()

    renew()
    (thread := threading.Thread(target=keep_renewing, name="covey-lease", daemon=True)).start()
    try:
        yield
    finally:
        done.set()
        if thread is not threading.current_thread():  # garbage collection may close a run from any thread
            thread.join()


def abandoned(parent: str) -> Iterator[str]:
    """The folders under `parent` whose runs have ended. One that can't be judged is left alone."""
    names: list[str] = []
    with suppress(InputError):
        names = children(parent)
    for name in filter(None, map(_NAME.fullmatch, names)):
        with suppress(InputError, KeyError, TypeError, ValueError, NotImplementedError, psutil.Error):
            if _has_ended(folder := f"{parent}/{name[0]}", name[1], int(name[2])):
                yield folder


def _has_ended(folder: str, host: str, pid: int) -> bool:
    if (text := read_bytes(f"{folder}/lease")) is not None:
        lease = json.loads(text)
        if lease["machine"] != _machine():
            return time.time() - lease["renewed"] > _LAPSE_SECONDS
        if not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE:
            return True
        return psutil.Process(pid).create_time() - lease["born"] > _LAPSE_SECONDS  # its number was given again
    if host == socket.gethostname() and not psutil.pid_exists(pid):
        return True
    with explained(folder, "read"):
        store = filesystem(folder)
        written = [store.modified(path).timestamp() for path in store.find(folder)]
    return bool(written) and time.time() - max(written) > _UNLEASED_SECONDS


def _machine() -> str:
    """The same for two processes only if each can see the other. Containers may share a host's name."""
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return f"{socket.gethostname()} {boot} {os.readlink('/proc/self/ns/pid')}"
    except OSError:
        return socket.gethostname()
