"""``--jobs`` and ``--scheduler``: the same results from a loop, forks and a real Dask cluster."""

import ctypes
import importlib
import json
import multiprocessing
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

import gap_monitor
from gap_monitor import InputError
from gap_monitor.cli import shipping
from gap_monitor.io.messages.definitions import typestore
from gap_monitor.monitor.setup import Setup
from gap_monitor.tools import parallel
from gap_monitor.tools.parallel import cluster, job
from gap_monitor.tools.replay import staging
from rigs.bags import write_bag
from rigs.leg import POLICY, POLICY_CODE, record, records_in
from rigs.room import TYPES, Room, config_of

pytestmark = pytest.mark.xdist_group("cluster")
LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
LOGS = ("a.csv", "b.csv", "c.csv")
REPLAY = ("replay", "leg.yaml", *LOGS, "--allow-code", "--json")
#: A policy whose process is killed, once, after it has written a record.
MORTAL = """
import os, pathlib, signal
_act, _here = act, pathlib.Path(__file__).parent

def act(observation):
    if os.getpid() != {test} and (_here / "armed").exists():
        for file in _here.glob("out/.unfinished-*/*/records.draft"):
            if any(file.parent.name in os.path.realpath(own) for own in
                   pathlib.Path("/proc/self/fd").iterdir() if own.exists()):
                try:
                    (_here / "armed").rename(_here / f"killed-{{os.getpid()}}")
                except FileNotFoundError:
                    break
                os.kill(os.getpid(), signal.SIGKILL)
    return _act(observation)
"""


class Local:
    """A scheduler and its workers, as ``dask`` starts them."""

    def __init__(self, folder):
        self.folder, self.processes = folder, []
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

        file, end = self.folder / "scheduler.json", time.monotonic() + 120
        while not (file.exists() and file.read_text().endswith("}")):
            assert time.monotonic() < end, (self.folder / "dask.log").read_text()
            time.sleep(0.1)
        address = json.loads(file.read_text())["address"]
        with Client(address, set_as_default=False) as client:
            while len(client.nthreads()) != workers:
                assert time.monotonic() < end, (self.folder / "dask.log").read_text()
                time.sleep(0.1)
        return address


@contextmanager
def started(folder):
    local = Local(folder)
    try:
        yield local
    finally:
        for process in local.processes:
            process.kill()
            process.wait()


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    with started(tmp_path_factory.mktemp("dask")) as local:
        for _ in range(2):
            local.add_worker(OPENBLAS_NUM_THREADS="2")
        yield local


@pytest.fixture
def address(local):
    return local.address(sum(own.poll() is None for own in local.processes[1:]))


@pytest.fixture
def fleet(rig):
    rig.configure(policy=POLICY, episodes={"duration": 1})
    for seed, name in enumerate(LOGS):
        rig.log(record(3, seed=seed, mass=1 + seed / 5), name)
    return rig


def outcome(tool, *words, folder=None):
    """What a command prints and writes, with each run's id as its rank. The folder is removed."""
    code, result = tool(*words)
    assert code == 0, result
    files = sorted(own for own in Path(folder).rglob("*") if own.is_file()) if folder else []
    text = json.dumps([result, [[str(f), f.suffix == ".mcap" or f.read_text()] for f in files]])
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
    sockets = [own for p in local.processes for own in psutil.Process(p.pid).net_connections()]
    assert {own.laddr.ip for own in sockets} == {"127.0.0.1"}


@pytest.mark.slow
def test_fit_is_the_same_by_parameter_and_by_unit(fleet, tool, address):
    for logs in (LOGS[1:], ("--unit", "x", "b.csv", "--unit", "y", "c.csv", "--validate", "a.csv")):
        words = "fit", "leg.yaml", *logs, "-o", "fit", "--json", "--only", "mass"
        one, *others = (
            outcome(tool, *words, *how, folder="fit")
            for how in (("--jobs", 1), ("--jobs", 2), ("--scheduler", address))
        )
        assert one[0]["parameters"][1]["value"] > 0.55
        assert others == [one, one]


def test_stress_is_the_same(fleet, tool, address, undiagnosed):
    words = "stress", "leg.yaml", "a.csv", "--allow-code", "--seconds=0.5", "--json"
    one, *others = (
        outcome(tool, *words, "--causes", "command_delay", "gains", *how)
        for how in (("--jobs", 1), ("--jobs", 2), ("--scheduler", address, "--jobs", 1))
    )
    assert any(own["size"] for own in one[0]["margins"])
    assert others == [one, one]


def test_bags_with_sensors_and_their_replays_are_the_same(tmp_path, tool, address):
    messages = [(f"/{t.lstrip('/')}", TYPES[t], at, raw) for t, at, raw in Room().stream(2)]
    bag, config = write_bag(tmp_path / "bag", messages, store=typestore()), config_of(tmp_path)
    assert tool("replay", config, bag, "--out", "out")[0] == 0
    words = "replay", config, "bag", "out", "--json"
    one = outcome(tool, *words, "--jobs", 1)
    assert [bool(own["perception"]) for own in one[0]["logs"]] == [True, True]
    assert outcome(tool, *words, "--scheduler", address) == one


def test_code_runs_nowhere_unless_allowed(fleet, tool, address):
    (fleet.folder / "policy.py").write_text(f"{POLICY_CODE}\nopen(__file__ + '.ran', 'w')")
    assert "--allow-code" in refusal(tool, "replay", "leg.yaml", *LOGS, "--scheduler", address)
    words = "fit", "leg.yaml", "a.csv", "-o", "fit", "--only", "lower/mass"
    assert tool(*words, "--scheduler", address)[0] == 0
    args = Namespace(scheduler=address, jobs=None, allow_code=False)
    with shipping.jobs_of(args, setup := Setup.load(fleet.config)) as jobs:
        assert parallel.each(lambda _: setup.policy.hash, [0], jobs) == [""]
    assert not (fleet.folder / "policy.py.ran").exists()


