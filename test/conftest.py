import json
import os
import uuid

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # Each process would compile everything again.
os.environ["ROS_PYTHON_CHECK_FIELDS"] = "1"

import pytest
from hypothesis import settings

from gap_monitor.cli.main import main
from gap_monitor.diagnosis import jobs
from gap_monitor.ros import environment
from rigs.field import DATA
from rigs.leg import Rig

environment.isolate()
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


@pytest.hookimpl(tryfirst=True)  # Before -m selects by the marks.
def pytest_collection_modifyitems(items):
    for item in items:
        if "data" in item.fixturenames:
            item.add_marker(pytest.mark.data)


@pytest.fixture
def rig(tmp_path):
    return Rig(tmp_path)


@pytest.fixture(scope="session")
def data():
    """The folder of public recordings. A test that asks for it is marked ``data``."""
    if not DATA.is_dir():
        pytest.skip(f"no recordings at {DATA}; set GAP_MONITOR_DATA")
    return DATA


@pytest.fixture
def undiagnosed(monkeypatch):
    """Skips the search for causes, which is most of the time of a test that is not about it."""
    for name in ("find_standing_gaps", "explain_change"):
        monkeypatch.setattr(jobs, name, lambda *_, **__: [])


@pytest.fixture
def graph(tmp_path):
    import rclpy

    from rigs.live import Graph

    rclpy.init()
    node = rclpy.create_node("test")
    graph = Graph(node, f"/test_{uuid.uuid4().hex[:8]}", tmp_path)
    yield graph
    graph.close()
    node.destroy_node()
    rclpy.shutdown()


@pytest.fixture
def tool(rig, capsys, monkeypatch):
    monkeypatch.chdir(rig.folder)

    def call(*words):
        code = main([str(word) for word in words])
        out, err = capsys.readouterr()
        return code, json.loads(out) if "--json" in words and code != 2 else out + err

    return call
