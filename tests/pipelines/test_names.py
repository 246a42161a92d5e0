"""Ids, and so names, stay on their groups, or the run is not published."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import covey
from covey.runs.history import history
from covey.runs.ledger import reserve_ids
from covey.runs.rollback import roll_back
from covey.stages import bridge, keys
from tests.pipelines.support import ROOT, Stored, blobs

NAMES = {0: "Lapsed", 1: "Regular", 2: "VIP"}


def customers(seed=0, n=450):
    rng = np.random.default_rng(seed)
    group = rng.choice(3, n, p=[0.6, 0.3, 0.1])
    figures = np.array([[300, 20], [100, 200], [20, 2000]])[group] * rng.lognormal(0, 0.1, (n, 2))
    return pd.DataFrame(figures, columns=["recency", "money"]).assign(id=[f"c{seed}-{i}" for i in range(n)])


def fit(frame, k=3, id_="id", **job):
    rows = frame.drop(columns=["truth", *([] if id_ else ["id"])], errors="ignore")
    return covey.run(rows, **{"output": "out", "input": {"id": id_ or []}, "cluster": {"n_clusters": k}} | job)


def ids(result):
    return sorted(result.model.names)


def test_names_follow_the_customers_through_a_change_of_unit():
    frame = customers()
    first = fit(frame, names=NAMES).labels().set_index("id")["name"]
    second = fit(frame.assign(money=frame.money * 100).sample(frac=0.8, random_state=0), names=NAMES, seed=3)
    names = second.labels().set_index("id")["name"]
    assert (names == first[names.index]).all()
    assert second.metrics["identity"]["matched_on"] == "ids"
    assert "as if its unit had changed" in second.manifest["notes"][0]


@pytest.mark.parametrize("case", ["no id", "other customers", "ids given anew"])
def test_a_change_of_unit_without_shared_rows_is_not_published(case):
    frame, id_ = customers(), None if case == "no id" else "id"
    first = fit(frame, id_=id_, names=NAMES)
    other = customers(1).assign(money=lambda rows: rows.money * 100)
    other = other.assign(id=frame.id) if case == "ids given anew" else other
    with pytest.raises(covey.ChecksFailedError, match=r"can't be carried over safely.*unit had changed"):
        fit(other, id_=id_, names=NAMES)
    assert Stored.current().url == first.path
    accepted = fit(other, id_=id_, names=NAMES, checks={"allow_drift": True})
    assert ids(accepted) == [3, 4, 5]
    assert not set(NAMES.values()) & set(accepted.model.names.values())


def test_a_column_that_goes_upstream_costs_no_name():
    frame = customers()
    first = fit(frame, names=NAMES).labels()
    with pytest.raises(covey.ChecksFailedError, match="gone: money"):
        fit(customers(1).drop(columns="money"), names=NAMES)
    assert np.mean(fit(frame.drop(columns="money"), names=NAMES).labels()["name"] == first["name"]) > 0.95


def test_ids_carry_over_a_new_column():
    frame = blobs()
    first = fit(frame, id_=None).labels()["cluster"]
    second = fit(frame.assign(d=frame.a + frame.b), id_=None, seed=4)
    assert (second.labels()["cluster"] == first).all()


def test_no_id_is_given_twice_after_a_backfill_a_trial_or_a_rollback():
    first = fit(blobs(which=(0, 1)), 2, run_date="2026-01-05")
    assert ids(fit(blobs(which=(0, 1, 2)), run_date="2026-01-01")) == [0, 1, 2]
    assert ids(fit(blobs(which=(0, 1, 3)), publish=False)) == [0, 1, 3]
    assert ids(fit(blobs(which=(0, 1, 3)))) == [0, 1, 3]  # what was tried is what is published
    roll_back(str(Path("out").absolute()), first.path)
    assert ids(fit(blobs(which=(0, 1, 4)))) == [0, 1, 4]


def test_a_new_output_takes_its_ids_from_the_run_that_was_named():
    frame = customers()
    named = fit(frame, output="tried")
    expected = named.labels()["cluster"].map(NAMES)
    unanchored = fit(frame[::-1], names=NAMES, seed=1)
    assert "names_from" in unanchored.manifest["notes"][0]
    first = fit(frame[::-1], names=NAMES, names_from="tried", seed=1)
    assert (first.labels()["name"].sort_index() == expected).all()
    assert fit(customers(1), names=NAMES, names_from="tried").manifest["previous"] == first.path


def test_changes_are_since_an_earlier_run_and_never_a_later_one():
    fit(blobs(), run_date="2026-01-01", names={0: "First"})
    second = fit(pd.concat([blobs(which=(0, 1)), blobs(200, which=(4,))]), run_date="2026-01-09")
    changes = second.metrics["changes"]
    assert (changes["run_date"], changes["n_rows_before"]) == ("2026-01-01", 600)
    assert sorted(cluster["change"] for cluster in changes["clusters"]) == ["gone", "grew", "grew", "new"]
    assert [sum(cluster[key] for cluster in changes["clusters"]) for key in ("rows_before", "rows")] == [
        600,
        800,
    ]
    assert fit(blobs(), run_date="2026-01-05").metrics["changes"]["run_date"] == "2026-01-01"


def test_many_clusters_are_matched_in_passes(monkeypatch):
    monkeypatch.setattr(bridge, "_SUMMARY_ROWS", 100)
    rng = np.random.default_rng(0)
    grid = np.array([(x, y) for x in range(8) for y in range(5)] * 60)
    nights = (pd.DataFrame(grid + rng.normal(0, 0.03, grid.shape), columns=["x", "y"]) for _ in range(2))
    job = {"id_": None, "compute": {"block_rows": 700}, "columns": dict.fromkeys("xy", "interval")}
    first, second = (fit(rows.assign(id=0), 40, seed=i, **job).labels() for i, rows in enumerate(nights))
    assert (first["cluster"] == second["cluster"]).all()


@pytest.mark.parametrize("counted", [2**21, 100])
def test_repeated_ids_are_counted_shown_and_checked(monkeypatch, counted):
    monkeypatch.setattr(keys, "_COUNTED_IDS", counted)
    frame = customers()
    frame.loc[[5, 300, 449], "id"], frame.loc[[1, 2], "id"] = ["c0-7", "c0-7", "c0-9"], None
    with pytest.raises(covey.ChecksFailedError, match=r"repeated_ids.rows is 3") as failed:
        fit(frame, checks={"max_repeated_ids": 0}, compute={"block_rows": 40})
    assert failed.value.result.metrics["repeated_ids"] == {
        "rows": 3,
        "exact": True,
        "examples": ["c0-7", "c0-9"],
    }
    assert "3 of the rows repeat an earlier row's id" in failed.value.result.report.replace("&#39;", "'")


@pytest.mark.parametrize("spell", [int, "c{:04}".format])
@pytest.mark.parametrize("repeated", [None, 39, 40, 320, 449])
def test_ids_in_order_take_no_pass_and_hide_no_repeat(monkeypatch, spell, repeated):
    hashed, ids_of = [], keys._ids_of
    monkeypatch.setattr(keys, "_ids_of", lambda *given: hashed.append(1) or ids_of(*given))
    frame = customers()[:440] if repeated != 449 else customers()  # blocks of 40, or of uneven size
    frame = frame.assign(id=[spell(i - (i == repeated)) for i in range(len(frame))])
    found = fit(frame, compute={"block_rows": 40}).metrics["repeated_ids"]
    assert (found["rows"], found["exact"], bool(hashed)) == (bool(repeated), True, bool(repeated))


def test_an_output_of_format_1_has_a_history_and_goes_on(tmp_path):
    source = min((ROOT / "tests/fixtures/format-1").glob("*/"))
    output = str(shutil.copytree(source, tmp_path / "old"))
    (entry,) = history(output)
    assert (entry.status, entry.summary["next_id"]) == ("current", entry.summary["n_clusters"])
    assert reserve_ids(output, 2, 0, "a fit") == entry.summary["n_clusters"]
    assert roll_back(output, entry.run_date) == entry


def test_a_few_odd_cells_in_a_yes_or_no_column_are_unseen():
    frame = blobs().assign(member=lambda rows: np.where(rows.a > 5, "yes", "no"))
    frame.to_csv("data.csv", index=False)
    covey.run(
        "data.csv", output="out", columns={"a": "interval", "member": "binary"}, cluster={"n_clusters": 2}
    )
    frame.loc[[3, 4, 5], "member"] = ["maybe", "unknown", "maybe"]
    frame.to_csv("data.csv", index=False)
    assert covey.run("data.csv", model="out").manifest["rows"]["unseen"] == {"member": 3}
