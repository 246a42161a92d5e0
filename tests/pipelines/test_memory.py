"""A refusal gives one figure, which is enough. benchmarks/memory.py holds the peaks to it."""

import re

import numpy as np
import pandas as pd
import pytest

import covey
from covey.stages.memory import DRIVER_BYTES, MB, Budget, Demand


def asked_for(frame, limit):
    try:
        covey.plan(frame, cluster={"n_clusters": 3}, compute={"memory_limit": limit})
    except covey.InputError as error:
        return int(re.search(r"needs about (\d+) MB", str(error))[1]) * MB
    return None


def test_the_first_figure_is_the_whole_need():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(3_000, 40))).add_prefix("x")
    figure = asked_for(frame, MB)
    assert asked_for(frame, figure - MB) == figure
    assert asked_for(frame, figure) is None


def test_the_figure_is_enough_for_categories():
    frame = (
        pd.DataFrame(np.random.default_rng(0).integers(30, size=(3_000, 5))).add_prefix("c").map("v{}".format)
    )
    assert asked_for(frame, asked_for(frame, DRIVER_BYTES)) is None  # too little even for the profile


def test_idle_threads_cost_nothing_and_only_useful_settings_are_named():
    demand = Demand(task=100 * MB, all_tasks=200 * MB, solver=0, held=0)
    assert Budget(0, 64, 0).needed(demand) == DRIVER_BYTES + 200 * MB
    with pytest.raises(covey.InputError, match=r"or lower compute.block_rows or compute.workers\.$"):
        Budget(DRIVER_BYTES + 150 * MB, 64, 0).allow(demand)


def test_threads_that_are_left_open_follow_the_limit():
    demand = Demand(task=100 * MB, all_tasks=10**12, solver=0, held=0)
    limits = (0, DRIVER_BYTES + 350 * MB, 10**12)
    assert [Budget(limit, 64, 0, most_threads=64).fitted(demand).threads for limit in limits] == [1, 3, 64]
