"""What the command line and the robot's processes import."""

import json
import subprocess
import sys

import pytest

from gap_monitor.ros import environment
from rigs.leg import ROOT

HEAVY = {
    "dask",
    "distributed",
    "h5py",
    "jinja2",
    "joblib",
    "matplotlib",
    "onnx",
    "pandas",
    "prometheus_client",
    "pyarrow",
    "PyQt5",
    "pyulog",
    "rerun",
    "scipy.optimize",
    "scipy.stats",
    "skimage",
    "torch",
}


def modules_after(code):
    code += "\nimport json, sys; print(json.dumps(list(sys.modules)))"
    process = subprocess.run(
        [sys.executable, "-c", code], cwd=ROOT, capture_output=True, check=True
    )
    return set(json.loads(process.stdout))


def test_parsing_a_command_line_loads_no_simulator():
    loaded = modules_after("from gap_monitor.cli.main import build_parser; build_parser()")
    assert loaded & (HEAVY | {"mujoco", "numba", "onnxruntime", "rclpy"}) == set()


@pytest.mark.slow
@pytest.mark.parametrize("robot", ["quadruped", "forklift"])
def test_the_node_and_its_worker_load_nothing_heavy(robot):
    if reason := environment.why_unavailable():
        pytest.skip(reason)
    loaded = modules_after(
        "import pathlib, gap_monitor.cli.main, gap_monitor.cli.loading, gap_monitor.ros.node\n"
        "import gap_monitor.ros.sensor_node, gap_monitor.runtime.worker_process\n"
        "from gap_monitor.monitor.builder import Setup, offline_monitor\n"
        f"offline_monitor(Setup.load(pathlib.Path('config/{robot}.yaml')))"
    )
    assert "numba" in loaded
    assert loaded & HEAVY == set()


def test_the_kernels_load_without_scipys_linear_algebra_which_stays_importable():
    assert "scipy.linalg" not in modules_after("import gap_monitor.monitor.builder")
    assert "scipy.linalg" in modules_after("import gap_monitor.utils.jit, scipy.linalg")


@pytest.mark.slow
def test_a_warm_start_compiles_nothing():
    code = (
        "from numba.core import event\n"
        "with event.install_recorder('numba:compile') as compiled:\n"
        "    from gap_monitor.demo.robots import robot_named, simulate\n"
        "    from gap_monitor.io.logs.message_log import StreamLog\n"
        "    from gap_monitor.monitor.builder import Setup, offline_monitor\n"
        "    plant, config = robot_named('quadruped')\n"
        "    monitor = offline_monitor(Setup.load(config))\n"
        "    log = StreamLog(simulate(plant(), 2), 2, monitor.config, monitor.layout)\n"
        "    assert any([monitor.step(frame).prediction for frame in log.frames()])\n"
        "assert not compiled.buffer, compiled.buffer[0]"
    )
    modules_after("import gap_monitor.monitor.builder")  # It fills the cache.
    assert "numba" in modules_after(code)
