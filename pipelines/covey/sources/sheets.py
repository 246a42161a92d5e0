"""Spreadsheets. Their cells are read as text, so that titles and odd cells are handled alike."""

import csv
import io
from dataclasses import dataclass
from typing import IO, ClassVar

from covey.errors import InputError
from covey.sources.chunks import Request
from covey.sources.files import File
from covey.sources.layout import HEAD_BYTES, MAY_BE_GROUPED, detect_layout
from covey.sources.text import TextSource


@dataclass(frozen=True, eq=False)
class SheetSource(TextSource):
    content: bytes
    unit: ClassVar[str] = "row"

    def open(self) -> IO[bytes]:
        return io.BytesIO(self.content)


def open_sheet(file: File, request: Request) -> SheetSource | None:
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    with file.open() as stream:
        book = CalamineWorkbook.from_filelike(io.BytesIO(stream.read()))
    names = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
    if (given := request.input.sheet) is not None:
        names = [name for name in book.sheet_names if name.casefold() == given.casefold()]
    sheets = [
        sheet for name in names if (sheet := book.get_sheet_by_name(name, load_merged_cells=False)).height
    ]
    if len(sheets) > 1:  # a single column beside a table is a note
        sheets = [sheet for sheet in sheets if sheet.width > 1]
    if len(sheets) != 1:
        raise InputError(
            f"{file.url} has the sheets {', '.join(book.sheet_names)}. Set input.sheet to one with data."
        )
    rows, written = sheets[0].to_python(skip_empty_area=False), io.StringIO()
    csv.writer(written, delimiter="\t").writerows(map(_spelt, row) for row in rows)
    text, settled = written.getvalue(), request.input.model_copy(update={"delimiter": "\t", "quoted": True})
    layout = detect_layout(text[:HEAD_BYTES], len(text) <= HEAD_BYTES, settled, file.url)
    return SheetSource(file, layout.names, "utf-8", False, layout, text.encode()) if layout else None


def _spelt(cell: object) -> object:
    """A number such as 1.234 gains a zero, so that only a cell of text can be taken for a thousand and more."""
    if isinstance(cell, float):
        return int(cell) if cell.is_integer() else f"{cell}0" if MAY_BE_GROUPED.fullmatch(str(cell)) else cell
    return cell
