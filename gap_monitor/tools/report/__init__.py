"""The gap per case, from records or a CSV of pairs, as numbers and as a page."""
