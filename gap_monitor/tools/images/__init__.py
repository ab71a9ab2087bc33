"""Comparing simulated pictures with real ones, offline."""
