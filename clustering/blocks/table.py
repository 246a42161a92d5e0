"""`Table`: typed columns in row blocks, before any preparation."""

from dataclasses import dataclass
from itertools import accumulate
from typing import Self

import pyarrow as pa

from clustering.blocks.graph import Blocks
from clustering.blocks.rows import default_block_rows, spans


@dataclass(frozen=True, eq=False)
class Table:
    blocks: Blocks[pa.Table]
    """Every block has `schema`. A column may come in several chunks."""
    sizes: tuple[int, ...]
    schema: pa.Schema

    @classmethod
    def of(cls, table: pa.Table, block_rows: int | None = None) -> Self:
        """Wrap a table of this process, without a copy."""
        ranges = spans(len(table), block_rows or default_block_rows(*table.shape))
        blocks = Blocks.of(table.slice(lo, hi - lo) for lo, hi in ranges)
        return cls(blocks, tuple(hi - lo for lo, hi in ranges), table.schema)

    @property
    def n_rows(self) -> int:
        return sum(self.sizes)

    @property
    def starts(self) -> Blocks[int]:
        """Each block's first row number, as an argument for a pass."""
        return Blocks.of(accumulate(self.sizes[:-1], initial=0))
