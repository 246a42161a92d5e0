"""A whole job on short texts, against scikit-learn's TF-IDF, SVD and k-means."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

import covey
from benchmarks.harness import benchmark, timed, versus
from clustering.evaluation import adjusted_rand_score

TOPICS, WORDS, LENGTH = 50, 30_000, 12


def short_texts(n):
    """Words by Zipf's law, of which a third come from a text's own topic."""
    rng = np.random.default_rng(0)
    letters = rng.integers(97, 123, (WORDS, 9), dtype=np.uint8)
    words = pa.array([row[: 3 + i % 7].tobytes().decode() for i, row in enumerate(letters)])
    truth, own = rng.integers(TOPICS, size=n), rng.integers(300, WORDS, (TOPICS, 200))

    def ranks(most):
        return (most ** rng.random((n, LENGTH))).astype(int) - 1

    chosen = np.where(rng.random((n, LENGTH)) < 1 / 3, own[truth[:, None], ranks(200)], ranks(WORDS))
    lists = pa.ListArray.from_arrays(np.arange(n + 1, dtype=np.int32) * LENGTH, words.take(chosen.ravel()))
    return pa.table({"body": pc.binary_join(lists, " ")}), truth


@benchmark
def whole_job(scale):
    n = scale(1_000_000, 500)
    table, truth = short_texts(n)
    with tempfile.TemporaryDirectory() as folder:
        pq.write_table(table, path := Path(folder, "texts.parquet"), row_group_size=2**16)

        def ours(source=path):
            cluster = {"algorithm": "kmeans", "n_clusters": TOPICS}
            keys = {"columns": {"body": "text"}, "previous": "none", "output": f"{folder}/out", "name": "texts"}
            return covey.run(source, cluster=cluster, **keys)

        def theirs():
            from sklearn.cluster import KMeans
            from sklearn.decomposition import TruncatedSVD
            from sklearn.feature_extraction.text import TfidfVectorizer
            from sklearn.pipeline import make_pipeline
            from sklearn.preprocessing import Normalizer

            steps = (
                TfidfVectorizer(),
                TruncatedSVD(100, random_state=0),
                Normalizer(),
                KMeans(TOPICS, random_state=0),
            )
            labels = make_pipeline(*steps).fit_predict(pd.read_parquet(path).body)
            pd.DataFrame({"cluster": labels}).to_parquet(f"{folder}/labels.parquet")
            return labels

        if not scale.tiny:
            ours(table[:30_000])
        seconds, result = timed(ours, repeat=1)
        peers = scale.peers(sklearn=theirs)
        own = adjusted_rand_score(truth, result.labels().cluster)
    best = max((adjusted_rand_score(truth, labels) for _, labels in peers.values()), default=0)
    quality = f"ARI {own:.2f} against {best:.2f}"
    yield versus(
        f"A whole job on {n:,} short texts, k={TOPICS}", seconds, peers, 3, quality, own >= best - 0.01
    )
