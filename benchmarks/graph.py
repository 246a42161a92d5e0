"""Leiden beside FAISS and igraph, and sparse k-means beside scikit-learn's."""

import gzip
import os
import random
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from scipy import sparse
from sklearn import cluster
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics import adjusted_rand_score as ari

from benchmarks.files import folder, run_job
from benchmarks.harness import Result, benchmark, timed, versus
from clustering import KMeans, Leiden

GB = 1e9
# Where Debian's dataset-fashion-mnist puts them.
IMAGES = Path(os.environ.get("COVEY_FASHION_MNIST", "/usr/share/datasets/fashion-mnist"))
FILE_ROWS = 100_000


def embeddings(n, d, k, seed=0):
    """Unit rows in k overlapping topics, each of 12 directions of its own, whose variance falls off by axis."""
    shared, rng = np.random.default_rng(0), np.random.default_rng(seed + 1)
    scales = np.arange(1, d + 1, dtype=np.float32) ** -0.5
    topics = shared.standard_normal((k, 13, d), np.float32) * scales
    truth, x = rng.integers(k, size=n), rng.standard_normal((n, d), np.float32) * (0.5 * scales)
    for label, topic in enumerate(topics):
        own = np.flatnonzero(truth == label)
        x[own] += topic[0] + 0.4 * rng.standard_normal((len(own), 12), np.float32) @ topic[1:]
    return x / np.linalg.norm(x, axis=1, keepdims=True), truth


def images(scale):
    if scale.tiny or not IMAGES.exists():
        return "made-up embeddings", *embeddings(scale(60_000, 600), scale(784, 40), 10)
    pixels, truth = (
        np.frombuffer(
            gzip.decompress((IMAGES / f"train-{name}-ubyte.gz").read_bytes()), np.uint8, offset=offset
        )
        for name, offset in (("images-idx3", 16), ("labels-idx1", 8))
    )
    return "Fashion-MNIST", pixels.reshape(-1, 784).astype(np.float32), truth


def documents(n, words, topics, length):
    """TF-IDF of texts whose words follow Zipf's law: two thirds in a common order, a third in the topic's."""
    rng = np.random.default_rng(0)
    owners = np.repeat(np.arange(n), 1 + rng.poisson(length, n))
    ranks = (words ** rng.random(len(owners))).astype(np.int64) - 1
    shifts = rng.integers(words, size=topics)[rng.choice(topics, n, p=rng.dirichlet(np.full(topics, 2.0)))]
    columns = np.where(rng.random(len(owners)) < 1 / 3, (ranks + shifts[owners]) % words, ranks)
    places = owners.astype(np.int32), columns.astype(np.int32)
    return TfidfTransformer().fit_transform(sparse.csr_array((np.ones(len(owners)), places), (n, words)))


@benchmark
def leiden(scale):
    name, x, truth = images(scale)

    def peer():
        import faiss
        import igraph

        unit, index = x / np.linalg.norm(x, axis=1, keepdims=True), faiss.IndexHNSWFlat(x.shape[1], 32)
        index.add(unit)
        ends = index.search(unit, 15)[1][:, 1:].ravel()
        edges = np.column_stack([np.repeat(np.arange(len(x)), 14), ends])[ends >= 0]
        random.seed(0)
        return igraph.Graph(len(x), edges).community_leiden("modularity").membership

    Leiden(metric="cosine").fit(x[: scale(12_000, 100)])
    seconds, model = timed(lambda: Leiden(metric="cosine").fit(x), scale(3, 1))
    peers, score = scale.peers(igraph=peer), ari(truth, model.labels_)
    theirs = [ari(truth, labels) for _, labels in peers.values()]
    quality = f"recall {model.recall_:.2f}, ARI {score:.3f}" + "".join(
        f" (peer {value:.3f})" for value in theirs
    )
    peers = {f"FAISS's HNSW and {name}": found for name, found in peers.items()}
    work = f"Leiden, {name}, {len(x):,} x {x.shape[1]}"
    yield versus(work, seconds, peers, 3, quality, all(score >= value for value in theirs))


@benchmark
def streamed(scale):
    runs, d = [], scale(384, 8)
    for n in scale((1_000_000, 5_000_000), (600,)):
        if not (path := folder() / f"embeddings-{n}-{d}").exists():
            path.mkdir(parents=True)
            for i in range(-(-n // FILE_ROWS)):
                x, truth = embeddings(min(n, FILE_ROWS), d, scale(100, 3), i)
                table = pa.table({"vector": pa.FixedSizeListArray.from_arrays(x.ravel(), d), "topic": truth})
                pq.write_table(
                    table, path / f"{i:03}.parquet", 20_000, use_dictionary=False, compression="none"
                )
        job = {"cluster": {"algorithm": "leiden", "metric": "cosine"}, "compute": {"memory_limit": "4GB"}}
        runs.append(run_job(input={"path": path, "truth": "topic"}, **job))
    small, large = runs[0], runs[-1]
    ratio, score = large.seconds / small.seconds, large.metrics["external"]["ari"]
    figures = f"{large.seconds:.3g} s, {large.peak / GB:.2f} GB, ARI {score:.3f}; {ratio:.1f} times 1M's"
    met = ratio <= 5.5 and large.peak < 4 * GB
    yield Result("Leiden, 5M x 384 from Parquet, whole job", figures, "", "4 GB, 5.5 times", met)


@benchmark
def sparse_kmeans(scale):
    for n, words, k, length in scale(
        ((100_000, 50_000, 20, 120), (300_000, 30_000, 50, 12)), ((500, 300, 4, 20),)
    ):
        x = documents(n, words, k, length)
        KMeans(k).fit(x[:300])
        seconds, model = timed(lambda: KMeans(k).fit(x), scale(3, 1))  # noqa: B023
        peers = scale.peers(sklearn=lambda: cluster.KMeans(k, random_state=0).fit(x))  # noqa: B023
        excess = [model.inertia_ / fitted.inertia_ - 1 for _, fitted in peers.values()]
        work = f"Sparse k-means, TF-IDF of {n:,} texts of {length} words, {words:,} columns, k={k}"
        quality = "".join(f"SSE {value:+.2%}" for value in excess)
        yield versus(work, seconds, peers, 2, quality, all(value <= 0 for value in excess))
