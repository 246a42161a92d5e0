"""A whole job against pandas with scikit-learn and against Spark; and the share of it that is serial."""

import importlib.util
import json
import shutil
import sys
import tempfile
from pathlib import Path

from benchmarks.files import COVEY, mixture_files, quietly, run_job
from benchmarks.harness import Result, benchmark
from benchmarks.jobs import PEER

# The same steps as PEER. Spark's silhouette is of all rows, by squared distances, which takes one pass.
SPARK = """
import sys
from pyspark.ml import clustering, evaluation, feature
from pyspark.sql import SparkSession
settings = {"spark.driver.memory": "8g", "spark.ui.enabled": "false", "spark.driver.host": "127.0.0.1"}
spark = SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()
frame = spark.read.parquet(sys.argv[1])
frame = feature.VectorAssembler(inputCols=frame.columns[1:], outputCol="raw").transform(frame)
frame = feature.StandardScaler(withMean=True, inputCol="raw", outputCol="features").fit(frame).transform(frame)
frame = frame.select("id", "features").cache()
fit = clustering.KMeans(k=int(sys.argv[3]), seed=0).fit(frame)
labelled = fit.transform(frame)
evaluation.ClusteringEvaluator().evaluate(labelled)
labelled.select("id", "prediction").write.parquet(sys.argv[2] + "/labels")
open(sys.argv[2] + "/sse", "w").write(str(fit.summary.trainingCost))
"""
_SAMPLES_A_SECOND = 200


def _job(scale):
    n, k = scale((8_000_000, 40), (2_000, 4))
    job = {
        "input": {"path": str(mixture_files(n, 20, k)), "id": "id"},
        "cluster": {"algorithm": "kmeans", "n_clusters": k},
    }
    return f"Parquet {n:,} x 20, k={k}", job


@benchmark
def whole_job(scale):
    name, job = _job(scale)
    ours, k = run_job(scale(3, 1), **job), job["cluster"]["n_clusters"]
    scripts = {"sklearn": PEER.replace("KMeans(32", f"KMeans({k}"), "pyspark": SPARK}
    times, notes = [], []
    for peer, script in scripts.items():
        if scale.with_peers and not scale.tiny and importlib.util.find_spec(peer):
            with tempfile.TemporaryDirectory() as temporary:
                command = [sys.executable, "-c", script, job["input"]["path"], temporary, k]
                seconds, peak = quietly(command, {"SPARK_LOCAL_IP": "127.0.0.1"})
                sse = float(Path(temporary, "sse").read_text()) / ours.metrics["internal"]["sse"]
            times.append(seconds)
            notes.append(f"{peer} {seconds:.3g} s, {peak / 1e9:.1f} GB, SSE {sse - 1:+.1%}")
    ratio = min(times, default=0) / ours.seconds
    figures = f"{ours.seconds:.3g} s, {ours.peak / 1e9:.2f} GB" + f", {ratio:.1f}x" * bool(times)
    yield Result(f"{name}, whole job", figures, "; ".join(notes), "12x", ratio >= 12)


def _sampled(job, *options):
    """Seconds for which the main thread and the others were running, by py-spy's samples."""
    with tempfile.TemporaryDirectory() as temporary:
        file, samples = Path(temporary, "job.yaml"), Path(temporary, "samples")
        file.write_text(json.dumps({"output": "out", "previous": "none"} | job))
        record = [
            "py-spy",
            "record",
            "--nonblocking",
            "-t",
            "-f",
            "raw",
            "-r",
            _SAMPLES_A_SECOND,
            "-o",
            samples,
        ]
        quietly([*record, *options, "--", *COVEY, "run", file])
        seconds = [0.0, 0.0]
        for line in samples.read_text().splitlines():
            seconds["_bootstrap (threading" in line] += int(line.rpartition(" ")[2]) / _SAMPLES_A_SECOND
    return seconds


@benchmark
def serial_share(scale):
    """Serial work is the main thread's, and whatever another does while it holds the GIL."""
    name, job = _job(scale)
    if scale.tiny or not shutil.which("py-spy"):
        seconds = run_job(**job, compute={"workers": 1}).seconds
        yield Result(
            f"{name}, on one thread", f"{seconds:.3g} s; install py-spy for its serial share", "", "", None
        )
        return
    job |= {"compute": {"workers": 1}}
    (main, others), locked = _sampled(job), _sampled(job, "--gil")[1]
    share = (main + locked) / (main + others)
    figures = f"{main + others:.3g} s of work: {main:.2g} s on the main thread, {locked:.2g} s under the GIL"
    yield Result(
        f"{name}: the speed-up at 16 threads", f"{figures}; {1 / (share + (1 - share) / 16):.1f}x", "", "", None
    )
