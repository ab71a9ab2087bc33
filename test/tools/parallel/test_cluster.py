"""``--jobs`` and ``--scheduler``: the same results from a loop, forks and a real Dask cluster."""

import importlib
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from argparse import Namespace
from contextlib import contextmanager, nullcontext
from pathlib import Path

import psutil
import pytest
from threadpoolctl import threadpool_info

import gap_monitor
from gap_monitor import InputError
from gap_monitor.cli import parallel_jobs
from gap_monitor.io.messages.definitions import typestore
from gap_monitor.monitor.setup import Setup
from gap_monitor.tools.parallel import cluster, job, parallel_map
from gap_monitor.tools.replay import staging
from rigs.bags import write_bag
from rigs.leg import POLICY, POLICY_CODE, record, records_in
from rigs.room import TYPES, Room, config_of

pytestmark = pytest.mark.extras
LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
LOGS = ("a.csv", "b.csv", "c.csv")
REPLAY = ("replay", "leg.yaml", *LOGS, "--allow-code", "--json")
#: A policy whose process is killed, once, after it has written a record.
SELF_KILLING_POLICY = """
import os, pathlib, signal
_act, _here = act, pathlib.Path(__file__).parent

def act(observation):
    if os.getpid() != {test} and (_here / "armed").exists():
        for file in _here.glob("out/.unfinished-*/*/records.draft"):
            if any(file.parent.name in os.path.realpath(link) for link in
                   pathlib.Path("/proc/self/fd").iterdir() if link.exists()):
                try:
                    (_here / "armed").rename(_here / f"killed-{{os.getpid()}}")
                except FileNotFoundError:
                    break
                os.kill(os.getpid(), signal.SIGKILL)
    return _act(observation)
"""


class LoopbackCluster:
    """A scheduler and its workers, as ``dask`` starts them."""

    def __init__(self, folder):
        self.folder = folder
        self.processes = []
        self._start("scheduler", "--port", "0", "--scheduler-file", "scheduler.json")

    def _start(self, *words, **variables):
        env = os.environ | {"DASK_TEMPORARY_DIRECTORY": str(self.folder)} | variables
        with (self.folder / "dask.log").open("a") as log:
            command = [sys.executable, "-m", "dask", *words, *LOOPBACK]
            self.processes.append(subprocess.Popen(command, cwd=self.folder, env=env, stderr=log))

    def add_worker(self, **variables):
        words = "--scheduler-file", "scheduler.json", "--no-nanny", "--nthreads", "1"
        self._start("worker", *words, "--memory-limit", "0", **variables)

    def address(self, workers):
        from distributed import Client

        file = self.folder / "scheduler.json"
        deadline = time.monotonic() + 120
        while not (file.exists() and file.read_text().endswith("}")):
            assert time.monotonic() < deadline, (self.folder / "dask.log").read_text()
            time.sleep(0.1)
        address = json.loads(file.read_text())["address"]
        with Client(address, set_as_default=False) as client:
            while len(client.nthreads()) != workers:
                assert time.monotonic() < deadline, (self.folder / "dask.log").read_text()
                time.sleep(0.1)
        return address


@contextmanager
def running_cluster(folder):
    local = LoopbackCluster(folder)
    try:
        yield local
    finally:
        for process in local.processes:
            process.kill()
            process.wait()


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    with running_cluster(tmp_path_factory.mktemp("dask")) as local:
        for _ in range(2):
            local.add_worker(OPENBLAS_NUM_THREADS="2")
        yield local


@pytest.fixture
def address(local):
    return local.address(sum(worker.poll() is None for worker in local.processes[1:]))


@pytest.fixture
def fleet(rig):
    """Three logs of a leg with a policy, each with another mass."""
    rig.configure(policy=POLICY, episodes={"duration": 1})
    for seed, name in enumerate(LOGS):
        rig.log(record(3, seed=seed, mass=1 + seed / 5), name)
    return rig


def outcome(tool, *words, folder=None):
    """What a command prints and writes, with each run's id as its rank. The folder is removed."""
    code, result = tool(*words)
    assert code == 0, result
    files = sorted(filter(Path.is_file, Path(folder).rglob("*"))) if folder else []
    contents = {str(file): "" if file.suffix == ".mcap" else file.read_text() for file in files}
    text = json.dumps({"printed": result, "files": contents})
    for rank, name in enumerate(sorted(set(re.findall(r"\d{8}T\d{6}Z-[0-9a-f]{6}", text)))):
        text = text.replace(name, f"run{rank}")
    text = re.sub(r"\d{8}T\d+\\u2026[0-9a-f]*", "run", text)  # As the page's plots shorten it.
    if folder:
        shutil.rmtree(folder)
    return json.loads(text)


