"""`input.query` on files and frames."""

import datetime
from pathlib import Path

import dask.dataframe as dd
import pytest

import covey as api
from covey.errors import InputError
from covey.job.loading import build_job
from tests.pipelines.support import Stored
from tests.pipelines.tables import opened, purchases, read, saved

RFM = """
    SELECT customer, $run_date - max(day) AS recency, count(*) AS orders, sum(amount) AS spent
    FROM input WHERE day < $run_date GROUP BY 1;  -- one row a customer
"""
APRIL = {"run_date": datetime.date(2026, 4, 1)}


def test_a_log_is_grouped_as_pandas_would_and_put_in_id_order():
    log = purchases().sample(frac=1, random_state=0)
    log.assign(note=["n.a.", *range(len(log) - 1)]).to_csv("log.csv", index=False)
    found = read("log.csv", {"customer": "id"}, asked=APRIL, query=RFM, id="customer")
    groups = log.groupby("customer")
    assert found["customer"] == list(groups.groups)
    assert found["recency"] == [(APRIL["run_date"] - day).days for day in groups["day"].max()]
    assert found["spent"] == pytest.approx(groups["amount"].sum().tolist())


def test_the_input_can_be_read_twice_and_times_subtract_to_days():
    saved("Unit Price,at\n3,2026-01-01 06:00\n1,2026-01-03 18:00\n")
    query = """SELECT unit_price / (SELECT sum(unit_price) FROM input) AS share,
        (SELECT max(i.at) FROM input i) - input.at AS age FROM input"""
    assert read("data.csv", query=query) == {"share": [0.25, 0.75], "age": [0, 2.5]}


def test_a_star_keeps_ids_and_a_string_is_no_parameter():
    saved("id,x\n07,1\n1,2\n")
    found = read(
        "data.csv", {"id": "id"}, query="SELECT *, 'é; $run_date' AS s FROM input WHERE x > 0;", id="id"
    )
    assert found == {"id": ["07", "1"], "x": [1, 2], "s": ["é; $run_date"] * 2}


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("SELECT x FROM input; SELECT 2", "must be one SELECT"),
        ("COPY input TO 'copy.csv'", "must be one SELECT"),
        ("SELECT * FROM 'other.csv'", "can read only `input`"),
        ("SELECT * FROM read_text('other.csv')", "can read only `input`"),
        ("SELEC x", "syntax error"),
        ("SELECT y FROM input", '"y".* The columns are x, day'),
        ("SELECT x FROM input WHERE x < $most", r"\$most has no value"),
        ("SELECT x FROM input WHERE x < 0", "The result of input.query has no rows"),
        ("SELECT max(day) FROM input", "line 2.*input.date_format"),
    ],
)
def test_a_faulty_query_is_refused_with_its_cause(query, message):
    saved("a\n1\n", "other.csv")
    with pytest.raises(InputError, match=message):
        read(saved(f"x,day\n1,{'01/02/2026' if 'day' in query else 7}\n"), query=query)
    assert not Path("copy.csv").exists()


def test_codes_with_a_few_letters_are_text_and_a_partitions_day_is_a_date():
    invoices = [*range(536365, 536375), "C536379", "C536383", "A563185"]
    saved(
        "invoice,n\n" + "".join(f"{code},{'n.a.' if code == 536366 else 1}\n" for code in invoices),
        "t/day=2026-03-31/a.csv",
    )
    query = "SELECT count(DISTINCT invoice) AS orders, $run_date - max(day) AS days FROM input"
    assert read("t", query=query, asked=APRIL) == {"orders": [13], "days": [1]}
    with pytest.raises(InputError, match=r'line 3: column "n" holds "n.a.".*input.null_values'):
        read("t", query="SELECT max(n) FROM input")


def test_a_date_is_never_pasted():
    source = {"path": "a.csv", "query": "SELECT * FROM input WHERE day < '{run_date}'"}
    with pytest.raises(InputError, match=r"write \$run_date"):
        build_job({"input": source}, (), "job", Path.cwd())


def test_a_query_spills_within_its_memory():
    query = "SELECT range AS n, range % 7 AS m FROM range(3000000), input WHERE x = 1"
    with opened(saved("x,y\n1,2\n"), query=query, asked={"memory": 40_000_000}) as dataset:
        assert dataset.n_rows == 3_000_000 and len(dataset.pieces) > 1


def test_a_model_runs_its_query_on_new_logs(covey):
    log = purchases()
    log.to_csv("log.csv", index=False)
    keys = {"input": {"query": RFM, "id": "customer"}, "cluster": {"n_clusters": 3}, "output": "out"}
    labels = api.run("log.csv", run_date="2026-04-01", **keys).labels()
    assert labels["cluster"].groupby(labels.index % 3).nunique().tolist() == [1, 1, 1]
    covey("predict", "out", "log.csv", "-o", "again", "--run-date", "2026-04-01")
    assert Stored.current("again").labels == Stored.current().labels
    model, expected = api.load_model("out"), dict(zip(labels["customer"], labels["cluster"], strict=True))
    assert model.predict(log.astype({"day": str}), run_date="2026-04-01")["cluster"].to_dict() == expected
    lazy = dd.from_pandas(log.astype({"day": "datetime64[us]"}), 2)
    assert model.predict(lazy, run_date="2026-04-01").compute()["cluster"].to_dict() == expected
    grouped = (
        log.groupby("customer")["amount"].agg(orders="count", spent="sum").assign(recency=[90, 55, 23] * 30)
    )
    assert model.predict(grouped)["cluster"].to_dict() == expected


def test_a_model_keeps_the_decimal_mark_that_training_showed(covey):
    for name, b in (("train", "{},5"), ("new", "{}")):
        rows = (f"{1 + 2 * (i % 3)}.{500 + i}\t{b.format(i % 3 * 10)}\n" for i in range(60))
        saved("a\tb\n" + "".join(rows), f"{name}.tsv")
    result = api.run("train.tsv", cluster={"n_clusters": 3}, output="out")
    covey("predict", "out", "new.tsv", "-o", "again")
    assert Stored.current("again").clusters.tolist() == result.labels()["cluster"].tolist()
