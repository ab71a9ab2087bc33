"""Set up ``.venv``: the Python packages, ROS 2 if none is sourced, and the generated messages.

Each step is skipped while its inputs are unchanged. This runs on the system's Python, so it uses
only the standard library.
"""

import hashlib
import os
import platform
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"
PYTHON = VENV / "bin/python"
OVERLAY = VENV / "overlay"
SITE = Path("lib/python{}.{}/site-packages".format(*sys.version_info))
WHEEL_PYTHONS = ((3, 10), (3, 11), (3, 12), (3, 13))


def stop(message):
    print(message, file=sys.stderr)
    raise SystemExit(2)


def ros_source():
    """``sourced``, ``wheels`` or ``none``. GAP_MONITOR_ROS=none forces the last."""
    if os.environ.get("GAP_MONITOR_ROS") == "none":
        return "none"
    if os.environ.get("ROS_DISTRO") and os.environ.get("AMENT_PREFIX_PATH"):
        return "sourced"
    linux = sys.platform == "linux" and platform.machine() == "x86_64"
    linux = linux and platform.libc_ver()[0] == "glibc"
    return "wheels" if linux and sys.version_info[:2] in WHEEL_PYTHONS else "none"


def check_tools(ros):
    lacking = {}
    try:
        import ensurepip  # noqa: F401
    except ImportError:
        lacking["Python's venv module"] = "python3-venv"
    if ros != "none":
        tools = {"cmake": "cmake", "cc": "build-essential", "c++": "build-essential"}
        lacking.update({tool: package for tool, package in tools.items() if not shutil.which(tool)})
        if not Path(sysconfig.get_paths()["include"], "Python.h").exists():
            lacking["Python.h"] = "python3-dev"
    if ros == "sourced" and not shutil.which("colcon"):
        lacking["colcon"] = "python3-colcon-common-extensions"
    if lacking:
        packages = " ".join(sorted(set(lacking.values())))
        stop(f"Missing: {', '.join(lacking)}. Install with: sudo apt install {packages}")


def run(*command, **variables):
    done = subprocess.run(
        [str(word) for word in command],
        cwd=ROOT,
        env={**os.environ, **variables},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    if done.returncode:
        stop(f"{done.stdout[-4000:]}\nSet-up failed in: {' '.join(done.args)}")


def step(name, words, inputs, action):
    """Run ``action`` unless it has already succeeded on the same inputs."""
    digest = hashlib.sha256()
    for item in inputs:
        digest.update(item.read_bytes() if isinstance(item, Path) else item.encode())
    stamp = VENV / f".{name}.done"
    if not stamp.exists() or stamp.read_text() != digest.hexdigest():
        print(f"{words} ...", file=sys.stderr, flush=True)
        action()
        stamp.write_text(digest.hexdigest())


def create_environment(ros):
    shared = ["--system-site-packages"] if ros == "sourced" else []
    run(sys.executable, "-m", "venv", "--clear", *shared, VENV)
    (VENV / "COLCON_IGNORE").touch()


def install(ros, extras):
    more = {
        "wheels": ["-r", "requirements-ros.txt"],
        "sourced": ["-c", "constraints.txt", "coverage"],
    }
    # The pip that comes with Python 3.10 searches without end for packages that fit numpy 1.
    run(PYTHON, "-m", "pip", "install", "--no-compile", "pip>=24")
    run(PYTHON, "-m", "pip", "install", "--no-compile", "-e", f".{extras}", *more.get(ros, []))
    if ros == "sourced":
        # A ROS installation is found through the environment, which the overlay's script sets.
        for tool, module in (("gap-monitor", "gap_monitor"), ("pytest", "pytest")):
            script = VENV / "bin" / tool
            script.write_text(
                f"#!/usr/bin/env bash\nsource {shlex.quote(str(OVERLAY / 'setup.bash'))}\n"
                f"export PYTHONPATH={shlex.quote(str(ROOT))}${{PYTHONPATH:+:$PYTHONPATH}}\n"
                f'exec {shlex.quote(str(PYTHON))} -m {module} "$@"\n'
            )
            script.chmod(0o755)


def build_messages(ros):
    build = VENV / "build"
    for folder in (build, OVERLAY):
        shutil.rmtree(folder, ignore_errors=True)
    variables, colcon = {"MAKEFLAGS": f"-j{os.cpu_count()}"}, "colcon"
    if ros == "wheels":
        colcon = VENV / "bin/colcon"
        variables.update(AMENT_PREFIX_PATH=str(VENV), CMAKE_PREFIX_PATH=str(VENV))
        variables.update(PATH=f"{VENV / 'bin'}{os.pathsep}{os.environ['PATH']}")
    run(
        *(colcon, "--log-base", build / "log", "build", "--paths", ROOT, "--symlink-install"),
        *("--merge-install", "--build-base", build, "--install-base", OVERLAY),
        *("--cmake-args", f"-DPython3_EXECUTABLE={PYTHON}", "-DBUILD_TESTING=OFF"),
        **variables,
    )
    if ros == "wheels":
        # The wheels put .venv/lib on the library path, so nothing needs to be sourced.
        for library in (OVERLAY / "lib").glob("*.so"):
            link = VENV / "lib" / library.name
            link.unlink(missing_ok=True)
            link.symlink_to(library)
        (VENV / SITE / "gap_monitor_overlay.pth").write_text(f"{ROOT}\n{OVERLAY / SITE}\n")


def main():
    if sys.version_info < (3, 10):  # noqa: UP036
        stop("gap_monitor needs Python 3.10 or newer. Name one with: make PYTHON=python3.11 ...")
    ros = ros_source()
    check_tools(ros)
    kind = [ros, str(ROOT), sys.version, os.environ.get("ROS_DISTRO", "")]
    step("venv", "Creating .venv", kind, lambda: create_environment(ros))
    wanted = [ROOT / "pyproject.toml", ROOT / "requirements-ros.txt", ROOT / "constraints.txt"]
    what = "Python packages and ROS 2" if ros == "wheels" else "Python packages"
    extras = "[dev]" if "--dev" in sys.argv or (VENV / "bin/ruff").exists() else ""
    step(
        "pip",
        f"Installing {what} (a minute or two)",
        [*wanted, extras],
        lambda: install(ros, extras),
    )
    if ros != "none" and "--no-messages" not in sys.argv:
        sources = [ROOT / "CMakeLists.txt", ROOT / "package.xml"]
        sources += sorted([*ROOT.glob("msg/*.msg"), *ROOT.glob("srv/*.srv")])
        step("colcon", "Building the messages", sources, lambda: build_messages(ros))


if __name__ == "__main__":
    main()