def refusal(tool, *words):
    code, text = tool(*words)
    assert (code, len(text.splitlines())) == (2, 1), text
    return text


def test_the_cluster_listens_on_loopback_only(local, address):
    processes = [psutil.Process(process.pid) for process in local.processes]
    connections = [connection for process in processes for connection in process.net_connections()]
    assert {connection.laddr.ip for connection in connections} == {"127.0.0.1"}


def test_fit_is_the_same_by_parameter_and_by_unit(fleet, tool, address):
    for logs in (LOGS[1:], ("--unit", "x", "b.csv", "--unit", "y", "c.csv", "--validate", "a.csv")):
        words = "fit", "leg.yaml", *logs, "-o", "fit", "--json", "--only", "mass"
        serial, *others = (
            outcome(tool, *words, *options, folder="fit")
            for options in (("--jobs", 1), ("--jobs", 2), ("--scheduler", address))
        )
        assert serial["printed"]["parameters"][1]["value"] > 0.55
        assert others == [serial, serial]


def test_stress_is_the_same(fleet, tool, address, undiagnosed):
    words = "stress", "leg.yaml", "a.csv", "--allow-code", "--seconds=0.5", "--json"
    serial, *others = (
        outcome(tool, *words, "--causes", "command_delay", "gains", *options)
        for options in (("--jobs", 1), ("--jobs", 2), ("--scheduler", address, "--jobs", 1))
    )
    assert any(margin["size"] for margin in serial["printed"]["margins"])
    assert others == [serial, serial]


def test_bags_with_sensors_and_their_replays_are_the_same(tmp_path, tool, address):
    messages = [
        (f"/{topic.lstrip('/')}", TYPES[topic], stamp, raw)
        for topic, stamp, raw in Room().stream(2)
    ]
    bag = write_bag(tmp_path / "bag", messages, store=typestore())
    config = config_of(tmp_path)
    assert tool("replay", config, bag, "--out", "out")[0] == 0
    words = "replay", config, "bag", "out", "--json"
    serial = outcome(tool, *words, "--jobs", 1)
    assert [bool(log["perception"]) for log in serial["printed"]["logs"]] == [True, True]
    assert outcome(tool, *words, "--scheduler", address) == serial


def test_code_runs_nowhere_unless_allowed(fleet, tool, address):
    (fleet.folder / "policy.py").write_text(f"{POLICY_CODE}\nopen(__file__ + '.ran', 'w')")
    assert "--allow-code" in refusal(tool, "replay", "leg.yaml", *LOGS, "--scheduler", address)
    words = "fit", "leg.yaml", "a.csv", "-o", "fit", "--only", "lower/mass"
    assert tool(*words, "--scheduler", address)[0] == 0
    args = Namespace(scheduler=address, jobs=None, allow_code=False)
    setup = Setup.load(fleet.config)
    with parallel_jobs.open_jobs(args, setup) as jobs:
        assert parallel_map(lambda _: setup.policy.hash, [0], jobs) == [""]
    assert not (fleet.folder / "policy.py.ran").exists()


def test_a_bad_log_has_the_same_message_and_keeps_the_records_before_it(fleet, tool, address):
    (fleet.folder / "b.csv").write_text("time,other\n0,1\n")
    options_by_folder = {
        "one": ("--jobs", 1),
        "two": ("--jobs", 2),
        "far": ("--scheduler", address),
    }
    (text,) = {
        tool(*REPLAY, "--out", out, *options)[1].rpartition("gap-monitor: ")[2]
        for out, options in options_by_folder.items()
    }
    assert "b.csv" in text
    for out in map(Path, options_by_folder):
        deadline = time.monotonic() + 60  # A cluster's last job may still be at work.
        while sorted(os.listdir(out)) != ["alerts.jsonl", "records.jsonl", "replays"]:
            assert time.monotonic() < deadline, os.listdir(out)
            time.sleep(0.1)
        assert len({episode["run_id"] for episode in records_in(out)}) == 1


@pytest.mark.parametrize(
    ("name", "change", "answer"),
    [
        ("a.csv", Path.unlink, "a.csv cannot be read"),
        ("a.csv", lambda path: path.write_text("stale"), "a.csv has other content"),
        ("a.csv", lambda path: path.write_text(path.read_text()[:-2] + "x\n"), "has other content"),
        ("policy.py", Path.unlink, "policy.py cannot be read"),
    ],
)
def test_a_file_that_a_worker_lacks(fleet, tool, address, monkeypatch, name, change, answer):
    take_fingerprints = parallel_jobs._fingerprints

    def then_changed(paths):
        fingerprints = take_fingerprints(paths)
        if str(fleet.folder / name) in fingerprints:
            change(fleet.folder / name)
        return fingerprints

    monkeypatch.setattr(parallel_jobs, "_fingerprints", then_changed)
    text = refusal(tool, "replay", "leg.yaml", "a.csv", "--allow-code", "--scheduler", address)
    assert re.search(rf"on worker tcp://127.0.0.1:\d+: /.*{answer}", text), text


