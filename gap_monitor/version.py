"""The package's version. ``package.xml`` must agree."""

__version__ = "0.2.0"
