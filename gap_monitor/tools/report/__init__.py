"""The gap of each case, from episode records or a CSV of pairs, as numbers and as a page.

``evidence`` reads the files into ``trials``, and ``cases`` pools these. ``build`` computes the
values in ``results``, which ``wording`` puts into tables and ``page`` into HTML.
"""
