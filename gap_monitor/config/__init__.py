"""The YAML config: ``schema`` declares its keys, and ``load`` reads a file into them.

The docstrings of the sections and the descriptions of their fields are the user's reference.
``make docs`` turns them into ``docs/config.md``.
"""
