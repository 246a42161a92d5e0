"""What the tests of sources and exports share."""

import contextlib
import datetime
import glob
import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from urllib.parse import quote

import pandas as pd
import pyarrow as pa

from covey.job.source import Input
from covey.sources.chunks import Request
from covey.sources.files import find_files
from covey.sources.opening import open_dataset
from covey.stores.scratch import scratch_folder
from tests.pipelines.support import free_port, running, wait_for


@contextlib.contextmanager
def opened(path, named=None, block_rows=None, asked=None, **options):
    """`asked` holds further fields of the request."""
    place = str(path) if "://" in str(path) or str(path).startswith("env:") else str(Path(path).absolute())
    source = Input(path=place, **options)
    with scratch_folder(None) as scratch:
        fields = {"others": "auto", "scratch": scratch, "block_rows": block_rows} | (asked or {})
        yield open_dataset(find_files(source), Request(source, named or {}, **fields))


def read(*arguments, **options):
    with opened(*arguments, **options) as dataset:
        table = dataset.table(dataset.schema.names)
        blocks = table.blocks.collect()
        assert tuple(map(len, blocks)) == table.sizes
        assert max(table.sizes) <= dataset.block_rows
        return pa.concat_tables(blocks).to_pydict()


def saved(content, name="data.csv"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


PASSWORD = "s3cr3t/p@ss-word"


@contextlib.contextmanager
def postgres_server():
    """The URL of a new PostgreSQL server, with its password; None where there is no PostgreSQL."""
    found = shutil.which("initdb") or max(glob.glob("/usr/lib/postgresql/*/bin/initdb"), default=None)
    if found is None:
        yield None
        return
    programs, port = Path(found).resolve().parent, free_port()
    user = {"user": "nobody"} if os.geteuid() == 0 else {}  # it refuses to run as root
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "cwd": "/", **user}
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        Path(folder, "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, "nobody")
        setup = [
            "-U",
            "covey",
            "-A",
            "password",
            f"--pwfile={folder}/password",
            "-E",
            "UTF8",
            "--no-locale",
            "-N",
        ]
        subprocess.run([programs / "initdb", *setup, f"{folder}/data"], check=True, **quiet)
        serve = [programs / "postgres", "-D", f"{folder}/data", "-h", "127.0.0.1", "-p", port, "-k", "", "-F"]
        with running(serve, **quiet):
            ready = [programs / "pg_isready", "-h", "127.0.0.1", "-p", str(port)]
            wait_for(lambda: subprocess.run(ready, check=False, **quiet).returncode == 0, 60)
            yield f"postgresql://covey:{quote(PASSWORD, safe='')}@127.0.0.1:{port}/postgres"


def purchases(customers=90):
    """A log in which customer i buys like group i % 3, until March 2026."""
    rows = [
        (f"{i:05d}", datetime.date(2026, 1 + i % 3, 1 + j), 10.0 ** (i % 3) * (1 + (i * j) % 7 / 50))
        for j in range(9)
        for i in range(customers)
        if j <= 4 * (i % 3)
    ]
    return pd.DataFrame(rows, columns=["customer", "day", "amount"])
