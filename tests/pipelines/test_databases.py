"""Rows from a database, and segments back into it: SQLite, and PostgreSQL where it is installed."""

import datetime
import os
import uuid
from pathlib import Path

import duckdb
import pyarrow as pa
import pytest

from covey.errors import InputError, StorageError
from covey.job.export import Export
from covey.runs.exports import export_current
from covey.runs.exports.table import Segments
from covey.stores.databases import connected
from tests.pipelines.support import Stored, free_port, write_job
from tests.pipelines.tables import PASSWORD, postgres_server, purchases, read

DB = "env:WAREHOUSE"


@pytest.fixture(scope="module")
def server():
    with postgres_server() as url:
        yield url


@pytest.fixture
def postgres(server, monkeypatch):
    if server is None:
        pytest.skip("no PostgreSQL")
    monkeypatch.setenv("WAREHOUSE", server)
    sql(f"CREATE SCHEMA {(schema := f's{uuid.uuid4().hex}')}")
    monkeypatch.setenv("WAREHOUSE", f"{server}?options=-csearch_path%3D{schema}")
    return schema


@pytest.fixture
def sqlite(monkeypatch):
    monkeypatch.setenv("WAREHOUSE", "sqlite:///shop #1.db")


@pytest.fixture(params=["postgres", "sqlite"])
def database(request):
    request.getfixturevalue(request.param)
    with connected(DB, writing=True) as opened, opened.connection.cursor() as cursor:
        cursor.adbc_ingest(
            "orders",
            pa.table(purchases()).cast(
                pa.schema({"customer": pa.string(), "day": pa.date32(), "amount": pa.float64()})
            ),
        )
        opened.connection.commit()
    return request.param


def sql(*statements):
    with connected(DB, writing=True) as opened:
        found = [opened.run(statement) for statement in statements]
        opened.connection.commit()
    return found[-1]


def test_a_query_is_dated_and_put_in_id_order(database):
    query = """SELECT count(*) AS n, customer, ' $run_date;' AS s
        FROM orders WHERE day < $run_date GROUP BY 2 ORDER BY 1; -- it's"""
    found = read(
        DB, {"customer": "id"}, asked={"run_date": datetime.date(2026, 2, 3)}, query=query, id="customer"
    )
    assert found["customer"] == [f"{i:05d}" for i in range(90) if i % 3 < 2]
    assert (found["n"], found["s"][0].strip()) == ([1, 2] * 30, "$run_date;")


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM orders",
        "SELECT 1; DELETE FROM orders",
        "WITH d AS (DELETE FROM orders RETURNING *) SELECT * FROM d",
    ],
)
def test_a_query_changes_nothing(database, query):
    with pytest.raises(InputError):
        read(DB, query=query)
    assert sql("SELECT count(*) FROM orders") == [(450,)]


def test_postgres_is_read_only_and_its_own_types_arrive_as_what_they_mean(postgres):
    sql("CREATE SEQUENCE s")
    with pytest.raises(InputError, match="read-only"):
        read(DB, query="SELECT nextval('s')")
    key = str(uuid.uuid4())
    query = f"""SELECT '{key}'::uuid AS id, 12345678901234567890::numeric AS account, 1.25::numeric AS spent,
        interval '36 hours' AS age, '{{"a": 1}}'::json AS j, ARRAY[1.5, 2]::float8[] AS v, ARRAY[1.5, 2] AS w"""
    assert read(DB, {"id": "id", "account": "id"}, query=query) == {
        "id": [key],
        "account": ["12345678901234567890"],
        "spent": [1.25],
        "age": [1.5],
        "j": ['{"a": 1}'],
        "v": [[1.5, 2]],
        "w": [[1.5, 2]],
    }


