"""Agents in messages and in tables."""
