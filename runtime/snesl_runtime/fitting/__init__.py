"""Fits outside data to a type: its scalars, column names and nulls."""
