import os
import signal

import jax
import numpy as np
import pytest
from pandas.testing import assert_frame_equal
from sklearn.ensemble import RandomForestRegressor

import mcassess as mca
from mcassess._cli.session import local_cluster
from mcassess._engine import options as settings
from mcassess._engine import target
from mcassess._engine.batches import Pace
from mcassess._engine.run import run
from mcassess._engine.target import job, present_target
from mcassess._search.enumeration import plan
from mcassess._studies.cell_run import CellRun

from . import plain
from .test_commands import invoke
from .test_procedures import CUSTOM
from .test_studies import EXAMPLES, study

distributed = pytest.importorskip("distributed")
X, Y = plain.data(60, 25)
SHARE = 1.0


def shrunk_mean(X, y, w):
    return SHARE * w @ y / w.sum()


@pytest.fixture(scope="module")
def client():
    with local_cluster(2) as cluster, distributed.Client(cluster) as client:
        yield client


@pytest.mark.parametrize(
    "call",
    [
        lambda: mca.simulate(
            mca.Truth.gaussian(20, [1, 0]), {"own": CUSTOM, "ols": mca.OLS()}, n_replicates=300, seed=0
        ),
        lambda: mca.assess(X[:, :4], Y, mca.Backward(), n_resamples=200, repeats=9, seed=0),
        lambda: mca.all_subsets(X, Y, scores="kfold", by="kfold", folds=2, n_best=2, seed=0),
        lambda: mca.assess(X, Y, RandomForestRegressor(3), seed=0),
        lambda: mca.simulate(
            mca.Truth.gaussian(20, [1, 0]), RandomForestRegressor(2), n_replicates=5, seed=0
        ),
        lambda: mca.validate(X[:, :3], Y, n_resamples=20, n_outer=30, seed=0),
    ],
    ids=["simulate", "assess", "all_subsets", "estimator", "simulated estimator", "outer resamples"],
)
def test_a_cluster_gives_the_same_figures(client, call):
    with mca.options(block_size=40):
        expected = call().to_frame()
        with mca.options(client=client), distributed.get_task_stream(client) as stream:
            assert_frame_equal(call().to_frame(), expected, rtol=1e-10)
    assert sum("run_bundle" in str(task["key"]) for task in stream.data) > 1


def test_a_cluster_fills_the_table_of_every_subset(client, monkeypatch):
    expected = mca.all_subsets(X[:, :15], Y).to_frame()
    monkeypatch.setattr(plan, "_task_subsets", lambda *_: 2**10)
    with mca.options(client=client), distributed.get_task_stream(client) as stream:
        assert_frame_equal(mca.all_subsets(X[:, :15], Y).to_frame(), expected, rtol=1e-10)
    assert any("run_bundle" in str(task["key"]) for task in stream.data)


def test_workers_use_the_chosen_platform_and_the_coordinators_variables(client, monkeypatch):
    def where(_):
        return present_target().device.platform, settings.OPTIONS.get().device

    found = []
    with mca.options(client=client, device=jax.devices()[1]), job():
        run(where, range(2), lambda _, result: found.append(result), remote=True)
    assert found == [("cpu", "cpu")] * 2

    monkeypatch.setitem(globals(), "SHARE", 0.0)
    with mca.options(client=client, block_size=20):
        found = mca.oob(X, Y, mca.Custom(shrunk_mean, lambda mean, X: mean), n_resamples=40, seed=0)
    assert found.value == pytest.approx(
        mca.oob(X, Y, mca.OLS([]), intercept=False, n_resamples=40, seed=0).value
    )


def test_a_worker_may_die(client, tmp_path, monkeypatch):
    expected, collect, seen = study(n_replicates=600).to_frame(), CellRun.collect, []
    victim = next(iter(client.run(os.getpid).values()))

    def collect_and_kill(*arguments):
        seen.append(collect(*arguments))
        if len(seen) == 10:
            os.kill(victim, signal.SIGKILL)

    monkeypatch.setattr(CellRun, "collect", collect_and_kill)
    with mca.options(client=client):
        assert_frame_equal(study(tmp_path, n_replicates=600).to_frame(), expected, rtol=1e-10)
    client.wait_for_workers(2)
    assert victim not in client.run(os.getpid).values()


def test_the_command_takes_workers_or_a_scheduler(client, tmp_path):
    (tmp_path / "spec.toml").write_text((EXAMPLES / "study.toml").read_text().replace("20000", "20"))
    tables = []
    for name, options in {
        "alone": [],
        "workers": ["--workers", 1],
        "given": ["--scheduler", client.scheduler.address],
    }.items():
        assert invoke("simulate", tmp_path / "spec.toml", "--out", tmp_path / name, *options).exit_code == 0
        tables.append(mca.load(tmp_path / name).to_frame().estimate)
    np.testing.assert_allclose(tables[1:], [tables[0]] * 2, rtol=1e-10)


def test_batches_are_sized_for_the_workers_hardware(client, monkeypatch):
    pace = Pace(values=1000, seconds=1e-5)
    with mca.options(client=client, compile_above=0), job():
        for_a_cpu = pace.size(10**6)
        monkeypatch.setattr(target, "_own_memory", lambda options: 60 << 30)
        target._workers_memory.cache_clear()
        assert pace.size(10**6) > 5 * for_a_cpu
        with target.running_on(target.RunsOn.CPU):
            assert pace.size(10**6) == for_a_cpu
    target._workers_memory.cache_clear()
