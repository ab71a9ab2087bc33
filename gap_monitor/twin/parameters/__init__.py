"""The registry of what can differ between a robot and its twin.

Each physical quantity is declared once, as a function in the module of its part of the robot
(``joints``, ``servos``, ``bodies``, ``rotors``, ``drive``, ``sensors`` or ``commands``). The
function is given one place on a robot. It says how the quantity is read and changed there, and
yields what each of the registry's three users needs:

- a ``Hypothesis`` for the diagnosis: a step, bounds, and the least size worth a standing alert;
- a ``Parameter`` for ``fit``: a stored name, a prior and limits;
- a ``StressAxis`` for ``stress``: the range to search.

It yields nothing for a user that does not apply, or at a place that lacks the quantity. Most
quantities change the model. A fault that the model cannot hold, such as a sensor's bias, changes
the recorded data of a ``Scenario`` instead. ``registry`` visits the places for each user.

To add a cause, such as a spring on a joint:

1. Add ``"joint_spring"`` to ``CAUSES`` in ``alerts/causes.py``, with a ``Wording``.
2. Declare it in ``joints.py``::

       @JOINT_MECHANICS.declare("joint_spring")
       def spring(joint: JointPlace) -> Uses:
           stiffness = model_entry(joint, "jnt_stiffness", joint.id, joint.stiffness_unit)
           yield Hypothesis.additive(stiffness, step=0.1 * joint.peak_effort)

The diagnosis then tries it on every joint under suspicion. Yield a ``StressAxis`` too, and
``stress`` searches it. A ``Parameter`` is fitted, but ``tools/fit`` must also be told where in the
calibrated model or config to write it.
"""
