import logging
import os
import shutil
import sys
import tempfile
import uuid
from typing import NamedTuple

import pytest
import s3fs

from covey import cli
from tests.pipelines.support import KEYS, ROOT, s3_server


@pytest.fixture(autouse=True)
def _isolated(tmp_path, monkeypatch):
    """Each test has its own folders, and none of the user's Prefect or AWS settings."""
    for name in [name for name in os.environ if name.startswith(("PREFECT_", "AWS_"))]:
        monkeypatch.delenv(name)
    (tmp_path / "tmp").mkdir()
    settings = {
        "PREFECT_HOME": tmp_path / "prefect",
        "DO_NOT_TRACK": 1,
        "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_ENDPOINT_URL": "http://127.0.0.1:9",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_DEFAULT_REGION": "us-east-1",
        "TMPDIR": tmp_path / "tmp",
        "PYTHONPATH": f"{ROOT}:{ROOT}/pipelines",
    }
    for name, value in (settings | KEYS).items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "tmp"))
    monkeypatch.chdir(tmp_path)


class Result(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def covey(capsys, monkeypatch):
    """The command, in this process. It must end with `status`."""
    monkeypatch.setattr("signal.signal", lambda *_: None)

    def call(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["covey", *map(str, arguments)])
        monkeypatch.setattr(logging.getLogger("covey"), "handlers", [])
        with pytest.raises(SystemExit) as ended:
            cli.main()
        result = Result(ended.value.code or 0, *capsys.readouterr())
        assert result.status == status, result.err
        return result

    return call


@pytest.fixture(scope="session")
def s3_port(tmp_path_factory):
    with s3_server(tmp_path_factory.mktemp("s3")) as port:
        yield port


@pytest.fixture
def strict_s3(tmp_path, monkeypatch):
    with s3_server(tmp_path, strict=True) as port:
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{port}")
        yield


@pytest.fixture
def bucket(s3_port, monkeypatch):
    """The URL of a new bucket."""
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{s3_port}")
    s3fs.S3FileSystem.clear_instance_cache()
    s3fs.S3FileSystem().mkdir(name := f"b{uuid.uuid4().hex[:12]}")
    return f"s3://{name}"


@pytest.fixture
def page():
    from playwright.sync_api import sync_playwright

    browser = shutil.which("chromium") or shutil.which("chromium-browser")
    if browser is None:
        pytest.skip("no chromium on PATH")
    quiet = [
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--disable-quic",
    ]
    with sync_playwright() as playwright:
        # Chromium keeps a socket in TMPDIR, whose path must be short.
        env = {name: value for name, value in os.environ.items() if name != "TMPDIR"}
        opened = playwright.chromium.launch(executable_path=browser, args=quiet, env=env)
        yield opened.new_page(viewport={"width": 1280, "height": 900})
        opened.close()
