"""The registry of what can differ between a robot and its twin.

Each physical quantity is declared once, as a function in the module of its part of the robot
(``joints``, ``servos``, ``bodies``, ``rotors``, ``drive``, ``sensors`` or ``commands``). The
function is given one place on a robot. It says how the quantity is read and changed there, and
yields what each of the registry's three users needs:

- a ``Hypothesis`` for the diagnosis: a step, bounds, and the least size worth a standing-gap alert;
- a ``Parameter`` for ``fit``: a stored name, a prior and limits;
- a ``StressAxis`` for ``stress``: the range to search.

It yields nothing for a user that has no use for the quantity, or at a place that lacks it. Most
quantities change the model. A fault that the model cannot hold, such as a sensor's bias, changes
the recorded data of a ``Scenario`` instead. ``registry`` visits the places for each user.

``docs/architecture.md`` shows how to add a cause.
"""
