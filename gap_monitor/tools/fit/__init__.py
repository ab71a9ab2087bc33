"""``fit``: system identification from logs, to a calibrated simulator and training ranges.

Start at ``fit.py``. The stages, in order:

1. ``dataset`` reads the logs into ``segments`` of unbroken data, and ``rollouts`` runs the twin
   through them.
2. ``estimation`` fits each unit: ``sampling`` picks short windows, ``shooting`` simulates them or
   ``inverse_dynamics`` explains their torques, ``twin.identification`` lowers their errors, and
   ``intervals`` says how well each value is known. ``limits`` finds those that the logs never
   reached. ``pooling`` joins the units.
3. ``folder`` writes the files, and ``evaluation`` judges them on data that was not fitted.

A *unit* is one physical robot. A *step* is a parameter's standard deviation before any data. The
unknowns ``x`` are each parameter's distance from the model's value, in steps.
"""
