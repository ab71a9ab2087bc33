import os

import pytest

from gap_monitor.ros import environment


@pytest.fixture(scope="session")
def qt():
    """Qt's application, with no screen."""
    if reason := environment.why_unavailable():
        pytest.skip(reason)
    os.environ["QT_QPA_PLATFORM"] = "offscreen"
    widgets = pytest.importorskip("python_qt_binding.QtWidgets", reason="Qt is not installed")
    return widgets.QApplication.instance() or widgets.QApplication([])


@pytest.fixture
def open_console(qt, graph):
    """Opens a console, which is then updated for as long as the test waits in ``graph.until``."""
    from gap_monitor.ros.console.widget import ConsoleWidget

    consoles = []
    graph.node.create_timer(0.05, qt.processEvents)

    def open_console(*arguments):
        consoles.append(ConsoleWidget(*arguments))
        consoles[-1].show()
        return consoles[-1]

    yield open_console
    for console in consoles:
        console.shut_down()
        console.close()
