"""A folder of job files, which may be edited while it is served."""

import os
import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from covey.errors import InputError
from covey.job.loading import JOB_SUFFIXES, load_job
from covey.job.schema import Job
from covey.notes import log

_JOB_KEY = re.compile(rb"""^[{"']*(input|output)["']? *:""", re.MULTILINE)


@dataclass(frozen=True)
class Contents:
    """By each file's absolute path."""

    jobs: dict[str, Job]
    faults: dict[str, str]


class Folder:
    def __init__(self, path: str) -> None:
        if not Path(path).is_dir():
            raise InputError(f"{path} is not a folder. Give the folder that holds the job files.")
        self.path = Path(os.path.abspath(path))
        self._loaded: dict[tuple[Path, int, int], Job | str | None] = {}
        self._seen = self._stamps()

    def read(self, favoured: Collection[str] = ()) -> Contents:
        """A bad file stops no other. Of two jobs with one name or output, a `favoured` file's is kept."""
        self._loaded = {
            stamp: self._loaded[stamp] if stamp in self._loaded else _load(stamp[0]) for stamp in self._stamps()
        }
        jobs: dict[str, Job] = {}
        faults = {}
        for (path, *_), job in sorted(self._loaded.items(), key=lambda item: str(item[0][0]) not in favoured):
            if isinstance(job, str):
                faults[str(path)] = job
            elif job and (twin := next((f for f, other in jobs.items() if _clash(job, other)), None)):
                faults[str(path)] = f"{path}: {Path(twin).name} has the same name or output. Change one."
            elif job:
                jobs[str(path)] = job
        return Contents(jobs, faults)

    def has_changed(self) -> bool:
        """Since it was read, and not since the last look, so that a file is not caught half saved."""
        before, self._seen = self._seen, self._stamps()
        return before == self._seen != list(self._loaded)

    def _stamps(self) -> list[tuple[Path, int, int]]:
        stamps = []
        for path in sorted(self.path.glob("[!.]*")):
            if path.suffix.lower() in JOB_SUFFIXES:
                try:
                    status = path.stat()
                except OSError:
                    continue  # it has just gone, or is a dead link
                stamps.append((path, status.st_ctime_ns, status.st_size))
        return stamps


def _load(path: Path) -> Job | str | None:
    """The job, or its fault, or None for another program's file."""
    try:
        return load_job(str(path))
    except InputError as error:
        if not _is_meant_as_a_job(path):
            log.info("Skipped %s: it has no input or output, so it is no job.", path.name)
            return None
        return str(error)
    except Exception as error:
        return f"{path}: it could not be read: {error!r}"


def _is_meant_as_a_job(path: Path) -> bool:
    try:
        return bool(_JOB_KEY.search(path.read_bytes().replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xfe\xff")))
    except OSError:
        return not path.is_dir()


def _clash(one: Job, other: Job) -> bool:
    return one.name == other.name or one.output == other.output
