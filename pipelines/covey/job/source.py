"""A job's `input`."""

import re
from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from clustering.spec import Spec

FRAME = "<frame>"
"""The path of an input that was given from Python."""
Format = Literal["parquet", "csv", "jsonl", "xlsx", "npy", "npz", "delta", "iceberg"]
DATABASE = re.compile(r"(postgres(ql)?(\+\w+)?|sqlite)://|env:\w+$")
_SQLITE = "sqlite:///"


def _texts(value: Any) -> Any:
    """One value stands for a list of one, and YAML reads a name such as 2024 as a number."""
    items = value if isinstance(value, list | tuple) else [value]
    return [str(item) if type(item) in (int, float) else item for item in items]


Texts = Annotated[list[str], BeforeValidator(_texts, json_schema_input_type=list[str] | str)]


def holds_password(url: str) -> bool:
    """In any of the forms that drivers take: NAME:PASSWORD@HOST, or a parameter."""
    login = re.match(r"[^:/@]*:.*@", re.sub(r"^[\w+]+://", "", url)) and not url.startswith(_SQLITE)
    return bool(login or re.search(r"(password|pwd|secret|token|api_?key)\s*=", url, re.IGNORECASE))


def placed_database(url: str | None, absolute: Callable[[str], str]) -> str | None:
    return _SQLITE + absolute(url.removeprefix(_SQLITE)) if url and url.startswith(_SQLITE) else url


class Input(Spec):
    """Where the rows are, and how to read them."""

    path: Texts = Field([])
    """A file, folder, glob, Delta or Iceberg table, or a list; local or a URL. `{run_date}` is filled in."""
    database: str | None = Field(None, min_length=1)
    """In place of `path`: `postgresql://HOST/NAME`, `sqlite:///FILE`, or `env:NAME` for a URL with secrets."""
    driver: str | None = Field(None, pattern=r"^\w+$")
    """The database's ADBC driver, such as `snowflake`. By default its URL's scheme."""
    query: str | None = Field(None, min_length=1)
    """One SELECT, which may use `$run_date`. The database runs it; or DuckDB, with `path`'s rows as `input`."""
    version: int | None = Field(None, ge=0)
    """A Delta table's version, or an Iceberg table's snapshot id. By default the latest."""
    id: Texts = Field([])
    """Columns copied to the labels. An id is a feature only if it is listed under `columns`."""
    weight: str | None = None
    """A column of row weights, which count as repeats."""
    truth: str | None = None
    """A column of known classes, used for external scores only."""
    null_values: Texts = Field([])
    """Cells that mean "missing", beside empty ones and, in numeric columns, the usual spellings."""
    kind: Literal["table", "dissimilarity"] = "table"
    """`dissimilarity` reads an n x n matrix of distances."""
    format: Format | None = None
    """The files' format. By default their extension tells."""
    delimiter: str | None = Field(None, min_length=1, max_length=1)
    """Text: the character between cells. Detected by default."""
    decimal: Literal[".", ","] | None = None
    """Text, xlsx and JSON Lines: the decimal mark. Detected by default."""
    encoding: str | None = None
    """Text: such as `cp1251`. Detected by default."""
    quoted: bool | None = None
    """Text: false makes `"` a character like any other, which encloses no cell."""
    header: bool | None = None
    """Text and xlsx: whether the first row names the columns. Without one they are `column_1` and so on."""
    skip_rows: int | None = Field(None, ge=0)
    """Text and xlsx: rows above the header, blank ones included. Detected by default."""
    skip_footer: int | None = Field(None, ge=0, le=100)
    """Text and xlsx: lines to leave out at the end of each file, such as totals. Blank ones don't count."""
    date_format: str | None = None
    """Text, xlsx and JSON Lines: a format such as `%d/%m/%Y`, for dates that can be read in two ways."""
    sheet: str | None = Field(None, coerce_numbers_to_str=True)
    """xlsx: the sheet to read, where several hold data."""

    @model_validator(mode="before")
    @classmethod
    def _from_path(cls, value: Any) -> Any:
        value = {"path": value} if isinstance(value, str | list) else value
        path = value.get("path") if isinstance(value, dict) else None
        if isinstance(path, str) and DATABASE.match(path):
            return value | {"path": [], "database": path}
        return value

    @model_validator(mode="after")
    def _has_one_origin(self) -> Self:
        if bool(self.path) == bool(self.database):
            raise ValueError("give path or database, and not both" if self.path else "path is required")
        if self.driver and not self.database:
            raise ValueError("driver is for a database")
        if re.search(r"\{run_date\}|'\$run_date'", self.query or ""):
            raise ValueError("in a query, write $run_date, without quotes or braces")
        return self

    @field_validator("delimiter", mode="before")
    @classmethod
    def _spelt_tab(cls, value: Any) -> Any:
        return "\t" if value in ("\\t", "tab") else value

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str | None) -> str | None:
        try:
            "a".encode(name or "ascii")
        except LookupError:
            raise ValueError(f'"{name}" is no known encoding') from None
        return name

    @property
    def where(self) -> str:
        """The input's name in a message."""
        return self.database or self.path[0]

    @property
    def roles(self) -> list[str]:
        """The columns named here, which are never inferred as features."""
        return [*self.id, *filter(None, (self.weight, self.truth))]
