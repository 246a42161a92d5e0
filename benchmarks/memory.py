"""`memory_limit` as a promise: each job is given just what its refusal asked for, and must stay within that."""

import json
import re
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from benchmarks.data import mixture
from benchmarks.files import COVEY, as_table, folder, quietly
from benchmarks.harness import Result, benchmark
from clustering.registry import ALGORITHMS

MB = 10**6
SLACK = 1.75  # the most that a refusal may ask for, over the peak

AFFORDABLE = {("gaussian_mixture", "wide"): {"covariance_type": "diag"}}  # full matrices would take too long


def numbers(n, d):
    return as_table(mixture(n, d, 8)[0])


def long_text(n):
    """A note of 5 kB on each row, which inference leaves out."""
    letters = np.random.default_rng(0).integers(97, 123, 10**6, np.uint8).tobytes().decode()
    return numbers(n, 4).append_column("note", pa.array(letters[i : i + 5_000] for i in range(n)))


def categories(n):
    rng, table = np.random.default_rng(0), numbers(n, 2)
    for j in range(12):
        table = table.append_column(
            f"kind{j}", pa.array(np.char.add("kind ", rng.integers(40, size=n).astype(str)))
        )
    return table


def inch_mark(n):
    items = np.where(np.arange(n) == n // 2, "15 INCH screen", "cable")
    return numbers(n, 16).append_column("item", pa.array(items))


def vectors(n):
    return as_table(np.empty((n, 0))).append_column(
        "vector", pa.FixedSizeListArray.from_arrays(mixture(n, 128, 50)[0].ravel(), 128)
    )


SHAPES = {
    "plain": (lambda n: numbers(n, 16), 40_000),
    "tall": (lambda n: numbers(n, 16), 2_000_000),
    "wide": (lambda n: numbers(n, 2_000), 20_000),
    "long text": (long_text, 200_000),
    "many categories": (categories, 200_000),
    "an inch mark": (inch_mark, 1_600_000),
    "vectors": (vectors, 1_000_000),
}


def write_csv(table, path):
    pyarrow.csv.write_csv(table, path, pyarrow.csv.WriteOptions(quoting_style="none"))
    path.write_bytes(path.read_bytes().replace(b" INCH", b'"'))


def write_database(table, path):
    import sqlite3

    with sqlite3.connect(path) as connection:
        table.to_pandas().to_sql("rows", connection, index=False)


def write_delta(table, path):
    from deltalake import write_deltalake

    write_deltalake(path, table)


WRITERS = {
    "parquet": pq.write_table,
    "csv": write_csv,
    "jsonl": lambda table, path: table.to_pandas().to_json(path, orient="records", lines=True),
    "delta": write_delta,
    "sqlite": write_database,
}


def source(shape, kind, scale):
    make, rows = SHAPES[shape]
    if not (path := folder() / f"memory-{shape.replace(' ', '-')}-{scale(rows, 300)}.{kind}").exists():
        WRITERS[kind](make(scale(rows, 300)), path)
    if kind == "sqlite":
        return {"database": f"sqlite:///{path}", "query": "SELECT * FROM rows", "id": "id"}
    return {"path": str(path), "id": "id"}


def held_to_its_figure(work, input_, algorithm, tiny, **settings):
    spec = ALGORITHMS[algorithm].spec
    cluster = {"algorithm": algorithm} | ({"n_clusters": 8} if spec.count_field else {}) | settings
    with tempfile.TemporaryDirectory() as temporary:
        job = Path(temporary, "job.yaml")
        job.write_text(json.dumps({"input": input_, "output": "out", "cluster": cluster}))
        command = [*COVEY, "run", job, "--set"]
        refusal = subprocess.run(
            [*command, "compute.memory_limit=1MB"], capture_output=True, text=True, check=False
        )
        if not (figure := re.search(r"needs about ([\d.]+) (MB|GB)", refusal.stderr)):
            raise RuntimeError(refusal.stderr)
        asked = float(figure[1]) * MB * (1000 if figure[2] == "GB" else 1)
        try:  # a run that fails its checks, as with nothing but noise, has done all its work
            peak = quietly([*command, f"compute.memory_limit={figure[1]}{figure[2]}"], statuses=(0, 3))[1]
        except RuntimeError as error:
            if tiny:
                raise
            return Result(
                work, f"failed within {figure[1]} {figure[2]}: {str(error).splitlines()[-1]}", "", "", False
            )
    figures = f"asked for {asked / MB:,.0f} MB, peaked at {peak / MB:,.0f}"
    return Result(
        work, figures, "", f"within it, and by less than {SLACK} times", peak <= asked <= SLACK * peak
    )


@benchmark
def sources(scale):
    cases = [(shape, kind) for shape in ("tall", "wide", "long text", "many categories") for kind in WRITERS]
    cases = [("an inch mark", "csv"), *(case for case in cases if case != ("wide", "sqlite"))]  # past its limit
    for shape, kind in scale(cases, cases[:1]):
        yield held_to_its_figure(f"Memory: {kind}, {shape}", source(shape, kind, scale), "kmeans", scale.tiny)


@benchmark
def algorithms(scale):
    cases = [
        (name, shape) for name in ALGORITHMS for shape in SHAPES if shape not in ("an inch mark", "vectors")
    ]
    for name, shape in scale(cases, cases[:1]):
        work, settings = f"Memory: {name}, {shape}", AFFORDABLE.get((name, shape), {})
        yield held_to_its_figure(work, source(shape, "parquet", scale), name, scale.tiny, **settings)


@benchmark
def many_clusters(scale):
    for k in scale((60, 300, 1_024, 4_096), (20,)):
        work, input_ = f"Memory: kmeans, vectors, k={k:,}", source("vectors", "parquet", scale)
        yield held_to_its_figure(work, input_, "kmeans", scale.tiny, n_clusters=k)
