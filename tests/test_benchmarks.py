"""Every benchmark still runs. The sizes are tiny, and the figures mean nothing."""

import importlib
import os
import pkgutil
from unittest import mock

import pytest

import benchmarks
from benchmarks.harness import BENCHMARKS, Scale

for module in pkgutil.iter_modules(benchmarks.__path__):
    importlib.import_module(f"benchmarks.{module.name}")


@pytest.mark.slow
@pytest.mark.parametrize("name", BENCHMARKS)
def test_a_benchmark_gives_figures(name):
    kept = {
        key: value for key, value in os.environ.items() if not key.startswith(("PREFECT_", "AWS_", "COVEY_"))
    }
    with mock.patch.dict(os.environ, kept, clear=True):
        results = list(BENCHMARKS[name](Scale(tiny=True)))
    assert results
    assert all(any(character.isdigit() for character in result.covey) for result in results)