def test_a_bad_log_has_the_same_message_and_keeps_the_records_before_it(fleet, tool, address):
    (fleet.folder / "b.csv").write_text("time,other\n0,1\n")
    hows = {"one": ("--jobs", 1), "two": ("--jobs", 2), "far": ("--scheduler", address)}
    (text,) = {
        tool(*REPLAY, "--out", out, *how)[1].rpartition("gap-monitor: ")[2]
        for out, how in hows.items()
    }
    assert "b.csv" in text
    for out in map(Path, hows):
        end = time.monotonic() + 60  # A cluster's last job may still be at work.
        while sorted(os.listdir(out)) != ["records.jsonl", "replays"]:
            assert time.monotonic() < end, os.listdir(out)
            time.sleep(0.1)
        assert len({own["run_id"] for own in records_in(out)}) == 1


@pytest.mark.parametrize(
    ("name", "change", "answer"),
    [
        ("a.csv", Path.unlink, "a.csv cannot be read"),
        ("a.csv", lambda path: path.write_text("stale"), "a.csv has other content"),
        ("policy.py", Path.unlink, "policy.py cannot be read"),
    ],
)
def test_a_file_that_a_worker_lacks(fleet, tool, address, monkeypatch, name, change, answer):
    marks = shipping._marks

    def then_changed(paths):
        found = marks(paths)
        if str(fleet.folder / name) in found:
            change(fleet.folder / name)
        return found

    monkeypatch.setattr(shipping, "_marks", then_changed)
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
        paths = {own.path for own in psutil.Process().memory_maps() if "openblas" in own.path}
        names = [f"{a}openblas_get_num_threads{b}" for a in ("", "scipy_") for b in ("", "64_")]
        libraries = [ctypes.CDLL(path) for path in paths]
        return {getattr(own, name)() for own in libraries for name in names if hasattr(own, name)}

    with cluster.connected(address, None, lambda _: NotImplemented) as jobs:
        assert parallel.each(threads, [0, 1], jobs) == [{1}, {1}]


def test_a_killed_worker_loses_nothing_and_doubles_nothing(fleet, tool, local, address):
    (fleet.folder / "policy.py").write_text(POLICY_CODE + MORTAL.format(test=os.getpid()))
    words = *REPLAY, "--out", "out"
    one = outcome(tool, *words, "--jobs", 1, folder="out")
    lines = dict(one[1])["out/records.jsonl"].splitlines()
    assert list(map(json.loads, lines)) == [r for log in one[0]["logs"] for r in log["episodes"]]
    for record_ in map(json.loads, lines):
        assert record_["replay_uri"].removeprefix(f"{fleet.folder.as_uri()}/") in dict(one[1])
    for how in (("--jobs", 2), ("--scheduler", address)):
        (fleet.folder / "armed").touch()
        assert outcome(tool, *words, *how, folder="out") == one
        assert not (fleet.folder / "armed").exists()
    (dead,) = (own for own in local.processes if own.poll() == -signal.SIGKILL)
    assert (fleet.folder / f"killed-{dead.pid}").exists()


def test_no_workers_another_version_and_a_lost_scheduler(fleet, tool, tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "FIRST_WORKER", 0.2)
    (other := tmp_path / "other/gap_monitor").mkdir(parents=True)
    (other / "__init__.py").touch()
    (other / "version.py").write_text("__version__ = '0.0.1'")
    with started(tmp_path) as local:
        assert "has had no workers" in refusal(tool, *REPLAY, "--scheduler", local.address(0))
        local.add_worker(PYTHONPATH=str(other.parent))
        text = refusal(tool, *REPLAY, "--scheduler", address := local.address(1))
        assert f"has gap_monitor 0.0.1, but this is {gap_monitor.__version__}" in text

        monkeypatch.setattr(cluster.Cluster, "_check_versions", lambda _: None)
        monkeypatch.setattr(cluster, "ANSWER", 1.0)
        with cluster.connected(address, None, lambda _: NotImplemented) as jobs:
            local.processes[0].kill()
            with pytest.raises(InputError, match="lost the scheduler"):
                parallel.each(abs, [1], jobs)


def test_no_scheduler_and_no_dask(fleet, tool, monkeypatch):
    monkeypatch.setattr(cluster, "ANSWER", 0.3)
    with socket.create_server(("127.0.0.1", 0)) as silent, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for own in (silent, closed):
            address = f"127.0.0.1:{own.getsockname()[1]}"
            text = refusal(tool, *REPLAY, "--scheduler", address)
            assert f"cannot reach a Dask scheduler at {address}" in text
        assert "cannot reach" in refusal(tool, *REPLAY, "--scheduler", f"pigeon://{address}")
        assert "needs an address" in refusal(tool, *REPLAY, "--scheduler", "")
        monkeypatch.setitem(sys.modules, "distributed", None)
        assert "gap_monitor[cluster]" in refusal(tool, *REPLAY, "--scheduler", address)


def test_a_job_that_kills_every_process_is_given_up_and_none_is_left():
    before = multiprocessing.active_children()
    with pytest.raises(InputError, match="3 processes died on one job"):
        parallel.each(lambda own: time.sleep(600) if own else os._exit(1), [0, 1], 2)
    assert multiprocessing.active_children() == before
