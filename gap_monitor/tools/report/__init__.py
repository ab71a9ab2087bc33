"""The gap of each case, from episode records or a CSV of pairs, as numbers and as a page.

``evidence`` reads the files as a stream of ``trials``. ``pools`` sums these up by metric, and
``cases`` by case. ``build`` computes the values in ``results``, which ``wording`` puts into tables
and ``page`` into HTML.
"""
