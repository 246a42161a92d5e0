"""Preparation, extraction and Gower's distance."""

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler

from benchmarks.data import mixture
from benchmarks.harness import benchmark, timed, versus
from clustering import gower_distances
from clustering.blocks.schedulers import single_threaded_blas
from clustering.blocks.table import Table
from clustering.features.encode.fitting import fit_preparation
from clustering.features.profile.columns import profile_table
from clustering.features.profile.infer import infer_columns
from clustering.features.reduce.extraction import fit_extraction
from clustering.features.specs import ExtractSpec, PrepareSpec


def principal_components(data, count):
    """From a table in memory to its projected rows, which are kept."""
    table = Table.of(data)
    with single_threaded_blas():
        profile = profile_table(table, data.column_names)
        columns = {decision.name: decision.spec for decision in infer_columns(profile)}
        preparation = fit_preparation(table, profile, columns, PrepareSpec())
        rows = preparation.rows(table)
        preparation = fit_extraction(preparation, rows, ExtractSpec(n_components=count))
        preparation.apply_last_step(rows).cached()
    return preparation.extraction.loadings


@benchmark
def pca(scale):
    n, d, count = scale(4_000_000, 2000), 64, 16
    x = mixture(n, d, 32)[0]
    data = pa.table({f"x{i}": x[:, i] for i in range(d)})
    principal_components(data.slice(0, 20_000), count)
    seconds, loadings = timed(lambda: principal_components(data, count))

    def with_scikit_learn():
        peer = PCA(count)
        peer.fit_transform(StandardScaler().fit_transform(x))
        return peer.components_

    peers = scale.peers(sklearn=with_scikit_learn)
    cosine = min((np.abs((loadings * theirs).sum(axis=1)).min() for _, theirs in peers.values()), default=1)
    quality = f"least cosine between components {cosine:.5f}" if peers else ""
    yield versus(f"Profile, scale and PCA, {n:,} x {d} to {count}", seconds, peers, 3, quality, cosine > 0.999)


@benchmark
def gower_matrix(scale):
    n, random = scale(10_000, 200), np.random.default_rng(0)
    numbers = {f"x{i}": random.normal(size=n) for i in range(6)}
    labels = {f"c{i}": random.choice(list("abcdefgh"[: 2 + 2 * i]), n) for i in range(4)}
    frame = pd.DataFrame(numbers | labels).astype(dict.fromkeys(labels, object))
    gower_distances(frame[:100])
    seconds, _ = timed(lambda: gower_distances(frame).shape)

    def with_gower():
        import gower

        return gower.gower_matrix(frame, cat_features=np.isin(frame.columns, list(labels))).shape

    yield versus(f"Gower matrix, {n:,} rows of 10 mixed columns", seconds, scale.peers(gower=with_gower), 10)
