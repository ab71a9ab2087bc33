"""No process imports code from the working folder. Each trap here would only create a file."""

import os
import subprocess
import sys

import pytest

from gap_monitor.utils.child_process import python_command
from rigs.leg import ROOT, record

LIBRARIES = ("numpy", "yaml", "mujoco", "joblib", "tqdm", "rclpy", "argparse", "json", "secrets")


@pytest.fixture
def run(rig):
    """Runs a command among the traps, and checks that it succeeds and springs none."""
    for name in (*LIBRARIES, "pkgutil", "difflib", "multiprocessing"):
        (rig.folder / f"{name}.py").write_text(f"open('sprung_{name}', 'w').close()\n")
    (rig.folder / ".numba_config.yaml").write_text("cache_dir: sprung_cache\n")

    def run(*command):
        environment = os.environ | {"PYTHONPATH": str(ROOT)}
        done = subprocess.run(
            command, cwd=rig.folder, env=environment, capture_output=True, text=True, timeout=300
        )
        assert not list(rig.folder.glob("sprung_*"))
        assert done.returncode == 0, done.stderr

    return run


@pytest.mark.slow
def test_python_m_and_its_parallel_jobs(rig, run):
    logs = [rig.log(record(0.2, seed=seed), f"{seed}.csv") for seed in range(2)]
    run(sys.executable, "-m", "gap_monitor", "replay", rig.config, *logs, "--jobs=2")


@pytest.mark.slow
def test_the_demo_with_its_stand_in_its_node_and_that_nodes_worker(run):
    run(sys.executable, "-m", "gap_monitor", "demo", "--fault=none", "--seconds=1", "--out=out")


def test_a_child_process_takes_not_even_this_package_from_there(rig, run):
    (rig.folder / "gap_monitor.py").write_text("open('sprung_gap_monitor', 'w').close()\n")
    run(*python_command("import gap_monitor.__main__"), "--version")


def test_a_users_program_keeps_its_working_folder(tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/__init__.py").write_text("import gap_monitor\n")
    (tmp_path / "mine/__main__.py").write_text("import beside\n")
    (tmp_path / "beside.py").write_text("print('found')\n")
    command = [sys.executable, "-m", "mine", "gap_monitor"]
    assert subprocess.check_output(command, cwd=tmp_path) == b"found\n"
