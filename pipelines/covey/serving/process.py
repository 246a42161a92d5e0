"""covey's own Prefect server: where it may listen, its settings, and its process under `covey serve`."""

import ipaddress
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

from covey.errors import InputError, StorageError

_START_SECONDS, _STOP_SECONDS = 300, 15


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def origin(host: str, port: int) -> str:
    return f"http://{'127.0.0.1' if host == '0.0.0.0' else host}:{port}"


def require_address(host: str, port: int) -> None:
    if not is_loopback(host) and not os.environ.get("PREFECT_SERVER_API_AUTH_STRING", "").partition(":")[2]:
        raise InputError(
            f"--host {host} opens the server to others. Set PREFECT_SERVER_API_AUTH_STRING to user:password."
        )
    try:
        socket.create_server((host, port)).close()
    except OSError as error:
        raise InputError(f"Can't listen on {host}:{port}: {error.strerror}. Choose another --port.") from None


def server_defaults(host: str, port: int) -> dict[str, str]:
    home = Path(os.environ.get("PREFECT_HOME", "~/.prefect")).expanduser()
    return {
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(home / "ui"),  # site-packages may be read-only
        "PREFECT_SERVER_UI_API_URL": "/api",
        # Any web page could otherwise start runs through its visitor's browser.
        "PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS": origin(host, port),
        # In memory, a run's hold on its job's slot would be lost with the server, and the slot stay taken.
        "PREFECT_SERVER_CONCURRENCY_LEASE_STORAGE": "prefect.server.concurrency.lease_storage.filesystem",
    }


class ServerProcess:
    """It ends with this process, however that ends, and so leaves its port to the next."""

    def __init__(self, host: str, port: int) -> None:
        require_address(host, port)
        self.api = f"{origin(host, port)}/api"
        self._command = [sys.executable, "-P", "-m", "covey", "server", "--host", host, "--port", str(port)]
        self.start()

    @property
    def has_ended(self) -> bool:
        return self._process.poll() is not None

    def start(self) -> None:
        self._process = subprocess.Popen(
            [*self._command, "--until-stdin-closes"], stdin=subprocess.PIPE, start_new_session=True
        )

    def wait_until_ready(self) -> None:
        import httpx

        deadline = time.monotonic() + _START_SECONDS
        with httpx.Client(trust_env=False) as client:
            while not self.has_ended and time.monotonic() < deadline:
                try:
                    client.get(f"{self.api}/health").raise_for_status()
                    return
                except httpx.HTTPError:
                    time.sleep(0.25)
        raise StorageError("The Prefect server did not start. Run `covey server` to see why.")

    def close(self) -> None:
        try:
            self._process.communicate(timeout=_STOP_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()
