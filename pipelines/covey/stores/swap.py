"""Changing a small file that several runs may want to change at once."""

import fcntl
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from covey.errors import StorageError
from covey.notes import log
from covey.stores import s3
from covey.stores.filesystem import explained, filesystem, is_local, is_s3, write_whole

T = TypeVar("T")

_ATTEMPTS = 50  # each lost one means that another run succeeded


def swap(url: str, decide: Callable[[], tuple[T, bytes | None]]) -> T:
    """`decide` reads the file, and gives an answer with the new content, or None to leave it.

    No other swap comes between the reading and the writing. `decide` may be called more than once.
    """
    with explained(url, "write", StorageError):
        if is_s3(url):
            return _conditionally(url, decide)
        if not is_local(url):
            return _plainly(url, decide)
        os.makedirs(folder := os.path.dirname(url), exist_ok=True)
        with _locked(f"{folder}/.lock"):
            return _plainly(url, decide)


@contextmanager
def _locked(path: str) -> Iterator[None]:
    """NFS shares a lock only if it is on a file that is open for writing. The file goes with the lock."""
    while True:
        with open(path, "a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            try:
                if not os.path.samestat(os.fstat(lock.fileno()), os.stat(path)):
                    continue
            except FileNotFoundError:  # the last holder removed it while this one waited
                continue
            try:
                yield
            finally:
                os.remove(path)
            return


def _plainly(url: str, decide: Callable[[], tuple[T, bytes | None]]) -> T:
    answer, content = decide()
    if content is not None:
        write_whole(url, content)
    return answer


def _conditionally(url: str, decide: Callable[[], tuple[T, bytes | None]]) -> T:
    store = filesystem(url)
    for _ in range(_ATTEMPTS):
        seen = s3.version(store, url)  # first: if it moves on before `decide` reads, the write is refused
        answer, content = decide()
        if content is None or (written := s3.put_if(store, url, content, seen)):
            return answer
        if written is None:
            log.warning("The store of %s has no conditional writes: don't let two runs finish at once.", url)
            return _plainly(url, decide)
    raise StorageError(f"Other runs kept replacing {url}. Run the job again.")
