"""Metrics and algorithms declare their properties, and no other file knows them by name."""

import ast
from pathlib import Path

import numpy as np
import pytest

from clustering.blocks import Rows
from clustering.metrics import distance
from clustering.metrics.metric import Metric
from clustering.metrics.traits import METRICS, with_power
from clustering.model import NOISE, TreeModel
from clustering.registry import ALGORITHMS

ROOT = Path(__file__).parents[2]
SOURCES = [*ROOT.glob("clustering/**/*.py"), *ROOT.glob("pipelines/**/*.py")]


def listed(source, names):
    """The lines that compare with one of the names, or list one. A lone value, as of a default, is neither."""
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Compare():
                parts = [node.left, *node.comparators]
            case ast.Tuple() | ast.List() | ast.Set():
                parts = node.elts if all(isinstance(part, ast.Constant) for part in node.elts) else []
            case ast.Dict():
                parts = node.keys
            case ast.IfExp():
                parts = [node.body, node.orelse]
            case ast.MatchValue():
                parts = [node.value]
            case _:
                parts = []
        yield from (part.lineno for part in parts if isinstance(part, ast.Constant) and part.value in names)


def faults(names_foreign_to):
    found = {str(path.relative_to(ROOT)): path for path in SOURCES}
    lines = ((name, listed(path.read_text("utf-8"), names_foreign_to(name))) for name, path in found.items())
    return [f"{name}:{line}" for name, numbers in lines for line in numbers]


def test_the_search_tells_branches_and_lists_from_defaults():
    for source in ('m == "a"', 'm in ("a", "b")', '{"a": 1}', '"a" if m else "b"', 'ms - {"a"}'):
        assert list(listed(source, {"a"})) == [1]
    assert not list(listed('def f(m="a"): return {"metric": "a"}, Metric("a")', {"a"}))


def test_only_their_own_package_knows_metrics_by_name():
    assert faults(lambda path: () if path.startswith("clustering/metrics/") else METRICS) == []


def test_only_its_own_package_knows_an_algorithm_by_name():
    def foreign(path):
        named = (e for e in ALGORITHMS.values() if not e.spec.chooses)  # many settings can be "auto" too
        return {e.name for e in named if not path.startswith(f"clustering/{e.package}/")}

    assert faults(foreign) == []


@pytest.mark.parametrize("name", [name for name, traits in METRICS.items() if not traits.precomputed])
def test_a_metric_is_what_its_traits_say(name):
    metric, x = Metric(name, p=3), np.random.default_rng(0).uniform(-1, 1, (30, 2))
    x[:5, 0] = 0
    points, distances = metric.embed(x), metric.pairwise(x, x)
    squares = np.square(points[:, None] - points).sum(axis=2)
    assert metric.measure(2)[0] == getattr(distance, name.upper())
    assert np.allclose(np.linalg.norm(points, axis=1), 1) == metric.traits.on_sphere
    assert np.allclose(metric.from_squared_chords(squares), distances) == metric.traits.by_chord
    assert np.allclose(metric.to_squared_chords(distances), squares) == metric.traits.by_chord


def test_minkowski_is_the_metric_of_its_power():
    found = [with_power("minkowski", p).name for p in (1, 2, None, 3)]
    assert found == ["manhattan", "euclidean", "euclidean", "minkowski"]
    assert with_power("cosine", 2).name == "cosine"


@pytest.mark.parametrize("entry", ALGORITHMS.values(), ids=ALGORITHMS)
def test_a_fit_is_what_its_spec_declares(entry):
    x = np.random.default_rng(0).normal(0, 0.3, (300, 2)) + np.repeat([[0], [4], [8]], 100, axis=0)
    spec = entry.spec()
    fit = entry.algorithm.fit(Rows.of(x), spec, 0)
    assert isinstance(fit.model, TreeModel) == spec.makes_tree
    assert (fit.model.label(np.array([[90.0, -90.0]]))[0] == NOISE) == spec.leaves_noise
    assert set(spec.figures) <= set(fit.details)
    assert {*spec.start_fields, *spec.cut_fields, *spec.length_fields} <= set(entry.spec.model_fields)
