"""Connecting to a database through ADBC. Its URL may hold a password, which no message repeats."""

import importlib
import importlib.util
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

import pyarrow as pa

from covey.errors import InputError
from covey.stores.extras import needing

_EXTRAS = {"postgresql": "postgres", "sqlite": "sqlite"}
_SECRETS = re.compile(
    r"^(?:[\w+]+://|(?![\w+]+://))[^:]*:(.*)@|(?:password|pwd|secret|token|key)=([^&;]*)", re.I | re.S
)
_PASSING = re.compile(r"Connection refused|timeout expired|system is (starting|shutting)|closed the connection")
_BUSY_MILLISECONDS = 60_000


class Database(NamedTuple):
    connection: Any
    driver: str

    def run(self, sql: str, *parameters: Any) -> list[tuple[Any, ...]]:
        with self.connection.cursor() as cursor:
            cursor.execute(sql, parameters or None)
            return cursor.fetchall() if cursor.description else []


def quoted(name: str) -> str:
    """A name that stays a name, whatever it holds."""
    return '"' + name.replace('"', '""') + '"'


def resolved(database: str, kind: type[Exception]) -> str:
    """The URL itself, which must reach no message."""
    url = os.environ.get(database[4:], "").strip() if database.startswith("env:") else database
    if not url:
        raise kind(
            f"{database}: the environment variable {database[4:]} is not set. Set it to a database's URL."
        )
    return url


@contextmanager
def connected(
    database: str, driver: str | None = None, writing: bool = False, kind: type[Exception] = InputError
) -> Iterator[Database]:
    """One transaction, read-only unless `writing`, which only the caller commits. Failures are of `kind`."""
    url = resolved(database, kind)
    if not (scheme := re.match(r"(\w+)(\+\w+)?://", url)) and not driver:
        raise kind(f"{database} is no database's URL, such as postgresql://HOST/NAME or sqlite:///FILE.")
    driver = driver or (scheme[1] if scheme else "")
    driver = "postgresql" if driver == "postgres" else driver
    with needing(_EXTRAS.get(driver, "sqlite"), "A database"):
        from adbc_driver_manager import Error, dbapi

        # A driver from PyPI is a module. The manager finds any other by its manifest.
        packaged = driver in _EXTRAS or importlib.util.find_spec(f"adbc_driver_{driver}")
        module = importlib.import_module(f"adbc_driver_{driver}.dbapi") if packaged else None
    try:
        address = _address(url, driver, writing)
        with module.connect(address) if module else dbapi.connect(driver, address) as connection:
            _begin(opened := Database(connection, driver), writing)
            yield opened
        return
    except (Error, OSError, pa.ArrowException) as error:
        failure = kind(f"{database}: {_without_secrets(' '.join(str(error).split()), url)[:600]}")
    failure.passing = bool(_PASSING.search(str(failure)))  # type: ignore[attr-defined]
    raise failure from None


def _address(url: str, driver: str, writing: bool) -> str:
    if driver != "sqlite":
        return re.sub(r"^(postgres\w*)\+\w+://", r"\1://", url)  # as SQLAlchemy writes it
    path = os.path.abspath(url.removeprefix("sqlite:///"))
    if writing:
        os.makedirs(os.path.dirname(path), exist_ok=True)
    return f"file:{quote(path)}?mode={'rwc' if writing else 'ro'}"


def _begin(database: Database, writing: bool) -> None:
    from adbc_driver_manager import Error

    if database.driver == "sqlite":
        database.run(f"PRAGMA busy_timeout = {_BUSY_MILLISECONDS}")
    elif database.driver == "postgresql" and not writing:
        database.run("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
    elif not writing:
        with suppress(Error):  # not every driver has it, and nothing is committed either way
            database.connection.adbc_connection.set_options(**{"adbc.connection.readonly": "true"})


def _without_secrets(text: str, url: str) -> str:
    """A driver that misreads a password takes parts of it for the host or port, and repeats those."""
    secrets = [form for found in _SECRETS.findall(url) for own in found for form in (own, unquote(own))]
    parts = {part for secret in secrets for part in (secret, *re.split(r"[@/:?&#%=' ]", secret)) if part}
    for part in sorted(parts, key=len, reverse=True):
        text = re.sub(re.escape(part) if len(part) > 3 else rf"\b{re.escape(part)}\b", "***", text)
    return text
