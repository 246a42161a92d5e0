"""The same labels on another processor and from other blocks, on rows whose distances tie everywhere."""

import os
import platform
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

from clustering.blocks import concatenate
from clustering.blocks.table import Table
from clustering.features.encode.fitting import fit_preparation
from clustering.features.profile.columns import profile_table
from clustering.features.reduce.extraction import fit_extraction
from clustering.features.specs import ColumnSpec, ExtractSpec, PrepareSpec
from clustering.registry import ALGORITHMS
from tests.graph.portable import graph_results

OPTIONS = {
    "kmeans": [{}, {"init": "quick"}, {"size_min": 0.18, "n_init": 1}],
    "agglomerative": [{"linkage": linkage} for linkage in ("ward", "average", "centroid", "genie")],
    "dbscan": [{"eps": 1.1, "min_samples": 30}],
    "optics": [{"min_samples": 20}],
    "hdbscan": [{"min_cluster_size": 20}],
    "grid": [{"cell_size": 0.8, "min_samples": 5}],
}


def survey(block_rows=None, weighted=False, column="interval", scale="zscore", extract=None, n=3000):
    """Prepared answers from 1 to 5."""
    random = np.random.default_rng(0)
    answers = random.uniform(1, 5, (4, 6))[random.integers(4, size=n)] + random.normal(0, 0.9, (n, 6))
    data = dict(zip("abcdef", np.clip(answers.round(), 1, 5).T, strict=True))
    table = Table.of(pa.table(data | {"w": random.choice([0.3, 0.7, 1.1], n)}), block_rows)
    columns, weight = dict.fromkeys(data, ColumnSpec(type=column)), "w" if weighted else None
    profile = profile_table(table, columns, weight)
    preparation = fit_preparation(table, profile, columns, PrepareSpec(scale=scale), weight=weight)
    if extract:
        preparation = fit_extraction(preparation, preparation.rows(table, weight), ExtractSpec(**extract))
    return preparation.rows(table, weight).cached()


def matrices(block_rows=None):
    variants = {
        "z-scores": {},
        "logarithms": {"column": "ratio"},
        "robust": {"scale": "robust"},
        "pca": {"extract": {"n_components": 4, "whiten": True}},
        "projection": {"extract": {"method": "random_projection", "n_components": 4}},
    }
    return {
        f"{name}, {weighted=}": survey(block_rows, weighted, **options).collect()[0]
        for name, options in variants.items()
        for weighted in (False, True)
    }


def labels(rows, names=ALGORITHMS, **shared):
    found = {}
    for entry in map(ALGORITHMS.get, names):
        for options in OPTIONS.get(entry.name, [{}]):
            spec = entry.spec(**options, **{k: v for k, v in shared.items() if k in entry.spec.model_fields})
            fit = entry.algorithm.fit(rows, spec.with_k(5) if spec.count_field else spec, 0)
            blocks = fit.labels or rows.blocks.map(lambda block, model: model.label(block.x), fit.model)
            found[f"{entry.name} {options}"] = concatenate(blocks.collect())
    return found


def differing(ours, theirs):
    return [name for name in ours if not np.array_equal(ours[name], theirs[name])]


def test_other_blocks_give_the_same_matrix():
    assert differing(matrices(), matrices(700)) == []


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("summary", [{}, {"summary_size": 1000}], ids=["exact", "summarised"])
def test_other_blocks_give_the_same_labels(weighted, summary):
    names = [name for name in ALGORITHMS if not (summary and name == "birch")]  # its tree follows the blocks
    assert differing(*(labels(survey(size, weighted), names, **summary) for size in (None, 700))) == []


def results():
    return matrices() | labels(survey()) | graph_results()


@pytest.mark.slow
def test_the_plainest_processor_gives_the_same_labels(tmp_path, cache):
    """On x86 that is 128-bit vectors without FMA, for numba, NumPy and BLAS alike."""
    plain = {
        "NUMBA_CPU_NAME": "generic",
        "NUMBA_CPU_FEATURES": "",
        "NUMBA_CACHE_DIR": str(cache.mkdir("generic-kernels")),
        "NPY_DISABLE_CPU_FEATURES": " ".join(np.show_config("dicts")["SIMD Extensions"].get("found", [])),
        "OPENBLAS_CORETYPE": "Nehalem" if platform.machine() == "x86_64" else "ARMV8",
        "PYTHONPATH": str(Path(__file__).parents[1]),
    }
    subprocess.run([sys.executable, __file__, tmp_path / "plain.npz"], env=os.environ | plain, check=True)
    assert differing(results(), np.load(tmp_path / "plain.npz")) == []


if __name__ == "__main__":
    np.savez(sys.argv[1], **results())
