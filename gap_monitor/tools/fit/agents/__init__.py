"""Fitting the model of people and vehicles."""
