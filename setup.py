"""Adds the demo's files to a pip installation. The rest is in pyproject.toml."""

from pathlib import Path

from setuptools import setup

folders = sorted({path.parent for path in Path("config").rglob("*") if path.is_file()})
setup(
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/gap_monitor"]),
        *(
            (f"share/gap_monitor/{folder}", [str(f) for f in folder.iterdir() if f.is_file()])
            for folder in folders
        ),
    ]
)
