"""What the pipeline's tests share: data, a finished run as a value, and real servers."""

import contextlib
import json
import os
import shutil
import socket
import subprocess
import sys
import threading
import time
from dataclasses import dataclass
from pathlib import Path

import fsspec
import httpx
import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import yaml

ROOT = Path(__file__).parents[2]
COVEY = [sys.executable, "-m", "covey"]
KEYS = {"AWS_ACCESS_KEY_ID": "covey-tests", "AWS_SECRET_ACCESS_KEY": "a-secret-for-tests"}
CENTRES = np.array([[0, 0, 0], [12, 0, 3], [0, 12, 6], [12, 12, -5], [-14, 6, 0]])


def blobs(n=600, seed=0, which=(0, 1, 2)):
    rng = np.random.default_rng(seed)
    truth = rng.choice(which, n)
    frame = pd.DataFrame(CENTRES[truth] + rng.normal(size=(n, 3)), columns=["a", "b", "c"])
    return frame.assign(id=np.arange(n) + 1000, truth=truth)


def write_job(name="job", **keys):
    """A job file in the working folder, for `data.csv` unless told otherwise."""
    source = {"path": "data.csv", "id": "id", "truth": "truth"}
    values = {"input": source, "output": "out", "cluster": {"n_clusters": 3}} | keys
    Path(f"{name}.yaml").write_text(
        yaml.safe_dump({k: v for k, v in values.items() if v is not None}, sort_keys=False)
    )
    return f"{name}.yaml"


@dataclass
class Stored:
    """A run's folder, local or on S3."""

    url: str

    @classmethod
    def current(cls, output="out"):
        output = str(output) if "://" in str(output) else str(Path(output).absolute())
        return cls(f"{output}/{cls(output).json('current.json')['path']}")

    def text(self, name):
        store, path = fsspec.core.url_to_fs(f"{self.url}/{name}", skip_instance_cache=True)
        return store.cat_file(path).decode()

    def json(self, name):
        return json.loads(self.text(name))

    @property
    def metrics(self):
        return self.json("metrics.json")

    @property
    def manifest(self):
        return self.json("manifest.json")

    @property
    def labels(self):
        store, path = fsspec.core.url_to_fs(f"{self.url}/labels", skip_instance_cache=True)
        return pa.concat_tables(
            pq.read_table(pa.BufferReader(store.cat_file(p))) for p in sorted(store.find(path))
        )

    @property
    def clusters(self):
        return np.array(self.labels["cluster"].to_pylist())

    def is_whole(self):
        files = [
            self.text(name) for name in ("clusters.csv", "report.html", "job.resolved.yaml", "model/model.json")
        ]
        return all(files) and len(self.labels) == self.metrics["n_rows"] == self.manifest["rows"]["input"]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with contextlib.suppress(httpx.TransportError):
            if value := condition():
                return value
        time.sleep(0.1)
    raise TimeoutError(condition)


def answers(url):
    return lambda: httpx.get(url, trust_env=False).status_code == 200


@contextlib.contextmanager
def running(command, env=None, **options):
    """A process, which is ended afterwards with all that it started."""
    process = psutil.Popen(
        [str(word) for word in command], env=os.environ | (env or {}), stdin=subprocess.DEVNULL, **options
    )
    try:
        yield process
    finally:
        with contextlib.suppress(psutil.NoSuchProcess):
            family = [process, *process.children(recursive=True)]
            process.terminate()
            for survivor in psutil.wait_procs(family, 10)[1]:
                survivor.kill()


@contextlib.contextmanager
def s3_server(folder, strict=False):
    """MinIO, or without it moto. `strict` makes moto refuse unknown keys, as MinIO always does."""
    port = free_port()
    if shutil.which("minio"):
        command = [
            "minio",
            "server",
            "--quiet",
            "--address",
            f"127.0.0.1:{port}",
            "--certs-dir",
            folder / "certs",
            folder / "data",
        ]
        env = {"MINIO_UPDATE": "off", "MINIO_BROWSER": "off"}
        env |= dict(zip(("MINIO_ROOT_USER", "MINIO_ROOT_PASSWORD"), KEYS.values(), strict=True))
        ready = answers(f"http://127.0.0.1:{port}/minio/health/cluster")
    else:
        command = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", port]
        env = {"INITIAL_NO_AUTH_ACTION_COUNT": "0"} if strict else {}
        ready = lambda: httpx.get(f"http://127.0.0.1:{port}/moto-api/", trust_env=False)  # noqa: E731
    with running(command, env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL):
        wait_for(ready)
        yield port


def listening(process):
    family = [process, *process.children(recursive=True)]
    return {c.laddr.ip for member in family for c in member.net_connections() if c.status == "LISTEN"}


class Relay:
    """A loopback TCP relay to a test's own server. It counts the bytes sent back, and can go away."""

    def __init__(self, target_port):
        self.target, self.port, self.returned, self.sockets = target_port, free_port(), 0, []
        self.open()

    def open(self):
        server = socket.create_server(("127.0.0.1", self.port))
        self.sockets.append(server)
        threading.Thread(target=self._accept, args=(server,), daemon=True).start()

    def close(self):
        while self.sockets:
            with contextlib.suppress(OSError), self.sockets.pop(0) as each:
                each.shutdown(socket.SHUT_RDWR)

    def _accept(self, server):
        with contextlib.suppress(OSError):
            while True:
                near, far = server.accept()[0], socket.create_connection(("127.0.0.1", self.target))
                self.sockets += [near, far]
                for pair in ((near, far, 0), (far, near, 1)):
                    threading.Thread(target=self._copy, args=pair, daemon=True).start()

    def _copy(self, source, sink, counted):
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                self.returned += counted * len(data)
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)
