"""A real Dask cluster on the loopback interface, whose workers cannot see the plugin file."""

import os
import threading

import cloudpickle
import psutil
import pytest
from helpers import SMALL, assert_same_results, plugin_spec, wait_until, write

import rhosim
from rhosim import studies
from rhosim.engine.output import part_files
from rhosim.engine.run.workers.process import WorkerProcess
from rhosim.engine.versions import code_digest

dask = pytest.importorskip("dask")
distributed = pytest.importorskip("distributed")
PLUGIN = """
    import os, time, rhosim

    @rhosim.model(truth="mu")
    def draw(rng, mu):
        return {"x": rng.normal(mu)}

    @rhosim.estimator
    def value(x, mu):
        if os.environ.get("ON_THE_CLUSTER"):
            time.sleep(0.001) if mu < 9 else os._exit(9)
        return x
"""
SPEC = {"model": "draw", "plugins": ["plugin.py"], "estimators": ["value"], "keep_replicates": True, "replicates": 2000}


@pytest.fixture(scope="module")
def cluster():
    options = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "env": {"ON_THE_CLUSTER": "1"},
        "silence_logs": 100,
    }
    with (
        dask.config.set({"distributed.worker.profile.enabled": False}),
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
    ):
        yield cluster


@pytest.fixture
def client(cluster, tmp_path, tmp_path_factory):
    write(tmp_path / "plugin.py", PLUGIN)
    with cluster.get_client() as client:
        client.wait_for_workers(2, timeout=60)
        client.run(os.chdir, tmp_path_factory.mktemp("elsewhere"))
        yield client


def test_dask_gives_the_serial_numbers_though_a_worker_is_killed(run, client, tmp_path, monkeypatch):
    monkeypatch.setattr(part_files, "SECONDS_BETWEEN_WRITES", 0)
    address = client.scheduler.address
    assert_same_results(run(SMALL, scheduler=address), run(SMALL))
    spec = SPEC | {"design": {"mu": [0, 1, 2]}}
    serial, study = run(spec), studies.check(spec)
    (tmp_path / "plugin.py").unlink()
    victim = psutil.Process(next(iter(client.run(lambda: psutil.Process().pid).values())))

    def kill_it_mid_run():
        wait_until(lambda: any((tmp_path / "out" / "parts").glob("*.parquet")))
        victim.kill()

    killer = threading.Thread(target=kill_it_mid_run)
    killer.start()
    on_dask = studies.execute(study, "out", scheduler=address, figures=False, progress=False).results
    assert not killer.is_alive()
    assert_same_results(on_dask, serial)


def test_a_task_that_kills_workers_is_named_and_different_code_is_refused(run, client, request):
    with pytest.raises(rhosim.RunError, match=r"a worker died 3 times.*cell mu=9"):
        run(SPEC | {"design": {"mu": [0, 9]}, "replicates": 125}, scheduler=client.scheduler.address)

    def take_as_code_digest(function):
        from rhosim.engine.run.workers import shipping

        shipping.code_digest = function

    client.wait_for_workers(2, timeout=60)
    request.addfinalizer(lambda: client.run(take_as_code_digest, code_digest))
    client.run(take_as_code_digest, lambda: "another")
    with pytest.raises(rhosim.RunError, match="different code"):
        run(SMALL, scheduler=client.scheduler.address)


def test_a_fault_of_a_workers_machine_is_named(run, client, tmp_path):
    (gone := tmp_path / "gone").mkdir()
    client.run(os.chdir, gone)
    gone.rmdir()
    with pytest.raises(rhosim.RunError, match=r"a Dask worker could not go on.*No such file"):
        run(SPEC | {"design": {"mu": 0}}, scheduler=client.scheduler.address)


def test_preempted_workers_do_not_stop_the_run_and_a_users_setting_stands(run, client, tmp_path, request):
    def allowed_failures(dask_scheduler, count=None):
        dask_scheduler.allowed_failures = dask_scheduler.allowed_failures if count is None else count
        return dask_scheduler.allowed_failures

    def preempt():
        wait_until(lambda: any(client.processing().values()) and (tmp_path / "out" / "manifest.json").exists())
        seen.append(client.run_on_scheduler(allowed_failures))
        for pid in client.run(lambda: psutil.Process().pid).values():
            psutil.Process(pid).kill()

    seen, spec = [], SPEC | {"design": {"mu": [0, 1]}}
    usual = client.run_on_scheduler(allowed_failures)
    request.addfinalizer(lambda: client.run_on_scheduler(allowed_failures, count=usual))
    client.run_on_scheduler(allowed_failures, count=0)
    (killer := threading.Thread(target=preempt)).start()
    on_dask = run(spec, "out", scheduler=client.scheduler.address)
    killer.join()
    assert seen == [0]
    assert_same_results(on_dask, run(spec))


@pytest.mark.parametrize("on_dask", [False, True])
def test_a_data_file_is_not_sent_with_each_task(run, request, tmp_path, monkeypatch, on_dask):
    where = {"scheduler": request.getfixturevalue("client").scheduler.address} if on_dask else {"jobs": 2}
    sizes = []
    submit, exchange = distributed.Client.submit, WorkerProcess._exchange

    def measured(*arguments):
        sizes.append(len(cloudpickle.dumps(arguments)))
        return arguments

    monkeypatch.setattr(distributed.Client, "submit", lambda self, *a, **k: submit(self, *measured(*a), **k))
    write(tmp_path / "large.txt", "7" * 3_000_000)
    spec = plugin_spec(x="np.ones(3) * site.stat().st_size", sites=["large.txt"])
    write(tmp_path / "plugin.py", (tmp_path / "plugin.py").read_text().replace("rng, site", "rng, site: Path"))
    monkeypatch.setattr(WorkerProcess, "_exchange", lambda self, order: exchange(self, *measured(order)))
    assert run(spec, changes={"replicates": 60_000}, **where).summary["mean"][0] == 3e6
    assert len(sizes) > 3 and sum(size > 10_000 for size in sizes) <= (0 if on_dask else 2)
