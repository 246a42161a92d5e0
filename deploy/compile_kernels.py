"""Fill numba's cache by running each algorithm as a job: exact in float64, and summarised in float32."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import covey
from clustering.registry import ALGORITHMS


def main(names):
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        for rows, dtype in ((500, np.float64), (270_000, np.float32)):
            x = rng.normal(size=(4, rows)) + 20 * rng.integers(3, size=rows)
            pq.write_table(pa.table(dict(zip("abcd", x.astype(dtype), strict=True))), folder / "rows.parquet")
            for name in names:
                run = covey.run(folder / "rows.parquet", output=folder / name, cluster={"algorithm": name})
                print(f"{name}, {rows:,} rows: {run.metrics['n_clusters']} clusters")


if __name__ == "__main__":
    main(sys.argv[1:] or list(ALGORITHMS))
