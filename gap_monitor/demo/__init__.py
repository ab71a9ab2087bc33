"""Stand-in robots: simulations that play a real robot for the demo, the tests and the benchmarks.

They share no code with the monitor, so that a mistake cannot cancel out between the two, and the
monitor is never told their faults. ``plant.Plant`` is their base, and ``robots`` lists them.

Results that the docs quote depend on the order in which a stand-in draws its random numbers.
"""
