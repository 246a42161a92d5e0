"""How a run appears in Prefect. This file settles what must be before Prefect is imported, which is slow."""

import os
from pathlib import Path

from covey.errors import InputError

FILES_ROUTE = "/covey/files"
"""Under the API of a server that covey started."""
FOLDER_LABEL = "covey.run"
"""Of a flow run: the folder that holds its files."""


def quiet_defaults() -> None:
    """No usage reports, and patience with a slow start. The user's own settings win."""
    for name, value in {
        "DO_NOT_TRACK": "1",
        "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
        "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
        "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
        "PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS": "120",
    }.items():
        os.environ.setdefault(name, value)


def configured_api() -> str | None:
    """The Prefect API's address. Prefect is asked only if one of its settings files might hold one."""
    if url := os.environ.get("PREFECT_API_URL"):
        return url
    home = Path(os.environ.get("PREFECT_HOME", "~/.prefect")).expanduser()
    profiles = Path(os.environ.get("PREFECT_PROFILES_PATH", home / "profiles.toml"))
    signs = {
        profiles: b"api_url",
        Path(".env"): b"prefect_api_url",
        Path("prefect.toml"): b"url",
        Path("pyproject.toml"): b"[tool.prefect",
    }
    if not any(path.is_file() and sign in path.read_bytes().lower() for path, sign in signs.items()):
        return None
    quiet_defaults()
    from prefect.settings import get_current_settings

    return get_current_settings().api.url


def require_server(api: str) -> None:
    """Check first that the server answers, and takes this client's password."""
    import httpx
    from prefect.client.orchestration import get_client

    try:
        with get_client(sync_client=True) as client:
            client.read_flows(limit=1)
    except httpx.HTTPError as error:
        refused = isinstance(error, httpx.HTTPStatusError) and error.response.status_code in (401, 403)
        fix = (
            "Check PREFECT_API_AUTH_STRING or PREFECT_API_KEY."
            if refused
            else "Start it, or correct PREFECT_API_URL."
        )
        place = httpx.URL(api).copy_with(userinfo=b"")
        raise InputError(
            f"The Prefect server at {place} {'refuses this client' if refused else 'does not answer'}. {fix}"
        ) from None
