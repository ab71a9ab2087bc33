"""Robots in PyBullet: a second physics engine, which shares none of MuJoCo's errors."""