def test_sqlites_types_follow_all_rows(sqlite):
    counting = "WITH RECURSIVE c(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM c WHERE i < 2999)"
    columns = "i, iif(i < 2999, 1, 0.1) x, iif(i < 2999, NULL, 'a') y, '1.5' z"
    sql(f"CREATE TABLE t AS {counting} SELECT {columns} FROM c")
    found = read(DB, query="SELECT * FROM t")
    assert (found["i"], found["x"][-2:], found["y"][-2:]) == (list(range(3000)), [1, 0.1], [None, "a"])
    assert found["z"][0] == 1.5


def test_another_driver_by_name(monkeypatch):
    with duckdb.connect("shop.duckdb") as shop:
        shop.execute("CREATE TABLE t AS SELECT 3 - range AS id, DATE '2026-01-01' AS day FROM range(3)")
    monkeypatch.setenv("WAREHOUSE", "shop.duckdb")
    assert read(DB, query="SELECT id FROM t WHERE day < $run_date", driver="duckdb") == {"id": [1, 2, 3]}


def test_no_message_repeats_a_password(covey, monkeypatch):
    place = f"127.0.0.1:{free_port()}/shop"
    for url in (
        f"postgresql://me:hunter%2Ftwo@{place}",
        f"postgresql://me:hunter%zztwo@{place}",
        f"postgresql://{place}?password=hunter%zz",
    ):
        job = write_job(input={"database": url, "query": "SELECT 1"})
        assert "env:NAME" in (said := covey("run", job, status=2).err) and "hunter" not in said
        monkeypatch.setenv("WAREHOUSE", url)
        with pytest.raises(InputError, match=DB) as caught:
            read(DB, query="SELECT 1")
        assert "hunter" not in str(caught.value)


def test_segments_go_back_into_the_database(database, covey, monkeypatch):
    table, odd = 'se"g; DROP TABLE orders --', 'a "b"; --'
    query = (
        'SELECT customer, count(*) AS n, avg(amount) AS spent, max(day) AS "a ""b""; --" FROM orders GROUP BY 1'
    )
    source, target = {"database": DB, "query": query, "id": "customer"}, {"database": DB, "table": table}
    said = covey("run", write_job(input=source, export=[target], names={0: "It's"}), "--run-date", "2026-04-01")
    name = '"se""g; DROP TABLE orders --"'
    sql(f"CREATE VIEW sizes AS SELECT name, count(*) AS n FROM {name} GROUP BY 1")
    assert sql("SELECT n FROM sizes WHERE name = 'It''s'") == [(30,)]
    assert sql(f"SELECT min(customer), CAST(max(run_date) AS text) FROM {name}") == [("00000", "2026-04-01")]
    written = b"".join(path.read_bytes() for path in Path("out").rglob("*") if path.is_file())
    assert PASSWORD[:6].encode() not in written + (said.out + said.err).encode()

    # A reader sees last night's rows until the commit, and keeps them if it never comes.
    def halfway():
        seen.append(sql("SELECT sum(n) FROM sizes") if database == "postgres" else None)
        raise StorageError("The disk is full.")

    seen, made = [], Segments.of
    with monkeypatch.context() as patch:
        patch.setattr(Segments, "of", lambda folder, columns, _: made(folder, columns, halfway))
        with pytest.raises(StorageError, match="unchanged"):
            export_current(os.path.abspath("out"))
    assert int(sql("SELECT sum(n) FROM sizes")[0][0]) == 90 == int((seen[0] or [[90]])[0][0])

    job = write_job(input=source, export=[target | {"columns": [odd]}], cluster={"n_clusters": 2})
    covey("run", job, "--run-date", "2026-04-02")
    assert (len(sql("SELECT * FROM sizes")), sql(f'SELECT count("a ""b""; --") FROM {name}')) == (2, [(90,)])
    covey("predict", "out", DB, "-o", "again")
    assert Stored.current("again").labels == Stored.current().labels

    assert "covey didn't write it" in covey("run", job, "--set", "export.0.table=orders", status=2).err
    with pytest.raises(StorageError, match="covey didn't write it"):
        export_current(os.path.abspath("out"), [Export(database=DB, table="orders")])
    assert sql("SELECT count(*) FROM orders") == [(450,)]
