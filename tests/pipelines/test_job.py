import json
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from covey.errors import InputError
from covey.job.loading import _parse, build_job, load_job
from covey.job.reference import reference_page
from covey.job.writing import to_yaml
from tests.pipelines.support import ROOT

EXAMPLES = sorted((ROOT / "configs").glob("*.yaml"))


def load(text, *settings):
    Path("job.yaml").write_text(f"input: data.csv\noutput: out\n{text}")
    return load_job("job.yaml", settings)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("clustr: {}", 'unknown key "clustr". Did you mean "cluster"'),
        ("cluster: {n_cluster: 3}", 'unknown key "cluster.n_cluster". Did you mean "n_clusters"'),
        ("cluster: {algorithm: gaussian_mixture, n_components: 3}", 'Did you mean "n_clusters"'),
        ("cluster: {algorithm: dbscan, n_clusters: 3}", 'unknown key "cluster.n_clusters"'),
        ("cluster: [{}, {algorithm: dbscn}]", 'cluster.1.algorithm is "dbscn". Did you mean "dbscan"'),
        ("cluster: {n_clusters: 0}", "cluster.n_clusters is 0. Expected: at least 1"),
        ("cluster: {n_clusters: {min: 5, max: 3}}", "max must lie between"),
        (
            "cluster: {algorithm: kmeans, metric: gower}",
            "'gower'. Expected for kmeans: 'euclidean', 'cosine' or",
        ),
        ("cluster: {algorithm: dbscan, eps: 0.3}", "cluster.eps is a length, so prepare.scale"),
        ("cluster: [{}, {algorithm: kmedoids, metric: gower}]", "can't share one prepared matrix"),
        ("cluster: {algorithm: kmedoids, metric: precomputed}", "dissimilarity"),
        ("columns: {a: {type: interval, wieght: 2}}", 'Did you mean "weight"'),
        ("checks: {min_silhoutte: 0.1}", 'Did you mean "min_silhouette"'),
        ("checks: {min_ari: 0.5}", "needs known classes in input.truth"),
        ("model: m\ncluster: {n_clusters: 2}", "cluster is for fitting"),
        ("checks: {max_bic: 5}", "fits gaussian_mixture"),
        ("choose_by: silhouette", "list of two or more"),
        ("compute: {memory_limit: 2 gigs}", "compute.memory_limit is '2 gigs'"),
        ("compute: {scheduler: spark}", "use threads, processes"),
        ("schedule: {cron: nightly}", "five fields"),
        ("schedule: {cron: 0 3 * * *, timezone: Mars/Base}", "IANA"),
        ("seed: 1\nseed: 2", 'line 4: not valid YAML: the key "seed" is there twice'),
        ("seed: !!python/object/apply:os.getpid []", "not valid YAML"),
        ("describe: &a [*a]", "once its aliases are expanded"),
    ],
)
def test_a_bad_job_names_its_key_and_the_fix(text, message):
    with pytest.raises(InputError) as refused:
        load(text)
    assert message in str(refused.value)
    assert str(refused.value).startswith("job.yaml")


def test_a_password_in_a_path_is_refused_and_not_repeated():
    with pytest.raises(InputError, match="credentials") as refused:
        load("", "input=s3://key:hunter2@bucket/x.csv")
    assert "hunter2" not in str(refused.value)


def test_paths_start_at_the_job_file_and_settings_reach_into_short_forms(tmp_path):
    Path("jobs").mkdir()
    Path("jobs/nightly.yml").write_text("input: ../d.csv\noutput: s3://b/o/\ncolumns: {a: ratio}")
    job = load_job(
        "jobs/nightly.yml", ["input.id=key", "columns.a.weight=2", "cluster.tol=1e-3", "names.0=Big"]
    )
    assert (job.name, job.input.path, job.output) == ("nightly", [str(tmp_path / "d.csv")], "s3://b/o")
    assert (job.input.id, job.columns["a"].weight, job.cluster.tol, job.names) == (
        ["key"],
        2,
        0.001,
        {0: "Big"},
    )


def test_settings_take_a_readers_marks_as_they_are_typed():
    source = load(
        "", "input.decimal=,", r"input.delimiter=\t", "input.date_format=%d/%m/%Y", "input.null_values=?"
    ).input
    assert (source.decimal, source.delimiter, source.date_format, source.null_values) == (
        ",",
        "\t",
        "%d/%m/%Y",
        ["?"],
    )


def test_yaml_keeps_codes_and_countries_as_text():
    job = load("describe: [NO, on, 02134, 2024]")
    assert job.describe == ["NO", "on", "02134", "2024"]


@given(st.dictionaries(st.text(min_size=1, max_size=12), st.text(max_size=12), min_size=1))
def test_written_yaml_reads_back_whatever_the_names_hold(texts):
    values = {"columns": {name: {"type": "binary", "positive": text} for name, text in texts.items()}}
    plan = [{"name": f"{name}!", "reason": text, "hint": ""} for name, text in texts.items()]
    assert _parse(to_yaml(values, plan, list(texts)), "job") == values


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_examples_meet_the_editor_schema_and_survive_a_deployment(path, covey):
    jsonschema.validate(yaml.safe_load(path.read_text()), json.loads(covey("schema").out))
    job = load_job(str(path))
    assert build_job(json.loads(json.dumps(job.written())), (), "deployment", Path("/")) == job


def test_the_reference_page_is_current():
    assert (ROOT / "docs/job-reference.md").read_text() == reference_page()


def test_checking_a_job_imports_nothing_heavy():
    code = "import sys, covey.cli, covey.job.loading; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert not {"numpy", "dask", "sklearn", "prefect", "numba", "pyarrow", "pandas"} & set(loaded)
