"""``gate``: whether a policy may replace another, by their results on the robots.

``outcomes`` reads the results, ``pairing`` matches the two policies' episodes, ``sequences`` gives
intervals that stay valid under repeated looks, and ``decision`` turns those into a verdict.
"""
