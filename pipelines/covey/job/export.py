"""A job's `export`."""

from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from clustering.spec import Spec
from covey.job.source import Texts, placed_database


class Export(Spec):
    """One table at a fixed place, which each published run replaces."""

    path: str | None = Field(None, min_length=1)
    """A `.csv` or `.parquet` file, or a Delta table; local or an fsspec URL."""
    format: Literal["csv", "parquet", "delta"] | None = None
    """By default the extension tells."""
    database: str | None = Field(None, min_length=1)
    """In place of `path`: `postgresql://HOST/NAME`, `sqlite:///FILE`, or `env:NAME` for a URL with secrets."""
    table: str | None = Field(None, pattern=r"^[^\x00.][^\x00]*$")
    """The database's table, as `NAME` or `SCHEMA.NAME`, in its exact letter case."""
    columns: Texts = Field([])
    """Columns of the input to copy, beside the ids."""

    @model_validator(mode="before")
    @classmethod
    def _from_path(cls, value: Any) -> Any:
        return {"path": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _has_one_place(self) -> Self:
        if bool(self.path) == bool(self.database) or bool(self.database) != bool(self.table):
            raise ValueError("give either path, or database and table")
        if self.database and self.format:
            raise ValueError("format is for a path")
        if self.kind not in ("csv", "parquet", "delta", "database"):
            raise ValueError("end path with .csv or .parquet, or set format")
        if "{run_date}" in self.where:
            raise ValueError(
                "an export has one place, so {run_date} isn't filled in. The table has that column"
            )
        return self

    @property
    def kind(self) -> str:
        return "database" if self.database else self.format or (self.path or "").rpartition(".")[2].lower()

    @property
    def where(self) -> str:
        """Its name in a message."""
        return self.path or f"{self.table} in {self.database}"

    def placed(self, absolute: Callable[[str], str]) -> Self:
        changes = {
            "path": self.path and absolute(self.path),
            "database": placed_database(self.database, absolute),
        }
        return self.model_copy(update=changes)


Exports = Annotated[
    list[Export], BeforeValidator(lambda value: value if isinstance(value, list) else [value] if value else [])
]
