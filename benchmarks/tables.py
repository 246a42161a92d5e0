"""Tables where they live: Delta, PostgreSQL both ways, and a log that a query groups."""

import os
import tempfile
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

import covey
from benchmarks.data import mixture
from benchmarks.files import as_table, folder, mixture_files, run_job
from benchmarks.harness import Result, benchmark, timed, versus
from benchmarks.reading import read
from covey.job.export import Export
from covey.runs.exports import export_run
from covey.stores.databases import connected


@benchmark
def delta(scale):
    from deltalake import convert_to_deltalake

    plain = mixture_files(n := scale(10_000_000, 2_000))
    with tempfile.TemporaryDirectory(dir=folder()) as table:
        for file in plain.iterdir():  # the very same files
            os.link(file, Path(table, file.name))
        convert_to_deltalake(table)
        (ours, rows), (theirs, _) = (timed(lambda path=path: read(path), repeat=7) for path in (table, plain))
    figure = f"{ours:.3g} s, {ours / theirs:.2f} times as long"
    met = rows == n and ours <= 1.2 * theirs
    yield Result(f"Reading Delta, {n:,} x 16", figure, f"as plain Parquet {theirs:.3g} s", "1.2 times", met)


@benchmark
def database(scale):
    """PostgreSQL, on the same cores; SQLite at the tiny size, or where that is absent."""
    from tests.pipelines.tables import postgres_server

    with tempfile.TemporaryDirectory() as temporary:
        if not scale.tiny:
            with postgres_server() as url:
                if url:
                    yield from _both_ways(scale, url, "PostgreSQL", temporary)
                    return
        yield from _both_ways(scale, f"sqlite:///{temporary}/shop.db", "SQLite", temporary)


def _both_ways(scale, url, name, temporary):
    import sqlalchemy

    n, query = scale(int(os.environ.get("COVEY_BENCHMARK_ROWS", 5_000_000)), 300), "SELECT * FROM customers"
    os.environ["BENCHMARK_DATABASE"], database = url, "env:BENCHMARK_DATABASE"
    table = as_table(mixture(n, 8, 4)[0].astype(np.float64))
    with connected(database, writing=True) as opened, opened.connection.cursor() as cursor:
        cursor.adbc_ingest("customers", table)
        opened.run("CREATE UNIQUE INDEX keyed ON customers (id)")
        opened.run("ANALYZE customers")
        opened.connection.commit()
    engine = sqlalchemy.create_engine(url.replace("postgresql://", "postgresql+psycopg2://"))

    def peer(run):
        return {"pandas": timed(run, repeat=1)} if scale.with_peers else {}

    seconds, rows = timed(lambda: read(database, query=query, id="id"), repeat=2)
    peers = peer(lambda: len(pd.read_sql(query, engine)))
    yield versus(f"{n:,} rows x 9 from {name}, in id order; `read_sql`", seconds, peers, 3, "", rows == n)

    keys = {
        "input": {"id": "id"},
        "cluster": {"algorithm": "kmeans", "n_clusters": 4},
        "output": f"{temporary}/out",
    }
    result, target = covey.run(table, **keys), Export(database=database, table="segments")
    seconds, _ = timed(lambda: export_run(result.path, [target]), repeat=1)
    labels = result.labels().drop(columns="row").assign(run_date=date.today())
    peers = peer(lambda: labels.to_sql("theirs", engine, index=False, chunksize=100_000))
    yield versus(f"{n:,} labels into {name}; `to_sql`", seconds, peers, 10)
    engine.dispose()


@benchmark
def log(scale):
    n, customers = scale(50_000_000, 2_000), scale(5_000_000, 200)
    if not (path := folder() / f"purchases-{n}").exists():
        path.mkdir(parents=True)
        for start in range(0, n, 5_000_000):
            rng, size = np.random.default_rng(start), min(n - start, 5_000_000)
            who = rng.integers(customers, size=size)
            day = pa.array(20_000 + rng.integers(100 * (1 + who % 4)).astype(np.int32)).cast(pa.date32())
            amount = np.round(rng.lognormal(who % 4, 0.3), 2)
            pq.write_table(pa.table({"customer": who, "day": day, "amount": amount}), path / f"{start}.parquet")
    query = """SELECT customer, $run_date - max(day) AS days_since, count(*) AS orders, sum(amount) AS spent
        FROM input WHERE day < $run_date GROUP BY customer"""
    keys = {
        "input": {"path": str(path), "query": query, "id": "customer"},
        "cluster": {"algorithm": "kmeans", "n_clusters": 4},
        "compute": {"memory_limit": "2GB"},
    }
    work = f"A log of {n:,} purchases, grouped to {customers:,} customers and clustered"
    if scale.tiny:
        seconds, result = timed(lambda: covey.run(keys), repeat=1)
        yield Result(work, f"{seconds:.3g} s, {result.metrics['n_rows']} rows", "", "2 GB", None)
    else:
        ran = run_job(**keys)
        yield Result(work, f"{ran.seconds:.3g} s, {ran.peak / 1e9:.2f} GB", "", "2 GB", ran.peak <= 2e9)
