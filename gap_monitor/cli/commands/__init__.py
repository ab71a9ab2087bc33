"""A module for each command, with its ``PURPOSE``, ``add_arguments(parser)`` and ``run(args)``.

All of them are imported to parse any command line, on the robot too. So they import the rest of
the package only inside their functions, and ``--help`` loads neither MuJoCo nor numba.
"""