def test_an_output_folder_that_a_worker_lacks(fleet, tool, address, monkeypatch):
    monkeypatch.setattr(staging, "stage_in", lambda out: nullcontext(out.absolute() / "draft"))
    text = refusal(tool, *REPLAY, "--out", "unshared", "--scheduler", address)
    assert f"cannot write in {fleet.folder / 'unshared'}" in text


def test_a_worker_that_joins_later_checks_its_own_versions(fleet, tool, address, monkeypatch):
    ours = job.versions() | {"mujoco": "0.1"}
    monkeypatch.setattr(job, "versions", lambda: ours)
    text = refusal(tool, *REPLAY, "--scheduler", address)
    assert re.search(r"worker \S+ has mujoco [\d.]+, but this is 0.1", text), text


def test_a_worker_that_was_started_with_a_thread_pool_uses_none(address):
    def threads(_):
        importlib.import_module("scipy.linalg")
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    with cluster.connect(address, None, lambda _: NotImplemented) as jobs:
        assert parallel_map(threads, [0, 1], jobs) == [{1}, {1}]


def test_a_killed_worker_loses_nothing_and_doubles_nothing(fleet, tool, local, address):
    (fleet.folder / "policy.py").write_text(
        POLICY_CODE + SELF_KILLING_POLICY.format(test=os.getpid())
    )
    words = *REPLAY, "--out", "out"
    serial = outcome(tool, *words, "--jobs", 1, folder="out")
    lines = serial["files"]["out/records.jsonl"].splitlines()
    episodes = [episode for log in serial["printed"]["logs"] for episode in log["episodes"]]
    assert list(map(json.loads, lines)) == episodes
    for episode in episodes:
        assert episode["replay_uri"].removeprefix(f"{fleet.folder.as_uri()}/") in serial["files"]
    for options in (("--jobs", 2), ("--scheduler", address)):
        (fleet.folder / "armed").touch()
        assert outcome(tool, *words, *options, folder="out") == serial
        assert not (fleet.folder / "armed").exists()
    (dead,) = (process for process in local.processes if process.poll() == -signal.SIGKILL)
    assert (fleet.folder / f"killed-{dead.pid}").exists()


def test_no_workers_another_version_and_a_lost_scheduler(fleet, tool, tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "FIRST_WORKER_TIMEOUT", 0.2)
    other = tmp_path / "other/gap_monitor"
    other.mkdir(parents=True)
    (other / "__init__.py").touch()
    (other / "version.py").write_text("__version__ = '0.0.1'")
    with running_cluster(tmp_path) as local:
        assert "has had no workers" in refusal(tool, *REPLAY, "--scheduler", local.address(0))
        local.add_worker(PYTHONPATH=str(other.parent))
        address = local.address(1)
        text = refusal(tool, *REPLAY, "--scheduler", address)
        assert f"has gap_monitor 0.0.1, but this is {gap_monitor.__version__}" in text

        monkeypatch.setattr(cluster.Cluster, "_check_versions", lambda _: None)
        monkeypatch.setattr(cluster, "SCHEDULER_TIMEOUT", 1.0)
        with cluster.connect(address, None, lambda _: NotImplemented) as jobs:
            local.processes[0].kill()
            with pytest.raises(InputError, match="lost the scheduler"):
                parallel_map(abs, [1], jobs)


def test_no_scheduler_and_no_dask(fleet, tool, monkeypatch):
    monkeypatch.setattr(cluster, "SCHEDULER_TIMEOUT", 0.3)
    with socket.create_server(("127.0.0.1", 0)) as silent, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for port in (silent, closed):
            address = f"127.0.0.1:{port.getsockname()[1]}"
            text = refusal(tool, *REPLAY, "--scheduler", address)
            assert f"cannot reach a Dask scheduler at {address}" in text
        assert "cannot reach" in refusal(tool, *REPLAY, "--scheduler", f"pigeon://{address}")
        assert "needs an address" in refusal(tool, *REPLAY, "--scheduler", "")
        monkeypatch.setitem(sys.modules, "distributed", None)
        assert "gap_monitor[cluster]" in refusal(tool, *REPLAY, "--scheduler", address)


def test_what_a_worker_rebuilds_is_not_sent_to_it(tmp_path):
    setup = Setup.load(config_of(tmp_path))
    _, (_, unfinished, *_) = parallel_jobs._reduce(setup.config, setup.robot.layout, False, setup)
    assert vars(setup).keys() - unfinished.keywords.keys() == {"policy", "task", "perception"}
